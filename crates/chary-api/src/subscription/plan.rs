use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::{Common, NameRef};
use crate::connection::AllowedNamespaces;
use crate::status::Status;

/// The plan's name and limits. Every field except `connectionRef` can be changed in place.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "chary.dev",
    version = "v1alpha1",
    kind = "SubscriptionPlan",
    namespaced,
    status = "SubscriptionPlanStatus"
)]
#[kube(
    category = "chary",
    shortname = "chplan",
    doc = "A rate limit and billing plan for subscriptions on a WSO2 gateway."
)]
#[kube(printcolumn = r#"{"name": "Plan", "type": "string", "jsonPath": ".spec.planName"}"#)]
#[kube(
    printcolumn = r#"{"name": "Limit", "type": "integer", "jsonPath": ".spec.throttleLimitCount"}"#
)]
#[kube(printcolumn = r#"{"name": "Per", "type": "string", "jsonPath": ".spec.throttleLimitUnit"}"#)]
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
    printcolumn = r#"{"name": "Id", "type": "string", "jsonPath": ".status.id", "priority": 1}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.throttleLimitCount) == has(self.throttleLimitUnit)",
    "message": "set both throttleLimitCount and throttleLimitUnit, or neither"
}]))]
pub struct SubscriptionPlanSpec {
    #[serde(flatten)]
    pub common: Common,
    /// The GatewayConnection, of type `WSO2`. Immutable once deployed.
    pub connection_ref: NameRef,
    /// The plan's name, which is unique on the gateway. White space around it is dropped.
    #[schemars(length(max = 255), pattern(r"\S"))]
    pub plan_name: String,
    /// How many requests a subscription may make per `throttleLimitUnit`. Unset means no limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 2_147_483_647))]
    pub throttle_limit_count: Option<i64>,
    /// The period of `throttleLimitCount`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub throttle_limit_unit: Option<ThrottleUnit>,
    /// Whether requests beyond the limit are refused.
    #[serde(default = "stop")]
    pub stop_on_quota_reach: bool,
    /// The plan in the billing system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub billing_plan: Option<String>,
    /// When the plan expires, in RFC 3339. The gateway stores this, and does not enforce it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // Text, since `Time` cannot hold all that the format allows, such as the last day of 9999.
    #[schemars(with = "Option<Time>")]
    pub expiry_time: Option<String>,
    /// An `INACTIVE` plan accepts no new subscriptions. Existing subscriptions keep working.
    #[serde(default)]
    pub status: PlanState,
    /// The other namespaces whose Subscriptions may use this plan. The default is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_namespaces: Option<AllowedNamespaces>,
}

fn stop() -> bool {
    true
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ThrottleUnit {
    Min,
    Hour,
    Day,
    Month,
}

impl ThrottleUnit {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Min => "Min",
            Self::Hour => "Hour",
            Self::Day => "Day",
            Self::Month => "Month",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum PlanState {
    #[default]
    Active,
    Inactive,
}

impl PlanState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "ACTIVE",
            Self::Inactive => "INACTIVE",
        }
    }
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubscriptionPlanStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The plan's id on the gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}
