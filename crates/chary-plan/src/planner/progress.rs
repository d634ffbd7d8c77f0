//! A Bundle's rollout as its status stores it: the occasion, how far it has got, and how it ended.
//!
//! ```text
//! Planned ──► Preparing ──► Applying ──► Applied
//! ```

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RolloutStep;
use crate::Ref;
use crate::kubernetes::health::Stabilizing;

pub(super) const FORMAT_VERSION: i64 = 1;

// Why a rollout takes place. Each occasion has its own hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Occasion {
    Install,
    Upgrade,
    Rollback,
    Deletion,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum RolloutPhase {
    // Nothing has been written. Such a rollout is not stored, so calling it off leaves no trace.
    Planned,
    // As `Planned`, but stored: the Bundle has lost its status, so it is not known which hooks have run.
    Restored,
    // The pre-hooks have not all succeeded, so what runs is untouched.
    Preparing,
    Applying,
    // All is written, every hook has succeeded, and nothing is left to prune.
    Applied,
}

// What a rollout rolls out. A change in it asks for a new rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutGoal {
    /// The revision that is rolled out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// A digest of the inline manifests, set instead of `revision`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The last value of the annotation `chary.dev/retry` that Chary handled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    /// A digest of the Bundle's delete hooks, if the manifests have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_hooks: Option<String>,
    /// With `onFailure: Rollback`: the failed revision that the spec still names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instead_of: Option<FailedRevision>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FailedRevision {
    /// The failed revision's number.
    pub revision: i64,
    /// Why the revision failed.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutResult {
    // All was applied and healthy. That stands, whatever happens to the application later.
    Succeeded,
    // A hook has failed, or the deadline has passed. The rollout goes on if the cause goes.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The format version of `status.rollout`: 1.
    pub format_version: i64,
    /// The rollout's sequence number within the Bundle.
    pub number: i64,
    /// The type of rollout, which decides which hooks run: `Install`, `Upgrade`, `Rollback` or `Deletion`.
    pub occasion: Occasion,
    #[serde(flatten)]
    pub goal: RolloutGoal,
    /// `Preparing` until the pre-hooks have succeeded, then `Applying`, and `Applied` once nothing is left to do.
    /// `Restored` while the hooks of a Bundle that has lost its status wait for approval.
    pub phase: RolloutPhase,
    /// The hooks that have started. Kept until the rollout is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<HookRun>,
    /// A hook from an earlier rollout that is still running. This rollout's hooks wait for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_hook: Option<String>,
    /// True if an earlier rollout installed the application.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub installed: bool,
    /// The highest count so far in this phase of completed hooks, writes, Pods and healthy resources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<i64>,
    /// When the timer for `progressDeadline` started. Absent while the rollout waits for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub progress_at: Option<Timestamp>,
    /// The workloads without a readiness probe whose new Pods have not stayed ready for ten seconds yet.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stabilizing: BTreeMap<String, Stabilizing>,
    /// `Succeeded` once all resources are applied and healthy, or `Failed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<RolloutResult>,
    /// Why the rollout failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookRun {
    /// The part of the rollout that the hook runs in.
    pub step: RolloutStep,
    /// The hook's kind, group, namespace and name.
    pub target: String,
    /// The hook's state: `Starting` before the first request is sent, then `Running`, `Succeeded` or `Failed`.
    pub state: HookState,
    /// The uid of the hook's object, until a delete policy removes the object. While `Starting`, the uid of the object
    /// that the hook replaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The time just before Chary created the hook's object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    /// Why the hook failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HookState {
    Starting,
    Running,
    Succeeded,
    Failed,
}

/// The form of `at` in a [`HookRun`].
pub(super) fn target_name(at: &Ref) -> String {
    let kind = format!("{}.{}", at.kind, at.group());
    Ref { kind: kind.trim_end_matches('.').into(), ..at.clone() }.to_string()
}

/// The Job or Pod that [`target_name`] calls `name`.
pub(super) fn job_or_pod(name: &str) -> Option<Ref> {
    let (kind, rest) = name.split_once(' ')?;
    let (namespace, name) = rest.split_once('/')?;
    match kind {
        "Job.batch" => Some(Ref::new("batch/v1", "Job", Some(namespace), name)),
        "Pod" => Some(Ref::new("v1", "Pod", Some(namespace), name)),
        _ => None,
    }
}

impl RolloutStatus {
    pub fn has_begun(&self) -> bool {
        self.phase >= RolloutPhase::Preparing
    }

    /// The revision that the spec named when this rollout began.
    pub fn asked_revision(&self) -> Option<i64> {
        self.goal.instead_of.as_ref().map(|failed| failed.revision).or(self.goal.revision)
    }

    /// Why `revision` has failed, if this is its rollout or the rollback from it.
    pub fn failure_of(&self, revision: i64) -> Option<&str> {
        let own = self.message.as_deref().filter(|_| self.result == Some(RolloutResult::Failed));
        let cause = self.goal.instead_of.as_ref().map(|failed| &*failed.message).or(own);
        cause.filter(|_| self.asked_revision() == Some(revision))
    }

    pub fn is_applied(&self) -> bool {
        self.phase == RolloutPhase::Applied
    }

    /// Whether this is a deletion that has begun to run its hooks, and has not ended.
    pub fn is_deleting(&self) -> bool {
        self.occasion == Occasion::Deletion && !self.is_applied()
    }

    pub(super) fn run_of(&self, step: RolloutStep, at: &Ref) -> Option<&HookRun> {
        let target = target_name(at);
        self.hooks.iter().find(|run| run.step == step && run.target == target)
    }

    /// Whether a hook of this rollout has written the resource `at`.
    pub(super) fn has_hook_at(&self, at: &Ref) -> bool {
        !self.hooks.is_empty() && {
            let target = target_name(at);
            self.hooks.iter().any(|run| run.target == target)
        }
    }

    /// The entry of a hook, which is added if it is missing.
    pub(super) fn run_mut(&mut self, step: RolloutStep, at: &Ref) -> &mut HookRun {
        let target = target_name(at);
        let known = self.hooks.iter().position(|run| run.step == step && run.target == target);
        let position = known.unwrap_or_else(|| {
            self.hooks.push(HookRun {
                step,
                target,
                state: HookState::Starting,
                id: None,
                started_at: None,
                message: None,
            });
            self.hooks.len() - 1
        });
        &mut self.hooks[position]
    }

    pub(super) fn advance_to(&mut self, phase: RolloutPhase) {
        if phase > self.phase {
            (self.phase, self.progress) = (phase, None);
        }
        if self.is_applied() {
            self.hooks.clear();
            self.earlier_hook = None;
        }
    }
}
