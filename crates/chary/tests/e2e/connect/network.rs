//! Connections: how many, of which protocol, and what happens when one goes silent.

use std::collections::BTreeSet;

use axum::http::Version;
use futures::{StreamExt, stream};
use testbed::faults::Identity;
use testbed::{Access, Handshake, PATIENCE, Recorder, Relay, Speaks, poll};

use super::*;

const LEASE: &str = "Lease/chary-system/chary";

/// The same identity, by way of a relay.
fn relayed(access: &Access) -> (Relay, Access) {
    let upstream = access.server.trim_start_matches("https://").parse().unwrap();
    let relay = Relay::start(upstream, Handshake::None).unwrap();
    let access = access.at_server(&format!("https://{}", relay.address()));
    (relay, access)
}

/// `CHARY_NAMESPACES` makes it larger. Each namespace takes three watches.
#[tokio::test]
async fn watches_under_narrow_roles_share_a_few_sockets() {
    let count: usize = std::env::var("CHARY_NAMESPACES").map_or(120, |it| it.parse().unwrap());
    let t = Scenario::fresh().await;
    t.install_chart("").await;
    let names: Vec<_> = (0..count).map(|n| format!("team-{n}")).collect();
    let in_each = |make: &dyn Fn(&str) -> Value| Vec::from_iter(names.iter().map(|it| make(it)));
    let create = async |resources: Vec<Value>| {
        stream::iter(resources).for_each_concurrent(8, async |it| drop(t.apply(it).await)).await;
    };
    let in_namespace = |mut resource: Value, namespace: &str| {
        resource["metadata"]["namespace"] = namespace.into();
        resource
    };
    let source =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "source", "path": "data.k"});
    let spec = json!({"valuesFrom": [{"source": source, "to": "data.k"}]});
    let object = object("o", config_map("target", json!({})), spec);
    let objects = in_each(&|name| in_namespace(object.clone(), name));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let roles = t.chary("rbac -f -").stdin(list).await.expect(0).stdout;
    create(in_each(
        &|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
    ))
    .await;
    create(in_each(&|name| in_namespace(config_map("source", json!({"k": "1"})), name))).await;
    // One at a time, as the parser limits the documents of a stream.
    create(roles.split("\n---\n").flat_map(|role| role.documents("").unwrap()).collect()).await;
    create(objects).await;

    let operator = t.operator("--controllers object --leader-elect").await;
    for name in &names {
        t.in_namespace(name).wait("Object/o", "Ready=True").await;
    }
    for name in [&names[0], &names[count - 1]] {
        assert_drift_is_repaired(&t.in_namespace(name)).await;
    }
    let is_open = |it: &&Request| it.by_operator() && it.verb == "watch" && !it.finished;
    let watches = t.audit().await.iter().filter(is_open).count();
    let descriptors = operator.usage().unwrap().descriptors;
    println!("{count} namespaces: {watches} watches, {descriptors} descriptors");
    // Each account watches its target and its source by name. The operator watches the accounts across namespaces.
    assert!(watches >= 2 * count, "{watches}");
    // A socket for each hundred watches, and what any operator has open.
    assert!(descriptors <= watches / 100 + 25 && descriptors < 100, "{descriptors}");
    assert_eq!(t.get(LEASE).await["spec"]["leaseTransitions"], 0);
    assert!(operator.terminate().await.success());
    t.finish().await;
}

#[tokio::test]
async fn the_operator_works_through_a_proxy_of_few_streams_or_of_http_1() {
    let t = Scenario::shared().await;
    let identity = Identity::for_loopback().unwrap();
    for (name, speaks, version) in [
        ("few", Speaks::Http2(&identity, 1), Version::HTTP_2),
        ("old", Speaks::Http1(&identity), Version::HTTP_11),
    ] {
        let recorder = Recorder::start(t.access(), speaks).unwrap();
        let mut access = t.access().at_server(&recorder.url());
        access.ca.clone_from(&identity.ca);
        t.apply(kubeconfig_secret(name, &access.kubeconfig())).await;
        for n in 0..3 {
            let (object, there) =
                (format!("{name}-{n}"), t.new_namespace(&format!("{name}-{n}")).await);
            t.apply(elsewhere(&object, name, &there.ns)).await;
            t.wait(format!("Object/{object}"), "Ready=True").await;
            assert_drift_is_repaired(&there).await;
        }
        let requests = recorder.take();
        assert!(requests.iter().all(|request| request.version == version));
        let watches = requests.iter().filter(|it| it.uri.to_string().contains("watch=true"));
        assert_eq!(BTreeSet::from_iter(watches.map(|it| it.peer)).len(), 3, "{requests:?}");
    }
    t.finish().await;
}

#[tokio::test]
async fn a_large_answer_comes_compressed() {
    let t = Scenario::bare().await;
    // The server compresses from 128 KiB.
    let large = config_map("large", json!({"k": "x".repeat(500_000)}));
    t.apply_as("kubectl", large.clone()).await;
    let (relay, access) = relayed(t.access());
    let received = async |flags: &str| {
        let before = relay.bytes_received();
        t.with_access(&access).chary(&format!("plan -f - {flags}")).stdin(&large).await.expect(0);
        relay.bytes_received() - before
    };
    assert!(received("").await < 100_000);
    assert!(received("--disable-compression").await > 1_000_000);
}

/// Without pings it would take five minutes, and a wait gives up after one.
#[tokio::test]
async fn a_silent_connection_shows_in_the_status_and_is_replaced() {
    let t = Scenario::shared().await;
    let (relay, access) = relayed(t.access());
    t.apply(kubeconfig_secret("prod", &access.kubeconfig())).await;
    t.apply(elsewhere("a", "prod", &t.ns)).await;
    t.wait("Object/a", "Ready=True").await;

    let began = std::time::Instant::now();
    relay.silence();
    t.patch("ConfigMap/target", json!({"data": {"k": "drift"}})).await;
    t.wait("Object/a", "Ready=Unknown/Unreachable").await;
    println!("in the status after {:?}", began.elapsed());
    relay.serve_new_connections();
    t.wait_until("ConfigMap/target", |map| map["data"]["k"] == "1").await;
    t.finish().await;
}

#[tokio::test]
async fn a_leader_outlives_a_renewal_that_hangs() {
    let t = Scenario::exclusive().await;
    let (relay, access) = relayed(&t.operator_access().await);
    let leader = t.spawn_operator_with(&access, "--controllers object --leader-elect");
    let lease = t.wait_until(LEASE, |it| it["spec"]["holderIdentity"].is_string()).await;
    t.wait_until(LEASE, |it| it["spec"]["renewTime"] != lease["spec"]["renewTime"]).await;

    relay.silence();
    relay.serve_new_connections();
    let hung = async || {
        anyhow::ensure!(t.operator_log().contains("a renewal of the Lease got no answer"));
        Ok(())
    };
    poll(PATIENCE, hung).await.unwrap();
    // So many renewals take longer than the deadline that was running.
    for _ in 0..5 {
        let last = t.get(LEASE).await;
        t.wait_until(LEASE, |it| it["spec"]["renewTime"] != last["spec"]["renewTime"]).await;
    }
    assert!(leader.terminate().await.success());
    t.finish().await;
}
