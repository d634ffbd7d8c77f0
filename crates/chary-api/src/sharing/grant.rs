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
#[kube(doc = "Gives one consumer cluster access to one APIExport. Deleting it revokes the access.")]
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
    /// With `Always`, Chary copies a CRD change to the BoundSchema at once. With `Never`, the change waits for
    /// approval. If unset, Chary fills in the export's policy. Immutable once set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema_update_policy: Option<SchemaUpdatePolicy>,
    /// The consumer namespaces whose objects may sync. Each gets its own namespace on the provider. In a pattern such
    /// as `team-*`, `*` matches any text, and Chary creates the namespace on first use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), extend("x-kubernetes-list-type" = "set"))]
    #[schemars(inner(
        length(max = 63),
        regex(pattern = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$|^[a-z0-9*-]*[*][a-z0-9*-]*$")
    ))]
    pub namespaces: Vec<String>,
    /// Patterns create no more namespaces once the consumer has this many on the provider, including those listed by
    /// name. The default is 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 500))]
    pub max_namespaces: Option<u16>,
    /// Labels and annotations for each of the consumer's namespaces on the provider.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_template: NamespaceTemplate,
    /// What else happens when deleting the grant revokes the credential. `Retain`, the default, keeps the consumer's
    /// copies and namespaces. `Delete` deletes the copies, waits until they are gone, and then deletes the namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: GrantDeletionPolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceTemplate {
    /// Labels to set on each namespace, in addition to Chary's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to set on each namespace.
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
    /// A map of each consumer namespace to its namespace on the provider.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub namespaces: BTreeMap<String, String>,
    /// The cluster that holds the grant's Lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consumer: Option<Consumer>,
    /// The name prefix of the consumer's cluster-scoped copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The kinds of related object that the consumer may have sent. When a kind is no longer allowed, Chary deletes the
    /// objects of that kind that the consumer sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received: Option<Vec<RelatedKind>>,
    /// Counts of the consumer's copies on the provider. Absent while the copies cannot be counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<CopyCounts>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CopyCounts {
    /// The total number of copies.
    pub total: i64,
    /// The number of copies for each CRD that has any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub crds: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    /// The uid of the consumer's `kube-system` namespace.
    pub cluster: String,
    /// When the consumer last renewed the Lease, by the consumer's clock.
    pub last_seen: Time,
}
