//! From an outcome to a status, and to Events. Nothing here does I/O.

mod conditions;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use chary_api::bundle::LAST_ROLLOUT_FAILED;
use chary_api::common::Mode;
use chary_api::status::{PendingPlan, Status};
use chary_apply::Done;
use chary_kinds::{Report, Stored, WholeStatus};
use chary_plan::render::truncate;
use chary_plan::{
    Action, Change, ChangeSet, Reason, ResourcePlan, Rollout, RolloutResult, RolloutStatus,
    Scrubber, Unhealthy,
};
use jiff::Timestamp;

use self::conditions::{OWN_CONDITIONS, PAUSED, Summary};
use super::outcome::Outcome;
use crate::runtime::{Event, MAX_NOTE_BYTES};

const MOST_EVENTS: usize = 25;

/// All that a status follows from.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub resource: &'a Stored,
    pub mode: Mode,
    /// Whether `mode` comes from `--observe-only`, and not from the spec.
    pub is_forced_to_observe: bool,
    pub outcome: &'a Outcome,
    pub report: &'a Report,
    pub scrubber: &'a Scrubber,
    pub now: Timestamp,
}

/// The status after a reconcile, and what keeps the resource from being Ready. `next` is `previous` with
/// the reconcile's own bookkeeping: the inventory, claims, outputs and approvals used.
pub(super) fn status(
    previous: &Status,
    mut next: WholeStatus,
    rollout: &mut Rollout,
    facts: Facts,
) -> (WholeStatus, Option<Unhealthy>) {
    let Facts { resource, outcome, report, .. } = facts;
    let common = &mut next.common;
    common.plan = pending_plan(previous, rollout, facts);
    store_approvals(rollout, common);
    let summary = Summary { facts, plan: common.plan.as_ref(), rejection: rollout.rejection() };
    let (obstacle, mut conditions) = (summary.obstacle(), summary.conditions(&previous.conditions));
    let is_planned =
        |it: &RolloutStatus| outcome.change_set().and_then(ChangeSet::begun_rollout) == Some(it);
    if let Some(rollout) = common
        .rollout
        .as_mut()
        .filter(|it| it.result == Some(RolloutResult::Failed) && is_planned(it))
    {
        let cause = summary.cause().map(|it| facts.scrubber.scrub(it.message()));
        rollout.message = cause.map(|it| truncate(&it, MAX_NOTE_BYTES)).or(rollout.message.take());
    }
    if matches!(outcome, Outcome::Suspended) {
        // The kind's own conditions stay, with their older generation, which says that they are not current.
        let of_the_kind =
            previous.conditions.iter().filter(|it| !OWN_CONDITIONS.contains(&&*it.type_));
        conditions.extend(of_the_kind.cloned());
    }
    common.conditions = conditions;
    common.observed_generation = Some(resource.generation);
    common.last_handled_reconcile =
        resource.reconcile.clone().or(previous.last_handled_reconcile.clone());
    if let Some(whole) =
        report.status.clone().and_then(|own| serde_json::from_value::<WholeStatus>(own).ok())
    {
        next.own = whole.own.into_iter().filter(|(_, value)| !value.is_null()).collect();
    }
    (next, obstacle)
}

fn pending_plan(previous: &Status, rollout: &mut Rollout, facts: Facts) -> Option<PendingPlan> {
    let rest = facts.outcome.change_set();
    let pending: Vec<_> = rest.iter().flat_map(|rest| rest.pending()).map(Change::plan).collect();
    if let Some(last) = &previous.plan {
        // An approved write may have landed unseen. Its plan stays in the status until the target can be read.
        if rollout.names(&last.id) && pending.is_empty() && !rest.is_some_and(ChangeSet::is_known) {
            return Some(last.clone());
        }
        rest.inspect(|rest| rollout.expire(&last.id, rest));
    }
    if pending.is_empty() {
        return None;
    }
    let (rest, id) = (rest?, rollout.id(rest?));
    let mut plan = PendingPlan {
        heading: rest.heading(),
        approvers_needed: rest
            .approvers_needed()
            .filter(|_| rest.awaits_approval())
            .map(|it| it.get().into()),
        approvers: rollout.approvers(&id),
        ..plan::status_plan(id, &pending)
    };
    for blocked in plan.resources.iter_mut().filter_map(|resource| resource.blocked.as_mut()) {
        blocked.message = facts.scrubber.scrub(&blocked.message);
    }
    Some(plan)
}

pub(super) fn store_approvals(rollout: &Rollout, status: &mut Status) {
    status.approvals_used = rollout.approvals_used();
    status.approved = rollout.run().cloned();
    status.rejection = rollout.rejection().cloned();
}

/// A warning, if `after` is stalled in a way that `before` was not.
pub(super) fn newly_stalled(before: &Status, after: &Status) -> Option<Event> {
    let stalled = after.condition("Stalled").filter(|stalled| stalled.reason != PAUSED)?;
    // The cause of a failed rollout changes with each restart of a Pod, so only the words ahead of it count.
    let gist = |message: &str| match stalled.reason == Reason::RolloutFailed.as_str() {
        true => message.split([':', '.']).next().unwrap_or_default().to_owned(),
        false => message.to_owned(),
    };
    let known = before
        .condition("Stalled")
        .filter(|it| it.reason == stalled.reason && gist(&it.message) == gist(&stalled.message));
    known.is_none().then(|| Event::warning(&stalled.reason, stalled.message.clone()))
}

/// A warning, if the last rollout has just failed while the next one waits.
pub(super) fn newly_failed(before: &Status, after: &Status) -> Option<Event> {
    let is_new = before.rollout.as_ref().is_some_and(|it| !it.is_failing());
    let failed = after.condition(LAST_ROLLOUT_FAILED).filter(|_| is_new)?;
    Some(Event::warning(&failed.reason, failed.message.clone()))
}

/// The Events that name each write, or one that counts them if they are many.
pub(super) fn written(done: &[Done]) -> Vec<Event> {
    if done.len() <= MOST_EVENTS {
        return done.chunk_by(are_listed_together).flat_map(events_of).collect();
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for Done { plan, .. } in done {
        let word =
            if plan.action == Action::Unchanged { "adopted" } else { plan.action.participle() };
        *counts.entry(word).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
    // A release with a reason keeps its own Event. After a deletion, that Event is all that is left to say why the
    // target stayed.
    let explained =
        done.iter().filter(|it| it.plan.action == Action::Release && !it.plan.warnings.is_empty());
    let explained = explained.take(MOST_EVENTS).map(|it| one_written(&it.plan));
    explained.chain([Event::normal("Applied", format!("Applied: {}", counts.join(", ")))]).collect()
}

/// Creates and deletes have no diff to show, so those that follow each other share an Event.
fn are_listed_together(one: &Done, next: &Done) -> bool {
    one.plan.action == next.plan.action
        && matches!(one.plan.action, Action::Create | Action::Delete)
}

fn events_of(alike: &[Done]) -> Vec<Event> {
    let names: Vec<_> = alike.iter().map(|it| it.plan.at.to_string()).collect();
    let reason =
        if alike.iter().any(|it| it.plan.action == Action::Create) { "Created" } else { "Deleted" };
    let note = format!("{reason} {}", names.join(", "));
    match alike.len() > 1 && note.len() <= MAX_NOTE_BYTES {
        true => vec![Event::normal(reason, note)],
        false => alike.iter().map(|done| one_written(&done.plan)).collect(),
    }
}

fn one_written(plan: &ResourcePlan) -> Event {
    let reason = match plan.action {
        Action::Create => return Event::normal("Created", format!("Created {}", plan.at)),
        Action::Delete => return Event::normal("Deleted", format!("Deleted {}", plan.at)),
        Action::Release => {
            let why = plan.warnings.first().and_then(|it| it.strip_prefix("it stays"));
            let note = format!("Released {}, which stays{}", plan.at, why.unwrap_or_default());
            return Event::normal("Released", note);
        }
        Action::Run => {
            let event = plan.hook.as_ref().map_or("", |hook| &hook.event);
            return Event::normal("HookStarted", format!("Started the {event} hook {}", plan.at));
        }
        Action::Replace => "Replaced",
        _ if plan.adopt => "Adopted",
        _ => "Updated",
    };
    let plans = if plan.changes.is_empty() { vec![] } else { vec![plan] };
    let remark = if plans.is_empty() { ", with no change to its content" } else { "" };
    let opening = format!("{reason} {}{remark}", plan.at);
    Event::normal(
        reason,
        plan::message(Some(&opening), &plans, &plan.warnings.join("\n"), MAX_NOTE_BYTES),
    )
}
