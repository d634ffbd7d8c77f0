//! The table of modes, approval, `suspend` and `ignore`.

use super::*;

#[tokio::test]
async fn manage_creates_updates_repairs_and_then_rests() {
    let t = scenario().await;
    let stored = t.apply(object("a", config_map("a", json!({"k": "1"})), json!({}))).await;
    assert_eq!(stored["status"], json!({"observedGeneration": -1}));
    let ready = t.wait("Object/a", "Ready=True").await;
    let target = t.get("ConfigMap/a").await;
    assert_eq!(
        (state(&ready), &ready["status"]["inventory"][0]["id"]),
        ("Created", &target["metadata"]["uid"])
    );
    assert_eq!(
        target["metadata"]["managedFields"][0]["manager"],
        format!("chary/object/{}/a", t.ns)
    );
    t.wait_event("Object/a", "Created").await;
    // The finalizer, the claim with `Creating`, and the result.
    assert_eq!(t.writes("Object/a").await.len(), 3);

    t.patch("ConfigMap/a", json!({"data": {"k": "drift", "theirs": "stays"}})).await;
    let repaired = t.wait_until("ConfigMap/a", |map| map["data"]["k"] == "1").await;
    assert_eq!(repaired["data"]["theirs"], "stays");
    t.wait_event("Object/a", "Updated").await;
    assert_eq!(t.writes("Object/a").await.len(), 3);

    // Each request costs the one status write that echoes it, and nothing else.
    t.settle("Object/a").await;
    t.settle("Object/a").await;
    assert_eq!((t.writes("Object/a").await.len(), t.writes("ConfigMap/a").await.len()), (5, 2));
    assert_eq!(t.events("Object/a").await.len(), 2);
    let account = t.account_user("chary-manager");
    assert!(t.writes("ConfigMap/a").await.iter().all(|write| write.acting_as == account));

    t.delete("ConfigMap/a").await;
    t.wait_until("Object/a", |it| {
        state(it) == "Created" && it["status"]["inventory"] != ready["status"]["inventory"]
    })
    .await;
    t.apply(object("a", config_map("a", json!({"k": "2"})), json!({}))).await;
    t.wait("Object/a", "UpToDate=True").await;
    assert_eq!(t.get("ConfigMap/a").await["data"], json!({"k": "2"}));
    t.finish().await;
}

#[tokio::test]
async fn create_only_never_updates_or_adopts() {
    let t = scenario().await;
    t.create(config_map("theirs", json!({"k": "1"}))).await;
    for name in ["ours", "theirs"] {
        t.apply(object(
            name,
            config_map(name, json!({"k": "1"})),
            json!({"mode": "CreateOnly", "deletionPolicy": "Delete"}),
        ))
        .await;
        t.wait(format!("Object/{name}"), "UpToDate=True").await;
        t.patch(format!("ConfigMap/{name}"), json!({"data": {"k": "2"}})).await;
        let restricted = t.wait(format!("Object/{name}"), "UpToDate=False/UpdateRestricted").await;
        assert_eq!(state(&restricted), if name == "ours" { "Created" } else { "" });
        assert_eq!(t.get(format!("ConfigMap/{name}")).await["data"]["k"], "2");
        t.delete(format!("Object/{name}")).await;
        t.gone(format!("Object/{name}")).await;
    }
    assert!(t.find("ConfigMap/ours").await.is_none());
    assert!(t.writes("ConfigMap/theirs").await.is_empty());
    t.finish().await;
}

#[tokio::test]
async fn update_only_never_creates() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": "1"})), json!({"mode": "UpdateOnly"}))).await;
    let waiting = t.wait("Object/a", "Reconciling=True/NotFound").await;
    assert_eq!(waiting["status"]["claims"], Value::Null);
    assert!(t.writes("ConfigMap/a").await.is_empty());

    t.create(config_map("a", json!({"k": "1"}))).await;
    assert_eq!(state(&t.wait("Object/a", "Ready=True").await), "Adopted");
    t.patch("ConfigMap/a", json!({"data": {"k": "2"}})).await;
    t.wait_until("ConfigMap/a", |map| map["data"]["k"] == "1").await;
    t.finish().await;
}

#[tokio::test]
async fn an_approval_lets_one_plan_through_once() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": "1"})), json!({"approval": "Required"}))).await;
    let waiting = t.wait("Object/a", "Stalled=True/ApprovalRequired").await;
    assert!(message(&waiting, "UpToDate").contains(text(&waiting["status"]["plan"]["id"])));
    t.patch(
        "Object/a",
        json!({"metadata": {"annotations": {"chary.dev/approve": "0123456789abcdef"}}}),
    )
    .await;
    t.settle("Object/a").await;
    assert!(t.find("ConfigMap/a").await.is_none());
    t.approve("Object/a").await;
    t.wait("Object/a", "Ready=True").await;
    t.wait_event("Object/a", "Approved").await;

    // The same drift twice, by the same hand, with the first approval still in place.
    t.patch("ConfigMap/a", json!({"data": {"k": "drift"}})).await;
    let approved = t.approve("Object/a").await;
    t.wait("Object/a", "Ready=True").await;
    t.patch("ConfigMap/a", json!({"data": {"k": "drift"}})).await;
    t.wait("Object/a", "Stalled=True/ApprovalRequired").await;
    assert_ne!(t.settle("Object/a").await["status"]["plan"]["id"], approved);
    assert_eq!(t.get("ConfigMap/a").await["data"]["k"], "drift");
    t.finish().await;
}

#[tokio::test]
async fn an_approval_does_not_cover_a_target_that_has_moved() {
    let t = scenario().await;
    t.create(config_map("a", json!({"k": "shown"}))).await;
    t.apply(object("a", config_map("a", json!({"k": "1"})), json!({}))).await;
    let shown =
        t.wait("Object/a", "Stalled=True/ApprovalRequired").await["status"]["plan"]["id"].clone();
    t.patch("ConfigMap/a", json!({"data": {"k": "not shown"}})).await;
    t.patch("Object/a", json!({"metadata": {"annotations": {"chary.dev/approve": shown}}})).await;
    assert!(has_condition(&t.settle("Object/a").await, "Stalled=True/ApprovalRequired"));
    assert!(t.writes("ConfigMap/a").await.is_empty());
    t.finish().await;
}

#[tokio::test]
async fn suspend_stops_all_work_and_retain_ends_a_suspended_deletion() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": "1"})), json!({}))).await;
    let claims = t.wait("Object/a", "Ready=True").await["status"]["claims"].clone();
    t.patch("Object/a", json!({"spec": {"suspend": true}})).await;
    t.wait("Object/a", "UpToDate=Unknown/ReconcilePaused").await;
    t.patch("ConfigMap/a", json!({"data": {"k": "2"}})).await;
    assert_eq!(t.settle("Object/a").await["status"]["claims"], claims);
    assert_eq!(t.get("ConfigMap/a").await["data"]["k"], "2");
    t.patch("Object/a", json!({"spec": {"suspend": false}})).await;
    t.wait_until("ConfigMap/a", |map| map["data"]["k"] == "1").await;

    t.patch("Object/a", json!({"spec": {"suspend": true}})).await;
    t.delete("Object/a").await;
    assert!(has_condition(&t.settle("Object/a").await, "Stalled=True/ReconcilePaused"));
    t.patch("Object/a", json!({"spec": {"deletionPolicy": "Retain"}})).await;
    t.gone("Object/a").await;
    assert_eq!(t.get("ConfigMap/a").await["data"]["k"], "1");
    t.finish().await;
}

#[tokio::test]
async fn ignored_paths_are_set_once_and_then_left_alone() {
    let t = scenario().await;
    let manifest = |replicas, image, arg| {
        deployment("web", replicas, json!({"name": "web", "image": image, "args": [arg, image]}))
    };
    let spec = json!({"ignore": ["spec.replicas", "spec.template.spec.containers[0].args[0]"]});
    t.apply(object("web", manifest(3, "web:1", "first"), spec.clone())).await;
    t.wait("Object/web", "UpToDate=True").await;

    // Only we own them, so leaving them out would reset them.
    t.apply(object("web", manifest(4, "web:2", "second"), spec.clone())).await;
    t.wait("Object/web", "UpToDate=True").await;
    let live = t.get("Deployment/web").await;
    assert_eq!(live["spec"]["replicas"], 3);
    assert_eq!(
        live["spec"]["template"]["spec"]["containers"][0]["args"],
        json!(["first", "web:2"])
    );

    t.kubectl("scale deployment/web --replicas=7").await.expect(0);
    t.settle("Object/web").await;
    assert_eq!(t.writes("Deployment/web").await.iter().filter(|write| write.code < 300).count(), 2);
    t.apply(object("web", manifest(4, "web:3", "second"), spec)).await;
    t.wait("Object/web", "UpToDate=True").await;
    assert_eq!(t.get("Deployment/web").await["spec"]["replicas"], 7);
    t.finish().await;
}

#[tokio::test]
async fn drift_is_repaired_on_a_target_whose_status_never_rests() {
    let t = scenario().await;
    let (crd, api_version) = things(&t);
    t.wait(address(&t.apply(crd).await), "Established").await;
    let thing = json!({"apiVersion": api_version, "kind": "Thing", "spec": {"size": 1}});
    t.apply(object("busy", thing, json!({}))).await;
    t.wait("Object/busy", "Ready=True").await;
    let at = format!("Thing.{}.example.com/busy", t.ns);
    let churn = async {
        let mut ticks = tokio::time::interval(std::time::Duration::from_millis(25));
        for beat in 0.. {
            ticks.tick().await;
            t.patch_status(&at, json!({"status": {"beat": beat}})).await;
        }
    };
    let drift = async {
        for size in 2..5 {
            t.patch(&at, json!({"spec": {"size": size}})).await;
            t.wait_until(&at, |thing| thing["spec"]["size"] == 1).await;
        }
    };
    tokio::select! {
        () = churn => unreachable!(),
        () = drift => {}
    }
    t.finish().await;
}
