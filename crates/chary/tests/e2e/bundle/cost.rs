//! A Bundle asks about the targets that have changed, whatever its size.

use super::*;
use crate::operate::cost::work;

const COUNT: usize = 60;
const REPAIR: [&str; 4] =
    ["get configmaps", "dry-run configmaps", "patch configmaps", "create events"];

/// With an operator of its own, since one that prunes for another test reads every Bundle's revision.
async fn alone() -> (Scenario, Operator) {
    let t = Scenario::exclusive().await;
    let operator = t.operator("--controllers object").await;
    (t, operator)
}

fn many() -> Vec<Value> {
    (0..COUNT).map(|index| at(1, &format!("item-{index}"))).collect()
}

/// The requests that follow from `edit`, up to the Event of its repair.
async fn repair(t: &Scenario, name: &str, edit: impl Future) -> Vec<String> {
    let from = t.audit().await.len();
    edit.await;
    eventually("the Event of the repair", async || {
        let events = t.events(SHOP).await;
        events.iter().any(|it| it.to_string().contains(&format!("/{name}"))).then_some(())
    })
    .await;
    assert_eq!(version(t, name).await, Some(1));
    work(t, from).await
}

async fn drift(t: &Scenario, name: &str) -> Vec<String> {
    let edit = t.patch(format!("ConfigMap/{name}"), json!({"data": {"version": "2"}}));
    repair(t, name, edit).await
}

#[tokio::test]
async fn a_target_costs_two_requests_and_a_repair_those_of_an_object() {
    let (t, _operator) = alone().await;
    t.accounts().await;
    push(&t, "--wait", &many(), 0).await;
    t.wait_event(SHOP, "Applied").await;
    let all = work(&t, 0).await;
    assert!(all.len() * 10 <= COUNT * 23, "{all:?}");

    // Those that one repair has not looked at are still watched.
    for name in ["item-17", "item-28", "item-39"] {
        assert_eq!(drift(&t, name).await, REPAIR);
    }
    let again = repair(&t, "item-40", t.delete("ConfigMap/item-40")).await;
    assert_eq!(again.iter().filter(|it| it.ends_with("configmaps")).count(), 3, "{again:?}");

    let from = t.audit().await.len();
    t.settle(SHOP).await;
    assert_eq!(work(&t, from).await.iter().filter(|it| *it == "dry-run configmaps").count(), COUNT);
    t.finish().await;
}

#[tokio::test]
async fn under_rights_by_name_a_repair_costs_no_more() {
    let (t, _operator) = alone().await;
    grant(&t, &many()).await;
    push(&t, "", &many(), 0).await;
    t.wait(SHOP, "Ready").await;
    t.wait_event(SHOP, "Applied").await;
    for name in ["item-17", "item-28"] {
        assert_eq!(drift(&t, name).await, REPAIR);
    }
    t.finish().await;
}

#[tokio::test]
async fn a_target_that_is_not_read_again_still_counts_in_the_status() {
    let t = scenario().await;
    let from_helm = annotated(at(1, "from-helm"), "meta.helm.sh/release-name", "shop");
    t.apply(inline("shop", &[at(1, "item"), from_helm, job("migrate", "1")], json!({}))).await;
    end_job(&t, "migrate", "Failed").await;
    let before = t.wait(SHOP, "Stalled=True/Unhealthy").await;
    assert!(has_condition(&before, "PreviousOwner"));

    t.patch("ConfigMap/item", json!({"data": {"version": "2"}})).await;
    t.wait_event(SHOP, "Updated").await;
    assert_eq!(t.get(SHOP).await["status"], before["status"]);
    t.finish().await;
}

#[tokio::test]
async fn a_revision_that_the_operator_has_no_memory_for_is_stalled_until_it_has() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let within =
        |mebibytes: usize| format!("--controllers object --memory-limit {}", mebibytes << 20);
    let operator = t.operator(&within(130)).await;
    push(&t, "--wait", &[at(1, "item")], 0).await;
    let large = config_map("large", json!({"text": "x".repeat(512 << 10)}));
    t.apply(inline("other", &[at(1, "moving"), at(1, "stays")], json!({}))).await;
    t.wait("Bundle/other", "Ready").await;
    push(&t, "", &[at(2, "item"), at(1, "moving"), large], 0).await;
    let stalled = t.wait(SHOP, "Stalled=True/Unsupported").await;
    let words = ["revision 2", "take 133Mi", "has 130Mi", "resources.limits.memory"];
    assert_mentions(message(&stalled, "Stalled"), &words);
    assert_eq!((version(&t, "item").await, inventory(&stalled).len()), (Some(1), 1));
    // What it wants still counts.
    t.apply(inline("other", &[at(1, "stays")], json!({}))).await;
    t.wait_until("Bundle/other", |it| inventory(it).len() == 1).await;
    assert_eq!(version(&t, "moving").await, Some(1));
    operator.terminate().await;

    let _operator = t.operator(&within(133)).await;
    t.wait_until(SHOP, |it| it["status"]["appliedRevision"] == 2).await;
    assert_eq!(version(&t, "item").await, Some(2));
    t.finish().await;
}
