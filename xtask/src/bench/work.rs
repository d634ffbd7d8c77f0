//! The work that is measured, and a cluster to measure it on.

use std::convert::Infallible;

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Map, Value, json};
use testbed::{Api, ControlPlane, PlaneOptions, text};

pub const NAMESPACE: &str = "bench";

/// A new control plane, and its administrator in the namespace of the work.
pub async fn cluster() -> Result<(ControlPlane, Api)> {
    cluster_with(PlaneOptions::default()).await
}

pub async fn cluster_with(options: PlaneOptions) -> Result<(ControlPlane, Api)> {
    let plane = ControlPlane::start_with(options).await?;
    let api = plane.admin().in_namespace(NAMESPACE).api()?;
    api.apply(namespace(NAMESPACE)).await?;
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

/// One target in twenty, and both kinds have their share of those.
pub const fn is_changed(index: usize) -> bool {
    index % 20 == index / 20 % 4
}

/// What another writer does to a target: a JSON pointer, and its new value.
pub fn drift(target: &Value) -> (&'static str, Value) {
    match target["kind"].as_str() {
        Some("Deployment") => ("/spec/replicas", json!(5)),
        _ => ("/data/mode", json!("drifted")),
    }
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn moved_to(namespace: &str, mut resource: Value) -> Value {
    resource["metadata"]["namespace"] = namespace.into();
    resource
}

/// As one YAML file.
pub fn file(resources: impl IntoIterator<Item = Value>) -> Result<String> {
    resources.into_iter().map(|it| Ok(format!("---\n{}", serde_saphyr::to_string(&it)?))).collect()
}

/// About as large and as deep as cert-manager's Issuer: 780 described fields, four levels down.
pub fn large_crd(index: usize) -> Value {
    fn schema(depth: u32) -> Value {
        let description =
            "What this field is for, at the length at which real ones say it. ".repeat(3);
        if depth == 0 {
            return json!({"type": "string", "description": description});
        }
        let fields: Map<_, _> =
            (0..5).map(|it| (format!("field{it}"), schema(depth - 1))).collect();
        json!({"type": "object", "description": description, "properties": fields})
    }
    let root = json!({"type": "object", "properties": {"spec": schema(4)}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("large{index}s.example.com")},
        "spec": {
            "group": "example.com", "scope": "Namespaced",
            "names": {"kind": format!("Large{index}"), "plural": format!("large{index}s")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": root}}],
        },
    })
}

/// The CRDs again and again, each time in a group of their own.
pub fn copies(crds: &[Value]) -> impl Iterator<Item = Value> {
    crds.iter().cloned().cycle().enumerate().map(|(index, mut crd)| {
        let group = format!("copy{}.example.com", index / crds.len());
        crd["metadata"]["name"] =
            format!("{}.{group}", text(&crd["spec"]["names"]["plural"])).into();
        crd["spec"]["group"] = group.into();
        crd
    })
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

/// Stands in for a kind's controller, and gives each new resource its status.
pub async fn answer(
    api: &Api,
    kind: GroupVersionKind,
    status: fn(&DynamicObject) -> Value,
) -> Result<Infallible> {
    let all = kube::Api::namespaced_with(api.client(), NAMESPACE, &ApiResource::from_gvk(&kind));
    let answer = async |resource: DynamicObject| {
        if resource.data["status"].as_object().is_none_or(Map::is_empty) {
            let at =
                format!("{}/{}", kind.kind, resource.metadata.name.as_deref().unwrap_or_default());
            api.patch_status(at, json!({"status": status(&resource)})).await?;
        }
        anyhow::Ok(())
    };
    let events = watcher(all, watcher::Config::default()).applied_objects();
    events.map(|it| Ok(it?)).try_for_each_concurrent(16, answer).await?;
    bail!("the watch of {}s has ended", kind.kind)
}
