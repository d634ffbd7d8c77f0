//! A Bundle asks about the targets that have changed, whatever its size.

use super::*;
use crate::operate::cost::work;

const COUNT: usize = 60;
const REPAIR: [&str; 4] =
    ["get configmaps", "dry-run configmaps", "patch configmaps", "create events"];

/// With an operator of its own, since one that prunes for another test reads every Bundle's revision.
async fn alone() -> (Scenario, Operator) {
    let t = Scenario::exclusive().await;
    let operator = t.operator("--controllers object").await;
    (t, operator)
}

fn many() -> Vec<Value> {
    (0..COUNT).map(|index| at(1, &format!("item-{index}"))).collect()
}

/// The requests that follow from `edit`, up to the Event of its repair.
async fn repair(t: &Scenario, name: &str, edit: impl Future) -> Vec<String> {
    let from = t.audit().await.len();
    edit.await;
    eventually("the Event of the repair", async || {
        let events = t.events(SHOP).await;
        events.iter().any(|it| it.to_string().contains(&format!("/{name}"))).then_some(())
    })
    .await;
    assert_eq!(version(t, name).await, Some(1));
    work(t, from).await
}

async fn drift(t: &Scenario, name: &str) -> Vec<String> {
    let edit = t.patch(format!("ConfigMap/{name}"), json!({"data": {"version": "2"}}));
    repair(t, name, edit).await
}

#[tokio::test]
async fn a_target_costs_two_requests_and_a_repair_those_of_an_object() {
    let (t, _operator) = alone().await;
    t.accounts().await;
    push(&t, "--wait", &many(), 0).await;
    t.wait_event(SHOP, "Applied").await;
    let all = work(&t, 0).await;
    assert!(all.len() * 10 <= COUNT * 23, "{all:?}");

    // Those that one repair has not looked at are still watched.
    for name in ["item-17", "item-28", "item-39"] {
        assert_eq!(drift(&t, name).await, REPAIR);
    }
    let again = repair(&t, "item-40", t.delete("ConfigMap/item-40")).await;
    assert_eq!(again.iter().filter(|it| it.ends_with("configmaps")).count(), 3, "{again:?}");

    let from = t.audit().await.len();
    t.settle(SHOP).await;
    assert_eq!(work(&t, from).await.iter().filter(|it| *it == "dry-run configmaps").count(), COUNT);
    t.finish().await;
}

#[tokio::test]
async fn under_rights_by_name_a_repair_costs_no_more() {
    let (t, _operator) = alone().await;
    grant(&t, &many()).await;
    push(&t, "", &many(), 0).await;
    t.wait(SHOP, "Ready").await;
    t.wait_event(SHOP, "Applied").await;
    for name in ["item-17", "item-28"] {
        assert_eq!(drift(&t, name).await, REPAIR);
    }
    t.finish().await;
}

#[tokio::test]
async fn a_target_that_is_not_read_again_still_counts_in_the_status() {
    let t = scenario().await;
    let from_helm = annotated(at(1, "from-helm"), "meta.helm.sh/release-name", "shop");
    t.apply(inline("shop", &[at(1, "item"), from_helm, job("migrate", "1")], json!({}))).await;
    end_job(&t, "migrate", "Failed").await;
    let before = t.wait(SHOP, "Stalled=True/Unhealthy").await;
    assert!(has_condition(&before, "PreviousOwner"));

    t.patch("ConfigMap/item", json!({"data": {"version": "2"}})).await;
    t.wait_event(SHOP, "Updated").await;
    assert_eq!(t.get(SHOP).await["status"], before["status"]);
    t.finish().await;
}

fn count(requests: &[String], verb: &str) -> usize {
    requests.iter().filter(|it| it.starts_with(verb)).count()
}

fn in_wave(wave: usize, manifest: Value) -> Value {
    annotated(manifest, "chary.dev/wave", &wave.to_string())
}

#[tokio::test]
async fn each_wave_and_hook_is_dry_run_for_the_plan_and_again_at_its_turn() {
    let (t, _operator) = alone().await;
    t.accounts().await;
    let weighted = |n: usize| {
        annotated(
            hook("pre-install", job(&format!("step-{n}"), "1")),
            "helm.sh/hook-weight",
            &n.to_string(),
        )
    };
    let waves = (1..=24).map(|n| in_wave(n, at(1, &format!("item-{n}"))));
    t.apply(inline("shop", &(0..8).map(weighted).chain(waves).collect::<Vec<_>>(), json!({})))
        .await;
    for n in 0..8 {
        end_job(&t, &format!("step-{n}"), "Complete").await;
    }
    t.wait(SHOP, "Ready").await;
    // The first of the 32 once and the others twice, and the next in line once more for each plan in which it goes on waiting.
    let dry_runs = count(&work(&t, 0).await, "dry-run");
    assert!((63..=96).contains(&dry_runs), "{dry_runs}");
    t.finish().await;
}

#[tokio::test]
async fn a_later_wave_is_written_as_it_stands_at_its_turn() {
    let t = scenario().await;
    let waves =
        [in_wave(1, job("first", "1")), in_wave(2, at(1, "second")), in_wave(3, at(1, "third"))];
    t.apply(inline("shop", &waves, json!({}))).await;
    t.wait_until("Job/first", |_| true).await;
    t.apply(at(7, "third")).await;
    end_job(&t, "first", "Complete").await;
    let waiting = t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
    assert_mentions(message(&waiting, "Stalled"), &["ConfigMap", "third", "exists already"]);
    assert_eq!(version(&t, "third").await, Some(7));
    t.finish().await;
}

#[tokio::test]
async fn applications_in_many_namespaces_share_their_watches_and_lists() {
    const APPS: usize = 24;
    let (t, operator) = alone().await;
    all_rights(&t).await;
    let name = |app: usize| format!("{}-{app}", t.ns);
    let bundle = |app| {
        inline(
            &format!("app-{app}"),
            &["a", "b"].map(|it| within(&name(app), at(1, it))),
            json!({}),
        )
    };
    let reads = async |from: usize| {
        let mut requests = t.audit().await.split_off(from);
        requests.retain(|it| {
            it.by_operator() && it.resource == "configmaps" && ["get", "list"].contains(&&*it.verb)
        });
        requests.len()
    };
    for app in 0..APPS {
        t.apply(namespace(&name(app))).await;
    }
    t.apply(within(&name(APPS - 1), at(5, "a"))).await;
    for app in 0..APPS - 1 {
        t.apply(bundle(app)).await;
        t.wait(format!("Bundle/app-{app}"), "Ready").await;
    }
    // Seven namespaces get a list and two reads each, and all others share one list.
    assert_eq!(reads(0).await, 7 * 3 + 1);
    let created = t.wait_event("Bundle/app-9", "Created").await;
    assert_eq!(created["message"], format!("Created ConfigMap {0}/a, ConfigMap {0}/b", name(9)));

    // What was presumed absent and exists is not overwritten.
    t.apply(bundle(APPS - 1)).await;
    t.wait(format!("Bundle/app-{}", APPS - 1), "Stalled=True/ApprovalRequired").await;

    operator.terminate().await;
    let drifting = [3, 20].map(|app| t.in_namespace(&name(app)));
    drifting[0].patch("ConfigMap/a", json!({"data": {"version": "2"}})).await;
    let from = t.audit().await.len();
    let _operator = t.operator("--controllers object").await;
    drifting[0].wait_until("ConfigMap/a", |it| it["data"]["version"] == "1").await;
    drifting[1].delete("ConfigMap/b").await;
    drifting[1].wait_until("ConfigMap/b", |_| true).await;
    assert!(reads(from).await < 2 * APPS - 10);
    t.finish().await;
}

#[tokio::test]
async fn a_workloads_status_comes_with_its_watch_and_its_drift_is_still_repaired() {
    let (t, _operator) = alone().await;
    t.accounts().await;
    let (labels, container) = (json!({"app": "web"}), json!({"name": "web", "image": "web:1"}));
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
    push(&t, "--wait", &[web], 0).await;
    t.settle(SHOP).await;

    let from = t.audit().await.len();
    for _ in 0..4 {
        t.patch("Deployment/web", json!({"spec": {"replicas": 3}})).await;
        t.wait_until("Deployment/web", |it| it["spec"]["replicas"] == 0).await;
        t.wait(SHOP, "Ready").await;
    }
    // A write that meets a status update reads the Deployment again, and so does a check for stuck Pods.
    let requests = t.audit().await.split_off(from);
    let first = requests
        .iter()
        .find(|it| it.by_operator() && it.verb != "watch" && it.resource == "deployments");
    assert!(first.is_some_and(|it| it.dry_run), "{first:?}");
    t.finish().await;
}
