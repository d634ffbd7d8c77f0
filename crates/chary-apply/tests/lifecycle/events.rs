//! What can happen in the life of two Bundles, and seeded sequences of that.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

/// One annotation of each tool that means "keep this".
pub const KEEP: [(&str, &str); 5] = [
    ("chary.dev/prune", "never"),
    ("helm.sh/resource-policy", "Keep"),
    ("argocd.argoproj.io/sync-options", "ServerSideApply=true,Prune=false"),
    ("argocd.argoproj.io/sync-options", "Delete=false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

#[derive(Clone, Debug)]
pub enum Event {
    Bundle(usize, Edit),
    /// The operator dies after so many writes.
    Reconcile {
        bundle: usize,
        crash_after: Option<usize>,
    },
    /// Somebody else creates this, if its name is free.
    Stranger(Value),
    /// The controller of Databases gives each a StatefulSet, which owns a claim with these annotations.
    Provision(Value),
    ForbidLists(bool),
}

#[derive(Clone, Debug)]
pub enum Edit {
    Push(Vec<Value>),
    Rollback,
    Delete,
    /// A person approves the plan that was last shown.
    Approve,
    Observe(bool),
    RequireApproval(bool),
    Retain(bool),
}

pub fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    namespace.into_iter().for_each(|it| object["metadata"]["namespace"] = it.into());
    object
}

fn crd(has_size: bool) -> Value {
    let mut fields = json!({"engine": {"type": "string"}});
    if has_size {
        fields["size"] = json!({"type": "integer"});
    }
    let spec = json!({"type": "object", "properties": fields});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let name = "databases.example.com";
    let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, name);
    crd["spec"] = json!({
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Database", "plural": "databases"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    crd
}

fn annotations() -> impl Strategy<Value = Value> {
    let keep = select(KEEP.to_vec()).prop_map(|(key, value)| json!({key: value}));
    prop_oneof![7 => Just(json!({"example.com/note": "plain"})), 1 => keep]
}

/// Few names, so that Bundles and strangers often want the same.
fn namespaced() -> impl Strategy<Value = Value> {
    let kinds =
        vec![("v1", "ConfigMap"), ("v1", "PersistentVolumeClaim"), ("example.com/v1", "Database")];
    let place = (select(vec!["app", "app", "default"]), select(vec!["a", "b"]));
    (select(kinds), place, annotations(), 0..2).prop_map(
        |((api_version, kind), (namespace, name), annotations, size)| {
            let mut object = object(api_version, kind, Some(namespace), name);
            object["metadata"]["annotations"] = annotations;
            object["spec"] = json!({"size": size});
            object
        },
    )
}

fn revision() -> impl Strategy<Value = Vec<Value>> {
    let namespace = prop::option::of(Just(object("v1", "Namespace", None, "app")));
    let crd = prop::option::of(any::<bool>().prop_map(crd));
    (namespace, crd, prop::collection::vec(namespaced(), 1..4)).prop_map(
        |(namespace, crd, rest)| {
            let mut manifests: Vec<_> = namespace.into_iter().chain(crd).chain(rest).collect();
            manifests.sort_by_key(chary_plan::kubernetes::identity);
            manifests.dedup_by_key(|it| chary_plan::kubernetes::identity(it));
            manifests
        },
    )
}

/// Most edits are followed by a reconcile, as in a cluster whose operator runs. A prune takes a second one, after the writes.
fn burst() -> impl Strategy<Value = Vec<Event>> {
    let rarely = || prop::bool::weighted(0.2);
    let edit = prop_oneof![
        7 => revision().prop_map(Edit::Push),
        2 => Just(Edit::Rollback),
        2 => Just(Edit::Delete),
        7 => Just(Edit::Approve),
        1 => rarely().prop_map(Edit::Observe),
        1 => rarely().prop_map(Edit::RequireApproval),
        1 => rarely().prop_map(Edit::Retain),
    ];
    let reconciles = prop::collection::vec(prop::option::weighted(0.15, 0..4_usize), 0..5);
    let of_bundle =
        (select(vec![0, 0, 0, 1]), edit, reconciles).prop_map(|(bundle, edit, crashes)| {
            let reconcile = |crash_after| Event::Reconcile { bundle, crash_after };
            [Event::Bundle(bundle, edit)]
                .into_iter()
                .chain(crashes.into_iter().map(reconcile))
                .collect()
        });
    prop_oneof![
        14 => of_bundle,
        3 => namespaced().prop_map(|object| vec![Event::Stranger(object)]),
        2 => annotations().prop_map(|annotations| vec![Event::Provision(annotations)]),
        1 => rarely().prop_map(|on| vec![Event::ForbidLists(on)]),
    ]
}

pub fn sequences() -> impl Strategy<Value = Vec<Event>> {
    prop::collection::vec(burst(), 1..50).prop_map(|bursts| bursts.concat())
}
