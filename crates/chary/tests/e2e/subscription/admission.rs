//! What the API server refuses.

use super::*;

async fn assert_refused(t: &Scenario, at: &str, fields: Value, words: &str) {
    let refusal = t.try_patch(at, json!({"spec": fields})).await.expect_err(words);
    assert!(refusal.message.contains(words), "{fields}: {}", refusal.message);
}

#[tokio::test]
async fn only_plan_token_and_status_may_change_once_deployed() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    let optional = ["applicationId", "externalRefId", "billingCustomerId", "billingSubscriptionId"];
    let all = |value: Value| Value::from_iter(optional.map(|field| (field, value.clone())));
    new_token(&t, "set").await;
    new_token(&t, "unset").await;

    // Until it is deployed, a typo can be corrected.
    t.apply(subscription(&t, "set", json!({"apiId": "typo"}))).await;
    assert_says(
        &t.wait("Subscription/set", "Ready=False/NotFound").await,
        "Ready",
        "no REST API typo",
    );
    deploy(&t, subscription(&t, "set", all(json!("a")))).await;
    deploy(&t, subscription(&t, "unset", all(Value::Null))).await;

    for field in optional {
        let words = format!("{field} is immutable once deployed");
        assert_refused(&t, "Subscription/set", json!({field: "b"}), &words).await;
        assert_refused(&t, "Subscription/set", json!({field: null}), &words).await;
        assert_refused(&t, "Subscription/unset", json!({field: "b"}), &words).await;
    }
    assert_refused(&t, "Subscription/set", json!({"apiId": "b"}), "apiId is immutable").await;
    deploy(&t, plan(&t, "gold", json!({}))).await;
    for at in ["Subscription/set", GOLD] {
        assert_refused(
            &t,
            at,
            json!({"connectionRef": {"name": "b"}}),
            "connectionRef is immutable",
        )
        .await;
    }
    t.finish().await;
}

#[tokio::test]
async fn a_spec_that_no_gateway_would_take_is_refused() {
    let t = Scenario::shared().await;
    t.apply(subscription(&t, "shop", json!({"suspend": true}))).await;
    t.apply(plan(&t, "gold", json!({"suspend": true}))).await;
    for (at, fields, words) in [
        (SHOP, json!({"externalRefId": "-a"}), "externalRefId"),
        (SHOP, json!({"externalRefId": "a/b"}), "externalRefId"),
        (SHOP, json!({"externalRefId": ""}), "externalRefId"),
        (SHOP, json!({"externalRefId": "a".repeat(65)}), "externalRefId"),
        (SHOP, json!({"apiId": " "}), "apiId"),
        (SHOP, json!({"status": "active"}), "Unsupported value"),
        (SHOP, json!({"subscriptionPlanId": ""}), "subscriptionPlanId"),
        (SHOP, json!({"planRef": {"name": "gold"}, "subscriptionPlanId": "1"}), "not both"),
        (SHOP, json!({"subscriptionToken": {"value": "t"}}), "exactly one"),
        (SHOP, json!({"subscriptionToken": {"valueFrom": null}}), "exactly one"),
        (GOLD, json!({"planName": " "}), "planName"),
        (GOLD, json!({"throttleLimitCount": 5}), "or neither"),
        (GOLD, json!({"throttleLimitCount": 0, "throttleLimitUnit": "Min"}), "throttleLimitCount"),
        (GOLD, json!({"expiryTime": "tomorrow"}), "expiryTime"),
    ] {
        assert_refused(&t, at, fields, words).await;
    }
    t.finish().await;
}

#[tokio::test]
async fn a_namespace_needs_the_connections_leave() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({"allowedNamespaces": null})).await;
    new_token(&t, "shop").await;
    t.apply(subscription(&t, "shop", json!({}))).await;
    t.apply(plan(&t, "gold", json!({}))).await;
    for at in [SHOP, GOLD] {
        assert_says(&t.wait(at, "Stalled=True/Forbidden").await, "Ready", "allowedNamespaces");
    }

    let connection = format!("GatewayConnection/{}", t.ns);
    let allowed = json!({"from": "Selector", "selector": {"matchLabels": {"customer": t.ns}}});
    edit(&t, &connection, json!({"allowedNamespaces": allowed}), "Ready=True").await;
    assert!(has_condition(&t.settle(SHOP).await, "Stalled=True/Forbidden"));
    assert_eq!(writes(&gateway), json!([]));

    t.patch(format!("Namespace/{}", t.ns), json!({"metadata": {"labels": {"customer": t.ns}}}))
        .await;
    for at in [SHOP, GOLD] {
        t.wait(at, "Ready=True").await;
    }

    // The connection stays for as long as they need it to delete their rows.
    t.delete(&connection).await;
    remove(&t, SHOP).await;
    remove(&t, GOLD).await;
    t.gone(&connection).await;
    assert!(rows(&t, &gateway).await.is_empty() && gateway.admin.plans().await.unwrap().is_empty());
    t.finish().await;
}
