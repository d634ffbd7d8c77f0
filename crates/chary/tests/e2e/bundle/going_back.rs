//! Rollbacks, by hand and unattended.

use super::*;
use crate::plan::{widget, widget_crd};

async fn rollback(t: &Cluster, flags: &str) -> String {
    t.chary(&format!("bundle rollback shop {flags}")).await.expect(0).stdout
}

async fn push_and_apply(t: &Cluster, revision: i64, manifests: &[Value]) {
    push(t, "", manifests, 0).await;
    t.wait_until(SHOP, |it| it["status"]["appliedRevision"] == revision).await;
}

#[tokio::test]
async fn a_second_rollback_does_not_go_to_the_revision_that_the_first_one_fled() {
    let t = scenario().await;
    push(&t, "--wait", &[sound(1)], 0).await;
    for revision in [2, 3] {
        push_and_apply(&t, revision.into(), &[broken(revision)]).await;
        let why = format!("healthy before revision {revision}");
        assert_mentions(rollback(&t, "--wait").await, &["now wants revision 1.", &why]);
        assert_eq!(running_version(&t).await, 1);
    }
    let refused = t.chary("bundle rollback shop").await.expect(2).stderr;
    assert_mentions(refused, &["no earlier revision that was healthy", "--to"]);
    t.finish().await;
}

#[tokio::test]
async fn drafts_go_before_the_last_healthy_revision_and_a_rollback_calls_one_off() {
    let t = scenario().await;
    push(&t, "--wait", &[sound(1)], 0).await;
    t.patch(SHOP, json!({"spec": {"historyLimit": 3, "approval": "Required"}})).await;
    for revision in 2..=7 {
        push(&t, "--wait", &[broken(revision)], 1).await;
        if revision == 5 {
            t.approve(SHOP).await;
            t.wait(SHOP, "UpToDate=True").await;
        }
    }
    assert_mentions(
        rollback(&t, "").await,
        &["now wants revision 5.", "revision 7 was never applied"],
    );
    t.wait(SHOP, "UpToDate=True").await;
    assert_mentions(rollback(&t, "").await, &["now wants revision 1."]);
    t.approve(SHOP).await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!(running_version(&t).await, 1);
    t.finish().await;
}

#[tokio::test]
async fn an_unattended_rollback_leaves_the_spec_alone_and_holds_until_somebody_asks() {
    let t = scenario().await;
    let input = |web| {
        [web, hook("post-rollback", at(1, "undone")), hook("pre-upgrade", at(1, "upgrading"))]
    };
    push(&t, "--wait", &input(sound(1)), 0).await;
    set_rollout(&t, json!({"progressDeadline": "2s", "onFailure": "Rollback"})).await;
    let rolled_back = async |number: i64| {
        let is_back = |it: &Value| {
            it["status"]["rollout"]["number"] == number
                && it["status"]["rollout"]["result"] == "Succeeded"
        };
        t.wait_until(SHOP, is_back).await;
        let bundle = t.settle(SHOP).await;
        assert!(has_condition(&bundle, "Stalled=True/RolloutFailed"), "{bundle:#}");
        assert_mentions(
            message(&bundle, "Ready"),
            &["Revision 2 has failed", "rolled back to revision 1", "0 of 2"],
        );
        assert_eq!([&bundle["spec"]["revision"], &bundle["status"]["appliedRevision"]], [2, 1]);
        assert_eq!(
            (running_version(&t).await, &bundle["status"]["rollout"]["number"]),
            (1, &json!(number))
        );
    };
    push(&t, "--wait", &input(broken(2)), 2).await;
    rolled_back(3).await;
    // Drift is repaired by the revision that runs.
    t.delete("Deployment/web").await;
    t.wait_until("Deployment/web", |it| it["spec"]["replicas"] == 0).await;

    t.chary("bundle retry shop").await.expect(0);
    rolled_back(5).await;
    assert_mentions(rollback(&t, "--wait").await, &["now wants revision 1."]);
    let hooks: Vec<_> =
        created_by_bundle(&t).await.into_iter().filter(|name| name != "web").collect();
    assert_eq!(hooks, ["upgrading", "undone", "upgrading", "undone"]);
    push(&t, "--wait", &input(sound(3)), 0).await;

    let refused = t
        .try_apply(inline("other", &[sound(1)], json!({"rollout": {"onFailure": "Rollback"}})))
        .await;
    assert_mentions(refused.unwrap_err(), &["no earlier revision to roll back to"]);
    t.finish().await;
}

#[tokio::test]
async fn an_unattended_rollback_that_would_lose_data_waits() {
    let t = scenario().await;
    push(&t, "--wait", &[sound(1)], 0).await;
    set_rollout(&t, json!({"onFailure": "Rollback"})).await;
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    push(&t, "", &[sound(2), claim, hook("post-upgrade", job("migrate", "a:1"))], 0).await;
    end_next_run(&t, "migrate", "Failed").await;
    let waiting = t.wait_until(SHOP, |it| it["status"]["waitingFor"] == "approval").await;
    assert!(has_condition(&waiting, "Stalled=True/RolloutFailed"));
    assert_mentions(
        message(&waiting, "Ready"),
        &[
            "rollback to revision 1 waits",
            "data would be lost",
            "chary approve",
            "post-upgrade hook has failed",
        ],
    );
    assert_eq!(running_version(&t).await, 2);
    t.chary("approve bundle/shop").stdin("y\n").await.expect(0);
    t.wait_until("PersistentVolumeClaim/data", |it| {
        it["metadata"]["deletionTimestamp"].is_string()
    })
    .await;
    assert_eq!(running_version(&t).await, 1);
    t.finish().await;
}

#[tokio::test]
async fn a_broken_webhook_does_not_block_the_rollback_that_mends_it() {
    let t = scenario().await;
    let rule = json!({"type": "object", "properties": {"colour": {"type": "string"}, "port": {"type": "integer", "default": 80}}});
    let crd = widget_crd(
        &t,
        json!({"type": "object", "properties": {"rules": {"type": "array", "items": rule}}}),
    );
    let input = |web, colour| {
        [web, crd.clone(), widget(&t, "gate", json!({"rules": [{"colour": colour}]}))]
    };
    grant(&t, &input(sound(1), "red")).await;
    push(&t, "--wait", &input(sound(1), "red"), 0).await;
    push_and_apply(&t, 2, &input(broken(2), "red")).await;
    let group = format!("{}.example.com", t.ns);
    let webhook = t
        .apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": t.ns},
            "webhooks": [{
                "name": format!("gates.{group}"), "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"service": {"name": "absent", "namespace": t.ns}},
                "rules": [{"apiGroups": [group], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["widgets"]}],
            }],
        }))
        .await;
    let is_down =
        async || t.try_patch(format!("Widget.{group}/gate"), json!({})).await.err().map(drop);
    eventually("the webhook is called", is_down).await;

    rollback(&t, "--wait").await;
    assert_eq!(running_version(&t).await, 1);
    // A target that does need a write is still blocked, and the rest with it.
    push(&t, "", &input(sound(3), "green"), 0).await;
    t.wait_until(SHOP, |it| message(it, "Ready").contains("failed calling webhook")).await;
    assert_eq!(running_version(&t).await, 1);
    t.delete(address(&webhook)).await;
    t.finish().await;
}

#[tokio::test]
async fn a_rollback_drops_a_new_restriction_without_waiting_for_health() {
    let t = scenario().await;
    push_and_apply(&t, 1, &[broken(1)]).await;
    let quota = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "tight"}, "spec": {"limits": []}});
    push_and_apply(&t, 2, &[broken(2), quota, at(2, "added")]).await;
    assert_mentions(rollback(&t, "").await, &["no revision has been healthy"]);
    t.gone("LimitRange/tight").await;
    assert_mentions(message(&t.settle(SHOP).await, "Ready"), &["/added waits to be pruned"]);
    t.finish().await;
}

#[tokio::test]
async fn a_revision_that_comes_up_while_the_next_one_waits_counts_as_healthy() {
    let t = scenario().await;
    push_and_apply(&t, 1, &[broken(1)]).await;
    push(&t, "--approval Required --wait", &[broken(2)], 1).await;
    t.run_pods("Deployment/web").await;
    let bundle = t.wait_until(SHOP, |it| it["status"]["lastHealthyRevision"] == 1).await;
    assert_eq!(bundle["status"]["neverHealthy"], Value::Null);
    t.finish().await;
}
