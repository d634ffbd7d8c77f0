//! `Exposure`: a Service at a public hostname.

mod rule;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use k8s_openapi::api::networking::v1::{NetworkPolicyIngressRule, NetworkPolicyPeer};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::rule::{Cors, ExtensionRef, Filter, FilterType, Header, HeaderModifier, Timeouts};
use crate::common::{Common, Span};
use crate::status::Status;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![Exposure::crd()]
}

pub(crate) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub(crate) const DNS_SUBDOMAIN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
const ALIAS: &str =
    r"^(\*\.)?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$";

/// The Service, and how it is published.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "chary.dev", version = "v1alpha1", kind = "Exposure", namespaced)]
#[kube(status = "ExposureStatus", category = "chary", shortname = "chexp")]
#[kube(doc = "A Service at a public hostname, with its NetworkPolicy, health and URLs.")]
#[kube(printcolumn = r#"{"name": "Endpoint", "type": "string", "jsonPath": ".status.endpoint"}"#)]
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
pub struct ExposureSpec {
    #[serde(flatten)]
    pub common: Common,
    /// The Service to publish, in the Exposure's namespace.
    pub service: ServiceRef,
    /// The base path of the Service's API, such as `/v3`. Chary appends it to the derived URLs.
    #[serde(default, skip_serializing_if = "UrlPath::is_empty")]
    pub base_path: UrlPath,
    /// Creates an HTTPRoute with the Exposure's name. Removing this field deletes the route.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gateway: Option<GatewayRoute>,
    /// The URL to advertise instead of the derived URL. Chary does not check it against the route.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), extend("x-kubernetes-validations" = [{
        "rule": "isURL(self) && self.matches('^https?://[^/?#@: ][^/?#@ ]*(/[^ ]*)?$')",
        "message": "must be an http or https URL with no user or password, such as https://id.example.com/v3",
    }]))]
    pub public_endpoint: Option<String>,
    /// Creates a NetworkPolicy with the Exposure's name, which blocks all traffic to the Service's pods except what
    /// this field allows. Removing this field deletes the policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = atomic)]
    pub network_policy: Option<NetworkAccess>,
    /// An HTTP check of the Service at its cluster address, never through the Gateway. Status codes 200 to 399 pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = atomic)]
    pub health_check: Option<HealthCheck>,
    /// The name of a ConfigMap to write in the Exposure's namespace, with `PUBLIC_URL` and `INTERNAL_URL`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub config_map_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceRef {
    /// The Service's name.
    #[schemars(length(min = 1, max = 63), pattern(DNS_LABEL))]
    pub name: String,
    /// One of the Service's TCP ports, by number or name.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "type(self) == int ? self >= 1 && self <= 65535 : size(self) >= 1 && size(self) <= 63",
        "message": "must be a number from 1 to 65535, or the name of a port",
    }]))]
    pub port: IntOrString,
    /// Set if the port serves HTTPS. With `gateway`, Chary creates a BackendTLSPolicy with the Exposure's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = atomic)]
    pub tls: Option<ServiceTls>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceTls {
    /// A ConfigMap in the Exposure's namespace, with the CA in `ca.crt`. The default is the system's CAs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub ca_config_map_name: Option<String>,
    /// The TLS server name to request and to expect in the certificate. The default is the internal URL's host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN), extend("x-kubernetes-validations" = [
        {"rule": "!self.matches('(^|[.])([0-9]+|0x[0-9a-f]*)$')", "message": "must be a DNS name, not an IP address"},
    ]))]
    pub hostname: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatewayRoute {
    /// The Gateway to attach to. Chary never creates one.
    pub parent_ref: ParentRef,
    /// The public hostname: a DNS name in lower case, not an IP address or a wildcard.
    #[schemars(length(min = 1, max = 253), extend("x-kubernetes-validations" = [
        {"rule": "!self.contains('*')", "message": "must not be a wildcard, as it becomes part of a URL"},
        {"rule": "!self.matches('(^|[.])[0-9]+$|:.*:')", "message": "must be a DNS name, not an IP address"},
        {"rule": "!self.matches('[^.]{64}')", "message": "must have at most 63 characters between dots"},
        {
            "rule": format!("self.contains('*') || self.matches(r'{DNS_SUBDOMAIN}')"),
            "message": "must be a DNS name in lower case, with no scheme, port or final dot",
        },
    ]))]
    pub hostname: String,
    /// More hostnames for the route, which may start with `*.`. The derived URLs still use `hostname`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 15), inner(length(max = 253), pattern(ALIAS)), extend("x-kubernetes-validations" = [
        {"rule": "self.all(alias, !alias.matches('(^|[.])[0-9]+$'))", "message": "must be DNS names, not IP addresses"},
    ]))]
    pub aliases: Vec<String>,
    /// A listener whose requests are redirected to the scheme and port of `status.endpoint`. Chary creates a second
    /// HTTPRoute, `<name>-redirect`, for the redirect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redirect_from: Option<RedirectFrom>,
    /// The route's timeouts, which override the Gateway's defaults.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = atomic)]
    pub timeouts: Option<Timeouts>,
    /// HTTPRoute filters. The filters for `stripPath` are added after these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 14), extend("x-kubernetes-validations" = [{
        "rule": "['RequestHeaderModifier', 'ResponseHeaderModifier', 'CORS'].all(t, size(self.filter(f, f.type == t)) <= 1)",
        "message": "only ExtensionRef may be repeated",
    }]))]
    pub filters: Vec<Filter>,
    /// The path prefix that the route matches, in whole segments. A missing leading slash is added.
    #[serde(default = "UrlPath::root")]
    pub path: UrlPath,
    /// Removes the `path` prefix from requests, and passes the prefix to the Service in `X-Forwarded-Prefix`.
    #[serde(default)]
    pub strip_path: bool,
    /// The scheme that clients use, if a load balancer makes it differ from the listener's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheme: Option<Scheme>,
    /// The port that clients use, if a load balancer makes it differ from the listener's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 65535))]
    pub port: Option<u16>,
    /// Annotations for the route. Annotations set by others are kept.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = atomic)]
    pub annotations: BTreeMap<String, String>,
    /// Labels for the route. Labels set by others are kept.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = atomic)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ParentRef {
    /// The Gateway's name.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// The Gateway's namespace. The default is the Exposure's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
    /// The name of the listener to attach to. If unset, every listener that allows the route serves it, including plain
    /// HTTP listeners, except the `redirectFrom` listener.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub section_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RedirectFrom {
    /// The listener's name, on the same Gateway.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub section_name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    Http,
    Https,
}

impl Scheme {
    pub fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "http",
            Self::Https => "https",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkAccess {
    /// The NetworkPolicy peers that may reach the Service's port.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<NetworkPolicyPeer>,
    /// Allows traffic from the Gateway's namespace and from the pods behind the Gateway's address, while `spec.gateway`
    /// is set. If false, `from` must allow the Gateway's proxy.
    #[serde(default = "yes")]
    pub allow_gateway_namespace: bool,
    /// Complete NetworkPolicy ingress rules for other ports, such as metrics. Each rule must have a `from`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [{
        "rule": "self.all(rule, has(rule.from) && size(rule.from) > 0)",
        "message": "every rule needs a `from`, as one without admits everyone",
    }]))]
    // Untyped, since the schema lets a port exceed the type's 32 bits.
    #[schemars(with = "Vec<NetworkPolicyIngressRule>")]
    pub extra_ingress: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HealthCheck {
    /// The path to request, with an optional query. The default is `basePath`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": "self.matches(\"^([-A-Za-z0-9/._~!$&'()*+,;=:@?]|%[0-9a-fA-F]{2})*$\") && !self.contains('://')",
        "message": "must be a path such as /healthz, with other characters percent-encoded",
    }]))]
    pub path: Option<String>,
    /// The time between two checks, at least `1s`.
    #[serde(default = "seconds::<30>")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "duration(self) >= duration('1s')", "message": "must be at least 1s"}
    ]))]
    pub interval: Span,
    /// How long to wait for a response, at most `5m`.
    #[serde(default = "seconds::<5>")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "duration(self) >= duration('1ms') && duration(self) <= duration('5m')",
        "message": "must be from 1ms to 5m",
    }]))]
    pub timeout: Span,
}

/// When server-side apply empties a map field by field it leaves null, not `{}`. That would turn
/// `networkPolicy: {}` into no policy at all. An atomic map is replaced whole.
fn atomic(schema: &mut Schema) {
    schema.insert("x-kubernetes-map-type".into(), "atomic".into());
}

fn yes() -> bool {
    true
}

fn seconds<const N: u64>() -> Span {
    Span(Duration::from_secs(N))
}

/// A path that the Gateway API allows, but for its leading slash, which may be missing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UrlPath(String);

impl UrlPath {
    fn root() -> Self {
        Self("/".into())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As it follows a host: empty, or with a leading slash.
    pub fn in_url(&self) -> String {
        if self.is_empty() || self.0.starts_with('/') {
            self.0.clone()
        } else {
            format!("/{}", self.0)
        }
    }

    /// As it precedes another path: with no final slash, so the root is empty.
    pub fn prefix(&self) -> String {
        self.in_url().trim_end_matches('/').into()
    }
}

impl JsonSchema for UrlPath {
    fn schema_name() -> Cow<'static, str> {
        "UrlPath".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 1024,
            "x-kubernetes-validations": [
                {
                    "rule": "self.matches(\"^([-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$\")",
                    "message": "may hold only letters, digits, -/._~!$&'()*+,;=:@ and %XX: no query, fragment or space",
                },
                {
                    "rule": "!self.matches('//|%2[fF]|(^|/)[.][.]?(/|$)')",
                    "message": "must not hold //, %2F, or a segment that is . or ..",
                },
                {
                    "rule": "self.startsWith('/') || size(self) < 1024",
                    "message": "must have at most 1024 characters, with its leading slash",
                },
            ],
        })
    }
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExposureStatus {
    #[serde(flatten)]
    pub common: Status,
    #[serde(flatten)]
    pub endpoints: Endpoints,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Endpoints {
    /// The URL that the route serves. Without a gateway, the internal URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The value of `PUBLIC_URL`: `spec.publicEndpoint` if set, otherwise `endpoint`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_endpoint: Option<String>,
    /// The value of `INTERNAL_URL`: the Service's URL inside the cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub internal_endpoint: Option<String>,
}
