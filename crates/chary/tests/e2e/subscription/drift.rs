//! What happens on the gateway behind Chary's back, or later than it should.

use std::time::Instant;

use testbed::faults::{Fault, Requests};

use super::*;

const INTERVAL_SECONDS: u64 = 10;

#[tokio::test]
async fn drift_is_repaired_from_one_list_an_interval() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    let interval = format!("{INTERVAL_SECONDS}s");
    let mut plans = Vec::new();
    for name in ["gold", "silver", "bronze"] {
        plans.push(deploy(&t, plan(&t, name, json!({"interval": interval}))).await);
    }
    let (mut ids, mut tokens) = (Vec::new(), Vec::new());
    for name in ["status", "plan", "token", "idle-1", "idle-2"] {
        tokens.push(new_token(&t, name).await);
        ids.push(
            deploy(
                &t,
                subscription(&t, name, json!({"interval": interval, "planRef": {"name": "gold"}})),
            )
            .await,
        );
    }

    // Both lists are taken afresh after this instant, so each further one takes a whole interval.
    let began = Instant::now();
    t.settle(GOLD).await;
    t.settle("Subscription/idle-1").await;
    gateway.clear_log();
    let secret_reads = async || {
        let requests = t.audit().await;
        let here = requests.iter().filter(|it| it.by_operator() && it.namespace == t.ns);
        here.filter(|it| it.verb == "get" && it.resource == "secrets").count()
    };
    let reads_before = secret_reads().await;
    let changes = [
        json!({"status": "REVOKED"}),
        json!({"subscriptionPlanId": plans[1]}),
        json!({"subscriptionToken": "theirs"}),
    ];
    for (id, change) in ids.iter().zip(changes) {
        gateway.admin.update_subscription(id, change).await.unwrap();
    }
    gateway.admin.update_plan(&plans[2], json!({"status": "INACTIVE"})).await.unwrap();
    gateway
        .wait_until(|log| {
            log.iter().filter(|request| request.is_write() && request.status == Some(200)).count()
                >= 4
        })
        .await
        .unwrap();
    assert!(tokens.iter().all(|token| gateway.admits(&t.ns, token)));
    assert_eq!(row(&gateway, &ids[1]).await["subscriptionPlanId"], plans[0]);
    assert_eq!(
        gateway.admin.plan_named(&plan_name(&t, "bronze")).await.unwrap().unwrap()["status"],
        "ACTIVE"
    );

    // The next list shows the rows as we left them, so nothing is sent a second time.
    let lists = |log: &[testbed::faults::Request], path| {
        // An edited resource asks for its own row, with a filter.
        let whole = log.iter().filter(|request| request.query.is_empty());
        whole.filter(|request| request.path.ends_with(path)).count() as u64
    };
    let so_far = lists(&gateway.requests(), "/subscriptions");
    gateway.wait_until(|log| lists(log, "/subscriptions") > so_far).await.unwrap();
    assert_eq!(secret_reads().await, reads_before, "a Secret that did not change was read again");
    edit(&t, "Subscription/token", json!({"deletionPolicy": "Retain"}), "TokenApplied=True").await;
    assert_eq!(gateway.writes().len(), 4);

    // A slow machine only raises the allowance.
    let log = gateway.requests();
    let allowance = began.elapsed().as_secs() / INTERVAL_SECONDS;
    for path in ["/subscriptions", "/subscription-plans"] {
        assert!(lists(&log, path) <= allowance, "more than {allowance} lists of {path}: {log:#?}");
    }
    t.finish().await;
}

#[tokio::test]
async fn everything_comes_back_after_a_wiped_database() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({})).await;
    let interval = format!("{INTERVAL_SECONDS}s");
    let old_plan = deploy(&t, plan(&t, "gold", json!({"interval": interval}))).await;
    let token = new_token(&t, "shop").await;
    deploy(
        &t,
        subscription(&t, "shop", json!({"interval": interval, "planRef": {"name": "gold"}})),
    )
    .await;

    gateway.admin.delete_api(&t.ns).await.unwrap();
    gateway.admin.delete_plan(&old_plan).await.unwrap();
    assert_says(&t.wait(SHOP, "Ready=False/NotFound").await, "Ready", "no REST API");
    gateway.admin.create_api(&t.ns, &[]).await.unwrap();

    let id = id_of(&t.wait(SHOP, "Ready=True").await);
    let new_plan = gateway.admin.plan_named(&plan_name(&t, "gold")).await.unwrap().unwrap();
    assert_eq!(row(&gateway, &id).await["subscriptionPlanId"], new_plan["id"]);
    assert!(gateway.admin.knows_token(&t.ns, &token).await.unwrap());
    t.finish().await;
}

#[tokio::test]
async fn a_subscription_comes_back_under_its_id_and_on_its_plans_new_one() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    deploy(&t, plan(&t, "gold", json!({}))).await;
    let token = new_token(&t, "shop").await;
    let id = deploy(&t, subscription(&t, "shop", json!({"planRef": {"name": "gold"}}))).await;

    gateway.wipe();
    gateway.admin.create_api(&t.ns, &[]).await.unwrap();
    t.settle(SHOP).await;
    assert_says(&t.wait(SHOP, "Reconciling=True/NotFound").await, "Ready", "plan not found");
    let plan = id_of(&t.settle(GOLD).await);
    assert_eq!(id_of(&t.wait(SHOP, "Ready=True").await), id);
    assert_eq!(row(&gateway, &id).await["subscriptionPlanId"], plan);
    assert!(gateway.admits(&t.ns, &token));
    t.finish().await;
}

#[tokio::test]
async fn a_connection_secret_plan_and_api_may_each_arrive_late() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    let api = format!("{}-late", t.ns);
    t.apply(subscription(&t, "shop", json!({"apiId": api, "planRef": {"name": "gold"}}))).await;
    let waits_for = async |what: &str| {
        let waiting =
            t.wait_until(SHOP, |resource| message(resource, "Ready").contains(what)).await;
        assert!(has_condition(&waiting, "Reconciling=True"), "{:#}", waiting["status"]);
    };
    waits_for("GatewayConnection").await;
    connect(&t, &gateway, json!({})).await;
    waits_for("/shop does not exist").await;
    new_token(&t, "shop").await;
    waits_for("SubscriptionPlan gold").await;
    t.apply(plan(&t, "gold", json!({}))).await;
    waits_for("no REST API").await;
    gateway.admin.create_api(&api, &[]).await.unwrap();
    assert_eq!(t.wait(SHOP, "Ready=True").await["metadata"]["generation"], 1);
    t.finish().await;
}

#[tokio::test]
async fn a_bare_404_is_not_a_deletion() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({})).await;
    new_token(&t, "shop").await;
    let id = deploy(&t, subscription(&t, "shop", json!({}))).await;

    gateway.clear_log();
    gateway.inject(Fault::Status(404).on(Requests::all()));
    t.settle(SHOP).await;
    let blind = t.wait(SHOP, "UpToDate=Unknown/ObserveFailed").await;
    assert_eq!([&blind["status"]["id"], &blind["status"]["inventory"][0]["id"]], [&json!(id); 2]);
    t.delete(SHOP).await;
    t.wait_until(SHOP, |resource| message(resource, "Ready").contains("cannot delete")).await;
    assert_eq!(writes(&gateway), json!([]));

    gateway.heal();
    t.gone(SHOP).await;
    assert_eq!(rows(&t, &gateway).await.len(), 0);
    t.finish().await;
}
