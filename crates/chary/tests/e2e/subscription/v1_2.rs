//! A gateway that says 200 to what it ignores.

use super::*;

#[tokio::test]
async fn create_status_and_delete_work_and_the_rest_is_unsupported() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({})).await;
    let gold = deploy(&t, plan(&t, "gold", json!({}))).await;
    let first = new_token(&t, "shop").await;
    let id = deploy(&t, subscription(&t, "shop", json!({"planRef": {"name": "gold"}}))).await;
    assert_eq!(row(&gateway, &id).await["subscriptionPlanId"], gold);
    let applied_at = t.get(SHOP).await["status"]["tokenAppliedAt"].clone();

    let connection = t.settle(format!("GatewayConnection/{}", t.ns)).await;
    assert_eq!(
        [&connection["status"]["version"], &connection["status"]["basePath"]],
        ["v1.2 or earlier", "/api/management/v1"]
    );

    for status in ["INACTIVE", "ACTIVE"] {
        let stalled =
            edit(&t, SHOP, json!({"planRef": null, "status": status}), "Stalled=True/Unsupported")
                .await;
        assert_says(&stalled, "Ready", "cannot change a subscription's plan");
        assert_eq!(row(&gateway, &id).await["status"], status);
    }
    edit(&t, SHOP, json!({"planRef": {"name": "gold"}}), "Ready=True").await;

    gateway.clear_log();
    new_token(&t, "shop").await;
    t.wait(SHOP, "Stalled=True/Unsupported").await;
    let stalled = t.settle(SHOP).await;
    assert_says(&stalled, "Ready", "token, so the old one still works");
    assert!(
        has_condition(&stalled, "TokenApplied=False")
            && has_condition(&stalled, "UpToDate=False/UpdateFailed")
    );
    assert_eq!(stalled["status"]["tokenAppliedAt"], applied_at);

    // The token that was to be replaced can be shut out, and is not let in again.
    for status in ["REVOKED", "ACTIVE"] {
        edit(&t, SHOP, json!({"status": status}), "Stalled=True/Unsupported").await;
    }
    assert_eq!(writes(&gateway), json!([["PUT", {"status": "REVOKED"}]]));
    put_token(&t, "shop", &first).await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!(row(&gateway, &id).await["status"], "ACTIVE");

    remove(&t, SHOP).await;
    assert_eq!(rows(&t, &gateway).await.len(), 0);
    t.finish().await;
}

#[tokio::test]
async fn external_ref_id_leaves_no_row_behind_but_can_name_one_to_adopt() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({})).await;
    new_token(&t, "shop").await;
    t.apply(subscription(&t, "shop", json!({"externalRefId": "shop-orders"}))).await;
    assert_says(&t.wait(SHOP, "Stalled=True/Unsupported").await, "Ready", "externalRefId");
    assert_eq!(rows(&t, &gateway).await.len(), 0);

    stranger(&t, &gateway, json!({"applicationId": "shop"})).await;
    let (id, _) = stranger(&t, &gateway, json!({"applicationId": "shop"})).await;
    t.patch(SHOP, json!({"spec": {"externalRefId": id, "status": "INACTIVE"}})).await;
    t.settle(SHOP).await;
    t.approve(SHOP).await;
    assert_eq!(id_of(&t.wait(SHOP, "Ready=True").await), id);
    let statuses: Vec<_> =
        rows(&t, &gateway).await.iter().map(|row| row["status"].clone()).collect();
    assert_eq!(statuses, ["INACTIVE", "ACTIVE"]);
    t.finish().await;
}

#[tokio::test]
async fn earlier_releases_are_found_under_their_base_paths() {
    for release in [Release::V1_0, Release::V1_1] {
        let (t, gateway) = (Scenario::shared().await, StandIn::start(release).await.unwrap());
        connect(&t, &gateway, json!({})).await;
        new_token(&t, "shop").await;
        deploy(&t, subscription(&t, "shop", json!({}))).await;
        assert_eq!(gateway.writes()[0].path, format!("{}/subscriptions", release.base_path()));
        t.finish().await;
    }
}
