//! `Vault`: a secret store of a Kong gateway.

use std::borrow::Cow;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::Rule;
use kube::{CustomResource, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::common::{Common, NameRef};
use crate::connection::SecretRef;
use crate::status::Status;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![Vault::crd()]
}

/// The names of Kong's backends, in any edition. In a reference, they win over a prefix.
const RESERVED: [&str; 9] =
    ["aws", "azure", "azure-certs", "conjur", "env", "fs", "gcp", "hcv", "konnect"];

/// The vault's settings, and how Chary manages the vault.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "Vault", status = "VaultStatus")]
#[kube(category = "chary", shortname = "chvault", doc = "A secret store of a Kong gateway.")]
#[kube(validation = prefix_is_legal(), validation = prefix_is_not_reserved(), validation = prefix_is_immutable())]
#[kube(
    printcolumn = r#"{"name": "Connection", "type": "string", "jsonPath": ".spec.connectionRef.name"}"#
)]
#[kube(printcolumn = r#"{"name": "Prefix", "type": "string", "jsonPath": ".status.prefix"}"#)]
#[kube(printcolumn = r#"{"name": "Backend", "type": "string", "jsonPath": ".spec.backend"}"#)]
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
pub struct VaultSpec {
    #[serde(flatten)]
    pub common: Common,
    /// A GatewayConnection of type `Kong` or `KongIngressController`. Immutable.
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self.name == oldSelf.name", "message": "is immutable: make another Vault for another gateway"}
    ]))]
    pub connection_ref: NameRef,
    /// The vault's prefix, as in `{vault://PREFIX/...}`. It must be unique on the gateway. The default is the Vault's
    /// name. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub prefix: Option<String>,
    /// The kind of store, such as `env`, `aws` or `hcv`. Kong calls this field `name`.
    #[schemars(length(max = 63), regex(pattern = "^[A-Za-z0-9_][A-Za-z0-9._-]*$"))]
    pub backend: String,
    /// The backend's settings, which Kong validates. An omitted key gets Kong's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<Config>,
    /// Settings whose values come from Secrets. Chary watches the Secrets, and masks the values. Not allowed with a
    /// `KongIngressController` connection, because the KongVault would expose the values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["to"]))]
    pub config_from: Vec<ConfigFrom>,
    /// The vault's description in Kong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub description: Option<String>,
    /// The vault's tags in Kong. Chary adds its own tags, which start with `chary:`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253)), extend("x-kubernetes-validations" = [
        {"rule": "self.all(tag, !tag.contains(',') && !tag.contains('/'))", "message": "Kong allows no `,` or `/` in a tag"},
        {"rule": "self.all(tag, !tag.startsWith('chary:'))", "message": "tags that start with `chary:` are Chary's own"}
    ]))]
    pub tags: Vec<String>,
}

impl Vault {
    pub fn prefix(&self) -> &str {
        self.spec.prefix.as_ref().or(self.metadata.name.as_ref()).map_or("", String::as_str)
    }
}

/// [`Vault::prefix`] in CEL, where only a rule at the root can see the name.
fn prefix_of(vault: &str) -> String {
    format!("(has({vault}.spec.prefix) ? {vault}.spec.prefix : {vault}.metadata.name)")
}

fn prefix_rule(rule: String, message: &str) -> Rule {
    Rule::new(rule).message(message).field_path(".spec.prefix")
}

fn prefix_is_legal() -> Rule {
    prefix_rule(
        format!("{}.matches('^[a-z][a-z0-9-]*[a-z0-9]$')", prefix_of("self")),
        "the prefix, by default the Vault's name, must be two or more of a-z, 0-9 and `-`, start with a letter and not end with `-`",
    )
}

fn prefix_is_not_reserved() -> Rule {
    prefix_rule(
        format!("!({} in {RESERVED:?})", prefix_of("self")),
        &format!(
            "the prefix, by default the Vault's name, is reserved for a backend: use none of {}",
            RESERVED.join(", ")
        ),
    )
}

fn prefix_is_immutable() -> Rule {
    prefix_rule(
        format!("{} == {}", prefix_of("self"), prefix_of("oldSelf")),
        "the prefix is immutable, as references in Kong depend on it: make another Vault",
    )
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Config(pub Map<String, Value>);

impl JsonSchema for Config {
    fn schema_name() -> Cow<'static, str> {
        "Config".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigFrom {
    /// The Secret and key that hold the value.
    pub secret_ref: SecretKeyRef,
    /// The key of `config` to set. The key must not also appear in `config`.
    #[schemars(length(max = 63), regex(pattern = "^[A-Za-z0-9_-]+$"))]
    pub to: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    #[serde(flatten)]
    pub secret: SecretRef,
    /// The key in the Secret's data.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VaultStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The vault's id in Kong, or the KongVault's uid. Set while this Vault owns or observes a vault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The name of the KongVault that this Vault owns or observes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kong_vault: Option<String>,
    /// The effective prefix: `spec.prefix`, or else the Vault's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The KongVault's content that Kong's ingress controller last confirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub programmed: Option<Programmed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Programmed {
    /// The KongVault's generation.
    pub generation: i64,
    /// An HMAC of the KongVault's uid and spec.
    pub digest: String,
}
