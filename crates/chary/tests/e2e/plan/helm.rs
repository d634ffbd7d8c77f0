//! `--helm-release`, against what `helm upgrade` then does.

use super::*;

fn annotated(mut manifest: Value, key: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][key] = value.into();
    manifest
}

fn chart(t: &Cluster, resources: &[Value]) {
    t.file("chart/Chart.yaml", json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0"}));
    let documents: Vec<_> = resources.iter().map(Value::to_string).collect();
    t.file("chart/templates/all.yaml", documents.join("\n---\n"));
}

async fn plan_release(t: &Cluster, code: i32) -> Output {
    let rendered = t.helm("template shop ./chart --is-upgrade").await.expect(0).stdout;
    t.chary("plan -f - --helm-release shop -o json").stdin(rendered).await.expect(code)
}

#[tokio::test]
async fn the_plan_is_what_the_upgrade_leaves_with_either_of_helms_methods() {
    let t = Scenario::bare().await;
    for method in ["true", "false"] {
        let t = t.new_namespace(method).await;
        let (mut old, mut new) = (deployment("web"), deployment("web"));
        old["spec"]["template"]["spec"]["containers"][0]["env"] =
            json!([{"name": "DEBUG", "value": "1"}]);
        new["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2".into();
        let same = service("same", json!({"ports": [{"port": 80}]}));
        let kept = annotated(config_map("kept", json!({})), "helm.sh/resource-policy", "keep");
        chart(
            &t,
            &[
                old,
                same.clone(),
                kept,
                config_map("conf", json!({"a": "1", "b": "1"})),
                config_map("dropped", json!({})),
            ],
        );
        t.helm(&format!("install shop ./chart --server-side={method}")).await.expect(0);
        plan_release(&t, 0).await;

        t.patch("ConfigMap/conf", json!({"data": {"hand": "1"}})).await;
        let hook = annotated(config_map("hook", json!({})), "helm.sh/hook", "pre-upgrade");
        chart(
            &t,
            &[
                new,
                same,
                hook,
                config_map("conf", json!({"a": "2"})),
                config_map("added", json!({"a": "1"})),
            ],
        );
        let output = plan_release(&t, 1).await;
        assert_mentions(&output.stderr, &["hooks are not planned: ConfigMap hook"]);
        let planned = output.json();
        let counts = json!({"create": 1, "update": 2, "delete": 1, "release": 1, "unchanged": 1, "blocked": 0});
        assert_eq!(planned["summary"], counts);

        t.helm("upgrade shop ./chart").await.expect(0);
        for resource in items(&planned["resources"]) {
            let live =
                t.find(format!("{}/{}", text(&resource["kind"]), text(&resource["name"]))).await;
            assert_eq!(live.is_none(), resource["action"] == "delete", "{resource}");
            if let (Some(live), Some(after)) = (live, resource.get("after")) {
                for part in ["/spec", "/data", "/metadata/labels", "/metadata/annotations"] {
                    assert_eq!(after.pointer(part), live.pointer(part), "server-side={method}");
                }
            }
        }
        plan_release(&t, 0).await;
    }
    t.finish().await;
}

#[tokio::test]
async fn what_helm_would_refuse_has_a_warning() {
    let t = Scenario::bare().await;
    chart(&t, &[config_map("conf", json!({"a": "1"}))]);
    assert_mentions(plan_release(&t, 2).await.stderr, &["no deployed release shop"]);
    t.helm("install shop ./chart").await.expect(0);

    t.apply_as("hand", config_map("conf", json!({"a": "2"}))).await;
    assert_mentions(
        &named(&plan_release(&t, 1).await.json(), "conf")["warnings"],
        &["hand has set data.a", "--force-conflicts"],
    );
    assert_mentions(t.helm("upgrade shop ./chart").await.expect(1).stderr, &["conflict"]);

    t.create(config_map("stranger", json!({}))).await;
    chart(&t, &[config_map("stranger", json!({}))]);
    assert_mentions(
        &named(&plan_release(&t, 1).await.json(), "stranger")["warnings"],
        &["--take-ownership"],
    );
    assert_mentions(t.helm("upgrade shop ./chart").await.expect(1).stderr, &["ownership"]);
    t.finish().await;
}

#[tokio::test]
async fn a_client_side_upgrade_removes_what_the_chart_dropped_whoever_has_it_by_now() {
    let t = Scenario::bare().await;
    for method in ["true", "false"] {
        let t = t.new_namespace(method).await;
        let web = |env: Value| {
            let mut web = deployment("web");
            web["spec"]["template"]["spec"]["containers"][0]["env"] = env;
            web
        };
        let variable = |name: &str, value: &str| json!({"name": name, "value": value});
        chart(
            &t,
            &[
                config_map("conf", json!({"a": "1", "b": "1"})),
                web(json!([variable("A", "1"), variable("B", "1")])),
            ],
        );
        t.helm(&format!("install shop ./chart --server-side={method}")).await.expect(0);
        t.patch("ConfigMap/conf", json!({"data": {"b": "2", "hand": "1"}})).await;
        t.kubectl("set env deployment/web B=2 HAND=1").await.expect(0);

        chart(&t, &[config_map("conf", json!({"a": "2"})), web(json!([variable("A", "2")]))]);
        let planned = plan_release(&t, 1).await.json();
        t.helm("upgrade shop ./chart").await.expect(0);
        let conf = t.get("ConfigMap/conf").await;
        assert_eq!(conf["data"]["b"].is_null(), method == "false");
        assert_eq!(named(&planned, "conf")["after"]["data"], conf["data"]);
        assert_eq!(named(&planned, "web")["after"]["spec"], t.get("Deployment/web").await["spec"]);
    }
}
