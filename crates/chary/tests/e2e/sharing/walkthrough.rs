//! The walk-through of `docs/guides/sharing.md`, and the outages that it must survive.

use super::fixture::*;
use crate::support::*;

fn databases() -> Kind {
    Kind { name: "Database".into(), plural: "databases".into(), group: "example.com" }
}

/// A provider's own operator: every Database gets a Secret, and becomes ready.
async fn provision(cluster: &Cluster, password: &str) {
    let api = cluster.api();
    loop {
        // Errors are outages, and the next round makes up for them.
        for database in api.list("Database.example.com").await.unwrap_or_default() {
            let (name, generation) =
                (text(&database["metadata"]["name"]), &database["metadata"]["generation"]);
            let login = format!("{name}-login");
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": login}, "stringData": {"password": password}});
            if database["status"]["observedGeneration"] != *generation
                && api.apply(secret).await.is_ok()
            {
                let status = json!({"phase": "Ready", "secretName": login, "observedGeneration": generation});
                let _ = api.patch_status(databases().at(name), json!({"status": status})).await;
            }
        }
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
}

async fn ready(cluster: &Cluster, name: &str) -> Value {
    let is_ready = |database: &Value| {
        database["status"]["phase"] == "Ready"
            && database["status"]["observedGeneration"] == database["metadata"]["generation"]
    };
    cluster.wait_until(databases().at(name), is_ready).await
}

/// Offers the example, and binds it as the docs do. Returns the namespace `demo` and the provider's for it.
async fn offer_and_bind(pair: &mut Pair) -> (Cluster, Cluster) {
    (pair.grant, pair.binding) = ("APIGrant/shop".into(), "APIBinding/shop".into());
    let demo = pair.consumer.in_namespace("demo");
    demo.apply("{apiVersion: v1, kind: Namespace, metadata: {name: demo}}").await;
    pair.provider.kubectl("apply -f").arg(repo("examples/sharing.yaml")).await.expect(0);
    let printed = pair.provider.chary("bind shop --accept-related").await.expect(0).stdout;
    pair.consumer.kubectl("apply -f -").stdin(printed).await.expect(0);
    pair.consumer.wait(&pair.binding, "Ready=True").await;
    demo.kubectl("apply -f").arg(repo("examples/sharing/database.yaml")).await.expect(0);
    let grant = pair.provider.wait(&pair.grant, "ConsumerConnected=True").await;
    let cluster = pair.consumer.get("Namespace/kube-system").await;
    assert_eq!(grant["status"]["consumer"]["cluster"], cluster["metadata"]["uid"]);
    (demo, pair.provider.in_namespace(text(&grant["status"]["namespaces"]["demo"])))
}

#[tokio::test]
async fn offer_bind_use_survive_upgrade_and_unbind() {
    let mut pair = Pair::start().await;
    let (demo, theirs) = offer_and_bind(&mut pair).await;
    let password = pair.consumer.canary();
    let story = async {
        ready(&demo, "orders").await;
        assert_eq!(decoded(&demo.get("Secret/orders-login").await, "password"), password);
        survive_restarts_and_an_outage(&mut pair, &demo, &theirs).await;
        upgrade_and_unbind(&pair, &demo, &theirs).await;
    };
    tokio::select! {
        () = story => {}
        () = provision(&theirs, &password) => {}
    }
    pair.finish().await;
}

async fn upgrade_and_unbind(pair: &Pair, demo: &Cluster, theirs: &Cluster) {
    let kind = databases();
    kind.add_field(&pair.provider, "tier", json!({"type": "string"})).await;
    pair.consumer.wait_until(kind.crd(), |crd| has_field(crd, "tier")).await;

    kind.remove_field(&pair.provider, "engine").await;
    let held = pair.consumer.wait(&pair.binding, "Ready=False/ApprovalRequired").await;
    let finding = &held["status"]["plan"]["resources"][0]["findings"][0];
    assert_eq!((text(&finding["class"]), text(&finding["path"])), ("losesData", "spec.engine"));
    let diff = pair.consumer.chary("diff apibinding/shop").await.expect(1).stdout;
    assert!(diff.contains("losesData"), "{diff}");
    assert_eq!(demo.get(kind.at("orders")).await["spec"]["engine"], "postgres");
    pair.consumer
        .chary("approve apibinding/shop --id")
        .arg(text(&held["status"]["plan"]["id"]))
        .await
        .expect(0);
    pair.consumer.wait_until(kind.crd(), |crd| !has_field(crd, "engine")).await;
    pair.consumer.wait(&pair.binding, "Ready=True").await;

    pair.consumer.kubectl("delete apibinding shop").await.expect(0);
    assert_eq!(pair.consumer.get(kind.crd()).await["metadata"]["ownerReferences"], Value::Null);
    assert_eq!(demo.get(kind.at("orders")).await["metadata"]["finalizers"], Value::Null);
    demo.delete(kind.at("orders")).await;
    demo.gone(kind.at("orders")).await;
    assert!(!is_terminating(&theirs.get(kind.at("orders")).await));
}

async fn survive_restarts_and_an_outage(pair: &mut Pair, demo: &Cluster, theirs: &Cluster) {
    let kind = databases();
    let orders = kind.at("orders");
    let uid = theirs.get(&orders).await["metadata"]["uid"].take();
    demo.apply(kind.object("deleted", json!({"size": 1}))).await;
    ready(demo, "deleted").await;

    pair.consumer_operator.kill();
    demo.patch(&orders, json!({"spec": {"size": 11}})).await;
    pair.restart_consumer_operator().await;
    ready(demo, "orders").await;
    assert_eq!(theirs.get(&orders).await["spec"]["size"], 11);

    pair.provider.stop_api_server();
    pair.consumer.wait(&pair.binding, "Ready=Unknown/Unreachable").await;
    // Two edits arrive as one, so from here on the clusters count generations differently.
    demo.patch(&orders, json!({"spec": {"size": 12}})).await;
    demo.patch(&orders, json!({"spec": {"size": 13}})).await;
    demo.apply(kind.object("late", json!({"size": 2}))).await;
    demo.delete(kind.at("deleted")).await;
    let down = pair.counts("pending", 3).await;
    assert_eq!(items(&down["status"]["inventory"]).len(), 1);
    assert!(is_terminating(&demo.get(kind.at("deleted")).await));

    pair.provider.restart_api_server().await;
    pair.restart_provider_operator().await;
    assert_eq!(ready(demo, "orders").await["status"]["observedGeneration"], 4);
    let copy = theirs.get(&orders).await;
    assert_eq!(
        (&copy["spec"]["size"], &copy["metadata"]["generation"], &copy["metadata"]["uid"]),
        (&json!(13), &json!(3), &uid)
    );
    ready(demo, "late").await;
    demo.gone(kind.at("deleted")).await;
    assert_eq!(
        (theirs.find(kind.at("deleted")).await, demo.find("Secret/deleted-login").await),
        (None, None)
    );
    pair.consumer.wait(&pair.binding, "Ready=True").await;
}
