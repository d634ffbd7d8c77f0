//! How a rollout ends, and what the status says meanwhile.

use super::*;

#[tokio::test]
async fn a_rollout_that_never_comes_up_fails_aloud_and_recovers_by_itself() {
    let t = scenario().await;
    push(&t, "--approval Required --wait", &[at(1, "aaa"), broken(1)], 1).await;
    set_rollout(&t, json!({"progressDeadline": "2s"})).await;
    let waiting = t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
    assert!(
        message(&waiting, "Ready").starts_with("Revision 1: Approval is required: spec.approval")
    );
    t.approve(SHOP).await;

    let bundle = failed(&t).await;
    assert!(message(&bundle, "Ready").starts_with("Revision 1 has failed"), "{bundle:#}");
    assert_mentions(
        message(&bundle, "Ready"),
        &["progressDeadline", "/web: availableReplicas is 0 of 2"],
    );
    assert_eq!(bundle["status"]["lastHealthyRevision"], Value::Null);
    assert_eq!(t.wait_event(SHOP, "RolloutFailed").await["type"], "Warning");
    assert_eq!(record_states(&t).await, ["Failed"]);
    let metrics = t.shared_operator().metrics().await.unwrap();
    let is_alerting =
        |line: &str| !line.ends_with(" 0") && line.contains(r#"reason="RolloutFailed""#);
    assert!(metrics.lines().any(is_alerting), "{metrics}");
    assert_mentions(
        push(&t, "--wait", &[at(1, "aaa"), broken(1)], 2).await.stderr,
        &["has failed"],
    );

    t.run_pods("Deployment/web").await;
    assert_eq!(t.wait(SHOP, "Ready=True").await["status"]["lastHealthyRevision"], 1);
    assert_eq!(record_states(&t).await, ["Applied"]);
    t.finish().await;
}

#[tokio::test]
async fn only_a_new_high_is_progress_and_a_success_stands() {
    let t = scenario().await;
    let mut queue = at(1, "queue");
    queue["metadata"]["labels"] = json!({"rule": "mine"});
    push(&t, "", &[queue, broken(1)], 0).await;
    let rule = json!({"kind": "ConfigMap", "cel": "'open' in object.metadata.labels"});
    t.patch(SHOP, json!({"spec": {"readiness": [rule]}})).await;
    let set_open = async |open: Option<&str>| {
        t.patch("ConfigMap/queue", json!({"metadata": {"labels": {"open": open}}})).await;
        t.settle(SHOP).await["status"]["rollout"].take()
    };
    t.wait_until(SHOP, |it| message(it, "Ready").contains("2 resources are not healthy")).await;
    let high = set_open(Some("yes")).await;
    set_open(None).await;
    assert_eq!(set_open(Some("yes")).await, high);

    t.run_pods("Deployment/web").await;
    t.wait(SHOP, "Ready=True").await;
    set_rollout(&t, json!({"progressDeadline": "1s"})).await;
    assert_eq!(set_open(None).await["result"], "Succeeded");
    let bundle = t.wait(SHOP, "Ready=False/Progressing").await;
    assert_mentions(message(&bundle, "Ready"), &["/queue: spec.readiness[0].cel"]);
    t.finish().await;
}

#[tokio::test]
async fn what_the_old_pods_need_is_pruned_only_once_the_new_ones_run() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "settings-1"), sound(1)], 0).await;
    push(&t, "--approval Required --wait", &[at(2, "settings-2"), broken(2)], 1).await;
    t.approve(SHOP).await;
    t.wait_until(SHOP, |it| it["status"]["stage"] == "Pruning").await;
    let waiting = t.settle(SHOP).await;
    assert_mentions(
        message(&waiting, "Ready"),
        &["Revision 2: Deployment", "/settings-1 waits to be pruned"],
    );
    assert_eq!(
        (version(&t, "settings-1").await, record_states(&t).await),
        (Some(1), vec!["Applied".into(), "Approved".into()])
    );

    t.run_pods("Deployment/web").await;
    assert_eq!(t.wait(SHOP, "Ready=True").await["status"]["approvalsUsed"], 1);
    assert_eq!(
        (version(&t, "settings-1").await, record_states(&t).await),
        (None, vec!["Applied".into(); 2])
    );
    t.finish().await;
}

#[tokio::test]
async fn a_rollout_whose_first_write_waits_for_health_has_a_deadline_too() {
    let t = scenario().await;
    push(&t, "", &[broken(1)], 0).await;
    t.wait(SHOP, "UpToDate=True").await;
    set_rollout(&t, json!({"progressDeadline": "1s"})).await;
    let later = annotated(at(2, "later"), "chary.dev/wave", "1");
    let said = push(&t, "--wait", &[broken(1), later], 2).await.stderr;
    assert_mentions(said, &["Revision 2 has failed", "the stage Configuration, wave 1 waits"]);
    t.finish().await;
}

#[tokio::test]
async fn a_replacement_that_waits_for_a_finalizer_says_so_and_keeps_its_approval() {
    let t = scenario().await;
    let frozen = |version| {
        let mut map = annotated(at(version, "frozen"), "chary.dev/replace", "allow");
        map["immutable"] = true.into();
        map
    };
    push(&t, "--wait", &[frozen(1), sound(1)], 0).await;
    let hold = async |name: &str, finalizers: Value| {
        t.patch(format!("ConfigMap/{name}"), json!({"metadata": {"finalizers": finalizers}})).await;
    };
    hold("frozen", json!(["example.com/backup"])).await;
    push(&t, "--approval Required --wait", &[frozen(2), sound(2)], 1).await;
    assert_mentions(
        message(&t.get(SHOP).await, "Ready"),
        &["Approval is required: ConfigMap", "immutable"],
    );
    t.approve(SHOP).await;
    t.wait(SHOP, "Reconciling=True").await;
    let waiting = t.settle(SHOP).await;
    assert!(!has_condition(&waiting, "Stalled=True"), "{waiting:#}");
    for said in [message(&waiting, "Ready"), text(&waiting["status"]["waitingFor"])] {
        assert_mentions(said, &["/frozen is being deleted", "example.com/backup"]);
    }
    assert_eq!(running_version(&t).await, 1);
    hold("frozen", Value::Null).await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!((version(&t, "frozen").await, running_version(&t).await), (Some(2), 2));

    // An Object's approval lasts through the wait too.
    let object = |version| {
        let mut manifest = frozen(version);
        manifest["metadata"]["name"] = "single".into();
        crate::object::object("single", manifest, json!({"approval": "Required"}))
    };
    t.apply(object(1)).await;
    t.approve("Object/single").await;
    t.wait("Object/single", "Ready=True").await;
    hold("single", json!(["example.com/backup"])).await;
    t.apply(object(2)).await;
    t.approve("Object/single").await;
    assert_mentions(
        message(&t.wait("Object/single", "Reconciling=True").await, "Ready"),
        &["example.com/backup"],
    );
    hold("single", Value::Null).await;
    t.wait("Object/single", "Ready=True").await;
    assert_eq!(version(&t, "single").await, Some(2));
    let history = t.chary("history object/single -o json").await.expect(0).json();
    assert!(
        items(&history["records"]).iter().map(|it| &it["state"]).eq(["Applied"; 2]),
        "{history:#}"
    );
    t.finish().await;
}

#[tokio::test]
async fn a_push_to_a_bundle_that_is_being_deleted_fails() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "settings")], 0).await;
    t.patch("ConfigMap/settings", json!({"metadata": {"finalizers": ["example.com/backup"]}}))
        .await;
    t.delete(SHOP).await;
    assert_mentions(push(&t, "", &[at(2, "settings")], 2).await.stderr, &["is being deleted"]);
    assert_eq!(t.find("Secret/chary.shop.v2").await, None);
    t.patch("ConfigMap/settings", json!({"metadata": {"finalizers": null}})).await;
    t.gone(SHOP).await;
    t.finish().await;
}

#[tokio::test]
async fn a_paused_workload_keeps_what_its_old_pods_need_and_does_not_fail() {
    let t = scenario().await;
    push(&t, "", &[at(1, "settings-1"), broken(1)], 0).await;
    t.wait(SHOP, "UpToDate=True").await;
    t.run_pods("Deployment/web").await;
    t.wait(SHOP, "Ready=True").await;
    let mut paused = broken(2);
    paused["spec"]["paused"] = true.into();
    paused["spec"]["template"]["metadata"]["labels"]["version"] = "2".into();
    push(&t, "", &[at(2, "settings-2"), paused], 0).await;
    t.wait_until(SHOP, |it| message(it, "Ready").contains("still has Pods of its last template"))
        .await;
    let waiting = t.settle(SHOP).await;
    assert_eq!(
        (version(&t, "settings-1").await, &waiting["status"]["rollout"]["progressAt"]),
        (Some(1), &Value::Null)
    );
    t.finish().await;
}

#[tokio::test]
async fn a_rollout_fails_aloud_while_the_next_revision_waits_for_approval() {
    let t = scenario().await;
    push(&t, "--approval Required --wait", &[broken(1)], 1).await;
    t.approve(SHOP).await;
    t.wait(SHOP, "UpToDate=True").await;
    push(&t, "--wait", &[broken(2)], 1).await;
    set_rollout(&t, json!({"progressDeadline": "1s"})).await;
    let bundle = t.wait(SHOP, "LastRolloutFailed=True/RolloutFailed").await;
    assert_mentions(message(&bundle, "LastRolloutFailed"), &["Revision 1 has failed", "0 of 2"]);
    assert!(has_condition(&bundle, "Stalled=True/ApprovalRequired"));
    assert_eq!(t.wait_event(SHOP, "RolloutFailed").await["type"], "Warning");

    t.run_pods("Deployment/web").await;
    let bundle = t.wait_until(SHOP, |it| it["status"]["lastHealthyRevision"] == 1).await;
    assert!(condition(&bundle, "LastRolloutFailed").is_null());
    t.finish().await;
}
