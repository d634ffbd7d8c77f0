//! `chary plan` on a Vault.

use super::*;
use crate::plan::{assert_mentions, changes, list, previewed};

#[tokio::test]
async fn a_vault_is_previewed_on_the_stored_connection_alone() {
    let t = Scenario::shared().await;
    let (fixture, password) = (Fixture::new(&t).await, t.canary());
    t.apply(secret("store", json!({"prefix": password}))).await;
    let from = json!([{"secretRef": {"namespace": t.ns, "name": "store", "key": "prefix"}, "to": "prefix"}]);
    let vault = |text: &str| {
        fixture.vault("v", json!({"prefix": "team", "description": text, "configFrom": from}))
    };

    let (_, targets) = previewed(&t, "", vault("old"), 1).await;
    assert!(targets[0]["action"] == "create" && !targets[0].to_string().contains(&password));
    assert!(fixture.kong.vaults().is_empty());
    t.wait(address(&t.apply(vault("old")).await), "Ready=True").await;
    previewed(&t, "", vault("old"), 0).await;

    let elsewhere = Kong::start().await.unwrap();
    let redirected = connection(&fixture.connection, elsewhere.url(), json!({}));
    let (_, targets) = previewed(&t, "", list(&[redirected, vault("new")]), 1).await;
    assert_eq!(changes(&targets[0]), ["replace description"]);
    let own = format!("{}-own", t.ns);
    let proposed =
        [connection(&own, elsewhere.url(), json!({})), super::vault(&own, &own, json!({}))];
    let (plan, targets) = previewed(&t, "", list(&proposed), 1).await;
    assert_mentions(plan, &["its targets is unknown", "does not exist"]);
    assert!(targets.is_empty() && elsewhere.requests().is_empty());

    t.apply_as("kubectl", vault("old")).await;
    t.file("old.json", vault("old"));
    assert_eq!(previewed(&t, "--base old.json", "", 1).await.1[0]["action"], "delete");
    t.finish().await;
}

#[tokio::test]
async fn the_part_of_a_gateway_that_is_out_of_reach_is_unknown() {
    let t = Scenario::shared().await;
    let closed = testbed::Port::reserve().unwrap();
    t.apply(connection(&t.ns, &format!("http://{}", closed.address()), json!({}))).await;
    let (plan, targets) = previewed(&t, "", vault(&t.ns, &t.ns, json!({})), 1).await;
    assert_mentions(&plan["resources"][0]["warnings"], &["is unknown"]);
    assert!(targets.is_empty());
    t.finish().await;
}
