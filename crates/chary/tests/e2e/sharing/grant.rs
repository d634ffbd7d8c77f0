//! The provider alone: exports, grants and BoundSchemas.

use super::fixture::*;
use crate::support::*;

const HASH: &str = "chary.dev/source-spec-hash";

/// An export and a grant, both named after the scenario's namespace.
struct Offered {
    kind: Kind,
    export: String,
    grant: String,
    schema: String,
}

async fn offer(t: &Scenario, export: Value) -> Offered {
    let kind = Kind::new();
    install(t, kind.definition()).await;
    let mut export = resource("APIExport", &t.ns, export);
    export["spec"]["crds"] = json!([kind.crd_name()]);
    t.apply(export).await;
    let grant = grant(t, &t.ns, json!(["team-a"])).await;
    let schema = format!("BoundSchema/{}/{}", text(&grant["status"]["namespace"]), kind.crd_name());
    Offered { kind, export: format!("APIExport/{}", t.ns), grant: address(&grant), schema }
}

async fn grant(t: &Scenario, name: &str, namespaces: Value) -> Value {
    let grant = t
        .apply(resource(
            "APIGrant",
            name,
            json!({"exportRef": {"name": t.ns}, "namespaces": namespaces}),
        ))
        .await;
    t.wait(address(&grant), "Ready=True").await
}

fn offers_field(schema: &Value, name: &str) -> bool {
    has_field(&json!({"spec": schema["spec"]["crd"]}), name)
}

fn hand_edit() -> Value {
    json!({"spec": {"crd": {"names": {"shortNames": ["edited"]}}}})
}

#[tokio::test]
async fn under_never_a_bound_schema_moves_only_on_approval() {
    let t = Scenario::shared().await;
    let Offered { kind, export, grant: at, schema } = offer(&t, json!({})).await;
    let (first, pinned) = (t.get(&at).await, t.get(&schema).await);
    assert_eq!(first["spec"]["schemaUpdatePolicy"], "Never");
    assert_eq!(pinned["metadata"]["ownerReferences"][0]["uid"], first["metadata"]["uid"]);
    assert_eq!(t.writes(&schema).await.len(), 1, "it is owned from its creation");
    for policy in [json!("Always"), Value::Null] {
        let refusal =
            t.try_patch(&at, json!({"spec": {"schemaUpdatePolicy": policy}})).await.unwrap_err();
        assert!(refusal.message.contains("immutable"), "{refusal:?}");
    }

    t.patch(&export, json!({"spec": {"schemaUpdatePolicy": "Always"}})).await;
    t.wait(&export, "Ready=True").await;
    assert_eq!(
        grant(&t, &format!("{}-new", t.ns), json!([])).await["spec"]["schemaUpdatePolicy"],
        "Always"
    );

    kind.remove_field(&t, "engine").await;
    let held = t.wait(&at, "UpToDate=False/UpdateRestricted").await;
    assert_eq!(held["spec"]["schemaUpdatePolicy"], "Never");
    assert!(has_condition(&held, "Ready=True"), "it works as it was told to: {held:#}");
    assert!(message(&held, "UpToDate").contains("properties.engine"), "{held:#}");
    assert_eq!(held["status"]["plan"]["resources"][0]["findings"][0]["class"], "losesData");

    t.patch(&schema, annotate(HASH, Value::Null)).await;
    let restored =
        t.wait_until(&schema, |schema| schema["metadata"]["annotations"][HASH].is_string()).await;
    assert_eq!(restored["metadata"]["annotations"], pinned["metadata"]["annotations"]);
    assert_eq!(
        (&restored["spec"], &restored["metadata"]["generation"]),
        (&pinned["spec"], &json!(1))
    );

    t.settle(&at).await;
    t.approve(&at).await;
    t.wait_until(&schema, |schema| !offers_field(schema, "engine")).await;
    t.wait(&at, "UpToDate=True").await;

    t.patch(&schema, hand_edit()).await;
    let noticed = t.wait(&at, "UpToDate=False/UpdateRestricted").await;
    assert!(noticed["status"]["conditions"].to_string().contains("edited by hand"), "{noticed:#}");
    t.finish().await;
}

#[tokio::test]
async fn under_always_a_bound_schema_follows_content_and_nothing_else() {
    let t = Scenario::shared().await;
    let Offered { kind, grant, schema, .. } =
        offer(&t, json!({"schemaUpdatePolicy": "Always"})).await;
    let first = t.get(&schema).await;

    t.patch(kind.crd(), json!({"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}))
        .await;
    t.patch(&schema, json!({"metadata": {"labels": {"a": "b"}}})).await;
    t.settle(&grant).await;
    assert_eq!(t.writes(&schema).await.len(), 1, "only its creation");

    t.patch(&schema, annotate(HASH, Value::Null)).await;
    let restored = t
        .wait_until(&schema, |schema| {
            schema["metadata"]["annotations"] == first["metadata"]["annotations"]
        })
        .await;
    assert_eq!(restored["metadata"]["generation"], 1);

    t.patch(&schema, hand_edit()).await;
    t.wait_until(&schema, |schema| schema["spec"] == first["spec"]).await;

    kind.add_field(&t, "tier", json!({"type": "string"})).await;
    let followed = t.wait_until(&schema, |schema| offers_field(schema, "tier")).await;
    assert_ne!(followed["metadata"]["annotations"][HASH], first["metadata"]["annotations"][HASH]);
    t.finish().await;
}

#[tokio::test]
async fn an_export_or_crd_may_come_late_and_go_missing() {
    let t = Scenario::shared().await;
    let kind = Kind::new();
    let export = resource(
        "APIExport",
        &t.ns,
        json!({"crds": [kind.crd_name()], "schemaUpdatePolicy": "Always"}),
    );
    let grant = address(
        &t.apply(resource(
            "APIGrant",
            &t.ns,
            json!({"exportRef": {"name": t.ns}, "namespaces": ["a"]}),
        ))
        .await,
    );
    let lacks = async |what: &str| {
        let is_waiting = |grant: &Value| {
            has_condition(grant, "Ready=False/DependencyNotReady")
                && message(grant, "Ready").contains(what)
        };
        t.wait_until(&grant, is_waiting).await
    };
    lacks("APIExport").await;
    t.apply(export.clone()).await;
    lacks(&kind.crd_name()).await;
    t.wait(address(&export), "Ready=False/DependencyNotReady").await;
    install(&t, kind.definition()).await;
    let ready = t.wait(&grant, "Ready=True").await;
    assert_eq!(ready["spec"]["schemaUpdatePolicy"], "Always");
    t.wait(address(&export), "Ready=True").await;

    let schema = format!("BoundSchema/{}/{}", text(&ready["status"]["namespace"]), kind.crd_name());
    let role = format!("Role/{}/chary-consumer", text(&ready["status"]["namespaces"]["a"]));
    let before = (t.get(&schema).await, t.get(&role).await);
    t.delete(kind.crd()).await;
    lacks(&kind.crd_name()).await;
    t.delete(address(&export)).await;
    lacks("APIExport").await;
    t.settle(&grant).await;
    assert_eq!((t.get(&schema).await, t.get(&role).await), before);
    t.finish().await;
}

#[tokio::test]
async fn a_credential_reaches_its_own_namespaces_until_it_is_revoked() {
    let t = Scenario::shared().await;
    let Offered { kind, grant: at, .. } =
        offer(&t, json!({"related": [{"kind": "Secret", "namePath": "status.secretName"}]})).await;
    let ours = t.get(&at).await;
    let others = grant(&t, &format!("{}-other", t.ns), json!(["team-a"])).await;
    let [secret, _] = bind_output(&t, &t.ns).await;
    let consumer = as_consumer(&t, &secret);
    let data =
        |grant: &Value| consumer.in_namespace(text(&grant["status"]["namespaces"]["team-a"]));
    let objects = format!("{}.example.com", kind.name);

    let orders = eventually("the right to create", async || {
        data(&ours).try_create(kind.object("orders", json!({}))).await.ok()
    })
    .await;
    let is_refused = async |cluster: &Cluster, kind: &str| {
        cluster.api().list(kind).await.is_err_and(|error| matches!(error.code, 401 | 403))
    };
    assert!(
        !is_refused(&consumer, "BoundSchema").await && is_refused(&data(&ours), "Secret").await
    );
    let others_home = consumer.in_namespace(text(&others["status"]["namespace"]));
    for (cluster, kind) in [
        (&data(&others), objects.as_str()),
        (&data(&others), "Secret"),
        (&others_home, "BoundSchema"),
        (&others_home, "ConfigMap"),
        (&consumer.in_namespace(""), &objects),
        (&consumer, "Secret"),
        (&consumer, "APIGrant"),
    ] {
        assert!(is_refused(cluster, kind).await, "{kind} in {:?}", cluster.ns);
    }
    let user = format!("system:serviceaccount:{}:chary-consumer", consumer.ns);
    assert!(
        !t.in_namespace(&others_home.ns).allowed(&user, "create", "serviceaccounts/token").await
    );
    assert!(
        !t.in_namespace(&data(&ours).ns)
            .allowed(&user, "patch", &format!("{}/status", kind.crd_name()))
            .await
    );

    t.delete(&at).await;
    t.gone(&at).await;
    for (cluster, kind) in [(&data(&ours), objects.as_str()), (&consumer, "BoundSchema")] {
        eventually("the revocation", async || is_refused(cluster, kind).await.then_some(())).await;
    }
    let kept = t.in_namespace(&data(&ours).ns);
    assert_eq!(kept.get(kind.at("orders")).await, orders);
    let namespace = t.get(format!("Namespace/{}", kept.ns)).await;
    assert!(!is_terminating(&namespace) && namespace["metadata"]["ownerReferences"].is_null());
    t.finish().await;
}

#[tokio::test]
async fn a_namespace_that_exists_is_not_opened_to_the_consumer_unasked() {
    let t = Scenario::shared().await;
    let Offered { grant, .. } = offer(&t, json!({})).await;
    let namespace = t.in_namespace(text(&t.get(&grant).await["status"]["namespaces"]["team-a"]));
    t.patch(&grant, json!({"spec": {"namespaces": []}})).await;
    namespace.gone("RoleBinding/chary-consumer").await;
    t.wait(&grant, "Ready=True").await;

    // Somebody else makes it anew, with the very labels.
    let mut made = t.get(format!("Namespace/{}", namespace.ns)).await;
    t.delete(address(&made)).await;
    t.gone(address(&made)).await;
    made["metadata"] = json!({"name": namespace.ns, "labels": made["metadata"]["labels"]});
    t.create(made).await;
    t.patch(&grant, json!({"spec": {"namespaces": ["team-a"]}})).await;
    t.wait(&grant, "Ready=False/ApprovalRequired").await;
    assert_eq!(t.settle(&grant).await["status"]["namespaces"], Value::Null);
    assert_eq!(namespace.find("RoleBinding/chary-consumer").await, None);

    t.approve(&grant).await;
    t.wait(&grant, "Ready=True").await;
    namespace.get("RoleBinding/chary-consumer").await;
    t.finish().await;
}

#[tokio::test]
async fn a_silent_consumer_is_marked_and_loses_nothing() {
    let t = Scenario::shared().await;
    let Offered { grant, schema, .. } = offer(&t, json!({})).await;
    let home =
        t.wait(&grant, "ConsumerConnected=False/NeverSeen").await["status"]["namespace"].take();
    let heartbeat =
        json!({"spec": {"holderIdentity": "c1", "renewTime": "2020-01-01T00:00:00.000000Z"}});
    t.patch(format!("Lease/{}/chary-consumer", text(&home)), heartbeat).await;
    let stale = t.wait(&grant, "ConsumerConnected=False/Stale").await;
    assert_eq!(
        stale["status"]["consumer"],
        json!({"cluster": "c1", "lastSeen": "2020-01-01T00:00:00Z"})
    );
    assert!(has_condition(&stale, "Ready=True"));
    t.get(schema).await;
    t.finish().await;
}

#[tokio::test]
async fn mistakes_on_the_provider_name_their_cause() {
    let t = Scenario::shared().await;
    let spec = json!({"crds": ["things.example.com"], "related": [{"kind": "Secret", "namePath": "status[."}]});
    let export = t
        .wait(address(&t.apply(resource("APIExport", &t.ns, spec)).await), "Ready=False/Invalid")
        .await;
    assert!(message(&export, "Ready").contains("spec.related[0].namePath"));

    let kind = Kind { group: "example.org", ..Kind::new() };
    install(&t, kind.definition()).await;
    t.apply(resource("APIExport", &t.ns, json!({"crds": [kind.crd_name()]}))).await;
    let grant = t
        .apply(resource(
            "APIGrant",
            &t.ns,
            json!({"exportRef": {"name": t.ns}, "namespaces": ["a"]}),
        ))
        .await;
    let grant = t.wait(address(&grant), "Ready=False/Forbidden").await;
    assert!(message(&grant, "Permitted").contains("sharedGroups"), "{grant:#}");

    for (arguments, cause) in [
        ("bind nobody", "APIGrant nobody does not exist"),
        ("bind any --server http://127.0.0.1:1", "no https:// URL"),
        ("bind any --valid-for 1m", "at least 10m"),
        ("run --schema-sync-interval 9s", "10s"),
    ] {
        let refusal = t.chary(arguments).await.expect(2);
        assert!(refusal.stderr.contains(cause), "{arguments}: {}", refusal.stderr);
    }
    let help = chary("run --help").await.expect(0).stdout;
    let (_, help) = help.split_once("--schema-sync-interval").unwrap();
    assert!(help.contains("load") && help.contains("[default: 5m]"), "{help}");
    t.finish().await;
}

#[tokio::test]
async fn the_right_to_read_related_secrets_is_pinned_with_the_schema() {
    let t = Scenario::shared().await;
    let Offered { kind, export, grant, .. } = offer(&t, json!({})).await;
    let namespace = t.get(&grant).await["status"]["namespaces"]["team-a"].take();
    let role = format!("Role/{}/chary-consumer", text(&namespace));
    let reads_secrets = |role: &Value| role["rules"].to_string().contains("secrets");

    let ours = t.in_namespace(text(&namespace));
    let mut copy = kind.object("orders", json!({}));
    copy["metadata"]["annotations"] = json!({"chary.dev/consumer-uid": "1"});
    ours.create(copy).await;
    ours.patch_status(kind.at("orders"), json!({"status": {"secretName": "login"}})).await;

    let related = json!([{"kind": "Secret", "namePath": "status.secretName"}]);
    t.patch(&export, json!({"spec": {"related": related}})).await;
    t.wait(&grant, "UpToDate=False/UpdateRestricted").await;
    t.settle(&grant).await;
    assert!(!reads_secrets(&t.get(&role).await));
    t.approve(&grant).await;
    t.wait_until(&role, reads_secrets).await;
    t.finish().await;
}
