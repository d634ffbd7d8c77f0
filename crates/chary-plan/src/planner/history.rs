//! From a Bundle's earlier rollouts to its next one, and the occasion of that.

use super::progress::FORMAT_VERSION;
use super::{HookState, Occasion, RolloutGoal, RolloutPhase, RolloutStatus};
use crate::{Failure, Reason};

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

impl RolloutGoal {
    pub(super) fn has_content_of(&self, other: &Self) -> bool {
        (self.revision, &self.digest) == (other.revision, &other.digest)
    }
}

impl History {
    /// Whether the next revision is the application's install. An install whose pre-hooks failed has not taken place.
    pub fn awaits_install(&self) -> bool {
        match &self.last {
            Some(last) => {
                last.occasion == Occasion::Install
                    && last.phase < RolloutPhase::Applying
                    && !last.installed
            }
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
        let occasion = match last.filter(|last| last.goal.has_content_of(&goal)) {
            Some(last) if last.goal.retry == goal.retry => {
                return RolloutStatus { goal, ..last.clone() };
            }
            Some(last) => last.occasion,
            None if self.awaits_install() && (last.is_some() || presence == Presence::Absent) => {
                Occasion::Install
            }
            None if goal.revision.is_some_and(|it| self.goes_back_to(it)) => Occasion::Rollback,
            None => Occasion::Upgrade,
        };
        let is_over = presence == Presence::Complete || (last.is_none() && self.is_rolled_out);
        let phase = if is_over { RolloutPhase::Applied } else { RolloutPhase::Planned };
        RolloutStatus { phase, ..self.new_rollout(occasion, goal) }
    }

    fn goes_back_to(&self, revision: i64) -> bool {
        match &self.last {
            // Another try of the revision that failed goes the same way as the first.
            Some(last) if last.asked_revision() == Some(revision) => {
                Some(revision) < last.goal.revision
            }
            Some(last) => Some(revision) <= self.newest_applied.max(last.goal.revision),
            None => Some(revision) < self.newest_applied && !self.is_rolled_out,
        }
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
        let last = self.last.as_ref();
        let running =
            last.and_then(|last| last.hooks.iter().find(|run| run.state == HookState::Running));
        RolloutStatus {
            format_version: FORMAT_VERSION,
            number: last.map_or(1, |last| last.number.saturating_add(1)),
            occasion,
            goal,
            phase: RolloutPhase::Planned,
            hooks: Vec::new(),
            earlier_hook: running
                .map(|run| run.target.clone())
                .or(last.and_then(|it| it.earlier_hook.clone())),
            installed: occasion == Occasion::Install && !self.awaits_install(),
            progress: None,
            progress_at: None,
            stabilizing: last.map(|it| it.stabilizing.clone()).unwrap_or_default(),
            result: None,
            message: None,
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
