//! A restart leaves a dry run out on evidence alone.

use std::collections::BTreeSet;

use super::cost::reconciles;
use super::*;

/// The ConfigMaps that were dry-run since the `from`th request.
async fn dry_runs(t: &Scenario, from: usize) -> BTreeSet<String> {
    let requests = t.audit().await.into_iter().skip(from);
    requests.filter(|it| it.namespace == t.ns && it.dry_run).map(|it| it.name).collect()
}

#[tokio::test]
async fn whatever_has_changed_meanwhile_is_dry_run_and_nothing_else() {
    let t = scenario().await;
    let changed = ["manifest", "label", "remade", "source", "kubeconfig", "no-evidence"];
    let kubeconfig = t.account_kubeconfig("chary-manager").await;
    let secret = |text: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "way"}, "stringData": {"config": text}});
    t.apply(secret(&kubeconfig)).await;
    t.apply(config_map("values", json!({"k": "1"}))).await;
    t.apply(config_map("observed", json!({"k": "1"}))).await;
    for name in changed.into_iter().chain(["same", "observed"]) {
        let source =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "values", "path": "data.k"});
        let spec = match name {
            "source" => json!({"valuesFrom": [{"source": source, "to": "data.k"}]}),
            "kubeconfig" => json!({"kubeconfigSecretRef": {"name": "way", "key": "config"}}),
            "observed" => json!({"mode": "Observe"}),
            _ => json!({}),
        };
        t.apply(object(name, config_map(name, json!({"k": "1"})), spec)).await;
    }
    let operator = t.operator(OBJECTS_ONLY).await;
    reconciles(&operator, changed.len() + 2).await;
    operator.terminate().await;

    t.apply(managed("manifest", "2")).await;
    t.patch("ConfigMap/label", json!({"metadata": {"labels": {"by": "hand"}}})).await;
    t.delete("ConfigMap/remade").await;
    t.apply(config_map("remade", json!({"k": "1"}))).await;
    t.apply(config_map("values", json!({"k": "2"}))).await;
    t.apply(secret(&format!("{kubeconfig}# edited\n"))).await;
    t.patch_status("Object/no-evidence", json!({"status": {"verified": null}})).await;
    let from = t.audit().await.len();
    reconciles(&t.operator(OBJECTS_ONLY).await, changed.len() + 2).await;

    assert_eq!(dry_runs(&t, from).await, changed.map(String::from).into());
    assert_eq!(t.get("ConfigMap/source").await["data"]["k"], "2");
    // New evidence alone is worth no write.
    let writes =
        t.audit().await.into_iter().skip(from).filter(|it| it.by_operator() && it.is_write());
    let written: BTreeSet<_> =
        writes.filter(|it| it.resource != "events").map(|it| it.name).collect();
    assert_eq!(written, ["manifest", "remade", "source"].map(String::from).into());
    t.finish().await;
}

#[tokio::test]
async fn the_interval_still_brings_a_full_look_however_often_a_resource_is_woken() {
    let t = scenario().await;
    let [alone, busy, quiet] =
        ["alone", "busy", "quiet"].map(|it| config_map(it, json!({"k": "1"})));
    let mut alone = object("alone", alone, json!({}));
    alone["spec"]["interval"] = "10s".into();
    t.apply(alone).await;
    let spec = json!({"interval": "10s", "manifests": [busy, quiet]});
    t.apply(json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Bundle", "metadata": {"name": "both"}, "spec": spec})).await;
    let operator = t.operator(OBJECTS_ONLY).await;
    t.wait("Object/alone", "Ready").await;
    t.wait("Bundle/both", "Ready").await;
    operator.terminate().await;
    t.patch_status("Object/alone", json!({"status": {"verified": null}})).await;

    let from = t.audit().await.len();
    let _operator = t.operator(OBJECTS_ONLY).await;
    eventually("a dry run of the target that nobody touches", async || {
        t.patch(
            "ConfigMap/busy",
            json!({"metadata": {"labels": {"n": fastrand::u32(..).to_string()}}}),
        )
        .await;
        dry_runs(&t, from).await.contains("quiet").then_some(())
    })
    .await;
    let requests = t.audit().await.split_off(from);
    let first = requests.iter().find(|it| it.by_operator()).unwrap();
    let full = requests.iter().find(|it| it.dry_run && it.name == "quiet").unwrap();
    assert!(
        full.received.duration_since(first.received).as_secs() >= 10,
        "it came with the restart"
    );
    // The resync also stores the evidence that was missing.
    t.wait_until("Object/alone", |it| items(&it["status"]["verified"]).len() == 1).await;
    t.finish().await;
}
