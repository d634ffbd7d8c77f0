//! Drift is repaired while a revision waits, or has stopped halfway.

use super::*;
use crate::bundle::{SHOP, annotated, at, broken, inline, push, sound, version};

fn claim() -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
}

async fn comes_back(t: &Cluster, name: &str) -> Option<u32> {
    let at = format!("ConfigMap/{name}");
    let uid = t.get(&at).await["metadata"]["uid"].take();
    t.delete(&at).await;
    t.wait_until(&at, |it| it["metadata"]["uid"] != uid).await;
    version(t, name).await
}

#[tokio::test]
async fn the_applied_revision_is_kept_in_sync_and_the_waiting_plan_keeps_its_id() {
    let t = scenario().await;
    push(&t, "", &[claim(), at(1, "same"), at(1, "changed"), at(1, "dropped")], 0).await;
    t.wait_until(SHOP, |it| it["status"]["appliedRevision"] == 1).await;
    push(&t, "--wait", &[at(1, "same"), at(2, "changed"), at(2, "new")], 1).await;
    let id = waiting(&t, SHOP).await;
    assert_eq!(comes_back(&t, "same").await, Some(1));
    for name in ["same", "changed"] {
        t.patch(format!("ConfigMap/{name}"), json!({"data": {"version": "9"}})).await;
        t.wait_until(format!("ConfigMap/{name}"), |it| it["data"]["version"] == "1").await;
    }
    assert_eq!(t.settle(SHOP).await["status"]["plan"]["id"], id);
    for name in ["changed", "dropped"] {
        assert_eq!(comes_back(&t, name).await, Some(1));
    }
    assert_eq!(
        (t.settle(SHOP).await["status"]["rollout"]["revision"].take(), version(&t, "new").await),
        (json!(1), None)
    );
    approve(&t, SHOP, "").await.expect(0);
    t.wait_until("ConfigMap/changed", |it| it["data"]["version"] == "2").await;
    t.gone("ConfigMap/dropped").await;
    t.finish().await;
}

#[tokio::test]
async fn so_are_inline_manifests_and_a_blocked_revision_but_only_where_the_rules_let_a_repair_through()
 {
    let t = scenario().await;
    t.apply(inline("shop", &[at(1, "same"), at(1, "changed")], json!({}))).await;
    t.wait(SHOP, "Ready=True").await;
    t.apply(inline("shop", &[at(1, "same"), crate::apply::job("bad", "")], json!({}))).await;
    t.wait(SHOP, "Stalled=True/Invalid").await;
    assert_eq!(comes_back(&t, "same").await, Some(1));

    let drift = policy(&t, "drift", json!({"allow": [{"drift": true}]})).await;
    t.apply(inline("shop", &[at(1, "same"), at(2, "changed")], json!({}))).await;
    waiting(&t, SHOP).await;
    assert_eq!(comes_back(&t, "same").await, Some(1));
    t.patch(drift, json!({"spec": {"allow": null, "approvers": 2}})).await;
    t.wait_until(SHOP, |it| it["status"]["plan"]["approversNeeded"] == 2).await;
    t.delete("ConfigMap/same").await;
    t.settle(SHOP).await;
    assert_eq!(version(&t, "same").await, None);
    t.finish().await;
}

#[tokio::test]
async fn a_rollout_that_has_stopped_halfway_gets_only_what_both_revisions_agree_on() {
    let t = scenario().await;
    let late = |version, name| annotated(at(version, name), "chary.dev/wave", "1");
    push(&t, "--wait", &[sound(1), late(1, "same"), late(1, "changed")], 0).await;
    push(&t, "", &[broken(2), late(1, "same"), late(2, "changed")], 0).await;
    t.wait_until(SHOP, |it| it["status"]["rollout"]["revision"] == 2).await;
    t.delete("ConfigMap/changed").await;
    assert_eq!(comes_back(&t, "same").await, Some(1));

    // A third revision changes both, and waits.
    policy(&t, "drift", json!({"allow": [{"drift": true}]})).await;
    push(&t, "--wait", &[sound(3), late(3, "same"), late(3, "changed")], 1).await;
    assert_eq!(comes_back(&t, "same").await, Some(1));
    t.settle(SHOP).await;
    assert_eq!(version(&t, "changed").await, None);
    t.finish().await;
}
