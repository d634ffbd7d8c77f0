//! The reconciler, through `Object` and `ClusterObject`.

mod admission;
mod adoption;
mod claims;
mod crashes;
mod deletion;
mod dropped_fields;
mod failures;
mod health;
mod inputs;
mod installations;
mod masking;
mod modes;
mod observe;
mod outputs;
mod remote;
mod status_values;
mod strings;
mod unreadable;
mod watches;
mod ways_out;

use crate::support::*;

/// The shared cluster, with both ServiceAccounts in the test's namespace.
async fn scenario() -> Scenario {
    let t = Scenario::shared().await;
    t.accounts().await;
    t
}

/// An Object whose interval is an hour, so that whatever it notices, it notices by watch.
pub fn object(name: &str, manifest: Value, mut spec: Value) -> Value {
    spec["manifest"] = manifest;
    spec["interval"] = "1h".into();
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Object", "metadata": {"name": name}, "spec": spec})
}

fn observing() -> Value {
    json!({"mode": "Observe", "serviceAccountName": "chary-observer"})
}

fn managing() -> Value {
    json!({"mode": "Manage", "serviceAccountName": "chary-manager"})
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn secret(name: &str, string_data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": string_data})
}

/// Paused, so that its controller makes no ReplicaSet and adds no annotation while a test looks.
fn deployment(name: &str, replicas: u32, container: Value) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": replicas, "paused": true, "selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

fn web() -> Value {
    json!({"name": "web", "image": "web:1"})
}

/// A CRD for `Thing` in a group of the test's own, and that group's API version.
fn things(t: &Cluster) -> (Value, String) {
    let group = format!("{}.example.com", t.ns);
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": [version]},
    });
    (crd, format!("{group}/v1"))
}

/// `op path` for each change of the pending plan.
fn changes(resource: &Value) -> Vec<String> {
    let changes = items(&resource["status"]["plan"]["resources"][0]["changes"]);
    changes
        .iter()
        .map(|change| format!("{} {}", text(&change["op"]), text(&change["path"])))
        .collect()
}

fn state(resource: &Value) -> &str {
    text(&resource["status"]["inventory"][0]["state"])
}

/// What must not move when a target is adopted with no diff.
fn without_bookkeeping(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("status");
    object["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "managedFields" && key != "resourceVersion");
    object
}
