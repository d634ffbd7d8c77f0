//! What has become of a recorded plan, and which records go. Nothing here does I/O.

use chary_api::record::{OpenRecord, State};
use chary_api::status::Status;
use chary_plan::{Change, ChangeSet, Goal, Hold, Mode, RolloutResult, RolloutStatus, Strategy};

/// So many records of superseded plans are kept. They have a limit of their own, so that they cannot push out the
/// records of approved plans.
const SUPERSEDED_KEPT: usize = 5;
const OTHERS_KEPT: usize = 50;

/// What is to happen to the open PlanRecord.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    Stay,
    /// The record is marked as failed, with this message. It stays open, since the plan is tried again.
    Fail(String),
    Close(State),
}

/// What becomes of the `open` record. `rest` is the plan after a reconcile, and `status` follows from it. `has_written`
/// tells that the reconcile made an approved write.
pub(super) fn next(
    open: &OpenRecord,
    rest: &ChangeSet,
    status: &Status,
    has_written: bool,
) -> Next {
    let is_pending = status.plan.as_ref().is_some_and(|plan| plan.id == open.id);
    let is_running = is_pending || status.approved.as_ref().is_some_and(|run| run.id == open.id);
    let failure = rest.changes.iter().find_map(|it| match it.state() {
        chary_plan::State::Refused { failure, .. } => Some((it, failure)),
        _ => None,
    });
    let is_under_way = matches!(open.state, State::Approved | State::Applying);
    // A source brings a new revision without an edit.
    let is_same_request = status.observed_generation == Some(open.generation)
        && open.revision.is_none_or(|it| Some(it) == rest.provenance.revision);
    // If an approved plan is gone although this reconcile wrote nothing, it was applied before a crash, unless the spec
    // has been edited since.
    let is_unedited = is_under_way && is_same_request;
    let is_unknown = !rest.is_known();
    // A retry is another rollout of what was approved.
    let is_its_rollout = |it: &&RolloutStatus| {
        let is_retry = is_same_request && it.goal.instead_of.is_none();
        open.rollout.is_some_and(|number| it.number == number || (it.number > number && is_retry))
            && rest.begun_rollout().is_some()
    };
    let rollout = status.rollout.as_ref().filter(is_its_rollout);
    let has_succeeded = rollout.is_some_and(|it| it.result == Some(RolloutResult::Succeeded));
    let is_running = is_running
        || (rollout.is_some() && !has_succeeded)
        || rest.changes.iter().any(Change::is_half_replaced);
    match (open.state, failure) {
        (State::Pending | State::Rejected, _) if is_unknown || is_pending => Next::Stay,
        (State::Pending | State::Rejected, _) => Next::Close(when_displaced(open.state)),
        (State::Approved | State::Applying, Some((change, failure))) => {
            Next::Fail(format!("{}: {failure}", change.at()))
        }
        (State::Approved | State::Applying, None)
            if let Some(message) = rollout.and_then(|it| it.message.clone()) =>
        {
            Next::Fail(message)
        }
        _ if is_unknown || is_running => Next::Stay,
        _ if (has_written || is_unedited || has_succeeded)
            && !rest.changes.iter().any(Change::is_left) =>
        {
            Next::Close(State::Applied)
        }
        _ => Next::Close(when_displaced(open.state)),
    }
}

/// The last state of a record in `state` whose plan gives way to another.
pub(super) fn when_displaced(state: State) -> State {
    if matches!(state, State::Failed | State::Rejected) { state } else { State::Superseded }
}

/// Whether `changes` begins a Bundle's rollout without approval, and `status` has no record of that yet.
pub(super) fn is_unrecorded_rollout(changes: &ChangeSet, status: &Status, generation: i64) -> bool {
    let open = status.record.as_ref().filter(|open| open.state.has_begun());
    let is_new = match &changes.rollout {
        _ if changes.policy.goal == Goal::Deletion => {
            open.is_none_or(|open| open.generation != generation)
        }
        // A rollout that is applied before it has begun was another tool's, or an earlier release's.
        Some(rollout) if rollout.is_applied() && changes.pending().next().is_none() => false,
        Some(rollout) => {
            status
                .rollout
                .as_ref()
                .is_none_or(|last| last.number != rollout.number || !last.has_begun())
                && open.is_none_or(|open| {
                    open.rollout != Some(rollout.number)
                        || open.state == State::Applying && open.generation != generation
                })
        }
        None => false,
    };
    let is_held = |it: &Change| {
        matches!(it.hold(), Some(Hold::Approval | Hold::Mode(_) | Hold::WouldBeRefused(_)))
    };
    is_new
        && changes.policy.strategy == Strategy::Application
        && changes.policy.mode != Mode::Observe
        && !changes.is_stopped()
        && (changes.changes.iter().any(Change::is_due) || !changes.changes.iter().any(is_held))
        && !changes.awaits_approval()
}

/// Whether the resource may have too many records once `closed` is among them.
pub(super) fn may_be_surplus(closed: &OpenRecord) -> bool {
    !closed.state.has_begun() || closed.rollout.is_none_or(|number| number > OTHERS_KEPT as i64)
}

/// The ids of the plans whose records are deleted. `all` has each plan's id and state, the newest first.
pub(super) fn surplus<'a>(all: &[(&'a str, &str)]) -> Vec<&'a str> {
    let (superseded, others): (Vec<_>, Vec<_>) =
        all.iter().partition(|(_, state)| *state == "Superseded");
    let old =
        superseded.into_iter().skip(SUPERSEDED_KEPT).chain(others.into_iter().skip(OTHERS_KEPT));
    old.map(|(id, _): (&str, &str)| id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn superseded_plans_push_no_approved_one_out() {
        let all = [
            vec![("new", "Superseded"); 5],
            vec![("old", "Superseded"); 99],
            vec![("kept", "Applied"); 50],
        ];
        assert_eq!(
            surplus(&[&all.concat()[..], &[("oldest", "Failed")]].concat()),
            [vec!["old"; 99], vec!["oldest"]].concat()
        );
    }
}
