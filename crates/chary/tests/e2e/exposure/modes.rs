//! Modes and adoption, over the route and the policy together.

use super::fixture::{EXPOSURE, Fixture, POLICY, ROUTE, URLS};
use crate::support::*;

#[tokio::test]
async fn a_handmade_route_is_observed_then_adopted_unchanged() {
    let t = Fixture::serving().await;
    let before = t.create(t.handmade_route("web", "/")).await;

    t.expose(json!({"mode": "Observe", "configMapName": "urls"})).await;
    let exposure = t.wait(EXPOSURE, "Ready").await;
    assert!(has_condition(&exposure, "UpToDate=True/ObserveMatched"));
    assert_eq!(t.get(URLS).await["data"]["PUBLIC_URL"], t.https(""));

    t.expose(json!({"mode": "Observe", "gateway": {"path": "/v3"}, "basePath": "/v3"})).await;
    let exposure = t.wait(EXPOSURE, "UpToDate=False/UpdateRestricted").await;
    assert!(message(&exposure, "UpToDate").contains("/v3"), "{exposure:#}");
    assert_eq!(t.writes(ROUTE).await.len(), 0);

    t.expose(json!({})).await;
    let exposure = t.wait(EXPOSURE, "Ready").await;
    assert_eq!(exposure["status"]["inventory"][0]["state"], "Adopted");
    let after = t.get(ROUTE).await;
    for field in ["uid", "generation", "labels", "annotations"] {
        assert_eq!(after["metadata"][field], before["metadata"][field], "{field}");
    }

    t.expose(json!({"gateway": null})).await;
    t.gone(ROUTE).await;
    t.finish().await;
}

#[tokio::test]
async fn a_handmade_route_that_differs_is_left_alone_until_approval() {
    let t = Fixture::serving().await;
    t.create(t.handmade_route("web", "/old")).await;
    t.expose(json!({})).await;
    t.wait(EXPOSURE, "Stalled=True/ApprovalRequired").await;

    t.expose(json!({"gateway": null})).await;
    t.wait(EXPOSURE, "Ready").await;
    assert_eq!(t.writes(ROUTE).await.len(), 0);

    t.expose(json!({})).await;
    t.approve(EXPOSURE).await;
    t.wait(EXPOSURE, "Ready").await;
    t.answers(t.https("/new"), 200).await;
    t.finish().await;
}

#[tokio::test]
async fn each_mode_does_only_its_part_to_both_targets() {
    let t = Fixture::serving().await;
    let spec = |mode: &str, client: &str| {
        let from = json!([{"podSelector": {"matchLabels": {"app": client}}}]);
        json!({"mode": mode, "gateway": {"labels": {"for": client}}, "networkPolicy": {"from": from}})
    };
    let clients = async || {
        let (route, policy) = (t.get(ROUTE).await, t.get(POLICY).await);
        let peer = &policy["spec"]["ingress"][0]["from"][0]["podSelector"]["matchLabels"];
        json!([route["metadata"]["labels"]["for"], peer["app"]])
    };

    for mode in ["Observe", "UpdateOnly"] {
        t.expose(spec(mode, "a")).await;
        let exposure = t.wait(EXPOSURE, "UpToDate=False/UpdateRestricted").await;
        let plan = items(&exposure["status"]["plan"]["resources"]);
        assert_eq!(
            Value::from_iter(plan.iter().map(|r| r["action"].clone())),
            json!(["create", "create"])
        );
        for part in ["Ready", "HTTPRouteReady", "NetworkPolicyReady"] {
            assert!(has_condition(&exposure, &format!("{part}=False/NotFound")), "{exposure:#}");
        }
        assert_eq!((t.find(ROUTE).await, t.find(POLICY).await), (None, None));
    }

    t.expose(spec("CreateOnly", "a")).await;
    t.wait(EXPOSURE, "Ready").await;
    t.expose(spec("CreateOnly", "b")).await;
    t.wait(EXPOSURE, "UpToDate=False/UpdateRestricted").await;
    assert_eq!(clients().await, json!(["a", "a"]));

    t.expose(spec("UpdateOnly", "b")).await;
    t.wait(EXPOSURE, "UpToDate").await;
    assert_eq!(clients().await, json!(["b", "b"]));

    t.patch(EXPOSURE, json!({"spec": {"deletionPolicy": "Retain"}})).await;
    t.delete(EXPOSURE).await;
    t.gone(EXPOSURE).await;
    assert_eq!(clients().await, json!(["b", "b"]));
    t.finish().await;
}

#[tokio::test]
async fn removing_a_field_removes_what_it_made_under_retain_too() {
    let t = Fixture::serving().await;
    t.expose(json!({"deletionPolicy": "Retain", "networkPolicy": {}, "gateway": {"redirectFrom": {"sectionName": "http"}}})).await;
    t.wait(EXPOSURE, "Ready").await;
    t.expose(json!({"deletionPolicy": "Retain", "gateway": null})).await;
    for made in [ROUTE, "HTTPRoute/web-redirect", POLICY] {
        t.gone(made).await;
    }
    t.answers(t.https("/"), 404).await;
    t.finish().await;
}
