//! Which row is a resource's, and which never is.

use testbed::faults::{Fault, Requests};

use super::*;

#[tokio::test]
async fn a_row_that_is_no_candidate_is_never_shown_adopted_or_written() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({"adoption": "Automatic"})).await;
    let other_api = gateway.admin.create_api("payments", &[]).await.unwrap();
    let secret_plan = gateway.admin.create_plan(json!({"planName": "Secret"})).await.unwrap();
    let theirs = |id, api, application| json!({"externalRefId": id, "apiId": api, "applicationId": application, "subscriptionPlanId": secret_plan});
    stranger(&t, &gateway, theirs("other-api", "payments", "shop")).await;
    let (_, taken) = stranger(&t, &gateway, theirs("other-application", &t.ns, "bank")).await;
    let elsewhere = t.new_namespace("b").await;
    put_token(&elsewhere, "holder", &t.canary()).await;
    let held = json!({"externalRefId": "held", "applicationId": "shop", "subscriptionPlanId": secret_plan});
    deploy(&elsewhere, subscription(&t, "holder", held)).await;
    let everything =
        async || [rows(&t, &gateway).await, gateway.admin.subscriptions("payments").await.unwrap()];
    let before = everything().await;
    gateway.clear_log();

    let mut messages = Vec::new();
    for (id, token) in [
        (Some("other-api"), None),
        (Some("other-application"), None),
        (Some("held"), None),
        (Some("free"), Some(&taken)),
        (None, Some(&taken)),
    ] {
        put_token(&t, "shop", &token.cloned().unwrap_or_else(|| t.canary())).await;
        t.apply(subscription(&t, "shop", json!({"externalRefId": id, "mode": "Observe"}))).await;
        let observer = t.wait(SHOP, "Ready=False").await;
        let refused = edit(&t, SHOP, json!({"mode": "Manage"}), "Stalled=True/Conflict").await;
        let approval = refused["status"]["plan"]["id"].as_str().unwrap_or("none");
        t.patch(SHOP, json!({"metadata": {"annotations": {"chary.dev/approve": approval}}})).await;
        t.settle(SHOP).await;
        let approved = t.wait(SHOP, "Stalled=True/Conflict").await;

        assert!(
            [&observer, &refused, &approved]
                .iter()
                .all(|resource| resource["status"]["id"].is_null())
        );
        let shown = json!([
            observer["status"],
            refused["status"],
            approved["status"],
            t.events(SHOP).await
        ])
        .to_string();
        for private in [&other_api, &secret_plan, "payments", "bank", "holder", &elsewhere.ns] {
            assert!(!shown.contains(private), "{id:?} shows {private}: {shown}");
        }
        messages.push(message(&approved, "Ready").to_owned());
        remove(&t, SHOP).await;
    }
    assert!(
        messages[0].contains("the id or the token")
            && messages.iter().all(|message| *message == messages[0]),
        "{messages:#?}"
    );
    assert!(
        gateway.writes().iter().all(|write| write.method == "POST" && write.status == Some(409))
    );
    assert_eq!(everything().await, before);
    t.finish().await;
}

#[tokio::test]
async fn the_loser_of_an_id_takes_it_once_it_is_free() {
    let (t, gateway) = (Scenario::shared().await, newer().await);
    connect(&t, &gateway, json!({})).await;
    gateway.admin.create_api("payments", &[]).await.unwrap();
    new_token(&t, "shop").await;
    let token = new_token(&t, "bank").await;
    deploy(&t, subscription(&t, "shop", json!({"externalRefId": "one"}))).await;
    t.apply(subscription(&t, "bank", json!({"externalRefId": "one", "apiId": "payments"}))).await;
    t.wait("Subscription/bank", "Conflict=True").await;

    remove(&t, SHOP).await;
    assert_eq!(id_of(&t.wait("Subscription/bank", "Ready=True").await), "one");
    assert!(gateway.admits("payments", &token));
    t.finish().await;
}

#[tokio::test]
async fn several_matches_are_a_conflict_and_one_is_adopted_when_approved() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({})).await;
    let (blank, token) = stranger(&t, &gateway, json!({"applicationId": "  "})).await;
    let (unset, _) = stranger(&t, &gateway, json!({})).await;
    stranger(&t, &gateway, json!({"applicationId": "bank"})).await;
    put_token(&t, "shop", &token).await;
    t.apply(subscription(&t, "shop", json!({"applicationId": ""}))).await;
    assert_says(&t.wait(SHOP, "Stalled=True/Conflict").await, "Ready", "2 subscriptions");

    gateway.admin.delete_subscription(&unset).await.unwrap();
    assert!(has_condition(&t.settle(SHOP).await, "Stalled=True/ApprovalRequired"));
    t.approve(SHOP).await;
    let adopted = t.wait(SHOP, "Ready=True").await;
    assert_eq!(id_of(&adopted), blank);
    assert!(
        has_condition(&adopted, "TokenApplied=Unknown/Unverified")
            && adopted["status"]["tokenAppliedAt"].is_null()
    );
    assert_eq!(writes(&gateway), json!([]));

    new_token(&t, "shop").await;
    assert_says(&t.wait(SHOP, "Stalled=True/Unsupported").await, "Ready", "old one still works");
    t.finish().await;
}

#[tokio::test]
async fn a_409_with_no_candidate_is_retried() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({})).await;
    let (theirs, token) = stranger(&t, &gateway, json!({"applicationId": "bank"})).await;
    put_token(&t, "shop", &token).await;
    t.apply(subscription(&t, "shop", json!({}))).await;
    assert_says(&t.wait(SHOP, "Stalled=True/Conflict").await, "Ready", "the id or the token");

    gateway.admin.delete_subscription(&theirs).await.unwrap();
    let id = id_of(&t.wait(SHOP, "Ready=True").await);
    assert_eq!(row(&gateway, &id).await["applicationId"], "shop");
    t.finish().await;
}

#[tokio::test]
async fn a_create_whose_reply_is_lost_is_found_again_without_approval() {
    let (older, newer) = (v1_2().await, newer().await);
    for (gateway, id) in [(&older, None), (&*newer, None), (&*newer, Some("chosen"))] {
        let t = Scenario::shared().await;
        connect(&t, gateway, json!({})).await;
        new_token(&t, "shop").await;
        gateway.clear_log();
        for path in ["/subscriptions", "/subscription-plans"] {
            gateway.inject(Fault::LoseReply.on(Requests::writes().under(path)).times(1));
        }
        t.apply(plan(&t, "gold", json!({}))).await;
        let id = deploy(
            &t,
            subscription(&t, "shop", json!({"externalRefId": id, "planRef": {"name": "gold"}})),
        )
        .await;

        for at in [SHOP, GOLD] {
            assert_eq!(t.get(at).await["status"]["inventory"][0]["state"], "Created");
        }
        assert!(has_condition(&t.get(SHOP).await, "TokenApplied=True"));
        assert_eq!((gateway.writes().len(), &rows(&t, gateway).await[0]["id"]), (2, &json!(id)));
        t.finish().await;
    }
}

#[tokio::test]
async fn resources_of_one_application_never_take_each_others_rows() {
    let (t, gateway) = (Scenario::shared().await, v1_2().await);
    connect(&t, &gateway, json!({"adoption": "Automatic"})).await;
    let tokens: Vec<_> = (0..10).map(|_| t.canary()).collect();
    let deployments = tokens.iter().enumerate().map(|(n, token)| {
        deploy(
            &t,
            subscription(
                &t,
                &format!("s{n}"),
                json!({"applicationId": null, "subscriptionToken": {"value": token}}),
            ),
        )
    });
    let ids: std::collections::BTreeSet<_> =
        futures::future::join_all(deployments).await.into_iter().collect();

    assert_eq!((ids.len(), rows(&t, &gateway).await.len()), (10, 10));
    for token in &tokens {
        assert!(gateway.admin.knows_token(&t.ns, token).await.unwrap());
    }
    t.finish().await;
}
