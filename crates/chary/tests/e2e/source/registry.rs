//! Following a real registry.

use super::*;
use crate::bundle::{push, record_states};

#[tokio::test]
async fn each_new_content_is_a_revision_and_a_rollback_holds_until_the_next() {
    let (t, Some(registry)) = (scenario().await, registry().await) else { return };
    t.watch_for(PASSWORD);
    t.apply(vec![registry.pull_secret(PASSWORD), following("shop", oci(&registry, "tag", "prod"))])
        .await;
    fails_with(&t, SHOP, "404").await;
    let first = publish(&registry, "prod", &[at(1, "a"), at(1, "b")]).await;
    assert_eq!(ready_at(&t, SHOP, &format!("prod@{first}")).await, 1);
    assert_mentions(
        push(&t, "", &[at(9, "a")], 2).await.stderr,
        &["takes no push", "bundle publish", "spec.revision: 1"],
    );

    let second = publish(&registry, "prod", &[at(2, "a")]).await;
    assert_eq!(ready_at(&t, SHOP, &second).await, 2);
    assert_eq!(
        (t.get(SHOP).await["status"]["source"]["digest"].take(), version(&t, "b").await),
        (json!(second), None)
    );
    assert_mentions(t.chary("bundle revisions shop").await.expect(0).stdout, &[&first, &second]);

    t.chary("bundle rollback shop --wait").await.expect(0);
    let held = t.settle(SHOP).await;
    assert!(has_condition(&held, "SourceReady=True/RolledBack"));
    assert_mentions(
        message(&held, "Ready"),
        &["holds revision 1 until the source has new content"],
    );
    // Another digest with the same manifests is no new content.
    let command = chary(&format!("bundle publish {}:prod -f - -m again", registry.url("shop")));
    let same = registry.logged_in(command).stdin(at(2, "a")).await.expect(0).stdout;
    assert_eq!(
        (ready_at(&t, SHOP, same.trim()).await, version(&t, "a").await),
        (json!(1), Some(1))
    );

    crate::approvals::policy(&t, "all", json!({"allow": [{"drift": true}]})).await;
    let third = publish(&registry, "prod", &[at(3, "a")]).await;
    let waiting = t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
    assert_mentions(
        &waiting["status"]["plan"]["heading"],
        &["Upgrade to revision 3, from oci://", &third],
    );
    is_repaired(&t, "a", 1).await;
    t.settle(SHOP).await;
    t.chary("approve bundle/shop --wait").stdin("y\n").await.expect(0);
    assert_eq!(version(&t, "a").await, Some(3));
    assert_eq!(record_states(&t).await.iter().filter(|it| *it == "Applied").count(), 4);
    t.finish().await;
}

#[tokio::test]
async fn a_registry_that_refuses_or_is_down_prunes_nothing_and_drift_is_still_repaired() {
    let (t, Some(registry)) = (scenario().await, registry().await) else { return };
    let digest = publish(&registry, "prod", &[at(1, "a")]).await;
    t.apply(vec![registry.pull_secret(PASSWORD), following("shop", oci(&registry, "tag", "prod"))])
        .await;
    ready_at(&t, SHOP, &digest).await;

    // What one tenant has downloaded is not handed to another, whose own login is wrong or missing.
    let other = t.new_namespace("other").await;
    other.accounts().await;
    other.apply(following("shop", oci(&registry, "digest", &digest))).await;
    fails_with(&other, SHOP, &format!("Secret {}/registry does not exist", other.ns)).await;
    other.apply(registry.pull_secret("wrong")).await;
    assert!(has_condition(&fails_with(&other, SHOP, "401").await, "Stalled=True/Forbidden"));
    assert_eq!(other.list("Secret").await.len(), 1);

    t.delete("Secret/chary.shop.v1").await;
    t.wait_until(SHOP, |it| it["status"]["appliedRevision"] == 2).await;
    registry.process.kill();
    fails_with(&t, SHOP, "cannot read from https://127.0.0.1").await;
    is_repaired(&t, "a", 1).await;
    t.finish().await;
}

#[tokio::test]
async fn a_promotion_is_a_reviewed_change_of_one_digest_and_a_new_cluster_needs_only_the_bundle() {
    let (t, Some(registry)) = (scenario().await, registry().await) else { return };
    let (old, new) = (
        publish(&registry, "v1", &[at(1, "a")]).await,
        publish(&registry, "v2", &[at(2, "a"), at(2, "b")]).await,
    );
    crate::bundle::push(&t, "--wait --approval Automatic", &[at(1, "a")], 0).await;
    t.apply(registry.pull_secret(PASSWORD)).await;
    t.patch(SHOP, json!({"spec": {"revision": null, "source": oci(&registry, "digest", &old), "approval": "Required"}})).await;
    assert_eq!(ready_at(&t, SHOP, &old).await, 1, "the pushed revision has this content already");

    let promoted = following("shop", oci(&registry, "digest", &new));
    t.file("bundle.yaml", &promoted);
    let artifact = format!("{}@{new}", registry.url("shop"));
    for arguments in [
        format!("-f {artifact} --bundle shop --save direct.json"),
        "-f bundle.yaml --save review.json".into(),
    ] {
        let shown =
            registry.logged_in(t.chary(&format!("plan {arguments}"))).await.expect(1).stdout;
        assert_mentions(shown, &[r#"data.version: "1" -> "2""#, "/b (create"]);
    }
    t.patch(SHOP, json!({"spec": promoted["spec"]})).await;
    t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
    t.chary("approve bundle/shop --plan review.json --wait").await.expect(0);
    t.finish().await;

    let rebuilt = Scenario::exclusive().await;
    rebuilt.accounts().await;
    rebuilt.apply(vec![registry.pull_secret(PASSWORD), promoted]).await;
    let operator = rebuilt.operator("--controllers object").await;
    ready_at(&rebuilt, SHOP, &new).await;
    assert_eq!((version(&rebuilt, "a").await, version(&rebuilt, "b").await), (Some(2), Some(2)));

    // A restart stores and downloads nothing again.
    operator.kill();
    let downloads = || registry.process.log().matches("\"GET /v2/shop/blobs/").count();
    let (before, _operator) = (downloads(), rebuilt.operator("--controllers object").await);
    assert!(has_condition(&rebuilt.settle(SHOP).await, "Ready=True") && before > 0);
    assert_eq!(
        (downloads(), rebuilt.list("Secret?labelSelector=chary.dev/revision").await.len()),
        (before, 1)
    );
    rebuilt.finish().await;
}
