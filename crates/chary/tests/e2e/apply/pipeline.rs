//! docs/guides/apply.md, run as it is written, under the roles that it prints.

use super::*;
use crate::plan::{free_form, widget, widget_crd};

#[tokio::test]
async fn the_manuals_pipeline_installs_and_upgrades_under_narrow_rights() {
    let t = Scenario::shared().await;
    t.accounts().await;
    let blocks = code_blocks(&repo("docs/guides/apply.md"), "sh");
    let [plan, merge, roles] = &blocks[..] else { panic!("the manual has {} steps", blocks.len()) };
    let ns = format!("{}-app", t.ns);
    let rbac = "rbac.authorization.k8s.io";
    let version = |number: &str| {
        let role = json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": "reader"},
            "rules": [{"apiGroups": [""], "resources": ["secrets"], "resourceNames": [number], "verbs": ["get"]}],
        });
        let binding = json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "reader"},
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "reader"},
            "subjects": [{"kind": "User", "name": "web"}],
        });
        let inside = [
            binding,
            role,
            widget(&t, "first", json!({"v": number})),
            config_map(number, json!({})),
        ];
        let object = crate::object::object(
            "settings",
            config_map("settings", json!({"v": number})),
            json!({}),
        );
        let rest = [namespace(&ns), widget_crd(&t, free_form()), object];
        [&inside.map(|it| within(&ns, it))[..], &rest].concat()
    };
    let (planner, deployer) = (t.as_account("chary-planner"), t.as_account("chary-deployer"));

    for (base, next) in [(Vec::new(), version("one")), (version("one"), version("two"))] {
        let migration =
            within(&ns, job("migrate", if base.is_empty() { "migrate:1" } else { "migrate:2" }));
        t.file("base/deploy/all.json", list(&base));
        t.file("deploy/all.json", list(&[next, vec![migration]].concat()));
        shell(&t, roles).await;
        // New roles take a moment to reach the authorizer.
        let plans = async || {
            planner.chary("plan -R -f deploy --base base/deploy --replace job/migrate").await.code
                == 1
        };
        eventually("the roles", async || plans().await.then_some(())).await;
        shell(&planner, plan).await;
        // No Pod runs here, so the Job would never be healthy.
        shell(&deployer, &merge.replace("--wait", "")).await;
        t.wait("Object/settings", "Ready=True").await;
    }
    let app = t.in_namespace(&ns);
    assert_eq!(
        (app.find("ConfigMap/one").await, t.get("ConfigMap/settings").await["data"]["v"].clone()),
        (None, json!("two"))
    );

    let stranger = [within(&ns, config_map("stranger", json!({})))];
    assert_eq!(apply(&deployer, "--yes", &stranger, 2).await["result"], "blocked");
    let edit = [within(&ns, config_map("two", json!({"a": "1"})))];
    assert_eq!(apply(&planner, "--yes", &edit, 2).await["result"], "stopped");
    assert_eq!(app.get("ConfigMap/two").await["data"], Value::Null);
    t.delete("Object/settings").await;
    t.finish().await;
}
