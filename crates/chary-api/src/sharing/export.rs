//! `APIExport`: what a provider offers.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::status::Status;

/// What is offered, and on which terms.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "APIExport", status = "Status")]
#[kube(category = "chary", shortname = "chexport", doc = "An offer of CRDs to other clusters.")]
#[kube(printcolumn = r#"{"name": "CRDs", "type": "string", "jsonPath": ".spec.crds"}"#)]
#[kube(
    printcolumn = r#"{"name": "Updates", "type": "string", "jsonPath": ".spec.schemaUpdatePolicy"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct APIExportSpec {
    /// The names of the CRDs, such as `databases.example.com`.
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    #[schemars(inner(length(max = 253), regex(pattern = r"^[a-z0-9-]+(\.[a-z0-9-]+){2,}$")))]
    pub crds: Vec<String>,
    /// Where the schemas come from: `CRD`, the default, or `OpenAPI` for resources that are served by any means, such as
    /// an aggregated API. `crds` then names each as `plural.group`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema_source: SchemaSource,
    /// The policy that new grants take if they name none. Changing it leaves existing grants as they are.
    #[serde(default)]
    pub schema_update_policy: SchemaUpdatePolicy,
    /// Secrets and ConfigMaps that belong to a namespaced object, and travel with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub related: Vec<Related>,
    /// The labels and annotations that go up with an object. No others do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: SharedMetadata,
    /// What is shared of a cluster-scoped kind: `SchemaOnly`, the default, or with `Prefixed` its objects too,
    /// each under its grant's prefix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_scoped: ClusterScoped,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SharedMetadata {
    /// Keys of labels, in which `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 64),
        inner(length(max = 317), regex(pattern = r"^[A-Za-z0-9*._/-]+$"))
    )]
    pub labels: Vec<String>,
    /// Keys of annotations, in which `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 64),
        inner(length(max = 317), regex(pattern = r"^[A-Za-z0-9*._/-]+$"))
    )]
    pub annotations: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SchemaSource {
    #[default]
    #[serde(rename = "CRD")]
    Crd,
    #[serde(rename = "OpenAPI")]
    OpenApi,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClusterScoped {
    #[default]
    SchemaOnly,
    Prefixed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SchemaUpdatePolicy {
    #[default]
    Never,
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Related {
    /// `Secret` or `ConfigMap`.
    pub kind: RelatedKind,
    /// The field of the object that holds the name, such as `status.secretName`. It may have the wildcards `*`,
    /// `[*]` and `**`. Give this or `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name_path: Option<String>,
    /// The name itself, in which `{name}` stands for the object's, as in `{name}-tls`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// `Down`, the default, copies the provider's to consumers that accept them. `Up` copies the consumer's to
    /// the provider, while it has the label `chary.dev/share` with the binding's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub direction: Direction,
    /// The CRDs whose objects it is for. The default is all of the export's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 253)))]
    pub crds: Vec<String>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Direction {
    #[default]
    Down,
    Up,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum RelatedKind {
    Secret,
    ConfigMap,
}

impl RelatedKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Secret => "Secret",
            Self::ConfigMap => "ConfigMap",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Secret => "secrets",
            Self::ConfigMap => "configmaps",
        }
    }
}
