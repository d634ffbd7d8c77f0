//! From Helm, from nothing, and from Objects.

use super::*;
use crate::commands::install_shop;
use crate::object::object;

#[tokio::test]
async fn a_helm_release_is_adopted_with_an_empty_plan_and_its_next_rendering_shows_real_changes() {
    let t = Scenario::shared().await;
    let password = t.canary();
    install_shop(&t, "", &password).await;
    t.patch("ConfigMap/shop", json!({"data": {"shop.conf": "by hand"}})).await;
    let notes = t.chary("bundle adopt shop --helm-release shop").await.expect(0).stderr;
    assert_mentions(
        &notes,
        &[r#"data["shop.conf"] has changed since Helm wrote it"#, "owner=helm,name=shop"],
    );
    t.apply(t.chary("rbac --bundle shop").await.expect(0).stdout).await;
    let observing = t.wait(SHOP, "UpToDate=True").await;
    assert!(
        has_condition(&observing, "PreviousOwner=True/Helm") && inventory(&observing).is_empty()
    );
    assert_mentions(
        t.chary("bundle adopt shop --helm-release shop").await.expect(2).stderr,
        &["exists already"],
    );

    t.patch(SHOP, json!({"spec": {"mode": "Manage", "approval": "Required"}})).await;
    assert_eq!(inventory(&t.wait(SHOP, "UpToDate=True").await).len(), 10);
    t.file("notes.txt", notes);
    shell(&t, "grep '^  kubectl' notes.txt | sh -e").await;
    t.wait_until(SHOP, |it| condition(it, "PreviousOwner").is_null()).await;
    assert!(has_condition(&t.settle(SHOP).await, "UpToDate=True"));

    let template = t.helm(&format!("template shop --no-hooks --set password={password}"));
    let rendered =
        template.arg(repo("crates/chary/tests/e2e/commands/chart")).await.expect(0).stdout;
    let seed = annotated(job("seed", "seed:1"), "helm.sh/hook", "post-install");
    let rendered = format!("{rendered}\n---\n{seed}");
    let plan = t.chary("plan --bundle shop -f - -o json").stdin(rendered).await.expect(1).json();
    let changes: Vec<_> = items(&plan["resources"]).iter().flat_map(crate::plan::changes).collect();
    assert_eq!(changes, [r#"replace data["shop.conf"]"#]);
    t.finish().await;
}

#[tokio::test]
async fn it_takes_over_from_objects_with_no_write_to_content_and_no_moment_without_an_owner() {
    let t = scenario().await;
    let label = |mut manifest: Value| {
        manifest["metadata"]["labels"] = json!({"app": "shop"});
        manifest
    };
    for name in ["a", "b"] {
        t.apply(label(object(name, label(at(1, name)), json!({})))).await;
        t.wait(format!("Object/{name}"), "Ready=True").await;
    }
    let content = async || {
        let all = t.list("ConfigMap?labelSelector=app=shop").await;
        all.iter()
            .map(|it| json!([it["metadata"]["uid"], it["metadata"]["labels"], it["data"]]))
            .collect::<Vec<_>>()
    };
    let before = content().await;
    let blocks = code_blocks(&repo("docs/guides/adopt.md"), "bash");
    let [observe, hand_over, remove] = &blocks[..] else {
        panic!("the manual has {} steps", blocks.len())
    };
    shell(&t, &observe.replace("deployments,services,configmaps", "configmaps")).await;

    // Until all have agreed, the Objects hold theirs, and repair them.
    t.patch("Object/a", json!({"metadata": {"annotations": {"chary.dev/hand-over": "shop"}}}))
        .await;
    t.patch(SHOP, json!({"spec": {"mode": "Manage"}})).await;
    t.wait(SHOP, "Conflict=True").await;
    t.patch("ConfigMap/a", json!({"data": {"version": "9"}})).await;
    t.wait_until("ConfigMap/a", |it| it["data"]["version"] == "1").await;

    shell(&t, hand_over).await;
    assert_eq!(items(&t.get(SHOP).await["status"]["claims"]).len(), 2);
    t.wait("Object/a", "Conflict=True").await;
    shell(&t, remove).await;
    assert_eq!(inventory(&t.settle(SHOP).await), ["Adopted a", "Adopted b"]);
    assert_eq!(content().await, before);
    t.finish().await;
}

#[tokio::test]
async fn a_rollback_to_the_adopted_revision_brings_a_secrets_data_back() {
    let t = scenario().await;
    let login = |pin| crate::plan::secret("login", "data", json!({"pin": pin}));
    t.apply_as("helm", login("MQ==")).await;
    t.chary("bundle adopt shop secret/login").await.expect(0);
    t.wait(SHOP, "UpToDate=True").await;
    t.patch(SHOP, json!({"spec": {"mode": "Manage"}})).await;
    t.wait(SHOP, "UpToDate=True").await;
    push(&t, "--wait", &[login("Mg==")], 0).await;
    t.chary("bundle rollback shop --wait").await.expect(0);
    assert_eq!(t.get("Secret/login").await["data"], json!({"pin": "MQ=="}));
    t.finish().await;
}
