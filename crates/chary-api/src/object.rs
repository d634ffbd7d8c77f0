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

/// The manifest of the target resource, and how Chary manages the target.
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
    /// The target's manifest. Its name and namespace default to the Object's. Its group, kind, namespace and name are
    /// immutable.
    pub manifest: Manifest,
    /// The ServiceAccount that Chary uses to manage the target and read `valuesFrom`, in the Object's namespace.
    #[serde(default = "manager_account")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: String,
    /// A Secret in the Object's namespace with the kubeconfig of the target's cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeconfig_secret_ref: Option<KubeconfigRef>,
    /// Field paths that Chary does not change once the target exists, such as `spec.replicas`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// Chary resources that must be Ready before Chary writes the target, and that are deleted after this Object. They
    /// must be in this namespace or cluster-scoped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// Values from other resources that Chary fills into the manifest when planning, and never stores.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValueFrom>,
    /// A custom health check for the target. The default is the kstatus rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    /// Values to copy from the live target into a Secret in the Object's namespace, even in `Observe` mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Outputs>,
    /// Values to copy from the live target into `status.values`, in every mode, as a map of key to field path. Secret
    /// values are rejected, and the total is limited to 32 KiB.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub status_values: BTreeMap<String, String>,
    /// What happens to the target's dependents when Chary deletes it.
    #[serde(default)]
    pub propagation_policy: Propagation,
}

/// The manifest of the target resource, and how Chary manages the target.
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
    /// The namespace used wherever an Object would use its own. The default is the operator's namespace. Immutable,
    /// because it is the manifest's default namespace.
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
    /// The values selected by `spec.statusValues`. Values missing from the target are left out.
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
    /// The dependency's kind, which must be a Chary kind. The default is `Object`.
    // The CRD has no default here: one inside a list keeps the resource out of sync under Argo CD's server-side apply.
    #[serde(default = "object_kind")]
    #[schemars(transform = |schema: &mut Schema| drop(schema.remove("default")))]
    pub kind: String,
    /// The dependency's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

fn object_kind() -> String {
    "Object".into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueFrom {
    /// The resource and field to read, in the cluster where Chary runs. A Secret's data is decoded, and stays masked.
    pub source: ValueSource,
    /// The field path in the manifest to set to the value.
    pub to: String,
    /// How to convert the value. `Base64` keeps a Secret's data encoded, and encodes any other value. `Text` turns a
    /// number or a boolean into a string. In a map or a list, each value is converted.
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
    /// A CEL expression that is true when the target is healthy. `object` is the live target.
    #[schemars(length(min = 1, max = 1024))]
    pub cel: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The name of the Secret to write. Chary never overwrites a Secret that this Object does not own.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: String,
    /// A map of Secret key to the field path in the target to read.
    pub values: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}
