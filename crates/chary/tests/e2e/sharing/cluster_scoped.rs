//! What the provider's API server lets a consumer do to cluster-scoped objects.

use super::fixture::*;
use crate::support::*;

/// A grant, and the provider as the holder of its real token, who has asked for these names.
async fn consumer(t: &Scenario, kind: &Kind, suffix: &str, names: &[&str]) -> (Cluster, String) {
    let name = format!("{}-{suffix}", t.ns);
    t.apply(resource("APIGrant", &name, json!({"exportRef": {"name": t.ns}}))).await;
    let grant = t.wait(format!("APIGrant/{name}"), "Ready=True").await;
    let [secret, _] = bind_output(t, &name).await;
    let (holder, prefix) = (as_consumer(t, &secret), text(&grant["status"]["prefix"]));
    let requests =
        json!({"names": Value::from_iter(names.iter().map(|it| json!([kind.crd_name(), it])))});
    eventually("the right to ask", async || {
        holder
            .try_patch("Lease/chary-consumer", annotate("chary.dev/requests", requests.to_string()))
            .await
            .ok()
    })
    .await;
    let mut copy = kind.object(&format!("{prefix}ca"), json!({"size": 1}));
    copy["metadata"]["annotations"] = json!({"chary.dev/consumer-uid": "u1"});
    eventually("the right to its own copy", async || holder.try_apply(&copy).await.ok()).await;
    (holder, prefix.into())
}

#[tokio::test]
async fn a_credential_reaches_its_own_copies_and_no_other_object() {
    let (t, kind) = (Scenario::shared().await, Kind::new());
    install(&t, kind.cluster_scoped()).await;
    let export = json!({"crds": [kind.crd_name()], "clusterScoped": "Prefixed"});
    t.apply(resource("APIExport", &t.ns, export)).await;
    let (_, others) = consumer(&t, &kind, "other", &["ca"]).await;
    let (_, ours) = consumer(&t, &kind, "one", &["ca"]).await;
    let existing = ["own".to_owned(), format!("{ours}own"), format!("{others}ca")];
    for name in &existing[..2] {
        t.apply(kind.object(name, json!({"size": 1}))).await;
    }
    let (holder, _) = consumer(&t, &kind, "one", &["ca", "own", &existing[2], "*", ""]).await;
    t.settle(format!("APIGrant/{}-one", t.ns)).await;
    let all = format!("{}.{}", kind.name, kind.group);
    let before = t.list(&all).await;

    let refused = |what: &str, result: Result<Value, ApiError>| {
        assert_eq!(result.map_err(|it| it.code), Err(403), "{what}");
    };
    let collection = format!("/apis/{}/v1/{}", kind.group, kind.plural);
    for name in existing.into_iter().chain(["new".into(), format!("{others}new")]) {
        let (at, object) = (kind.at(&name), kind.object(&name, json!({"size": 2})));
        refused(&name, holder.try_create(&object).await);
        refused(&name, holder.try_apply(&object).await);
        refused(&name, holder.try_patch(&at, json!({"spec": {"size": 2}})).await);
        refused(&name, holder.api().patch_status(&at, json!({"status": {"phase": "x"}})).await);
        refused(&name, holder.try_delete(&at).await);
        refused(&name, holder.api().get(&at).await);
        for query in ["", "watch=1&"] {
            let path = format!("{collection}?{query}fieldSelector=metadata.name={name}");
            refused(&path, holder.api().get_path(&path).await);
        }
        let put = holder.kubectl(&format!("replace --raw {collection}/{name} -f -")).stdin(&object);
        assert!(put.await.expect(1).stderr.contains("Forbidden"));
    }
    for query in ["", "?watch=1", &format!("?fieldSelector=metadata.name!={ours}ca")] {
        refused(query, holder.api().get_path(&format!("{collection}{query}")).await);
    }
    let all_at_once = holder.kubectl(&format!("delete --raw {collection}")).await.expect(1);
    assert!(all_at_once.stderr.contains("Forbidden"));
    let mut generated = kind.object("", json!({}));
    generated["metadata"] = json!({"generateName": others});
    refused("generateName", holder.try_create(generated).await);
    refused("Events", holder.api().get_path("/api/v1/namespaces/default/events").await);
    assert_eq!(t.list(&all).await, before);

    let copy = kind.at(&format!("{ours}ca"));
    let disguise = annotate("chary.dev/consumer-uid", Value::Null);
    refused("a copy that would not be counted", holder.try_patch(&copy, disguise).await);
    holder.delete(&copy).await;
    t.apply(kind.object(&format!("{ours}ca"), json!({}))).await;
    refused("a name that the provider has just taken", holder.try_delete(&copy).await);
    let operator = t.as_user(OPERATOR_USER);
    for at in ["ClusterRole/view".into(), format!("Namespace/{}", t.ns)] {
        let refusal = operator.kubectl(&format!("delete {at} --dry-run=server")).await.expect(1);
        assert!(refusal.stderr.contains("chary-sharing-limits"), "{}", refusal.stderr);
    }
    t.finish().await;
}

#[tokio::test]
async fn a_new_grant_gets_an_earlier_ones_copies_only_by_approval() {
    let (t, kind) = (Scenario::shared().await, Kind::new());
    install(&t, kind.cluster_scoped()).await;
    let export = json!({"crds": [kind.crd_name()], "clusterScoped": "Prefixed"});
    t.apply(resource("APIExport", &t.ns, export)).await;
    consumer(&t, &kind, "one", &["ca"]).await;
    let name = format!("{}-one", t.ns);
    let at = format!("APIGrant/{name}");
    let mut grant = t.get(&at).await;
    let [home, role] = ["Namespace", "ClusterRole"]
        .map(|it| format!("{it}/{}", text(&grant["status"]["namespace"])));
    t.delete(&at).await;
    for gone in [&at, &role, &home] {
        t.gone(gone).await;
    }
    t.apply(resource("APIGrant", &name, grant["spec"].take())).await;
    let held = t.wait(&at, "Stalled=True/ApprovalRequired").await;
    assert!(message(&held, "Ready").contains("an earlier grant of this name"), "{held}");
    assert_eq!(t.find(&role).await, None);
    t.approve(&at).await;
    t.wait(&at, "Ready=True").await;
    t.get(&role).await;
    t.finish().await;
}

#[tokio::test]
async fn long_names_stay_apart_and_the_providers_own_is_left_alone() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let Pair { consumer, provider, .. } = &pair;
    pair.offer_with(vec![kind.cluster_scoped()], json!({"clusterScoped": "Prefixed"})).await;
    pair.bind(json!({})).await;
    let prefix = pair.synced(0).await["status"]["prefix"].take();
    let own =
        provider.apply(kind.object(&format!("{}taken", text(&prefix)), json!({"size": 0}))).await;
    let long = |end: &str| format!("{}{end}", "n".repeat(252));
    for (size, name) in [long("a"), long("b")].iter().enumerate() {
        consumer.apply(kind.object(name, json!({"size": size + 1}))).await;
    }
    pair.synced(2).await;
    let all = format!("{}.{}", kind.name, kind.group);
    let sizes = async || {
        let mut sizes: Vec<_> = provider
            .list(&all)
            .await
            .iter()
            .map(|it| it["spec"]["size"].as_i64().unwrap())
            .collect();
        sizes.sort_unstable();
        sizes
    };
    assert_eq!(sizes().await, [0, 1, 2]);

    consumer.apply(kind.object("taken", json!({"size": 3}))).await;
    let event = consumer.wait_event(kind.at("taken"), "Held").await;
    assert!(text(&event["message"]).contains("the provider's own"), "{event:#}");
    for name in ["taken".into(), long("a")] {
        consumer.delete(kind.at(&name)).await;
        consumer.gone(kind.at(&name)).await;
    }
    assert_eq!((sizes().await, provider.get(address(&own)).await), (vec![0, 2], own));
    pair.finish().await;
}
