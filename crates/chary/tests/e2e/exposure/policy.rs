//! The NetworkPolicy as it is stored. With no nodes, nothing here enforces it.

use super::fixture::{EXPOSURE, Fixture, POLICY, ROUTE};
use crate::support::*;

fn namespace(name: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": name}})
}

#[tokio::test]
async fn the_policy_admits_exactly_those_that_the_spec_implies() {
    let t = Fixture::serving().await;
    let user = json!({"podSelector": {"matchLabels": {"app": "client"}}});
    let any_pod = json!({"podSelector": {}});
    let gateway = json!({"namespaceSelector": namespace(&t.ns)});
    let prober = json!({
        "namespaceSelector": namespace(OPERATOR_NAMESPACE),
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": "chary"}},
    });
    let rule = |from: Value, port: u16| json!({"from": from, "ports": [{"protocol": "TCP", "port": port}]});
    let metrics = rule(json!([{"namespaceSelector": {}}]), 9090);

    for (changes, ingress) in [
        (
            json!({"networkPolicy": {"from": [user], "extraIngress": [metrics]}, "healthCheck": {}}),
            json!([rule(json!([user, gateway, prober]), 8080), metrics]),
        ),
        (
            json!({"networkPolicy": {"from": [user, any_pod], "allowGatewayNamespace": false}}),
            json!([rule(json!([user, any_pod]), 8080)]),
        ),
        (json!({"networkPolicy": {}}), json!([rule(json!([gateway]), 8080)])),
        (json!({"networkPolicy": {"from": []}, "gateway": null}), Value::Null),
    ] {
        t.expose(changes).await;
        t.wait(EXPOSURE, "NetworkPolicyReady").await;
        let spec = &t.get(POLICY).await["spec"];
        assert_eq!(spec["ingress"], ingress);
        assert_eq!(spec["podSelector"], json!({"matchLabels": {"app": "web"}}));
        assert_eq!(spec["policyTypes"], json!(["Ingress"]));
    }
    let closed = t.wait(EXPOSURE, "UpToDate").await;
    assert!(message(&closed, "NetworkPolicyReady").contains("nobody"), "{closed:#}");

    t.patch(POLICY, json!({"spec": {"ingress": [{}]}})).await;
    t.wait_until(POLICY, |policy| policy["spec"]["ingress"].is_null()).await;

    t.expose(json!({"gateway": null})).await;
    t.gone(POLICY).await;
    t.finish().await;
}

#[tokio::test]
async fn the_policy_follows_the_service_and_outlasts_it() {
    let t = Fixture::serving().await;
    t.expose(json!({"networkPolicy": {}})).await;
    t.wait(EXPOSURE, "Ready").await;

    let port = json!({"port": t.port.number(), "targetPort": "http"});
    t.service(&t, json!({"spec": {"selector": {"app": "next"}, "ports": [port]}})).await;
    let moved = |policy: &Value| policy["spec"]["podSelector"]["matchLabels"]["app"] == "next";
    let policy = t.wait_until(POLICY, moved).await;
    assert_eq!(policy["spec"]["ingress"][0]["ports"][0]["port"], "http");

    t.service(&t, json!({"spec": {"selector": null}})).await;
    let exposure = t.wait(EXPOSURE, "NetworkPolicyReady=False/Invalid").await;
    assert!(message(&exposure, "NetworkPolicyReady").contains("selector"), "{exposure:#}");

    t.delete("Service/web").await;
    t.wait(EXPOSURE, "NetworkPolicyReady=False/DependencyNotReady").await;
    t.patch(EXPOSURE, json!({"spec": {"gateway": null}})).await;
    t.gone(ROUTE).await;
    assert_eq!(t.get(POLICY).await, policy);
    t.finish().await;
}
