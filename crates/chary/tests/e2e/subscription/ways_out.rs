//! The ways out that docs/guides/subscription.md names, and no other test takes.

use super::*;

#[tokio::test]
async fn a_subscription_gets_past_each_obstacle_by_an_edit() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    let twin = json!({"applicationId": "shop", "billingCustomerId": "c1"});
    let (first, taken) = stranger(&t, &gateway, twin.clone()).await;
    stranger(&t, &gateway, twin).await;
    new_token(&t, "shop").await;
    t.apply(subscription(&t, "shop", json!({"apiId": "typo", "billingCustomerId": "c2"}))).await;
    assert_says(&t.wait(SHOP, "Ready=False/NotFound").await, "Ready", "no REST API");
    let several = edit(&t, SHOP, json!({"apiId": t.ns}), "Stalled=True/Conflict").await;
    assert_says(&several, "Ready", "2 subscriptions");
    let billing = edit(&t, SHOP, json!({"externalRefId": first}), "Stalled=True/Unsupported").await;
    assert_says(&billing, "Ready", "billingCustomerId");
    edit(&t, SHOP, json!({"billingCustomerId": null}), "Stalled=True/ApprovalRequired").await;

    put_token(&t, "bank", &taken).await;
    t.apply(subscription(&t, "bank", json!({}))).await;
    let bank = "Subscription/bank";
    assert_says(&t.wait(bank, "Stalled=True/Conflict").await, "Ready", "the id or the token");
    let token = new_token(&t, "bank").await;
    t.wait(bank, "Ready=True").await;
    assert!(gateway.admits(&t.ns, &token));

    t.approve(SHOP).await;
    assert_eq!(id_of(&t.wait(SHOP, "Ready=True").await), first);

    let inactive = json!({"planName": "Old", "status": "INACTIVE"});
    let plan = gateway.admin.create_plan(inactive).await.unwrap();
    let refused = edit(&t, bank, json!({"subscriptionPlanId": plan}), "Stalled=True/Invalid").await;
    assert_says(&refused, "Ready", "not active");
    gateway.admin.update_plan(&plan, json!({"status": "ACTIVE"})).await.unwrap();
    assert!(has_condition(&t.settle(bank).await, "Ready=True"));

    gateway.admin.create_api("payments", &["Other"]).await.unwrap();
    new_token(&t, "till").await;
    let unlisted = json!({"apiId": "payments", "subscriptionPlanId": plan});
    let till = address(&t.apply(subscription(&t, "till", unlisted)).await);
    assert_says(&t.wait(&till, "Stalled=True/Invalid").await, "Ready", "not enabled for this API");
    gateway.admin.delete_api("payments").await.unwrap();
    gateway.admin.create_api("payments", &["Other", "Old"]).await.unwrap();
    assert!(has_condition(&t.settle(&till).await, "Ready=True"));

    gateway.freeze();
    let immutable = edit(&t, bank, json!({"status": "INACTIVE"}), "Stalled=True/Unsupported").await;
    assert_says(&immutable, "Ready", "immutable mode");
    edit(&t, bank, json!({"mode": "Observe"}), "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn a_plan_gets_past_a_taken_name_and_subscriptions_that_still_use_it() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    let never = "9999-12-31T23:59:59Z";
    let gold =
        deploy(&t, plan(&t, "gold", json!({"expiryTime": "9999-12-31T22:59:59-01:00"}))).await;
    assert_eq!(gateway.admin.plans().await.unwrap()[0]["expiryTime"], never);

    let rival = "SubscriptionPlan/rival";
    t.apply(plan(&t, "rival", json!({"planName": plan_name(&t, "gold")}))).await;
    t.wait(rival, "Conflict=True").await;
    assert_eq!(id_of(&edit(&t, rival, json!({"mode": "Observe"}), "Ready=True").await), gold);
    edit(&t, rival, json!({"mode": "Manage"}), "Conflict=True").await;
    let other = id_of(&edit(&t, rival, json!({"planName": "Other"}), "Ready=True").await);

    let (theirs, _) = stranger(&t, &gateway, json!({"subscriptionPlanId": gold})).await;
    let delete_while_in_use = async |at: &str| {
        t.delete(at).await;
        assert_says(&t.wait(at, "Ready=False/DependencyNotReady").await, "Ready", "still use");
    };
    delete_while_in_use(GOLD).await;
    gateway.admin.update_subscription(&theirs, json!({"subscriptionPlanId": other})).await.unwrap();
    t.gone(GOLD).await;
    delete_while_in_use(rival).await;
    t.patch(rival, json!({"spec": {"deletionPolicy": "Retain"}})).await;
    t.gone(rival).await;
    let left = gateway.admin.plans().await.unwrap();
    assert_eq!(Vec::from_iter(left.iter().map(|plan| text(&plan["id"]))), [other]);
    t.finish().await;
}
