//! The health checks of examples/gitops, in real interpreters, on statuses that the operator wrote.

use mlua::{Lua, LuaOptions, LuaSerdeExt, StdLib};

use super::*;

fn example(name: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(repo("examples/gitops").join(name)).unwrap())
        .unwrap()
}

/// Argo CD gives a script Lua 5.1 without most of its library.
fn for_argo(resource: &Value) -> String {
    let settings = example("argocd-cm.yaml");
    let checks: Value =
        serde_saphyr::from_str(text(&settings["data"]["resource.customizations"])).unwrap();
    let lua = Lua::new_with(StdLib::NONE, LuaOptions::default()).unwrap();
    lua.globals().set("obj", lua.to_value(resource).unwrap()).unwrap();
    lua.load(text(&checks["chary.dev/*"]["health.lua"]))
        .eval::<mlua::Table>()
        .unwrap()
        .get("status")
        .unwrap()
}

/// In Flux's order: the generation, `failed`, and `current`.
fn for_flux(resource: &Value) -> &'static str {
    let checks = example("flux-kustomization.yaml");
    let check = items(&checks["spec"]["healthCheckExprs"])
        .iter()
        .find(|it| it["kind"] == resource["kind"])
        .unwrap();
    let holds = |name: &&str| {
        let mut context = cel::Context::default();
        context.add_variable("status", &resource["status"]).unwrap();
        cel::Program::compile(text(&check[*name])).unwrap().execute(&context).unwrap()
            == true.into()
    };
    let is_seen = resource["status"]["observedGeneration"] == resource["metadata"]["generation"];
    ["failed", "current"].into_iter().find(holds).filter(|_| is_seen).unwrap_or("in progress")
}

#[tokio::test]
async fn nothing_that_waits_for_a_person_holds_a_worker_or_the_commit_that_would_end_it() {
    let t = scenario().await;
    t.apply_as("helm", config_map("theirs", json!({"a": "1"}))).await;
    let settings = |name| config_map(name, json!({"a": "2"}));
    for (name, manifest, spec, state, expected) in [
        ("ready", settings("a"), json!({}), "Ready=True", ("Healthy", "current")),
        (
            "waiting",
            settings("b"),
            json!({"approval": "Required"}),
            "Stalled=True",
            ("Suspended", "failed"),
        ),
        (
            "observing",
            settings("theirs"),
            json!({"mode": "Observe"}),
            "Ready=True",
            ("Healthy", "current"),
        ),
        ("paused", settings("c"), json!({"suspend": true}), "Stalled=True", ("Healthy", "current")),
        (
            "rolling",
            crate::apply::job("d", "d:1"),
            json!({}),
            "Reconciling=True",
            ("Progressing", "in progress"),
        ),
        ("broken", crate::apply::job("e", ""), json!({}), "Stalled=True", ("Degraded", "failed")),
    ] {
        let unseen = t.create(object(name, manifest, spec)).await;
        assert_eq!((&*for_argo(&unseen), for_flux(&unseen)), ("Progressing", "in progress"));
        let seen = t.wait(address(&unseen), state).await;
        assert_eq!((&*for_argo(&seen), for_flux(&seen)), expected, "{name}");
    }
    assert_eq!(for_argo(&t.list("PlanRecord").await[0]), "Healthy");
    t.finish().await;
}

#[test]
fn flux_has_a_check_for_every_kind_that_people_write_and_chary_reports_on() {
    let checks = example("flux-kustomization.yaml");
    let has_check = |kind: &String| {
        items(&checks["spec"]["healthCheckExprs"]).iter().any(|it| it["kind"] == *kind)
    };
    let mut kinds: Vec<_> = chary_api::crds().into_iter().map(|crd| crd.spec.names.kind).collect();
    kinds.retain(|kind| !has_check(kind));
    assert_eq!(kinds, ["BoundSchema", "PlanRecord", "ApprovalPolicy"]);
}

#[tokio::test]
async fn argo_is_known_by_the_instance_label_only_where_it_holds_that() {
    let t = scenario().await;
    for (name, installer) in [("tracked", "argocd-controller"), ("charted", "helm")] {
        let mut manifest = config_map(name, json!({"a": "1"}));
        manifest["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "shop"});
        t.apply_as(installer, manifest.clone()).await;
        let steps = t.chary(&format!("adopt configmap/{name}")).await.expect(0).stderr;
        let own = address(&t.apply(object(name, manifest, json!({}))).await);
        t.wait(&own, "Ready=True").await;
        let is_argos = has_condition(&t.settle(&own).await, "PreviousOwner=True/ArgoCD");
        assert_eq!(
            [is_argos, steps.contains("Argo CD's application shop")],
            [name == "tracked"; 2]
        );

        t.file("steps", steps);
        shell(&t, "grep '^  kubectl' steps | sh -e").await;
        t.wait_until(&own, |it| condition(it, "PreviousOwner").is_null()).await;
        assert_eq!(
            t.get(format!("ConfigMap/{name}")).await["metadata"]["labels"]["app.kubernetes.io/instance"],
            "shop"
        );
    }
    t.finish().await;
}
