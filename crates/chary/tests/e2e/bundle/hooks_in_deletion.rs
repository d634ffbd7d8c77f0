//! The hooks of a Bundle's deletion, and the ways out.

use super::*;
use crate::plan::deployment;

fn input() -> [Value; 2] {
    [hook("pre-delete", job("clean-up", "a:1")), at(1, "settings")]
}

#[tokio::test]
async fn a_hook_that_fails_or_cannot_run_holds_the_deletion_until_it_is_waived() {
    for cause in ["hook has failed", "does not exist"] {
        let t = scenario().await;
        push(&t, "--wait", &input(), 0).await;
        assert_mentions(
            t.chary("bundle delete shop").stdin("n\n").await.expect(1).stdout,
            &["/clean-up (run, pre-delete"],
        );
        if cause == "does not exist" {
            t.delete("Secret/chary.shop.v1").await;
        }
        t.delete(SHOP).await;
        if cause == "hook has failed" {
            end_job(&t, "clean-up", "Failed").await;
        }
        // A status from before the deletion may name the missing revision too.
        let is_current =
            |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
        let held =
            t.wait_until(SHOP, |it| is_current(it) && message(it, "Ready").contains(cause)).await;
        assert_mentions(message(&held, "Ready"), &["chary.dev/no-delete-hooks=true", "--no-hooks"]);
        assert_eq!(version(&t, "settings").await, Some(1));
        assert_mentions(push(&t, "", &input(), 2).await.stderr, &["is being deleted"]);
        t.chary("bundle delete shop --no-hooks --yes").await.expect(0);
        assert_eq!(version(&t, "settings").await, None);
        t.finish().await;
    }
}

#[tokio::test]
async fn no_hook_cleans_up_after_an_application_that_stays() {
    for way in ["adopted", "retained", "orphaned"] {
        let t = scenario().await;
        if way == "adopted" {
            t.apply(deployment("web")).await;
        }
        push(&t, "", &[&input()[..], &[deployment("web")]].concat(), 0).await;
        t.wait(SHOP, "UpToDate=True").await;
        if way == "retained" {
            t.patch(SHOP, json!({"spec": {"deletionPolicy": "Retain"}})).await;
        }
        let cascade = if way == "orphaned" { "orphan" } else { "background" };
        t.kubectl(&format!("delete bundle/shop --cascade={cascade}")).await.expect(0);
        t.get("Deployment/web").await;
        assert_eq!(job_names(&t).await, [] as [&str; 0], "{way}");
        t.finish().await;
    }
}

#[tokio::test]
async fn a_hook_that_was_never_approved_does_not_run_in_the_deletion() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "settings")], 0).await;
    push(&t, "--approval Required --wait", &[input()[0].clone(), at(2, "settings")], 1).await;
    t.chary("bundle delete shop --yes").await.expect(0);
    assert_eq!(job_names(&t).await, [] as [&str; 0]);
    t.finish().await;
}

#[tokio::test]
async fn what_its_own_hooks_have_left_does_not_keep_a_namespace() {
    let t = Scenario::shared().await;
    all_rights(&t).await;
    let home = format!("{}-app", t.ns);
    push(&t, "", &[namespace(&home), within(&home, hook("post-install", job("seed", "a:1")))], 0)
        .await;
    end_job(&t.in_namespace(&home), "seed", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    let plan = t.chary("bundle delete shop").stdin("n\n").await.expect(1);
    assert_mentions(plan.stdout, &[&format!("Namespace {home} (delete)")]);
    t.finish().await;
}
