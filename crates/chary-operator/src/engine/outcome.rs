//! How a pass ended, for each target and as a whole.

use chary_plan::{Failure, Live, ResourcePlan};

use super::decide::Need;
use super::{Seen, Sighting, TargetState};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum State {
    Matches,
    /// The mode forbids the write.
    Restricted,
    AwaitsApproval,
    /// The target refuses it, in a dry run or for real.
    Refused(Failure),
    /// It was written, and differs all the same or could not be looked at again.
    Unsettled(Failure),
    Unread(Failure),
}

pub(super) struct TargetOutcome {
    pub(super) plan: ResourcePlan,
    pub(super) need: Need,
    /// Why it must be approved, whether or not the mode lets it come to that.
    pub(super) hold: Option<String>,
    pub(super) live: Option<Live>,
    pub(super) state: State,
}

impl TargetOutcome {
    pub(super) fn failure(&self) -> Option<&Failure> {
        match &self.state {
            State::Refused(failure) | State::Unsettled(failure) | State::Unread(failure) => {
                Some(failure)
            }
            State::Matches | State::Restricted | State::AwaitsApproval => None,
        }
    }

    /// Whether it belongs in `status.plan`.
    pub(super) fn is_pending(&self) -> bool {
        !matches!(self.state, State::Matches | State::Unread(_))
    }
}

pub(super) enum Outcome {
    Suspended,
    /// The kind has no targets.
    Passive,
    /// It never got to its targets.
    Stopped(Failure),
    Lost(Failure),
    /// It is being deleted, and cannot go yet.
    Lingering(Failure),
    Targets(Targets),
}

#[derive(Default)]
pub(super) struct Targets {
    pub(super) all: Vec<TargetOutcome>,
    pub(super) shortfall: Option<Failure>,
    /// For an observer: the conflict that `Manage` would meet.
    pub(super) foreseen: Option<String>,
}

impl Outcome {
    pub(super) fn targets(&self) -> &[TargetOutcome] {
        match self {
            Self::Targets(targets) => &targets.all,
            _ => &[],
        }
    }

    /// What the kind is told.
    pub(super) fn seen(&self, is_ours: impl Fn(&TargetOutcome) -> bool) -> Seen {
        let sighting = |target: &TargetOutcome| Sighting {
            at: target.plan.at.clone(),
            live: target.live.clone(),
            is_ours: is_ours(target),
            state: match target.failure() {
                Some(failure) => TargetState::Failed(failure.clone()),
                None if target.state == State::Matches => TargetState::Matches,
                None => TargetState::Differs,
            },
        };
        Seen {
            failure: match self {
                Self::Stopped(failure) | Self::Lost(failure) | Self::Lingering(failure) => {
                    Some(failure.clone())
                }
                Self::Suspended | Self::Passive | Self::Targets(_) => None,
            },
            is_loser: matches!(self, Self::Lost(_)),
            targets: self
                .targets()
                .iter()
                .filter(|target| target.need != Need::Prune)
                .map(sighting)
                .collect(),
        }
    }
}
