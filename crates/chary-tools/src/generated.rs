//! What `adopt`, `convert` and `rbac` hand to a person: resources to commit, and what to know first.

use std::collections::HashMap;

use chary_plan::kubernetes;
use chary_source::Notes;
use serde_json::Value;

use super::object::{DefaultNamespaces, ObjectFile};
use super::retire::Retirements;

#[derive(Default)]
pub struct Generated {
    pub resources: Vec<Value>,
    pub notes: Notes,
    pub retirements: Retirements,
    /// The APIs that may hold more, and did not answer.
    pub unsearched: Vec<String>,
}

/// What the API server allows all annotations of a resource.
const ANNOTATION_BYTES: usize = 256 * 1024;

/// Kubernetes' own kinds without a namespace. Of any other, only a cluster could tell.
const CLUSTER_SCOPED: [&str; 12] = [
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
];

impl Generated {
    /// Notes what would go wrong once all of `resources` are applied.
    pub(crate) fn note_obstacles(&mut self) {
        let mut holders = HashMap::new();
        for resource in &self.resources {
            let at = kubernetes::identity(resource);
            let subject = format!("{}/{}", at.kind, at.name);
            // kubectl adds a few bytes of its own.
            if resource.to_string().len() + 1024 > ANNOTATION_BYTES {
                self.notes.add(
                    &subject,
                    "too large for the annotation of a plain `kubectl apply`; add --server-side",
                );
            }
            refusals(resource).into_iter().for_each(|it| self.notes.add(&subject, it));
            let Some(Ok(object)) = ObjectFile::read(resource, &NO_NAMESPACES) else { continue };
            let mut target = object.target().unversioned();
            let is_namespaced = !CLUSTER_SCOPED.contains(&target.kind.as_str());
            target.namespace = target.namespace.or(at.namespace).filter(|_| is_namespaced);
            let cluster = object
                .spec
                .kubeconfig_secret_ref
                .as_ref()
                .map(|it| (object.home.clone(), it.name.clone()));
            if let Some(first) = holders.get(&(cluster.clone(), target.clone())) {
                self.notes.add(&subject, format!(
                    "it has the same target as {first}, {target}, and only one of them can manage that; merge their \
                     manifests into one, and drop the other, before you leave Observe"
                ));
            } else {
                holders.insert((cluster, target), subject);
            }
        }
    }
}

const NO_NAMESPACES: DefaultNamespaces =
    DefaultNamespaces { of_objects: "", of_cluster_objects: "" };

/// A note for each thing that the operator would refuse in `resource`, if that is an Object.
pub(crate) fn refusals(resource: &Value) -> Vec<String> {
    let failures = match ObjectFile::read(resource, &NO_NAMESPACES) {
        Some(Ok(object)) => chary_kinds::object::refusals(&object.spec),
        Some(Err(failure)) => vec![failure],
        None => Vec::new(),
    };
    failures.iter().map(|it| format!("Chary will refuse it until you correct this: {it}")).collect()
}
