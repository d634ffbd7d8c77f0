//! The ways out that docs/guides/vault.md and docs/reference/gateway-connection.md name, and no other test takes.

use testbed::faults::{Fault, Requests};
use testbed::kong::{Database, Edition};

use super::*;

fn tagged(prefix: &str, tags: &[&str]) -> Value {
    json!({"name": "env", "prefix": prefix, "tags": tags})
}

#[tokio::test]
async fn a_vault_of_a_lost_cluster_is_adopted_and_retained_while_kong_is_down() {
    let t = Scenario::shared().await;
    let fixture = Fixture::new(&t).await;
    let theirs = fixture.kong.put(tagged("team", &["chary:owner=lost"])).unwrap();
    t.apply(secret("store", json!({"other": "A_"}))).await;
    let from = json!([{"secretRef": {"namespace": t.ns, "name": "store", "key": "value"}, "to": "prefix"}]);
    let at = fixture.add(&t, "team", json!({"configFrom": from, "deletionPolicy": "Delete"})).await;
    assert_says(message(&t.wait(&at, "Reconciling=True/NotFound").await, "Ready"), "has no key");
    t.apply(secret("store", json!({"value": "TEAM_"}))).await;
    t.wait(&at, "Stalled=True/Conflict").await;

    fixture.kong.put(tagged("team", &[])).unwrap();
    assert!(has_condition(&t.settle(&at).await, "Stalled=True/ApprovalRequired"));
    let name = format!("vault/{}-team", fixture.connection);
    let diff = t.chary(&format!("diff {name}")).await.expect(1).stdout;
    let id = diff.split("Plan id: ").nth(1).unwrap().trim();
    t.chary(&format!("approve {name} --id {id}")).await.expect(0);
    assert_eq!(t.wait(&at, "Ready=True").await["status"]["id"], theirs["id"]);

    fixture.kong.inject(Fault::Disconnect.on(Requests::all()));
    t.delete(&at).await;
    t.wait_until(&at, |it| message(it, "Ready").contains("Retain")).await;
    t.patch(&at, json!({"spec": {"deletionPolicy": "Retain"}})).await;
    t.gone(&at).await;
    assert!(fixture.kong.vault("team").is_some());
    t.finish().await;
}

#[tokio::test]
async fn a_prefix_is_freed_in_another_workspace_and_db_less_kong_is_observed() {
    let t = Scenario::shared().await;
    let edition = Edition::Enterprise { workspaces: vec!["blue".into()] };
    let options = Options { edition, ..Options::default() };
    let fixture = Fixture::with(&t, "kong", options, json!({"workspace": "blue"})).await;
    fixture.kong.put(tagged("team", &[])).unwrap();
    let at = fixture.add(&t, "team", json!({})).await;
    assert_says(message(&t.wait(&at, "Stalled=True/Conflict").await, "Ready"), "workspace");
    fixture.kong.delete("team");
    t.wait(&at, "Ready=True").await;

    let missing = t.apply(connection(&t.ns, fixture.kong.url(), json!({"workspace": "red"}))).await;
    t.wait(address(&missing), "Ready=False/NotFound").await;

    let options = Options { database: Database::Off, ..Options::default() };
    let db_less = Fixture::with(&t, "db-less", options, json!({"adoption": "Automatic"})).await;
    db_less.kong.put(tagged("team", &[])).unwrap();
    let at = db_less.add(&t, "team", json!({"description": "new"})).await;
    t.wait(&at, "Stalled=True/Unsupported").await;
    t.patch(&at, json!({"spec": {"mode": "Observe"}})).await;
    assert_says(&t.wait(&at, "Ready=True").await["status"]["plan"].to_string(), "description");
    t.finish().await;
}

#[tokio::test]
async fn a_connection_is_ready_once_its_secret_and_url_are_corrected() {
    let t = Scenario::shared().await;
    let (kong, token) = (Kong::start().await.unwrap(), t.canary());
    kong.require_token(&token);
    let spec = json!({"credentialsSecretRef": {"namespace": t.ns, "name": "admin"}});
    let at = address(&t.apply(connection(&t.ns, kong.url(), spec)).await);
    let with_secret = async |data: Value, state: &str, words: &str| {
        t.api().purge("Secret/admin").await.unwrap();
        t.apply(secret("admin", data)).await;
        t.wait_until(&at, |it| has_condition(it, state) && message(it, "Ready").contains(words))
            .await;
    };
    with_secret(json!({"username": "admin"}), "Stalled=True/Invalid", "password").await;
    with_secret(json!({"token": token, "ca.crt": "text"}), "Stalled=True/Invalid", "ca.crt").await;
    with_secret(json!({"token": "wrong"}), "Stalled=True/Forbidden", "credentials").await;
    with_secret(json!({"token": token}), "Ready=True", "").await;

    let closed = testbed::Port::reserve().unwrap();
    for (url, state) in [
        (format!("{}/admin", kong.url()), "Ready=False/NotFound"),
        (kong.url().into(), "Ready=True"),
        (format!("http://{}", closed.address()), "Ready=Unknown/Unreachable"),
        (kong.url().into(), "Ready=True"),
    ] {
        t.patch(&at, json!({"spec": {"url": url}})).await;
        t.wait(&at, state).await;
    }
    t.finish().await;
}
