//! A Bundle leaves `replicas` to an autoscaler of its own. `plan` and `apply`, which follow kubectl, warn.

use super::*;
use crate::plan::deployment;

fn web(replicas: Option<u8>) -> Value {
    let mut web = deployment("web");
    web["spec"].as_object_mut().unwrap().extend(replicas.map(|it| ("replicas".into(), it.into())));
    web
}

/// Its bounds are so wide that the real controller has no reason to scale.
fn autoscaler() -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
        "spec": {"minReplicas": 1, "maxReplicas": 20, "scaleTargetRef": target},
    })
}

async fn replicas_after(t: &Cluster, manifests: &[Value]) -> Value {
    push(t, "", manifests, 0).await;
    t.wait(SHOP, "UpToDate=True").await;
    t.settle(SHOP).await;
    t.get("Deployment/web").await["spec"]["replicas"].take()
}

#[tokio::test]
async fn replicas_are_set_at_creation_only_until_the_autoscaler_goes() {
    let t = Scenario::shared().await;
    let both = [web(Some(3)), autoscaler()];
    grant(&t, &both).await;
    assert_eq!(replicas_after(&t, &both).await, 3);
    t.kubectl("scale deployment web --replicas 9").await.expect(0);
    assert_eq!(replicas_after(&t, &both).await, 9);
    assert_eq!(replicas_after(&t, &[web(Some(4)), autoscaler()]).await, 9);
    assert_eq!(replicas_after(&t, &[web(Some(4))]).await, 4);
    t.finish().await;
}

#[tokio::test]
async fn handing_replicas_to_an_autoscaler_scales_nothing_down() {
    let t = Scenario::shared().await;
    let handed = [web(None), autoscaler()];
    grant(&t, &handed).await;
    assert_eq!(replicas_after(&t, &[web(Some(6))]).await, 6);
    assert_eq!(replicas_after(&t, &handed).await, 6);
    t.finish().await;
}

#[tokio::test]
async fn a_plain_plan_warns_of_replicas_that_are_set_or_dropped() {
    let t = Scenario::bare().await;
    t.chary("apply -f - --yes").stdin(web(Some(6))).await.expect(0);
    let warnings = async |manifests: &[Value]| {
        let plan = t.chary("plan -f - -o json").stdin(list(manifests)).await.expect(1).json();
        let mut resources = items(&plan["resources"]).iter();
        resources.find(|it| it["kind"] == "Deployment").unwrap()["warnings"].clone()
    };
    assert_mentions(warnings(&[web(Some(2)), autoscaler()]).await, &["sets spec.replicas back"]);
    assert_mentions(warnings(&[web(None), autoscaler()]).await, &["dropping spec.replicas"]);
    assert!(items(&warnings(&[web(None)]).await).is_empty());
}
