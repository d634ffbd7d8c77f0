//! `chary apply`, which needs nothing of Chary's in the cluster.

mod consent;
mod deletes;
mod differential;
mod health;
mod interruptions;
mod order;
pub mod pause;
mod pipeline;
mod replace;
mod saved_plans;
mod wait;

use crate::plan::{assert_mentions, config_map, deployment, list, named, secret};
use crate::support::*;

/// The JSON report of applying `manifests`, whose exit code must be `code`.
async fn apply(t: &Cluster, flags: &str, manifests: &[Value], code: i32) -> Value {
    let command = t.chary(&format!("apply -f - -o json {flags}"));
    command.stdin(list(manifests)).await.expect(code).json()
}

/// Writes `plan.json`.
async fn save_plan(t: &Cluster, flags: &str, manifests: &[Value]) -> Value {
    let output = t.chary(&format!("plan -f - -o json {flags}")).stdin(list(manifests)).await;
    t.file("plan.json", &output.stdout);
    output.json()
}

/// Each resource as `result action name`.
fn results(report: &Value) -> Vec<String> {
    let line = |it: &Value| ["result", "action", "name"].map(|field| text(&it[field])).join(" ");
    items(&report["resources"]).iter().map(line).collect()
}

/// The ConfigMaps and Secrets here, by which to tell that none was written.
async fn stored(t: &Cluster) -> Vec<Value> {
    let mut all = [t.list("ConfigMap").await, t.list("Secret").await].concat();
    all.retain(|it| it["metadata"]["name"] != "kube-root-ca.crt");
    all
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn within(namespace: &str, mut manifest: Value) -> Value {
    manifest["metadata"]["namespace"] = namespace.into();
    manifest
}

pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "job", "image": image}]});
    let spec = json!({"suspend": true, "template": {"spec": pod}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
}

fn with_image(mut deployment: Value, image: &str) -> Value {
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    deployment
}

/// Waits until the controller has made its one change to a Deployment's content.
async fn revised(t: &Cluster, name: &str) {
    let is_seen = |it: &Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
    t.wait_until(format!("Deployment/{name}"), is_seen).await;
}
