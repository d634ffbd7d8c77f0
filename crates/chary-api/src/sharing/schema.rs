//! `BoundSchema`: one CRD and its terms, as they pass from a grant to its binding.

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ClusterScoped, Related, SharedMetadata, is_default};

/// The schema that is offered to one grant's consumer.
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
#[serde(rename_all = "camelCase")]
pub struct BoundSchemaSpec {
    /// The CRD's `spec`, without `conversion`.
    pub crd: SharedCrd,
    /// The CRD's annotation `api-approved.kubernetes.io`, if its group needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_approval: Option<String>,
    /// The export's `related` rules that apply to this CRD.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    /// Additional `related` rules, as stored by Chary 0.1.0. Chary still reads this field, but no longer writes it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_related: Vec<Related>,
    /// The export's `metadata`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: SharedMetadata,
    /// The export's `clusterScoped`, if the kind is cluster-scoped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_scoped: ClusterScoped,
}

impl BoundSchemaSpec {
    /// A schema with nothing beside it.
    pub fn of(crd: SharedCrd) -> Self {
        Self {
            crd,
            api_approval: None,
            related: Vec::new(),
            extra_related: Vec::new(),
            metadata: SharedMetadata::default(),
            cluster_scoped: ClusterScoped::default(),
        }
    }

    pub fn all_related(&self) -> impl Iterator<Item = &Related> {
        self.related.iter().chain(&self.extra_related)
    }

    pub fn shares_objects(&self) -> bool {
        self.crd.is_namespaced() || self.cluster_scoped == ClusterScoped::Prefixed
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SharedCrd {
    /// The API group.
    pub group: String,
    /// The CRD's `names`, such as `kind` and `plural`.
    #[schemars(schema_with = "free_form")]
    pub names: Value,
    /// `Namespaced` or `Cluster`.
    pub scope: String,
    /// The CRD's `versions`, each with its schema.
    #[schemars(schema_with = "free_form_list")]
    pub versions: Vec<Value>,
}

impl SharedCrd {
    pub fn is_namespaced(&self) -> bool {
        self.scope == "Namespaced"
    }
}

fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn free_form_list(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": free_form(generator)})
}
