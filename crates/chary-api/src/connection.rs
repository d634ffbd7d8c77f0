//! `GatewayConnection`: a gateway's management API.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exposure::DNS_SUBDOMAIN;
use crate::status::Status;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![GatewayConnection::crd()]
}

/// Where the gateway is, how to log in, and who may use it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "GatewayConnection")]
#[kube(status = "GatewayConnectionStatus", category = "chary", shortname = "chconn")]
#[kube(
    doc = "The management API of a Kong or WSO2 gateway, or an ingress class of Kong's controller."
)]
#[kube(printcolumn = r#"{"name": "Type", "type": "string", "jsonPath": ".spec.type"}"#)]
#[kube(printcolumn = r#"{"name": "URL", "type": "string", "jsonPath": ".spec.url"}"#)]
#[kube(printcolumn = r#"{"name": "Version", "type": "string", "jsonPath": ".status.version"}"#)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.type == 'Kong' || !has(self.workspace)",
        "fieldPath": ".workspace",
        "message": "only Kong has workspaces"
    },
    {
        "rule": "has(self.workspace) ? has(oldSelf.workspace) && self.workspace == oldSelf.workspace : !has(oldSelf.workspace)",
        "fieldPath": ".workspace",
        "message": "is immutable: make another GatewayConnection for another workspace"
    },
    {
        "rule": "has(self.url) || self.type == 'KongIngressController'",
        "fieldPath": ".url",
        "message": "is required"
    },
    {
        "rule": "has(self.ownerId) || self.type == 'KongIngressController'",
        "fieldPath": ".ownerId",
        "message": "is required"
    },
    {
        "rule": "!has(self.tls) || (has(self.url) && self.url.startsWith('https://'))",
        "fieldPath": ".tls",
        "message": "needs an https:// url"
    },
    {
        "rule": "!has(self.ingressClass) || self.type == 'KongIngressController'",
        "fieldPath": ".ingressClass",
        "message": "is for the type KongIngressController"
    },
    {
        "rule": "self.type != 'KongIngressController' || !(has(self.url) || has(self.credentialsSecretRef))",
        "message": "the type KongIngressController takes no url or credentialsSecretRef, as its vaults are KongVaults of this cluster"
    },
    {
        "rule": "self.type != 'KongIngressController' || (has(self.ingressClass) == has(oldSelf.ingressClass) && (!has(self.ingressClass) || self.ingressClass == oldSelf.ingressClass))",
        "fieldPath": ".ingressClass",
        "message": "is immutable: make another GatewayConnection for another class"
    }
]))]
pub struct GatewayConnectionSpec {
    /// The gateway's product. Immutable.
    #[serde(rename = "type")]
    #[schemars(extend("maxLength" = 32, "x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "is immutable"}
    ]))]
    pub type_: GatewayType,
    /// The base URL of Kong's Admin API, or of WSO2's gateway controller. Not allowed for `KongIngressController`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = [{
        "rule": "isURL(self) && self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$')",
        "message": "must be an http:// or https:// URL without credentials, query or fragment"
    }]))]
    pub url: Option<String>,
    /// For `KongIngressController`: the controller's ingress class. The default is `kong`. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[A-Za-z0-9][A-Za-z0-9._/-]*$"))]
    pub ingress_class: Option<String>,
    /// How the certificate of an `https` URL is checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<ConnectionTls>,
    /// Identifies this cluster's entries on the gateway. Give each cluster a different value, and keep the value when
    /// you restore a cluster. Required with `url`. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = "^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "is immutable: what is on the gateway is marked with it"}
    ]))]
    pub owner_id: Option<String>,
    /// A Secret with `username` and `password`, or with `token`. It may also have `ca.crt` for a private CA, and
    /// `tls.crt` and `tls.key` for a client certificate. Changes to the Secret take effect at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials_secret_ref: Option<SecretRef>,
    /// The namespaces whose Subscriptions and SubscriptionPlans may use this connection. The default
    /// is none.
    #[serde(default)]
    pub allowed_namespaces: AllowedNamespaces,
    /// With `RequireApproval`, adopting an existing entry on the gateway always needs approval. With `Automatic`,
    /// adoption needs approval only if it changes the entry.
    #[serde(default)]
    pub adoption: Adoption,
    /// A workspace of Kong Enterprise, which must exist. Immutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[A-Za-z0-9_~-][A-Za-z0-9._~-]*$"))]
    pub workspace: Option<String>,
    /// The maximum number of concurrent requests on this connection. The default is 8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 64))]
    pub max_concurrent_requests: Option<std::num::NonZeroU8>,
}

impl GatewayConnectionSpec {
    /// `None` for a gateway that is reached at a URL.
    pub fn ingress_class(&self) -> Option<&str> {
        (self.type_ == GatewayType::KongIngressController)
            .then(|| self.ingress_class.as_deref().unwrap_or("kong"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum GatewayType {
    Kong,
    WSO2,
    KongIngressController,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionTls {
    /// The TLS server name to request and to expect in the certificate, instead of the URL's host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub server_name: Option<String>,
    /// Accepts any certificate, so anyone on the network path can read the credentials. The status shows a warning.
    #[serde(default)]
    pub insecure_skip_verify: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's namespace.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: String,
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.from == 'Selector') == has(self.selector)",
    "message": "`from: Selector` and `selector` go together"
}]))]
pub struct AllowedNamespaces {
    /// `None`, `All`, or `Selector` for the namespaces that `selector` matches.
    #[serde(default)]
    pub from: FromNamespaces,
    /// A label selector for namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FromNamespaces {
    #[default]
    None,
    All,
    Selector,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Adoption {
    #[default]
    RequireApproval,
    Automatic,
}

/// Whether the gateway is usable, and its details as of its last response.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayConnectionStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The gateway's version, as far as the gateway reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The API's base path under `url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_path: Option<String>,
    /// The gateway's limitations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limitations: Vec<String>,
}
