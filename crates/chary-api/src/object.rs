//! `Object` and `ClusterObject`: any Kubernetes resource.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::common::Common;
use crate::status::Status;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![Object::crd(), ClusterObject::crd()]
}

pub const MANAGER_ACCOUNT: &str = "chary-manager";
/// The chart lets a ServiceAccount of this name make dry runs only.
pub const OBSERVER_ACCOUNT: &str = "chary-observer";

/// The manifest, and how Chary treats its target.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "chary.dev",
    version = "v1alpha1",
    kind = "Object",
    namespaced,
    status = "ObjectStatus"
)]
#[kube(
    category = "chary",
    shortname = "chobj",
    doc = "One Kubernetes resource, which Chary observes, adopts or manages."
)]
#[kube(printcolumn = r#"{"name": "Kind", "type": "string", "jsonPath": ".spec.manifest.kind"}"#)]
#[kube(printcolumn = r#"{"name": "Mode", "type": "string", "jsonPath": ".spec.mode"}"#)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "UpToDate", "type": "string", "jsonPath": ".status.conditions[?(@.type=='UpToDate')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ObjectSpec {
    #[serde(flatten)]
    pub common: Common,
    /// The resource. Without a name it takes the Object's, and without a namespace the Object's too.
    /// Its group, kind, namespace and name are immutable.
    pub manifest: Manifest,
    /// The ServiceAccount, in the Object's namespace, as which Chary acts and reads `valuesFrom`.
    #[serde(default = "manager_account")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: String,
    /// A Secret in the Object's namespace with the kubeconfig of the cluster that the target is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeconfig_secret_ref: Option<KubeconfigRef>,
    /// Paths that are left as they are once the target exists, such as `spec.replicas`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// Chary resources, in this namespace or cluster-scoped, that are Ready before this one is written
    /// and are deleted after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// Values that are filled into the manifest when planning, and never stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValueFrom>,
    /// When the target is healthy. The default is the kstatus rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    /// Values of the live target to copy into a Secret beside the Object, also in `Observe`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Outputs>,
    /// For each key of `status.values`, the path in the live target that gives its value, in every mode. A secret value
    /// is refused, and all together may take 32 KiB.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub status_values: BTreeMap<String, String>,
    /// What happens to the target's dependents when Chary deletes it.
    #[serde(default)]
    pub propagation_policy: Propagation,
}

/// The manifest, and how Chary treats its target.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "ClusterObject", status = "ObjectStatus")]
#[kube(category = "chary", shortname = "chcobj", doc = "An Object that is itself cluster-scoped.")]
#[kube(printcolumn = r#"{"name": "Kind", "type": "string", "jsonPath": ".spec.manifest.kind"}"#)]
#[kube(printcolumn = r#"{"name": "Mode", "type": "string", "jsonPath": ".spec.mode"}"#)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "UpToDate", "type": "string", "jsonPath": ".status.conditions[?(@.type=='UpToDate')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.homeNamespace) == has(oldSelf.homeNamespace)", "message": "homeNamespace is immutable"}
]))]
#[serde(rename_all = "camelCase")]
pub struct ClusterObjectSpec {
    #[serde(flatten)]
    pub object: ObjectSpec,
    /// Stands in for the namespace of an Object. The default is the operator's. Immutable, since a
    /// manifest without a namespace takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63), extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "is immutable"}
    ]))]
    pub home_namespace: Option<String>,
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The values that `spec.statusValues` names. One that the target lacks is left out.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_fields")]
    pub values: Map<String, Value>,
}

fn any_fields(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub(crate) fn manager_account() -> String {
    MANAGER_ACCOUNT.into()
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest(pub Value);

/// It may be a Secret.
impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest").field("kind", &self.0["kind"]).finish_non_exhaustive()
    }
}

impl JsonSchema for Manifest {
    fn schema_name() -> Cow<'static, str> {
        "Manifest".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let text = |description| json_schema!({"type": "string", "minLength": 1, "maxLength": 317, "description": description});
        let immutable = |what: &str, rule: String| {
            let message =
                format!("the target's {what} is immutable: make another Object for another target");
            json_schema!({"rule": rule, "message": message})
        };
        let group =
            |it| format!("({it}.apiVersion.contains('/') ? {it}.apiVersion.split('/')[0] : '')");
        // `orValue` would be shorter, but hides `maxLength` from the API server's cost estimate.
        let same_metadata = |field| {
            let has = |it| format!("(has({it}.metadata) && has({it}.metadata.{field}))");
            format!(
                "{0} ? {1} && self.metadata.{field} == oldSelf.metadata.{field} : !{1}",
                has("self"),
                has("oldSelf")
            )
        };
        json_schema!({
            "type": "object",
            "required": ["apiVersion", "kind"],
            "x-kubernetes-preserve-unknown-fields": true,
            "properties": {
                "apiVersion": text("The target's group and version."),
                "kind": text("The target's kind."),
                "metadata": {
                    "type": "object",
                    "description": "The target's metadata.",
                    "x-kubernetes-preserve-unknown-fields": true,
                    "properties": {"name": text("The target's name."), "namespace": text("The target's namespace.")},
                },
            },
            "x-kubernetes-validations": [
                immutable("group", format!("{} == {}", group("self"), group("oldSelf"))),
                immutable("kind", "self.kind == oldSelf.kind".into()),
                immutable("namespace", same_metadata("__namespace__")),
                immutable("name", same_metadata("name")),
            ],
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KubeconfigRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key that holds the kubeconfig.
    #[serde(default = "kubeconfig_key")]
    pub key: String,
}

pub(crate) fn kubeconfig_key() -> String {
    "kubeconfig".into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// One of Chary's kinds. The default is `Object`.
    // The CRD has no default here: one inside a list keeps the resource out of sync under Argo CD's server-side apply.
    #[serde(default = "object_kind")]
    #[schemars(transform = |schema: &mut Schema| drop(schema.remove("default")))]
    pub kind: String,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

fn object_kind() -> String {
    "Object".into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueFrom {
    /// Where the value is read, in this cluster. A Secret's data is decoded, and stays masked.
    pub source: ValueSource,
    /// The path in the manifest that gets the value.
    pub to: String,
    /// `Base64` keeps a Secret's data encoded, and encodes any other value. `Text` turns a number or a boolean into a
    /// string. In a map or a list, it applies to each value.
    #[serde(default, rename = "as", skip_serializing_if = "Option::is_none")]
    pub form: Option<ValueForm>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ValueForm {
    Base64,
    Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValueSource {
    /// The source's group and version.
    pub api_version: String,
    /// The source's kind.
    pub kind: String,
    /// The source's namespace. The default is the Object's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The source's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The path to read, such as `data.password`.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Readiness {
    /// A CEL expression over `object`, the live target, that is true when it is healthy.
    #[schemars(length(min = 1, max = 1024))]
    pub cel: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The Secret to write. One that exists and is not this Object's is never overwritten.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: String,
    /// For each key of the Secret, the path in the target that gives its value.
    pub values: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}
