//! `Bundle`, under the chart's RBAC.

mod approval;
mod autoscalers;
mod charts;
mod common_fields;
mod cost;
mod going_back;
mod helm;
mod hooks;
mod hooks_in_deletion;
mod jobs;
mod memory;
mod moving_in;
mod oracle;
mod order;
mod pruning;
mod revisions;
mod rollouts;
mod secrets;

use crate::apply::{job, namespace, within};
use crate::plan::{assert_mentions, config_map, list};
use crate::support::*;

pub const SHOP: &str = "Bundle/shop";

pub async fn scenario() -> Scenario {
    let t = Scenario::shared().await;
    t.accounts().await;
    t
}

/// The accounts of [`Cluster::accounts`], with every right in the whole cluster.
pub async fn all_rights(t: &Cluster) {
    t.accounts().await;
    t.apply(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": t.ns},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "chary-manager", "namespace": t.ns}],
    }))
    .await;
    t.in_namespace("default")
        .wait_allowed(&t.account_user("chary-manager"), "create", "pods")
        .await;
}

/// Its interval is an hour, so that whatever it notices, it notices by watch.
pub fn inline(name: &str, manifests: &[Value], mut spec: Value) -> Value {
    spec["manifests"] = json!(manifests);
    spec["interval"] = "1h".into();
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Bundle", "metadata": {"name": name}, "spec": spec})
}

pub async fn push(t: &Cluster, flags: &str, manifests: &[Value], code: i32) -> Output {
    t.chary(&format!("bundle push shop -f - {flags}")).stdin(list(manifests)).await.expect(code)
}

/// Gives the Bundle's account the roles that `chary rbac` prints, and no others.
pub async fn grant(t: &Cluster, manifests: &[Value]) {
    let roles = t.chary("rbac --bundle shop -f -").stdin(list(manifests)).await.expect(0);
    t.apply(roles.stdout).await;
}

pub fn at(version: u32, name: &str) -> Value {
    config_map(name, json!({"version": version.to_string()}))
}

pub fn annotated(mut manifest: Value, key: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][key] = value.into();
    manifest
}

pub async fn version(t: &Cluster, name: &str) -> Option<u32> {
    text(&t.find(format!("ConfigMap/{name}")).await?["data"]["version"]).parse().ok()
}

/// `action name` for each resource of the pending plan.
pub fn pending(bundle: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", text(&it["action"]), text(&it["name"]));
    items(&bundle["status"]["plan"]["resources"]).iter().map(line).collect()
}

/// `state name` for each target, in order of name.
fn inventory(bundle: &Value) -> Vec<String> {
    let mut entries = items(&bundle["status"]["inventory"]).to_vec();
    entries.sort_by_key(|it| it["name"].to_string());
    entries.iter().map(|it| format!("{} {}", text(&it["state"]), text(&it["name"]))).collect()
}

/// Ends a Job as its controller would, with `Complete` or `Failed`.
pub async fn end_job(t: &Cluster, name: &str, result: &str) {
    let (at, now) = (format!("Job/{name}"), "2030-01-01T00:00:00Z");
    t.wait_until(&at, |_| true).await;
    let first = if result == "Complete" { "SuccessCriteriaMet" } else { "FailureTarget" };
    let conditions = [first, result].map(|type_| json!({"type": type_, "status": "True"}));
    let end = (result == "Complete").then_some(now);
    let status = json!({"startTime": now, "completionTime": end, "conditions": conditions});
    t.patch_status(at, json!({"status": status})).await;
}

async fn job_names(t: &Cluster) -> Vec<String> {
    t.list("Job").await.iter().map(|it| text(&it["metadata"]["name"]).to_owned()).collect()
}

pub fn hook(events: &str, manifest: Value) -> Value {
    annotated(manifest, "helm.sh/hook", events)
}

/// Waits for a run of the Job `name` that has not ended, and ends it.
async fn end_next_run(t: &Cluster, name: &str, result: &str) {
    t.wait_until(format!("Job/{name}"), |it| it["status"]["startTime"].is_null()).await;
    end_job(t, name, result).await;
}

/// The names of the resources that `user` has created in this namespace, in order.
async fn created(t: &Cluster, is_by: impl Fn(&Request) -> bool) -> Vec<String> {
    let mut requests = t.audit().await;
    requests.retain(|it| it.namespace == t.ns && it.is_write() && it.code == 201 && is_by(it));
    requests.into_iter().map(|it| it.name).collect()
}

async fn created_by_bundle(t: &Cluster) -> Vec<String> {
    created(t, |it| it.acting_as == t.account_user("chary-manager")).await
}

/// Writes the chart in the folder `chart`, with one template.
fn chart(t: &Cluster, documents: &[String]) {
    t.file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    t.file("chart/templates/all.yaml", documents.join("\n---\n"));
}

/// `chary`, with Helm 4 on the PATH.
fn with_helm(t: &Cluster, arguments: &str) -> Run {
    t.chary(arguments).env("PATH", testbed::Tool::Helm.path().unwrap().parent().unwrap())
}

async fn adopt_and_manage(t: &Cluster) -> String {
    let notes = t.chary("bundle adopt shop --helm-release shop").await.expect(0).stderr;
    t.wait(SHOP, "UpToDate=True").await;
    t.patch(SHOP, json!({"spec": {"mode": "Manage"}})).await;
    t.wait(SHOP, "UpToDate=True").await;
    notes
}

/// Stores the Bundle again as a backup would bring it back: with its spec and revisions, and no status.
async fn restore(t: &Cluster, at: &str) {
    let mut resource = t.get(at).await;
    t.api().purge(at).await.unwrap();
    t.gone(at).await;
    let metadata = &resource["metadata"];
    resource["metadata"] = json!({"name": metadata["name"], "finalizers": metadata["finalizers"]});
    resource["status"].take();
    t.create(resource).await;
}

/// A Deployment that is healthy, since it wants no Pod.
pub fn sound(version: u32) -> Value {
    let mut web = annotated(crate::plan::deployment("web"), "version", &version.to_string());
    (web["spec"]["replicas"], web["spec"]["paused"]) = (0.into(), false.into());
    web["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] =
        json!({"tcpSocket": {"port": 80}});
    web
}

/// A Deployment that never comes up, since no node runs its Pod.
pub fn broken(version: u32) -> Value {
    let mut web = sound(version);
    web["spec"]["replicas"] = 2.into();
    web
}

async fn running_version(t: &Cluster) -> u32 {
    text(&t.get("Deployment/web").await["metadata"]["annotations"]["version"]).parse().unwrap()
}

async fn set_rollout(t: &Cluster, settings: Value) {
    t.patch(SHOP, json!({"spec": {"rollout": settings}})).await;
}

/// Waits for the result of the rollout, which is stored a moment after a hook's failure shows.
async fn failed(t: &Cluster) -> Value {
    t.wait_until(SHOP, |it| {
        has_condition(it, "Stalled=True/RolloutFailed")
            && it["status"]["rollout"]["result"] == "Failed"
    })
    .await
}

pub async fn record_states(t: &Cluster) -> Vec<String> {
    let history = t.chary("history bundle/shop -o json").await.expect(0).json();
    items(&history["records"]).iter().map(|it| text(&it["state"]).to_owned()).collect()
}
