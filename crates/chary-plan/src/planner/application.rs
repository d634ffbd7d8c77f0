//! The rules of [`Strategy::Application`](super::Strategy::Application): one approval for all changes, waves, and
//! hooks one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::{BY_RULE, Change, ChangeSet, Goal, Hold, Occasion, Role, RolloutStep, Stage, State};
use crate::kubernetes::{autoscaler, is_container, job};
use crate::{Action, Live, Unhealthy};

/// Makes every change wait for approval if one does, and returns why. For an observer it counts what `Manage` would
/// wait for.
pub(super) fn hold_together(changes: &mut [Change], is_observer: bool) -> Option<String> {
    let waiting =
        changes.iter().filter(|it| it.awaits_approval() || (is_observer && it.is_pending()));
    let causes = waiting.filter_map(|it| Some((it.at(), it.approval()?)));
    let (at, cause) = causes.min_by_key(|(_, cause)| *cause == BY_RULE)?;
    let summary = if cause == BY_RULE { cause.into() } else { format!("{at}: {cause}") };
    let why = format!("it is applied together with {at}, and there {cause}");
    // These finish what an earlier approval has let through.
    let follows_up =
        |it: &Change| it.role == Role::FollowUp || (it.is_hook() && it.plan.action != Action::Run);
    for change in changes.iter_mut().filter(|it| !it.is_terminating() && !follows_up(it)) {
        if change.is_due() && !change.is_pending() {
            // A write that only changes field ownership can wait until the approval too.
            change.state = State::InSync;
        } else if let Some(write) = change.write_mut() {
            write.approval.get_or_insert_with(|| why.clone());
            if change.is_due() {
                change.hold_back(Hold::Approval);
            }
        }
    }
    Some(summary)
}

/// Holds back each change whose turn has not come.
pub(super) fn queue(ChangeSet { changes, policy, rollout, .. }: &mut ChangeSet) {
    let goal = policy.goal;
    let gate = first_waiting_stage(changes);
    let replacement = changes
        .iter()
        .find(|it| it.is_half_replaced())
        .and_then(|it| Some((it.stage, it.problem()?)));
    let targets = changes.iter().filter(|it| !it.is_prune() && !it.is_hook());
    let with_old_pods = targets.clone().find(|it| it.has_old_pods()).map(|it| {
        Unhealthy::progressing(format!("{} still has Pods of its last template", it.at()))
    });
    let unhealthy = Unhealthy::gravest(targets.filter_map(unready)).or(with_old_pods);
    let occasion = rollout.as_ref().map(|it| it.occasion);
    // A release deletes nothing. But the record that it drops may be what keeps a Namespace or CRD from being deleted.
    let releases_wait =
        changes.iter().any(|it| it.plan.action == Action::Delete && is_container(it.at()));
    let of_earlier_rollout =
        rollout.as_ref().and_then(|it| it.earlier_hook.as_ref()).map(still_runs);
    let unapplied = changes
        .iter()
        .find(|it| !it.is_prune() && !it.is_hook() && !it.is_in_sync() && !it.is_due())
        .map(|it| Unhealthy::progressing(format!("{} is not applied yet", it.at())));
    let undeleted = changes
        .iter()
        .find(|it| goal == Goal::Deletion && it.plan.action == Action::Delete)
        .map(|it| Unhealthy::progressing(format!("{} is not gone yet", it.at())));
    // In a deletion, the post-hooks come after the deletes. Otherwise every hook comes before them.
    let comes_before_prunes = |it: &&Change| match it.stage.step {
        RolloutStep::SyncFail => false,
        step => it.is_hook() && (goal == Goal::Converge || step == RolloutStep::PreHooks),
    };
    let unfinished_hook =
        Unhealthy::gravest(changes.iter().filter(comes_before_prunes).filter_map(unready));
    let has_failed = unfinished_hook.as_ref().is_some_and(Unhealthy::needs_a_person);
    let not_failed = Unhealthy::progressing("it runs only if the rollout fails");

    let mut earlier_hook = None::<(RolloutStep, Unhealthy)>;
    for change in changes.iter_mut() {
        let (step, is_run) = (change.stage.step, change.plan.action == Action::Run);
        let is_for_failure = step == RolloutStep::SyncFail;
        earlier_hook.take_if(|(earlier, _)| is_for_failure && *earlier != step);
        let by_gate =
            gate.as_ref().filter(|(stage, _)| change.is_prune() || change.stage >= *stage);
        let by_replacement = replacement.as_ref().filter(|(stage, _)| change.stage > *stage);
        let by_gate = by_replacement.or(by_gate).map(|(_, cause)| cause.clone());
        let after_hook = earlier_hook.as_ref().map(|(_, cause)| cause.clone());
        let cause = match change.plan.action {
            Action::Unchanged => None,
            Action::Run if is_for_failure && !has_failed => {
                unfinished_hook.clone().or(Some(not_failed.clone()))
            }
            Action::Run if is_for_failure => after_hook.or_else(|| running_predecessor(change)),
            Action::Run => {
                let of_waves =
                    unapplied.clone().or(undeleted.clone()).filter(|_| step > RolloutStep::Waves);
                after_hook
                    .or(by_gate)
                    .or(of_waves)
                    .or(of_earlier_rollout.clone())
                    .or_else(|| running_predecessor(change))
            }
            Action::Delete | Action::Release => by_gate.or_else(|| {
                let awaits_health = match change.plan.action {
                    Action::Delete => !change.is_terminating() && !is_in_the_way(change, occasion),
                    _ => releases_wait,
                };
                let unhealthy = unhealthy.clone().filter(|_| awaits_health);
                Some(
                    unfinished_hook
                        .clone()
                        .or(unapplied.clone())
                        .or(unhealthy)?
                        .context("pruning waits"),
                )
            }),
            _ => by_gate,
        };
        if let Some(cause) = cause.filter(|_| change.is_due()) {
            change.hold_back(Hold::Queued(cause));
        }
        // A hook that only has to be created is done once it is written, so the next one of its step can follow at once.
        let is_done_at_once = is_run && change.is_due() && !job::runs_to_an_end(change.at());
        if change.is_hook() && earlier_hook.is_none() && !is_done_at_once {
            earlier_hook = unready(change).map(|cause| (step, cause));
        }
    }
}

/// Whether what `prune` deletes may itself keep the new revision from becoming healthy. An autoscaler works against the
/// `replicas` that the revision sets again, and a restriction that a rollback drops may be the very fault.
fn is_in_the_way(prune: &Change, occasion: Option<Occasion>) -> bool {
    let at = prune.at();
    let restricts = at.group() == "admissionregistration.k8s.io"
        || ["NetworkPolicy", "ResourceQuota", "LimitRange"].contains(&&*at.kind);
    (restricts && occasion == Some(Occasion::Rollback))
        || prune.live().is_some_and(|it| autoscaler::scale_target(at, it.whole.expose()).is_some())
}

/// Why what comes after `change` has to wait for it.
fn unready(change: &Change) -> Option<Unhealthy> {
    let is_written_now =
        change.is_due() && change.plan.action != Action::Unchanged && !change.is_hook();
    let cause = if is_written_now {
        Unhealthy::progressing("it is being applied")
    } else {
        change.health().err()?
    };
    Some(cause.context(change.at()))
}

/// The first stage with a write that waits for an earlier stage to be healthy, and what it waits for.
fn first_waiting_stage(changes: &[Change]) -> Option<(Stage, Unhealthy)> {
    let mut causes = BTreeMap::<Stage, Vec<Unhealthy>>::new();
    let applies = || changes.iter().filter(|it| !it.is_prune());
    // A volume claim may be bound only once its Pod exists, so no stage waits for one.
    for change in applies().filter(|it| it.is_hook() || it.at().kind != "PersistentVolumeClaim") {
        causes.entry(change.stage).or_default().extend(unready(change));
    }
    let writes = applies().filter(|it| it.is_due() && it.plan.action != Action::Unchanged);
    let stages: BTreeSet<_> = writes.map(|it| it.stage).collect();
    stages.into_iter().find_map(|stage| {
        let mut earlier = causes.iter().filter(|(earlier, _)| stage.awaits(**earlier));
        let cause = earlier.find_map(|(_, causes)| Unhealthy::gravest(causes.clone()))?;
        Some((stage, cause.context(format!("the stage {stage} waits"))))
    })
}

/// A hook does not cut short the run that an earlier rollout has begun, which may be a migration. A run whose Pod
/// never started is replaced.
fn running_predecessor(hook: &Change) -> Option<Unhealthy> {
    let live = hook.live().filter(|_| job::runs_to_an_end(hook.at()))?;
    is_running(live).then(|| still_runs(hook.at()))
}

pub(super) fn is_running(job_or_pod: &Live) -> bool {
    let status = &job_or_pod.whole.expose()["status"];
    !job_or_pod.is_terminating()
        && (status["ready"].as_i64() > Some(0) || status["phase"] == "Running")
}

fn still_runs(hook: impl Display) -> Unhealthy {
    Unhealthy::progressing(format!(
        "an earlier run of the hook {hook} has not ended; to cut it short, delete it"
    ))
}
