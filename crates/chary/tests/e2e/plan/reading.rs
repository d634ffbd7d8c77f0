//! A large upgrade, as a person reads it.

use super::*;
use crate::object::object;

const APPS: usize = 12;

/// Over 100 resources. From 1 to 2 every label changes, and so does every description of a CRD.
fn application(t: &Cluster, version: usize) -> Vec<Value> {
    let field = |n| {
        (format!("field{n}"), json!({"type": "string", "description": format!("As of {version}.")}))
    };
    let fields: Value = (0..400 + 1 - version).map(field).collect();
    let mut all = vec![widget_crd(t, json!({"type": "object", "properties": fields}))];
    for app in 0..APPS {
        let mut workload = deployment(&format!("app{app}"));
        (workload["spec"]["paused"], workload["spec"]["replicas"]) =
            (json!(app > 0), json!(usize::from(app == 0)));
        workload["spec"]["template"]["spec"]["containers"][0]["image"] =
            format!("example.com/app{app}:{version}").into();
        let panels: Value = (0..200).map(|n| json!({"id": n, "size": version * app})).collect();
        all.extend([
            workload,
            config_map(&format!("board{app}"), json!({"board.json": panels.to_string()})),
        ]);
        all.extend((0..7).map(|n| config_map(&format!("plain{app}-{n}"), json!({}))));
    }
    let verbs = &["get", "delete"][..version];
    all.push(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "reader"},
        "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": verbs}],
    }));
    all.iter_mut().for_each(|it| {
        it["metadata"]["labels"]["app.kubernetes.io/version"] = format!("v{version}").into()
    });
    all
}

/// Installs version 1, and returns the arguments that plan version 2, which has `extra` too.
pub(super) async fn upgrade(t: &Cluster, extra: Value) -> &'static str {
    let mut old = application(t, 1);
    old.push(config_map("retired", json!({})));
    t.file("old.json", list(&old));
    t.file("new.json", list(&[application(t, 2), vec![extra]].concat()));
    t.chary("apply --yes -f old.json").await.expect(0);
    t.wait(address(&old[0]), "Established").await;
    t.create(widget(t, "stored", json!({"field399": "kept"}))).await;
    "plan -f new.json --base old.json"
}

#[tokio::test]
async fn an_upgrade_of_everything_reads_in_a_minute_and_loses_nothing() {
    let t = Scenario::bare().await;
    let arguments = upgrade(&t, config_map("added", json!({}))).await;
    let output = async |flags: &str| t.chary(&format!("{arguments} {flags}")).await.expect(1);

    let (text, markdown) = (output("").await.stdout, output("-o markdown").await.stdout);
    assert!(text.lines().count() <= 300 && markdown.len() <= 64_000, "{text}");
    for shown in [&text, &markdown] {
        let in_order = [
            "losesData: v1 spec.field399",
            "/retired",
            "allows delete on secrets",
            "its Pod template changes",
            "New images",
            "Shared by 110 resources",
            "/board1",
        ];
        let places: Vec<_> = in_order.iter().map(|it| shown.find(it).expect(it)).collect();
        assert!(places[..6].is_sorted() && places[0] < places[6], "{shown}");
        (0..APPS)
            .for_each(|app| assert_mentions(shown, &[&format!("example.com/app{app}:2 (was 1")]));
        assert_eq!(shown.matches(r#""v1" -> "v2""#).count(), 1);
        assert_mentions(shown, &["401 changes folded", r#""size": 11"#, "lines folded", "--full"]);
        assert!(!shown.contains("As of"));
    }

    let full = output("--full").await.stdout;
    assert_eq!(
        (full.matches(r#""v1" -> "v2""#).count(), full.matches("As of 2.").count()),
        (110, 399)
    );
    assert!(!full.contains("folded") && !full.contains("characters cut"));

    let json = output("-o json").await.json();
    assert_eq!(
        items(&named(&json, &format!("widgets.{}.example.com", t.ns))["changes"]).len(),
        402
    );
    for (name, effects) in [
        ("app0", json!(["restartsPods"])),
        ("app1", json!([])),
        ("reader", json!(["widensAccess"])),
    ] {
        assert_eq!(named(&json, name)["effects"], effects);
    }
    let unlabelled =
        output(r#"-o json --ignore **.labels["app.kubernetes.io/version"]"#).await.json();
    assert_eq!(unlabelled["summary"]["unchanged"], 7 * APPS + 1);
    t.finish().await;
}

#[tokio::test]
async fn a_pending_plan_has_its_effects_in_every_format() {
    let t = Scenario::shared().await;
    t.accounts().await;
    let exposed = service("web", json!({"type": "NodePort", "ports": [{"port": 80}]}));
    // An observer's plan is in its status alone, and one that waits for approval has a record.
    for (name, field, value) in [("observed", "mode", "Observe"), ("held", "approval", "Required")]
    {
        t.apply(object(
            name,
            exposed.clone(),
            json!({field: value, "serviceAccountName": "chary-manager"}),
        ))
        .await;
        t.wait(format!("Object/{name}"), "UpToDate=False").await;
        let diff =
            async |format| t.chary(&format!("diff object/{name} -o {format}")).await.expect(1);
        assert_eq!(diff("json").await.json()["resources"][0]["effects"], json!(["widensAccess"]));
        assert_mentions(diff("text").await.stdout, &["(create, widensAccess)"]);
        assert_mentions(
            diff("html").await.stdout,
            &["<!DOCTYPE html>", "effect=widensAccess", "spec.type"],
        );
    }
    t.finish().await;
}
