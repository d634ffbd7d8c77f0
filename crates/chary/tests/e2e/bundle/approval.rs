//! One plan, one approval, and all of it or nothing.

use super::*;

fn in_waves(version: u32) -> [Value; 3] {
    let migration = job(&format!("migrate-{version}"), "migrate:1");
    let after = annotated(job(&format!("after-{version}"), "after:1"), "chary.dev/wave", "1");
    [at(version, "settings"), migration, after]
}

#[tokio::test]
async fn one_approval_lasts_through_the_waves_and_a_crash_and_no_longer() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = t.operator("--controllers object").await;
    push(&t, "--wait", &[at(1, "settings"), at(1, "old")], 0).await;
    let said = push(&t, "--approval Required --wait", &in_waves(2), 1).await.stdout;
    let held = t.get(SHOP).await;
    assert_eq!(
        pending(&held),
        ["delete old", "update settings", "create after-2", "create migrate-2"]
    );
    assert!(said.trim_end().ends_with(text(&held["status"]["plan"]["id"])), "{said}");
    assert_eq!(
        (version(&t, "settings").await, &held["status"]["waitingFor"]),
        (Some(1), &json!("approval"))
    );

    let shown = t.chary("approve bundle/shop").stdin("y\n").await.expect(0).stdout;
    assert_mentions(shown, &["Plan: 2 to create, 1 to update, 1 to delete, 0 unchanged"]);
    let waiting =
        t.wait_until(SHOP, |it| text(&it["status"]["waitingFor"]).contains("not Complete")).await;
    let status = &waiting["status"];
    assert_eq!(
        (&status["stage"], &status["appliedRevision"]),
        (&json!("Workloads, wave 1"), &json!(1))
    );
    assert_eq!(status["resources"], json!({"total": 3, "ready": 1, "pending": 2}));
    assert_eq!((version(&t, "old").await, t.find("Job/after-2").await), (Some(1), None));

    operator.kill();
    end_job(&t, "migrate-2", "Complete").await;
    let _operator = t.operator("--controllers object").await;
    end_job(&t, "after-2", "Complete").await;
    let done = t.wait(SHOP, "Ready=True").await;
    let status = &done["status"];
    assert_eq!([&status["appliedRevision"], &status["approvalsUsed"]], [2, 1]);
    assert_eq!((version(&t, "old").await, &status["approved"]), (None, &Value::Null));

    // The very change that was approved, once more.
    t.patch("ConfigMap/settings", json!({"data": {"version": "1"}})).await;
    assert_eq!(pending(&t.wait(SHOP, "Stalled=True/ApprovalRequired").await), ["update settings"]);
    t.finish().await;
}

#[tokio::test]
async fn anything_new_in_the_middle_of_a_run_needs_an_approval() {
    let t = scenario().await;
    push(&t, "--approval Required", &in_waves(1), 0).await;
    t.approve(SHOP).await;
    t.wait_until(SHOP, |it| pending(it) == ["create after-1"]).await;
    t.patch("ConfigMap/settings", json!({"data": {"version": "9"}})).await;
    t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
    end_job(&t, "migrate-1", "Complete").await;
    t.settle(SHOP).await;
    assert_eq!((version(&t, "settings").await, t.find("Job/after-1").await), (Some(9), None));
    t.approve(SHOP).await;
    end_job(&t, "after-1", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn one_refusal_holds_the_upgrade_back_and_drift_goes_back_to_the_applied_revision() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "a"), at(1, "old")], 0).await;
    let writes = t.writes("ConfigMap/a").await.len();
    let refused = push(&t, "--wait", &[at(2, "a"), job("broken", "")], 2).await;
    assert_mentions(refused.stderr, &[&format!("Job {}/broken", t.ns), "image"]);

    t.patch("ConfigMap/a", json!({"data": {"version": "9"}})).await;
    t.wait_until("ConfigMap/a", |it| it["data"]["version"] == "1").await;
    t.settle(SHOP).await;
    assert_eq!(
        (t.writes("ConfigMap/a").await.len(), version(&t, "old").await),
        (writes + 1, Some(1))
    );
    assert_mentions(t.chary("bundle rollback shop --wait").await.expect(0).stdout, &["revision 1"]);
    assert_eq!(version(&t, "a").await, Some(1));
    t.finish().await;
}

#[tokio::test]
async fn one_takeover_with_a_diff_holds_all_the_rest() {
    let t = scenario().await;
    t.apply_as("helm", at(7, "theirs")).await;
    let input = [at(1, "new"), at(1, "theirs")];
    let planned = t.chary("plan --bundle shop -f -").stdin(list(&input)).await.expect(1);
    assert_mentions(
        planned.stdout + &planned.stderr,
        &["(update, adopt)", "waits for `chary approve`"],
    );
    push(&t, "--wait", &input, 1).await;
    assert_eq!(version(&t, "new").await, None);
    t.approve(SHOP).await;
    assert_eq!(inventory(&t.wait(SHOP, "Ready=True").await), ["Created new", "Adopted theirs"]);
    t.finish().await;
}
