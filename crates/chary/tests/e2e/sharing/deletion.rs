//! Deleting an object deletes its copy, and nothing else does.

use super::fixture::*;
use crate::apply::pause::{Pause, Point};
use crate::support::*;

async fn create(pair: &Pair, kind: &Kind, names: &[&str]) {
    for name in names {
        pair.consumer.apply(kind.object(name, json!({"size": 1}))).await;
    }
    pair.synced(names.len()).await;
}

async fn deletes_up(pair: &Pair, kind: &Kind) -> Vec<String> {
    let writes = writes_up(&pair.provider, kind).await.into_iter();
    let mut names: Vec<_> =
        writes.filter(|request| request.verb == "delete").map(|request| request.name).collect();
    names.dedup();
    names
}

#[tokio::test]
async fn an_object_waits_for_its_copy_which_outlives_a_403_and_a_revocation() {
    let (pair, kind, theirs) = Pair::bound().await;
    let Pair { provider, consumer, binding, .. } = &pair;
    create(&pair, &kind, &["slow", "stuck", "kept"]).await;
    let [slow, stuck, kept] = ["slow", "stuck", "kept"].map(|name| kind.at(name));

    theirs.patch(&slow, json!({"metadata": {"finalizers": ["example.com/backup"]}})).await;
    consumer.delete(&slow).await;
    theirs.wait_until(&slow, is_terminating).await;
    theirs.patch_status(&slow, json!({"status": {"phase": "Deleting"}})).await;
    consumer.wait_until(&slow, |slow| slow["status"]["phase"] == "Deleting").await;
    theirs.patch(&slow, json!({"metadata": {"finalizers": null}})).await;
    consumer.gone(&slow).await;

    pair.provider_operator.kill();
    theirs.delete("RoleBinding/chary-consumer").await;
    let home = provider.get(&pair.grant).await["status"]["namespace"].take();
    let user = format!("system:serviceaccount:{}:chary-consumer", text(&home));
    eventually("the 403", async || {
        (!theirs.allowed(&user, "get", &kind.crd_name()).await).then_some(())
    })
    .await;
    consumer.delete(&stuck).await;
    assert!(text(&consumer.wait_event(&stuck, "Refused").await["message"]).contains("forbidden"));
    assert!(is_terminating(&consumer.get(&stuck).await));

    // The operator stays down, or it would give the right back before it revokes it.
    provider.api().purge(&pair.grant).await.unwrap();
    let home = provider.in_namespace(text(&home));
    for part in ["RoleBinding", "ConfigMap", "Lease"] {
        home.api().purge(format!("{part}/chary-consumer")).await.unwrap();
    }
    // The Lease's renewal may be refused first, which is `Forbidden` too.
    let revoked =
        consumer.wait_until(binding, |binding| message(binding, "Ready").contains("revoked")).await;
    assert!(has_condition(&revoked, "Ready=False/Forbidden"), "{revoked:#}");
    consumer.patch(&stuck, annotate("chary.dev/orphan", "true")).await;
    consumer.gone(&stuck).await;
    assert!(!is_terminating(&consumer.get(&kept).await));

    let secret = &revoked["spec"]["kubeconfigSecretRef"]["name"];
    consumer.delete(format!("Secret/{}", text(secret))).await;
    consumer.delete(binding).await;
    consumer.gone(binding).await;
    assert_eq!(consumer.get(&kept).await["metadata"]["finalizers"], Value::Null);
    assert_eq!(deletes_up(&pair, &kind).await, ["slow"]);
    assert!(
        !is_terminating(&theirs.get(&stuck).await) && !is_terminating(&theirs.get(&kept).await)
    );
    pair.finish().await;
}

#[tokio::test]
async fn deleting_the_crd_or_unbinding_with_delete_keeps_the_copies() {
    let (pair, kind, theirs) = Pair::bound().await;
    let Pair { consumer, binding, .. } = &pair;
    create(&pair, &kind, &["first"]).await;
    let uid = consumer.get(kind.crd()).await["metadata"]["uid"].take();
    consumer.delete(kind.crd()).await;
    consumer
        .wait_until(kind.crd(), |crd| {
            crd["metadata"]["uid"] != uid && condition(crd, "Established")["status"] == "True"
        })
        .await;
    pair.counts("orphaned", 1).await;

    create(&pair, &kind, &["second"]).await;
    consumer.patch(binding, json!({"spec": {"deletionPolicy": "Delete"}})).await;
    consumer.delete(binding).await;
    consumer.gone(binding).await;
    consumer.gone(kind.crd()).await;
    assert_eq!(deletes_up(&pair, &kind).await, [""; 0]);
    assert_eq!(theirs.list(format!("{}.example.com", kind.name)).await.len(), 2);
    pair.finish().await;
}

#[tokio::test]
async fn the_lease_is_handed_over_only_once_the_sync_has_stopped_writing() {
    let (mut pair, kind, theirs) = Pair::bound().await;
    pair.consumer_operator.kill();
    // The sync puts its finalizer on a new object, and that write is held.
    let operator = pair.consumer.with_access(&pair.consumer.operator_access().await);
    let pause = Pause::at(&operator, Point::Request, "/held", 0).await;
    let flags = "--controllers binding --leader-elect";
    pair.consumer_operator = pair.consumer.spawn_operator_with(pause.cluster.access(), flags);
    pair.consumer.settle(&pair.binding).await;
    pair.consumer.apply(kind.object("held", json!({"size": 1}))).await;
    pause.reached().await;

    let lease = format!("Lease/{OPERATOR_NAMESPACE}/chary");
    pair.consumer_operator.signal(Signal::TERM);
    let is_draining =
        async || pair.consumer.operator_log().contains("finishing what").then_some(());
    eventually("the drain", is_draining).await;
    let renewed = pair.consumer.get(&lease).await["spec"]["renewTime"].take();
    let later = pair.consumer.wait_until(&lease, |it| it["spec"]["renewTime"] != renewed).await;
    assert_ne!(later["spec"]["holderIdentity"], "");

    pause.resume();
    assert!(pair.consumer_operator.exited().await.success());
    assert_eq!(pair.consumer.get(&lease).await["spec"]["holderIdentity"], "");
    // The sync's next write, of the copy, came after the gate had closed.
    assert_eq!(theirs.find(kind.at("held")).await, None);
    pair.consumer.api().purge(kind.at("held")).await.unwrap();
    pair.finish().await;
}
