//! `ApprovalPolicy`: what passes, what waits, and the ways around it that an editor might try.

use super::*;
use crate::bundle::{SHOP, at, inline, push, sound, version};
use crate::plan::{list, secret};

fn with_pod(field: &str, value: Value) -> Value {
    let mut web = sound(1);
    format!("spec.template.spec.{field}")
        .parse::<chary_plan::Path>()
        .unwrap()
        .set(&mut web, value)
        .unwrap();
    web
}

fn warnings(resource: &Value) -> String {
    items(&resource["status"]["plan"]["resources"])
        .iter()
        .map(|it| it["warnings"].to_string())
        .collect()
}

#[tokio::test]
async fn a_new_image_passes_and_the_plan_says_what_keeps_the_rest_waiting() {
    let t = scenario().await;
    push(&t, "--wait", &[sound(1), at(1, "a")], 0).await;
    policy(
        &t,
        "images",
        json!({"allow": [{"kinds": ["Deployment"], "actions": ["update"], "paths": ["**.image"]}]}),
    )
    .await;
    let new_image = with_pod("containers[0].image", json!("web:2"));
    let previewed = t
        .chary("plan --bundle shop -f -")
        .stdin(list(&[new_image.clone(), at(1, "a")]))
        .await
        .expect(1);
    assert!(!format!("{previewed:?}").contains("ApprovalPolicy"), "{previewed:?}");
    push(&t, "--wait", &[new_image.clone(), at(1, "a")], 0).await;

    let mut sidecar = new_image.clone();
    sidecar["spec"]["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "miner", "image": "miner:1"}));
    for (input, cause) in [
        (
            vec![sidecar, at(1, "a")],
            "does not allow the change of spec.template.spec.containers[name=miner]",
        ),
        (
            vec![with_pod("dnsPolicy", json!("Default")), at(1, "a")],
            "does not allow the change of spec.template.spec.dnsPolicy",
        ),
        (vec![sound(1), at(2, "a")], "does not allow this update"),
        (vec![new_image], "does not allow this delete"),
    ] {
        let verdict = format!("ApprovalPolicy {}-images {cause}", t.ns);
        assert_mentions(
            t.chary("plan --bundle shop -f - -o markdown")
                .stdin(list(&input))
                .await
                .expect(1)
                .stdout,
            &[&verdict],
        );
        push(&t, "--wait --approval Automatic", &input, 1).await;
        assert_eq!(warnings(&t.get(SHOP).await).matches(&verdict).count(), 1);
    }
    let web = t.get("Deployment/web").await;
    assert_eq!(
        (text(&web["spec"]["template"]["spec"]["containers"][0]["image"]), version(&t, "a").await),
        ("web:2", Some(1))
    );

    // Whoever may not read the policies is told that their verdict is not known.
    let stranger =
        t.as_account("chary-manager").chary("plan --bundle shop -f -").stdin(at(3, "a")).await;
    assert_mentions(stranger.stderr, &["may not read the ApprovalPolicies"]);
    t.finish().await;
}

#[tokio::test]
async fn a_policy_only_adds_waits_and_one_that_cannot_be_understood_allows_nothing() {
    let t = scenario().await;
    let empty = json!({"apiVersion": "chary.dev/v1alpha1", "kind": "ApprovalPolicy", "metadata": {"name": t.ns}, "spec": {"allow": [{}]}});
    assert_mentions(t.try_apply(empty).await.unwrap_err().message, &["an empty rule"]);
    policy(&t, "wide", json!({"allow": [{"kinds": ["ConfigMap"]}]})).await;
    propose(&t, json!({"v": "0"})).await;
    t.apply(object("o", config_map("c", json!({"v": "0"})), json!({}))).await;
    t.wait(OWN, "Ready=True").await;

    for (round, (rule, cause)) in [
        (json!({"kinds": ["ConfigMap"], "path": ["data.other"]}), "unknown field \\\"path\\\""),
        (json!({"paths": ["data.["]}), "spec.allow[0]"),
    ]
    .into_iter()
    .enumerate()
    {
        let broken = policy(&t, "broken", json!({"allow": [rule]})).await;
        t.patch(OWN, json!({"spec": {"manifest": {"data": {"v": format!("round {round}")}}}}))
            .await;
        assert_mentions(
            warnings(&t.wait(OWN, "Stalled=True/ApprovalRequired").await),
            &["cannot be understood", cause],
        );
        // The plan goes on by the watch of the policies alone.
        t.delete(broken).await;
        t.wait(OWN, "Ready=True").await;
    }
    t.finish().await;
}

#[tokio::test]
async fn drift_passes_and_nothing_that_an_editor_dresses_up_as_drift_does() {
    let t = scenario().await;
    t.apply(config_map("source", json!({"v": "1"}))).await;
    let source =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "source", "path": "data.v"});
    t.apply(object(
        "o",
        config_map("c", json!({"k": "1"})),
        json!({"valuesFrom": [{"source": source, "to": "data.v"}]}),
    ))
    .await;
    push(&t, "--wait", &[at(1, "a"), secret("s", "stringData", json!({"k": t.canary()}))], 0).await;
    t.wait(OWN, "Ready=True").await;
    policy(&t, "drift", json!({"allow": [{"drift": true}]})).await;
    for target in ["ConfigMap/a", "Secret/s", "ConfigMap/c"] {
        let uid = t.get(target).await["metadata"]["uid"].take();
        t.delete(target).await;
        t.wait_until(target, |it| it["metadata"]["uid"] != uid).await;
    }

    t.patch("ConfigMap/source", json!({"data": {"v": "2"}})).await;
    waiting(&t, OWN).await;
    // A value is slipped in under an ignored path, and then the path is no longer ignored.
    t.patch(SHOP, json!({"spec": {"ignore": [{"kind": "ConfigMap", "paths": ["data.version"]}]}}))
        .await;
    let kept = t.chary("bundle get shop --show-secrets").await.expect(0).stdout;
    t.chary("bundle push shop -f - --wait")
        .stdin(kept.replace("version: \"1\"", "version: \"2\""))
        .await
        .expect(0);
    t.patch(SHOP, json!({"spec": {"ignore": null}})).await;
    waiting(&t, SHOP).await;
    assert_eq!(
        (version(&t, "a").await, t.get("ConfigMap/c").await["data"]["v"].take()),
        (Some(1), json!("1"))
    );
    t.finish().await;
}

#[tokio::test]
async fn a_deletion_and_an_output_wait_too_and_only_a_terminating_namespace_lets_go() {
    let t = scenario().await;
    let other = t.new_namespace("other").await;
    other.accounts().await;
    for cluster in [&*t, &other] {
        cluster
            .apply(vec![
                inline("shop", &[at(1, "a")], json!({})),
                object("o", config_map("c", json!({"v": "1"})), json!({})),
            ])
            .await;
        cluster.wait(SHOP, "Ready=True").await;
        cluster.wait(OWN, "Ready=True").await;
        policy(cluster, "nothing", json!({})).await;
    }
    let (editor, approver) =
        (user(&t, "editor", &["editor"]).await, user(&t, "approver", &["approver"]).await);
    let outputs = json!({"secretName": "out", "values": {"v": "data.v"}});
    editor.patch(OWN, json!({"spec": {"outputs": outputs}})).await;
    waiting(&t, OWN).await;
    assert_eq!(t.find("Secret/out").await, None);
    approve(&approver, OWN, "--wait").await.expect(0);
    t.get("Secret/out").await;

    for (owner, target) in [(SHOP, "ConfigMap/a"), (OWN, "ConfigMap/c")] {
        editor.delete(owner).await;
        waiting(&t, owner).await;
        assert_mentions(
            editor.chary(&format!("diff {owner}")).await.expect(1).stdout,
            &["Deletion", "does not allow this delete"],
        );
        t.get(target).await;
        assert_mentions(
            approve(&approver, owner, "--wait").await.expect(0).stdout,
            &["has been deleted"],
        );
        assert_eq!(t.find(target).await, None);
    }
    assert_mentions(
        t.chary("history bundle/shop").await.expect(0).stdout.lines().last().unwrap(),
        &["Applied", "approver", "Deletion"],
    );

    other.delete(SHOP).await;
    waiting(&other, SHOP).await;
    t.delete(format!("Namespace/{}", other.ns)).await;
    other.gone(SHOP).await;
    other.gone(OWN).await;
    t.finish().await;
}

#[tokio::test]
async fn approvers_are_different_people_whose_names_are_vouched_for() {
    let t = scenario().await;
    policy(&t, "two", json!({"approvers": 2})).await;
    let (first, second) =
        (user(&t, "first", &["approver"]).await, user(&t, "second", &["approver"]).await);
    push(&t, "--wait", &[at(1, "a")], 1).await;
    let id = t.approve(SHOP).await;
    assert_mentions(message(&t.settle(SHOP).await, "Ready"), &["0 of 2 approvals"]);
    for _ in 0..2 {
        assert_mentions(
            approve(&first, SHOP, "--wait").await.expect(1).stdout,
            &["1 more approver"],
        );
    }
    assert_mentions(message(&t.settle(SHOP).await, "Ready"), &["1 of 2 approvals"]);
    for forged in
        [format!("{id} first\n{id} second"), format!("{id} second"), format!("{id} first\nfiller")]
    {
        assert_eq!(
            first
                .try_patch(SHOP, annotations(json!({"chary.dev/approved-by": forged})))
                .await
                .unwrap_err()
                .code,
            403
        );
    }
    assert_eq!(version(&t, "a").await, None);
    approve(&second, SHOP, "--wait").await.expect(0);
    assert_eq!(
        t.chary("history bundle/shop -o json").await.expect(0).json()["records"][0]["approvedBy"],
        "first, second"
    );

    // The names of the last plan count for nothing in the next.
    push(&t, "--wait", &[at(2, "a")], 1).await;
    approve(&second, SHOP, "--wait").await.expect(1);
    assert_eq!(version(&t, "a").await, Some(1));
    t.finish().await;
}

#[tokio::test]
async fn all_waits_while_the_policies_cannot_be_read_and_one_without_a_selector_takes_every_resource()
 {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let role = t.get("ClusterRole/chary").await;
    let position = items(&role["rules"])
        .iter()
        .position(|it| it["resources"] == json!(["approvalpolicies"]))
        .unwrap();
    let allow = async |verbs: Value| {
        let patch =
            json!([{"op": "replace", "path": format!("/rules/{position}/verbs"), "value": verbs}]);
        t.patch("ClusterRole/chary?fieldManager=helm", patch).await;
    };
    allow(json!(["get"])).await;
    eventually("the loss of the right", async || {
        (!t.allowed(OPERATOR_USER, "list", "approvalpolicies.chary.dev").await).then_some(())
    })
    .await;
    t.apply(
        "{apiVersion: chary.dev/v1alpha1, kind: ApprovalPolicy, metadata: {name: all}, spec: {}}",
    )
    .await;
    let mut own = object("o", config_map("c", json!({})), json!({"homeNamespace": t.ns}));
    own["kind"] = "ClusterObject".into();
    t.apply(own).await;
    let _operator = t.operator("--controllers object").await;
    assert_mentions(
        message(&t.wait("ClusterObject/o", "Stalled=True/Forbidden").await, "Ready"),
        &["ApprovalPolicies cannot be read"],
    );
    allow(role["rules"][position]["verbs"].clone()).await;
    waiting(&t, "ClusterObject/o").await;
    assert_eq!(t.find("ConfigMap/c").await, None);
    t.delete("ApprovalPolicy/all").await;
    t.wait("ClusterObject/o", "Ready=True").await;
    t.finish().await;
}
