//! Reaching a cluster, and not reaching it.

use std::net::TcpListener;

use super::*;

fn kubeconfig(t: &Scenario) -> Value {
    serde_saphyr::from_str(&t.kubeconfig()).unwrap()
}

#[tokio::test]
async fn merged_kubeconfigs_and_exec_credentials_work() {
    let t = Scenario::bare().await;
    let whole = kubeconfig(&t);
    let api_version = "client.authentication.k8s.io/v1";
    let status = json!({"token": whole["users"][0]["user"]["token"]});
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status});
    let script = t.file("login", format!("echo '{credential}'\n"));
    let exec = json!({"apiVersion": api_version, "command": "/bin/sh", "args": [script], "interactiveMode": "Never"});

    let config = |rest: Value| {
        let mut config = rest;
        config["apiVersion"] = "v1".into();
        config["kind"] = "Config".into();
        config.to_string()
    };
    let context = json!({"cluster": whole["clusters"][0]["name"], "user": "me", "namespace": t.ns});
    let files = [
        t.file(
            "clusters",
            config(json!({"clusters": whole["clusters"], "current-context": "absent"})),
        ),
        t.dir().join("a-file-that-does-not-exist"),
        t.file(
            "users",
            config(json!({
                "users": [{"name": "me", "user": {"exec": exec}}],
                "contexts": [{"name": "mine", "context": context}],
            })),
        ),
    ];
    let merged = std::env::join_paths(files).unwrap();
    let input = config_map("c", json!({})).to_string();
    let output =
        t.chary("plan -f - -o json --context mine").env("KUBECONFIG", merged).stdin(input).await;
    assert_eq!(output.expect(1).json()["resources"][0]["namespace"], t.ns);
}

#[tokio::test]
async fn a_server_that_refuses_or_never_answers_is_one_error() {
    let t = Scenario::bare().await;
    let (closed, silent) =
        (testbed::Port::reserve().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let input =
        list(&(0..100).map(|n| config_map(&format!("c{n}"), json!({}))).collect::<Vec<_>>());
    for address in [closed.address().to_string(), silent.local_addr().unwrap().to_string()] {
        let mut config = kubeconfig(&t);
        config["clusters"][0]["cluster"]["server"] = format!("https://{address}").into();
        t.file("dead", config.to_string());
        let output =
            t.chary("plan -f - --kubeconfig dead").stdin(input.to_string()).await.expect(2);
        assert_mentions(&output.stderr, &[&address]);
        assert_eq!((output.stdout.as_str(), output.stderr.lines().count()), ("", 1));
    }
}

#[tokio::test]
async fn a_broken_aggregated_api_stops_only_what_needs_it() {
    // It would also keep every namespace of a shared cluster from being deleted.
    let t = Scenario::fresh().await;
    t.apply(json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": {"name": "v1.broken.example.com"},
        "spec": {
            "group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "insecureSkipTLSVerify": true, "service": {"namespace": t.ns, "name": "absent"},
        },
    }))
    .await;
    t.wait_until("APIService/v1.broken.example.com", |api| {
        condition(api, "Available")["status"] == "False"
    })
    .await;

    let fine = config_map("fine", json!({}));
    assert_eq!(plan_one(&t, &fine, 1).await["action"], "create");
    let needy = json!({"apiVersion": "broken.example.com/v1", "kind": "Thing", "metadata": {"name": "needy"}});
    let planned = plan(&t, "", list(&[fine.clone(), needy]), 2).await;
    assert_eq!(planned["summary"]["create"], 1);
    assert_mentions(&named(&planned, "needy")["blocked"]["message"], &["broken.example.com"]);

    t.apply(fine).await;
    assert_mentions(&t.chary("adopt cm/fine").await.expect(0).stdout, &["configmap-fine"]);
    t.finish().await;
}
