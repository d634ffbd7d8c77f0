//! One run, in whatever order the input is.

use super::*;
use crate::plan::{free_form, install_widgets, widget, widget_crd};

#[tokio::test]
async fn an_application_is_installed_in_one_run_from_its_input_upside_down() {
    let t = Scenario::bare().await;
    let (ns, group) = (format!("{}-app", t.ns), format!("{}.example.com", t.ns));
    // Nothing answers it, so a Widget that came after it would be refused.
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": ns},
        "webhooks": [{
            "name": group, "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": ns, "name": "absent"}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE"]}],
        }],
    });
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"},
        "spec": {"serviceAccountName": "probe", "containers": [{"name": "probe", "image": "probe:1"}]},
    });
    let account = |name| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}, "imagePullSecrets": [{"name": "pull"}]});
    let inside =
        [widget(&t, "first", json!({"size": 1})), pod, account("probe"), account("default")];
    let mut input = vec![webhook.clone()];
    input.extend(inside.map(|it| within(&ns, it)));
    input.extend([widget_crd(&t, free_form()), namespace(&ns)]);

    save_plan(&t, "", &input).await;
    let report = apply(&t, "--plan plan.json", &input, 0).await;
    assert!(results(&report).iter().all(|it| it.starts_with("done create")), "{report:#}");
    t.chary("plan -f -").stdin(list(&input)).await.expect(0);
    t.delete(address(&webhook)).await;
}

#[tokio::test]
async fn the_plan_warns_where_kubectl_would_fail_on_the_order() {
    let t = Scenario::bare().await;
    let new = |suffix| format!("{}-{suffix}", t.ns);
    let content = |suffix| within(&new(suffix), config_map("settings", json!({})));
    for (input, fails_on) in [
        ([namespace(&new("a")), content("a")], None),
        ([content("b"), namespace(&new("b"))], Some("ConfigMap")),
        ([widget_crd(&t, free_form()), widget(&t, "first", json!({}))], Some("Widget")),
    ] {
        let warnings = t.chary("plan -f -").stdin(list(&input)).await.expect(1).stderr;
        match fails_on {
            Some(kind) => {
                assert_mentions(warnings, &[&format!("`kubectl apply` would fail on {kind}")])
            }
            None => assert_eq!(warnings, ""),
        }
        let applied =
            t.kubectl("apply --server-side --validate=false -f -").stdin(list(&input)).await;
        assert_eq!(applied.code != 0, fails_on.is_some(), "{}", applied.stderr);
    }
}

#[tokio::test]
async fn what_could_not_be_validated_is_dry_run_before_its_stage_begins() {
    let t = Scenario::bare().await;
    let ns = format!("{}-app", t.ns);
    let workloads =
        [deployment("sound"), with_image(deployment("web"), "")].map(|it| within(&ns, it));
    let report = apply(&t, "--yes", &[&[namespace(&ns)], &workloads[..]].concat(), 2).await;
    let created = format!("done create {ns}");
    assert_eq!(results(&report), [&created, "notStarted create sound", "failed create web"]);
    assert_eq!(t.in_namespace(&ns).list("Deployment").await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_resource_may_use_a_field_that_its_crd_gains_in_the_same_run() {
    let t = Scenario::bare().await;
    let version = |spec: Value| {
        let fields =
            spec.as_object().unwrap().keys().map(|name| (name, json!({"type": "integer"})));
        let schema = json!({"type": "object", "properties": fields.collect::<Value>()});
        [widget(&t, "first", spec), widget_crd(&t, schema)]
    };
    let [old, crd] = version(json!({"size": 1}));
    install_widgets(&t, crd).await;
    apply(&t, "--yes", &[old], 0).await;
    let next = version(json!({"size": 2, "weight": 3}));
    assert_eq!(named(&save_plan(&t, "", &next).await, "first")["validated"], false);
    apply(&t, "--plan plan.json", &next, 0).await;
    assert_eq!(t.get(address(&next[0])).await["spec"], next[0]["spec"]);
}

#[tokio::test]
async fn hooks_for_tests_rollbacks_and_deletions_are_left_out_and_not_pruned() {
    let t = Scenario::bare().await;
    let hook = |name, hook| crate::bundle::annotated(job(name, "a:1"), "helm.sh/hook", hook);
    let input = [
        hook("both", "pre-delete, Post-Install"),
        hook("check", "test"),
        hook("undo", "pre-rollback"),
        hook("wipe", "pre-delete"),
    ];
    t.apply(input[1].clone()).await;
    t.file("base.json", list(&input).to_string());
    let output = t.chary("apply -f - --base base.json --yes").stdin(list(&input)).await.expect(0);
    assert_mentions(
        output.stderr,
        &["/check is left out", "/undo is left out", "/wipe is left out"],
    );
    let jobs = t.list("Job").await;
    let names: Vec<_> = jobs.iter().map(|it| text(&it["metadata"]["name"])).collect();
    assert_eq!(names, ["both", "check"]);
}
