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
    /// `Ready` sums up. `UpToDate` says whether an update would change anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The targets that this resource owns. Pruning and deletion work from this list alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<InventoryEntry>,
    /// The unique keys that this resource holds; as digests, if there are many.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
    /// An HMAC for each target that a dry run found as it should be. While it holds, a restart repeats none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verified: Vec<String>,
    /// The resources that wait to take over some of this one's targets. A preview reads it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub successors: Vec<Successor>,
    /// The targets that this resource waits to take over from another namespace, and has shown that it may write.
    /// Their holder goes by this while the kubeconfig does not answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaited: Option<AwaitedTargets>,
    /// What `Manage` would change. Present while something differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PendingPlan>,
    /// How many approvals were used. It enters the plan's id, so that each works once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvals_used: Option<i64>,
    /// For a Bundle: what is left of the plan that was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<ApprovedRun>,
    /// The pending plan's rejection, if a person has refused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
    /// For a Bundle: the last rollout that has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// The PlanRecord of the plan that waits for approval, has been rejected, or is being applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<OpenRecord>,
    /// The Secrets and ConfigMaps written beside this resource, as `Kind/namespace/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// The last value of the annotation `chary.dev/reconcile` that was acted on.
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
    /// The target's API version, or the system that it lives in.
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
    /// Whether Chary created or adopted it. `Creating` is written before the first request.
    pub state: InventoryState,
    /// Where it is: `local`, a fingerprint of another cluster's CA, or a gateway's URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// What Chary must remember about it. A secret stands here only as an HMAC.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub memo: BTreeMap<String, String>,
    /// A digest of the manifest that it last matched, which tells a repair from a new change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Successor {
    /// The resource, unless it is in another namespace.
    pub name: String,
    /// `Certain` if it adopts the targets, `Possible` if its cluster or its rights are not known, and `Rival` if it
    /// creates them anew.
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
    /// A digest of each target's claim, in order.
    pub claims: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingPlan {
    /// What the annotation `chary.dev/approve` must name.
    pub id: String,
    /// What the plan is: a revision with its origin and pusher, a rollback, a repair or a deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    /// Under an ApprovalPolicy: how many different people must approve it.
    #[serde(default, rename = "approversNeeded", skip_serializing_if = "Option::is_none")]
    pub approvers_needed: Option<i64>,
    /// Those who have so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// The targets that differ.
    pub resources: Vec<PendingResource>,
    /// How many changes and findings were cut for size. An approval covers them too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<i64>,
    /// How many values and messages are shown only in part. An approval covers all of each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortened: Option<i64>,
    /// For each action, how many resources were cut for size. An approval covers them too.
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
    /// What that does besides: `restartsPods`, `deletesData`, `replacesSecret` or `widensAccess`.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "effects")]
    #[schemars(with = "Vec<String>")]
    pub effects: Vec<Effect>,
    /// The target exists, and is not this resource's yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// Why the target refuses the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked: Option<Blocked>,
    /// What else to know before approving.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// For a CRD: what the change does to stored objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<PendingFinding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingChange {
    /// The field.
    pub path: String,
    /// `add`, `remove` or `replace`.
    #[serde(deserialize_with = "op")]
    #[schemars(with = "String")]
    pub op: Op,
    /// The value now, shortened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// The value afterwards, shortened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The field managers that own it now.
    #[serde(default)]
    pub owners: Vec<String>,
    /// Its values are masked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Blocked {
    /// The cause, as in a condition.
    pub reason: String,
    /// The field, and the way out.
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
    /// The stored objects that it touches. Absent for a safe change, and if they could not be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affected: Option<Affected>,
    /// Why they could not be checked.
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
