//! What happened while the operator was down.

use testbed::faults::{Fault, Requests};

use super::*;

#[tokio::test]
async fn a_restart_finishes_a_create_applies_a_rotation_and_repeats_nothing() {
    let (t, newer, older) = (Scenario::exclusive().await, newer().await, v1_2().await);
    let operator = t.operator("--controllers subscription").await;
    connect(&t, &newer, json!({})).await;
    for name in ["shop", "idle"] {
        new_token(&t, name).await;
        deploy(&t, subscription(&t, name, json!({}))).await;
    }

    // Killed after v1.2 has picked an id, and before that is recorded.
    let b = t.new_namespace("b").await;
    connect(&b, &older, json!({})).await;
    put_token(&b, "shop", &t.canary()).await;
    older.inject(Fault::Hang.on(Requests::all().under("/subscriptions/")));
    b.apply(subscription(&t, "shop", json!({"connectionRef": {"name": b.ns}, "apiId": b.ns})))
        .await;
    older
        .wait_until(|log| log.iter().any(|request| request.path.contains("/subscriptions/")))
        .await
        .unwrap();
    operator.kill();
    older.heal();

    let token = new_token(&t, "shop").await;
    t.patch("Subscription/idle", json!({"spec": {"interval": "2h"}})).await;
    newer.clear_log();
    let _operator = t.operator("--controllers subscription").await;

    eventually("the new token", async || newer.admits(&t.ns, &token).then_some(())).await;
    t.wait("Subscription/idle", "TokenApplied=True").await;
    assert_eq!(newer.writes().len(), 1);
    let recovered = b.wait(SHOP, "Ready=True").await;
    assert_eq!(older.admin.subscriptions(&b.ns).await.unwrap()[0]["id"], id_of(&recovered));
    assert_eq!(
        (older.writes().len(), &recovered["status"]["inventory"][0]["state"]),
        (1, &json!("Created"))
    );
    t.finish().await;
}
