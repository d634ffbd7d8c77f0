//! An Object or ClusterObject as it stands in a file.

use chary_api::object::{ClusterObjectSpec, ObjectSpec};
use chary_kinds::object::{manifest, values_from};
use chary_plan::{Failure, Ref, kubernetes};
use serde::Deserialize;
use serde_json::Value;

/// The namespaces of Objects that name none.
pub struct DefaultNamespaces<'a> {
    pub of_objects: &'a str,
    /// The operator's.
    pub of_cluster_objects: &'a str,
}

pub(super) struct ObjectFile {
    pub at: Ref,
    /// Its namespace, or what stands in for one.
    pub home: String,
    pub spec: ObjectSpec,
}

impl ObjectFile {
    pub fn is_one(resource: &Value) -> bool {
        let at = kubernetes::identity(resource);
        at.group() == chary_api::GROUP && matches!(at.kind.as_str(), "Object" | "ClusterObject")
    }

    /// `None` for any other kind.
    pub fn read(resource: &Value, namespaces: &DefaultNamespaces) -> Option<Result<Self, Failure>> {
        Self::is_one(resource).then(|| {
            let spec = ClusterObjectSpec::deserialize(&resource["spec"]).map_err(|error| {
                let secrets = kubernetes::whole(resource.clone()).scrubber();
                Failure::invalid(format!("its spec is invalid: {error}")).scrubbed(&secrets)
            })?;
            let mut at = kubernetes::identity(resource);
            let home = if at.kind == "Object" {
                at.namespace.get_or_insert_with(|| namespaces.of_objects.into()).clone()
            } else {
                at.namespace = None;
                spec.home_namespace.unwrap_or_else(|| namespaces.of_cluster_objects.into())
            };
            Ok(Self { at, home, spec: spec.object })
        })
    }

    /// With the manifest's namespace, if it has one.
    pub fn target(&self) -> Ref {
        manifest::target(&self.spec, &self.at.name)
    }

    /// What `valuesFrom` reads.
    pub fn sources(&self) -> impl Iterator<Item = Ref> {
        self.spec.values_from.iter().map(values_from::source)
    }
}
