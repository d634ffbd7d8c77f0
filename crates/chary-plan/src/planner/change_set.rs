//! A plan as a value: it can be shown, compared by its id, approved and executed.

use std::collections::BTreeMap;

use super::{Mode, OnFailure, Policy, Settled, Stage, application, observation};
use crate::kubernetes::{self, PreviousOwner};
use crate::{
    Action, Failure, Fingerprinter, Health, Inventory, Live, Loss, Reason, Record, Ref,
    ResourcePlan, Step, Unhealthy,
};

#[derive(Clone, Default)]
pub struct ChangeSet {
    /// The cluster or gateway.
    pub place: Option<String>,
    /// One for each desired target, in their order, and then the deletes.
    pub changes: Vec<Change>,
    /// The inventory, put right by what was observed.
    pub inventory: Inventory,
    pub policy: Policy,
}

/// What it takes for one target to be as desired, which may be nothing.
#[derive(Clone)]
pub struct Change {
    /// What a person is shown.
    pub plan: ResourcePlan,
    pub stage: Stage,
    pub live: Option<Live>,
    /// Why it must be approved, whether or not the mode lets it come to that.
    pub approval: Option<String>,
    /// Why it is not written, although it may differ.
    pub hold: Option<Hold>,
    pub write: Option<Write>,
    /// In place of `live`, for a target that is not kept whole, or a Job that has run and removed itself.
    pub settled: Option<Settled>,
}

#[derive(Clone)]
pub enum Write {
    Apply(Box<Step>),
    Delete(Record),
    Release,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    Mode(Mode),
    Approval,
    /// Another writer keeps undoing the repair.
    Backoff,
    /// The target refuses it, in a dry run or for real.
    Blocked(Failure),
    /// The target would refuse it, but the mode does not let it come to that.
    WouldBeRefused(Failure),
    /// The target could not be read, or did not answer the write.
    Unknown(Failure),
    /// This earlier target is not ours yet.
    Waiting(Ref),
    /// An earlier wave is not healthy yet, or a prune waits for the rest.
    Queued(Unhealthy),
    /// It was written, and still differs or has not gone yet.
    Unsettled(Unhealthy),
}

/// What an id covers besides the plan, so that an approval works for one resource, and once.
#[derive(Clone, Copy)]
pub struct IdScope<'a> {
    /// The id covers secrets too, so it is keyed.
    pub key: &'a Fingerprinter,
    pub owner: &'a str,
    pub approvals_used: i64,
}

impl Change {
    pub fn at(&self) -> &Ref {
        &self.plan.at
    }

    /// Whether the target is no longer desired.
    pub fn is_prune(&self) -> bool {
        matches!(self.plan.action, Action::Delete | Action::Release)
    }

    pub fn manifest_digest(&self) -> Option<String> {
        if let Some(Write::Apply(step)) = &self.write {
            Some(crate::manifest_digest(&step.desired))
        } else {
            None
        }
    }

    /// Of the target as it is.
    pub fn health(&self) -> Health {
        match (&self.live, &self.settled) {
            (Some(live), _) => observation::health(live),
            (None, Some(settled)) => settled.health.clone(),
            (None, None) => Err(Unhealthy::progressing("it does not exist yet")),
        }
    }

    pub fn previous_owner(&self) -> Option<PreviousOwner> {
        self.live.as_ref().map(Settled::of).or_else(|| self.settled.clone())?.previous_owner
    }

    /// Whether an executor would write it.
    pub fn is_due(&self) -> bool {
        self.write.is_some() && self.hold.is_none()
    }

    /// Whether the target is known to differ, and so belongs in the plan that a person sees.
    pub fn is_pending(&self) -> bool {
        match self.hold {
            None => self.is_due() && (self.plan.action != Action::Unchanged || self.plan.adopt),
            Some(Hold::Unknown(_) | Hold::Waiting(_)) => false,
            Some(_) => true,
        }
    }

    /// Why it could not be planned or written.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.hold {
            Some(Hold::Blocked(failure) | Hold::Unknown(failure)) => Some(failure),
            _ => None,
        }
    }

    /// What has gone wrong, as opposed to what the policy holds back.
    pub fn problem(&self) -> Option<Unhealthy> {
        match self.hold.as_ref()? {
            Hold::Mode(_) | Hold::WouldBeRefused(_) | Hold::Approval => None,
            Hold::Backoff => Some(self.contested().into()),
            Hold::Blocked(failure) | Hold::Unknown(failure) => Some(failure.clone().into()),
            Hold::Waiting(earlier) => {
                let message = format!("{} waits for {earlier}", self.at());
                Some(Failure::new(Reason::DependencyNotReady, message).into())
            }
            Hold::Queued(cause) | Hold::Unsettled(cause) => Some(cause.clone()),
        }
    }

    fn contested(&self) -> Failure {
        let is_ours = |owner: &&String| owner.starts_with("chary/");
        let rival = self
            .plan
            .changes
            .iter()
            .find_map(|change| Some((change.owners.iter().min_by_key(is_ours)?, &change.path)));
        let (who, way_out) = match rival {
            Some((rival, path)) => (
                format!("{rival} keeps changing {path} of"),
                "stop that writer, or leave the field to it",
            ),
            None => ("something keeps changing".into(), "find that writer in the audit log"),
        };
        let message = format!("{who} {}, so repairs are backing off; {way_out}", self.at());
        Failure::new(Reason::Conflict, message)
    }
}

impl ChangeSet {
    pub fn pending(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.is_pending())
    }

    /// Whether a failure forbids any further write.
    pub fn is_stopped(&self) -> bool {
        self.policy.on_failure == OnFailure::Stop
            && self.changes.iter().any(|change| change.failure().is_some())
    }

    /// Takes the deletes out, as a plan of their own, for a caller that waits before it prunes.
    #[must_use]
    pub fn split_off_deletes(&mut self) -> Self {
        let changes = self.changes.extract_if(.., |change| change.is_prune()).collect();
        let (place, inventory) = (self.place.clone(), self.inventory.clone());
        Self { place, changes, inventory, policy: self.policy.clone() }
    }

    /// The positions in `changes` of what is due, stage by stage.
    pub fn stages(&self) -> Vec<Vec<usize>> {
        let (mut applies, mut deletes) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let mut releases = Vec::new();
        for (index, change) in self.changes.iter().enumerate().filter(|(_, it)| it.is_due()) {
            match change.plan.action {
                // A custom resource goes while the controller that its finalizer waits for still runs.
                Action::Delete => {
                    deletes.entry((change.stage, kubernetes::is_custom(change.at()))).or_default()
                }
                // Last, since its record is what spares the Namespace around it.
                Action::Release => &mut releases,
                _ => applies.entry(change.stage).or_default(),
            }
            .push(index);
        }
        let releases = Some(releases).filter(|it| !it.is_empty());
        applies.into_values().chain(deletes.into_values().rev()).chain(releases).collect()
    }

    /// Where the changes are one whole, holds the prunes that are left if a delete of `stage` has not gone yet.
    pub fn queue_behind(&mut self, stage: &[usize]) -> bool {
        let mut changes = stage.iter().filter_map(|index| self.changes.get(*index));
        let going = changes.find(|it| it.is_prune() && matches!(it.hold, Some(Hold::Unsettled(_))));
        let Some(cause) = going.and_then(Change::problem) else { return false };
        let deletes_more =
            self.changes.iter().any(|it| it.is_due() && it.plan.action == Action::Delete);
        if !deletes_more || self.policy.on_failure == OnFailure::Continue {
            return false;
        }
        let left = self.changes.iter_mut().filter(|it| it.is_due());
        left.for_each(|it| it.hold = Some(Hold::Queued(cause.clone())));
        true
    }

    /// Lifts the holds of [`queue_behind`](Self::queue_behind), once the deletes that were sent have finished.
    /// True if there were any.
    pub fn dequeue(&mut self) -> bool {
        let mut was_queued = false;
        for change in &mut self.changes {
            match change.hold {
                Some(Hold::Queued(_)) => was_queued = true,
                Some(Hold::Unsettled(_)) => (change.live, change.write) = (None, None),
                _ => continue,
            }
            change.hold = None;
        }
        was_queued
    }

    /// Covers the place, each pending target, its changes and what goes with it. Where some need approval and others do
    /// not, it covers only the first, and so holds still while the others are written.
    pub fn id(&self, scope: IdScope) -> String {
        let needs_approval = self.pending().any(|change| change.approval.is_some());
        let mut covered: Vec<_> =
            self.pending().filter(|it| it.approval.is_some() || !needs_approval).collect();
        covered.sort_by_key(|change| change.at());
        let heading = serde_json::json!([scope.owner, scope.approvals_used, self.place]);
        let mut parts = vec![heading.to_string().into_bytes()];
        for Change { plan, live, .. } in covered {
            let id = live.as_ref().map(|live| &live.id);
            parts
                .push(serde_json::json!([plan.at, id, plan.action, plan.adopt]).to_string().into());
            parts.extend(plan.digests().map(<[u8]>::to_vec));
            parts.extend(Loss::ids(plan.loss.as_ref()).iter().map(|id| id.clone().into_bytes()));
        }
        scope.key.of(parts)
    }

    /// Lets through what waits for approval, if `id` names this very plan.
    pub fn approve(self, id: &str, scope: IdScope) -> Approved {
        if id.trim() == self.id(scope) { self.lifted() } else { self.unattended() }
    }

    pub(super) fn lifted(mut self) -> Approved {
        for change in &mut self.changes {
            change.hold.take_if(|hold| *hold == Hold::Approval);
        }
        self.unattended()
    }

    /// Lets through only what needs no approval.
    pub fn unattended(mut self) -> Approved {
        if self.policy.is_application() {
            application::queue(&mut self.changes);
        }
        Approved(self)
    }

    pub fn awaits_approval(&self) -> bool {
        self.changes.iter().any(|change| change.hold == Some(Hold::Approval))
    }
}

/// A plan whose question of approval is settled: what has no hold may be written.
pub struct Approved(ChangeSet);

impl Approved {
    pub fn into_parts(self) -> (ChangeSet, Permit) {
        (self.0, Permit(()))
    }
}

/// What a [`Target`](crate::Target) asks for before it writes. Holding a target is not enough:
///
/// ```compile_fail
/// let permit = chary_plan::Permit(());
/// ```
#[derive(Clone, Copy)]
pub struct Permit(());
