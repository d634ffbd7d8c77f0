//! Subscription and SubscriptionPlan. A test that starts with `Gateway::v1_2` runs against `WSO2_GATEWAY_URL`
//! if that is set.
//!
//! A scenario's namespace also names its connection and its API. Unless a test says otherwise `interval` is
//! an hour, so whatever happens is brought about by a watch or a retry.

mod admission;
mod drift;
mod in_place;
mod lookup;
mod modes;
mod plans;
mod preview;
mod renaming;
mod restart;
mod truth;
mod v1_2;
mod ways_out;

use testbed::wso2::{Gateway, Release, StandIn};

use crate::support::*;

const SHOP: &str = "Subscription/shop";
const GOLD: &str = "SubscriptionPlan/gold";

async fn newer() -> StandIn {
    StandIn::start(Release::Newer).await.unwrap()
}

async fn v1_2() -> Gateway {
    Gateway::v1_2().await.unwrap()
}

/// Makes the API, and a connection with these fields.
async fn connect(t: &Cluster, gateway: &Gateway, fields: Value) {
    gateway.admin.create_api(&t.ns, &[]).await.unwrap();
    let login = json!({"username": gateway.login.username, "password": gateway.login.password});
    t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": login})).await;
    let spec = json!({
        "type": "WSO2",
        "url": gateway.url(),
        "ownerId": "test",
        "credentialsSecretRef": {"namespace": t.ns, "name": "login"},
        "allowedNamespaces": {"from": "All"},
    });
    t.apply(resource("GatewayConnection", &t.ns, spec, fields)).await;
}

fn resource(kind: &str, name: &str, mut spec: Value, fields: Value) -> Value {
    let map = spec.as_object_mut().unwrap();
    map.extend(fields.as_object().unwrap().clone());
    map.retain(|_, value| !value.is_null());
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// For the application `name`, with the token in the Secret `name`.
fn subscription(t: &Scenario, name: &str, fields: Value) -> Value {
    let spec = json!({
        "connectionRef": {"name": t.ns},
        "apiId": t.ns,
        "applicationId": name,
        "subscriptionToken": {"valueFrom": {"name": name, "key": "token"}},
        "interval": "1h",
    });
    resource("Subscription", name, spec, fields)
}

fn plan(t: &Scenario, name: &str, fields: Value) -> Value {
    let spec =
        json!({"connectionRef": {"name": t.ns}, "planName": plan_name(t, name), "interval": "1h"});
    resource("SubscriptionPlan", name, spec, fields)
}

fn plan_name(t: &Scenario, name: &str) -> String {
    format!("{}-{name}", t.ns)
}

async fn put_token(t: &Cluster, name: &str, token: &str) {
    t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"token": token}})).await;
}

/// Puts a new canary in the Secret `name`.
async fn new_token(t: &Scenario, name: &str) -> String {
    let token = t.canary();
    put_token(t, name, &token).await;
    token
}

/// Applies a resource, and returns its id on the gateway once it is Ready.
async fn deploy(t: &Cluster, manifest: Value) -> String {
    let at = address(&t.apply(manifest).await);
    id_of(&t.wait(at, "Ready=True").await)
}

/// Changes the spec, and waits for `outcome`.
async fn edit(t: &Cluster, at: &str, fields: Value, outcome: &str) -> Value {
    t.patch(at, json!({"spec": fields})).await;
    t.wait(at, outcome).await
}

async fn remove(t: &Cluster, at: &str) {
    t.delete(at).await;
    t.gone(at).await;
}

fn id_of(resource: &Value) -> String {
    resource["status"]["id"].as_str().expect("it has an id").into()
}

/// The subscriptions to the scenario's API.
async fn rows(t: &Scenario, gateway: &Gateway) -> Vec<Value> {
    gateway.admin.subscriptions(&t.ns).await.unwrap()
}

async fn row(gateway: &Gateway, id: &str) -> Value {
    gateway.admin.subscription(id).await.unwrap()
}

/// Somebody else's subscription to the scenario's API. Returns its id and its token.
async fn stranger(t: &Scenario, gateway: &Gateway, mut fields: Value) -> (String, String) {
    let token = t.canary();
    fields["subscriptionToken"] = json!(token);
    fields.as_object_mut().unwrap().entry("apiId").or_insert(json!(t.ns));
    (gateway.admin.subscribe(fields).await.unwrap(), token)
}

/// The operator's writes since the log was cleared, as `[method, body]`.
fn writes(gateway: &Gateway) -> Value {
    gateway.writes().iter().map(|write| json!([write.method.as_str(), write.body])).collect()
}

#[track_caller]
fn assert_says(resource: &Value, condition: &str, words: &str) {
    assert!(
        message(resource, condition).contains(words),
        "{condition} does not say {words:?}: {:#}",
        resource["status"]
    );
}
