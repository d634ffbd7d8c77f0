//! `APIGrant`: one consumer's right to an export.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RelatedKind, SchemaUpdatePolicy, is_default};
use crate::common::NameRef;
use crate::status::Status;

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
    printcolumn = r#"{"name": "Objects", "type": "integer", "jsonPath": ".status.objects.total"}"#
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
    /// The consumer's namespaces whose objects may sync. Each gets a namespace of its own here. In a pattern such
    /// as `team-*`, `*` stands for any text, and a namespace is made when it is first used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), extend("x-kubernetes-list-type" = "set"))]
    #[schemars(inner(
        length(max = 63),
        regex(pattern = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$|^[a-z0-9*-]*[*][a-z0-9*-]*$")
    ))]
    pub namespaces: Vec<String>,
    /// Once the consumer has this many namespaces here, named ones included, no pattern makes another. The default is 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 500))]
    pub max_namespaces: Option<u16>,
    /// What each of the consumer's namespaces here bears.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_template: NamespaceTemplate,
    /// What deleting the grant does after it has revoked the credential. `Retain`, the default, leaves the
    /// consumer's copies and namespaces. `Delete` deletes the copies, and once they are gone the namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: GrantDeletionPolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceTemplate {
    /// Its labels, beside Chary's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GrantDeletionPolicy {
    #[default]
    Retain,
    Delete,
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
    /// What the names of its cluster-scoped copies begin with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The kinds of which the consumer may have sent objects. Once it may send a kind no more, those objects are deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received: Option<Vec<RelatedKind>>,
    /// The consumer's copies here. Absent while they cannot be counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<CopyCounts>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CopyCounts {
    /// Of all kinds.
    pub total: i64,
    /// Of each CRD that has any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub crds: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    /// The uid of its `kube-system` namespace.
    pub cluster: String,
    /// When it last renewed the Lease, by its own clock.
    pub last_seen: Time,
}
