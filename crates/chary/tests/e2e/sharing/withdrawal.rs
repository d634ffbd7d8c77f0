//! Secrets stay with their owners, when a rule, a name, a binding or a grant goes.

use super::fixture::*;
use crate::plan::assert_mentions;
use crate::support::*;

/// Binds two kinds that send the Secret in `spec.engine` up, and sends one Secret for each, named after its plural.
async fn sending() -> (Pair, [Kind; 2], Cluster) {
    let (pair, kinds) = (Pair::start().await, [Kind::new(), Kind::new()]);
    let rule = json!({"kind": "Secret", "namePath": "spec.engine", "direction": "Up"});
    let theirs = pair
        .offer_with(kinds.iter().map(Kind::definition).collect(), json!({"related": [rule]}))
        .await;
    pair.bind(json!({})).await;
    pair.synced(0).await;
    for kind in &kinds {
        pair.consumer
            .apply(shared_with(&pair.name, secret(&kind.plural, json!({"key": "1"}))))
            .await;
        pair.consumer.apply(kind.object("orders", json!({"engine": kind.plural}))).await;
    }
    pair.synced(2).await;
    (pair, kinds, theirs)
}

fn sent(kind: &Kind) -> String {
    format!("Secret/{}", kind.plural)
}

async fn not_withdrawn(pair: &Pair) -> Value {
    let told = async || {
        let mut events = pair.consumer.in_namespace("default").list("Event").await.into_iter();
        events
            .find(|it| it["reason"] == "NotWithdrawn" && it["involvedObject"]["name"] == pair.name)
    };
    eventually("the warning", told).await["message"].take()
}

#[tokio::test]
async fn what_went_up_is_withdrawn_with_its_rule() {
    let (pair, [first, second], theirs) = sending().await;
    theirs.apply(secret("own", json!({"key": "1"}))).await;
    let rule = json!({"kind": "Secret", "namePath": "spec.engine", "direction": "Up", "crds": [second.crd_name()]});
    pair.provider.patch(&pair.export, json!({"spec": {"related": [rule]}})).await;
    theirs.gone(sent(&first)).await;
    theirs.get(sent(&second)).await;
    pair.provider.patch(&pair.export, json!({"spec": {"related": null}})).await;
    theirs.gone(sent(&second)).await;
    theirs.get("Secret/own").await;
    pair.finish().await;
}

#[tokio::test]
async fn what_went_up_is_withdrawn_with_the_binding_or_the_consumer_is_told() {
    let (pair, [kind, _], theirs) = sending().await;
    let unbind = async || {
        pair.consumer.delete(&pair.binding).await;
        pair.consumer.gone(&pair.binding).await;
    };
    unbind().await;
    assert_eq!(theirs.find(sent(&kind)).await, None);

    let [credential, _] = pair.bind(json!({})).await;
    pair.synced(2).await;
    pair.consumer.delete(address(&credential)).await;
    unbind().await;
    theirs.get(sent(&kind)).await;
    assert_mentions(&not_withdrawn(&pair).await, &["stay on the provider"]);
    pair.finish().await;
}

#[tokio::test]
async fn what_went_up_is_withdrawn_when_its_rule_is_replaced_by_one_that_is_not_agreed() {
    let (pair, kinds, theirs) = sending().await;
    let rule = json!({"kind": "Secret", "name": "{name}-key", "direction": "Up"});
    pair.provider.patch(&pair.export, json!({"spec": {"related": [rule]}})).await;
    pair.consumer.wait(&pair.binding, "Stalled=True/ApprovalRequired").await;
    for kind in &kinds {
        theirs.gone(sent(kind)).await;
    }
    pair.finish().await;
}

#[tokio::test]
async fn the_consumer_is_told_of_what_is_left_in_a_namespace_that_the_grant_has_dropped() {
    let (pair, ..) = sending().await;
    pair.provider.patch(&pair.grant, json!({"spec": {"namespaces": []}})).await;
    pair.provider.wait(&pair.grant, "Ready=True").await;
    pair.consumer.delete(&pair.binding).await;
    assert_mentions(&not_withdrawn(&pair).await, &["does not cover", &pair.consumer.ns]);
    pair.finish().await;
}

#[tokio::test]
async fn an_observing_binding_withdraws_nothing_and_says_so() {
    let (pair, [kind, _], theirs) = sending().await;
    pair.consumer.patch(&pair.binding, json!({"spec": {"mode": "Observe"}})).await;
    pair.consumer.settle(&pair.binding).await;
    pair.consumer.delete(&pair.binding).await;
    assert_mentions(&not_withdrawn(&pair).await, &["allows no writes"]);
    theirs.get(sent(&kind)).await;
    pair.finish().await;
}

#[tokio::test]
async fn what_a_kind_has_sent_stays_while_its_schema_cannot_be_read() {
    let (pair, [unread, other], theirs) = sending().await;
    let sent_first = theirs.get(sent(&unread)).await;
    let grant = pair.provider.patch(&pair.grant, json!({"spec": {"suspend": true}})).await;
    pair.provider.settle(&pair.grant).await;
    let home = text(&grant["status"]["namespace"]);
    pair.provider.delete(format!("BoundSchema/{home}/{}", unread.crd_name())).await;
    pair.consumer.wait(&pair.binding, "Ready=False").await;

    // A Secret that is no longer shared starts a sweep of its whole namespace.
    pair.consumer.patch(sent(&other), label("chary.dev/share", Value::Null)).await;
    theirs.gone(sent(&other)).await;
    pair.provider.patch(&pair.grant, json!({"spec": {"suspend": false}})).await;
    pair.consumer.wait(&pair.binding, "Ready=True").await;
    assert_eq!(theirs.get(sent(&unread)).await["metadata"]["uid"], sent_first["metadata"]["uid"]);
    pair.finish().await;
}

#[tokio::test]
async fn a_copy_without_any_status_has_not_cleared_a_name() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let rules = json!([{"kind": "Secret", "namePath": "status.secretName"}, {"kind": "Secret", "name": "{name}-tls"}]);
    let theirs = pair.offer_with(vec![kind.definition()], json!({"related": rules})).await;
    pair.bind(json!({"acceptRelated": true})).await;
    pair.synced(0).await;
    pair.consumer.apply(kind.object("orders", json!({}))).await;
    pair.synced(1).await;
    theirs.apply(secret("login", json!({"key": "1"}))).await;
    theirs.patch_status(kind.at("orders"), json!({"status": {"secretName": "login"}})).await;
    let login = pair.consumer.wait_until("Secret/login", |_| true).await;

    theirs.patch_status(kind.at("orders"), json!({"status": null})).await;
    theirs.apply(secret("orders-tls", json!({"key": "1"}))).await;
    pair.consumer.wait_until("Secret/orders-tls", |_| true).await;
    // The second change shows that the sync which brought the first has ended.
    theirs.delete("Secret/orders-tls").await;
    pair.consumer.gone("Secret/orders-tls").await;
    assert_eq!(pair.consumer.get("Secret/login").await, login);
    // A sync that removes the status a second time, from an object that is out of date, only tries again.
    let events = pair.consumer.events(kind.at("orders")).await;
    assert!(events.iter().all(|event| event["reason"] != "Refused"), "{events:#?}");
    pair.finish().await;
}

#[tokio::test]
async fn a_secret_that_the_provider_deletes_before_listing_it_does_not_stay_on_the_consumer() {
    let (mut pair, kind) = (Pair::start().await, Kind::new());
    let rules = json!([{"kind": "Secret", "name": "{name}-tls"}]);
    let theirs = pair.offer_with(vec![kind.definition()], json!({"related": rules})).await;
    pair.bind(json!({"acceptRelated": true})).await;
    pair.synced(0).await;
    pair.consumer.apply(kind.object("orders", json!({}))).await;
    pair.synced(1).await;

    // The provider's operator never sees the Secret, so its list of readable names never changes.
    pair.provider_operator.kill();
    theirs.apply(secret("orders-tls", json!({"key": "1"}))).await;
    theirs.patch_status(kind.at("orders"), json!({"status": {"secretName": "tls"}})).await;
    pair.consumer.wait_until(&pair.binding, |it| it["status"]["objects"]["pending"] == 1).await;
    theirs.delete("Secret/orders-tls").await;
    pair.restart_provider_operator().await;

    pair.consumer.wait_until(kind.at("orders"), |it| it["status"]["secretName"] == "tls").await;
    assert_eq!(pair.consumer.find("Secret/orders-tls").await, None);
    pair.finish().await;
}

#[tokio::test]
async fn a_new_grant_gets_an_earlier_ones_namespaces_only_by_approval() {
    let (pair, _, theirs) = sending().await;
    let provider = &pair.provider;
    // A namespace that the same grant names again needs none.
    for namespaces in [json!([]), json!([pair.consumer.ns])] {
        provider.patch(&pair.grant, json!({"spec": {"namespaces": namespaces}})).await;
        provider.wait(&pair.grant, "Ready=True").await;
    }
    let mut grant = provider.get(&pair.grant).await;
    provider.delete(&pair.grant).await;
    provider.gone(&pair.grant).await;
    provider.gone(format!("Namespace/{}", text(&grant["status"]["namespace"]))).await;
    provider.apply(resource("APIGrant", &pair.name, grant["spec"].take())).await;
    let held = provider.wait(&pair.grant, "Stalled=True/ApprovalRequired").await;
    assert_mentions(message(&held, "Ready"), &["an earlier grant of this name"]);
    provider.settle(&pair.grant).await;
    assert_eq!(theirs.find("RoleBinding/chary-consumer").await, None);
    provider.approve(&pair.grant).await;
    provider.wait(&pair.grant, "Ready=True").await;
    theirs.get("RoleBinding/chary-consumer").await;
    pair.finish().await;
}

#[tokio::test]
async fn what_came_down_goes_when_its_name_is_cleared() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let rules = json!([{"kind": "Secret", "namePath": "status.secretName"}, {"kind": "Secret", "name": "{name}-tls"}]);
    let theirs = pair.offer_with(vec![kind.definition()], json!({"related": rules})).await;
    pair.bind(json!({"acceptRelated": true})).await;
    pair.synced(0).await;
    pair.consumer.apply(kind.object("orders", json!({}))).await;
    pair.synced(1).await;
    theirs.apply(secret("login", json!({"key": "1"}))).await;
    theirs
        .patch_status(
            kind.at("orders"),
            json!({"status": {"phase": "Ready", "secretName": "login"}}),
        )
        .await;
    pair.consumer.wait_until("Secret/login", |_| true).await;
    theirs.patch_status(kind.at("orders"), json!({"status": {"secretName": null}})).await;
    pair.consumer.gone("Secret/login").await;
    pair.finish().await;
}

#[tokio::test]
async fn the_credential_reads_only_what_a_rule_names_and_what_it_has_sent() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let rules = json!([
        {"kind": "Secret", "namePath": "spec.engine", "direction": "Up"}, {"kind": "Secret", "namePath": "status.secretName"},
        {"kind": "ConfigMap", "namePath": "status.configName"},
    ]);
    let theirs = pair.offer_with(vec![kind.definition()], json!({"related": rules})).await;
    for name in ["admin", "login"] {
        theirs.apply(secret(name, json!({"key": "1"}))).await;
    }
    theirs.apply(crate::plan::config_map("admin", json!({}))).await;
    let [credential, _] = pair.bind(json!({"acceptRelated": true})).await;
    pair.synced(0).await;
    let (consumer, holder) =
        (&pair.consumer, as_consumer(&pair.provider, &credential).in_namespace(&theirs.ns));
    // Naming the provider's own Secret as one to send gains nothing.
    for name in ["mine", "admin"] {
        consumer.apply(shared_with(&pair.name, secret(name, json!({"key": "2"})))).await;
        consumer.apply(kind.object(name, json!({"engine": name}))).await;
    }
    pair.counts("refused", 1).await;
    theirs.wait_until(kind.at("mine"), |_| true).await;
    theirs.patch_status(kind.at("mine"), json!({"status": {"secretName": "login"}})).await;
    consumer.wait_until("Secret/login", |_| true).await;

    let may = async |what: &str| {
        !holder.kubectl(&format!("get {what}")).await.stderr.contains("Forbidden")
    };
    assert!(may("secret login").await);
    eventually("it reads what it has sent", async || may("secret mine").await.then_some(())).await;
    for what in ["secret admin", "configmap admin", "secrets", "configmaps"] {
        assert!(!may(what).await, "{what}");
    }
    theirs
        .patch_status(kind.at("mine"), json!({"status": {"secretName": null, "phase": "Ready"}}))
        .await;
    eventually("the right ends with the name", async || (!may("secret login").await).then_some(()))
        .await;
    pair.finish().await;
}
