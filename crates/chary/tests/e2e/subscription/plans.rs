//! SubscriptionPlan, and `planRef`.

use super::*;

#[tokio::test]
async fn a_plan_changes_in_place_and_is_deleted_after_its_subscriptions() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({})).await;
    let limits = json!({"throttleLimitCount": 5, "throttleLimitUnit": "Min", "expiryTime": "2040-01-01T02:00:00+02:00", "billingPlan": "monthly"});
    let id = deploy(&t, plan(&t, "gold", limits)).await;
    new_token(&t, "shop").await;
    let shop = deploy(&t, subscription(&t, "shop", json!({"planRef": {"name": "gold"}}))).await;

    let name = plan_name(&t, "platinum");
    let fields = json!({"planName": format!(" {name} "), "throttleLimitCount": 9, "billingPlan": null, "stopOnQuotaReach": false});
    edit(&t, GOLD, fields, "UpToDate=True").await;
    let stored = gateway.admin.plan_named(&name).await.unwrap().unwrap();
    let fields =
        ["id", "throttleLimitCount", "billingPlan", "stopOnQuotaReach"].map(|field| &stored[field]);
    assert_eq!(json!(fields), json!([id, 9, null, false]));

    // A plan that is stalled does not stall its subscriptions.
    assert_says(
        &edit(&t, GOLD, json!({"expiryTime": null}), "Stalled=True/Unsupported").await,
        "Ready",
        "expiry time",
    );
    assert!(has_condition(&t.settle(SHOP).await, "Ready=True"));

    t.delete(GOLD).await;
    assert_says(&t.wait(GOLD, "Ready=False/DependencyNotReady").await, "Ready", "shop");
    assert!(has_condition(&t.settle(SHOP).await, "Ready=True"));
    assert_eq!(row(&gateway, &shop).await["subscriptionPlanId"], id);

    gateway.clear_log();
    remove(&t, SHOP).await;
    t.gone(GOLD).await;
    let deleted: Vec<_> = gateway
        .writes()
        .into_iter()
        .map(|write| write.path.rsplit('/').next().unwrap().to_owned())
        .collect();
    assert_eq!(deleted, [shop, id]);
    t.finish().await;
}

#[tokio::test]
async fn plan_ref_waits_for_its_own_plan_and_takes_no_other() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    gateway.admin.create_plan(json!({"planName": "gold"})).await.unwrap();
    let theirs =
        gateway.admin.create_plan(json!({"planName": plan_name(&t, "gold")})).await.unwrap();
    let elsewhere = t.new_namespace("b").await;
    deploy(&elsewhere, plan(&t, "gold", json!({"planName": "Elsewhere"}))).await;
    gateway.clear_log();

    new_token(&t, "shop").await;
    t.apply(subscription(&t, "shop", json!({"planRef": {"name": "gold"}}))).await;
    assert_says(
        &t.wait(SHOP, "Reconciling=True/DependencyNotReady").await,
        "Ready",
        "does not exist",
    );
    t.apply(plan(&t, "gold", json!({"connectionRef": {"name": "another"}}))).await;
    assert_says(
        &t.wait(SHOP, "Stalled=True/Invalid").await,
        "Ready",
        "uses the connection another",
    );
    t.apply(plan(&t, "gold", json!({}))).await;
    t.wait(GOLD, "Stalled=True/ApprovalRequired").await;
    assert_says(&t.settle(SHOP).await, "Ready", "is not Ready");
    assert_eq!(writes(&gateway), json!([]));

    t.approve(GOLD).await;
    let id = id_of(&t.wait(SHOP, "Ready=True").await);
    assert_eq!(row(&gateway, &id).await["subscriptionPlanId"], theirs);

    remove(&t, SHOP).await;
    remove(&t, GOLD).await;
    assert!(
        gateway.admin.plan_named(&plan_name(&t, "gold")).await.unwrap().is_some(),
        "an adopted plan stays"
    );
    t.finish().await;
}

#[tokio::test]
async fn a_plans_name_is_a_claim() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({"adoption": "Automatic"})).await;
    let (name, elsewhere) = (plan_name(&t, "gold"), t.new_namespace("b").await);
    let first = deploy(&t, plan(&t, "gold", json!({}))).await;
    elsewhere.apply(plan(&t, "gold", json!({}))).await;
    assert_says(&elsewhere.wait(GOLD, "Conflict=True").await, "Ready", "in another namespace");

    // One that is renamed to it keeps its own plan, and takes that along when it goes.
    deploy(&t, plan(&t, "silver", json!({}))).await;
    assert_says(
        &edit(&t, "SubscriptionPlan/silver", json!({"planName": name}), "Conflict=True").await,
        "Ready",
        "/gold",
    );
    remove(&t, "SubscriptionPlan/silver").await;
    assert_eq!(gateway.admin.plan_named(&plan_name(&t, "silver")).await.unwrap(), None);

    remove(&t, GOLD).await;
    let second = id_of(&elsewhere.wait(GOLD, "Ready=True").await);
    assert!(
        second != first && gateway.admin.plan_named(&name).await.unwrap().unwrap()["id"] == second
    );
    t.finish().await;
}
