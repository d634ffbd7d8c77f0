//! Deleting a Bundle: with its preview, without its targets, and with its namespace.

use super::*;
use crate::object::object;

async fn stored(t: &Cluster) -> usize {
    t.list("Secret?labelSelector=chary.dev/bundle=shop").await.len()
        + t.list("PlanRecord").await.len()
}

#[tokio::test]
async fn bundle_delete_shows_its_plan_asks_and_leaves_no_revision_or_record() {
    let t = scenario().await;
    t.apply(at(1, "adopted")).await;
    install(&t, &[at(1, "adopted"), at(1, "own"), claim("data")]).await;
    push(&t, "--approval Required --wait", &[at(1, "adopted"), at(2, "own"), claim("data")], 1)
        .await;
    assert_eq!(stored(&t).await, 4, "two revisions, and a record of each");

    let declined = t.chary("bundle delete shop").stdin("n\n").await.expect(1);
    assert_mentions(
        declined.stdout,
        &["/data (delete, deletesData)", "/own (delete)", "/adopted (release, stays"],
    );
    assert!(lives(&t, SHOP).await);

    // No controller here lets go of the claim.
    let late = t.chary("bundle delete shop --yes --timeout 2s").await.expect(2);
    assert_mentions(late.stderr, &["is not gone in time"]);
    deleted(&t, "PersistentVolumeClaim/data").await;
    assert_eq!(stored(&t).await, 5, "the deletion has a record too");
    t.patch("PersistentVolumeClaim/data", json!({"metadata": {"finalizers": null}})).await;
    t.chary("bundle delete shop").stdin("y\n").await.expect(0);
    assert_eq!((t.find(SHOP).await, t.find("ConfigMap/own").await), (None, None));
    assert!(lives(&t, "ConfigMap/adopted").await);
    eventually("the records to go", async || (stored(&t).await == 0).then_some(())).await;
    assert_mentions(
        t.chary("bundle delete shop --yes").await.expect(2).stderr,
        &["does not exist"],
    );
    t.finish().await;
}

#[tokio::test]
async fn a_base_that_drops_a_bundle_shows_what_goes_with_it() {
    let t = scenario().await;
    let kept = annotated(at(1, "kept"), "chary.dev/prune", "never");
    t.file("base.json", inline("shop", &[claim("data"), kept], json!({})));
    t.file("input.json", at(1, "other"));
    t.chary("apply -f base.json --yes").await.expect(0);
    t.wait(SHOP, "UpToDate=True").await;

    let roles = t.chary("rbac -f input.json --base base.json --apply --observe").await.expect(0);
    t.apply(roles.stdout).await;
    t.wait_allowed(&t.account_user("chary-planner"), "list", "persistentvolumeclaims").await;
    let planner = t.as_account("chary-planner");
    let plan = planner.chary("plan -f input.json --base base.json -o json").await.expect(1).json();
    let data = named(&plan, "data");
    assert_eq!(
        (&data["via"], &data["effects"]),
        (&json!(format!("Bundle {}/shop", t.ns)), &json!(["deletesData"]))
    );
    assert_eq!(named(&plan, "kept")["action"], "release");
    let applied = t.chary("apply -f input.json --base base.json --yes").await.expect(0);
    assert_mentions(applied.stderr, &["/data will be deleted: its volume's data"]);
    deleted(&t, "PersistentVolumeClaim/data").await;
    t.finish().await;
}

#[tokio::test]
async fn cascade_orphan_leaves_the_targets_whether_or_not_the_operator_runs() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let mut operator = t.operator("--controllers object").await;
    for round in ["running", "down"] {
        let (of_bundle, of_object) = (format!("a-{round}"), format!("b-{round}"));
        t.apply(inline("shop", &[at(1, &of_bundle)], json!({}))).await;
        let outputs =
            json!({"outputs": {"secretName": of_object, "values": {"v": "data.version"}}});
        t.apply(object("single", at(1, &of_object), outputs)).await;
        t.wait(SHOP, "Ready=True").await;
        t.wait("Object/single", "Ready=True").await;
        if round == "down" {
            operator.kill();
        }
        t.kubectl("delete bundle/shop object/single --cascade=orphan --wait=false").await.expect(0);
        let output = format!("Secret/{of_object}");
        t.wait_until(&output, |it| it["metadata"]["ownerReferences"].is_null()).await;
        if round == "down" {
            let without_orphan = json!({"metadata": {"finalizers": ["chary.dev/finalizer"]}});
            assert!(t.try_patch(SHOP, without_orphan).await.is_err());
            operator = t.operator("--controllers object").await;
        }
        t.gone(SHOP).await;
        t.gone("Object/single").await;
        for at in [format!("ConfigMap/{of_bundle}"), format!("ConfigMap/{of_object}"), output] {
            assert!(lives(&t, &at).await, "{at}");
        }
    }
    t.finish().await;
}

#[tokio::test]
async fn a_terminating_namespace_goes_and_the_log_names_what_is_left() {
    let t = Scenario::shared().await;
    let home = t.new_namespace("home").await;
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": t.ns}});
    let manifests = [role, at(1, "inside")];
    grant(&home, &manifests).await;
    install(&home, &manifests).await;
    // The namespace's controller deletes kinds in no fixed order; this is the harder one.
    home.delete("ServiceAccount/chary-manager").await;
    home.wait(SHOP, "Stalled=True/Forbidden").await;
    t.delete(format!("Namespace/{}", home.ns)).await;
    t.gone(format!("Namespace/{}", home.ns)).await;
    let log = t.operator_log();
    let line = log.lines().find(|it| it.contains("left behind") && it.contains(&home.ns));
    assert_mentions(line.unwrap(), &[&format!("ClusterRole {}", t.ns)]);
    t.finish().await;
}

#[tokio::test]
async fn a_preview_by_one_who_may_not_look_promises_no_release() {
    let t = scenario().await;
    install(&t, &[at(1, "own")]).await;
    let rbac = "rbac.authorization.k8s.io";
    let rule = json!({"apiGroups": ["", "chary.dev"], "resources": ["configmaps", "secrets", "bundles"], "verbs": ["*"]});
    let (api_version, metadata) = (format!("{rbac}/v1"), json!({"name": "narrow"}));
    t.apply(
        json!({"apiVersion": api_version, "kind": "Role", "metadata": metadata, "rules": [rule]}),
    )
    .await;
    t.apply(json!({
        "apiVersion": api_version, "kind": "RoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "narrow"}, "subjects": [{"kind": "User", "name": t.ns}],
    }))
    .await;
    t.wait_allowed(&t.ns, "delete", "configmaps").await;
    let shown = t.chary(&format!("--as {} bundle delete shop", t.ns)).stdin("n\n").await.expect(1);
    assert_mentions(shown.stdout, &["/own (delete, deletesData)", "could not be looked at"]);
    t.finish().await;
}
