//! How a rollout ends: it succeeds once all is applied and healthy, and fails with a hook or at its deadline.

use std::time::Duration;

use jiff::Timestamp;

use super::hooks::MAX_MESSAGE_BYTES;
use super::progress::target_name;
use super::{
    Change, ChangeSet, FailedRevision, Hold, HookRun, HookState, Mode, RolloutPhase, RolloutResult,
    RolloutStatus, RolloutStep,
};
use crate::kubernetes::health::STABLE_AFTER;
use crate::render::truncate;
use crate::{Action, Failure, Health, Reason, Unhealthy};

impl ChangeSet {
    /// Enters in the rollout of this executed plan whether it has made progress, succeeded or failed. Returns when to
    /// judge it again even if nothing changes.
    pub fn judge_rollout(&mut self, now: Timestamp, deadline: Duration) -> Option<Duration> {
        let stabilizing = self.stored_rollout().into_iter().flat_map(|it| it.stabilizing.values());
        let stable_in = stabilizing.filter_map(|it| it.time_left(now)).min();
        // The wait for Pods to stay ready is Chary's own, and so does not count towards the deadline.
        let deadline = deadline.saturating_add(stable_in.map_or(Duration::ZERO, |_| STABLE_AFTER));
        self.judge_result(now, deadline).into_iter().chain(stable_in).min()
    }

    fn judge_result(&mut self, now: Timestamp, deadline: Duration) -> Option<Duration> {
        let (is_known, is_stopped) = (self.is_known(), self.is_stopped());
        let rollout =
            self.rollout.as_mut().filter(|it| it.result != Some(RolloutResult::Succeeded))?;
        let (changes, had_failed) = (&self.changes, rollout.result.is_some());
        let holds = || changes.iter().filter_map(Change::hold);
        let awaits_person = self.policy.mode == Mode::Observe
            || holds()
                .any(|it| matches!(it, Hold::Approval | Hold::Mode(_) | Hold::WouldBeRefused(_)));

        // A rollout whose first write waits for health has begun too, or no deadline would ever end it.
        if !awaits_person && !is_stopped && holds().any(|it| matches!(it, Hold::Queued(_))) {
            rollout.advance_to(RolloutPhase::Preparing);
        }
        if !rollout.has_begun() {
            return self.judge_last_rollout(now, deadline);
        }
        // After a hook's failure, its delete policy and the hooks for a failure still have their turn.
        let deals_with_failure = |it: &Change| {
            let has_failed = it.health().is_err_and(|cause| cause.needs_a_person());
            it.is_hook()
                && !has_failed
                && (it.stage.step == RolloutStep::SyncFail || it.hold().is_none())
        };
        let mut time_left = None;
        if rollout.is_applied() && changes.iter().all(|it| it.is_prune() || it.health().is_ok()) {
            rollout.succeed();
        } else if rollout.has_failed_hook() && !changes.iter().any(deals_with_failure) {
            rollout.result = Some(RolloutResult::Failed);
        } else if awaits_person || only_awaits_old_pods(changes) {
            rollout.progress_at = None;
        } else if is_known || changes.iter().any(|it| it.is_in_sync() && it.health().is_err()) {
            // A target that cannot be read is no sign of failure. One that was read and is not healthy is.
            time_left = rollout.note_progress(steps_done(changes, rollout), now, deadline);
        }
        if rollout.result != Some(RolloutResult::Failed) {
            rollout.message = None;
            return time_left;
        }
        // What follows a failure, such as a rollback, begins with the next plan.
        (!had_failed).then_some(Duration::ZERO)
    }

    /// The last rollout may still succeed or fail while the next one waits.
    fn judge_last_rollout(&mut self, now: Timestamp, deadline: Duration) -> Option<Duration> {
        let last = self
            .last_rollout
            .as_mut()
            .filter(|it| it.has_begun() && it.result != Some(RolloutResult::Succeeded))?;
        let is_its_target = |it: &&Change| {
            !it.is_hook()
                && self.inventory.get(it.at()).is_some()
                && it.plan.action != Action::Release
        };
        let targets = self.changes.iter().filter(is_its_target);
        if last.is_applied() && targets.clone().all(|it| it.health().is_ok()) {
            last.succeed();
            return None;
        }
        let causes = targets
            .clone()
            .filter(|it| !it.is_unknown())
            .filter_map(|it| Some(it.health().err()?.context(it.at())));
        let cause = Unhealthy::gravest(causes)
            .filter(|_| !last.has_failed_hook() && self.policy.mode != Mode::Observe)?;
        let time_left = last.note_progress(
            targets.map(steps_of).sum::<i64>() + last.steps_of_hooks(),
            now,
            deadline,
        );
        last.message = last.result.map(|_| truncate(cause.message(), MAX_MESSAGE_BYTES));
        time_left
    }

    /// Makes each workload unhealthy whose new Pods have not [stayed ready](crate::kubernetes::health::Stabilizing) yet.
    pub(super) fn judge_stability(&mut self) {
        let Some(rollout) = self.rollout.as_mut().filter(|it| !it.stabilizing.is_empty()) else {
            return;
        };
        let mut earlier = std::mem::take(&mut rollout.stabilizing);
        for change in self.changes.iter_mut().filter(|it| !it.is_hook()) {
            let Some((name, mut workload)) = earlier.remove_entry(&target_name(change.at())) else {
                continue;
            };
            let health = workload.judge(
                change.health(),
                change.summary().map_or(0, |it| it.progress),
                self.policy.now,
            );
            if health.is_err() {
                change.set_health(health);
                rollout.stabilizing.insert(name, workload);
            }
        }
        self.last_rollout
            .iter_mut()
            .for_each(|last| last.stabilizing.clone_from(&rollout.stabilizing));
    }
}

/// Whether all is healthy, and the prunes wait for a workload that keeps old Pods until a person lets it go on.
fn only_awaits_old_pods(changes: &[Change]) -> bool {
    let mut rest = changes.iter().filter(|it| !it.is_prune());
    rest.clone().all(|it| it.is_in_sync() && it.health().is_ok()) && rest.any(Change::has_old_pods)
}

/// A count that grows with each hook, write, Pod, healthy resource and prune.
fn steps_done(changes: &[Change], rollout: &RolloutStatus) -> i64 {
    let of_change = |change: &Change| match change {
        _ if change.is_prune() => -i64::from(change.is_left()),
        _ if change.is_hook() || !change.is_in_sync() => 0,
        _ => steps_of(change),
    };
    changes.iter().map(of_change).sum::<i64>() + rollout.steps_of_hooks()
}

fn steps_of(written: &Change) -> i64 {
    1 + written.summary().map_or(0, |it| it.progress + i64::from(it.health.is_ok()))
}

impl RolloutStatus {
    fn succeed(&mut self) {
        self.result = Some(RolloutResult::Succeeded);
        (self.progress, self.progress_at, self.message) = (None, None, None);
    }

    fn steps_of_hooks(&self) -> i64 {
        let steps = |run: &HookRun| match run.state {
            HookState::Starting | HookState::Failed => 0,
            HookState::Running => 1,
            HookState::Succeeded => 2,
        };
        self.hooks.iter().map(steps).sum()
    }

    fn has_failed_hook(&self) -> bool {
        self.hooks.iter().any(|run| run.state == HookState::Failed)
    }

    /// Only a new high counts as progress, since a Pod in a crash loop becomes ready again and again. Returns the time
    /// that is left.
    fn note_progress(
        &mut self,
        steps: i64,
        now: Timestamp,
        deadline: Duration,
    ) -> Option<Duration> {
        if Some(steps) > self.progress {
            (self.progress, self.progress_at, self.result) = (Some(steps), None, None);
        }
        let idle = now.duration_since(*self.progress_at.get_or_insert(now));
        let time_left = deadline.checked_sub(idle.try_into().unwrap_or_default());
        if time_left.is_none() {
            self.result = Some(RolloutResult::Failed);
        }
        time_left
    }

    /// Whether the rollout has failed, or will have once its hooks for a failure have run.
    pub fn is_failing(&self) -> bool {
        self.result == Some(RolloutResult::Failed) || self.has_failed_hook()
    }

    /// The Bundle's readiness, led by its revision and this rollout's result. `health` is that of the plan.
    pub fn readiness(&self, health: Health) -> Health {
        let name = self.goal.revision.map(|number| format!("Revision {number}"));
        let message = match (&self.goal.instead_of, self.goal.revision, health) {
            (Some(FailedRevision { revision, message }), Some(good), health) => {
                let state = match health {
                    Ok(()) => format!("was rolled back to revision {good}"),
                    Err(cause) if self.is_failing() => {
                        format!("so has its rollback to revision {good}: {cause}")
                    }
                    Err(cause) => format!("its rollback to revision {good} waits: {cause}"),
                };
                format!(
                    "Revision {revision} has failed, and {}. It failed with: {}. `chary bundle rollback` stays with revision {good}, and `chary bundle retry` tries again",
                    state.trim_end_matches('.'),
                    message.trim_end_matches('.')
                )
            }
            (.., Err(cause)) if self.is_failing() => {
                let how = if self.has_failed_hook() {
                    ""
                } else {
                    ", with no progress in spec.rollout.progressDeadline"
                };
                format!("{} has failed{how}: {cause}", name.as_deref().unwrap_or("The rollout"))
            }
            (.., health) => {
                return health.map_err(|cause| name.into_iter().fold(cause, Unhealthy::context));
            }
        };
        Err(Failure::new(Reason::RolloutFailed, message).into())
    }
}
