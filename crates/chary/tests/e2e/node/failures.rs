//! Rollouts that really fail, and the way back from each.

use super::*;
use crate::bundle::{SHOP, hook, push};
use crate::plan::list;

fn migration(script: &str) -> Value {
    let container = json!({"name": "job", "image": BUSYBOX, "args": ["sh", "-c", script]});
    let spec = json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}});
    hook(
        "pre-upgrade",
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": spec}),
    )
}

fn with(field: &str, value: Value, mut workload: Value) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0][field] = value;
    workload
}

fn without_probe(mut workload: Value) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0]
        .as_object_mut()
        .unwrap()
        .remove("readinessProbe");
    workload
}

/// Kubernetes calls its Pod ready for a few seconds before each crash.
fn ready_for_a_moment(workload: Value) -> Value {
    with("args", json!(["sh", "-c", "sleep 3; exit 1"]), without_probe(workload))
}

/// Installs `good` as revision 1, under the roles that `chary rbac` prints for it and a migration.
async fn install(t: &Cluster, good: &Value) {
    let roles =
        t.chary("rbac --bundle shop -f - --pods").stdin(list(&[good.clone(), migration("")]));
    t.apply(roles.await.expect(0).stdout).await;
    push(t, "--wait", std::slice::from_ref(good), 0).await;
}

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn a_bad_image_a_crash_loop_and_a_failed_migration_are_rolled_back() {
    let Some(t) = Scenario::on_node().await else { return };
    let good = web("web", 1);
    let faults = [
        (
            vec![with("image", "localhost/absent:1".into(), good.clone())],
            "cannot pull localhost/absent:1",
        ),
        (vec![with("args", json!(["false"]), good.clone())], "with 1"),
        (vec![ready_for_a_moment(good.clone())], "Deployment"),
        (vec![web("web", 2), migration("exit 7")], "exit code 7"),
    ];
    let run = async |number: usize, on_failure: &str| {
        let (t, (input, cause)) = (
            t.new_namespace(&format!("{}{number}", on_failure.to_lowercase())).await,
            &faults[number],
        );
        install(&t, &good).await;
        let before = t.get("Deployment/web").await["spec"].take();
        t.patch(
            SHOP,
            json!({"spec": {"rollout": {"progressDeadline": "25s", "onFailure": on_failure}}}),
        )
        .await;
        assert_mentions(push(&t, "--wait", input, 2).await.stderr, &["Revision 2 has failed"]);
        t.wait_until(SHOP, |it| message(it, "Ready").contains(cause)).await;
        if on_failure == "Stop" {
            t.chary("bundle rollback shop --wait").await.expect(0);
        }
        let is_back = |it: &Value| {
            it["status"]["rollout"]["occasion"] == "Rollback"
                && it["status"]["rollout"]["result"] == "Succeeded"
        };
        assert_eq!(t.wait_until(SHOP, is_back).await["status"]["lastHealthyRevision"], 1);
        assert_eq!(t.get("Deployment/web").await["spec"], before);
        t.delete(SHOP).await;
    };
    for on_failure in ["Stop", "Rollback"] {
        tokio::join!(
            run(0, on_failure),
            run(1, on_failure),
            run(2, on_failure),
            run(3, on_failure)
        );
    }
    t.finish().await;
}

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn the_rollback_of_a_stateful_set_names_the_step_that_frees_its_pod() {
    let Some(t) = Scenario::on_node().await else { return };
    let mut good = web("web", 1);
    good["kind"] = "StatefulSet".into();
    install(&t, &good).await;
    push(&t, "", &[with("image", "localhost/absent:1".into(), good)], 0).await;
    t.wait_until("Pod/web-0", |it| it["status"].to_string().contains("ImagePull")).await;
    t.chary("bundle rollback shop").await.expect(0);

    let step = format!("delete pod -n {} web-0", t.ns);
    t.wait_until(SHOP, |it| message(it, "Ready").contains(&format!("`kubectl {step}`"))).await;
    t.kubectl(&step).await.expect(0);
    t.wait(SHOP, "Ready=True").await;
    t.finish().await;
}

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn pods_without_a_probe_are_healthy_only_if_they_stay_ready() {
    let Some(t) = Scenario::on_node().await else { return };
    let steady = without_probe(web("steady", 1));
    let mut crashing = ready_for_a_moment(web("crashing", 1));
    crashing["kind"] = "StatefulSet".into();
    let apply = t.chary("apply -f - --yes --timeout 25s -o json").stdin(list(&[steady, crashing]));
    let in_bundle = without_probe(web("web", 1));
    let (report, ()) = tokio::join!(apply.into_future(), install(&t, &in_bundle));
    let report = report.expect(2).json();
    assert_eq!(
        ["steady", "crashing"].map(|name| crate::plan::named(&report, name)["healthy"].clone()),
        [true, false]
    );
    assert_eq!(t.get(SHOP).await["status"]["lastHealthyRevision"], 1);
    t.delete(SHOP).await;
    t.finish().await;
}
