//! A Subscription under a new name takes the same row over.

use super::*;

#[tokio::test]
async fn a_rename_keeps_the_row_and_its_access() {
    for (release, id, is_at_once) in [
        (Release::Newer, None, false),
        (Release::Newer, Some("shop-1"), true),
        (Release::V1_2, None, true),
    ] {
        let (t, gateway) = (Scenario::shared().await, StandIn::start(release).await.unwrap());
        connect(&t, &gateway, json!({})).await;
        let token = new_token(&t, "shop").await;
        let mut manifest = subscription(&t, "shop", json!({"externalRefId": id}));
        let row = deploy(&t, manifest.clone()).await;
        gateway.clear_log();

        manifest["metadata"]["name"] = "store".into();
        t.apply(manifest).await;
        if !is_at_once {
            assert_says(
                &t.wait("Subscription/store", "Stalled=True/Conflict").await,
                "Ready",
                "once that is deleted",
            );
        }
        remove(&t, SHOP).await;
        assert_eq!(id_of(&t.wait("Subscription/store", "Ready=True").await), row);
        assert!(gateway.admits(&t.ns, &token));
        assert!(gateway.writes().iter().all(|it| it.method == "PUT"), "{:#}", writes(&gateway));

        remove(&t, "Subscription/store").await;
        assert!(!gateway.admits(&t.ns, &token));
        t.finish().await;
    }
}

#[tokio::test]
async fn access_ends_if_the_other_subscription_could_not_take_over() {
    for fields in [
        json!({"mode": "Observe"}),
        json!({"suspend": true}),
        json!({"subscriptionToken": {"valueFrom": {"name": "absent", "key": "token"}}}),
    ] {
        let (t, gateway) = (Scenario::shared().await, newer().await);
        connect(&t, &gateway, json!({})).await;
        let token = new_token(&t, "shop").await;
        deploy(&t, subscription(&t, "shop", json!({}))).await;
        let mut other = subscription(&t, "shop", fields);
        other["metadata"]["name"] = "store".into();
        t.apply(other).await;
        remove(&t, SHOP).await;
        assert!(!gateway.admits(&t.ns, &token));
        t.finish().await;
    }
}
