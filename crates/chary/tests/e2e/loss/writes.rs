//! What is written is what was meant.

use super::*;
use crate::object::object;

#[tokio::test]
async fn apply_leaves_a_status_without_a_subresource_as_kubectl_does() {
    let t = Scenario::bare().await;
    let mut crd = widget_crd(&t, free_form());
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = free_form();
    install_widgets(&t, crd).await;
    let with = |name: &str, status: Value| {
        let mut manifest = widget(&t, name, json!({"size": 1}));
        manifest
            .as_object_mut()
            .unwrap()
            .extend((!status.is_null()).then(|| ("status".into(), status)));
        manifest
    };
    for (first, pair) in [("--server-side", ["a", "b"]), ("--validate=false", ["c", "d"])] {
        for name in pair {
            t.kubectl(&format!("apply {first} -f -"))
                .stdin(with(name, json!({"state": "open", "n": 1})))
                .await
                .expect(0);
        }
        let [ours, oracle] = pair;
        for (status, code) in
            [(json!({"state": "open", "n": 1}), 0), (json!({"state": "shut"}), 1), (Value::Null, 1)]
        {
            t.chary("plan -f -").stdin(with(ours, status.clone())).await.expect(code);
            t.chary("apply --yes -f -").stdin(with(ours, status.clone())).await.expect(0);
            t.kubectl("apply --server-side --force-conflicts -f -")
                .stdin(with(oracle, status.clone()))
                .await
                .expect(0);
            let left = async |name| t.get(address(&with(name, Value::Null))).await["status"].take();
            assert_eq!((left(ours).await, left(oracle).await), (status.clone(), status), "{first}");
        }
    }
}

#[tokio::test]
async fn ignore_takes_a_path_into_string_data() {
    let t = Scenario::bare().await;
    let login = |version: &str| {
        secret("login", "stringData", json!({"password": version, "user": version}))
    };
    t.chary("apply --yes -f -").stdin(login("1")).await.expect(0);
    t.chary("plan -f - --ignore stringData.*").stdin(login("2")).await.expect(0);
    let output =
        t.chary("apply --yes -f - --ignore stringData.password").stdin(login("2")).await.expect(0);
    assert!(!output.stdout.contains("password"), "{}", output.stdout);
    assert_eq!(t.get("Secret/login").await["data"], json!({"password": "MQ==", "user": "Mg=="}));
}

#[tokio::test]
async fn a_create_whose_follow_up_is_refused_counts_as_created_and_its_refusal_quotes_no_secret() {
    let t = scenario().await;
    let canary = t.canary();
    t.apply(secret("source", "stringData", json!({"password": canary}))).await;
    refuse(&t, &["UPDATE"], "configmaps", "false", "'it is write-once: ' + object.data.login")
        .await;
    t.create(config_map("probe", json!({"login": "none"}))).await;
    eventually("the policy", async || {
        t.try_patch("ConfigMap/probe", json!({"data": {"a": "b"}})).await.err()
    })
    .await;

    let source =
        json!({"apiVersion": "v1", "kind": "Secret", "name": "source", "path": "data.password"});
    let filled = json!({"valuesFrom": [{"source": source, "to": "data.login"}]});
    t.apply(object("login", config_map("login", json!({})), filled)).await;
    let refused = t.wait("Object/login", "Stalled=True").await;
    assert_mentions(message(&refused, "Stalled"), &["it is write-once: (sensitive)"]);
    assert_eq!(refused["status"]["inventory"][0]["state"], "Created");
    t.delete("Object/login").await;
    t.gone("ConfigMap/login").await;
    t.finish().await;
}

#[tokio::test]
async fn a_rename_that_the_old_resource_blocks_names_that_and_the_way_out() {
    let t = scenario().await;
    let with_port = |name, port: &Value| {
        crate::plan::service(
            name,
            json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}),
        )
    };
    let bystander = crate::plan::service("bystander", json!({"ports": [{"port": 80}]}));
    install(&t, &[with_port("old", &json!(0)), bystander.clone()]).await;
    let port = t.get("Service/old").await["spec"]["ports"][0]["nodePort"].take();
    let way_out = format!("Service {}/old is in the way", t.ns);
    push(&t, "", &[with_port("new", &port)], 0).await;
    assert_mentions(
        message(&t.wait(SHOP, "Stalled=True/Invalid").await, "Stalled"),
        &[&way_out, "delete it first"],
    );
    t.delete("Service/old").await;
    t.wait(SHOP, "Ready=True").await;

    let ingress = |name: &str| json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name}, "spec": {"rules": [{"host": "shop.example.com"}]}});
    t.file("base.json", ingress("front"));
    t.chary("apply --yes -f base.json").await.expect(0);
    refuse(&t, &["CREATE"], "ingresses", "false", "'that host is already in use'").await;
    let blocked = eventually("the policy", async || {
        Some(t.chary("plan -f - --base base.json").stdin(ingress("web")).await)
            .filter(|it| it.code == 2)
    });
    let said = blocked.await.stdout;
    assert!(
        said.contains("/front is in the way") && !said.contains("Correct the manifest"),
        "{said}"
    );
    t.finish().await;
}
