//! What an Exposure passes on to its route's rule, in the Gateway API's own shape.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DURATION: &str = "^([0-9]{1,5}(h|m|s|ms)){1,4}$";
const HEADER_NAME: &str = "^[-A-Za-z0-9!#$%&'*+.^_`|~]+$";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.request) || !has(self.backendRequest) || duration(self.request) == duration('0s') || duration(self.backendRequest) <= duration(self.request)",
    "message": "backendRequest must not be longer than request",
}]))]
pub struct Timeouts {
    /// The timeout for a whole request, such as `30s` or `1h30m`. `0s` means no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 28), pattern(DURATION))]
    pub request: Option<String>,
    /// The timeout for each request from the Gateway to the Service. `0s` means no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 28), pattern(DURATION))]
    pub backend_request: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.type == 'RequestHeaderModifier') == has(self.requestHeaderModifier) \
        && (self.type == 'ResponseHeaderModifier') == has(self.responseHeaderModifier) \
        && (self.type == 'CORS') == has(self.cors) && (self.type == 'ExtensionRef') == has(self.extensionRef)",
    "message": "must have the field that its type names, and no other",
}]))]
pub struct Filter {
    /// The filter's type. Set only the field that matches the type.
    #[serde(rename = "type")]
    #[schemars(extend("maxLength" = 32))]
    pub type_: FilterType,
    /// Changes the headers that the Service gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_header_modifier: Option<HeaderModifier>,
    /// Changes the headers that the client gets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response_header_modifier: Option<HeaderModifier>,
    /// Makes the Gateway handle cross-origin (CORS) requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cors: Option<Cors>,
    /// A filter resource specific to the Gateway's implementation, in the Exposure's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extension_ref: Option<ExtensionRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FilterType {
    RequestHeaderModifier,
    ResponseHeaderModifier,
    #[serde(rename = "CORS")]
    Cors,
    ExtensionRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeaderModifier {
    /// Headers to set, replacing any existing values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub set: Vec<Header>,
    /// Headers to add, keeping any existing values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub add: Vec<Header>,
    /// The names of headers to drop.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(max = 256), pattern(HEADER_NAME)))]
    pub remove: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    /// The header's name, which is case-insensitive.
    #[schemars(length(max = 256), pattern(HEADER_NAME))]
    pub name: String,
    /// The header's value, on one line.
    #[schemars(length(max = 4096), pattern(r"^[^\x00-\x08\x0a-\x1f\x7f]+$"))]
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cors {
    /// The allowed origins, such as `https://*.example.com`, or `*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub allow_origins: Vec<String>,
    /// The allowed methods, or `*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 9))]
    pub allow_methods: Vec<String>,
    /// The allowed request headers, or `*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub allow_headers: Vec<String>,
    /// The response headers that scripts may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub expose_headers: Vec<String>,
    /// Whether a request may carry credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow_credentials: Option<bool>,
    /// How many seconds a browser may cache a preflight response.
    #[serde(default = "default_max_age")]
    #[schemars(range(min = 1))]
    pub max_age: i32,
}

/// The Gateway API's.
fn default_max_age() -> i32 {
    5
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExtensionRef {
    /// The filter's API group, such as `traefik.io`.
    #[schemars(length(max = 253))]
    pub group: String,
    /// The filter's kind, such as `Middleware`.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// The filter's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}
