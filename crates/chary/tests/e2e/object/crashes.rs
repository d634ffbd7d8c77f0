//! `kill -9` after each of the operator's writes, and a lost status.

use testbed::Proxy;

use super::*;

#[tokio::test]
async fn a_kill_after_any_write_strands_and_doubles_nothing() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    // The first start makes the operator's key, which is a write too.
    t.apply(object("first", config_map("first", json!({})), observing())).await;
    let first = t.operator("--controllers object").await;
    t.wait("Object/first", "Ready=False").await;
    first.kill();
    let access = t.operator_access().await;
    let proxy = Proxy::start(&access.server, Some(&access.ca), 0).unwrap();
    let crash_after = async |writes| {
        let operator =
            t.spawn_operator_with(&access.at_server(&proxy.url()), "--controllers object");
        proxy.further_writes(writes).await;
        operator.kill();
    };

    // A create is the finalizer, the claim with `Creating`, and the target. An adoption adds the handover.
    for writes in 1..=4 {
        let (created, adopted) = (format!("created-{writes}"), format!("adopted-{writes}"));
        // Identity alone leaves the faintest mark.
        t.apply(object(&created, json!({"apiVersion": "v1", "kind": "ConfigMap"}), managing()))
            .await;
        crash_after(writes).await;
        let operator = t.operator("--controllers object").await;
        assert_eq!(
            state(&t.wait(format!("Object/{created}"), "Ready=True").await),
            "Created",
            "{created}"
        );
        operator.terminate().await;

        t.apply_as("helm", config_map(&adopted, json!({"kept": "1", "dropped": "2"}))).await;
        t.apply(object(
            &adopted,
            config_map(&adopted, json!({"kept": "1", "dropped": "2"})),
            managing(),
        ))
        .await;
        crash_after(writes).await;
        let operator = t.operator("--controllers object").await;
        assert_eq!(
            state(&t.wait(format!("Object/{adopted}"), "Ready=True").await),
            "Adopted",
            "{adopted}"
        );
        t.apply(object(&adopted, config_map(&adopted, json!({"kept": "1"})), managing())).await;
        t.wait(format!("Object/{adopted}"), "UpToDate=True").await;
        assert_eq!(t.get(format!("ConfigMap/{adopted}")).await["data"], json!({"kept": "1"}));
        operator.terminate().await;
    }

    // Deleted while the operator is down, with only `Creating` on record.
    t.apply(object("brief", config_map("brief", json!({})), managing())).await;
    crash_after(3).await;
    t.get("ConfigMap/brief").await;
    t.delete("Object/brief").await;
    let _operator = t.operator("--controllers object").await;
    t.gone("Object/brief").await;
    assert!(t.find("ConfigMap/brief").await.is_none());
    t.finish().await;
}

#[tokio::test]
async fn after_a_lost_status_a_marked_target_is_ours_again_and_counts_as_adopted() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": "1"})), managing())).await;
    t.wait("Object/a", "Ready=True").await;
    t.patch_status("Object/a", json!({"status": null})).await;
    assert_eq!(state(&t.wait("Object/a", "Ready=True").await), "Adopted");
    assert_eq!(t.writes("ConfigMap/a").await.len(), 1);
    t.finish().await;
}

#[tokio::test]
async fn a_create_that_was_cut_short_is_recognised_while_one_field_is_still_ours() {
    let t = scenario().await;
    for (name, data) in [("part", json!({"k": "1", "other": "1"})), ("all", json!({"k": "1"}))] {
        let at = format!("Object/{name}");
        t.apply(object(name, config_map(name, data), managing())).await;
        let mut entry = t.wait(&at, "Ready=True").await["status"]["inventory"][0].take();
        t.patch(&at, json!({"spec": {"suspend": true}})).await;
        t.wait_until(&at, |object| object["status"]["observedGeneration"] == 2).await;

        (entry["state"], entry["id"]) = ("Creating".into(), Value::Null);
        t.patch_status(&at, json!({"status": {"inventory": [entry]}})).await;
        t.patch(format!("ConfigMap/{name}"), json!({"data": {"k": "edited"}})).await;
        t.patch(&at, json!({"spec": {"suspend": false}})).await;
    }
    assert_eq!(state(&t.wait("Object/part", "UpToDate=True").await), "Created");
    assert_eq!(t.get("ConfigMap/part").await["data"]["k"], "1");
    // The mark went with the last field, and a stranger's ConfigMap would look the same.
    t.wait("Object/all", "Ready=False/ApprovalRequired").await;
    assert_eq!(t.get("ConfigMap/all").await["data"]["k"], "edited");
    t.delete("Object/all").await;
    t.gone("Object/all").await;
    assert!(t.find("ConfigMap/all").await.is_some());
    t.finish().await;
}
