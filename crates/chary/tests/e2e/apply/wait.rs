//! `--wait`, with the test in the place of the controllers. `node` has it with real Pods.

use super::*;
use crate::plan::{free_form, install_widgets, user_who_may, widget, widget_crd};

/// Its CRD has no status subresource, so a patch can set this.
async fn widgets_that_report(t: &Cluster, names: &[&str]) -> Vec<Value> {
    let mut crd = widget_crd(t, free_form());
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = free_form();
    install_widgets(t, crd).await;
    let widgets: Vec<_> = names.iter().map(|name| widget(t, name, json!({}))).collect();
    apply(t, "--yes", &widgets, 0).await;
    for widget in &widgets {
        report(t, widget, "Ready", "False").await;
    }
    widgets
}

async fn report(t: &Cluster, widget: &Value, type_: &str, status: &str) {
    let condition = json!({"type": type_, "status": status, "message": "warming up"});
    t.patch(address(widget), json!({"status": {"conditions": [condition]}})).await;
}

fn spawn(t: &Cluster, arguments: &str) -> testbed::Process {
    testbed::Process::spawn(&mut t.chary(arguments).into_command(), t.dir().join("log")).unwrap()
}

async fn says(process: &testbed::Process, words: &str) {
    eventually(words, async || process.log().contains(words).then_some(())).await;
}

#[tokio::test]
async fn it_waits_by_watch_and_deletes_only_then() {
    let t = Scenario::bare().await;
    let widgets = widgets_that_report(&t, &["slow"]).await;
    t.file("base.json", t.apply_as("kubectl", config_map("old", json!({}))).await);
    t.file("input.json", list(&widgets));
    let process = spawn(&t, "apply -f input.json --base base.json --yes --wait");
    says(&process, &format!("waiting for Widget {}/slow: Ready is False: warming up", t.ns)).await;
    t.get("ConfigMap/old").await;

    report(&t, &widgets[0], "Ready", "True").await;
    assert!(eventually("the end", async || process.status()).await.success(), "{}", process.log());
    assert_mentions(
        process.log(),
        &["healthy Widget", "deleted ConfigMap", "Applied, and healthy"],
    );
    let is_ours =
        |it: &&Request| it.namespace == t.ns && it.resource == "widgets" && it.verb == "watch";
    assert!(t.audit().await.iter().any(|it| is_ours(&it) && it.user == "admin"));
}

#[tokio::test]
async fn a_timeout_or_a_failure_names_each_resource_that_is_not_healthy() {
    let t = Scenario::bare().await;
    let mut input = widgets_that_report(&t, &["broken", "slow"]).await;
    input.push(config_map("settings", json!({})));
    t.file("base.json", t.apply(config_map("old", json!({}))).await);
    let late = apply(&t, "--yes --base base.json --timeout 1s", &input, 2).await;
    assert_eq!(late["result"], "unhealthy");
    let healthy = ["broken", "slow", "settings"].map(|name| named(&late, name)["healthy"].clone());
    assert_eq!(healthy, [false, false, true]);
    assert_eq!(named(&late, "old")["result"], "notStarted");

    // It does not sit out the hour.
    report(&t, &input[0], "Stalled", "True").await;
    let failed = t.chary("apply -f - --yes --timeout 1h").stdin(list(&input)).await.expect(2);
    assert_mentions(
        failed.stderr,
        &["/broken: Stalled is True", "/slow: Ready is False", "Not healthy"],
    );
}

#[tokio::test]
async fn a_delete_is_awaited_too_even_without_the_right_to_watch() {
    let t = Scenario::bare().await;
    let mut held = config_map("held", json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    t.file("base.json", t.apply_as("kubectl", held).await);
    t.file("input.json", "");
    let user = t.as_user(&user_who_may(&t, &["get", "delete"]).await);
    let process = spawn(&user, "apply -f input.json --base base.json --allow-empty --yes --wait");
    says(&process, "waits for the finalizers example.com/hold").await;
    t.patch("ConfigMap/held", json!({"metadata": {"finalizers": null}})).await;
    assert!(eventually("the end", async || process.status()).await.success(), "{}", process.log());
}

#[tokio::test]
async fn an_object_is_healthy_only_once_the_operator_says_so() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let input =
        [crate::object::object("settings", config_map("settings", json!({"a": "1"})), json!({}))];
    save_plan(&t, "", &input).await;
    let report = apply(&t, "--plan plan.json --timeout 1s", &input, 2).await;
    assert_mentions(&report["resources"][0]["message"], &["has not seen this generation"]);
    let _operator = t.operator("--controllers object").await;
    apply(&t, "--plan plan.json --wait", &input, 0).await;
    assert_eq!(t.get("ConfigMap/settings").await["data"]["a"], "1");
    t.finish().await;
}
