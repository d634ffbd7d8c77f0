//! `apply --base` follows the same rule as a Bundle.

use super::*;
use crate::apply::pause::{Pause, Point};

async fn applied(t: &Cluster, base: &[Value]) {
    t.file("base.json", list(base));
    t.file("input.json", at(1, "input"));
    t.chary("apply -f base.json --yes").await.expect(0);
}

const NEXT: &str = "-f input.json --base base.json";

#[tokio::test]
async fn it_deletes_nothing_that_is_marked_or_is_anothers_by_now() {
    let t = scenario().await;
    let mut base =
        ["bundles", "objects", "helms", "argos", "fluxs", "pulumis", "strangers", "plain"]
            .map(|it| at(1, it))
            .to_vec();
    base.push(annotated(at(1, "marked"), "argocd.argoproj.io/sync-options", "Prune=false"));
    applied(&t, &base).await;
    install(&t, &[at(1, "bundles")]).await;
    t.apply(crate::object::object("single", at(1, "objects"), json!({}))).await;
    t.wait("Object/single", "Ready=True").await;
    for (name, manager) in
        [("helms", "helm"), ("argos", "argocd-controller"), ("strangers", "homemade")]
    {
        t.delete(format!("ConfigMap/{name}")).await;
        t.apply_as(manager, at(1, name)).await;
    }
    t.apply_as("pulumi-kubernetes", at(1, "pulumis")).await;
    t.patch(
        "ConfigMap/fluxs",
        json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}}),
    )
    .await;

    let plan = t.chary(&format!("plan {NEXT} -o json")).await.expect(1);
    t.file("plan.json", &plan.stdout);
    assert_eq!(
        (&plan.json()["summary"]["release"], &plan.json()["summary"]["delete"]),
        (&json!(8), &json!(1))
    );
    for _ in 0..2 {
        let output = t.chary(&format!("apply {NEXT} --plan plan.json")).await.expect(0);
        assert_mentions(
            output.stdout,
            &[
                "chary/bundle/",
                "chary/object/",
                "helm manages",
                "Flux manages",
                "only homemade",
                "8 released",
            ],
        );
    }
    for manifest in &base {
        assert_eq!(lives(&t, address(manifest)).await, manifest["metadata"]["name"] != "plain");
    }
    t.finish().await;
}

#[tokio::test]
async fn a_namespace_is_deleted_only_with_what_was_reviewed_and_never_with_another_tools() {
    let t = Scenario::bare().await;
    let app = t.in_namespace(&format!("{}-app", t.ns));
    applied(&t, &[namespace(&app.ns), within(&app.ns, at(1, "own"))]).await;
    app.create(at(1, "seen")).await;
    app.create(at(1, "fleeting")).await;
    let plan = t.chary(&format!("plan {NEXT} -o json")).await.expect(1);
    assert_eq!(named(&plan.json(), &app.ns)["loss"]["count"], 2);
    t.file("plan.json", plan.stdout);

    app.create(claim("unseen")).await;
    let refused = t.chary(&format!("apply {NEXT} --plan plan.json")).await.expect(3);
    assert_mentions(refused.stdout, &["more would be lost", "/unseen"]);
    app.api().purge("PersistentVolumeClaim/unseen").await.unwrap();
    app.apply_as("helm", at(1, "helms")).await;
    assert_eq!(
        named(&t.chary(&format!("plan {NEXT} -o json")).await.json(), &app.ns)["action"],
        "release"
    );

    // Less than was reviewed is no obstacle.
    app.delete("ConfigMap/helms").await;
    app.delete("ConfigMap/fleeting").await;
    t.chary(&format!("apply {NEXT} --plan plan.json")).await.expect(0);
    deleted(&t, format!("Namespace/{}", app.ns)).await;
}

#[tokio::test]
async fn what_came_or_was_marked_while_it_ran_is_not_deleted() {
    let t = Scenario::bare().await;
    let app = t.in_namespace(&format!("{}-app", t.ns));
    applied(&t, &[namespace(&app.ns)]).await;
    let pause = Pause::at(&t, Point::Request, "/configmaps/input", 0).await;
    let output =
        pause.run(&format!("apply {NEXT} --yes"), app.create(at(1, "late"))).await.expect(2);
    assert_mentions(output.stderr, &["would now take more with it", "/late"]);
    assert!(lives(&t, format!("Namespace/{}", app.ns)).await);

    applied(&t, &[at(1, "old")]).await;
    let pause = Pause::at(&t, Point::Request, "/configmaps/old", 0).await;
    let mark = t
        .patch("ConfigMap/old", json!({"metadata": {"annotations": {"chary.dev/prune": "never"}}}));
    assert_ne!(pause.run(&format!("apply {NEXT} --yes"), mark).await.code, 0);
    assert!(lives(&t, "ConfigMap/old").await);
}

#[tokio::test]
async fn a_controller_is_deleted_once_its_resources_finalizer_is_done_also_in_a_k8s_io_group() {
    let t = Scenario::bare().await;
    let group = format!("{}.k8s.io", t.ns);
    let mut crd =
        annotated(widget_crd(&t, free_form()), "api-approved.kubernetes.io", "unapproved, a test");
    (crd["metadata"]["name"], crd["spec"]["group"]) =
        (format!("widgets.{group}").into(), group.as_str().into());
    let mut first = widget(&t, "first", json!({}));
    (first["apiVersion"], first["metadata"]["finalizers"]) =
        (format!("{group}/v1").into(), json!(["example.com/controller"]));
    t.apply(crd).await;
    t.list(format!("Widget.{group}")).await;
    applied(&t, &[first.clone(), crate::plan::deployment("controller"), at(1, "settings")]).await;

    let controller = async {
        deleted(&t, address(&first)).await;
        let is_waiting = |it: &Request| {
            it.verb == "watch"
                && it.namespace == t.ns
                && it.resource == "widgets"
                && it.user == "admin"
        };
        eventually("the wait", async || t.audit().await.iter().any(is_waiting).then_some(())).await;
        assert!(lives(&t, "Deployment/controller").await);
        t.patch(address(&first), json!({"metadata": {"finalizers": null}})).await;
    };
    let (output, ()) =
        tokio::join!(t.chary(&format!("apply {NEXT} --yes")).into_future(), controller);
    assert_mentions(output.expect(0).stdout, &["Applied: 1 created, 0 updated, 3 deleted."]);
    let mut writes = t.audit().await;
    writes.retain(|it| it.namespace == t.ns && it.is_write() && it.user == "admin");
    let position =
        |verb: &str, name: &str| writes.iter().rposition(|it| it.verb == verb && it.name == name);
    assert!(position("patch", "first") < position("delete", "controller"));
}
