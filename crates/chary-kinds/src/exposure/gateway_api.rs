//! The parts of the Gateway API's objects that an Exposure reads.

pub use chary_plan::json::items;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

pub const GROUP: &str = "gateway.networking.k8s.io";
pub const API_VERSION: &str = "gateway.networking.k8s.io/v1";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct GatewayClass {
    pub spec: GatewayClassSpec,
    pub status: GatewayClassStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewayClassStatus {
    /// Each item is `{name}`, or a plain string before Gateway API v1.2.
    pub supported_features: Vec<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewayClassSpec {
    pub controller_name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Gateway {
    pub metadata: ObjectMeta,
    pub spec: GatewaySpec,
    pub status: GatewayStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewaySpec {
    pub gateway_class_name: String,
    pub listeners: Vec<Listener>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listener {
    pub name: String,
    pub protocol: String,
    pub port: u16,
    pub hostname: Option<String>,
    pub allowed_routes: AllowedRoutes,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AllowedRoutes {
    pub namespaces: RouteNamespaces,
    pub kinds: Vec<RouteKind>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RouteNamespaces {
    pub from: FromNamespaces,
    pub selector: Option<LabelSelector>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
pub enum FromNamespaces {
    #[default]
    Same,
    All,
    Selector,
    #[serde(other)]
    None,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RouteKind {
    pub kind: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct GatewayStatus {
    pub addresses: Vec<Value>,
    pub conditions: Vec<Condition>,
    pub listeners: Vec<ListenerStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ListenerStatus {
    pub name: String,
    pub conditions: Vec<Condition>,
}

/// An HTTPRoute or a BackendTLSPolicy, as far as controllers report on it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Attached {
    pub metadata: ObjectMeta,
    pub status: AttachedStatus,
}

/// The status of an HTTPRoute or a BackendTLSPolicy, in which each Gateway reports on it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct AttachedStatus {
    #[serde(alias = "ancestors")]
    pub parents: Vec<ParentStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentStatus {
    /// In a BackendTLSPolicy's status, this field is called `ancestorRef`.
    #[serde(alias = "ancestorRef")]
    pub parent_ref: ParentReference,
    pub controller_name: String,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentReference {
    pub group: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
    pub section_name: Option<String>,
    pub port: Option<u16>,
}

impl ParentReference {
    /// About how many bytes the reference takes.
    pub fn size(&self) -> usize {
        let optional = [&self.group, &self.kind, &self.namespace, &self.section_name];
        size_of::<Self>()
            + optional.into_iter().flatten().chain([&self.name]).map(String::len).sum::<usize>()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The condition of that type, unless it speaks of an earlier generation of the object.
pub fn current<'a>(
    conditions: &'a [Condition],
    r#type: &str,
    of: &ObjectMeta,
) -> Option<&'a Condition> {
    conditions.iter().find(|c| c.r#type == r#type && c.observed_generation == of.generation)
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
