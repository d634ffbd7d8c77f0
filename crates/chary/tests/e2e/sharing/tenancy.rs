//! A consumer's life on the provider: its namespaces, its count of objects, and its offboarding.

use super::fixture::*;
use crate::support::*;

async fn wait_total(pair: &Pair, total: usize) -> Value {
    pair.provider.wait_until(&pair.grant, |it| it["status"]["objects"]["total"] == total).await
}

#[tokio::test]
async fn a_pattern_makes_namespaces_on_first_use_up_to_the_limit() {
    let (pair, kind) = (Pair::start().await, Kind::new());
    let Pair { consumer, provider, grant, .. } = &pair;
    pair.offer(vec![kind.definition()]).await;
    let template = json!({"labels": {"tier": "gold", "chary.dev/grant": "another"}, "annotations": {"owner": "shop"}});
    let namespaces = json!([consumer.ns, format!("{}-team-*", consumer.ns)]);
    provider.patch(grant, json!({"spec": {"namespaces": namespaces, "maxNamespaces": 2, "namespaceTemplate": template}})).await;
    let [credential, _] = pair.bind(json!({})).await;
    let (first, second, outside) = tokio::join!(
        consumer.new_namespace("team-z"),
        consumer.new_namespace("team-a"),
        consumer.new_namespace("other")
    );
    pair.synced(0).await;
    let made = async || {
        provider
            .list(format!("Namespace?labelSelector=tier=gold,chary.dev/grant={}", pair.name))
            .await
    };
    assert_eq!(made().await.len(), 1, "only the one that is named");

    first.apply(kind.object("orders", json!({"size": 1}))).await;
    let counted = wait_total(&pair, 1).await;
    let theirs = provider.in_namespace(text(&counted["status"]["namespaces"][&first.ns]));
    theirs.get(kind.at("orders")).await;
    assert_eq!(
        provider.get(format!("Namespace/{}", theirs.ns)).await["metadata"]["annotations"]["owner"],
        "shop"
    );

    // A namespace that is no longer used still counts.
    first.delete(kind.at("orders")).await;
    wait_total(&pair, 0).await;
    for (cluster, advice) in [(&second, "maxNamespaces"), (&outside, "does not name")] {
        cluster.apply(kind.object("orders", json!({"size": 2}))).await;
        let event = cluster.wait_event(kind.at("orders"), "NotGranted").await;
        assert!(text(&event["message"]).contains(advice), "{event:#}");
    }
    provider.settle(grant).await;
    assert_eq!(made().await.len(), 2);
    provider.patch(grant, json!({"spec": {"maxNamespaces": 9}})).await;
    wait_total(&pair, 1).await;
    assert_eq!(made().await.len(), 3);
    let lease = format!("Lease/{}/chary-consumer", text(&counted["status"]["namespace"]));
    assert_eq!(provider.writes(lease).await.len(), 1, "no request makes the grant write it again");

    let holder = as_consumer(provider, &credential);
    assert_eq!(holder.try_create(namespace("mine")).await.unwrap_err().code, 403);
    let user = holder.account_user("chary-consumer");
    for resource in ["roles", "rolebindings", "clusterroles", "clusterrolebindings"] {
        assert!(
            !theirs
                .allowed(&user, "create", &format!("{resource}.rbac.authorization.k8s.io"))
                .await
        );
    }
    pair.finish().await;
}

#[tokio::test]
async fn offboarding_revokes_then_removes_the_copies_and_then_the_namespaces() {
    let (pair, kind, global) = (Pair::start().await, Kind::new(), Kind::new());
    let Pair { consumer, provider, grant, .. } = &pair;
    let crds = vec![kind.definition(), global.cluster_scoped()];
    let theirs = pair.offer_with(crds, json!({"clusterScoped": "Prefixed"})).await;
    let [credential, _] = pair.bind(json!({})).await;
    let prefix = pair.synced(0).await["status"]["prefix"].take();
    let prefixed = |name: &str| format!("{}{name}", text(&prefix));
    let own = provider.apply(global.object(&prefixed("own"), json!({}))).await;
    let mut labelled = namespace(&format!("{}-labelled", provider.ns));
    labelled["metadata"]["labels"] =
        provider.get(format!("Namespace/{}", theirs.ns)).await["metadata"]["labels"].take();
    let labelled = provider.apply(labelled).await;
    for object in [
        kind.object("orders", json!({})),
        kind.object("billing", json!({})),
        global.object("ca", json!({})),
    ] {
        consumer.apply(object).await;
    }
    let counted = wait_total(&pair, 3).await;
    assert_eq!(
        counted["status"]["objects"]["crds"],
        json!({kind.crd_name(): 2, global.crd_name(): 1})
    );
    let table = provider.kubectl(&format!("get apigrant {}", pair.name)).await.expect(0).stdout;
    let columns: Vec<Vec<_>> =
        table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!((columns[0][5], columns[1][5]), ("OBJECTS", "3"), "{table}");

    let finalizers = |all: Value| json!({"metadata": {"finalizers": all}});
    theirs.patch(kind.at("orders"), finalizers(json!(["example.com/clean-up"]))).await;
    provider.patch(grant, json!({"spec": {"deletionPolicy": "Delete"}})).await;
    let base = resource("APIGrant", &pair.name, json!({"exportRef": {"name": pair.name}}));
    provider.apply_as("kubectl", &base).await;
    provider.file("base.json", base);
    let unrelated = secret("unrelated", json!({}));
    let plan = provider.chary("plan --base base.json -f -").stdin(unrelated).await.expect(1).stdout;
    assert!(plan.contains("copies and namespaces are deleted too"), "{plan}");
    provider.delete(&pair.export).await;
    provider.delete(grant).await;
    let waiting = provider.wait_until(grant, |it| message(it, "Ready").contains("orders")).await;
    assert!(has_condition(&waiting, "Reconciling=True/Offboarding"), "{waiting:#}");
    assert!(is_terminating(&theirs.get(kind.at("orders")).await));
    theirs.gone(kind.at("billing")).await;
    provider.gone(global.at(&prefixed("ca"))).await;
    assert!(!is_terminating(&provider.get(format!("Namespace/{}", theirs.ns)).await));
    let holder = as_consumer(provider, &credential).in_namespace(&theirs.ns);
    assert!(
        holder.api().get(kind.at("orders")).await.is_err_and(|it| matches!(it.code, 401 | 403))
    );

    theirs.patch(kind.at("orders"), finalizers(Value::Null)).await;
    provider.gone(grant).await;
    assert_eq!(provider.find(format!("Namespace/{}", theirs.ns)).await, None);
    let audit = provider.audit().await;
    let deletes = audit.iter().filter(|it| it.by_operator() && it.verb == "delete");
    let mut steps: Vec<_> = deletes
        .filter_map(|it| match it.resource.as_str() {
            "serviceaccounts" | "rolebindings" | "clusterrolebindings" => Some("credential"),
            "namespaces" => Some("namespaces"),
            other => (other == kind.plural || other == global.plural).then_some("copies"),
        })
        .collect();
    steps.dedup();
    assert_eq!(steps, ["credential", "copies", "namespaces"]);
    for kept in [own, labelled] {
        assert_eq!(provider.get(address(&kept)).await, kept);
    }
    assert!(!is_terminating(&consumer.get(kind.at("orders")).await));
    pair.finish().await;
}
