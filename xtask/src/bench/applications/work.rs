//! Small applications, each in a namespace of its own.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::Api;

use crate::bench::work;

pub fn name(index: usize) -> String {
    format!("app-{index:04}")
}

pub async fn create_namespaces(api: &Api, count: usize) -> Result<()> {
    work::store(api, (0..count).map(|index| work::namespace(&name(index)))).await
}

/// Another `revision` changes the ConfigMap. No Pod runs here, so the Deployment has no replicas.
pub fn manifests(index: usize, revision: u32) -> [Value; 4] {
    let (labels, metadata) =
        (json!({"app": "web"}), json!({"name": "web", "namespace": name(index)}));
    let container = json!({"name": "web", "image": "example.com/web:1", "envFrom": [{"configMapRef": {"name": "web"}}]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": "web", "containers": [container]}});
    let deployment =
        json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"revision": revision.to_string()}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": labels, "ports": [{"port": 80}]}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}),
    ]
}

pub fn bundle(index: usize, revision: u32) -> Value {
    work::chary_resource("Bundle", &name(index), json!({"manifests": manifests(index, revision)}))
}

/// A file for each application, in a folder of its name.
pub fn files(count: usize, revision: impl Fn(usize) -> u32) -> Result<Vec<(String, String)>> {
    let file = |index| {
        Ok((format!("{}/all.yaml", name(index)), work::file(manifests(index, revision(index)))?))
    };
    (0..count).map(file).collect()
}
