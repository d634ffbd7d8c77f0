//! The operator's memory limit: what it refuses, and that no tenant can take it from another.

use testbed::faults::{Fault, Requests};
use testbed::hostile::HostileServer;

use super::*;
use crate::object::object;
use crate::plan::{free_form, install_widgets, secret, widget, widget_crd};

/// The kernel ends it if it goes over the limit, where that is enough for a debug build to start.
async fn within_limit(t: &Scenario, mebibytes: u64) -> Operator {
    let operator =
        t.operator(&format!("--controllers object --memory-limit {}", mebibytes << 20)).await;
    if cfg!(target_os = "linux") && mebibytes >= 128 {
        operator.cap_memory(mebibytes << 20).unwrap();
    }
    operator
}

fn filled(name: &str, kilobytes: usize) -> Value {
    config_map(name, json!({"text": "x".repeat(kilobytes * 1000)}))
}

async fn is_repaired(t: &Cluster, name: &str) {
    t.patch(format!("ConfigMap/{name}"), json!({"data": {"version": "drifted"}})).await;
    t.wait_until(format!("ConfigMap/{name}"), |it| it["data"]["version"] == "1").await;
}

#[tokio::test]
async fn a_revision_that_the_operator_has_no_memory_for_is_stalled_until_it_has() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = within_limit(&t, 60).await;
    push(&t, "--wait", &[at(1, "item")], 0).await;
    let large = config_map("large", json!({"text": "x".repeat(512 << 10)}));
    t.apply(inline("other", &[at(1, "moving"), at(1, "stays")], json!({}))).await;
    t.wait("Bundle/other", "Ready").await;
    push(&t, "", &[at(2, "item"), at(1, "moving"), large], 0).await;
    let stalled = t.wait(SHOP, "Stalled=True/Unsupported").await;
    let words = ["at least 62Mi", "has 60Mi", "resources.limits.memory"];
    assert_mentions(message(&stalled, "Stalled"), &words);
    assert_eq!((version(&t, "item").await, inventory(&stalled).len()), (Some(1), 1));
    // What it wants still counts.
    t.apply(inline("other", &[at(1, "stays")], json!({}))).await;
    t.wait_until("Bundle/other", |it| inventory(it).len() == 1).await;
    assert_eq!(version(&t, "moving").await, Some(1));
    operator.terminate().await;

    let _operator = within_limit(&t, 63).await;
    t.wait_until(SHOP, |it| it["status"]["appliedRevision"] == 2).await;
    assert_eq!(version(&t, "item").await, Some(2));
    t.finish().await;
}

#[tokio::test]
async fn an_upgrade_that_fits_alone_shows_its_plan_beside_the_revision_that_runs() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let _operator = within_limit(&t, 128).await;
    // Each takes nine tenths of the room for large work.
    let all =
        |kilobytes| (0..11).map(|n| filled(&format!("large-{n}"), kilobytes)).collect::<Vec<_>>();
    push(&t, "--wait", &all(640), 0).await;
    push(&t, "--approval Required --wait", &all(641), 1).await;
    t.approve(SHOP).await;
    t.wait_until(SHOP, |it| it["status"]["appliedRevision"] == 2).await;
    t.finish().await;
}

#[tokio::test]
async fn an_answer_or_a_spec_that_is_too_large_stops_its_own_resource_alone() {
    let t = Scenario::exclusive().await;
    all_rights(&t).await;
    install_widgets(&t, widget_crd(&t, free_form())).await;
    let (operator, hostile) =
        (within_limit(&t, 128).await, HostileServer::start(t.access()).await.unwrap());
    t.apply(secret("hostile", "stringData", json!({"kubeconfig": hostile.access.kubeconfig()})))
        .await;
    let remote = json!({"mode": "Observe", "kubeconfigSecretRef": {"name": "hostile"}});
    t.apply(
        testbed::hostile::ANSWERS.map(|name| object(name, at(1, name), remote.clone())).to_vec(),
    )
    .await;
    let dense = |name| widget(&t, name, json!({"rows": vec![json!({"n": 1}); 150_000]}));
    t.create(dense("stored")).await;
    t.apply(object("stored", widget(&t, "stored", json!({})), json!({"mode": "Observe"}))).await;
    t.create(object("wanted", dense("wanted"), json!({}))).await;
    t.apply(inline("shop", &[at(1, "item")], json!({}))).await;

    for name in ["dense", "nested", "stored", "wanted"] {
        let stalled = t.wait(format!("Object/{name}"), "Stalled=True/Unsupported").await;
        assert_mentions(
            message(&stalled, "Stalled"),
            &["needs a memory limit of at least", "has 128Mi"],
        );
    }
    for name in ["endless", "bomb"] {
        t.wait_until(format!("Object/{name}"), |it| {
            message(it, "Ready").contains("over the limit of 12 MiB")
        })
        .await;
    }
    t.wait(SHOP, "Ready").await;
    is_repaired(&t, "item").await;
    t.delete("Object/wanted").await;
    t.gone("Object/wanted").await;
    assert_eq!(operator.status(), None);
    t.delete(address(&widget_crd(&t, free_form()))).await;
    t.finish().await;
}

#[tokio::test]
async fn what_others_have_put_into_the_targets_counts() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = within_limit(&t, 128).await;
    let all = |version| (0..30).map(|n| at(version, &format!("item-{n}"))).collect::<Vec<_>>();
    push(&t, "--wait", &all(1), 0).await;
    for n in 0..30 {
        t.patch(format!("ConfigMap/item-{n}"), json!({"data": {"theirs": "x".repeat(900_000)}}))
            .await;
    }
    // Targets that need no write are not held together.
    assert!(has_condition(&t.settle(SHOP).await, "Ready"));
    push(&t, "", &all(2), 0).await;
    t.wait(SHOP, "Stalled=True/Unsupported").await;
    assert_eq!((version(&t, "item-0").await, operator.status()), (Some(1), None));
    t.finish().await;
}

#[tokio::test]
async fn specs_and_revisions_that_the_cache_has_no_room_for_are_read_again() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    // The cache has a sixteenth of the limit, which five or six of these specs fill.
    let _operator = within_limit(&t, 80).await;
    let long = |name: &str| config_map(name, json!({"version": "1", "text": "x".repeat(870_000)}));
    for n in 0..8 {
        t.apply(object(&format!("long-{n}"), long(&format!("long-{n}")), json!({}))).await;
        t.wait(format!("Object/long-{n}"), "Ready").await;
    }
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(700_000).collect();
    let noisy = |name| config_map(name, json!({"text": noise}));
    push(&t, "--wait", &[at(1, "item"), noisy("first"), noisy("second")], 0).await;

    let from = t.audit().await.len();
    is_repaired(&t, "long-7").await;
    is_repaired(&t, "item").await;
    let requests = crate::operate::cost::work(&t, from).await;
    assert!(
        ["get objects", "get secrets"].iter().all(|it| requests.contains(&it.to_string())),
        "{requests:?}"
    );
    assert_eq!(t.get("ConfigMap/long-7").await["data"], long("long-7")["data"]);
    t.finish().await;
}

#[tokio::test]
async fn a_tenant_whose_server_hangs_gives_up_its_memory_for_anothers_repair() {
    let t = Scenario::exclusive().await;
    let other = t.new_namespace("other").await;
    t.accounts().await;
    other.accounts().await;
    let (_operator, slow) =
        (within_limit(&t, 128).await, HostileServer::start(t.access()).await.unwrap());
    // Each takes more than half of the room for large work.
    let large = [(0..8).map(|n| filled(&format!("large-{n}"), 600)).collect(), vec![at(1, "item")]]
        .concat();
    push(&other, "--wait", &large, 0).await;

    t.apply(secret("slow", "stringData", json!({"kubeconfig": slow.access.kubeconfig()}))).await;
    slow.server.inject(Fault::Hang.on(Requests::writes().under("/configmaps/")));
    let spec = json!({"revision": 1, "kubeconfigSecretRef": {"name": "slow"}});
    t.apply(json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Bundle", "metadata": {"name": "shop"}, "spec": spec})).await;
    push(&t, "", &large, 0).await;
    slow.server
        .wait_until(|requests| requests.iter().any(|it| it.method == "PATCH"))
        .await
        .unwrap();
    is_repaired(&other, "item").await;
    assert!(
        _operator
            .metrics()
            .await
            .unwrap()
            .contains(r#"chary_reconciles_total{kind="Bundle",result="yielded"}"#)
    );

    slow.server.heal();
    t.wait(SHOP, "Ready").await;
    t.finish().await;
}

#[tokio::test]
async fn a_replacement_that_waits_for_a_finalizer_holds_no_memory() {
    let t = Scenario::exclusive().await;
    let other = t.new_namespace("other").await;
    t.accounts().await;
    other.accounts().await;
    let _operator = within_limit(&t, 128).await;
    let with = |last: Value| {
        [(0..8).map(|n| filled(&format!("large-{n}"), 600)).collect(), vec![last]].concat()
    };
    let frozen = |version| {
        let mut frozen = annotated(at(version, "frozen"), "chary.dev/replace", "allow");
        (frozen["immutable"], frozen["metadata"]["finalizers"]) =
            (true.into(), json!(["example.com/hold"]));
        frozen
    };
    push(&other, "--wait", &with(at(1, "item")), 0).await;
    push(&t, "--wait", &with(frozen(1)), 0).await;
    push(&t, "", &with(frozen(2)), 0).await;
    t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
    t.approve(SHOP).await;
    t.wait_until("ConfigMap/frozen", |it| it["metadata"]["deletionTimestamp"].is_string()).await;
    is_repaired(&other, "item").await;
    assert_eq!(version(&t, "frozen").await, Some(1));
    t.finish().await;
}
