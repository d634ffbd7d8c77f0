//! Work that is large, or that has to queue.

use super::cost::reconciles;
use super::*;

#[tokio::test]
async fn large_objects_are_worked_on_and_listed_a_few_at_a_time() {
    const COUNT: usize = 14;
    let (t, value) = (scenario().await, "x".repeat(1_000_000));
    for index in 0..COUNT {
        t.apply(managed(&format!("large-{index}"), &value)).await;
    }
    let operator = t.operator(OBJECTS_ONLY).await;
    reconciles(&operator, COUNT).await;

    // From its finalizer to its last status, an Object is under way.
    let requests: Vec<_> = t.audit().await.into_iter().filter(|it| it.by_operator()).collect();
    let span = |index| {
        let name = format!("large-{index}");
        let own: Vec<_> =
            requests.iter().filter(|it| it.resource == "objects" && it.name == name).collect();
        own[0].received..=own[own.len() - 1].received
    };
    let spans: Vec<_> = (0..COUNT).map(span).collect();
    let beside = |it: &std::ops::RangeInclusive<_>| {
        spans.iter().filter(|other| other.contains(it.start())).count()
    };
    let at_once = spans.iter().map(beside).max().unwrap();
    assert!((2..=6).contains(&at_once), "{at_once} MB at once");

    operator.terminate().await;
    let from = t.audit().await.len();
    reconciles(&t.operator(OBJECTS_ONLY).await, COUNT).await;
    let restart = t.audit().await.split_off(from);
    for resource in ["objects", "configmaps"] {
        let is_page =
            |it: &&Request| it.by_operator() && it.verb == "list" && it.resource == resource;
        let mut tokens =
            restart.iter().filter(is_page).filter_map(|it| it.uri.split_once("continue="));
        assert!(
            tokens.any(|(_, token)| !token.starts_with('&')),
            "all {resource} came in one page"
        );
    }
    assert!(!restart.iter().any(|it| it.dry_run));
    for index in 0..COUNT {
        t.delete(format!("ConfigMap/large-{index}")).await;
    }
    t.finish().await;
}

#[tokio::test]
async fn a_repair_does_not_wait_behind_new_objects() {
    let t = scenario().await;
    let operator = t.operator(OBJECTS_ONLY).await;
    t.apply(managed("old", "1")).await;
    t.wait("Object/old", "Ready").await;

    // It takes connections, and never answers.
    let hanging = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = testbed::MutatingWebhook::start(|_, _| {}).await.unwrap();
    let mut configuration = webhook.configuration(&t.ns, &["secrets"]).unwrap();
    configuration["webhooks"][0]["clientConfig"]["url"] =
        format!("https://{}", hanging.local_addr().unwrap()).into();
    configuration["webhooks"][0]["timeoutSeconds"] = 1.into();
    t.apply(configuration.clone()).await;
    let secret =
        |name: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
    eventually("the webhook", async || {
        t.try_apply(secret(&format!("s{}", fastrand::u32(..)))).await.err()
    })
    .await;
    configuration["webhooks"][0]["timeoutSeconds"] = 30.into();
    t.apply(configuration).await;

    for index in 0..40 {
        let name = format!("new-{index}");
        t.apply(object(&name, secret(&name), json!({}))).await;
    }
    let waiting = async || {
        let metrics = operator.metrics().await.unwrap();
        let depth =
            metrics.lines().find_map(|it| it.strip_prefix(r#"chary_queue_depth{kind="Object"} "#));
        depth.unwrap().parse::<usize>().unwrap()
    };
    eventually("a queue", async || (waiting().await > 0).then_some(())).await;
    t.patch("ConfigMap/old", json!({"data": {"k": "drift"}})).await;
    t.wait_until("ConfigMap/old", |it| it["data"]["k"] == "1").await;
    assert!(
        t.get("Object/new-39").await["metadata"]["finalizers"].is_null(),
        "the queue was worked off first"
    );

    t.delete(format!("MutatingWebhookConfiguration/{}", t.ns)).await;
    drop(hanging);
    operator.terminate().await;
    t.finish().await;
}
