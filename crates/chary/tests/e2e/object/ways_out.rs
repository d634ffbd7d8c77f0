//! The ways out that docs/guides/object.md and docs/concepts.md name, and no other test takes.

use super::*;
use crate::sharing::fixture::install;

#[tokio::test]
async fn a_manifest_is_corrected_a_contested_field_ignored_and_a_stuck_deletion_ended() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": 1})), managing())).await;
    t.wait("Object/a", "Stalled=True/Invalid").await;
    t.apply(object("a", config_map("a", json!({"k": "ours", "l": "ours"})), managing())).await;
    t.wait("Object/a", "Ready=True").await;

    let rival = async || t.apply_as("rival", config_map("a", json!({"k": "theirs"}))).await;
    eventually("the other writer to be noticed", async || {
        rival().await;
        has_condition(&t.get("Object/a").await, "Stalled=True/Conflict").then_some(())
    })
    .await;
    t.patch("Object/a", json!({"spec": {"ignore": ["data.k"]}})).await;
    t.wait("Object/a", "Ready=True").await;
    rival().await;
    assert!(has_condition(&t.settle("Object/a").await, "Ready=True"));

    t.delete("ServiceAccount/chary-manager").await;
    t.wait("Object/a", "Stalled=True/Forbidden").await;
    t.delete("Object/a").await;
    t.wait_until("Object/a", |it| message(it, "Ready").contains("cannot delete")).await;
    t.patch("Object/a", json!({"spec": {"mode": "Observe"}})).await;
    t.gone("Object/a").await;
    assert_eq!(t.get("ConfigMap/a").await["data"], json!({"k": "theirs", "l": "ours"}));
    t.finish().await;
}

#[tokio::test]
async fn rights_and_a_namespace_may_come_late_and_a_target_may_recover() {
    let t = Scenario::shared().await;
    let (crd, api_version) = things(&t);
    install(&t, crd).await;
    let thing = object("a", json!({"apiVersion": api_version, "kind": "Thing"}), managing());
    t.apply(&thing).await;
    t.wait("Object/a", "Stalled=True/Forbidden").await;
    t.apply(t.chary("rbac -f -").stdin(&thing).await.expect(0).stdout).await;
    t.wait("Object/a", "Ready=True").await;

    let at = format!("Thing.{}.example.com/a", t.ns);
    let stalled = json!([{"type": "Stalled", "status": "True", "reason": "Broken"}]);
    t.patch_status(&at, json!({"status": {"conditions": stalled}})).await;
    t.wait("Object/a", "Ready=False/Unhealthy").await;
    t.patch_status(&at, json!({"status": {"conditions": []}})).await;
    t.wait("Object/a", "Ready=True").await;

    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
          subjects: [{kind: ServiceAccount, name: chary-manager, namespace: $NS}]}",
    )
    .await;
    let mut elsewhere = config_map("b", json!({}));
    elsewhere["metadata"]["namespace"] = format!("{}-late", t.ns).into();
    t.apply(object("b", elsewhere, managing())).await;
    t.wait("Object/b", "Reconciling=True/NotFound").await;
    t.new_namespace("late").await;
    assert_eq!(t.wait("Object/b", "Ready=True").await["metadata"]["generation"], 1);
    t.finish().await;
}
