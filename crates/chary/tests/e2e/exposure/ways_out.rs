//! The ways out that docs/guides/exposure.md names, and no other test takes.

use super::fixture::{EXPOSURE, Fixture, GATEWAY};
use crate::support::*;

#[tokio::test]
async fn each_mistake_in_the_gateway_clears_once_corrected() {
    let t = Fixture::serving().await;
    let through = |listener: &str| json!({"gateway": {"parentRef": {"sectionName": listener}}});
    t.delete(GATEWAY).await;
    t.expose(through("unknown")).await;
    t.wait(EXPOSURE, "Ready=False/GatewayNotFound").await;

    let mut gateway = t.traefik.gateway("edge");
    gateway["spec"]["listeners"][1]["hostname"] = "other.example.test".into();
    t.apply(gateway).await;
    t.wait(EXPOSURE, "Ready=False/NoMatchingParent").await;
    t.expose(through("https")).await;
    t.wait(EXPOSURE, "Ready=False/NoMatchingListenerHostname").await;
    t.apply(t.traefik.gateway("edge")).await;
    t.wait(EXPOSURE, "Ready").await;
    t.answers(t.https("/"), 200).await;
    t.finish().await;
}

#[tokio::test]
async fn each_mistake_in_the_service_clears_once_corrected() {
    let t = Fixture::new().await;
    let edit = async |spec: Value, outcome: &str| {
        t.patch(EXPOSURE, json!({"spec": spec})).await;
        t.wait(EXPOSURE, outcome).await
    };
    t.expose(json!({"gateway": null, "networkPolicy": {}, "service": {"port": "absent"}})).await;
    t.wait(EXPOSURE, "Ready=False/DependencyNotReady").await;
    let address = t.service(&t, json!({"spec": {"selector": null}})).await;
    t.wait(EXPOSURE, "Ready=False/Invalid").await;
    let invalid = edit(json!({"service": {"port": "api"}}), "Ready=False/Invalid").await;
    assert!(message(&invalid, "Ready").contains("selector"), "{invalid:#}");
    t.service(&t, json!({})).await;
    t.wait(EXPOSURE, "Ready").await;

    // The CRD accepts a port of any size, and the API server then refuses the policy.
    let rule = json!({"from": [{"podSelector": {}}], "ports": [{"port": 1_u64 << 40}]});
    let refused = edit(json!({"networkPolicy": {"extraIngress": [rule]}}), "Ready=False").await;
    assert!(has_condition(&refused, "NetworkPolicyReady=False"), "{refused:#}");
    edit(json!({"networkPolicy": null}), "Ready").await;

    let silent = std::net::TcpListener::bind(address).unwrap();
    edit(json!({"healthCheck": {"interval": "1s", "timeout": "0.1s"}}), "Ready=False/Timeout")
        .await;
    drop(silent);
    t.serve(&t).await;
    edit(json!({"healthCheck": {"timeout": "5m"}}), "Ready").await;

    t.delete("Service/web").await;
    let headless =
        json!({"clusterIP": "None", "ports": [{"name": "api", "port": t.port.number()}]});
    t.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": headless})).await;
    t.wait(EXPOSURE, "Stalled=True/Unsupported").await;
    edit(json!({"healthCheck": null}), "Ready").await;
    t.finish().await;
}
