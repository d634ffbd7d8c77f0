//! What leaves a Bundle is deleted only if it is the Bundle's to delete.

use super::*;
use crate::plan::{free_form, widget, widget_crd};

#[tokio::test]
async fn what_it_was_told_to_keep_is_released_and_what_it_adopted_outlives_its_deletion() {
    let t = scenario().await;
    let family = |suffix: &str| {
        let named = |name: &str| at(1, &format!("{name}-{suffix}"));
        let never = annotated(named("never"), "chary.dev/prune", "never");
        [
            named("adopted"),
            named("created"),
            annotated(named("keep"), "helm.sh/resource-policy", "keep"),
            never,
        ]
    };
    let left = async |suffix: &str| {
        let mut left = Vec::new();
        for manifest in family(suffix) {
            left.push(t.find(address(&manifest)).await.is_some());
        }
        left
    };
    t.apply(vec![at(1, "adopted-a"), at(1, "adopted-b"), at(1, "stranger")]).await;
    push(&t, "--wait", &[family("a"), family("b")].concat(), 0).await;
    push(&t, "--approval Required --wait", &family("b"), 1).await;
    let held = t.get(SHOP).await;
    let mut planned = pending(&held);
    planned.sort();
    assert_eq!(
        planned,
        ["delete adopted-a", "delete created-a", "release keep-a", "release never-a"]
    );
    assert_eq!(inventory(&held).len(), 8);
    t.approve(SHOP).await;
    assert_eq!(inventory(&t.wait(SHOP, "Ready=True").await).len(), 4);
    assert_eq!(left("a").await, [false, false, true, true]);

    t.delete(SHOP).await;
    t.gone(SHOP).await;
    assert_eq!(left("b").await, [true, false, true, true]);
    t.get("ConfigMap/stranger").await;
    t.finish().await;
}

#[tokio::test]
async fn a_namesake_is_not_pruned_and_the_policy_decides_about_the_adopted() {
    let t = scenario().await;
    t.apply(at(1, "adopted")).await;
    push(&t, "--wait", &[at(1, "adopted"), at(1, "remade"), at(1, "stays")], 0).await;
    t.patch(SHOP, json!({"spec": {"suspend": true, "deletionPolicy": "Delete"}})).await;
    t.wait(SHOP, "UpToDate=Unknown/ReconcilePaused").await;
    t.delete("ConfigMap/remade").await;
    t.create(at(1, "remade")).await;
    push(&t, "", &[at(1, "stays")], 0).await;
    t.patch(SHOP, json!({"spec": {"suspend": false}})).await;
    assert_eq!(inventory(&t.wait(SHOP, "Ready=True").await), ["Created stays"]);
    assert_eq!([version(&t, "adopted").await, version(&t, "remade").await], [None, Some(1)]);
    t.finish().await;
}

#[tokio::test]
async fn what_holds_data_is_pruned_only_by_approval_and_never_from_under_what_stays() {
    let t = Scenario::shared().await;
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    all_rights(&t).await;
    let (dropped, used) = (format!("{}-dropped", t.ns), format!("{}-used", t.ns));
    let staying = [within(&used, at(1, "inside"))];
    let going = [claim, widget_crd(&t, free_form()), namespace(&dropped)];
    push(&t, "", &[&going[..], &staying, &[namespace(&used)]].concat(), 0).await;
    t.wait(SHOP, "UpToDate=True").await;
    // Nothing here binds a claim, and a prune waits for health.
    t.patch(
        SHOP,
        json!({"spec": {"readiness": [{"kind": "PersistentVolumeClaim", "cel": "true"}]}}),
    )
    .await;
    t.create(widget(&t, "theirs", json!({}))).await;
    t.in_namespace(&dropped).create(at(1, "theirs")).await;

    for index in 0..going.len() {
        let mut rest = [&going[..], &staying].concat();
        let name = rest.remove(index)["metadata"]["name"].clone();
        push(&t, "--wait", &rest, 1).await;
        assert_eq!(
            pending(&t.get(SHOP).await),
            [format!("delete {}", text(&name)), format!("release {used}")]
        );
    }
    t.approve(SHOP).await;
    t.gone(format!("Namespace/{dropped}")).await;
    assert_eq!(version(&t.in_namespace(&used), "inside").await, Some(1));
    t.patch(SHOP, json!({"spec": {"deletionPolicy": "Retain"}})).await;
    t.finish().await;
}

#[tokio::test]
async fn another_api_version_is_the_same_resource() {
    let t = Scenario::shared().await;
    let mut crd = widget_crd(&t, free_form());
    let mut second = crd["spec"]["versions"][0].clone();
    (second["name"], second["storage"]) = ("v2".into(), false.into());
    let mut first = widget(&t, "first", json!({"size": 1}));
    let old = [crd.clone(), first.clone()];
    grant(&t, &old).await;
    push(&t, "", &old, 0).await;
    t.wait(SHOP, "Ready=True").await;
    let uid = t.get(address(&first)).await["metadata"]["uid"].clone();

    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    first["apiVersion"] = text(&first["apiVersion"]).replace("/v1", "/v2").into();
    push(&t, "", &[crd, first.clone()], 0).await;
    let ready = t.wait(SHOP, "Ready=True").await;
    assert_eq!(t.get(address(&first)).await["metadata"]["uid"], uid);
    assert!(inventory(&ready).contains(&"Created first".into()), "{ready:#}");
    t.finish().await;
}

#[tokio::test]
async fn what_moves_to_another_bundle_is_not_deleted_on_the_way() {
    let t = scenario().await;
    let [moving, stays] = ["moving", "stays"].map(|name| within(&t.ns, at(1, name)));
    t.apply(inline("shop", &[moving.clone(), stays.clone()], json!({}))).await;
    t.wait(SHOP, "Ready=True").await;
    let uid = t.get("ConfigMap/moving").await["metadata"]["uid"].clone();
    t.apply(inline("next", &[at(1, "own"), moving], json!({}))).await;
    t.wait("Bundle/next", "Conflict=True").await;
    t.apply(inline("shop", &[stays], json!({}))).await;
    t.wait("Bundle/next", "Ready=True").await;
    assert_eq!(t.get("ConfigMap/moving").await["metadata"]["uid"], uid);
    t.finish().await;
}

#[tokio::test]
async fn a_bundle_that_is_renamed_hands_all_over() {
    let t = scenario().await;
    t.apply(inline("old", &[at(1, "a")], json!({}))).await;
    let made = t.wait("Bundle/old", "Ready=True").await["status"]["inventory"][0]["id"].clone();
    push(&t, "", &[at(1, "a")], 0).await;
    t.wait(SHOP, "Conflict=True").await;
    t.delete("Bundle/old").await;
    assert_eq!(t.wait(SHOP, "Ready=True").await["status"]["inventory"][0]["id"], made);
    t.finish().await;
}

#[tokio::test]
async fn its_deletion_waits_for_finalizers_and_spares_the_namespace_of_what_it_adopted() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let app = t.in_namespace(&format!("{}-app", t.ns));
    let mut first = widget(&t, "first", json!({}));
    first["metadata"]["finalizers"] = json!(["example.com/controller"]);
    let mut input = vec![
        namespace(&app.ns),
        widget_crd(&t, free_form()),
        first.clone(),
        job("controller", "a:1"),
    ];
    push(&t, "", &input, 0).await;
    t.wait(SHOP, "UpToDate=True").await;
    input.push(app.apply(at(1, "adopted")).await);
    push(&t, "", &input, 0).await;
    t.wait(SHOP, "UpToDate=True").await;

    t.delete(SHOP).await;
    t.wait_until(SHOP, |it| message(it, "Ready").contains("waits for its own finalizers")).await;
    t.get("Job/controller").await;
    t.patch(address(&first), json!({"metadata": {"finalizers": null}})).await;
    t.gone(SHOP).await;
    assert_eq!((t.find("Job/controller").await, version(&app, "adopted").await), (None, Some(1)));
    assert_eq!(t.get(format!("Namespace/{}", app.ns)).await["status"]["phase"], "Active");
    t.finish().await;
}
