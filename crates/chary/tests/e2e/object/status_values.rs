//! Values that go from a target into an Object's status, and on into another's manifest.

use super::*;
use crate::plan::assert_mentions;

fn named(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
}

#[tokio::test]
async fn status_values_follow_the_target_in_every_mode_and_one_that_is_absent_leaves_the_others() {
    let t = scenario().await;
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": [{"port": 5432}]}});
    let paths =
        json!({"address": "status.loadBalancer.ingress[0].ip", "port": "spec.ports[0].port"});
    for (name, mut spec) in [("manager", managing()), ("observer", observing())] {
        spec["statusValues"] = paths.clone();
        t.apply(object(name, service.clone(), spec)).await;
        assert_eq!(
            t.wait(format!("Object/{name}"), "Ready").await["status"]["values"],
            json!({"port": 5432})
        );
    }
    t.patch_status(
        "Service/db",
        json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}),
    )
    .await;
    for at in ["Object/manager", "Object/observer"] {
        t.wait_until(at, |it| {
            it["status"]["values"] == json!({"address": "192.0.2.7", "port": 5432})
        })
        .await;
    }

    let from = |path: &str, to: &str, form: &str| {
        let source = json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Object", "name": "observer", "path": format!("status.values.{path}")});
        json!({"source": source, "to": to, "as": form})
    };
    let values =
        json!([from("port", "data.port", "Text"), from("address", "binaryData.address", "Base64")]);
    t.apply(object("client", named("ConfigMap", "client"), json!({"valuesFrom": values}))).await;
    t.apply(t.chary("rbac -f -").stdin(t.get("Object/client").await).await.expect(0).stdout).await;
    t.wait("Object/client", "Ready").await;
    let client = t.get("ConfigMap/client").await;
    assert_eq!(
        [&client["data"]["port"], &client["binaryData"]["address"]],
        ["5432", "MTkyLjAuMi43"]
    );

    t.delete("Object/manager").await;
    t.wait_until("Object/observer", |it| it["status"]["values"].is_null()).await;
    t.finish().await;
}

#[tokio::test]
async fn a_secret_value_or_a_large_one_stays_out_of_the_status() {
    let t = scenario().await;
    t.apply(secret("login", json!({"password": t.canary()}))).await;
    let filled = json!([{"source": {"apiVersion": "v1", "kind": "Secret", "name": "login", "path": "data.password"}, "to": "data.copy"}]);
    for (index, (manifest, values_from, path, words)) in [
        (named("Secret", "login"), json!([]), "data.password", "is secret"),
        (config_map("filled", json!({})), filled, "data", "is secret"),
        (
            config_map("large", json!({"text": "x".repeat(40_000)})),
            json!([]),
            "data.text",
            "32 KiB",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let (name, mode) =
            (format!("reader-{index}"), if index == 0 { "Observe" } else { "Manage" });
        let spec = json!({"mode": mode, "valuesFrom": values_from, "statusValues": {"it": path, "namespace": "metadata.namespace"}});
        t.apply(object(&name, manifest, spec)).await;
        let refused = t.wait(format!("Object/{name}"), "Stalled=True/Invalid").await;
        assert_mentions(message(&refused, "Ready"), &["spec.statusValues.it", words]);
        assert_eq!(refused["status"]["values"], json!({"namespace": t.ns}));
    }
    t.finish().await;
}

#[tokio::test]
async fn a_secrets_value_can_stay_encoded() {
    let t = scenario().await;
    t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "ca"}, "data": {"ca.der": "/wD+AQ=="}})).await;
    let source =
        json!({"apiVersion": "v1", "kind": "Secret", "name": "ca", "path": r#"data["ca.der"]"#});
    t.apply(object(
        "trust",
        named("ConfigMap", "trust"),
        json!({"valuesFrom": [{"source": source, "to": "binaryData.ca", "as": "Base64"}]}),
    ))
    .await;
    t.wait("Object/trust", "Ready").await;
    assert_eq!(t.get("ConfigMap/trust").await["binaryData"]["ca"], "/wD+AQ==");
    t.finish().await;
}

#[tokio::test]
async fn an_observer_says_that_its_target_is_absent_and_its_whole_diff_can_be_had() {
    let t = scenario().await;
    for (name, rest) in [("bare", json!(null)), ("partial", json!({"replicas": 2}))] {
        let mut manifest = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
        if !rest.is_null() {
            manifest["spec"] = rest;
        }
        t.apply(object(name, manifest, observing())).await;
        let waiting = t.wait(format!("Object/{name}"), "Reconciling=True/NotFound").await;
        assert_mentions(message(&waiting, "Ready"), &["does not exist"]);
        assert!(!changes(&waiting).iter().any(|it| it.contains("annotations")), "{waiting:#}");
    }

    let long = "y".repeat(500);
    let data = |value: &str| {
        (0..130).map(|it| (format!("key-{it}"), format!("{value}-{it}"))).collect::<Value>()
    };
    t.apply(config_map("wide", data("old"))).await;
    t.apply(object("wide", config_map("wide", data(&long)), observing())).await;
    t.wait("Object/wide", "UpToDate=False").await;
    let whole = t.chary("diff object/wide --full").await.expect(1).stdout;
    assert_eq!(
        (0..130).filter(|it| whole.contains(&format!("{long}-{it}\""))).count(),
        130,
        "{whole}"
    );
    t.finish().await;
}
