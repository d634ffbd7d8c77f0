//! `Subscription` and `SubscriptionPlan`: access to an API on a WSO2 gateway.

mod plan;

use std::fmt;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, ValidationRule,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::plan::{
    PlanState, SubscriptionPlan, SubscriptionPlanSpec, SubscriptionPlanStatus, ThrottleUnit,
};
use crate::common::{Common, NameRef};
use crate::exposure::DNS_LABEL;
use crate::status::Status;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    let identity = [
        "connectionRef",
        "apiId",
        "applicationId",
        "externalRefId",
        "billingCustomerId",
        "billingSubscriptionId",
    ];
    vec![
        fixed_once_deployed(Subscription::crd(), &identity),
        fixed_once_deployed(SubscriptionPlan::crd(), &["connectionRef"]),
    ]
}

/// Refuses to set, change or unset `fields` while the inventory has an entry. Until then a typo can be corrected.
fn fixed_once_deployed(
    mut crd: CustomResourceDefinition,
    fields: &[&str],
) -> CustomResourceDefinition {
    let rule = |field: &&str| {
        let (new, old) = (format!("self.spec.{field}"), format!("oldSelf.spec.{field}"));
        let undeployed = "!has(oldSelf.status) || !has(oldSelf.status.inventory) || size(oldSelf.status.inventory) == 0";
        ValidationRule {
            rule: format!(
                "{undeployed} || (has({new}) ? has({old}) && {new} == {old} : !has({old}))"
            ),
            message: Some(format!(
                "{field} is immutable once deployed: make another {}",
                crd.spec.names.kind
            )),
            field_path: Some(format!(".spec.{field}")),
            ..ValidationRule::default()
        }
    };
    let rules: Vec<_> = fields.iter().map(rule).collect();
    for schema in crd
        .spec
        .versions
        .iter_mut()
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        schema.x_kubernetes_validations = Some(rules.clone());
    }
    crd
}

/// Who may call which API, with which token and on which plan.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "chary.dev",
    version = "v1alpha1",
    kind = "Subscription",
    namespaced,
    status = "SubscriptionStatus"
)]
#[kube(
    category = "chary",
    shortname = "chsub",
    doc = "An application's access to an API on a WSO2 gateway."
)]
#[kube(printcolumn = r#"{"name": "API", "type": "string", "jsonPath": ".spec.apiId"}"#)]
#[kube(
    printcolumn = r#"{"name": "Application", "type": "string", "jsonPath": ".spec.applicationId"}"#
)]
#[kube(printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".spec.status"}"#)]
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
    printcolumn = r#"{"name": "Plan", "type": "string", "jsonPath": ".spec.planRef.name", "priority": 1}"#
)]
#[kube(
    printcolumn = r#"{"name": "Id", "type": "string", "jsonPath": ".status.id", "priority": 1}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.planRef) || !has(self.subscriptionPlanId)", "message": "set planRef or subscriptionPlanId, not both"}
]))]
pub struct SubscriptionSpec {
    #[serde(flatten)]
    pub common: Common,
    /// The GatewayConnection, of type `WSO2`. Immutable once deployed.
    pub connection_ref: NameRef,
    /// The REST API's handle or UUID. Immutable once deployed.
    #[schemars(length(max = 255), pattern(r"\S"))]
    pub api_id: String,
    /// The id of the subscribing application. Unset, empty and blank all mean no application. Immutable once deployed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub application_id: Option<String>,
    /// The subscription's id, unique across all the gateway's APIs. If unset, Chary derives an id. Immutable once
    /// deployed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub external_ref_id: Option<String>,
    /// The customer in the billing system. Immutable once deployed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub billing_customer_id: Option<String>,
    /// The subscription in the billing system. Immutable once deployed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255))]
    pub billing_subscription_id: Option<String>,
    /// A SubscriptionPlan that uses the same connection. Changing or removing it updates the subscription in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_ref: Option<PlanRef>,
    /// A plan's id on the gateway, instead of `planRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), pattern(r"^\S+$"))]
    pub subscription_plan_id: Option<String>,
    /// The token that the application sends to the gateway. Changing it updates the subscription in place, and the old
    /// token stops working.
    pub subscription_token: SubscriptionToken,
    /// Only an `ACTIVE` subscription gives access. Any status can be changed to any other, in place.
    #[serde(default)]
    pub status: SubscriptionState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanRef {
    /// The SubscriptionPlan's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The plan's namespace. The default is the Subscription's. A plan in another namespace must allow the
    /// Subscription's namespace in `allowedNamespaces`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.value) != has(self.valueFrom)", "message": "set exactly one of value and valueFrom"}
]))]
pub struct SubscriptionToken {
    /// The token in plain text, visible to anyone who can read this resource. Prefer `valueFrom`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(min = 1))]
    pub value: Option<InlineToken>,
    /// A key of a Secret in this namespace. Chary watches the Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<TokenSource>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct InlineToken(String);

impl InlineToken {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for InlineToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(sensitive)")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TokenSource {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key that holds the token. White space around the token is dropped.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SubscriptionState {
    #[default]
    Active,
    Inactive,
    Revoked,
}

impl SubscriptionState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "ACTIVE",
            Self::Inactive => "INACTIVE",
            Self::Revoked => "REVOKED",
        }
    }
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The subscription's id on the gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// When the gateway last accepted a token from Chary. The condition `TokenApplied` says whether that token is the
    /// current one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_applied_at: Option<Time>,
    /// The id of the gateway subscription that this resource will take over once the Subscription that owns it is
    /// deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub takes_over: Option<String>,
}
