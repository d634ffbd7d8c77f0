//! Approvals that a team can rely on.

mod audit;
mod decisions;
mod duties;
mod gitops;
mod notifications;
mod policies;
mod records;
mod repairs;
mod reviewed;
mod rights;
mod status;

use crate::object::object;
use crate::plan::{assert_mentions, config_map};
use crate::support::*;

const OWN: &str = "Object/o";

async fn scenario() -> Scenario {
    let t = Scenario::shared().await;
    t.accounts().await;
    t
}

/// The Object `o`, under `approval: Required`.
fn guarded(data: Value) -> Value {
    object("o", config_map("c", data), json!({"approval": "Required"}))
}

/// Applies it, and returns the id of the plan that waits.
async fn propose(t: &Cluster, data: Value) -> String {
    t.apply(guarded(data)).await;
    text(&t.wait(OWN, "Stalled=True/ApprovalRequired").await["status"]["plan"]["id"]).into()
}

/// A user of that name, with those of the chart's roles here.
async fn user(t: &Cluster, name: &str, roles: &[&str]) -> Cluster {
    for role in roles {
        t.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": format!("{name}-{role}")},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": format!("chary-{role}")},
            "subjects": [{"kind": "User", "name": name}],
        }))
        .await;
        let verb = match *role {
            "editor" => "update",
            "approver" => "approve",
            _ => "get",
        };
        t.wait_allowed(name, verb, "objects.chary.dev").await;
    }
    t.as_user(name)
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

/// An ApprovalPolicy for this namespace alone.
pub async fn policy(t: &Cluster, suffix: &str, mut spec: Value) -> String {
    spec["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": t.ns}});
    let metadata = json!({"name": format!("{}-{suffix}", t.ns)});
    address(&t.apply(json!({"apiVersion": "chary.dev/v1alpha1", "kind": "ApprovalPolicy", "metadata": metadata, "spec": spec})).await)
}

/// The id of the plan that `at` waits with.
async fn waiting(t: &Cluster, at: &str) -> String {
    text(&t.wait(at, "Stalled=True/ApprovalRequired").await["status"]["plan"]["id"]).into()
}

/// Approves the plan that `at` waits with, under the user's name.
async fn approve(t: &Cluster, at: &str, flags: &str) -> Output {
    let id = waiting(t, at).await;
    t.chary(&format!("approve {at} --id {id} {flags}")).await
}
