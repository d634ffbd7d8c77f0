//! Nothing is lost by default: not what a change takes with it, and not a secret.

mod base;
mod containers;
mod deletion;
mod keeping;
mod masks;
mod moves;
mod volumes;
mod writes;

use crate::apply::{namespace, within};
use crate::bundle::{SHOP, all_rights, annotated, at, grant, inline, pending, push, scenario};
use crate::plan::{
    assert_mentions, config_map, free_form, install_widgets, list, named, secret, widget,
    widget_crd,
};
use crate::support::*;

pub fn claim(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    })
}

fn stateful_set(name: &str, replicas: u8, retention: Value) -> Value {
    let mut set = crate::plan::deployment(name);
    set["kind"] = "StatefulSet".into();
    let spec = set["spec"].as_object_mut().unwrap();
    spec.remove("paused");
    spec.insert("replicas".into(), replicas.into());
    spec.insert("volumeClaimTemplates".into(), json!([claim("data")]));
    spec.insert("persistentVolumeClaimRetentionPolicy".into(), retention);
    set
}

/// `owner` is as the server returned it.
fn owned_by(owner: &Value, mut dependent: Value) -> Value {
    let metadata = &owner["metadata"];
    dependent["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"],
    }]);
    dependent
}

/// Whether it exists, and is not on its way out. No controller here removes a claim's finalizer.
async fn lives(t: &Cluster, at: impl AsRef<str>) -> bool {
    t.find(at).await.is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
}

async fn deleted(t: &Cluster, at: impl AsRef<str>) {
    eventually("a delete", async || (!lives(t, &at).await).then_some(())).await;
}

/// The JSON plan of pushing `manifests` to the Bundle.
async fn preview(t: &Cluster, manifests: &[Value]) -> Value {
    t.chary("plan --bundle shop -f - -o json").stdin(list(manifests)).await.expect(1).json()
}

/// Pushes, and waits until all is written, healthy or not.
async fn install(t: &Cluster, manifests: &[Value]) {
    push(t, "", manifests, 0).await;
    t.wait(SHOP, "UpToDate=True").await;
}

/// Pushes, and returns the Bundle once its plan waits for approval.
async fn held(t: &Cluster, manifests: &[Value]) -> Value {
    push(t, "", manifests, 0).await;
    t.wait(SHOP, "Stalled=True/ApprovalRequired").await
}

/// Waits until the roles that were just applied have reached the authorizer.
async fn may(t: &Cluster, verb: &str, resource: &str) {
    t.wait_allowed(&t.account_user("chary-manager"), verb, resource).await;
}

/// An admission policy that refuses `operations` on `resource` in this namespace, with `message` as a CEL expression.
async fn refuse(t: &Cluster, operations: &[&str], resource: &str, unless: &str, message: &str) {
    let (api_version, name) = ("admissionregistration.k8s.io/v1", &t.ns);
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [resource]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": unless, "messageExpression": message}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    for (kind, spec) in
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        t.apply(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})).await;
    }
}
