//! What has become of a recorded plan, and which records go. Nothing here does I/O.

use chary_api::record::{OpenRecord, State};
use chary_api::status::Status;
use chary_plan::{Change, ChangeSet, RolloutResult, RolloutStatus};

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
    // If an approved plan is gone although this reconcile wrote nothing, it was applied before a crash, unless the spec
    // has been edited since.
    let is_unedited =
        open.state == State::Approved && status.observed_generation == Some(open.generation);
    let is_unknown = !rest.is_known();
    // A retry is another rollout of what was approved.
    let is_its_rollout = |it: &&RolloutStatus| {
        let is_retry =
            status.observed_generation == Some(open.generation) && it.goal.instead_of.is_none();
        open.rollout.is_some_and(|number| it.number == number || (it.number > number && is_retry))
            && rest.begun_rollout().is_some()
    };
    let rollout = status.rollout.as_ref().filter(is_its_rollout);
    let has_succeeded = rollout.is_some_and(|it| it.result == Some(RolloutResult::Succeeded));
    let is_running = is_running
        || (rollout.is_some() && !has_succeeded)
        || rest.changes.iter().any(Change::is_half_replaced);
    match (open.state, failure) {
        (State::Pending, _) if is_unknown || is_pending => Next::Stay,
        (State::Pending, _) => Next::Close(State::Superseded),
        (State::Approved, Some((change, failure))) => {
            Next::Fail(format!("{}: {failure}", change.at()))
        }
        (State::Approved, None)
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
        (State::Failed, _) => Next::Close(State::Failed),
        _ => Next::Close(State::Superseded),
    }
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
