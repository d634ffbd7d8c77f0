//! Stages, waves, hooks and Jobs.

use super::*;
use crate::object::object;
use crate::plan::{free_form, widget, widget_crd};

#[tokio::test]
async fn a_missing_right_shows_in_the_plan_even_for_a_kind_that_is_not_served_yet() {
    let t = Scenario::shared().await;
    let (crd, first) = (widget_crd(&t, free_form()), widget(&t, "first", json!({})));
    grant(&t, &[crd.clone(), at(1, "old")]).await;
    push(&t, "", &[at(1, "old")], 0).await;
    t.wait(SHOP, "Ready=True").await;

    let next = [first.clone(), crd.clone()];
    assert_mentions(push(&t, "--wait", &next, 2).await.stderr, &["Widget", "cannot get widgets"]);
    assert_eq!((t.find(address(&crd)).await, version(&t, "old").await), (None, Some(1)));
    // The stored revision is enough, and so is the right to prune.
    t.apply(t.chary("rbac --bundle shop").await.expect(0).stdout).await;
    t.wait(SHOP, "Ready=True").await;
    t.get(address(&first)).await;
    assert_eq!(version(&t, "old").await, None);
    assert!(!t.allowed(&t.account_user("chary-manager"), "patch", "configmaps").await);
    t.finish().await;
}

#[tokio::test]
async fn a_replacement_takes_the_annotation_and_always_an_approval() {
    let t = Scenario::shared().await;
    let allowing = |image| annotated(job("migrate", image), "chary.dev/replace", "allow");
    let roles = t.chary("rbac -f -").stdin(allowing("a:1")).await.expect(0);
    t.apply(roles.stdout).await;
    t.apply(object("migrate", job("migrate", "a:1"), json!({}))).await;
    t.wait("Object/migrate", "UpToDate=True").await;
    let uid = async || t.get("Job/migrate").await["metadata"]["uid"].clone();
    let first = uid().await;

    t.apply(object("migrate", job("migrate", "a:2"), json!({}))).await;
    let refused = t.wait("Object/migrate", "Stalled=True/Invalid").await;
    assert_mentions(message(&refused, "Ready"), &["chary.dev/replace: allow"]);
    t.apply(object("migrate", allowing("a:2"), json!({}))).await;
    let held = t.wait("Object/migrate", "Stalled=True/ApprovalRequired").await;
    assert_eq!((pending(&held), uid().await), (vec!["replace migrate".to_owned()], first.clone()));
    t.approve("Object/migrate").await;
    assert_eq!(inventory(&t.wait("Object/migrate", "UpToDate=True").await), ["Created migrate"]);
    assert_ne!(uid().await, first);
    t.finish().await;
}

#[tokio::test]
async fn a_later_wave_waits_for_an_earlier_one_whatever_their_kinds() {
    let t = scenario().await;
    let input = |version| {
        let first = job(&format!("first-{version}"), "a:1");
        [
            annotated(at(version, "switch"), "argocd.argoproj.io/sync-wave", "2"),
            annotated(first, "argocd.argoproj.io/sync-wave", "1"),
            at(version, "plain"),
        ]
    };
    for (now, before) in [(1, None), (2, Some(1))] {
        push(&t, "", &input(now), 0).await;
        t.wait_until(format!("Job/first-{now}"), |_| true).await;
        assert_eq!(t.settle(SHOP).await["status"]["stage"], "Configuration, wave 2");
        assert_eq!((version(&t, "plain").await, version(&t, "switch").await), (Some(now), before));
        end_job(&t, &format!("first-{now}"), "Complete").await;
        t.wait(SHOP, "Ready=True").await;
        assert_eq!(version(&t, "switch").await, Some(now));
    }
    t.finish().await;
}

#[tokio::test]
async fn a_pre_hook_gets_what_it_needs_and_its_failure_leaves_the_rest_untouched() {
    let t = scenario().await;
    push(&t, "", &[at(1, "settings"), at(1, "script"), at(1, "dropped")], 0).await;
    t.wait(SHOP, "Ready=True").await;

    let hook = |manifest| annotated(manifest, "helm.sh/hook", "Pre-Upgrade");
    let next = [
        at(2, "settings"),
        hook(annotated(at(2, "script"), "helm.sh/hook-weight", "-1")),
        at(2, "new"),
        hook(job("migrate", "a:1")),
    ];
    push(&t, "", &next, 0).await;
    end_job(&t, "migrate", "Failed").await;
    failed(&t).await;
    for (name, expected) in [("settings", 1), ("dropped", 1), ("script", 2), ("new", 2)] {
        assert_eq!(version(&t, name).await, Some(expected), "{name}");
    }
    t.finish().await;
}

#[tokio::test]
async fn a_new_namespace_comes_before_every_wave() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let home = format!("{}-new", t.ns);
    let early = annotated(within(&home, at(1, "early")), "chary.dev/wave", "-1");
    push(&t, "--wait", &[early, annotated(namespace(&home), "chary.dev/wave", "3")], 0).await;
    t.kubectl(&format!("get configmap early --namespace {home}")).await.expect(0);
    t.finish().await;
}

#[tokio::test]
async fn a_hooks_pod_is_done_when_it_has_succeeded_and_not_when_it_is_ready() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}").await;
    let spec = job("migrate", "a:1")["spec"]["template"]["spec"].take();
    let pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "migrate"}, "spec": spec});
    push(&t, "", &[annotated(pod, "helm.sh/hook", "pre-install"), job("main", "a:1")], 0).await;
    t.wait_until("Pod/migrate", |_| true).await;
    let ready = json!([{"type": "Ready", "status": "True"}]);
    t.patch_status("Pod/migrate", json!({"status": {"phase": "Running", "conditions": ready}}))
        .await;
    assert_mentions(&t.settle(SHOP).await["status"]["waitingFor"], &["has not succeeded"]);
    assert_eq!(job_names(&t).await, [] as [&str; 0]);
    t.patch_status("Pod/migrate", json!({"status": {"phase": "Succeeded"}})).await;
    t.wait_until("Job/main", |_| true).await;
    t.finish().await;
}

#[tokio::test]
async fn a_prune_waits_for_a_pre_hook_though_nothing_else_changes() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "stays"), at(1, "dropped")], 0).await;
    let backup = annotated(job("backup", "a:1"), "helm.sh/hook", "pre-upgrade");
    push(&t, "", &[at(1, "stays"), backup], 0).await;
    t.wait_until("Job/backup", |_| true).await;
    assert_mentions(&t.settle(SHOP).await["status"]["waitingFor"], &["/backup"]);
    assert_eq!(version(&t, "dropped").await, Some(1));
    end_job(&t, "backup", "Complete").await;
    t.gone("ConfigMap/dropped").await;
    t.finish().await;
}

#[tokio::test]
async fn a_changed_crd_comes_before_its_object_in_an_earlier_wave() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let input = |field: &str| {
        let mut properties = json!({"size": {"type": "integer"}});
        properties[field] = json!({"type": "integer"});
        let crd = widget_crd(&t, json!({"type": "object", "properties": properties}));
        [crd, annotated(widget(&t, "early", json!({field: 1})), "chary.dev/wave", "-1")]
    };
    push(&t, "--wait", &input("size"), 0).await;
    let next = input("weight");
    push(&t, "--wait", &next, 0).await;
    assert_eq!(t.get(address(&next[1])).await["spec"], json!({"weight": 1}));
    t.finish().await;
}

#[tokio::test]
async fn within_a_stage_kinds_go_in_helms_order() {
    let t = scenario().await;
    let named = |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
    let input = [
        crate::plan::service("a-service", json!({"ports": [{"port": 80}]})),
        at(1, "b-settings"),
        named("Secret", "c-secret"),
        named("ServiceAccount", "d-account"),
        named("LimitRange", "e-limits"),
    ];
    push(&t, "--wait", &input, 0).await;
    assert_eq!(
        created_by_bundle(&t).await,
        ["e-limits", "d-account", "c-secret", "b-settings", "a-service"]
    );
    t.finish().await;
}
