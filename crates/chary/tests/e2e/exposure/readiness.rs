//! `HTTPRouteReady`, held against what a request really gets.

use testbed::Port;

use super::fixture::{EXPOSURE, Fixture, GATEWAY, ROUTE, URLS, exposure, with};
use crate::plan::assert_mentions;
use crate::support::*;

/// Waits for `HTTPRouteReady=<state>`, which `Ready` must echo, and returns its message.
async fn route_is(cluster: &Cluster, state: &str) -> String {
    let exposure = cluster.wait(EXPOSURE, &format!("HTTPRouteReady={state}")).await;
    let (route, ready) = (condition(&exposure, "HTTPRouteReady"), condition(&exposure, "Ready"));
    assert_eq!(ready["status"] == "True", route["status"] == "True", "{exposure:#}");
    assert!(ready["status"] == "True" || ready["reason"] == route["reason"], "{exposure:#}");
    text(&route["message"]).into()
}

fn set_on_https_listener(field: &str, value: Value) -> Value {
    json!([{"op": "add", "path": format!("/spec/listeners/1/{field}"), "value": value}])
}

fn parent(parent: Value) -> Value {
    json!({"gateway": {"parentRef": parent}})
}

/// Whether the route's own status still calls it accepted.
async fn claims_to_be_accepted(t: &Fixture) -> bool {
    let route = t.get(ROUTE).await;
    let conditions = items(&route["status"]["parents"][0]["conditions"]);
    conditions.iter().any(|found| found["type"] == "Accepted" && found["status"] == "True")
}

#[tokio::test]
async fn a_refusal_keeps_the_gateways_reason() {
    let t = Fixture::serving().await;
    t.expose(parent(json!({"sectionName": "https"}))).await;
    route_is(&t, "True/Accepted").await;
    t.answers(t.https("/"), 200).await;

    t.patch(GATEWAY, set_on_https_listener("hostname", json!("other.example.test"))).await;
    route_is(&t, "False/NoMatchingListenerHostname").await;
    t.answers(t.https("/"), 404).await;

    t.expose(parent(json!({"sectionName": "unknown"}))).await;
    route_is(&t, "False/NoMatchingParent").await;
    t.finish().await;
}

#[tokio::test]
async fn a_namespace_is_served_once_the_listener_allows_it() {
    let t = Fixture::new().await;
    let only_public = json!({"from": "Selector", "selector": {"matchLabels": {"public": t.ns}}});
    t.patch(GATEWAY, set_on_https_listener("allowedRoutes/namespaces", only_public)).await;
    let shop = t.new_namespace("shop").await;
    t.serve(&shop).await;
    shop.apply(t.exposure(parent(json!({"namespace": t.ns, "sectionName": "https"})))).await;
    route_is(&shop, "False/NotAllowedByListeners").await;

    shop.apply(t.exposure(parent(json!({"namespace": t.ns})))).await;
    assert_eq!(shop.wait(EXPOSURE, "Ready").await["status"]["endpoint"], t.http(""));

    let label = json!({"metadata": {"labels": {"public": t.ns}}});
    t.patch(format!("Namespace/{}", shop.ns), label).await;
    shop.wait_until(EXPOSURE, |exposure| exposure["status"]["endpoint"] == t.https("")).await;
    t.answers(t.https(""), 200).await;
    t.finish().await;
}

#[tokio::test]
async fn an_accepted_route_without_a_backend_is_not_ready() {
    let t = Fixture::new().await;
    t.expose(json!({})).await;
    t.wait(EXPOSURE, "HTTPRouteReady=False/BackendNotFound").await;
    assert!(claims_to_be_accepted(&t).await);
    t.answers(t.https("/"), 500).await;

    // Traefik now looks for endpoints, of which there are none.
    let by_endpoints = json!({"annotations": {"traefik.io/service.nativelb": "false"}});
    t.service(&t, json!({"metadata": by_endpoints})).await;
    t.wait_until(EXPOSURE, |o| message(o, "HTTPRouteReady").contains("endpointslices")).await;
    // That reconcile may have read the Service before it was there, and the route after.
    t.settle(EXPOSURE).await;
    route_is(&t, "False/BackendNotFound").await;
    t.answers(t.https("/"), 500).await;

    // The Gateway has no complaint about endpoints that are not ready.
    t.apply(slice(&t, "api", false)).await;
    t.wait(EXPOSURE, "HTTPRouteReady=True/Accepted").await;
    t.answers(t.https("/"), 503).await;
    t.wait(EXPOSURE, "Ready=False/NoReadyEndpoints").await;
    t.expose(json!({"healthCheck": {}})).await;
    t.wait(EXPOSURE, "Ready=False/Unreachable").await;
    t.finish().await;
}

/// An EndpointSlice of the Service `web`, with one endpoint.
fn slice(t: &Fixture, port: &str, is_ready: bool) -> Value {
    json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": "web", "labels": {"kubernetes.io/service-name": "web"}},
        "addressType": "FQDN",
        "ports": [{"name": port, "port": t.port.number()}],
        "endpoints": [{"addresses": ["127.0.0.1"], "conditions": {"ready": is_ready}}],
    })
}

#[tokio::test]
async fn an_exposure_is_ready_only_while_its_port_has_a_ready_endpoint() {
    let t = Fixture::serving().await;
    t.expose(json!({"gateway": null, "configMapName": "urls"})).await;
    t.wait(EXPOSURE, "EndpointsReady=Unknown/Unpublished").await;
    for (port, is_ready, state) in [
        ("api", false, "False/NoReadyEndpoints"),
        ("api", true, "True"),
        ("metrics", true, "False/NoReadyEndpoints"),
    ] {
        t.apply(slice(&t, port, is_ready)).await;
        let exposure = t.wait(EXPOSURE, &format!("EndpointsReady={state}")).await;
        assert!(has_condition(&exposure, &format!("Ready={state}")), "{exposure:#}");
        assert_eq!(t.get(URLS).await["data"]["INTERNAL_URL"], t.internal(""));
    }
    t.finish().await;
}

#[tokio::test]
async fn a_service_without_a_slice_has_no_endpoints_where_the_cluster_makes_slices() {
    let t = Scenario::exclusive().await;
    let _operator = t.operator("").await;
    t.apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")
        .await;
    t.apply(exposure(json!({"service": {"name": "web", "port": 80}}))).await;
    t.wait(EXPOSURE, "Ready=True").await;
    t.apply(
        "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: [],
          metadata: {name: dns, namespace: kube-system, labels: {kubernetes.io/service-name: dns,
            endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io}}}",
    )
    .await;
    t.wait(EXPOSURE, "Ready=False/NoReadyEndpoints").await;
    t.finish().await;
}

#[tokio::test]
async fn an_extension_that_traefik_cannot_follow_is_reported() {
    let t = Fixture::serving().await;
    let through = |kind: &str| {
        let reference = json!({"group": "traefik.io", "kind": kind, "name": "mark"});
        json!({"gateway": {"filters": [{"type": "ExtensionRef", "extensionRef": reference}]}})
    };
    t.expose(through("Middleware")).await;
    assert_mentions(route_is(&t, "False/ExtensionNotFound").await, &["Middleware", "/mark"]);
    assert_ne!(t.client.get(t.https("/")).send().await.unwrap().status(), 200);

    t.apply(
        "{apiVersion: traefik.io/v1alpha1, kind: Middleware, metadata: {name: mark},
          spec: {headers: {customRequestHeaders: {X-Test-Mark: traefik}}}}",
    )
    .await;
    route_is(&t, "True/Accepted").await;
    t.answers(t.https("/"), 200).await;

    t.expose(through("Plugin")).await;
    route_is(&t, "False/InvalidKind").await;
    t.answers(t.https("/"), 500).await;
    t.finish().await;
}

#[tokio::test]
async fn a_broken_listener_is_reported_with_its_true_cause() {
    let t = Fixture::serving().await;
    t.expose(parent(json!({"sectionName": "https"}))).await;
    let blames = async |reason: &str| {
        t.wait_until(EXPOSURE, |o| message(o, "HTTPRouteReady").contains(reason)).await;
    };

    let no_entrypoint = Port::reserve().unwrap();
    t.patch(GATEWAY, set_on_https_listener("port", json!(no_entrypoint.number()))).await;
    blames("NotAllowedByListeners").await;
    route_is(&t, "False/PortUnavailable").await;

    t.delete("Secret/gateway-tls").await;
    t.apply(t.traefik.gateway("edge")).await;
    blames("NoMatchingParent").await;
    route_is(&t, "False/InvalidCertificateRef").await;

    // The plain listener now accepts the route, but the advertised URL still does not work.
    t.expose(json!({})).await;
    t.answers(t.http("/"), 200).await;
    route_is(&t, "False/InvalidCertificateRef").await;

    t.apply(t.traefik.certificate_secret()).await;
    route_is(&t, "True/Accepted").await;
    t.finish().await;
}

#[tokio::test]
async fn a_status_that_outlives_its_gateway_is_not_believed() {
    let t = Fixture::serving().await;
    t.expose(parent(json!({"name": "never"}))).await;
    assert!(route_is(&t, "False/GatewayNotFound").await.contains("never"));
    assert_eq!(t.get(ROUTE).await["status"], Value::Null);
    assert_eq!(t.list("Gateway").await.len(), 1);

    t.expose(json!({})).await;
    route_is(&t, "True/Accepted").await;
    t.expose(parent(json!({"name": "missing"}))).await;
    route_is(&t, "False/GatewayNotFound").await;
    t.answers(t.https("/"), 404).await;
    assert!(claims_to_be_accepted(&t).await);

    t.expose(json!({})).await;
    route_is(&t, "True/Accepted").await;
    t.answers(t.https("/"), 200).await;
    t.delete(GATEWAY).await;
    route_is(&t, "False/GatewayNotFound").await;
    t.answers(t.https("/"), 404).await;
    assert!(claims_to_be_accepted(&t).await);

    // A Gateway of that name is back, but the controller that wrote the status is not its own.
    t.apply(with(t.traefik.gateway("edge"), json!({"spec": {"gatewayClassName": t.ns}}))).await;
    route_is(&t, "False/GatewayClassNotFound").await;
    t.apply(
        "{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: $NS},
          spec: {controllerName: example.test/absent}}",
    )
    .await;
    assert!(route_is(&t, "Unknown/Pending").await.contains("example.test/absent"));
    assert!(claims_to_be_accepted(&t).await);
    t.apply(t.traefik.gateway("edge")).await;
    route_is(&t, "True/Accepted").await;
    t.finish().await;
}
