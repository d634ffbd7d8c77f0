//! Gateways whose controllers do not run here. The tests write what their source says that they do.

use testbed::traefik::proxy_pod;

use super::fixture::{EXPOSURE, Fixture, GATEWAY, POLICY, ROUTE, says, with};
use crate::support::*;

const CONTROLLER: &str = "example.test/other";

/// The Gateway `edge` is of a class that is named as the namespace, and lists no features.
async fn fixture() -> Fixture {
    of_controller(CONTROLLER).await
}

async fn of_controller(controller: &str) -> Fixture {
    let t = Fixture::serving().await;
    t.apply(json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "GatewayClass",
        "metadata": {"name": t.ns},
        "spec": {"controllerName": controller},
    }))
    .await;
    t.apply(with(t.traefik.gateway("edge"), json!({"spec": {"gatewayClassName": t.ns}}))).await;
    t
}

/// As NGINX Gateway Fabric does, it names a listener that the route does not.
async fn accept(t: &Fixture, reason: &str) {
    t.settle(EXPOSURE).await;
    let generation = t.get(ROUTE).await["metadata"]["generation"].take();
    let conditions =
        [("Accepted", reason), ("ResolvedRefs", "ResolvedRefs")].map(|(type_, reason)| {
            json!({
                "type": type_, "status": "True", "reason": reason, "message": "",
                "observedGeneration": generation, "lastTransitionTime": "2030-01-01T00:00:00Z",
            })
        });
    let parent =
        json!({"kind": "Gateway", "namespace": t.ns, "name": "edge", "sectionName": "https"});
    let class = t.get(format!("GatewayClass/{}", t.ns)).await;
    let entry = json!({"parentRef": parent, "controllerName": class["spec"]["controllerName"], "conditions": conditions});
    t.patch_status(ROUTE, json!({"status": {"parents": [entry]}})).await;
}

#[tokio::test]
async fn a_route_is_judged_by_its_status_where_the_class_lists_no_features() {
    let t = fixture().await;
    let filters = json!([
        {"type": "CORS", "cors": {"allowOrigins": ["https://shop.example.test"], "allowCredentials": true, "maxAge": 60}},
        {"type": "ExtensionRef", "extensionRef": {"group": "example.test", "kind": "Filter", "name": "login"}},
    ]);
    t.expose(json!({"gateway": {"filters": filters, "timeouts": {"request": "5m"}}})).await;
    accept(&t, "Accepted").await;
    says(&t, "HTTPRouteReady", "nothing confirms spec.gateway.filters").await;
    assert_eq!(t.get(ROUTE).await["spec"]["rules"][0]["filters"], filters);
    accept(&t, "UnsupportedField").await;
    t.wait(EXPOSURE, "Stalled=True/UnsupportedField").await;
    t.finish().await;
}

#[tokio::test]
async fn no_policy_is_written_that_shuts_the_proxies_out_and_ready_waits_while_that_is_unknown() {
    let envoy = |t: &Fixture| {
        json!({
            "app.kubernetes.io/name": "envoy",
            "gateway.envoyproxy.io/owning-gateway-namespace": t.ns,
            "gateway.envoyproxy.io/owning-gateway-name": "edge",
        })
    };
    for controller in [CONTROLLER, "konghq.com/kic-gateway-controller"] {
        let t = of_controller(controller).await;
        let system = t.new_namespace("system").await;
        t.api().purge("Pod/proxy").await.unwrap();
        system
            .apply(proxy_pod(if controller == CONTROLLER {
                envoy(&t)
            } else {
                json!({"app.kubernetes.io/name": "kong"})
            }))
            .await;
        t.expose(json!({"networkPolicy": {}})).await;
        accept(&t, "Accepted").await;
        let refused = says(&t, "Stalled=True/ShutOut", "would shut out").await;
        assert!(has_condition(&refused, "ProxyAdmitted=False/ShutOut"));
        assert_eq!(t.find(POLICY).await, None);

        let advice = message(&refused, "ProxyAdmitted");
        let peer: Value =
            serde_saphyr::from_str(&advice[advice.find('{').unwrap()..=advice.rfind('}').unwrap()])
                .unwrap();
        t.expose(json!({"networkPolicy": {"from": [peer]}})).await;
        assert!(has_condition(&t.wait(EXPOSURE, "Ready").await, "ProxyAdmitted=True"));

        system.api().purge("Pod/proxy").await.unwrap();
        t.wait(EXPOSURE, "Ready=False/ProxiesUnknown").await;
        t.expose(json!({"networkPolicy": {"from": [peer], "allowGatewayNamespace": false}})).await;
        assert!(has_condition(&t.wait(EXPOSURE, "Ready").await, "ProxyAdmitted=Unknown/Declared"));
        t.finish().await;
    }
}

#[tokio::test]
async fn the_pods_behind_the_gateways_address_are_admitted_and_no_lookalike_is() {
    let t = fixture().await;
    let (system, stranger) = (t.new_namespace("system").await, t.new_namespace("stranger").await);
    t.api().purge("Pod/proxy").await.unwrap();
    let address = format!("{}.lb.example.test", t.ns);
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "proxy"}, "spec": {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "selector": {"app": "proxy"}, "ports": [{"port": 443}]}});
    for cluster in [&system, &stranger] {
        cluster.apply(&service).await;
    }
    system
        .patch_status(
            "Service/proxy",
            json!({"status": {"loadBalancer": {"ingress": [{"hostname": address}]}}}),
        )
        .await;
    t.expose(json!({"networkPolicy": {}})).await;
    accept(&t, "Accepted").await;
    t.wait(EXPOSURE, "Ready=False/ProxiesUnknown").await;

    t.patch_status(
        GATEWAY,
        json!({"status": {"addresses": [{"type": "Hostname", "value": address}]}}),
    )
    .await;
    assert!(has_condition(&t.wait(EXPOSURE, "Ready").await, "ProxyAdmitted=True"));
    let named =
        |namespace: &str| json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let peers = json!([{"namespaceSelector": named(&t.ns)}, {"namespaceSelector": named(&system.ns), "podSelector": {"matchLabels": {"app": "proxy"}}}]);
    assert_eq!(t.get(POLICY).await["spec"]["ingress"][0]["from"], peers);
    t.finish().await;
}

#[tokio::test]
async fn cilium_gets_a_policy_only_once_its_proxy_is_declared_admitted() {
    let t = of_controller("io.cilium/gateway-controller").await;
    t.expose(json!({"networkPolicy": {}})).await;
    accept(&t, "Accepted").await;
    says(&t, "Stalled=True/ShutOut", "fromEntities: [ingress]").await;
    assert_eq!(t.find(POLICY).await, None);
    t.expose(json!({"networkPolicy": {"allowGatewayNamespace": false}})).await;
    t.wait(EXPOSURE, "Ready").await;
    t.get(POLICY).await;
    t.finish().await;
}

#[tokio::test]
async fn a_more_specific_listener_takes_the_host_where_listeners_are_isolated() {
    let t = fixture().await;
    let narrow = with(
        t.traefik.gateway("edge")["spec"]["listeners"][1].clone(),
        json!({"name": "narrow", "hostname": "*.example.test"}),
    );
    t.patch(GATEWAY, json!([{"op": "add", "path": "/spec/listeners/-", "value": narrow}])).await;
    t.expose(json!({"gateway": {"parentRef": {"sectionName": "https"}}})).await;
    accept(&t, "Accepted").await;
    says(&t, "Ready=False/Outranked", "listener narrow").await;

    let class = format!("GatewayClass/{}", t.ns);
    let features = |names: &[&str]| json!({"status": {"supportedFeatures": names.iter().map(|name| json!({"name": name})).collect::<Value>()}});
    t.patch_status(&class, features(&["HTTPRoute"])).await;
    t.wait(EXPOSURE, "Ready").await;
    t.patch_status(&class, features(&["GatewayHTTPListenerIsolation", "HTTPRoute"])).await;
    t.wait(EXPOSURE, "Ready=False/Outranked").await;
    t.patch(GATEWAY, json!([{"op": "replace", "path": "/spec/listeners/2/hostname", "value": "*.elsewhere.test"}])).await;
    t.wait(EXPOSURE, "Ready").await;
    t.finish().await;
}
