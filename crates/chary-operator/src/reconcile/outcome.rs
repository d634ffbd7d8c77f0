//! How far a reconcile got.

use chary_plan::{Change, ChangeSet, Failure, InventoryState, Unhealthy};

use super::{Observed, ObservedTarget, TargetState};

pub(super) enum Outcome {
    Suspended,
    /// The kind has no targets.
    Passive,
    /// It never got to its targets.
    Stopped(Failure),
    /// Another resource holds one of its claims.
    Lost(Failure),
    /// The same, but it has planned the release of what it has dropped and another waits for.
    HandingOver(Box<Targets>),
    /// It is being deleted, and cannot go yet.
    Terminating(Unhealthy),
    Targets(Box<Targets>),
}

pub(super) struct Targets {
    /// The plan after its execution.
    pub rest: ChangeSet,
    pub shortfall: Option<Unhealthy>,
    /// For an observer: the conflict that `Manage` would meet.
    pub foreseen: Option<String>,
}

impl Outcome {
    pub(super) fn change_set(&self) -> Option<&ChangeSet> {
        match self {
            Self::Targets(targets) | Self::HandingOver(targets) => Some(&targets.rest),
            _ => None,
        }
    }

    pub(super) fn has_lost(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::HandingOver(_))
    }

    pub(super) fn changes(&self) -> &[Change] {
        self.change_set().map_or(&[], |set| &set.changes)
    }

    /// What stopped it before its targets.
    pub(super) fn early_end(&self) -> Option<Unhealthy> {
        match self {
            Self::Stopped(failure) | Self::Lost(failure) => Some(failure.clone().into()),
            Self::Terminating(cause) => Some(cause.clone()),
            Self::HandingOver(targets) => targets.shortfall.clone(),
            Self::Suspended | Self::Passive | Self::Targets(_) => None,
        }
    }

    /// What the kind is told.
    pub(super) fn observed(&self) -> Observed<'_> {
        let target = |change: &Change| {
            let record = self.change_set().and_then(|set| set.inventory.get(change.at()));
            ObservedTarget {
                at: change.at().clone(),
                live: change.live.clone(),
                is_ours: record.is_some_and(|record| record.state != InventoryState::Creating),
                state: match change.problem() {
                    Some(problem) => TargetState::Unhealthy(problem),
                    None if change.hold.is_none() && !change.is_due() => TargetState::Matches,
                    None => TargetState::Differs,
                },
            }
        };
        Observed {
            rest: self.change_set().filter(|_| !self.has_lost()),
            early_end: self.early_end(),
            is_loser: self.has_lost(),
            targets: self.changes().iter().filter(|it| !it.is_prune()).map(target).collect(),
        }
    }
}
