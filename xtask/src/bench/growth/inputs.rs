//! Input that grows in one dimension.

use serde_json::{Map, Value, json};

use crate::bench::work;

pub struct Dimension {
    pub name: &'static str,
    pub usual: usize,
    /// The manifests at a size. Revision 1 differs from revision 0 throughout.
    pub manifests: fn(&Place, usize, u32) -> Vec<Value>,
}

/// A namespace, whose name keeps cluster-scoped things apart too.
pub type Place = str;

pub const DIMENSIONS: [Dimension; 10] = [
    Dimension { name: "resources", usual: 150, manifests: resources },
    Dimension { name: "versions of a CRD", usual: 5, manifests: versions },
    Dimension { name: "fields of a schema", usual: 300, manifests: schema_fields },
    Dimension { name: "values of an enum", usual: 1000, manifests: enum_values },
    Dimension { name: "keys of a ConfigMap", usual: 500, manifests: fields },
    Dimension { name: "keys of a Secret", usual: 500, manifests: secret_fields },
    Dimension { name: "list items with keys", usual: 200, manifests: keyed_items },
    Dimension { name: "list items without keys", usual: 200, manifests: plain_items },
    Dimension { name: "ports of a Service", usual: 200, manifests: ports },
    Dimension { name: "namespaces", usual: 30, manifests: namespaces },
];

fn resources(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    (0..size).map(|index| work::moved_to(place, work::target(index, revision))).collect()
}

fn namespaces(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    let one = |index| {
        let name = format!("{place}-{index}");
        [work::namespace(&name), work::moved_to(&name, work::target(4 * index, revision))]
    };
    (0..size).flat_map(one).collect()
}

/// Each value changes, and one name in ten.
fn entries(size: usize, revision: u32) -> impl Iterator<Item = (String, String)> {
    (0..size).map(move |index| {
        let suffix = if index % 10 == 0 { revision } else { 0 };
        (format!("K{index}_{suffix}"), format!("value-{index}-{revision}"))
    })
}

fn fields(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    let mut map = work::moved_to(place, work::target(0, 0));
    map["data"] = entries(size, revision).collect();
    vec![map]
}

fn secret_fields(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    vec![work::moved_to(place, work::secret("all", entries(size, revision).collect()))]
}

fn with_container(place: &Place, field: &str, items: Value) -> Vec<Value> {
    let mut deployment = work::moved_to(place, work::target(3, 0));
    deployment["spec"]["template"]["spec"]["containers"][0][field] = items;
    vec![deployment]
}

fn keyed_items(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    let variable = |(name, value)| json!({"name": name, "value": value});
    with_container(place, "env", entries(size, revision).map(variable).collect())
}

fn plain_items(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    let flag = |(name, value)| format!("--{name}={value}");
    with_container(place, "args", entries(size, revision).map(flag).collect())
}

/// Unlike a container's variables, these get defaults, and may get values that the server picks.
fn ports(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    let port = |port| json!({"name": format!("p{port}-{revision}"), "port": port});
    let ports: Value = (1..=size).map(port).collect();
    vec![json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "all", "namespace": place},
        "spec": {"ports": ports},
    })]
}

fn crd(place: &Place, specs: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let version = |(index, spec)| {
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"name": format!("v{}", index + 1), "served": true, "storage": index == 0, "schema": schema})
    };
    let versions: Value = specs.into_iter().enumerate().map(version).collect();
    let (group, names) =
        (format!("{place}.example.com"), json!({"kind": "Thing", "plural": "things"}));
    vec![json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions},
    })]
}

fn properties(size: usize, revision: u32) -> Value {
    let field = |(name, _)| (name, json!({"type": "string", "maxLength": 100 - revision}));
    json!({"type": "object", "properties": entries(size, revision).map(field).collect::<Map<_, _>>()})
}

fn schema_fields(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    crd(place, [properties(size, revision), properties(size / 2, 0)])
}

fn versions(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    crd(place, (0..size).map(|index| properties(100 - index % 50, revision)))
}

fn enum_values(place: &Place, size: usize, revision: u32) -> Vec<Value> {
    let values: Value = entries(size, revision).map(|(name, _)| name).collect();
    crd(place, [json!({"type": "string", "enum": values})])
}
