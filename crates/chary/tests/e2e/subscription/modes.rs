//! Modes, approval and deletion policies.

use super::*;

#[tokio::test]
async fn an_observer_shows_the_diff_and_says_that_the_token_is_unverified() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({"adoption": "Automatic"})).await;
    let (id, theirs) = stranger(&t, &gateway, json!({"applicationId": "shop"})).await;
    let ours = new_token(&t, "shop").await;
    assert_eq!(deploy(&t, subscription(&t, "shop", json!({"mode": "Observe"}))).await, id);
    let observer = t.settle(SHOP).await;
    assert!(has_condition(&observer, "TokenApplied=Unknown/Unverified"));
    assert!(has_condition(&observer, "UpToDate=False"), "an adoption would replace the token");
    assert_says(&observer, "Ready", "token is unverified");

    let observer =
        edit(&t, SHOP, json!({"status": "REVOKED"}), "UpToDate=False/UpdateRestricted").await;
    assert_says(&observer, "UpToDate", r#"status: "ACTIVE" -> "REVOKED""#);
    edit(&t, SHOP, json!({"mode": "CreateOnly"}), "UpToDate=False/UpdateRestricted").await;
    // The connection allows an adoption with no diff, but this one replaces a token.
    let fields = json!({"mode": "UpdateOnly", "status": "ACTIVE", "approval": "Required"});
    let waiting = edit(&t, SHOP, fields, "Stalled=True/ApprovalRequired").await;
    assert!(
        waiting["status"]["plan"]["resources"][0]["warnings"].to_string().contains("replaces it")
    );
    assert!(gateway.writes().is_empty() && gateway.admits(&t.ns, &theirs));

    edit(&t, SHOP, json!({"approval": "Automatic"}), "Stalled=True/ApprovalRequired").await;
    t.approve(SHOP).await;
    let adopted = t.wait(SHOP, "TokenApplied=True").await;
    assert_eq!(
        [&adopted["status"]["id"], &adopted["status"]["inventory"][0]["state"]],
        [&json!(id), &json!("Adopted")]
    );
    assert!(gateway.admits(&t.ns, &ours));

    // Access ends with the resource, even if it was adopted.
    remove(&t, SHOP).await;
    assert_eq!(rows(&t, &gateway).await.len(), 0);
    t.finish().await;
}

#[tokio::test]
async fn mode_and_approval_hold_back_creating_rotating_and_revoking() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    let first = new_token(&t, "shop").await;
    for mode in ["Observe", "UpdateOnly"] {
        t.apply(subscription(&t, "shop", json!({"mode": mode}))).await;
        t.apply(plan(&t, "gold", json!({"mode": mode}))).await;
        for at in [SHOP, GOLD] {
            assert_eq!(
                t.wait(at, "Ready=False/NotFound").await["status"]["plan"]["resources"][0]["action"],
                "create"
            );
        }
    }
    assert_eq!(writes(&gateway), json!([]));

    let id = id_of(&edit(&t, SHOP, json!({"mode": "CreateOnly"}), "Ready=True").await);
    assert!(has_condition(&t.settle(SHOP).await, "UpToDate=True"));
    let second = new_token(&t, "shop").await;
    assert_says(
        &t.wait(SHOP, "TokenApplied=False/Outdated").await,
        "UpToDate",
        "subscriptionToken",
    );
    let fields = json!({"mode": "Manage", "approval": "Required", "status": "REVOKED"});
    edit(&t, SHOP, fields, "Stalled=True/ApprovalRequired").await;
    assert!(gateway.admits(&t.ns, &first));

    t.approve(SHOP).await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!(row(&gateway, &id).await["status"], "REVOKED");
    assert!(gateway.admin.knows_token(&t.ns, &second).await.unwrap());

    // What was retained is found again by its derived id, and nobody has to approve that.
    edit(&t, SHOP, json!({"deletionPolicy": "Retain"}), "Ready=True").await;
    remove(&t, SHOP).await;
    assert_eq!(deploy(&t, subscription(&t, "shop", json!({}))).await, id);
    assert!(gateway.admits(&t.ns, &second));
    t.finish().await;
}
