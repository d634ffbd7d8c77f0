//! `dependsOn` and `valuesFrom`.

use super::*;

fn depending(name: &str, on: &str) -> Value {
    object(
        name,
        config_map(name, json!({})),
        json!({"dependsOn": [{"kind": "Object", "name": on}]}),
    )
}

fn from(kind: &str, name: &str, path: &str, to: &str) -> Value {
    json!({"source": {"apiVersion": "v1", "kind": kind, "name": name, "path": path}, "to": to})
}

#[tokio::test]
async fn a_dependency_is_ready_first_and_deleted_last() {
    let t = scenario().await;
    t.apply(depending("app", "db")).await;
    assert!(
        message(&t.wait("Object/app", "Reconciling=True/DependencyNotReady").await, "Ready")
            .contains("does not exist")
    );
    t.apply(object("db", config_map("db", json!({})), json!({"approval": "Required"}))).await;
    t.wait_until("Object/app", |app| message(app, "Ready").contains("not Ready")).await;
    assert!(t.find("ConfigMap/app").await.is_none());
    t.approve("Object/db").await;
    t.wait("Object/app", "Ready=True").await;

    t.delete("Object/db").await;
    assert!(
        message(&t.wait("Object/db", "Reconciling=True/DependencyNotReady").await, "Ready")
            .contains("/app")
    );
    t.get("ConfigMap/db").await;
    t.delete("Object/app").await;
    t.gone("Object/db").await;
    let deletes: Vec<_> = t
        .audit()
        .await
        .into_iter()
        .filter(|it| it.by_operator() && it.verb == "delete" && it.namespace == t.ns)
        .collect();
    assert_eq!(Vec::from_iter(deletes.iter().map(|request| &request.name)), ["app", "db"]);
    t.finish().await;
}

#[tokio::test]
async fn a_cycle_is_reported_and_can_be_deleted() {
    let t = scenario().await;
    for (name, on) in [("a", "b"), ("b", "c"), ("c", "a")] {
        t.apply(depending(name, on)).await;
    }
    let cyclic = t.wait("Object/a", "Stalled=True/Invalid").await;
    assert!(message(&cyclic, "Ready").contains("Object/a -> Object/b -> Object/c -> Object/a"));
    for name in ["a", "b", "c"] {
        t.delete(format!("Object/{name}")).await;
    }
    for name in ["a", "b", "c"] {
        t.gone(format!("Object/{name}")).await;
    }
    t.finish().await;
}

#[tokio::test]
async fn values_follow_their_source_and_secrets_stay_masked_wherever_they_land() {
    let t = scenario().await;
    let (first, second) = (t.canary(), t.canary());
    let container = "spec.template.spec.containers[0]";
    let manifest = deployment("web", 1, web());
    let values = json!({"valuesFrom": [
        from("Secret", "db", "data.password", &format!("{container}.env[name=LOGIN].value")),
        from("ConfigMap", "db", "data.host", &format!("{container}.env[name=HOST].value")),
    ]});
    t.apply(object("web", manifest.clone(), values)).await;
    t.wait("Object/web", "Reconciling=True/NotFound").await;
    t.apply(secret("db", json!({"password": first}))).await;
    t.apply(config_map("db", json!({"host": "db.internal"}))).await;
    t.wait("Object/web", "UpToDate=True").await;
    let env = |live: &Value| live["spec"]["template"]["spec"]["containers"][0]["env"].clone();
    assert_eq!(
        env(&t.get("Deployment/web").await),
        json!([{"name": "LOGIN", "value": first}, {"name": "HOST", "value": "db.internal"}])
    );

    t.apply(secret("db", json!({"password": second}))).await;
    t.wait_until("Deployment/web", |live| env(live)[0]["value"] == second).await;

    // The spec no longer says that the value was secret, and the plan that removes it must not show it.
    t.apply(object("web", manifest, json!({"approval": "Required"}))).await;
    let removing = t.wait("Object/web", "UpToDate=False").await;
    assert!(
        message(&removing, "UpToDate").contains("(sensitive)")
            && message(&removing, "UpToDate").contains("db.internal")
    );
    t.finish().await;
}

#[tokio::test]
async fn a_servers_error_does_not_give_a_filled_in_secret_away() {
    let t = scenario().await;
    t.apply(secret("db", json!({"password": format!("{} !", t.canary())}))).await;
    let values =
        json!({"valuesFrom": [from("Secret", "db", "data.password", "metadata.labels.leak")]});
    t.apply(object("a", config_map("a", json!({})), values)).await;
    assert!(
        message(&t.wait("Object/a", "Stalled=True/Invalid").await, "Ready").contains("(sensitive)")
    );
    t.finish().await;
}

#[tokio::test]
async fn sources_are_read_with_the_objects_own_rights() {
    let t = scenario().await;
    let other = t.new_namespace("b").await;
    other.apply(secret("db", json!({"password": t.canary()}))).await;
    let mut value = from("Secret", "db", "data.password", "data.stolen");
    value["source"]["namespace"] = other.ns.clone().into();
    t.apply(object("a", config_map("a", json!({})), json!({"valuesFrom": [value]}))).await;
    t.wait("Object/a", "Stalled=True/Forbidden").await;
    assert!(t.find("ConfigMap/a").await.is_none());
    t.finish().await;
}

#[tokio::test]
async fn a_secret_stays_masked_in_a_shifted_list_and_in_gos_spelling() {
    let t = scenario().await;
    let password = format!("{}&<{}>", t.canary(), t.canary());
    t.apply(secret("db", json!({"password": password}))).await;
    let job = |image: &str, args: Value| {
        let container = json!({"name": "run", "image": image, "args": args});
        let pod = json!({"restartPolicy": "Never", "containers": [container]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"template": {"spec": pod}}})
    };
    let to = "spec.template.spec.containers[0].args[1]";
    let values = json!({"valuesFrom": [from("Secret", "db", "data.password", to)]});
    t.apply(object("a", job("run:1", json!(["--login", ""])), values.clone())).await;
    t.wait("Object/a", "UpToDate=True").await;
    t.apply(object("a", job("run:2", json!(["--login", ""])), values.clone())).await;
    let refused = t.wait("Object/a", "Stalled=True/Invalid").await;
    assert!(message(&refused, "Ready").contains("immutable"), "{refused:#}");

    let with =
        |args: Value| deployment("b", 1, json!({"name": "web", "image": "web:1", "args": args}));
    t.apply(with(json!(["--verbose", "--login", password, "--port=1"]))).await;
    t.apply(object("b", with(json!(["--login", ""])), values)).await;
    let held = t.wait("Object/b", "Stalled=True/ApprovalRequired").await;
    assert!(message(&held, "UpToDate").contains("(sensitive)"), "{held:#}");
    t.finish().await;
}
