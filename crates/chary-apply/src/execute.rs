//! Carrying a plan out: exactly the steps that were shown, stage by stage.

use chary_plan::{
    Approved, Change, ChangeSet, FieldPolicy, Hold, InventoryState, OnFailure, Reason, Record,
    ResourcePlan, Target, Write,
};
use futures::{FutureExt, StreamExt, stream};

use crate::recheck::validate;
use crate::survey::check_losses;
use crate::write::{Attempt, Writer};
use crate::{CONCURRENCY, Journal};

#[derive(Default)]
pub struct Outcome {
    /// The writes that were made.
    pub done: Vec<Done>,
    /// The plan as it stands now. What is left of it has a hold, or is still due after a stop.
    pub rest: ChangeSet,
}

pub struct Done {
    pub plan: ResourcePlan,
    /// Whether it took an approval.
    pub was_approved: bool,
}

impl Outcome {
    /// Whether a target was no longer what was planned against.
    pub fn is_stale(&self) -> bool {
        let is_stale =
            |hold: &Hold| matches!(hold, Hold::Unknown(it) if it.reason == Reason::Stale);
        self.rest.changes.iter().filter_map(|change| change.hold.as_ref()).any(is_stale)
    }
}

/// Makes the changes that are due. Only the journal can make this fail, and then nothing was written.
pub async fn execute<J: Journal>(
    changes: Approved,
    target: &dyn Target,
    journal: &mut J,
) -> Result<Outcome, J::Error> {
    let (mut set, permit) = changes.into_parts();
    if set.changes.iter().any(Change::is_due) && !set.is_stopped() {
        add_intent(&mut set, target).await;
        journal.record_intent(&set.inventory).await?;
    }
    let mut done = Vec::new();
    for mut stage in set.stages() {
        if set.policy.on_failure == OnFailure::Stop && !set.is_stopped() {
            validate_estimates(&mut set, &stage, target, &*journal).await;
        }
        // An owner executes a plan as soon as it is made, while a command may have waited for a person.
        if !set.is_stopped() && (set.policy.fields == FieldPolicy::Kubectl || !done.is_empty()) {
            check_losses(&mut set, &stage, target).await;
        }
        if set.is_stopped() {
            break;
        }
        stage.retain(|&index| set.changes[index].is_due());
        let writer = Writer::new(target, &*journal, permit, &set);
        let writes: Vec<_> =
            stage.iter().map(|&index| writer.write(&set.changes[index]).boxed()).collect();
        let results: Vec<_> = stream::iter(writes).buffered(CONCURRENCY).collect().await;
        for (index, Attempt { change, record, is_written }) in stage.iter().copied().zip(results) {
            match record {
                Some(record) => set.inventory.insert(record),
                None => set.inventory.remove(change.at()),
            }
            let Change { plan, approval, .. } = std::mem::replace(&mut set.changes[index], change);
            done.extend(is_written.then_some(Done { plan, was_approved: approval.is_some() }));
        }
        if set.queue_behind(&stage) {
            break;
        }
    }
    Ok(Outcome { done, rest: set })
}

/// Before any write of `stage`, so that a refusal finds all of it untouched.
async fn validate_estimates(
    set: &mut ChangeSet,
    stage: &[usize],
    target: &dyn Target,
    journal: &impl Journal,
) {
    let estimated = stage.iter().copied().filter(|&index| !set.changes[index].plan.validated);
    let check = |index: usize| {
        validate(target, journal, set, &set.changes[index]).map(move |it| (index, it)).boxed()
    };
    let checks: Vec<_> = estimated.map(check).collect();
    let (mut checks, mut results) =
        (stream::iter(checks).buffer_unordered(CONCURRENCY), Vec::new());
    while journal.may_write().is_ok()
        && results.last().is_none_or(|(_, result): &(_, Result<_, _>)| result.is_ok())
        && let Some(result) = checks.next().await
    {
        results.push(result);
    }
    drop(checks);
    for (index, result) in results {
        match result {
            Ok(change) => set.changes[index] = change,
            Err(failure) => set.changes[index].hold = Some(Hold::Blocked(failure)),
        }
    }
}

/// Enters each create in the inventory, so that a crash at any point strands nothing.
async fn add_intent(set: &mut ChangeSet, target: &dyn Target) {
    for change in set.changes.iter_mut().filter(|change| change.is_due()) {
        let Some(Write::Apply(step)) = &mut change.write else { continue };
        let at = step.desired.at.clone();
        if step.live.is_none() {
            match target.before_create(&step.desired).await {
                Ok(memo) => {
                    let (state, place) = (InventoryState::Creating, set.place.clone());
                    let record = Record { at, id: None, state, place, memo };
                    set.inventory.insert(step.record.insert(record).clone());
                }
                Err(failure) => change.hold = Some(Hold::Unknown(failure)),
            }
        } else if change.plan.adopt
            && step.record.take_if(|record| record.state == InventoryState::Creating).is_some()
        {
            // Otherwise a stranger's target would pass for the one that we were creating.
            set.inventory.remove(&at);
        }
    }
}
