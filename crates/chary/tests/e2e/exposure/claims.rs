//! One hostname and path per listener.

use super::fixture::{EXPOSURE, Fixture, GATEWAY, ROUTE, says, with};
use crate::support::*;

#[tokio::test]
async fn the_loser_makes_no_route_until_the_holder_lets_go() {
    let t = Fixture::new().await;
    // Traefik prefers the route whose namespace sorts first, so a route of the rival's would win.
    let (holder, rival) = (t.new_namespace("z").await, t.new_namespace("a").await);
    t.serve(&holder).await;
    t.serve(&rival).await;
    let at = |path: &str| {
        let gateway = json!({"parentRef": {"namespace": t.ns}, "path": path, "stripPath": true});
        t.exposure(json!({"gateway": gateway, "configMapName": "urls"}))
    };
    let served_by = async |path: &str, server: &Cluster| t.served_by(t.https(path), server).await;
    holder.apply(at("/api")).await;
    holder.wait(EXPOSURE, "Ready").await;

    rival.apply(at("api/")).await;
    let loser = rival.wait(EXPOSURE, "Conflict").await;
    assert!(has_condition(&loser, "Stalled=True/Conflict"));
    assert!(has_condition(&loser, "HTTPRouteReady=False/Conflict"), "{loser:#}");
    assert!(message(&loser, "Conflict").contains(&format!("{}/api", t.hostname)), "{loser:#}");
    assert!(!loser["status"].to_string().contains(&holder.ns));
    assert_eq!((rival.find(ROUTE).await, rival.find("ConfigMap/urls").await), (None, None));
    served_by("/api", &holder).await;

    rival.apply(at("/other")).await;
    rival.wait(EXPOSURE, "Ready").await;
    rival.apply(at("/api")).await;
    let loser = rival.wait(EXPOSURE, "Conflict").await;
    assert!(loser["status"]["claims"].to_string().contains("/other"), "its old route stands");
    served_by("/other", &rival).await;
    served_by("/api", &holder).await;

    holder.delete(EXPOSURE).await;
    rival.wait(EXPOSURE, "Ready").await;
    served_by("/api", &rival).await;
    t.finish().await;
}

#[tokio::test]
async fn a_pruned_route_frees_its_address_while_the_policy_is_stuck() {
    let t = Fixture::new().await;
    let rival = t.new_namespace("a").await;
    t.serve(&t).await;
    t.serve(&rival).await;
    let gateway = json!({"parentRef": {"namespace": t.ns}});
    t.apply(t.exposure(json!({"gateway": gateway, "networkPolicy": {}}))).await;
    t.wait(EXPOSURE, "Ready").await;
    rival.apply(t.exposure(json!({"gateway": gateway}))).await;
    rival.wait(EXPOSURE, "Conflict").await;

    t.patch(EXPOSURE, json!({"spec": {"gateway": null, "service": {"port": "absent"}}})).await;
    t.wait(EXPOSURE, "NetworkPolicyReady=False/Invalid").await;
    rival.wait(EXPOSURE, "Ready").await;
    t.finish().await;
}

#[tokio::test]
async fn two_exposures_serve_one_address_on_different_listeners() {
    let t = Fixture::serving().await;
    let other = t.new_namespace("a").await;
    t.serve(&other).await;
    let on = |section: Value| {
        t.exposure(json!({"gateway": {"parentRef": {"namespace": t.ns, "sectionName": section}}}))
    };
    t.apply(on(json!("https"))).await;
    t.wait(EXPOSURE, "Ready").await;
    for section in [json!("https"), Value::Null] {
        other.apply(on(section)).await;
        other.wait(EXPOSURE, "Conflict").await;
    }
    other.apply(on(json!("http"))).await;
    other.wait(EXPOSURE, "Ready").await;
    t.served_by(t.https("/"), &t).await;
    t.served_by(t.http("/"), &other).await;

    t.patch(EXPOSURE, json!({"spec": {"gateway": {"redirectFrom": {"sectionName": "http"}}}}))
        .await;
    t.wait(EXPOSURE, "Conflict").await;
    other.delete(EXPOSURE).await;
    t.answers(t.http("/"), 301).await;
    t.finish().await;
}

#[tokio::test]
async fn a_handmade_route_that_wins_the_address_is_reported() {
    let t = Fixture::serving().await;
    let other = t.new_namespace("a").await;
    t.serve(&other).await;
    // The older, and the first by name.
    let rival = |path: &str, section: &str| {
        let mut route = t.handmade_route("handmade", path);
        let parent = &mut route["spec"]["parentRefs"][0];
        *parent = with(parent.take(), json!({"namespace": t.ns, "sectionName": section}));
        route
    };
    t.apply(with(rival("/", "https"), json!({"metadata": {"name": "older"}}))).await;
    t.expose(json!({"basePath": "/v3"})).await;
    says(&t, "Ready=False/Outranked", "HTTPRoute older wins").await;
    t.delete("HTTPRoute/older").await;
    t.wait(EXPOSURE, "Ready").await;

    other.apply(rival("/v3", "https")).await;
    let told = says(&t, "HTTPRouteReady=False/Outranked", "in another namespace").await;
    assert!(!told["status"].to_string().contains(&other.ns));
    t.served_by(t.https("/v3"), &other).await;

    for (path, section) in [("/v3", "http"), ("/v3/admin", "https")] {
        other.apply(rival(path, section)).await;
        t.served_by(if section == "http" { t.http(path) } else { t.https(path) }, &other).await;
        t.settle(EXPOSURE).await;
        t.wait(EXPOSURE, "Ready").await;
        t.served_by(t.https("/v3"), &t).await;
    }
    t.finish().await;
}

#[tokio::test]
async fn a_route_with_an_inherited_or_a_wildcard_hostname_is_reported_where_it_gets_the_traffic() {
    let t = Fixture::serving().await;
    let other = t.new_namespace("a").await;
    t.serve(&other).await;
    let domain = format!("{}.example.test", t.ns);
    let (hostname, wildcard) = (format!("id.{domain}"), format!("*.{domain}"));
    let url = t.http("/v3").replace(&domain, &hostname);
    t.expose(json!({"basePath": "/v3", "gateway": {"hostname": hostname, "parentRef": {"sectionName": "http"}}})).await;
    for (listener, hostnames) in
        [(&hostname, json!(null)), (&hostname, json!([wildcard])), (&wildcard, json!([wildcard]))]
    {
        t.patch(
            GATEWAY,
            json!([{"op": "add", "path": "/spec/listeners/0/hostname", "value": listener}]),
        )
        .await;
        t.wait(EXPOSURE, "Ready").await;
        t.served_by(&url, &t).await;
        let spec = json!({"hostnames": hostnames, "parentRefs": [{"name": "edge", "namespace": t.ns, "sectionName": "http"}]});
        other.apply(with(t.handmade_route("rival", "/v3"), json!({"spec": spec}))).await;
        t.served_by(&url, &other).await;
        t.wait(EXPOSURE, "Ready=False/Outranked").await;
        other.delete("HTTPRoute/rival").await;
    }
    t.finish().await;
}
