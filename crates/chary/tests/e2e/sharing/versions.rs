//! Objects while their CRD gains and loses versions, or is not served at all.

use super::fixture::*;
use crate::support::*;

#[tokio::test]
async fn the_sync_keeps_its_version_until_that_is_withdrawn() {
    let (pair, kind, theirs) = Pair::bound().await;
    let Pair { provider, consumer, binding, .. } = &pair;
    let synced_version = |binding: &Value| binding["status"]["apis"][0]["version"].clone();
    consumer.apply(kind.object("orders", json!({"size": 1}))).await;
    pair.synced(1).await;

    // The new version would refuse the object as it is. The consumer has pinned even safe changes.
    consumer.patch(binding, json!({"spec": {"approval": "Required"}})).await;
    consumer.wait(binding, "Ready=True").await;
    let mut v2 = kind.definition()["spec"]["versions"][0].take();
    v2["name"] = "v2".into();
    v2["schema"]["openAPIV3Schema"]["properties"]["spec"]["required"] = json!(["engine"]);
    let unstore = json!({"op": "replace", "path": "/spec/versions/0/storage", "value": false});
    provider
        .patch(kind.crd(), json!([unstore, {"op": "add", "path": "/spec/versions/-", "value": v2}]))
        .await;
    consumer.wait(binding, "Ready=False/ApprovalRequired").await;
    assert_eq!(items(&consumer.get(kind.crd()).await["spec"]["versions"]).len(), 1);
    consumer.approve(binding).await;
    consumer.wait(binding, "Ready=True").await;
    consumer.apply(kind.object("orders", json!({"size": 2}))).await;
    wait_size(&theirs, &kind.at("orders"), 2).await;
    assert_eq!(synced_version(&pair.synced(1).await), "v1");

    consumer.apply(kind.object("orders", json!({"size": 3, "engine": "pg"}))).await;
    wait_size(&theirs, &kind.at("orders"), 3).await;
    provider
        .patch(
            kind.crd(),
            json!([{"op": "replace", "path": "/spec/versions/0/served", "value": false}]),
        )
        .await;
    consumer
        .wait_until(binding, |it| has_condition(it, "UpToDate=False") && synced_version(it) == "v2")
        .await;
    let edit =
        format!("patch {} --type merge -p", kind.crd_name()) + r#" {"spec":{"size":4}} orders"#;
    consumer.kubectl(&edit).await.expect(0);
    let read = format!("get {} orders -o jsonpath={{.spec.size}}", kind.crd_name());
    eventually("the edit", async || (theirs.kubectl(&read).await.stdout == "4").then_some(()))
        .await;
    pair.finish().await;
}

#[tokio::test]
async fn nothing_is_synced_before_the_crd_is_established() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let theirs = pair.offer(vec![kind.definition()]).await;
    let namesake = Kind { plural: format!("other{}", kind.plural), ..kind.clone() };
    install(&pair.consumer, namesake.definition()).await;
    pair.bind(json!({})).await;
    let refused = pair.consumer.wait(&pair.binding, "Ready=False/NamesNotAccepted").await;
    assert_eq!(refused["status"]["apis"], Value::Null);

    pair.consumer.delete(namesake.crd()).await;
    pair.consumer.wait(&pair.binding, "Ready=True").await;
    pair.consumer.apply(kind.object("orders", json!({"size": 1}))).await;
    wait_size(&theirs, &kind.at("orders"), 1).await;
    pair.finish().await;
}

#[tokio::test]
async fn a_schema_update_restarts_no_watch_of_another_kind() {
    let (pair, changed, other) = (Pair::start().await, Kind::new(), Kind::new());
    let Pair { provider, consumer, binding, .. } = &pair;
    let theirs = pair.offer(vec![changed.definition(), other.definition()]).await;
    pair.bind(json!({})).await;
    consumer.wait(binding, "Ready=True").await;
    // A round trip shows that both watches of the kind are open.
    let round_trip = async |kind: &Kind, size: i64| {
        let (at, phase) = (kind.at("orders"), format!("Sized{size}"));
        consumer.apply(kind.object("orders", json!({"size": size}))).await;
        wait_size(&theirs, &at, size).await;
        theirs.patch_status(&at, json!({"status": {"phase": phase}})).await;
        consumer.wait_until(&at, |orders| orders["status"]["phase"] == phase).await;
    };
    let watches_of_other = async || {
        let mut requests = consumer.audit().await;
        requests.retain(Request::by_operator);
        let theirs = provider.audit().await.into_iter();
        requests.extend(theirs.filter(|request| request.user.ends_with(":chary-consumer")));
        requests.iter().filter(|it| it.verb == "watch" && it.resource == other.plural).count()
    };
    round_trip(&other, 1).await;
    round_trip(&other, 2).await;
    let before = watches_of_other().await;
    assert!(before >= 2, "only {before} watches were seen");

    changed.add_field(provider, "tier", json!({"type": "string"})).await;
    consumer.wait_until(changed.crd(), |crd| has_field(crd, "tier")).await;
    consumer.settle(binding).await;
    round_trip(&changed, 1).await;
    round_trip(&other, 3).await;
    assert_eq!(watches_of_other().await, before);
    pair.finish().await;
}
