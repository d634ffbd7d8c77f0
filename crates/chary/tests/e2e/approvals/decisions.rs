//! `approve` and `reject`, and what the pusher hears of them.

use super::*;
use crate::bundle::{SHOP, at, push, record_states, version};

#[tokio::test]
async fn a_rejected_plan_cannot_be_approved_and_the_pusher_is_told_why() {
    let t = scenario().await;
    let (editor, approver) =
        (user(&t, "editor", &["editor"]).await, user(&t, "approver", &["approver"]).await);
    push(&t, "--wait", &[at(1, "a")], 0).await;
    push(&t, "--wait --approval Required", &[at(2, "a")], 1).await;
    let id = waiting(&t, SHOP).await;
    assert_mentions(
        editor.chary("reject bundle/shop --reason mine").await.expect(2).stderr,
        &["\"approve\""],
    );
    let forged = json!({"chary.dev/reject": format!("{id} no"), "chary.dev/rejected-by": format!("{id} editor")});
    assert_eq!(approver.try_patch(SHOP, annotations(forged)).await.unwrap_err().code, 403);
    approver.chary("reject bundle/shop --reason").arg("not on a Friday").await.expect(0);
    let rejection = format!("plan {id} was rejected by approver: not on a Friday");
    assert_mentions(push(&t, "--wait", &[at(2, "a")], 2).await.stderr, &[&rejection]);
    assert_mentions(
        approver.chary(&format!("approve bundle/shop --id {id}")).await.expect(2).stderr,
        &[&rejection],
    );
    t.patch(SHOP, annotations(json!({"chary.dev/approve": id, "chary.dev/reject": null, "chary.dev/rejected-by": null}))).await;
    assert!(has_condition(&t.settle(SHOP).await, "Stalled=True/Rejected"));
    let record = t.chary(&format!("history bundle/shop --id {id} -o json")).await.expect(0).json();
    assert_eq!(
        [&record["state"], &record["rejectedBy"], &record["message"]],
        ["Rejected", "approver", "not on a Friday"]
    );
    let shown = t.chary(&format!("history bundle/shop --id {id}")).await.expect(0).stdout;
    assert_mentions(shown, &["Rejected by: approver", "Reason: not on a Friday"]);

    // The same change in another revision is a new plan, which the old annotation does not name.
    t.chary("bundle rollback shop --wait").await.expect(0);
    push(&t, "--wait", &[at(2, "a")], 1).await;
    assert_ne!(waiting(&t, SHOP).await, id);
    assert_eq!(version(&t, "a").await, Some(1));
    approve(&approver, SHOP, "--wait").await.expect(0);
    assert_eq!(record_states(&t).await, ["Applied", "Rejected", "Applied"]);

    propose(&t, json!({"v": "1"})).await;
    approver.chary("reject object/o --reason no").await.expect(0);
    t.wait(OWN, "Stalled=True/Rejected").await;
    t.finish().await;
}

#[tokio::test]
async fn a_blocked_plan_is_not_approved() {
    let t = scenario().await;
    let invalid = crate::apply::job("bad", "");
    push(&t, "--wait --approval Required", &[at(1, "a"), invalid.clone()], 2).await;
    t.apply(object("o", invalid, json!({"approval": "Required"}))).await;
    for at in [SHOP, OWN] {
        let id = t.wait(at, "Stalled=True/Invalid").await["status"]["plan"]["id"].take();
        let refused = t.chary(&format!("approve {at} --id {}", text(&id))).await.expect(2);
        assert_mentions(refused.stderr, &["is blocked", "Job bad", "image"]);
        assert_eq!(t.get(at).await["metadata"]["annotations"]["chary.dev/approve"], Value::Null);
    }
    t.finish().await;
}

#[tokio::test]
async fn a_wait_right_after_an_approval_does_not_say_that_the_plan_still_waits() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = t.operator("--controllers object").await;
    push(&t, "--wait --approval Required", &[at(1, "a")], 1).await;
    operator.kill();
    approve(&t, SHOP, "").await.expect(0);
    assert_mentions(
        push(&t, "--timeout 1s", &[at(1, "a")], 2).await.stderr,
        &["waiting for the operator to act on the decision"],
    );
    // That the operator has not answered is said once, at the timeout, and not as progress.
    let unseen =
        t.chary("bundle push other -f - --timeout 1s").stdin(at(1, "b")).await.expect(2).stderr;
    assert_eq!(unseen.matches("check that the operator runs").count(), 1, "{unseen}");
    let _operator = t.operator("--controllers object").await;
    push(&t, "--wait", &[at(1, "a")], 0).await;
    t.finish().await;
}
