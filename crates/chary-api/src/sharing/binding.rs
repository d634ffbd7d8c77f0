//! `APIBinding`: a consumer's use of a grant.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::common::Common;
use crate::object::kubeconfig_key;
use crate::status::Status;

/// How to reach the provider, and what the provider may do in this cluster.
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
    /// The API groups whose CRDs the provider may install.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 253)), extend("x-kubernetes-list-type" = "set"))]
    pub groups: Vec<String>,
    /// Allows Chary to copy an object's related Secrets and ConfigMaps from the provider into the object's namespace.
    #[serde(default)]
    pub accept_related: bool,
    /// Adds the bound kinds to this cluster's `view`, `edit` and `admin` ClusterRoles. Cluster-scoped kinds are added
    /// read-only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aggregate_roles: bool,
    /// The classes of schema change that need no approval: `safe`, `rejectsWrites`, `unknown`, `losesData`.
    /// `unaffected` also allows a change of any class that affects no stored object.
    #[serde(default = "only_safe")]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub auto_approve: Vec<ChangeClass>,
    /// Takes over the grant and its copies from another cluster, once. Set it to the value that the `Ready` message
    /// gives while the other cluster holds the grant.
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
    Unaffected,
}

fn only_safe() -> Vec<ChangeClass> {
    vec![ChangeClass::Safe]
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct APIBindingStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The provider and grant that the binding first connected to. The binding rejects any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The name prefix that this cluster's cluster-scoped objects get on the provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The installed CRDs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apis: Vec<InstalledApi>,
    /// For each namespaced CRD, the rules for related Secrets and ConfigMaps that this cluster has accepted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub related: BTreeMap<String, Vec<String>>,
    /// Counts of the installed CRDs' objects, by sync state. Absent while the sync is stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<ObjectCounts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InstalledApi {
    /// The CRD's name.
    pub crd: String,
    /// What is shared: `Objects`, `SchemaOnly` for a cluster-scoped kind that is not `Prefixed`, or `Withdrawn` for a
    /// CRD that is no longer offered or accepted.
    pub shares: Shares,
    /// The API version in which objects are synced.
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
    /// Objects whose content has reached the provider, and whose status has been synced back.
    pub synced: i64,
    /// Objects that are waiting for the provider, or for their copy to be deleted.
    pub pending: i64,
    /// Objects that cannot sync because an API server rejects the object or its status, a related Secret or ConfigMap
    /// cannot be copied, or somebody keeps editing the object's copy.
    pub refused: i64,
    /// Objects in a namespace that the grant does not list, or over one of the grant's limits.
    pub not_granted: i64,
    /// Objects whose copy belongs to another cluster or object, or is newer than the object.
    pub held: i64,
    /// Copies on the provider that have no object in this cluster. Chary never deletes these copies.
    pub orphaned: i64,
    /// The first ten objects that are refused, not granted, held or orphaned. Their Events have details.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
}
