//! An operator of its own, on a cluster that has no Gateway API at first.

use testbed::Port;
use testbed::traefik::{Backend, install_gateway_api};

use super::fixture::{EXPOSURE, POLICY, ROUTE, URLS, exposure, says, with};
use crate::support::*;

#[tokio::test]
async fn the_gateway_api_may_come_later_and_a_restart_changes_nothing() {
    let t = Scenario::exclusive().await;
    let flags = "--cluster-domain corp.test";
    let operator = t.operator(flags).await;
    let reserved = Port::reserve().unwrap();
    let port = reserved.number();
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": port}]});
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec});
    let service = t.apply(service).await;
    let address = format!("{}:{port}", text(&service["spec"]["clusterIP"]));
    let backend = Backend::start(address.parse().unwrap(), "web").await.unwrap();
    t.apply(exposure(json!({
        "interval": "1h",
        "service": {"name": "web", "port": port},
        "gateway": {"parentRef": {"name": "edge"}, "hostname": "id.example.test"},
        "networkPolicy": {},
        "healthCheck": {"timeout": "5m"},
        "configMapName": "urls",
    })))
    .await;

    let told = t.wait(EXPOSURE, "HTTPRouteReady=False/GatewayAPINotInstalled").await;
    assert!(message(&told, "Ready").contains("Gateway API"), "{told:#}");
    t.wait(EXPOSURE, "NetworkPolicyReady").await;
    t.wait(EXPOSURE, "Healthy").await;
    assert_eq!(t.find(URLS).await, None, "no route serves the public URL yet");

    let crds = install_gateway_api(t.api()).await.unwrap();
    t.wait(EXPOSURE, "UpToDate").await;
    t.wait(EXPOSURE, "HTTPRouteReady=False/GatewayNotFound").await;
    assert_eq!(t.get(ROUTE).await["spec"]["hostnames"], json!(["id.example.test"]));
    let internal = format!("http://web.{}.svc.corp.test:{port}", t.ns);
    let urls = json!({"PUBLIC_URL": "https://id.example.test", "INTERNAL_URL": internal});
    assert_eq!(t.get(URLS).await["data"], urls);

    let before = t.settle(EXPOSURE).await;
    operator.kill();
    let (writes, checks) = (t.writes(EXPOSURE).await.len(), backend.requests().len());
    let _operator = t.operator(flags).await;
    eventually("a new check", async || (backend.requests().len() > checks).then_some(())).await;
    let after = t.settle(EXPOSURE).await;
    assert_eq!(after["status"]["conditions"], before["status"]["conditions"]);
    assert_eq!(t.writes(EXPOSURE).await.len(), writes + 1, "only the answer to `settle`");

    finish(&t, &crds).await;
}

async fn finish(t: &Scenario, crds: &[String]) {
    t.finish().await;
    for crd in crds {
        t.delete(crd).await;
    }
    for crd in crds {
        t.gone(crd).await;
    }
}

fn on_listener(name: &str, section: &str) -> Value {
    let gateway = json!({"parentRef": {"name": "edge", "sectionName": section}, "hostname": "id.example.test"});
    let spec =
        json!({"interval": "1h", "service": {"name": "web", "port": 80}, "gateway": gateway});
    with(exposure(spec), json!({"metadata": {"name": name}}))
}

#[tokio::test]
async fn a_claim_on_a_whole_gateway_from_0_1_0_keeps_its_holder() {
    let t = Scenario::exclusive().await;
    let crds = install_gateway_api(t.api()).await.unwrap();
    t.apply(vec![
        on_listener("older", "https"),
        on_listener("plain", "http"),
        on_listener("web", "https"),
    ])
    .await;
    let whole = format!("the address id.example.test/ @ Gateway {}/edge", t.ns);
    t.patch_status(EXPOSURE, json!({"status": {"claims": [whole]}})).await;

    let _operator = t.operator("").await;
    let claims = t.wait(EXPOSURE, "UpToDate").await["status"]["claims"].take();
    assert!(items(&claims).contains(&json!(format!("{whole}, listener https"))), "{claims}");
    t.wait("Exposure/plain", "UpToDate").await;
    assert!(has_condition(&t.settle("Exposure/older").await, "Conflict"));
    assert!(t.writes("HTTPRoute/older").await.is_empty());
    finish(&t, &crds).await;
}

#[tokio::test]
async fn what_older_crds_lack_is_reported() {
    let t = Scenario::exclusive().await;
    let mut crds = install_gateway_api(t.api()).await.unwrap();
    let crd = |plural| format!("CustomResourceDefinition/{plural}.gateway.networking.k8s.io");
    t.delete(crd("backendtlspolicies")).await;
    t.gone(crd("backendtlspolicies")).await;
    crds.retain(|it| !it.contains("backendtlspolicies"));
    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let rules =
        json!({"type": "array", "items": object(json!({"matches": any, "backendRefs": any}))});
    let schema = object(
        json!({"spec": object(json!({"parentRefs": any, "hostnames": any, "rules": rules}))}),
    );
    let path = "/spec/versions/0/schema/openAPIV3Schema";
    t.patch(crd("httproutes"), json!([{"op": "replace", "path": path, "value": schema}])).await;
    t.apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")
        .await;

    let _operator = t.operator("").await;
    let spec = |spec: Value| with(on_listener("web", "https"), json!({"spec": spec}));
    t.apply(spec(json!({"service": {"tls": {}}}))).await;
    says(&t, "Ready=False/GatewayAPINotInstalled", "BackendTLSPolicy").await;
    t.apply(spec(json!({"gateway": {"timeouts": {"request": "5m"}}}))).await;
    says(&t, "UpToDate=False/UpdateFailed", "timeouts").await;
    assert_eq!(t.find(ROUTE).await, None);
    finish(&t, &crds).await;
}

/// A Service whose selector has `count` labels of the greatest length.
fn selecting(name: &str, count: usize) -> Value {
    let (prefix, value) = (vec!["p".repeat(62); 4].join("."), "v".repeat(63));
    let selector: Value =
        (0..count).map(|it| (format!("{prefix}/{it:063}"), value.clone())).collect();
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"clusterIP": "None", "selector": selector}})
}

#[tokio::test]
async fn another_tenants_services_cannot_take_the_operator_past_its_memory_limit() {
    let t = Scenario::exclusive().await;
    let crds = install_gateway_api(t.api()).await.unwrap();
    let other = t.new_namespace("other").await;
    t.apply(
        "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge},
          spec: {gatewayClassName: any, listeners: [{name: http, port: 80, protocol: HTTP}]}}",
    )
    .await;
    t.apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}")
        .await;
    t.apply(with(on_listener("web", "http"), json!({"spec": {"networkPolicy": {}}}))).await;

    // Each batch has 12 MB of selectors, and the index of Services may keep 8 MiB.
    let batch = |name: &str, count, labels| {
        (0..count).map(|it| selecting(&format!("{name}-{it}"), labels)).collect::<Vec<_>>()
    };
    other.apply(batch("large", 30, 1000)).await;
    let _operator = t.operator(&format!("--memory-limit {}", 128 << 20)).await;
    t.wait(EXPOSURE, "NetworkPolicyReady").await;
    let policy = t.get(POLICY).await;

    other.apply(batch("many", 250, 120)).await;
    says(&t, "NetworkPolicyReady=Unknown", "8Mi to keep track of the cluster's Service").await;
    assert_eq!(t.get(POLICY).await, policy);
    t.patch(ROUTE, json!({"spec": {"hostnames": ["drifted.example.test"]}})).await;
    t.wait_until(ROUTE, |it| it["spec"]["hostnames"] == json!(["id.example.test"])).await;

    for service in [batch("large", 30, 1), batch("many", 250, 1)].concat() {
        other.delete(testbed::address(&service)).await;
    }
    t.wait(EXPOSURE, "NetworkPolicyReady").await;
    finish(&t, &crds).await;
}
