//! Taking over what Helm or kubectl made.

use super::*;

fn full() -> Value {
    let mut manifest = deployment(
        "web",
        2,
        json!({"name": "web", "image": "web:1", "args": ["-v"], "env": [{"name": "A", "value": "1"}]}),
    );
    manifest["metadata"]["labels"] = json!({"team": "a"});
    manifest["spec"]["minReadySeconds"] = 5.into();
    manifest
}

/// Observes, switches to `Manage`, and then drops every optional field.
async fn adopt_and_drop_fields(t: &Cluster) -> Value {
    let installed = t.get("Deployment/web").await;
    t.apply(object("web", full(), observing())).await;
    t.wait("Object/web", "UpToDate=True/ObserveMatched").await;
    t.apply(object("web", full(), managing())).await;
    assert_eq!(state(&t.wait("Object/web", "UpToDate=True").await), "Adopted");
    assert_eq!(without_bookkeeping(t.get("Deployment/web").await), without_bookkeeping(installed));

    t.apply(object("web", deployment("web", 2, web()), managing())).await;
    t.wait("Object/web", "UpToDate=True").await;
    let live = t.get("Deployment/web").await;
    let container = &live["spec"]["template"]["spec"]["containers"][0];
    for dropped in [
        &container["args"],
        &container["env"],
        &live["spec"]["minReadySeconds"],
        &live["metadata"]["labels"]["team"],
    ] {
        assert_eq!(*dropped, Value::Null, "{live:#}");
    }
    live
}

#[tokio::test]
async fn fields_that_helm_set_leave_when_dropped_and_its_own_labels_stay() {
    let t = scenario().await;
    t.file("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    t.file("chart/templates/web.yaml", full());
    t.helm("install web ./chart").await.expect(0);
    let live = adopt_and_drop_fields(&t).await;
    assert_eq!(live["metadata"]["labels"], json!({"app.kubernetes.io/managed-by": "Helm"}));

    let warned = t.wait("Object/web", "PreviousOwner=True/Helm").await;
    assert!(message(&warned, "PreviousOwner").contains("helm uninstall web"));
    t.kubectl("annotate deployment/web meta.helm.sh/release-name-").await.expect(0);
    t.wait_until("Object/web", |object| condition(object, "PreviousOwner").is_null()).await;
    t.finish().await;
}

#[tokio::test]
async fn fields_that_kubectl_set_leave_when_dropped() {
    let t = scenario().await;
    for (name, command) in
        [("apply", "apply"), ("ssa", "apply --server-side"), ("create", "create")]
    {
        let t = t.new_namespace(name).await;
        t.accounts().await;
        t.kubectl(&format!("{command} -f -")).stdin(full()).await.expect(0);
        adopt_and_drop_fields(&t).await;
    }
    t.finish().await;
}

#[tokio::test]
async fn a_key_dropped_from_string_data_leaves() {
    let t = scenario().await;
    let (kept, dropped) = (t.canary(), t.canary());
    let both = secret("s", json!({"kept": kept, "dropped": dropped}));
    t.kubectl("apply --server-side -f -").stdin(&both).await.expect(0);
    t.apply(object("s", both, managing())).await;
    t.wait("Object/s", "Ready=True").await;
    t.apply(object("s", secret("s", json!({"kept": kept})), managing())).await;
    t.wait("Object/s", "UpToDate=True").await;
    assert_eq!(
        Vec::from_iter(t.get("Secret/s").await["data"].as_object().unwrap().keys()),
        ["kept"]
    );
    t.finish().await;
}

#[tokio::test]
async fn an_adoption_with_a_diff_waits_for_approval_of_the_plan_that_was_observed() {
    let t = scenario().await;
    t.apply_as("helm", config_map("a", json!({"k": "theirs"}))).await;
    t.apply(object("a", config_map("a", json!({"k": "ours"})), observing())).await;
    let observed = t.wait("Object/a", "UpToDate=False").await;
    t.apply(object("a", config_map("a", json!({"k": "ours"})), managing())).await;
    let held = t.wait("Object/a", "Stalled=True/ApprovalRequired").await;
    assert_eq!(held["status"]["plan"], observed["status"]["plan"]);
    assert_eq!(held["status"]["plan"]["resources"][0]["adopt"], true);
    assert!(t.writes("ConfigMap/a").await.is_empty());

    t.approve("Object/a").await;
    assert_eq!(state(&t.wait("Object/a", "Ready=True").await), "Adopted");
    assert_eq!(t.get("ConfigMap/a").await["data"]["k"], "ours");
    t.finish().await;
}

#[tokio::test]
async fn a_key_that_the_manifest_never_set_is_removed_only_on_approval() {
    let t = scenario().await;
    t.apply_as("helm", config_map("a", json!({"ours": "1", "theirs": "2"}))).await;
    t.apply(object("a", config_map("a", json!({"ours": "1"})), managing())).await;
    t.wait("Object/a", "Ready=True").await;
    let bare = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    t.apply(object("a", bare, managing())).await;
    let held = t.wait("Object/a", "Stalled=True/ApprovalRequired").await;
    assert_eq!(changes(&held), ["remove data.ours", "remove data.theirs"]);
    assert_eq!(t.get("ConfigMap/a").await["data"]["theirs"], "2");
    t.finish().await;
}

#[tokio::test]
async fn a_field_that_another_manager_holds_stays_and_the_event_says_who() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": "1", "shared": "2"})), managing())).await;
    t.wait("Object/a", "Ready=True").await;
    t.apply_as("sidecar", config_map("a", json!({"shared": "2"}))).await;
    t.apply(object("a", config_map("a", json!({"k": "1"})), managing())).await;
    let event = t.wait_event("Object/a", "Updated").await;
    assert!(
        text(&event["message"])
            .contains("data.shared is no longer in the manifest, but stays: sidecar"),
        "{event}"
    );
    assert_eq!(t.get("ConfigMap/a").await["data"]["shared"], "2");
    t.finish().await;
}

#[tokio::test]
async fn a_strangers_object_in_place_of_ours_is_not_overwritten() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": "ours"})), managing())).await;
    t.wait("Object/a", "Ready=True").await;
    t.patch("Object/a", json!({"spec": {"suspend": true}})).await;
    t.wait("Object/a", "UpToDate=Unknown").await;
    t.delete("ConfigMap/a").await;
    let theirs = t.create(config_map("a", json!({"k": "theirs"}))).await;
    t.patch("Object/a", json!({"spec": {"suspend": false}})).await;
    assert_eq!(state(&t.wait("Object/a", "Stalled=True/ApprovalRequired").await), "");
    t.delete("Object/a").await;
    t.gone("Object/a").await;
    assert_eq!(t.get("ConfigMap/a").await, theirs);
    t.finish().await;
}

/// No document promises this, and creating only if absent rests on it.
#[tokio::test]
async fn an_apply_at_version_one_creates_and_never_updates() {
    let t = Scenario::bare().await;
    let mut map = config_map("a", json!({"k": "1"}));
    map["metadata"]["resourceVersion"] = "1".into();
    t.apply_as("first", map.clone()).await;
    assert_eq!(t.try_apply(map).await.unwrap_err().code, 409);
}
