//! `readiness` and `outputs`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

#[tokio::test]
async fn a_deployment_is_ready_when_its_rollout_is() {
    let t = scenario().await;
    for image in ["web:1", "web:2"] {
        let mut manifest = deployment("web", 1, json!({"name": "web", "image": image}));
        manifest["spec"]["paused"] = false.into();
        t.apply(object("web", manifest, managing())).await;
        let rolling = t.wait("Object/web", "UpToDate=True").await;
        assert!(has_condition(&rolling, "Reconciling=True/Progressing"), "{rolling}");
        t.run_pods("Deployment/web").await;
        t.wait("Object/web", "Ready=True").await;
    }
    t.finish().await;
}

#[tokio::test]
async fn cel_decides_readiness() {
    let t = scenario().await;
    let with = |cel: &str| {
        object("a", config_map("a", json!({"k": "1"})), json!({"readiness": {"cel": cel}}))
    };
    t.apply(with("object.data.phase == 'Bound'")).await;
    t.wait("Object/a", "Reconciling=True/Progressing").await;
    t.patch("ConfigMap/a", json!({"data": {"phase": "Bound"}})).await;
    t.wait("Object/a", "Ready=True").await;
    t.apply(with("object.data.phase ==")).await;
    assert!(
        message(&t.wait("Object/a", "Stalled=True/Invalid").await, "Ready")
            .contains("spec.readiness.cel")
    );
    t.finish().await;
}

#[tokio::test]
async fn outputs_follow_the_target_also_for_an_observer() {
    let t = scenario().await;
    let (first, second) = (t.canary(), t.canary());
    t.apply(secret("db", json!({"password": first}))).await;
    let with = |secret_name: &str| {
        let mut spec = observing();
        spec["outputs"] = json!({"secretName": secret_name, "values": {"pw": "data.password", "name": "metadata.name"}});
        object("db", json!({"apiVersion": "v1", "kind": "Secret"}), spec)
    };
    let owner = t.apply(with("conn")).await;
    t.wait("Object/db", "Ready=True").await;
    let output = t.get("Secret/conn").await;
    assert_eq!(
        output["data"],
        json!({"pw": BASE64_STANDARD.encode(&first), "name": BASE64_STANDARD.encode("db")})
    );
    assert_eq!(output["metadata"]["ownerReferences"][0]["uid"], owner["metadata"]["uid"]);

    t.apply(secret("db", json!({"password": second}))).await;
    t.wait_until("Secret/conn", |output| output["data"]["pw"] == BASE64_STANDARD.encode(&second))
        .await;
    t.apply(with("renamed")).await;
    t.wait("Object/db", "Ready=True").await;
    t.get("Secret/renamed").await;
    assert!(t.find("Secret/conn").await.is_none());

    let theirs = t.apply(secret("theirs", json!({"k": "1"}))).await;
    t.apply(with("theirs")).await;
    t.wait("Object/db", "Stalled=True/Conflict").await;
    t.apply(with("conn")).await;
    t.wait("Object/db", "Ready=True").await;
    assert_eq!(t.get("Secret/theirs").await, theirs);
    t.finish().await;
}

#[tokio::test]
async fn an_output_passes_to_its_owners_namesake_and_needs_no_garbage_collector() {
    let t = Scenario::fresh().await;
    t.install_chart("").await;
    t.accounts().await;
    t.plane().stop_controller_manager();
    let _operator = t.operator("--controllers object").await;
    let with = |value: &str| {
        let outputs = json!({"secretName": "out", "values": {"k": "data.k"}});
        object("a", config_map("a", json!({"k": value})), json!({"outputs": outputs}))
    };
    t.apply(with("1")).await;
    t.wait("Object/a", "Ready=True").await;
    t.patch("Object/a", json!({"spec": {"suspend": true}})).await;
    t.wait("Object/a", "UpToDate=Unknown/ReconcilePaused").await;
    t.api().purge("Object/a").await.unwrap();

    let second = t.apply(with("2")).await;
    t.wait("Object/a", "Ready=True").await;
    let output = t.get("Secret/out").await;
    let owners = items(&output["metadata"]["ownerReferences"]).iter().map(|owner| &owner["uid"]);
    assert_eq!(Vec::from_iter(owners), [&second["metadata"]["uid"]]);
    assert_eq!(output["data"]["k"], "Mg==");

    t.delete("Object/a").await;
    t.gone("Object/a").await;
    assert!(t.find("Secret/out").await.is_none());
    t.finish().await;
}
