//! `APIExport`, `APIGrant` and `BoundSchema` on a provider, and `APIBinding` on a consumer: CRDs for other clusters.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::common::{Common, NameRef};
use crate::object::kubeconfig_key;
use crate::status::Status;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![APIExport::crd(), APIGrant::crd(), BoundSchema::crd(), APIBinding::crd()]
}

/// On a BoundSchema: SHA-256 over its `spec`, as compact JSON with sorted keys.
pub const SOURCE_HASH_ANNOTATION: &str = "chary.dev/source-spec-hash";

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
    /// The policy that new grants take if they name none. Changing it leaves existing grants as they are.
    #[serde(default)]
    pub schema_update_policy: SchemaUpdatePolicy,
    /// Secrets and ConfigMaps that belong to an object, and are copied to consumers that accept them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub related: Vec<Related>,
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
    /// The field of the provider's object that holds the name, such as `status.secretName`.
    #[schemars(length(min = 1, max = 253))]
    pub name_path: String,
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

/// Which export the consumer may use, and from which of its namespaces.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "APIGrant", status = "APIGrantStatus")]
#[kube(category = "chary", shortname = "chgrant")]
#[kube(doc = "One consumer's right to one APIExport. Deleting it revokes that right.")]
#[kube(printcolumn = r#"{"name": "Export", "type": "string", "jsonPath": ".spec.exportRef.name"}"#)]
#[kube(
    printcolumn = r#"{"name": "Updates", "type": "string", "jsonPath": ".spec.schemaUpdatePolicy"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "UpToDate", "type": "string", "jsonPath": ".status.conditions[?(@.type=='UpToDate')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Last Seen", "type": "date", "jsonPath": ".status.consumer.lastSeen"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(oldSelf.schemaUpdatePolicy) || (has(self.schemaUpdatePolicy) && self.schemaUpdatePolicy == oldSelf.schemaUpdatePolicy)",
    "message": "is immutable once set; make a new grant for another policy",
    "fieldPath": ".schemaUpdatePolicy",
}]))]
pub struct APIGrantSpec {
    /// The APIExport. Immutable.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "is immutable"}]))]
    pub export_ref: NameRef,
    /// With `Always` a change to a CRD reaches the BoundSchema at once; with `Never` only when its plan is
    /// approved. If unset, Chary fills in the export's. Immutable once set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema_update_policy: Option<SchemaUpdatePolicy>,
    /// The consumer's namespaces whose objects may sync. Each gets a namespace of its own here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), extend("x-kubernetes-list-type" = "set"))]
    #[schemars(inner(length(max = 63), regex(pattern = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$")))]
    pub namespaces: Vec<String>,
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct APIGrantStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The grant's own namespace, with its BoundSchemas, ServiceAccount and Lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// This cluster's namespace for each of the consumer's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub namespaces: BTreeMap<String, String>,
    /// The cluster that holds the grant's Lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consumer: Option<Consumer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    /// The uid of its `kube-system` namespace.
    pub cluster: String,
    /// When it last renewed the Lease, by its own clock.
    pub last_seen: Time,
}

/// The schema, as one grant's consumer gets it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "BoundSchema", namespaced)]
#[kube(category = "chary", shortname = "chschema")]
#[kube(doc = "One grant's copy of an exported CRD. Chary writes it, in the grant's namespace.")]
#[kube(printcolumn = r#"{"name": "Kind", "type": "string", "jsonPath": ".spec.crd.names.kind"}"#)]
#[kube(printcolumn = r#"{"name": "Scope", "type": "string", "jsonPath": ".spec.crd.scope"}"#)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
// Atomic, so that an apply also undoes what somebody has added by hand.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct BoundSchemaSpec {
    /// The CRD's `spec`, without `conversion`.
    pub crd: SharedCrd,
    /// The export's `related`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SharedCrd {
    /// The API group.
    pub group: String,
    /// As in a CRD: `kind`, `plural` and the rest.
    #[schemars(schema_with = "free_form")]
    pub names: Value,
    /// `Namespaced` or `Cluster`.
    pub scope: String,
    /// As in a CRD, each with its schema.
    #[schemars(schema_with = "free_form_list")]
    pub versions: Vec<Value>,
}

fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn free_form_list(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": free_form(generator)})
}

/// The provider, and what it may do to this cluster.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "APIBinding", status = "APIBindingStatus")]
#[kube(category = "chary", shortname = "chbind")]
#[kube(
    doc = "Installs the CRDs of another cluster's APIGrant here, and syncs their objects with that cluster."
)]
#[kube(printcolumn = r#"{"name": "Mode", "type": "string", "jsonPath": ".spec.mode"}"#)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "UpToDate", "type": "string", "jsonPath": ".status.conditions[?(@.type=='UpToDate')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Synced", "type": "string", "jsonPath": ".status.conditions[?(@.type=='ObjectsSynced')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct APIBindingSpec {
    #[serde(flatten)]
    pub common: Common,
    /// The Secret that `chary bind` printed.
    pub kubeconfig_secret_ref: KubeconfigSecretRef,
    /// The API groups that the provider may install.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 253)), extend("x-kubernetes-list-type" = "set"))]
    pub groups: Vec<String>,
    /// Lets the provider's related Secrets and ConfigMaps be copied beside their objects.
    #[serde(default)]
    pub accept_related: bool,
    /// The classes of schema change that need no approval: `safe`, `rejectsWrites`, `unknown`, `losesData`.
    #[serde(default = "only_safe")]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub auto_approve: Vec<ChangeClass>,
    /// Takes the grant, and its copies, over from another cluster, once. The value is in the message
    /// of `Ready` while that cluster holds them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub take_over: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KubeconfigSecretRef {
    /// The Secret's namespace.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: String,
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key that holds the kubeconfig.
    #[serde(default = "kubeconfig_key")]
    pub key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ChangeClass {
    Safe,
    RejectsWrites,
    Unknown,
    LosesData,
}

fn only_safe() -> Vec<ChangeClass> {
    vec![ChangeClass::Safe]
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct APIBindingStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The provider and grant that the binding first reached. It accepts no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The installed CRDs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apis: Vec<InstalledApi>,
    /// How the objects of those CRDs stand. Absent while the sync is stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<ObjectCounts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InstalledApi {
    /// The CRD's name.
    pub crd: String,
    /// `Objects`, or `SchemaOnly` for a cluster-scoped kind, or `Withdrawn` for one that is no longer
    /// offered or accepted.
    pub shares: Shares,
    /// The one version in which objects are synced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Shares {
    Objects,
    SchemaOnly,
    Withdrawn,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectCounts {
    /// The provider has their content, and they have its status.
    pub synced: i64,
    /// They wait for the provider, or for their copy to be deleted.
    pub pending: i64,
    /// An API server refuses them, their status, or a related Secret or ConfigMap.
    pub refused: i64,
    /// They are in a namespace that the grant does not name.
    pub not_granted: i64,
    /// Their copy belongs to another cluster or object, or is newer.
    pub held: i64,
    /// Copies on the provider that have no object here. Chary never deletes them.
    pub orphaned: i64,
    /// The first ten that are refused, not granted, held or orphaned. Their Events say more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
}
