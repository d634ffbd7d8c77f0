//! The ways out that docs/guides/sharing.md names, and no other test takes.

use super::fixture::*;
use crate::support::*;

/// Takes `example.com` out of the operator's role, as a chart without it in `sharedGroups` does.
async fn withdraw_group(t: &Scenario, kind: &Kind) {
    let mut rules = items(&t.get("ClusterRole/chary").await["rules"]).to_vec();
    rules.retain(|rule| rule["apiGroups"] != json!([kind.group]));
    t.patch("ClusterRole/chary", json!({"rules": rules})).await;
    eventually("the right to go", async || {
        (!t.allowed(OPERATOR_USER, "list", &kind.crd_name()).await).then_some(())
    })
    .await;
}

#[tokio::test]
async fn retain_or_observe_ends_an_unbinding_that_cannot_release_its_objects() {
    let (pair, kind, theirs) = Pair::bound().await;
    let Pair { consumer, binding, .. } = &pair;
    let orders = kind.at("orders");
    consumer.apply(kind.object("orders", json!({"size": 1}))).await;
    pair.synced(1).await;
    let unbind = async |stuck: &str, way_out: Value| {
        consumer.delete(binding).await;
        let waiting =
            consumer.wait_until(binding, |it| message(it, "Ready").contains("Retain")).await;
        assert!(has_condition(&waiting, stuck), "{waiting:#}");
        consumer.patch(binding, json!({"spec": way_out})).await;
        consumer.gone(binding).await;
        for cluster in [&**consumer, &theirs] {
            assert!(!is_terminating(&cluster.get(&orders).await));
        }
    };

    let closed = testbed::Port::reserve().unwrap();
    let webhook = consumer.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": pair.name},
        "webhooks": [{
            "name": "down.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": format!("https://{}/", closed.address())},
            "rules": [{"apiGroups": [kind.group], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": [kind.plural]}],
        }],
    })).await;
    let is_refused = async || consumer.try_patch(&orders, annotate("probe", "1")).await.is_err();
    eventually("the webhook", async || is_refused().await.then_some(())).await;
    unbind("Ready=Unknown/Unreachable", json!({"mode": "Observe"})).await;
    let skipped = consumer.wait_event(binding, "CleanupSkipped").await;
    assert!(text(&skipped["message"]).contains(&kind.crd_name()), "{skipped:#}");

    // Binding again under the same name picks the objects up where they were left.
    consumer.delete(address(&webhook)).await;
    pair.bind(json!({})).await;
    pair.synced(1).await;
    withdraw_group(consumer, &kind).await;
    unbind("Ready=False/Forbidden", json!({"deletionPolicy": "Retain"})).await;

    pair.bind(json!({})).await;
    let forbidden = consumer.wait(binding, "Ready=False/Forbidden").await;
    assert!(message(&forbidden, "Ready").contains("sharedGroups"), "{forbidden:#}");
    consumer.install_chart("--force-conflicts").await;
    pair.synced(1).await;

    // A binding moves to another grant by being deleted and made again.
    consumer.delete(binding).await;
    consumer.gone(binding).await;
    assert_eq!(consumer.get(&orders).await["metadata"]["finalizers"], Value::Null);
    let other = format!("{}-other", pair.name);
    let spec = json!({"exportRef": {"name": pair.name}, "namespaces": [consumer.ns]});
    let grant = address(&pair.provider.apply(resource("APIGrant", &other, spec)).await);
    let grant = pair.provider.wait(grant, "Ready=True").await;
    let [secret, mut moved] =
        bind_output(&pair.provider, &format!("{other} -n {}", consumer.ns)).await;
    moved["metadata"]["name"] = pair.name.as_str().into();
    consumer.apply(vec![secret, moved]).await;
    let namespace = text(&grant["status"]["namespaces"][&consumer.ns]);
    wait_size(&pair.provider.in_namespace(namespace), &orders, 1).await;
    pair.finish().await;
}

#[tokio::test]
async fn one_edit_each_to_many_targets_is_repaired_with_no_conflict() {
    let (t, kind) = (Scenario::shared().await, Kind::new());
    install(&t, kind.definition()).await;
    t.apply(resource("APIExport", &t.ns, json!({"crds": [kind.crd_name()]}))).await;
    let namespaces: Vec<_> = (0..9).map(|n| format!("team-{n}")).collect();
    let spec = json!({"exportRef": {"name": t.ns}, "namespaces": namespaces});
    let at = address(&t.apply(resource("APIGrant", &t.ns, spec)).await);
    let grant = t.wait(&at, "Ready=True").await;

    for namespace in &namespaces {
        let role =
            format!("Role/{}/chary-consumer", text(&grant["status"]["namespaces"][namespace]));
        let rules = t.get(&role).await["rules"].take();
        t.patch(&role, json!({"rules": []})).await;
        t.wait_until(&role, |role| role["rules"] == rules).await;
    }
    assert!(has_condition(&t.settle(&at).await, "Ready=True"));
    let events = t.events(&at).await;
    assert!(events.iter().all(|event| event["reason"] != "Conflict"), "{events:#?}");
    t.finish().await;
}
