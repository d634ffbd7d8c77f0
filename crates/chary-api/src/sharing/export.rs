//! `APIExport`: what a provider offers.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::status::Status;

/// The CRDs to offer, and how they are shared.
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
    /// Where the schemas come from: `CRD`, the default, or `OpenAPI`, which also works for resources without a CRD,
    /// such as an aggregated API. With `OpenAPI`, list each resource in `crds` as `plural.group`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema_source: SchemaSource,
    /// The default `schemaUpdatePolicy` for new grants. Changing it does not affect existing grants.
    #[serde(default)]
    pub schema_update_policy: SchemaUpdatePolicy,
    /// Secrets and ConfigMaps to sync along with a namespaced object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub related: Vec<Related>,
    /// The labels and annotations to sync from the consumer's object to the provider's copy. No others are synced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: SharedMetadata,
    /// How cluster-scoped kinds are shared. `SchemaOnly`, the default, shares only the schema. `Prefixed` also syncs
    /// the objects, and adds the grant's prefix to their names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_scoped: ClusterScoped,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SharedMetadata {
    /// Label keys. `*` matches any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 64),
        inner(length(max = 317), regex(pattern = r"^[A-Za-z0-9*._/-]+$"))
    )]
    pub labels: Vec<String>,
    /// Annotation keys. `*` matches any text.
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
    /// The path of the object's field that holds the Secret's or ConfigMap's name, such as `status.secretName`. The
    /// wildcards `*`, `[*]` and `**` are allowed. Set either `namePath` or `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name_path: Option<String>,
    /// The Secret's or ConfigMap's name. `{name}` stands for the object's name, as in `{name}-tls`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// `Down`, the default, copies from the provider to consumers that set `acceptRelated`. `Up` copies from the
    /// consumer to the provider, while the Secret or ConfigMap has the label `chary.dev/share` set to the binding's
    /// name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub direction: Direction,
    /// The CRDs that this rule applies to. The default is all of the export's CRDs.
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
