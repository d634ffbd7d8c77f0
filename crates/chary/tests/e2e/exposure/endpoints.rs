//! The URLs in status and in the ConfigMap.

use super::fixture::{EXPOSURE, Fixture, GATEWAY, ROUTE, URLS, with};
use crate::support::*;

#[tokio::test]
async fn the_urls_follow_the_listener_and_the_spec_whatever_the_health() {
    let t = Fixture::new().await;
    t.service(&t, json!({})).await;
    t.expose(json!({"basePath": "/v3", "configMapName": "urls", "healthCheck": {}})).await;
    let advertises = async |endpoint: &str, public: &str| {
        let urls = |o: &Value| {
            o["status"]["endpoint"] == endpoint && o["status"]["publicEndpoint"] == public
        };
        let exposure = t.wait_until(EXPOSURE, urls).await;
        assert_eq!(exposure["status"]["internalEndpoint"], t.internal("/v3"));
        let data = json!({"PUBLIC_URL": public, "INTERNAL_URL": t.internal("/v3")});
        assert_eq!(t.get(URLS).await["data"], data);
    };
    t.wait(EXPOSURE, "Healthy=False/Unreachable").await;
    advertises(&t.https("/v3"), &t.https("/v3")).await;

    t.patch(GATEWAY, json!([{"op": "remove", "path": "/spec/listeners/1"}])).await;
    advertises(&t.http("/v3"), &t.http("/v3")).await;

    t.delete(GATEWAY).await;
    let assumed = format!("https://{}/v3", t.hostname);
    advertises(&assumed, &assumed).await;

    let elsewhere = "https://id.example.com/unrouted";
    let spec = json!({"gateway": {"scheme": "http", "port": 30080}, "publicEndpoint": elsewhere});
    t.patch(EXPOSURE, json!({"spec": spec})).await;
    advertises(&format!("http://{}:30080/v3", t.hostname), elsewhere).await;

    t.patch(EXPOSURE, json!({"spec": {"configMapName": null}})).await;
    t.gone(URLS).await;
    t.finish().await;
}

#[tokio::test]
async fn a_url_that_the_route_would_not_serve_is_invalid_and_changes_nothing() {
    let t = Fixture::serving().await;
    let spec =
        |path: &str| json!({"basePath": "/v3", "configMapName": "urls", "gateway": {"path": path}});
    t.expose(spec("/identity")).await;
    let exposure = t.wait(EXPOSURE, "Stalled=True/Invalid").await;
    assert!(message(&exposure, "Ready").contains("stripPath"), "{exposure:#}");
    assert_eq!(exposure["status"]["endpoint"], Value::Null);
    assert_eq!((t.find(ROUTE).await, t.find(URLS).await), (None, None));

    t.expose(spec("/v3")).await;
    t.wait(EXPOSURE, "Ready").await;
    let before = (t.get(ROUTE).await["spec"].take(), t.get(URLS).await);
    t.expose(spec("/identity")).await;
    t.wait(EXPOSURE, "Stalled=True/Invalid").await;
    assert_eq!((t.get(ROUTE).await["spec"].take(), t.get(URLS).await), before);
    t.finish().await;
}

#[tokio::test]
async fn the_urls_name_only_what_the_route_serves() {
    let t = Fixture::serving().await;
    let published = async || {
        let urls = t.find(URLS).await.unwrap_or_default();
        json!([t.settle(EXPOSURE).await["status"]["endpoint"], urls["data"]["PUBLIC_URL"]])
    };
    let expose = async |changes| t.expose(with(json!({"configMapName": "urls"}), changes)).await;
    expose(json!({"approval": "Required"})).await;
    t.wait(EXPOSURE, "Stalled=True/ApprovalRequired").await;
    assert_eq!((published().await, t.find(URLS).await), (json!([null, null]), None));
    t.approve(EXPOSURE).await;
    t.wait(EXPOSURE, "Ready").await;

    let (old, moved) = (t.https(""), format!("new.{}", t.hostname));
    for (changes, state) in [
        (json!({"approval": "Required", "gateway": {"hostname": moved}}), "UpToDate=False"),
        (json!({"mode": "CreateOnly", "gateway": {"hostname": moved}}), "UpToDate=False"),
        (
            json!({"mode": "CreateOnly", "gateway": {"path": "/id", "stripPath": true}}),
            "UpToDate=False",
        ),
        (
            json!({"mode": "Observe", "gateway": {"parentRef": {"sectionName": "http"}}}),
            "UpToDate=False",
        ),
        (
            json!({"gateway": {"parentRef": {"sectionName": "https"}, "redirectFrom": {"sectionName": "https"}}}),
            "Ready=False/Invalid",
        ),
    ] {
        expose(changes.clone()).await;
        t.wait(EXPOSURE, state).await;
        assert_eq!(published().await, json!([old, old]), "{changes}");
    }
    expose(json!({"gateway": {"hostname": moved}})).await;
    t.wait(EXPOSURE, "Ready").await;
    let new = old.replace(&t.hostname, &moved);
    assert_eq!(published().await, json!([new, new]));

    expose(json!({"mode": "Observe", "gateway": {"hostname": moved}})).await;
    t.wait(EXPOSURE, "Ready").await;
    t.delete(ROUTE).await;
    t.wait(EXPOSURE, "Ready=False/NotFound").await;
    assert_eq!(published().await, json!([null, null]));
    t.finish().await;
}
