//! A Subscription says what is so on the gateway now.

use super::*;

#[tokio::test]
async fn a_revocation_that_ends_no_access_is_not_ready() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    let token = new_token(&t, "shop").await;
    deploy(&t, subscription(&t, "shop", json!({}))).await;
    t.wait(SHOP, "Enforced=True").await;

    gateway.admin.update_api(&t.ns, json!({"policies": []})).await.unwrap();
    let open = edit(&t, SHOP, json!({"status": "REVOKED"}), "Ready=False/NotEnforced").await;
    assert_says(&open, "Enforced", "subscription-validation");
    assert!(gateway.admits(&t.ns, &token));

    let checked = json!({"method": "GET", "path": "/a", "policies": [{"name": "subscription-validation", "version": "v1"}]});
    for (operations, state) in [
        (json!([checked, {"method": "GET", "path": "/b"}]), "Enforced=False/PartlyEnforced"),
        (json!([checked]), "Ready=True"),
    ] {
        gateway.admin.update_api(&t.ns, json!({"operations": operations})).await.unwrap();
        assert!(has_condition(&t.settle(SHOP).await, state), "{state}");
    }
    assert!(!gateway.admits(&t.ns, &token));
    t.finish().await;
}

#[tokio::test]
async fn an_api_that_is_named_by_its_uuid_is_checked_for_the_policy_too() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    // The second API is newer than the operator's list of APIs.
    for (name, policies, state) in [
        ("open", json!({"policies": []}), "Ready=False/NotEnforced"),
        ("guarded", json!({}), "Ready=True"),
    ] {
        let handle = format!("{}-{name}", t.ns);
        let uuid = gateway.admin.create_api(&handle, &[]).await.unwrap();
        gateway.admin.update_api(&handle, policies).await.unwrap();
        gateway.admin.hide_uuid(&handle).await.unwrap();
        new_token(&t, name).await;
        t.apply(subscription(&t, name, json!({"apiId": uuid, "status": "REVOKED"}))).await;
        let revoked = t.wait(format!("Subscription/{name}"), state).await;
        assert_eq!(has_condition(&revoked, "Enforced=True"), name == "guarded");
    }
    t.finish().await;
}

#[tokio::test]
async fn a_new_or_edited_resource_sees_what_came_after_the_last_list_and_a_new_token_is_a_change() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({"adoption": "Automatic"})).await;
    for name in ["first", "shop"] {
        new_token(&t, name).await;
    }
    deploy(&t, plan(&t, "first", json!({}))).await;
    deploy(&t, subscription(&t, "first", json!({}))).await;
    let (id, theirs) = stranger(&t, &gateway, json!({"applicationId": "shop"})).await;
    let gold = gateway.admin.create_plan(json!({"planName": plan_name(&t, "gold")})).await.unwrap();
    assert_eq!(deploy(&t, plan(&t, "gold", json!({"mode": "Observe"}))).await, gold);
    assert_eq!(deploy(&t, subscription(&t, "shop", json!({"mode": "Observe"}))).await, id);
    assert!(t.chary("diff subscription/shop").await.expect(1).stdout.contains("subscriptionToken"));

    edit(&t, SHOP, json!({"mode": "Manage"}), "Stalled=True/ApprovalRequired").await;
    assert!(gateway.admits(&t.ns, &theirs));
    gateway.admin.delete_subscription(&id).await.unwrap();
    edit(&t, SHOP, json!({"mode": "Observe"}), "Ready=False/NotFound").await;
    t.finish().await;
}

#[tokio::test]
async fn a_row_that_cannot_be_read_stops_only_its_own_resource() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    for name in ["odd", "shop"] {
        new_token(&t, name).await;
    }
    let (id, _) = stranger(&t, &gateway, json!({"applicationId": "odd"})).await;
    let plan_id =
        gateway.admin.create_plan(json!({"planName": plan_name(&t, "odd")})).await.unwrap();
    gateway.garble(&[&id, &plan_id]);
    deploy(&t, plan(&t, "gold", json!({}))).await;
    deploy(&t, subscription(&t, "shop", json!({"planRef": {"name": "gold"}}))).await;
    for (manifest, id) in
        [(subscription(&t, "odd", json!({})), id), (plan(&t, "odd", json!({})), plan_id)]
    {
        let at = address(&t.apply(manifest).await);
        assert_says(&t.wait(at, "Stalled=True/Invalid").await, "Ready", &id);
    }
    t.finish().await;
}
