//! `APIBinding`: a consumer's use of a grant.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::common::Common;
use crate::object::kubeconfig_key;
use crate::status::Status;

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
    /// Adds the bound kinds to this cluster's roles `view`, `edit` and `admin`. Cluster-scoped kinds can only be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aggregate_roles: bool,
    /// The classes of schema change that need no approval: `safe`, `rejectsWrites`, `unknown`, `losesData`. With
    /// `unaffected`, a change of any class needs none if it touches no stored object.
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
    /// The provider and grant that the binding first reached. It accepts no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// What the names of its cluster-scoped objects begin with on the provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The installed CRDs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apis: Vec<InstalledApi>,
    /// For each namespaced CRD, the rules for related Secrets and ConfigMaps that this cluster has agreed to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub related: BTreeMap<String, Vec<String>>,
    /// How the objects of those CRDs stand. Absent while the sync is stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<ObjectCounts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InstalledApi {
    /// The CRD's name.
    pub crd: String,
    /// `Objects`, or `SchemaOnly` for a cluster-scoped kind that is not `Prefixed`, or `Withdrawn` for one
    /// that is no longer offered or accepted.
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
    /// An API server refuses them or their status, a related Secret or ConfigMap cannot travel, or somebody keeps
    /// editing their copy.
    pub refused: i64,
    /// They are in a namespace that the grant does not name, or beyond one of its limits.
    pub not_granted: i64,
    /// Their copy belongs to another cluster or object, or is newer.
    pub held: i64,
    /// Copies on the provider that have no object here. Chary never deletes them.
    pub orphaned: i64,
    /// The first ten that are refused, not granted, held or orphaned. Their Events say more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
}
