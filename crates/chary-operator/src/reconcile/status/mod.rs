//! From an outcome to a status, and to Events. Nothing here does I/O.

mod conditions;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use chary_api::common::Mode;
use chary_api::status::{PendingPlan, Status};
use chary_apply::Done;
use chary_plan::{Action, Fingerprinter, Hold, IdScope, ResourcePlan, Scrubber, Unhealthy};
use jiff::Timestamp;

use self::conditions::{OWN_CONDITIONS, PAUSED, Summary};
use super::Report;
use super::outcome::Outcome;
use crate::runtime::{Event, MAX_NOTE_BYTES, Stored, WholeStatus};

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
    pub key: &'a Fingerprinter,
    pub scrubber: &'a Scrubber,
    pub now: Timestamp,
}

/// The status after a reconcile, and what keeps the resource from being Ready. `next` is `previous` with
/// the reconcile's own bookkeeping: the inventory, claims, outputs and approvals used.
pub(super) fn status(
    previous: &Status,
    mut next: WholeStatus,
    facts: Facts,
) -> (WholeStatus, Option<Unhealthy>) {
    let Facts { resource, outcome, report, .. } = facts;
    let common = &mut next.common;
    common.plan = pending_plan(previous, common, facts);
    let summary = Summary { facts, plan_id: common.plan.as_ref().map_or("", |plan| &plan.id) };
    let (obstacle, mut conditions) = (summary.obstacle(), summary.conditions(&previous.conditions));
    if matches!(outcome, Outcome::Suspended) {
        // They keep their older generation, which says that they are not current.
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

fn pending_plan(previous: &Status, next: &mut Status, facts: Facts) -> Option<PendingPlan> {
    let Facts { resource, outcome, key, scrubber, .. } = facts;
    let id = |status: &Status| {
        let approvals_used = status.approvals_used.unwrap_or_default();
        outcome
            .change_set()
            .map(|set| set.id(IdScope { key, owner: &resource.uid, approvals_used }))
    };
    let pending = outcome.changes().iter().filter(|change| change.is_pending());
    let pending: Vec<_> = pending.map(|change| &change.plan).collect();
    let is_unknown =
        |hold: &Option<Hold>| matches!(hold, Some(Hold::Unknown(_) | Hold::Waiting(_)));
    let is_known =
        outcome.change_set().is_some() && !outcome.changes().iter().any(|it| is_unknown(&it.hold));
    // An approval is spent once its plan is no longer pending, however that came about: a crash right
    // after the write must not leave it valid for the same drift later.
    match previous.plan.as_ref().filter(|last| resource.approval.as_ref() == Some(&last.id)) {
        // Its write may have landed unseen, so it stays on record until a look tells.
        Some(approved) if !is_known && pending.is_empty() => return Some(approved.clone()),
        Some(approved) if is_known && id(next).as_ref() != Some(&approved.id) => {
            spend_approval(previous, next)
        }
        _ => {}
    }
    if pending.is_empty() {
        return None;
    }
    let mut plan = plan::status_plan(id(next)?, &pending);
    for blocked in plan.resources.iter_mut().filter_map(|resource| resource.blocked.as_mut()) {
        blocked.message = scrubber.scrub(&blocked.message);
    }
    Some(plan)
}

/// Changes every plan id from now on. It counts once a reconcile.
pub(super) fn spend_approval(previous: &Status, next: &mut Status) {
    next.approvals_used = Some(previous.approvals_used.unwrap_or_default() + 1);
}

/// A warning, if `after` is stalled in a way that `before` was not.
pub(super) fn newly_stalled(before: &Status, after: &Status) -> Option<Event> {
    let stalled = after.condition("Stalled").filter(|stalled| stalled.reason != PAUSED)?;
    let known = before
        .condition("Stalled")
        .filter(|it| (&it.reason, &it.message) == (&stalled.reason, &stalled.message));
    known.is_none().then(|| Event::warning(&stalled.reason, stalled.message.clone()))
}

/// An Event for each write, or one for all if they are many.
pub(super) fn written(done: &[Done]) -> Vec<Event> {
    if done.len() <= MOST_EVENTS {
        return done.iter().map(|done| one_written(&done.plan)).collect();
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for Done { plan, .. } in done {
        let word =
            if plan.action == Action::Unchanged { "adopted" } else { plan.action.participle() };
        *counts.entry(word).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
    // After a deletion, nothing else is left to say why something stayed.
    let explained =
        done.iter().filter(|it| it.plan.action == Action::Release && !it.plan.warnings.is_empty());
    let explained = explained.take(MOST_EVENTS).map(|it| one_written(&it.plan));
    explained.chain([Event::normal("Applied", format!("Applied: {}", counts.join(", ")))]).collect()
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
