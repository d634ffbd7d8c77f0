//! An Object or ClusterObject as it stands in a file.

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::object::{ClusterObjectSpec, KubeconfigRef, ObjectSpec};
use chary_cluster::{Cluster, ExecPlugins};
use chary_operator::kinds::object::{manifest, values_from};
use chary_plan::{Failure, Ref, kubernetes};
use serde::Deserialize;
use serde_json::Value;

use crate::catalog::existing;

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

/// The cluster that the targets of an Object or a Bundle in `home` are in.
pub(super) async fn cluster_of(
    local: &Cluster,
    home: &str,
    kubeconfig: Option<&KubeconfigRef>,
) -> Result<Cluster, Failure> {
    let Some(KubeconfigRef { name, key }) = kubeconfig else { return Ok(local.clone()) };
    let at = Ref::new("v1", "Secret", Some(home), name);
    let secret = existing(local, &at).await?;
    let kubeconfig = secret["data"][key]
        .as_str()
        .and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok())
        .ok_or_else(|| Failure::invalid(format!("{at} has no text under the key {key}")))?;
    let remote = local.remote(&kubeconfig, ExecPlugins::Refused).await;
    remote.map_err(|failure| failure.context(format!("the kubeconfig in {at}")))
}
