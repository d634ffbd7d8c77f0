//! The `status` that the operator writes for every kind. A kind with fields of its own flattens it.

use std::collections::BTreeMap;

use chary_plan::schema::{Affected, Class};
use chary_plan::{
    Action, ApprovedRun, Effect, HookPlan, Inventory, InventoryState, Op, Record, Ref, Rejection,
    RolloutStatus, Succession,
};
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::record::OpenRecord;

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation that this status describes; -1 until Chary has seen the resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` is the overall state. `UpToDate` says whether an update would change anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The targets that this resource owns. Chary prunes and deletes only targets in this list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<InventoryEntry>,
    /// The targets and unique names that this resource has reserved, so that no other Chary resource manages them.
    /// Stored as digests if there are many.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
    /// An HMAC for each target that a dry run found up to date. After a restart, the operator skips the dry run if the
    /// HMAC still matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verified: Vec<String>,
    /// The Chary resources that are waiting to take over some of this resource's targets. Plan previews read this list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub successors: Vec<Successor>,
    /// The targets that this resource is waiting to take over from another namespace, and has proved it may write. The
    /// current owner relies on this field while this resource cannot connect with its kubeconfig.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited: Option<AwaitedTargets>,
    /// The pending plan: the changes that `Manage` mode would make. Set while a target differs from the desired state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PendingPlan>,
    /// How many approvals have been used. The count goes into the plan's id, so each approval works only once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvals_used: Option<i64>,
    /// For a Bundle: the remaining changes of the approved plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<ApprovedRun>,
    /// Set if a user has rejected the pending plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
    /// For a Bundle: the last rollout that started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// The PlanRecord of the plan that waits for approval, has been rejected, or is being applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<OpenRecord>,
    /// The Secrets and ConfigMaps that Chary wrote as this resource's outputs, as `Kind/namespace/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// The last value of the annotation `chary.dev/reconcile` that Chary handled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile: Option<String>,
}

impl Status {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    pub fn inventory(&self) -> Inventory {
        let record = |InventoryEntry { target, id, state, place, memo, applied }| Record {
            at: target.into(),
            id,
            state,
            place,
            memo,
            applied,
        };
        self.inventory.iter().cloned().map(record).collect()
    }

    pub fn set_inventory(&mut self, inventory: &Inventory) {
        let entry = |Record { at, id, state, place, memo, applied }| InventoryEntry {
            target: at.into(),
            id,
            state,
            place,
            memo,
            applied,
        };
        self.inventory = inventory.iter().cloned().map(entry).collect();
    }

    /// Whether the resource is Ready at `generation`.
    pub fn is_ready(&self, generation: Option<i64>) -> bool {
        self.condition("Ready")
            .is_some_and(|ready| ready.status == "True" && ready.observed_generation == generation)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// The target's API version, or the name of the external system that holds the target.
    pub api_version: String,
    /// The target's kind.
    pub kind: String,
    /// The target's namespace, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The target's name.
    pub name: String,
}

impl From<Ref> for TargetRef {
    fn from(Ref { api_version, kind, namespace, name }: Ref) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

impl From<TargetRef> for Ref {
    fn from(TargetRef { api_version, kind, namespace, name }: TargetRef) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InventoryEntry {
    #[serde(flatten)]
    pub target: TargetRef,
    /// The target's uid, or its id on a gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Whether Chary created or adopted the target. `Creating` is set before the create request is sent.
    pub state: InventoryState,
    /// The target's location: `local`, a fingerprint of another cluster's CA, or a gateway's URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// Chary's internal data about the target. Secret values are stored only as HMACs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub memo: BTreeMap<String, String>,
    /// A digest of the manifest that the target last matched. Chary uses it to tell a drift repair from a new change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Successor {
    /// The waiting resource. A resource in another namespace is not named.
    pub name: String,
    /// `Certain` if the waiting resource will adopt the targets, `Possible` if its cluster or permissions are unknown,
    /// and `Rival` if it would create the targets again.
    pub succession: Succession,
    /// A digest of each target's name.
    pub targets: Vec<String>,
}

impl Successor {
    pub fn digest(at: &Ref) -> String {
        let Ref { kind, namespace, name, .. } = at;
        let names = serde_json::json!([at.group(), kind, namespace, name]);
        hex::encode(&Sha256::digest(names.to_string())[..6])
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AwaitedTargets {
    /// The cluster that the targets are in.
    pub place: String,
    /// A digest of each target's claim, sorted.
    pub claims: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingPlan {
    /// The plan's id. To approve the plan, set the annotation `chary.dev/approve` to this value.
    pub id: String,
    /// The plan's title. It names a revision with its origin and pusher, a rollback, a drift repair or a deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    /// How many different people must approve the plan, if an ApprovalPolicy applies.
    #[serde(default, rename = "approversNeeded", skip_serializing_if = "Option::is_none")]
    pub approvers_needed: Option<i64>,
    /// The users who have approved the plan so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// The targets that differ from the desired state.
    pub resources: Vec<PendingResource>,
    /// How many changes and findings were omitted to limit the status size. An approval covers them too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<i64>,
    /// How many values and messages are truncated. An approval covers their full content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortened: Option<i64>,
    /// For each action, how many resources were omitted to limit the status size. An approval covers them too.
    #[serde(default, rename = "omittedResources", skip_serializing_if = "BTreeMap::is_empty")]
    pub omitted_resources: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingResource {
    #[serde(flatten)]
    pub target: TargetRef,
    /// `create`, `update`, `replace`, `delete`, `release` or `run`; `unchanged` for an adoption with no diff.
    #[serde(deserialize_with = "action")]
    #[schemars(with = "String")]
    pub action: Action,
    /// For `run`: the hook's event, and what it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<HookPlan>,
    /// The fields that would change.
    #[serde(default)]
    pub changes: Vec<PendingChange>,
    /// The change's side effects: `restartsPods`, `deletesData`, `replacesSecret` or `widensAccess`.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "effects")]
    #[schemars(with = "Vec<String>")]
    pub effects: Vec<Effect>,
    /// True if the target exists, and this resource does not own it yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// Why the change cannot be applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Blocked>,
    /// Warnings to read before approving.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For a CRD: what the change does to stored objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<PendingFinding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingChange {
    /// The field's path.
    pub path: String,
    /// `add`, `remove` or `replace`.
    #[serde(deserialize_with = "op")]
    #[schemars(with = "String")]
    pub op: Op,
    /// The current value, truncated if long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// The new value, truncated if long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The field managers that currently own the field.
    #[serde(default)]
    pub owners: Vec<String>,
    /// True if the field's values are masked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Blocked {
    /// The cause, in the form of a condition's `reason`.
    pub reason: String,
    /// Which field is affected, and how to fix the problem.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingFinding {
    /// The CRD's name.
    pub crd: String,
    /// The version that changes; empty for the CRD as a whole.
    pub version: String,
    /// The field that changes.
    pub path: String,
    /// `safe`, `rejectsWrites`, `losesData` or `unknown`.
    #[serde(deserialize_with = "class")]
    #[schemars(with = "String")]
    pub class: Class,
    /// What would break.
    pub message: String,
    /// The stored objects that the change affects. Absent for a safe change, or if the objects could not be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affected: Option<Affected>,
    /// Why the stored objects could not be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
}

// A newer operator may write words that this release does not know. The rest of its plan must still be readable.

fn action<'de, D: Deserializer<'de>>(word: D) -> Result<Action, D::Error> {
    Ok(Action::deserialize(Value::deserialize(word)?).unwrap_or(Action::Update))
}

fn op<'de, D: Deserializer<'de>>(word: D) -> Result<Op, D::Error> {
    Ok(Op::deserialize(Value::deserialize(word)?).unwrap_or(Op::Replace))
}

fn class<'de, D: Deserializer<'de>>(word: D) -> Result<Class, D::Error> {
    Ok(Class::deserialize(Value::deserialize(word)?).unwrap_or(Class::Unknown))
}

fn effects<'de, D: Deserializer<'de>>(words: D) -> Result<Vec<Effect>, D::Error> {
    Ok(Vec::<Value>::deserialize(words)?
        .into_iter()
        .filter_map(|it| Effect::deserialize(it).ok())
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_with_a_newer_operators_words_is_still_read() {
        let resource = serde_json::json!({
            "apiVersion": "v1", "kind": "ConfigMap", "name": "a", "action": "rotate",
            "effects": ["deletesData", "sings"], "changes": [{"path": "data.k", "op": "move"}],
        });
        let read = PendingResource::deserialize(resource).unwrap();
        assert_eq!((read.action, read.changes[0].op), (Action::Update, Op::Replace));
        assert_eq!(read.effects, [Effect::DeletesData]);
    }
}
