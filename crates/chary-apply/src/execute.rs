//! Carrying a plan out: exactly the steps that were shown, stage by stage.

use chary_plan::{
    Action, Approved, Change, ChangeSet, Permit, Reason, ResourcePlan, State, Strategy, Target,
};
use futures::{FutureExt, StreamExt, stream};

use crate::recheck::validate;
use crate::survey::check_losses;
use crate::write::{Attempt, Writer};
use crate::{CONCURRENCY, Journal};

/// What came of executing a plan.
#[derive(Default)]
pub struct Execution {
    /// The writes that were made.
    pub done: Vec<Done>,
    /// The plan as it stands now. A change in it is still due only if a failure stopped the run.
    pub rest: ChangeSet,
}

/// A write that was made.
pub struct Done {
    pub plan: ResourcePlan,
    /// Whether the write needed an approval.
    pub was_approved: bool,
}

impl Execution {
    /// Whether a target had changed since it was planned, so that it must be planned again.
    pub fn is_stale(&self) -> bool {
        let mut states = self.rest.changes.iter().map(|change| change.state());
        states.any(
            |state| matches!(state, State::Unknown(failure) if failure.reason == Reason::Stale),
        )
    }
}

/// Makes the changes that are due. Only the journal can make this fail, and then nothing was written.
pub async fn execute<J: Journal>(
    changes: Approved,
    target: &dyn Target,
    journal: &mut J,
) -> Result<Execution, J::Error> {
    let (mut set, permit) = changes.into_parts();
    let mut done = Vec::new();
    let Some(permit) = permit.filter(|_| !set.is_stopped()) else {
        set.end_rollout();
        return Ok(Execution { done, rest: set });
    };
    add_intent(&mut set, target).await;
    set.begin_rollout();
    journal.record_intent(&set).await?;
    for stage in set.stages() {
        if set.policy.strategy.stops_at_failure() && !set.is_stopped() {
            validate_estimates(&mut set, &stage, target, &*journal).await;
        }
        // An owner executes a plan as soon as it is made, while a command may have waited for a person.
        if !set.is_stopped() && (set.policy.strategy == Strategy::Kubectl || !done.is_empty()) {
            check_losses(&mut set, &stage, target).await;
        }
        if set.is_stopped() {
            break;
        }
        for group in set.by_kind(&stage) {
            if !set.is_stopped() {
                done.extend(write_all(&mut set, &group, target, &*journal, permit).await);
            }
        }
        if set.queue_behind(&stage) {
            break;
        }
    }
    set.end_rollout();
    Ok(Execution { done, rest: set })
}

/// Makes the changes at `positions` side by side, and enters in `set` what has come of each.
async fn write_all(
    set: &mut ChangeSet,
    positions: &[usize],
    target: &dyn Target,
    journal: &impl Journal,
    permit: Permit,
) -> Vec<Done> {
    let writer = Writer::new(target, journal, permit, set);
    let writes: Vec<_> =
        positions.iter().map(|&index| writer.write(&set.changes[index]).boxed()).collect();
    let results: Vec<_> = stream::iter(writes).buffered(CONCURRENCY).collect().await;
    let mut done = Vec::new();
    for (index, Attempt { change, record, is_written }) in positions.iter().copied().zip(results) {
        match record {
            Some(mut record) => {
                if is_written && !change.is_half_replaced() {
                    set.note_applied(&set.changes[index], &mut record);
                }
                set.inventory.insert(record);
            }
            None => set.inventory.remove(change.at()),
        }
        let planned = std::mem::replace(&mut set.changes[index], change);
        if is_written && planned.is_hook() {
            set.note_hook_written(index);
        }
        if is_written {
            let was_approved = planned.approval().is_some();
            let mut plan = planned.into_plan();
            // The record of what was done lists the deletion of a spent hook, and the first half of a replacement.
            let left = &set.changes[index];
            if (left.is_hook() && plan.action != Action::Run) || left.is_half_replaced() {
                plan.action = Action::Delete;
            }
            done.push(Done { was_approved, plan });
        }
    }
    done
}

/// Dry-runs the changes of `stage` that are estimated or were predicted in an earlier plan. That comes before any of its
/// writes, so that a refusal leaves the whole stage untouched.
async fn validate_estimates(
    set: &mut ChangeSet,
    stage: &[usize],
    target: &dyn Target,
    journal: &impl Journal,
) {
    let is_outdated =
        |it: &Change| !it.plan().validated || set.policy.predicted_earlier.contains(it.at());
    let estimated = stage.iter().copied().filter(|&index| is_outdated(&set.changes[index]));
    let check = |index: usize| {
        validate(target, journal, set, &set.changes[index]).map(move |it| (index, it)).boxed()
    };
    let checks: Vec<_> = estimated.map(check).collect();
    let mut checks = stream::iter(checks).buffer_unordered(CONCURRENCY);
    let mut results = Vec::new();
    while journal.check_may_go_on().is_ok()
        && results.last().is_none_or(|(_, result): &(_, Result<_, _>)| result.is_ok())
        && let Some(result) = checks.next().await
    {
        results.push(result);
    }
    drop(checks);
    for (index, result) in results {
        match result {
            Ok(change) => set.changes[index] = change,
            Err(failure) => set.changes[index].refuse(failure),
        }
    }
}

/// Enters each create in the inventory before it is sent, so that a crash leaves no target that the owner does not know of.
async fn add_intent(set: &mut ChangeSet, target: &dyn Target) {
    set.forget_failed_creates();
    for position in 0..set.changes.len() {
        let change = &mut set.changes[position];
        let Some(create) = change.step().filter(|step| change.is_due() && step.live.is_none())
        else {
            continue;
        };
        match target.before_create(&create.desired).await {
            Ok(memo) => set.note_creating(position, memo),
            Err(failure) => change.mark_unknown(failure),
        }
    }
}
