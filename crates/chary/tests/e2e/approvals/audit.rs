//! What ran, and who shipped it.

use super::*;
use crate::bundle::{SHOP, at, broken, push, sound};

async fn headings(t: &Cluster) -> Vec<String> {
    let history = t.chary("history bundle/shop -o json").await.expect(0).json();
    items(&history["records"])
        .iter()
        .map(|it| format!("{}: {}", text(&it["state"]), text(&it["heading"])))
        .collect()
}

#[tokio::test]
async fn every_rollout_has_a_record_that_outlives_the_bundle() {
    let t = scenario().await;
    let pusher = t.as_account("chary-manager");
    let name = t.account_user("chary-manager");
    push(&pusher, "--wait --message first", &[sound(1), at(1, "a")], 0).await;
    t.patch(SHOP, json!({"spec": {"rollout": {"progressDeadline": "1s"}}})).await;
    push(&t, "--wait", &[broken(2), at(1, "a")], 2).await;
    t.wait_until(SHOP, |it| it["status"]["record"]["state"] == "Failed").await;
    t.patch(SHOP, json!({"spec": {"rollout": null}})).await;
    t.chary("bundle rollback shop --wait").await.expect(0);
    push(&t, "--wait --approval Required -m third", &[sound(1), at(3, "a")], 1).await;
    assert_eq!(
        t.chary("diff bundle/shop")
            .await
            .expect(1)
            .stdout
            .lines()
            .find(|it| it.contains("revision")),
        Some("Upgrade to revision 3, pushed by admin: third")
    );
    approve(&t, SHOP, "--wait").await.expect(0);
    t.delete("ConfigMap/a").await;
    approve(&t, SHOP, "--wait").await.expect(0);

    let revisions = t.chary("bundle revisions shop -o json").await.expect(0).json();
    let row = |it: &Value| {
        json!([
            it["revision"],
            it["pushedBy"],
            it["pushMessage"],
            it["result"],
            it["approvedBy"],
            it["isApplied"]
        ])
    };
    let rows: Value = items(&revisions["revisions"]).iter().map(row).collect();
    assert_eq!(
        rows,
        json!([
            [1, name, "first", "Applied", null, false],
            [2, "admin", null, "Failed", null, false],
            [3, "admin", "third", "Applied", "admin", true]
        ])
    );
    assert_mentions(t.chary("bundle revisions shop").await.expect(0).stdout, &["3*", "third"]);

    t.delete(SHOP).await;
    t.gone(SHOP).await;
    let expected = [
        format!("Applied: Install of revision 1, pushed by {name}: first"),
        "Failed: Upgrade to revision 2, pushed by admin".into(),
        format!("Applied: Rollback to revision 1, pushed by {name}: first"),
        "Applied: Upgrade to revision 3, pushed by admin: third".into(),
        "Applied: Repair of drift from revision 3, pushed by admin: third".into(),
        "Applied: Deletion".into(),
    ];
    assert_eq!(headings(&t).await, expected);
    assert!(
        t.list("PlanRecord").await.iter().all(|it| it["metadata"]["ownerReferences"].is_null())
    );
    t.chary("bundle delete shop --yes").await.expect(0);
    assert_eq!(t.list("PlanRecord").await, [] as [Value; 0]);
    t.finish().await;
}

#[tokio::test]
async fn nobody_pushes_under_another_name() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "a")], 0).await;
    let (forger, head) = (t.as_account("chary-manager"), t.get("Secret/chary.shop.v1").await);
    let copy = |labels: Value| {
        let metadata = json!({"name": "chary.shop.v2", "labels": labels, "annotations": head["metadata"]["annotations"]});
        json!({"apiVersion": "v1", "kind": "Secret", "type": head["type"], "metadata": metadata, "data": head["data"]})
    };
    assert_eq!(
        forger.try_create(copy(head["metadata"]["labels"].clone())).await.unwrap_err().code,
        403
    );
    let renamed = annotations(json!({"chary.dev/pushed-by": "somebody"}));
    assert_eq!(forger.try_patch("Secret/chary.shop.v1", renamed).await.unwrap_err().code, 403);

    // Without the label, the admission policy does not look at a Secret, and so its name does not count.
    forger.create(copy(json!({"chary.dev/bundle": "shop"}))).await;
    let labelled = json!({"metadata": {"labels": {"chary.dev/revision": "2"}}});
    assert_eq!(forger.try_patch("Secret/chary.shop.v2", labelled).await.unwrap_err().code, 403);
    forger.patch(SHOP, json!({"spec": {"revision": 2}})).await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!(headings(&t).await[1], "Applied: Upgrade to revision 2");
    t.finish().await;
}
