//! `ApprovalPolicy`: what may pass without a person.

use std::num::NonZeroU32;

use chary_plan::{AllowRule, AllowedAction, Effect};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const KIND: &str = "ApprovalPolicy";

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![ApprovalPolicy::crd()]
}

/// Which resources the policy applies to, which changes need no approval, and how many people must approve the rest.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "chary.dev",
    version = "v1alpha1",
    kind = "ApprovalPolicy",
    plural = "approvalpolicies"
)]
#[kube(
    shortname = "chpolicy",
    doc = "A list of the changes that need no approval. All others wait for a person."
)]
#[kube(printcolumn = r#"{"name": "Approvers", "type": "integer", "jsonPath": ".spec.approvers"}"#)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalPolicySpec {
    /// The namespaces whose Chary resources the policy applies to. If unset, the policy applies to all Chary resources,
    /// including cluster-scoped ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Changes that need no approval. A rule matches if all of its fields match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub allow: Vec<Rule>,
    /// How many different people must approve a plan that needs approval.
    #[serde(default = "one")]
    #[schemars(with = "i32", range(min = 1, max = 10))]
    pub approvers: NonZeroU32,
}

fn one() -> NonZeroU32 {
    NonZeroU32::MIN
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.kinds) || has(self.actions) || has(self.paths) || has(self.effects) || (has(self.drift) && self.drift)",
    "message": "an empty rule would allow everything; set kinds, actions, paths, effects or drift: true"
}]))]
pub struct Rule {
    /// Matches a change to a target of one of these kinds, written `Deployment` or `Deployment.apps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub kinds: Option<Vec<String>>,
    /// Matches these actions: `create`, `update`, `replace`, `delete`, `release` (stop managing without deleting),
    /// `run` (a hook) or `adopt` (take over an existing resource).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub actions: Option<Vec<AllowedAction>>,
    /// Matches an update that changes only fields within these paths, such as `**.image`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub paths: Option<Vec<String>>,
    /// Matches a change with one of these effects. `widensAccess` and `replacesSecret` are allowed only by a rule that
    /// lists them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub effects: Option<Vec<AllowedEffect>>,
    /// `true` matches a change that only restores what was applied before. `false` matches any other change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<bool>,
    // The API server keeps a misspelt field, since dropping it would make the rule allow more.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AllowedEffect {
    ReplacesSecret,
    WidensAccess,
    RestartsPods,
}

impl Rule {
    /// The rule for the planner, or why it cannot be understood.
    pub fn parse(self) -> Result<AllowRule, String> {
        if let Some(field) = self.unknown.keys().next() {
            return Err(format!("it has the unknown field {field:?}"));
        }
        let path = |text: &String| text.parse().map_err(|error| format!("{text:?}: {error}"));
        let effect = |effect: &AllowedEffect| match effect {
            AllowedEffect::ReplacesSecret => Effect::ReplacesSecret,
            AllowedEffect::WidensAccess => Effect::WidensAccess,
            AllowedEffect::RestartsPods => Effect::RestartsPods,
        };
        let rule = AllowRule {
            kinds: self.kinds.unwrap_or_default(),
            actions: self.actions.unwrap_or_default(),
            paths: self.paths.iter().flatten().map(path).collect::<Result<_, _>>()?,
            effects: self.effects.iter().flatten().map(effect).collect(),
            drift: self.drift,
        };
        Some(rule).filter(|it| *it != AllowRule::default()).ok_or_else(|| "it is empty".into())
    }
}
