//! A reviewer's questions: where a plan goes, what restarts, and who gains what.

use super::*;
use crate::bundle::{push, scenario};

const RBAC: &str = "rbac.authorization.k8s.io";

async fn shown(t: &Cluster, flags: &str, manifests: &[Value], code: i32) -> String {
    t.chary(&format!("plan -f - {flags}")).stdin(list(manifests)).await.expect(code).stdout
}

fn role(verbs: &[&str]) -> Value {
    json!({
        "apiVersion": format!("{RBAC}/v1"), "kind": "Role", "metadata": {"name": "reader"},
        "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}],
    })
}

fn binding(user: &str) -> Value {
    json!({
        "apiVersion": format!("{RBAC}/v1"), "kind": "RoleBinding", "metadata": {"name": user},
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": user}],
    })
}

fn pod_spec(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]
}

#[tokio::test]
async fn every_format_of_every_command_names_the_cluster() {
    let t = scenario().await;
    let manifests = [config_map("a", json!({}))];
    let server = plan(&t, "", list(&manifests), 1).await["cluster"]["server"].take();
    push(&t, "--wait --approval Required", &manifests, 1).await;
    let id = t.get("Bundle/shop").await["status"]["plan"]["id"].take();
    let commands = [
        ("plan -f -", 1),
        ("plan --bundle shop -f -", 1),
        ("diff bundle/shop", 1),
        (&format!("history bundle/shop --id {}", text(&id)), 0),
    ];
    for (command, code) in commands {
        for format in ["text", "markdown", "html", "json"] {
            let output = t.chary(&format!("{command} -o {format}")).stdin(list(&manifests)).await;
            assert_mentions(output.expect(code).stdout, &[text(&server)]);
        }
    }
    for command in ["apply --yes -f -", "bundle delete shop --yes"] {
        let output = t.chary(command).stdin(config_map("b", json!({}))).await.expect(0);
        assert_mentions(output.stdout, &["Cluster: ", text(&server)]);
    }
    t.finish().await;
}

#[tokio::test]
async fn a_wider_role_names_who_gains_it_or_that_this_is_unknown() {
    let t = Scenario::bare().await;
    t.apply(vec![role(&["get"]), binding("stored")]).await;
    let wider = [role(&["get", "delete"]), binding("coming")];
    assert_mentions(shown(&t, "", &wider, 1).await, &["that goes to User coming, User stored"]);

    let mut rights = role(&["get", "delete"]);
    rights["metadata"]["name"] = "editor".into();
    rights["rules"].as_array_mut().unwrap().push(
        json!({"apiGroups": [RBAC], "resources": ["roles"], "verbs": ["get", "list", "patch"]}),
    );
    let mut given = binding("editor");
    given["roleRef"]["name"] = "editor".into();
    t.apply(vec![rights, given]).await;
    let plans = async || {
        Some(t.chary("plan -f - --as editor").stdin(&wider[0]).await).filter(|it| it.code == 1)
    };
    assert_mentions(
        eventually("the role", plans).await.stdout,
        &["who has it could not be looked up", "RoleBindings"],
    );
    t.finish().await;
}

#[tokio::test]
async fn a_pods_new_privileges_widen_access_and_a_custom_resources_image_restarts_pods() {
    let t = Scenario::bare().await;
    install_widgets(&t, widget_crd(&t, free_form())).await;
    let before = [
        deployment("web"),
        widget(&t, "db", json!({"image": "db:1"})),
        widget(&t, "plain", json!({"size": 1})),
    ];
    t.chary("apply --yes -f -").stdin(list(&before)).await.expect(0);
    let mut web = deployment("web");
    (pod_spec(&mut web)["hostNetwork"], pod_spec(&mut web)["serviceAccountName"]) =
        (json!(true), json!("admin"));
    pod_spec(&mut web)["containers"][0]["securityContext"] = json!({"privileged": true});
    let after =
        [web, widget(&t, "db", json!({"image": "db:2"})), widget(&t, "plain", json!({"size": 2}))];
    assert_mentions(
        shown(&t, "", &after, 1).await,
        &[
            "share the host's network",
            "ServiceAccount admin, and no longer as default",
            "web is privileged",
            "will probably restart Pods",
        ],
    );
    let json = plan(&t, "", list(&after), 1).await;
    let effects = ["web", "db", "plain"].map(|name| named(&json, name)["effects"].clone());
    assert_eq!(effects, [json!(["widensAccess"]), json!(["restartsPods"]), json!([])]);
    t.finish().await;
}

#[tokio::test]
async fn a_new_workload_shows_what_it_runs_and_none_of_the_servers_own_values() {
    let t = scenario().await;
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "tool:3", "command": ["migrate", "--all"]}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": {"spec": pod}}});
    let crowd: Vec<_> =
        (0..100).map(|n| config_map(&format!("c{n}"), json!({"n": n.to_string()}))).collect();
    push(&t, "--wait --approval Required", std::slice::from_ref(&job), 1).await;
    let small = t.chary("diff bundle/shop").await.expect(1).stdout;
    assert!(!small.contains("folded"), "{small}");
    for text in [small, shown(&t, "", &[crowd, vec![job]].concat(), 1).await] {
        assert_mentions(&text, &["image: tool:3", "command: migrate --all"]);
        assert!(!text.contains("backoffLimit") && !text.contains("controller-uid"), "{text}");
    }

    let mut daemon = deployment("agent");
    daemon["kind"] = "DaemonSet".into();
    daemon["spec"].as_object_mut().unwrap().remove("paused");
    t.chary("apply --yes -f -").stdin(&daemon).await.expect(0);
    pod_spec(&mut daemon)["containers"][0]["image"] = "web:2".into();
    let text = shown(&t, "", &[daemon], 1).await;
    assert!(text.contains("web:2") && !text.contains("template.generation"), "{text}");
    t.finish().await;
}

#[tokio::test]
async fn a_bundles_plan_lists_added_fields_shows_a_refused_change_and_explains_a_release() {
    let t = scenario().await;
    let mut frozen = config_map("frozen", json!({"a": "old"}));
    frozen["immutable"] = true.into();
    let kept = crate::bundle::annotated(config_map("kept", json!({})), "chary.dev/prune", "never");
    push(&t, "--wait", &[config_map("open", json!({})), frozen.clone(), kept], 0).await;
    t.kubectl(r#"patch configmap open -p {"data":{"debug":"on"}}"#).await.expect(0);

    frozen["data"]["a"] = "new".into();
    let next = [config_map("open", json!({})), frozen];
    assert_mentions(
        shown(&t, "--bundle shop", &next, 2).await,
        &[
            "/open: data.debug",
            "immutable",
            r#"data.a: "old" -> "new""#,
            "release, stays in the cluster, no longer managed",
        ],
    );
    assert_mentions(shown(&t, "", &next, 2).await, &["immutable", r#"data.a: "old" -> "new""#]);
    t.finish().await;
}

#[tokio::test]
async fn a_refused_secret_stays_masked_and_a_refused_null_names_the_way_out() {
    let t = scenario().await;
    let (old, new) = (t.canary(), t.canary());
    let frozen = |value: &str| {
        let mut it = secret("login", "stringData", json!({"password": value}));
        it["immutable"] = true.into();
        it
    };
    t.apply(frozen(&old)).await;
    install_widgets(&t, widget_crd(&t, json!({"type": "object", "properties": {"tags": {"type": "array", "items": {"type": "string"}}}}))).await;
    for flags in ["", "--bundle shop"] {
        let text = shown(
            &t,
            &format!("{flags} --full"),
            &[frozen(&new), widget(&t, "w", json!({"tags": null}))],
            2,
        )
        .await;
        assert_mentions(&text, &[".password: (sensitive)", "cannot be null: leave it out"]);
        assert!(!text.contains(&old) && !text.contains(&new));
    }
    t.finish().await;
}
