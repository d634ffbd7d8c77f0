//! Running the operator: failover, readiness, --observe-only, metrics and logs.

pub(crate) mod cost;
mod failover;
mod load;
mod restart;
mod signals;

use crate::object::{config_map, object};
use crate::support::*;

const OBJECTS_ONLY: &str = "--controllers object";

async fn scenario() -> Scenario {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    t
}

fn managed(name: &str, value: &str) -> Value {
    object(name, config_map(name, json!({"k": value})), json!({}))
}

#[tokio::test]
async fn observe_only_writes_no_target_and_keeps_every_claim() {
    let t = scenario().await;
    let operator = t.operator(OBJECTS_ONLY).await;
    t.apply(managed("old", "1")).await;
    let before = t.wait("Object/old", "Ready=True").await;
    operator.terminate().await;

    let _operator = t.operator("--controllers object --observe-only").await;
    t.apply(managed("old", "2")).await;
    t.apply(managed("new", "1")).await;
    t.wait("Object/new", "UpToDate=False/UpdateRestricted").await;
    let forced = t.wait("Object/old", "UpToDate=False/UpdateRestricted").await;
    assert!(message(&forced, "UpToDate").contains("--observe-only"));
    for field in ["claims", "inventory"] {
        assert_eq!(forced["status"][field], before["status"][field]);
    }
    t.delete("Object/old").await;
    t.gone("Object/old").await;
    assert_eq!(t.get("ConfigMap/old").await["data"]["k"], "1");
    assert!(t.find("ConfigMap/new").await.is_none());
    t.finish().await;
}

#[tokio::test]
async fn a_restart_writes_nothing_and_a_restarted_api_server_loses_no_watch() {
    let t = scenario().await;
    let operator = t.operator(OBJECTS_ONLY).await;
    t.apply(managed("a", "1")).await;
    t.wait("Object/a", "Ready=True").await;
    operator.terminate().await;
    let writes = async || {
        t.audit().await.iter().filter(|request| request.by_operator() && request.is_write()).count()
    };
    let before = writes().await;

    let operator = t.operator(OBJECTS_ONLY).await;
    wait_for_metric(&operator, r#"chary_reconciles_total{kind="Object",result="ready"} 1"#).await;
    assert_eq!(writes().await, before);

    t.restart_api_server().await;
    t.patch("ConfigMap/a", json!({"data": {"k": "drift"}})).await;
    t.wait_until("ConfigMap/a", |map| map["data"]["k"] == "1").await;
    t.finish().await;
}

async fn wait_for_metric(operator: &Operator, line: &str) {
    eventually(line, async || {
        operator.metrics().await.ok()?.lines().any(|found| found == line).then_some(())
    })
    .await;
}
