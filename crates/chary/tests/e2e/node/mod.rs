//! The image and the chart on a real node, under the Pod Security level `restricted`.

mod apply;
mod bundle;
mod chart;
mod controllers;
mod failures;
mod getting_started;
mod rollouts;

use testbed::node::BUSYBOX;

use crate::plan::assert_mentions;
use crate::support::*;

/// A Deployment whose Pods serve their host name at `:8080/hostname`.
pub fn web(name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let probe = json!({"httpGet": {"path": "/hostname", "port": 8080}, "periodSeconds": 1});
    let container = json!({
        "name": "web", "image": BUSYBOX, "args": ["httpd", "-f", "-p", "8080", "-h", "/etc"],
        "readinessProbe": probe,
    });
    let pod = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "replicas": replicas, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

/// Applies Objects, after the roles that `chary rbac` prints for them.
async fn apply_with_roles(t: &Cluster, flags: &str, objects: Vec<Value>) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    t.apply(t.chary(&format!("rbac -f - {flags}")).stdin(list).await.expect(0).stdout).await;
    t.apply(objects).await;
}

async fn wait_for_operator(t: &Cluster) {
    t.in_namespace(OPERATOR_NAMESPACE).kubectl("rollout status deployment/chary").await.expect(0);
}
