//! Hooks by occasion.

use super::*;
use crate::plan::{deployment, named};

fn weighted(weight: i32, manifest: Value) -> Value {
    annotated(manifest, "helm.sh/hook-weight", &weight.to_string())
}

fn deleted(policy: &str, manifest: Value) -> Value {
    annotated(manifest, "helm.sh/hook-delete-policy", policy)
}

fn argo(phase: &str, manifest: Value) -> Value {
    annotated(manifest, "argocd.argoproj.io/hook", phase)
}

#[tokio::test]
async fn each_occasion_runs_its_own_hooks_every_time_under_the_roles_of_rbac() {
    let t = Scenario::shared().await;
    let events = ["install", "upgrade", "rollback", "delete"]
        .map(|it| [format!("pre-{it}"), format!("post-{it}")]);
    let input = |version| {
        let hooks = events.iter().flatten().map(|event| hook(event, job(event, "a:1")));
        hooks.chain([hook("test", job("test", "a:1")), at(version, "settings")]).collect::<Vec<_>>()
    };
    grant(&t, &input(1)).await;
    let run = async |occasion: &str, versions: [Option<u32>; 2]| {
        for (when, expected) in ["pre", "post"].into_iter().zip(versions) {
            let name = format!("{when}-{occasion}");
            t.wait_until(format!("Job/{name}"), |it| it["status"]["startTime"].is_null()).await;
            assert_eq!(version(&t, "settings").await, expected, "{name}");
            assert!(has_condition(&t.settle(SHOP).await, "Ready=False"));
            end_job(&t, &name, "Complete").await;
        }
    };
    assert_mentions(push(&t, "", &input(1), 0).await.stderr, &["Job test: left out"]);
    run("install", [Some(1), Some(1)]).await;
    for next in [2, 3] {
        t.wait(SHOP, "Ready=True").await;
        push(&t, "", &input(next), 0).await;
        run("upgrade", [Some(next - 1), Some(next)]).await;
    }
    t.wait(SHOP, "Ready=True").await;
    t.chary("bundle rollback shop").await.expect(0);
    run("rollback", [Some(3), Some(2)]).await;
    t.wait(SHOP, "Ready=True").await;
    t.delete(SHOP).await;
    run("delete", [Some(2), None]).await;
    t.gone(SHOP).await;
    let [install, upgrade, rollback, delete] = events;
    assert_eq!(
        created_by_bundle(&t).await[1..],
        [install, upgrade.clone(), upgrade, rollback, delete].concat()
    );
    t.finish().await;
}

#[tokio::test]
async fn hooks_of_any_kind_run_one_at_a_time_and_go_by_their_policies() {
    let t = scenario().await;
    let pre = |weight, manifest| hook("pre-install", weighted(weight, manifest));
    let input = [
        pre(2, deleted("hook-succeeded", job("a-last", "a:1"))),
        pre(1, at(1, "c-stays")),
        pre(1, job("b-first", "a:1")),
        pre(-1, deleted("hook-succeeded", at(1, "z-script"))),
        hook("post-install", at(1, "after")),
        // It never becomes healthy, which Helm's post-hooks do not wait for.
        deployment("web"),
    ];
    push(&t, "", &input, 0).await;
    t.wait_until("Job/b-first", |_| true).await;
    assert_mentions(&t.settle(SHOP).await["status"]["waitingFor"], &["/b-first"]);
    assert_eq!(created_by_bundle(&t).await, ["z-script", "b-first"]);
    end_job(&t, "b-first", "Complete").await;
    t.wait_until("Job/a-last", |_| true).await;
    t.get("ConfigMap/z-script").await;
    end_job(&t, "a-last", "Complete").await;
    t.wait_until(SHOP, |it| it["status"]["rollout"]["hooks"].is_null()).await;
    assert_eq!(created_by_bundle(&t).await[2..], ["c-stays", "a-last", "web", "after"]);
    assert_eq!(
        (job_names(&t).await, version(&t, "z-script").await),
        (vec!["b-first".to_owned()], None)
    );
    assert_eq!(inventory(&t.get(SHOP).await), ["Created web"]);
    t.finish().await;
}

#[tokio::test]
async fn a_failed_hook_stays_failed_until_a_retry_or_a_new_revision() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "settings"), at(1, "dropped")], 0).await;
    let migration =
        hook("pre-upgrade", deleted("hook-failed,before-hook-creation", job("migrate", "a:1")));
    let input = |version| [migration.clone(), at(version, "settings")];
    push(&t, "", &input(2), 0).await;
    for round in ["retry", "push"] {
        end_next_run(&t, "migrate", "Failed").await;
        t.gone("Job/migrate").await;
        let failed = failed(&t).await;
        let log = format!("kubectl logs -n {} job/migrate", t.ns);
        assert_mentions(
            message(&failed, "Ready"),
            &["pre-upgrade hook has failed", &log, "bundle retry"],
        );
        assert_eq!(
            (version(&t, "settings").await, version(&t, "dropped").await),
            (Some(1), Some(1))
        );
        assert_eq!(job_names(&t).await, [] as [&str; 0]);
        match round {
            "retry" => t.chary("bundle retry shop").await.expect(0),
            _ => push(&t, "", &input(3), 0).await,
        };
    }
    end_next_run(&t, "migrate", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!((version(&t, "settings").await, version(&t, "dropped").await), (Some(3), None));

    let (output, ()) = tokio::join!(
        t.chary("bundle retry shop --wait").into_future(),
        end_next_run(&t, "migrate", "Failed")
    );
    assert_mentions(output.expect(2).stderr, &["hook has failed"]);
    t.finish().await;
}

#[tokio::test]
async fn a_hook_that_is_deleted_while_it_runs_has_not_succeeded() {
    let t = scenario().await;
    push(&t, "", &[hook("pre-install", job("migrate", "a:1")), deployment("web")], 0).await;
    t.wait_until(SHOP, |it| it["status"]["rollout"]["hooks"][0]["state"] == "Running").await;
    t.kubectl("delete job/migrate").await.expect(0);
    assert_mentions(
        message(&t.wait(SHOP, "Stalled=True").await, "Ready"),
        &["deleted before it ended"],
    );
    assert_eq!(created_by_bundle(&t).await, ["migrate"]);
    t.finish().await;
}

#[tokio::test]
async fn the_plan_shows_each_run_and_one_approval_covers_them_all() {
    let t = scenario().await;
    let mut migration = hook("pre-install,post-install,pre-upgrade", job("migrate", "shop:1"));
    migration["spec"]["template"]["spec"]["containers"][0]["command"] =
        json!(["sh", "-c", "migrate up"]);
    let script = hook("pre-install", deleted("hook-succeeded", at(1, "script")));
    let input = [migration, weighted(-1, script), at(1, "settings")];
    let shown = t.chary("plan --bundle shop -f -").stdin(list(&input)).await.expect(1);
    let run = [
        "/migrate (run, pre-install",
        "/migrate (run, post-install",
        "image: shop:1",
        r#"command: sh -c "migrate up""#,
    ];
    assert_mentions(&shown.stdout, &[&run[..], &["1 to create", "3 to run"]].concat());

    push(&t, "--approval Required --wait", &input, 1).await;
    assert_eq!(
        pending(&t.get(SHOP).await),
        ["create settings", "run script", "run migrate", "run migrate"]
    );
    assert_mentions(t.chary("diff bundle/shop").await.expect(1).stdout, &run);
    let saved = t.chary("plan --bundle shop -f - -o json").stdin(list(&input)).await.expect(1);
    assert_eq!(named(&saved.json(), "script")["action"], "run");
    t.file("plan.json", saved.stdout);
    t.chary("approve bundle/shop --plan plan.json").await.expect(0);
    for _ in 0..2 {
        end_next_run(&t, "migrate", "Complete").await;
    }
    assert_eq!(t.wait(SHOP, "Ready=True").await["status"]["approvalsUsed"], 1);
    t.chary("plan --bundle shop -f -").stdin(list(&input)).await.expect(0);
    assert_mentions(t.chary("history bundle/shop").await.expect(0).stdout, &["Applied"]);

    // Calling off a revision that only waits is no rollback, and runs nothing.
    push(&t, "--wait", &[&input[..2], &[at(2, "settings")]].concat(), 1).await;
    t.chary("bundle rollback shop --wait").await.expect(0);
    assert_mentions(t.chary("bundle retry shop --wait").await.expect(1).stdout, &["approval"]);
    assert_eq!(created_by_bundle(&t).await, ["settings", "script", "migrate", "migrate"]);
    t.finish().await;
}

#[tokio::test]
async fn one_resource_may_be_a_hook_and_an_ordinary_one() {
    for policy in ["hook-succeeded", "before-hook-creation"] {
        let t = scenario().await;
        let input = |version| {
            let early = hook("pre-install,pre-upgrade", deleted(policy, at(0, "settings")));
            [early, at(1, "settings"), at(version, "other")]
        };
        for revision in [1, 2] {
            push(&t, "--approval Required --wait", &input(revision), 1).await;
            t.approve(SHOP).await;
            let ready = t.wait(SHOP, "Ready=True").await;
            assert_eq!(inventory(&ready), ["Created other", "Created settings"], "{policy}");
            let settings = t.get("ConfigMap/settings").await;
            assert_eq!(
                json!([settings["data"]["version"], settings["metadata"]["annotations"]]),
                json!(["1", null])
            );
        }
        t.finish().await;
    }
}

#[tokio::test]
async fn a_hook_takes_no_strangers_place_and_loses_no_volume_unseen() {
    let t = scenario().await;
    t.create(at(7, "script")).await;
    let scratch = hook("pre-install,pre-upgrade", crate::loss::claim("scratch"));
    push(&t, "--wait", &[hook("pre-install", at(1, "script")), scratch.clone(), at(1, "a")], 1)
        .await;
    assert_mentions(message(&t.get(SHOP).await, "Ready"), &["no hook of this Bundle"]);
    assert_eq!(version(&t, "script").await, Some(7));
    t.approve(SHOP).await;
    t.wait(SHOP, "Ready=True").await;

    push(&t, "--wait", &[scratch, at(2, "a")], 1).await;
    assert_mentions(message(&t.get(SHOP).await, "Ready"), &["data would be lost"]);
    t.finish().await;
}

#[tokio::test]
async fn a_new_revision_does_not_cut_a_running_migration_short() {
    let t = scenario().await;
    let input =
        |version| [hook("pre-install,pre-upgrade", job("migrate", "a:1")), at(version, "settings")];
    push(&t, "", &input(1), 0).await;
    let first = t.wait_until("Job/migrate", |_| true).await["metadata"]["uid"].take();
    t.patch_status("Job/migrate", json!({"status": {"active": 1, "ready": 1}})).await;
    push(&t, "", &input(2), 0).await;
    assert_mentions(&t.settle(SHOP).await["status"]["waitingFor"], &["an earlier run"]);
    assert_eq!(t.get("Job/migrate").await["metadata"]["uid"], first);
    t.patch_status("Job/migrate", json!({"status": {"active": 0, "ready": 0}})).await;
    t.wait_until("Job/migrate", |it| it["metadata"]["uid"] != first).await;
    t.finish().await;
}

#[tokio::test]
async fn argo_cds_phases_run_on_each_sync_and_post_sync_waits_for_health() {
    let t = scenario().await;
    let mut generated = argo("PreSync", job("", "a:1"));
    generated["metadata"] =
        json!({"generateName": "before-", "annotations": generated["metadata"]["annotations"]});
    let input = |version| {
        [
            generated.clone(),
            hook(
                "pre-install",
                argo("Sync", annotated(at(1, "during"), "argocd.argoproj.io/sync-wave", "-1")),
            ),
            argo("PostSync", at(version, "after")),
            argo("SyncFail", at(version, "alarm")),
            job("main", "a:1"),
        ]
    };
    push(&t, "", &input(1), 0).await;
    end_next_run(&t, "before", "Complete").await;
    t.wait_until("Job/main", |_| true).await;
    assert_eq!(t.settle(SHOP).await["status"]["stage"], "PostSync");
    end_job(&t, "main", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    assert_eq!(created_by_bundle(&t).await, ["before", "during", "main", "after"]);

    push(&t, "", &input(2), 0).await;
    end_next_run(&t, "before", "Failed").await;
    t.wait_until("ConfigMap/alarm", |_| true).await;
    assert_eq!(version(&t, "after").await, Some(1));
    t.chary("bundle rollback shop").await.expect(0);
    end_next_run(&t, "before", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn an_application_that_runs_already_gets_no_install_hook() {
    let t = scenario().await;
    t.apply(at(1, "settings")).await;
    let input = [hook("pre-install", job("seed", "a:1")), at(1, "settings")];
    push(&t, "--mode Observe --wait", &input, 0).await;
    push(&t, "--mode Manage --wait", &input, 0).await;
    assert_eq!(job_names(&t).await, [] as [&str; 0]);
    t.finish().await;
}

#[tokio::test]
async fn a_retry_of_the_install_does_not_make_the_next_revision_an_install() {
    let t = scenario().await;
    let input = |version| {
        [
            hook("pre-install", job("set-up", "a:1")),
            hook("pre-upgrade", job("migrate", "a:1")),
            at(version, "settings"),
        ]
    };
    push(&t, "", &input(1), 0).await;
    end_next_run(&t, "set-up", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    t.chary("bundle retry shop").await.expect(0);
    end_next_run(&t, "set-up", "Failed").await;
    failed(&t).await;
    push(&t, "", &input(2), 0).await;
    end_next_run(&t, "migrate", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn a_migration_waits_for_the_last_revisions_even_under_another_name() {
    let t = scenario().await;
    let input = |version| {
        [hook("pre-install", job(&format!("migrate-{version}"), "a:1")), at(version, "settings")]
    };
    // The Job controller leaves the status of a Job alone that another controller manages.
    let mut first = input(2);
    first[0]["spec"]["managedBy"] = "example.com/test".into();
    push(&t, "", &first, 0).await;
    t.wait_until(SHOP, |it| it["status"]["rollout"]["hooks"][0]["state"] == "Running").await;
    t.patch_status("Job/migrate-2", json!({"status": {"active": 1, "ready": 1}})).await;

    push(&t, "", &input(3), 0).await;
    t.wait_until(SHOP, |it| message(it, "Ready").contains("/migrate-2 has not ended")).await;
    assert_eq!(job_names(&t).await, ["migrate-2"]);
    t.patch_status("Job/migrate-2", json!({"status": {"active": 0, "ready": 0}})).await;
    end_next_run(&t, "migrate-3", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn a_restored_bundles_hooks_go_on_waiting_for_approval() {
    let t = scenario().await;
    let input = [
        hook("post-install,post-upgrade", job("migrate", "a:1")),
        at(1, "settings"),
        at(1, "other"),
    ];
    push(&t, "", &input, 0).await;
    end_next_run(&t, "migrate", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    t.patch(SHOP, json!({"spec": {"suspend": true}})).await;
    t.wait(SHOP, "Stalled=True").await;
    t.delete("ConfigMap/other").await;
    restore(&t, SHOP).await;
    t.patch(SHOP, json!({"spec": {"suspend": false}})).await;
    t.wait(SHOP, "Stalled=True/ApprovalRequired").await;
    // This edit brings a reconcile that reads only the target which has changed.
    t.create(at(2, "other")).await;
    t.delete("ConfigMap/other").await;
    for _ in 0..2 {
        assert_mentions(message(&t.settle(SHOP).await, "Ready"), &["may have run already"]);
    }
    assert_eq!(t.get(SHOP).await["status"]["rollout"]["phase"], "Restored");
    t.approve(SHOP).await;
    end_next_run(&t, "migrate", "Complete").await;
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
async fn a_new_hook_for_the_deletion_does_not_get_past_required_approval() {
    let t = scenario().await;
    push(&t, "--wait", &[at(1, "settings")], 0).await;
    let input = [at(1, "settings"), hook("pre-delete", job("wipe", "a:1"))];
    push(&t, "--approval Required --wait", &input, 1).await;
    assert_eq!(pending(&t.get(SHOP).await), ["run wipe"]);
    t.approve(SHOP).await;
    assert_eq!(t.wait(SHOP, "Ready=True").await["status"]["appliedRevision"], 2);
    assert_eq!((job_names(&t).await, record_states(&t).await), (vec![], vec!["Applied".into(); 2]));
    t.delete(SHOP).await;
    end_next_run(&t, "wipe", "Complete").await;
    t.gone(SHOP).await;
    t.finish().await;
}
