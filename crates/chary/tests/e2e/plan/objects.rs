//! A file with an Object in it also shows what the Object would do.

use super::*;

fn object(spec: Value) -> Value {
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Object", "metadata": {"name": "o"}, "spec": spec})
}

#[tokio::test]
async fn the_target_is_planned_as_the_operator_then_plans_it() {
    let t = Scenario::shared().await;
    t.accounts().await;
    t.apply_as("helm", config_map("c", json!({"a": "1", "b": "1", "c": "1"}))).await;
    t.apply(config_map("source", json!({"key": "filled in"}))).await;
    let source =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "source", "path": "data.key"});
    let object = object(json!({
        "mode": "Observe",
        "manifest": config_map("c", json!({"a": "2", "b": "2"})),
        "ignore": ["data.b"],
        "valuesFrom": [{"source": source, "to": "data.c"}],
    }));

    let planned = plan(&t, "", &object, 1).await;
    assert_eq!(named(&planned, "o")["action"], "create");
    let target = named(&planned, "c");
    assert_eq!(changes(target), ["replace data.a", "replace data.c"]);
    assert_eq!(
        (&target["via"], &target["adopt"]),
        (&json!(format!("Object {}/o", t.ns)), &json!(true))
    );
    assert_mentions(&target["warnings"], &["Observe"]);

    t.apply(object).await;
    let observed = t.wait("Object/o", "UpToDate=False/UpdateRestricted").await;
    assert_eq!(changes(&observed["status"]["plan"]["resources"][0]), changes(target));
    t.finish().await;
}

#[tokio::test]
async fn a_managed_target_loses_a_dropped_field_and_goes_with_its_object() {
    let t = Scenario::shared().await;
    t.accounts().await;
    let with = |data| object(json!({"manifest": config_map("c", data)}));
    t.apply_as("kubectl", with(json!({"a": "1", "b": "2"}))).await;
    t.wait("Object/o", "Ready=True").await;

    assert_eq!(plan(&t, "", with(json!({"a": "1", "b": "2"})), 0).await["summary"]["unchanged"], 2);
    let planned = plan(&t, "", with(json!({"a": "1"})), 1).await;
    assert_eq!(changes(named(&planned, "c")), ["remove data.b"]);

    plan(&t, "--ignore data.b --ignore spec.manifest", with(json!({"a": "1"})), 0).await;

    t.file("old.json", with(json!({})).to_string());
    let planned = plan(&t, "--base old.json", "", 1).await;
    assert_eq!(
        (&named(&planned, "o")["action"], &named(&planned, "c")["action"]),
        (&json!("delete"), &json!("delete"))
    );
    t.patch("Object/o", json!({"spec": {"mode": "Observe"}})).await;
    assert_eq!(plan(&t, "--base old.json", "", 1).await["summary"]["delete"], 1);
    t.finish().await;
}

#[tokio::test]
async fn a_missing_source_is_excused_only_if_the_input_brings_it() {
    let t = Scenario::shared().await;
    let source =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "source", "path": "data.key"});
    let values = json!([{"source": source, "to": "data.a"}]);
    let object = object(json!({"manifest": config_map("c", json!({})), "valuesFrom": values}));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": t.ns}});
    let planned = plan(&t, "", list(&[namespace, object.clone()]), 2).await;
    assert_mentions(&named(&planned, "c")["blocked"]["message"], &["source does not exist"]);
    plan(&t, "", list(&[config_map("source", json!({"key": "1"})), object]), 1).await;
    t.finish().await;
}

#[tokio::test]
async fn a_source_of_many_values_is_read_once_however_it_is_named() {
    let t = Scenario::shared().await;
    let keys = || (0..20).map(|index| format!("k{index}"));
    let data: Value = keys().map(|key| (key.clone(), key)).collect();
    t.apply(config_map("source", data.clone())).await;
    let entry = |(index, key)| {
        let source = json!({
            "apiVersion": "v1", "kind": "ConfigMap", "name": "source", "path": format!("data.{key}"),
            "namespace": (index % 2 == 0).then_some(&t.ns),
        });
        json!({"source": source, "to": format!("data.{key}")})
    };
    let values: Value = keys().enumerate().map(entry).collect();
    let object = object(json!({"manifest": config_map("c", json!({})), "valuesFrom": values}));

    let from = t.audit().await.len();
    assert_eq!(named(&plan(&t, "", object, 1).await, "c")["after"]["data"], data);
    let path = format!("/api/v1/namespaces/{}/configmaps/source", t.ns);
    assert_eq!(t.audit().await.iter().skip(from).filter(|it| it.is_for(&path)).count(), 1);
    t.finish().await;
}

#[tokio::test]
async fn the_status_in_a_file_gives_a_new_object_no_targets() {
    let t = Scenario::shared().await;
    t.accounts().await;
    t.apply(object(json!({"manifest": config_map("old", json!({}))}))).await;
    let status = t.wait("Object/o", "Ready=True").await["status"].take();
    let mut copy = object(json!({"manifest": config_map("old", json!({}))}));
    (copy["metadata"]["name"], copy["status"]) = ("copy".into(), status);
    assert_eq!(named(&plan(&t, "", copy, 1).await, "old")["adopt"], true);
    t.finish().await;
}
