//! What stays, and what no longer does.

use super::*;

const ARGO: &str = "argocd.argoproj.io/sync-options";

fn marked(suffix: &str) -> Vec<Value> {
    let named = |name: &str| at(1, &format!("{name}-{suffix}"));
    let mut labelled = named("flux-label");
    labelled["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/prune": "disabled"});
    vec![
        annotated(named("helm"), "helm.sh/resource-policy", "KEEP"),
        annotated(named("prune"), ARGO, "ServerSideApply=true,Prune=false"),
        annotated(named("delete"), ARGO, "Delete=false"),
        annotated(named("flux"), "kustomize.toolkit.fluxcd.io/prune", "disabled"),
        labelled,
    ]
}

#[tokio::test]
async fn every_tools_mark_is_honoured_in_a_prune_and_in_a_deletion() {
    let t = scenario().await;
    let confirmed = |name| annotated(at(1, name), ARGO, "Prune=confirm");
    let later = [marked("b"), vec![confirmed("confirm-b")]].concat();
    install(&t, &[marked("a"), later.clone(), vec![confirmed("confirm-a")]].concat()).await;
    install(&t, &[later.clone(), vec![confirmed("confirm-a")]].concat()).await;
    assert_eq!(pending(&held(&t, &later).await), ["delete confirm-a"]);
    t.approve(SHOP).await;
    t.gone("ConfigMap/confirm-a").await;
    t.delete(SHOP).await;
    t.gone(SHOP).await;
    for manifest in marked("a").iter().chain(&later) {
        assert!(lives(&t, address(manifest)).await, "{manifest}");
    }
    t.finish().await;
}

#[tokio::test]
async fn a_namespace_stays_for_what_is_marked_to_stay_in_it_even_after_its_release() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let app = format!("{}-app", t.ns);
    let kept = within(&app, annotated(at(1, "kept"), "chary.dev/prune", "never"));
    install(&t, &[at(1, "stays"), namespace(&app), kept]).await;
    install(&t, &[at(1, "stays"), namespace(&app)]).await;
    install(&t, &[at(1, "stays")]).await;
    assert!(lives(&t, format!("Namespace/{app}")).await);
    t.finish().await;
}

#[tokio::test]
async fn what_is_only_marked_to_be_skipped_is_neither_written_nor_pruned() {
    let t = scenario().await;
    let skipped = |name| annotated(at(2, name), "argocd.argoproj.io/hook", "Skip");
    install(&t, &[at(1, "a"), at(1, "stays")]).await;
    let next = [skipped("a"), at(1, "stays"), skipped("never-made")];
    assert_eq!(named(&preview(&t, &next).await, "a")["action"], "release");
    install(&t, &next).await;
    assert_eq!(t.get("ConfigMap/a").await["data"]["version"], "1");
    assert_eq!(t.find("ConfigMap/never-made").await, None);

    t.apply(inline("other", &[at(1, "b"), at(1, "c")], json!({}))).await;
    t.wait("Bundle/other", "Ready=True").await;
    t.apply(inline("other", &[skipped("b"), at(1, "c")], json!({}))).await;
    t.wait("Bundle/other", "Ready=True").await;
    assert_eq!(t.get("ConfigMap/b").await["data"]["version"], "1");
    t.finish().await;
}

#[tokio::test]
async fn what_was_adopted_and_is_dropped_goes_by_approval_under_the_roles_of_rbac() {
    let t = Scenario::shared().await;
    let both = [at(1, "public"), at(1, "stays")];
    t.apply(both.to_vec()).await;
    grant(&t, &both).await;
    install(&t, &both).await;
    grant(&t, &both).await;
    let waiting = held(&t, &both[1..]).await;
    assert_eq!(pending(&waiting), ["delete public"]);
    assert_mentions(message(&waiting, "Stalled"), &["adopted it"]);
    t.approve(SHOP).await;
    t.gone("ConfigMap/public").await;
    t.finish().await;
}

#[tokio::test]
async fn the_marks_that_retired_flux_or_argo_cd_do_not_keep_what_a_revision_drops() {
    let t = scenario().await;
    let labelled = |name, key: &str| {
        let mut manifest = at(1, name);
        manifest["metadata"]["labels"] =
            json!({key: "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"});
        manifest
    };
    t.apply(labelled("fluxs", "kustomize.toolkit.fluxcd.io/name")).await;
    t.apply(annotated(at(1, "argos"), "argocd.argoproj.io/tracking-id", "apps:/ConfigMap:a/argos"))
        .await;
    let notes = t.chary("bundle adopt shop configmap/fluxs configmap/argos").await.expect(0).stderr;
    t.patch(SHOP, json!({"spec": {"mode": "Manage"}})).await;
    t.wait(SHOP, "UpToDate=True").await;
    let steps: Vec<_> = notes.lines().filter(|it| it.starts_with("  kubectl")).collect();
    shell(&t, &steps.join("\n")).await;
    assert_mentions(t.get("ConfigMap/argos").await, &["Prune=false"]);

    assert_eq!(pending(&held(&t, &[at(1, "new")]).await)[..2], ["delete argos", "delete fluxs"]);
    t.finish().await;
}
