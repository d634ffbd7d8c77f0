//! The work that is measured, and a cluster to measure it on.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use testbed::{Api, ControlPlane};

pub const NAMESPACE: &str = "bench";

/// A new control plane, and its administrator in the namespace of the work.
pub async fn cluster() -> Result<(ControlPlane, Api)> {
    let plane = ControlPlane::start().await?;
    let api = plane.admin().in_namespace(NAMESPACE).api()?;
    api.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}").await?;
    Ok((plane, api))
}

/// Three ConfigMaps to one Deployment. Another `revision` changes one field.
pub fn target(index: usize, revision: u32) -> Value {
    let name = format!("item-{index:05}");
    let metadata = json!({"name": name, "namespace": NAMESPACE, "labels": {"app": name}});
    if index % 4 != 3 {
        let data = json!({"host": format!("{name}.example.com"), "mode": "production", "revision": revision.to_string()});
        return json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    }
    let container = json!({
        "name": "web",
        "image": format!("example.com/web:{revision}"),
        "ports": [{"containerPort": 8080}],
        "env": [{"name": "MODE", "value": "production"}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    });
    let template =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    let spec =
        json!({"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
}

pub fn chary_resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// As `kubectl apply --server-side` would.
pub async fn store(api: &Api, resources: impl IntoIterator<Item = Value>) -> Result<()> {
    let applies = stream::iter(resources).map(|resource| api.apply_as("kubectl", resource));
    Ok(applies.buffer_unordered(16).try_for_each(async |_| Ok(())).await?)
}
