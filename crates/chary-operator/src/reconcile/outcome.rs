//! What came of the steps of a reconcile.

use std::time::Duration;

use chary_api::status::Successor;
use chary_kinds::{PlanResult, TargetResult, TargetState};
use chary_plan::{Change, ChangeSet, Failure, InventoryState, Mode, Unhealthy};

/// What the steps of a reconcile hand to its status.
pub(super) struct Ended {
    pub outcome: Outcome,
    /// The next `status.claims`. `None` leaves that field as it is.
    pub claims: Option<Vec<String>>,
    /// The next `status.successors`. A reconcile that could not ask leaves none, so that a preview shows a delete
    /// and never promises a release that may no longer hold.
    pub successors: Vec<Successor>,
    /// The next `status.verified`.
    pub verified: Vec<String>,
    /// Reconcile again after this long, if that is sooner than the interval.
    pub recheck: Option<Duration>,
}

impl From<Outcome> for Ended {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, claims: None, successors: Vec::new(), verified: Vec::new(), recheck: None }
    }
}

/// How far a reconcile got.
pub(super) enum Outcome {
    Suspended,
    /// The kind has no targets.
    Passive,
    /// The kind could not connect, or could not say what it desires.
    Stopped(Failure),
    /// Another resource holds one of this resource's claims.
    Lost(Failure),
    /// A claim is lost too, but the resource has planned to release the targets that it dropped and another waits for.
    HandingOver(Box<Targets>),
    /// The resource is being deleted, and cannot go yet.
    Terminating(Unhealthy),
    /// The resource is being deleted, and an ApprovalPolicy makes the plan of that wait.
    DeletionWaits(Box<Targets>),
    Targets(Box<Targets>),
}

/// The result of a reconcile that got as far as planning its targets.
pub(super) struct Targets {
    /// The whole plan, with each change in the state that the execution left it in.
    pub rest: ChangeSet,
    /// Why the plan has fewer targets than the spec asks for.
    pub incomplete: Option<Unhealthy>,
    /// For an observer: the conflict that `Manage` would meet.
    pub foreseen_conflict: Option<String>,
}

impl Outcome {
    pub(super) fn change_set(&self) -> Option<&ChangeSet> {
        match self {
            Self::Targets(targets) | Self::HandingOver(targets) | Self::DeletionWaits(targets) => {
                Some(&targets.rest)
            }
            _ => None,
        }
    }

    /// Shows the plan of the resource's outputs, which waits for approval, unless that of its targets comes first.
    pub(super) fn add_outputs(&mut self, mut outputs: ChangeSet) {
        if let Self::Targets(targets) = self
            && targets.rest.changes.iter().all(|it| it.approval().is_none())
        {
            // The plan's id covers the place.
            targets.rest.place = outputs.place;
            targets.rest.changes.append(&mut outputs.changes);
        }
    }

    pub(super) fn has_lost(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::HandingOver(_))
    }

    pub(super) fn changes(&self) -> &[Change] {
        self.change_set().map_or(&[], |set| &set.changes)
    }

    /// What stopped the reconcile before its targets.
    pub(super) fn early_end(&self) -> Option<Unhealthy> {
        match self {
            Self::Stopped(failure) | Self::Lost(failure) => Some(failure.clone().into()),
            Self::Terminating(cause) => Some(cause.clone()),
            Self::HandingOver(targets) => targets.incomplete.clone(),
            Self::Suspended | Self::Passive | Self::Targets(_) | Self::DeletionWaits(_) => None,
        }
    }

    /// What the kind is told.
    pub(super) fn for_kind(&self, mode: Mode) -> PlanResult<'_> {
        let target = |change: &Change| {
            let record = self.change_set().and_then(|set| set.inventory.get(change.at()));
            let is_ours = record.is_some_and(|record| record.state != InventoryState::Creating);
            TargetResult {
                at: change.at().clone(),
                live: change.live().cloned(),
                is_ours,
                is_reported: is_ours || mode == Mode::Observe,
                state: match change.problem() {
                    Some(problem) => TargetState::Unhealthy(problem),
                    None if change.is_in_sync() => TargetState::Matches,
                    None => TargetState::Differs,
                },
            }
        };
        PlanResult {
            rest: self.change_set().filter(|_| !self.has_lost()),
            early_end: self.early_end(),
            has_lost_claim: self.has_lost(),
            targets: self.changes().iter().filter(|it| !it.is_prune()).map(target).collect(),
        }
    }
}
