//! A Bundle's rollout as its status stores it: the occasion, and how far the hooks have got.
//!
//! ```text
//! Planned ──► Preparing ──► Applying ──► Applied
//! ```

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RolloutStep;
use crate::{Failure, Reason, Ref};

const FORMAT_VERSION: i64 = 1;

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
    /// Or a digest of the inline manifests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The last value of the annotation `chary.dev/retry` that was acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    /// The manifests have hooks for the Bundle's deletion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_delete_hooks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The version of this field's format: 1.
    pub format_version: i64,
    /// Counts the Bundle's rollouts.
    pub number: i64,
    /// `Install`, `Upgrade`, `Rollback` or `Deletion`. It decides which hooks run.
    pub occasion: Occasion,
    #[serde(flatten)]
    pub goal: RolloutGoal,
    /// `Preparing` until the pre-hooks have succeeded, then `Applying`, and `Applied` once nothing is left to do.
    pub phase: RolloutPhase,
    /// The hooks that have begun, until the rollout is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<HookRun>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HookRun {
    /// The part of the rollout that the hook runs in.
    pub step: RolloutStep,
    /// The hook's kind, group, namespace and name.
    pub target: String,
    /// `Starting` is written before the first request, and then `Running`, `Succeeded` or `Failed`.
    pub state: HookState,
    /// The uid of the hook's object, until a delete policy has removed that. While `Starting`, the uid of the
    /// object that it replaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Why it has failed.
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

/// What a Bundle's status and annotations tell of its earlier rollouts.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub last: Option<RolloutStatus>,
    /// The highest revision that was ever applied.
    pub newest_applied: Option<i64>,
    /// Whether what is wanted has been rolled out although `last` is missing: by another tool, before an adoption,
    /// or by a release of Chary that stored no rollout.
    pub is_rolled_out: bool,
    /// Whether another tool has installed the application.
    pub is_adopted: bool,
}

/// How much of an application is in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Absent,
    Differing,
    /// All is as desired, and none of it was written by this Bundle's present status.
    Complete,
}

impl History {
    /// Whether the next revision is the application's install. An install whose pre-hooks failed has not taken place.
    pub fn awaits_install(&self) -> bool {
        match &self.last {
            Some(last) => last.occasion == Occasion::Install && last.phase < RolloutPhase::Applying,
            None => !self.is_adopted && !self.is_rolled_out && self.newest_applied.is_none(),
        }
    }

    /// Fails if a later release has stored the last rollout.
    pub fn check_format(&self) -> Result<(), Failure> {
        match self.last.as_ref().map(|last| last.format_version) {
            None | Some(FORMAT_VERSION) => Ok(()),
            Some(other) => Err(Failure::new(
                Reason::Unsupported,
                format!(
                    "status.rollout has format version {other}, and this release reads {FORMAT_VERSION}; upgrade Chary"
                ),
            )),
        }
    }

    /// The rollout that leads to `goal`: the last one if that is it, or else a new one.
    pub(super) fn rollout_to(&self, mut goal: RolloutGoal, presence: Presence) -> RolloutStatus {
        let last = self.last.as_ref();
        // Removing the annotation asks for nothing.
        goal.retry = goal.retry.or(last.and_then(|it| it.goal.retry.clone()));
        let is_same_content = |last: &&RolloutStatus| {
            (last.goal.revision, &last.goal.digest) == (goal.revision, &goal.digest)
        };
        let newest = self.newest_applied.max(last.and_then(|it| it.goal.revision));
        let occasion = match last.filter(is_same_content) {
            Some(last) if last.goal.retry == goal.retry => return last.clone(),
            Some(last) => last.occasion,
            None if self.awaits_install() && (last.is_some() || presence == Presence::Absent) => {
                Occasion::Install
            }
            None if goal.revision.is_some_and(|it| Some(it) <= newest) && !self.is_rolled_out => {
                Occasion::Rollback
            }
            None => Occasion::Upgrade,
        };
        let is_over = presence == Presence::Complete || (last.is_none() && self.is_rolled_out);
        let phase = if is_over { RolloutPhase::Applied } else { RolloutPhase::Planned };
        RolloutStatus { phase, ..self.new_rollout(occasion, goal) }
    }

    /// The rollout of the Bundle's deletion, which runs the hooks of what was last rolled out.
    pub(super) fn deletion(&self) -> Option<RolloutStatus> {
        let last = self.last.as_ref()?;
        Some(match last.occasion {
            Occasion::Deletion => last.clone(),
            _ => self.new_rollout(Occasion::Deletion, last.goal.clone()),
        })
    }

    fn new_rollout(&self, occasion: Occasion, goal: RolloutGoal) -> RolloutStatus {
        RolloutStatus {
            format_version: FORMAT_VERSION,
            number: self.last.as_ref().map_or(1, |last| last.number.saturating_add(1)),
            occasion,
            goal,
            phase: RolloutPhase::Planned,
            hooks: Vec::new(),
        }
    }
}

/// The form of `at` in a [`HookRun`].
fn target_name(at: &Ref) -> String {
    let kind = format!("{}.{}", at.kind, at.group());
    Ref { kind: kind.trim_end_matches('.').into(), ..at.clone() }.to_string()
}

impl RolloutStatus {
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
                message: None,
            });
            self.hooks.len() - 1
        });
        &mut self.hooks[position]
    }

    pub(super) fn advance_to(&mut self, phase: RolloutPhase) {
        self.phase = self.phase.max(phase);
        if self.is_applied() {
            self.hooks.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn goal(revision: i64) -> RolloutGoal {
        RolloutGoal { revision: Some(revision), ..RolloutGoal::default() }
    }

    /// Rolls `revision` out as far as `phase`, and returns the occasion.
    fn roll_out(history: &mut History, revision: i64, phase: RolloutPhase) -> Occasion {
        let presence = if history.last.is_some() { Presence::Differing } else { Presence::Absent };
        let mut rollout = history.rollout_to(goal(revision), presence);
        rollout.advance_to(phase);
        if rollout.is_applied() {
            history.newest_applied = history.newest_applied.max(Some(revision));
        }
        history.last.insert(rollout).occasion
    }

    #[test]
    fn the_occasion_follows_from_what_was_rolled_out_before() {
        let mut history = History::default();
        for (revision, phase, expected) in [
            (1, RolloutPhase::Preparing, Occasion::Install),
            (2, RolloutPhase::Applied, Occasion::Install),
            (3, RolloutPhase::Preparing, Occasion::Upgrade),
            (2, RolloutPhase::Applied, Occasion::Rollback),
            // Its migration has never succeeded, so this is no way back.
            (3, RolloutPhase::Applied, Occasion::Upgrade),
            (2, RolloutPhase::Applied, Occasion::Rollback),
            (3, RolloutPhase::Applied, Occasion::Rollback),
        ] {
            assert_eq!(roll_out(&mut history, revision, phase), expected, "{revision}");
        }
    }

    #[test]
    fn a_retry_repeats_the_occasion_once() {
        let mut history = History::default();
        roll_out(&mut history, 1, RolloutPhase::Applied);
        let again = RolloutGoal { retry: Some("a".into()), ..goal(1) };
        let retry = history.rollout_to(again.clone(), Presence::Differing);
        assert_eq!(
            (retry.number, retry.occasion, retry.phase),
            (2, Occasion::Install, RolloutPhase::Planned)
        );
        history.last = Some(retry.clone());
        for goal in [again, goal(1)] {
            assert_eq!(history.rollout_to(goal, Presence::Differing), retry);
        }
    }

    #[test]
    fn an_application_that_runs_already_is_not_installed() {
        let first = |presence| History::default().rollout_to(goal(1), presence);
        assert_eq!(first(Presence::Differing).occasion, Occasion::Upgrade);
        assert!(first(Presence::Complete).is_applied());
    }
}
