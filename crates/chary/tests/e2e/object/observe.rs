//! `Observe`: the diff is exact, and nothing is written.

use super::*;

#[tokio::test]
async fn an_observer_shows_exactly_what_manage_would_change() {
    let t = scenario().await;
    let mut installed =
        deployment("web", 2, json!({"name": "web", "image": "web:1", "args": ["-v"]}));
    installed["metadata"]["labels"] = json!({"left": "alone"});
    t.apply_as("helm", installed).await;
    t.apply(object("web", deployment("web", 2, web()), observing())).await;
    let matched = t.wait("Object/web", "UpToDate=True/ObserveMatched").await;
    assert_eq!(matched["status"]["plan"], Value::Null);

    let container = json!({"name": "web", "image": "web:2", "env": [{"name": "A", "value": "1"}]});
    t.apply(object("web", deployment("web", 3, container), observing())).await;
    let differing = t.wait("Object/web", "UpToDate=False/UpdateRestricted").await;
    let container = "spec.template.spec.containers[name=web]";
    let expected = [
        "replace spec.replicas".into(),
        format!("add {container}.env[name=A]"),
        format!("replace {container}.image"),
    ];
    assert_eq!(changes(&differing), expected);
    let message = message(&differing, "UpToDate");
    assert!(message.starts_with("~ spec.replicas: 2 -> 3 (owned by helm)\n"), "{message}");
    assert!(message.contains("set spec.mode to Manage"), "{message}");

    for field in ["inventory", "claims"] {
        assert_eq!(differing["status"][field], Value::Null);
    }
    assert_eq!(differing["metadata"]["finalizers"], Value::Null);
    assert!(t.writes("Deployment/web").await.is_empty());
    t.finish().await;
}

#[tokio::test]
async fn an_observer_follows_its_target_by_watch_and_never_moves_it() {
    let t = scenario().await;
    t.apply(object("a", config_map("a", json!({"k": "1"})), observing())).await;
    let missing = t.wait("Object/a", "Ready=False/NotFound").await;
    assert_eq!(missing["status"]["plan"]["resources"][0]["action"], "create");
    assert_eq!(changes(&missing), ["add data.k"]);

    t.create(config_map("a", json!({"k": "1"}))).await;
    t.wait("Object/a", "UpToDate=True").await;
    let edited = t.patch("ConfigMap/a", json!({"data": {"k": "2"}})).await;
    let differing = t.wait("Object/a", "UpToDate=False/UpdateRestricted").await;
    assert!(has_condition(&differing, "Ready=True"));

    t.delete("Object/a").await;
    t.gone("Object/a").await;
    assert_eq!(t.get("ConfigMap/a").await, edited);
    t.finish().await;
}

#[tokio::test]
async fn a_huge_diff_is_cut_with_a_count() {
    let t = scenario().await;
    t.create(config_map("big", json!({}))).await;
    let data: Value = (0..500).map(|n| (format!("key-{n:03}"), json!("x".repeat(300)))).collect();
    t.apply(object("big", config_map("big", data), observing())).await;
    let big = t.wait("Object/big", "UpToDate=False").await;
    assert_eq!(
        changes(&big).len() as u64 + big["status"]["plan"]["omitted"].as_u64().unwrap(),
        500
    );
    let message = message(&big, "UpToDate");
    let shown = message.lines().filter(|line| line.starts_with("+ data.key-")).count();
    assert!(
        shown > 0 && message.contains(&format!("\n... and {} more\n", 500 - shown)),
        "{message}"
    );
    t.finish().await;
}

#[tokio::test]
async fn a_secrets_diff_names_keys_and_no_values() {
    let t = scenario().await;
    let (old, new, other) = (t.canary(), t.canary(), t.canary());
    t.kubectl("apply -f -")
        .stdin(secret("s", json!({"password": old})).to_string())
        .await
        .expect(0);
    t.apply(object("s", secret("s", json!({"password": new})), observing())).await;
    let first = t.wait("Object/s", "UpToDate=False").await;
    let change = &first["status"]["plan"]["resources"][0]["changes"][0];
    assert_eq!(
        (&change["path"], &change["after"], &change["sensitive"]),
        (&json!("data.password"), &json!("(sensitive)"), &json!(true))
    );

    // The plans read the same, and an approval of one must not cover the other.
    t.apply(object("s", secret("s", json!({"password": other})), observing())).await;
    assert_ne!(
        t.wait("Object/s", "UpToDate=False").await["status"]["plan"]["id"],
        first["status"]["plan"]["id"]
    );

    t.watch_for("9081726354");
    t.apply(object("s", secret("s", json!({"pin": 9081726354_u64})), observing())).await;
    let invalid = t.wait("Object/s", "Stalled=True/Invalid").await;
    assert!(message(&invalid, "Ready").contains("stringData.pin"));
    t.finish().await;
}

#[tokio::test]
async fn made_up_values_leave_the_plan_id_alone() {
    let t = scenario().await;
    let service = json!({"apiVersion": "v1", "kind": "Service", "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
    let container = json!({"name": "job", "image": "job:1"});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}});
    for (name, manifest) in [("service", service), ("job", job)] {
        t.apply(object(name, manifest, observing())).await;
        let first = t.wait(format!("Object/{name}"), "UpToDate=False/UpdateRestricted").await;
        // What the server makes up for a Job is its own bookkeeping, which a plan leaves out.
        let plan = first["status"]["plan"].to_string();
        assert_eq!(
            (plan.contains("(assigned on apply)"), plan.contains("controller-uid")),
            (name == "service", false)
        );
        assert_eq!(
            t.settle(format!("Object/{name}")).await["status"]["plan"],
            first["status"]["plan"]
        );
    }
    t.finish().await;
}

#[tokio::test]
async fn a_change_that_the_target_would_refuse_stalls_only_who_may_make_it() {
    let t = scenario().await;
    let frozen = |value| {
        let mut manifest = config_map("a", json!({"k": value}));
        manifest["immutable"] = true.into();
        manifest
    };
    t.create(frozen("live")).await;
    for mode in ["Observe", "CreateOnly"] {
        t.apply(object("a", frozen("wanted"), json!({"mode": mode}))).await;
        let ready = t.wait("Object/a", "Ready=True").await;
        assert!(has_condition(&ready, "UpToDate=False/UpdateFailed"), "{ready:#}");
        assert!(message(&ready, "UpToDate").contains("immutable"));
    }
    t.apply(object("a", frozen("wanted"), managing())).await;
    t.wait("Object/a", "Stalled=True/Invalid").await;
    t.finish().await;
}
