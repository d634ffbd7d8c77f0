//! An ordinary Job runs once for each manifest, and its result is never guessed.

use super::*;
use crate::apply::pause::{Pause, Point};
use crate::object::object;

fn with_ttl(mut job: Value) -> Value {
    job["spec"]["ttlSecondsAfterFinished"] = 3600.into();
    job
}

async fn remove(t: &Cluster, name: &str) {
    t.kubectl(&format!("delete job/{name}")).await.expect(0);
}

#[tokio::test]
async fn a_job_that_removes_itself_runs_once_for_each_manifest() {
    let t = scenario().await;
    let task = |name: &str, image: &str| {
        let mut task = job(name, image);
        task["spec"]["ttlSecondsAfterFinished"] = 3600.into();
        task
    };
    for (own, name) in [("Bundle/a", "a"), ("Object/b", "b")] {
        let owner = |image| match name {
            "a" => inline(name, &[task(name, image)], json!({})),
            _ => object(name, task(name, image), json!({})),
        };
        for (image, result, state) in
            [("a:1", "Complete", "Ready=True"), ("a:2", "Failed", "Ready=False/Unhealthy")]
        {
            t.apply(owner(image)).await;
            end_job(&t, name, result).await;
            t.wait(own, state).await;
            t.kubectl(&format!("delete job/{name}")).await.expect(0);
            let settled = t.settle(own).await;
            assert!(
                has_condition(&settled, state) && has_condition(&settled, "UpToDate=True"),
                "{settled:#}"
            );
            assert_eq!(job_names(&t).await, [] as [&str; 0]);
        }
    }
    t.finish().await;
}

#[tokio::test]
async fn a_job_that_succeeded_is_not_run_again_after_a_clean_up_and_a_cancelled_one_is() {
    let t = scenario().await;
    for (own, name) in [("Bundle/a", "a"), ("Object/b", "b")] {
        let task = job(name, "a:1");
        t.apply(if name == "a" {
            inline(name, &[task], json!({}))
        } else {
            object(name, task, json!({}))
        })
        .await;
        let first = t.wait(own, "UpToDate=True").await["status"]["inventory"][0]["id"].take();
        remove(&t, name).await;
        t.wait_until(format!("Job/{name}"), |it| it["metadata"]["uid"] != first).await;
        assert!(has_condition(&t.settle(own).await, "Ready=False"));

        end_job(&t, name, "Complete").await;
        t.wait(own, "Ready=True").await;
        remove(&t, name).await;
        assert!(has_condition(&t.settle(own).await, "Ready=True"));
        assert_eq!(job_names(&t).await, [] as [&str; 0]);
    }
    t.finish().await;
}

#[tokio::test]
async fn what_ended_and_went_while_the_operator_was_down_is_read_from_its_last_events() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = t.operator("--controllers object").await;
    let cases = [("Complete", "Ready=True"), ("Failed", "Stalled=True")];
    let names =
        |result: &str| ["hook", "job"].map(|sort| format!("{sort}-{}", result.to_lowercase()));
    for (result, _) in cases {
        let [of_hook, of_job] = names(result);
        let tasks =
            [hook("pre-install", with_ttl(job(&of_hook, "a:1"))), with_ttl(job(&of_job, "a:1"))];
        for (name, task) in [of_hook, of_job].iter().zip(tasks) {
            let later = annotated(at(1, name), "chary.dev/wave", "1");
            t.apply(inline(name, &[task, later], json!({}))).await;
            t.wait_until(format!("Job/{name}"), |_| true).await;
            t.settle(format!("Bundle/{name}")).await;
        }
    }
    operator.kill();
    for (result, _) in cases {
        for name in names(result) {
            end_job(&t, &name, result).await;
            remove(&t, &name).await;
        }
    }
    let _operator = t.operator("--controllers object").await;
    for (result, state) in cases {
        for name in names(result) {
            t.wait(format!("Bundle/{name}"), state).await;
            assert_eq!(version(&t, &name).await.is_some(), result == "Complete", "{name}");
        }
    }
    assert_eq!(job_names(&t).await, [] as [&str; 0]);
    t.finish().await;
}

#[tokio::test]
async fn a_result_that_nobody_knows_is_no_success() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = t.operator("--controllers object").await;
    let later = annotated(at(1, "later"), "chary.dev/wave", "1");
    push(&t, "", &[hook("pre-install", with_ttl(job("migrate", "a:1"))), later], 0).await;
    t.apply(object("seed", with_ttl(job("seed", "a:1")), json!({}))).await;
    for (name, owner) in [("migrate", SHOP), ("seed", "Object/seed")] {
        t.wait_until(format!("Job/{name}"), |_| true).await;
        t.settle(owner).await;
    }
    operator.kill();
    for name in ["migrate", "seed"] {
        end_job(&t, name, "Complete").await;
        remove(&t, name).await;
    }
    // A restart empties the server's cache of events.
    t.restart_api_server().await;
    let _operator = t.operator("--controllers object").await;
    assert_mentions(
        message(&t.wait(SHOP, "Stalled=True").await, "Ready"),
        &["how it ended is not known", "bundle retry"],
    );
    assert_mentions(
        message(&t.wait("Object/seed", "Stalled=True/ApprovalRequired").await, "Ready"),
        &["is not known"],
    );
    assert_eq!((job_names(&t).await, version(&t, "later").await), (vec![], None));
    t.approve("Object/seed").await;
    t.wait_until("Job/seed", |_| true).await;
    t.finish().await;
}

#[tokio::test]
async fn a_restore_runs_nothing_again_without_a_person() {
    let t = Scenario::exclusive().await;
    t.accounts().await;
    let operator = t.operator("--controllers object").await;
    t.apply(inline("hooked", &[hook("pre-install", job("hooked", "a:1")), at(1, "a")], json!({})))
        .await;
    t.apply(inline("plain", &[job("plain", "a:1"), at(1, "b")], json!({}))).await;
    t.apply(object("single", job("single", "a:1"), json!({}))).await;
    let all = [("hooked", "Bundle/hooked"), ("plain", "Bundle/plain"), ("single", "Object/single")];
    for (name, owner) in all {
        end_job(&t, name, "Complete").await;
        t.wait(owner, "Ready=True").await;
    }
    operator.kill();
    for (name, owner) in all {
        remove(&t, name).await;
        restore(&t, owner).await;
    }
    let _operator = t.operator("--controllers object").await;
    t.wait("Bundle/hooked", "Ready=True").await;
    for owner in ["Bundle/plain", "Object/single"] {
        t.wait(owner, "Stalled=True/ApprovalRequired").await;
        assert!(has_condition(&t.settle(owner).await, "Stalled=True/ApprovalRequired"));
    }
    assert_eq!(job_names(&t).await, [] as [&str; 0]);
    t.finish().await;
}

#[tokio::test]
async fn apply_waits_for_a_jobs_real_result() {
    let t = Scenario::bare().await;
    for (name, result, code) in
        [("done", Some("Complete"), 0), ("broken", Some("Failed"), 2), ("cancelled", None, 2)]
    {
        t.file("job.json", with_ttl(job(name, "a:1")));
        // The answer to the command's write is held back until the Job has gone.
        let pause = Pause::at(&t, Point::Reply, "/jobs/", 0).await;
        let meanwhile = async {
            t.wait_until(format!("Job/{name}"), |_| true).await;
            if let Some(result) = result {
                end_job(&t, name, result).await;
            }
            remove(&t, name).await;
        };
        let output = pause.run("apply -f job.json --yes --wait", meanwhile).await.expect(code);
        assert_eq!(
            output.stderr.contains("deleted before it ended"),
            result.is_none(),
            "{}",
            output.stderr
        );
    }
}
