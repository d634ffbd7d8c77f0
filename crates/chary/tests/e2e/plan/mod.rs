//! `chary plan`, which needs nothing of Chary's in the cluster.

mod allocation;
mod clusters;
pub mod differential;
mod edge_cases;
pub mod edits;
mod helm;
mod input;
mod limits;
mod objects;
pub mod oracle;
mod page;
mod published;
mod reading;
mod requests;
mod review;
mod secrets;
mod upgrade;

use crate::support::*;

/// The JSON plan of `manifests`, whose exit code must be `code`.
async fn plan(t: &Cluster, flags: &str, manifests: impl ToString, code: i32) -> Value {
    let command = t.chary(&format!("plan -f - -o json {flags}"));
    command.stdin(manifests.to_string()).await.expect(code).json()
}

/// A plan, and those of its resources that are the targets of others.
pub async fn previewed(
    t: &Cluster,
    flags: &str,
    manifests: impl ToString,
    code: i32,
) -> (Value, Vec<Value>) {
    let plan = plan(t, flags, manifests, code).await;
    let targets =
        items(&plan["resources"]).iter().filter(|it| it.get("via").is_some()).cloned().collect();
    (plan, targets)
}

/// The only resource of a plan.
async fn plan_one(t: &Cluster, manifest: impl ToString, code: i32) -> Value {
    let plan = plan(t, "", manifest, code).await;
    assert_eq!(items(&plan["resources"]).len(), 1, "{plan:#}");
    plan["resources"][0].clone()
}

pub fn named<'a>(plan: &'a Value, name: &str) -> &'a Value {
    let found = items(&plan["resources"]).iter().find(|resource| resource["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not in {plan:#}"))
}

/// Each change as `op path`.
pub fn changes(resource: &Value) -> Vec<String> {
    let line = |change: &Value| format!("{} {}", text(&change["op"]), text(&change["path"]));
    items(&resource["changes"]).iter().map(line).collect()
}

#[track_caller]
pub fn assert_mentions(said: impl ToString, parts: &[&str]) {
    let said = said.to_string();
    for part in parts {
        assert!(said.contains(part), "`{part}` is not in: {said}");
    }
}

pub fn list(resources: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": resources})
}

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

pub fn secret(name: &str, field: &str, content: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, field: content})
}

pub fn service(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

/// Paused, so that its controller leaves it alone.
pub fn deployment(name: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "paused": true,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "web", "image": "web:1"}]},
            },
        },
    })
}

/// A CRD of `Widget`s in a group of this test's own.
pub fn widget_crd(t: &Cluster, spec_schema: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": spec_schema}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{}.example.com", t.ns)},
        "spec": {
            "group": format!("{}.example.com", t.ns),
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    })
}

pub fn widget(t: &Cluster, name: &str, spec: Value) -> Value {
    let api_version = format!("{}.example.com/v1", t.ns);
    json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": name}, "spec": spec})
}

pub fn free_form() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Installs a CRD of widgets, and waits until they are served.
pub async fn install_widgets(t: &Cluster, crd: Value) {
    t.apply(crd).await;
    t.list(format!("Widget.{}.example.com", t.ns)).await;
}

pub async fn apply_client_side(t: &Cluster, manifests: impl ToString) {
    t.kubectl("apply --validate=false -f -").stdin(manifests.to_string()).await.expect(0);
}

/// A user who may do `verbs` to ConfigMaps here, and nothing else.
pub async fn user_who_may(t: &Scenario, verbs: &[&str]) -> String {
    let user = format!("{}-{}", t.ns, verbs.join("-"));
    let rbac = "rbac.authorization.k8s.io";
    t.apply(json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": user},
        "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}],
    }))
    .await;
    t.apply(json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": user},
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": user},
        "subjects": [{"kind": "User", "name": user}],
    }))
    .await;
    t.wait_allowed(&user, verbs[0], "configmaps").await;
    user
}
