//! A plan as a value: it can be shown, approved and executed.

use std::collections::BTreeMap;

use super::stage::kind_rank;
use super::{Change, Hold, Operation, Policy, Provenance, RolloutStatus, Strategy};
use crate::{Action, Inventory, InventoryState, Memo, Record, kubernetes};

/// The changes for all of one owner's targets, with the inventory and the policy that they were planned from.
#[derive(Clone, Default)]
pub struct ChangeSet {
    /// The name of the cluster or gateway that the targets are in.
    pub place: Option<String>,
    /// One change for each desired target, in their order, then the hooks in theirs, and then the prunes.
    pub changes: Vec<Change>,
    /// The owner's inventory, corrected by what was observed.
    pub inventory: Inventory,
    pub policy: Policy,
    /// For a Bundle: the rollout that the changes belong to.
    pub rollout: Option<RolloutStatus>,
    /// The rollout before that, while `rollout` has not begun.
    pub last_rollout: Option<RolloutStatus>,
    /// For a Bundle: why its changes wait for approval.
    pub approval_cause: Option<String>,
    pub provenance: Provenance,
}

impl ChangeSet {
    pub fn pending(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.is_pending())
    }

    pub fn awaits_approval(&self) -> bool {
        self.changes.iter().any(Change::awaits_approval)
    }

    /// Whether it is known of every target if it differs.
    pub fn is_known(&self) -> bool {
        !self.changes.iter().any(Change::is_unknown)
    }

    /// Whether a failure forbids any further write.
    pub fn is_stopped(&self) -> bool {
        self.policy.strategy.stops_at_failure()
            && self.changes.iter().any(|change| change.failure().is_some())
    }

    /// Takes the prunes out, as a plan of their own, for a caller that waits for health before it prunes.
    #[must_use]
    pub fn split_off_deletes(&mut self) -> Self {
        let changes = self.changes.extract_if(.., |change| change.is_prune()).collect();
        let (place, inventory) = (self.place.clone(), self.inventory.clone());
        Self { place, changes, inventory, policy: self.policy.clone(), ..Self::default() }
    }

    /// The positions in `changes` of the changes that are due, stage by stage.
    pub fn stages(&self) -> Vec<Vec<usize>> {
        let mut applies = BTreeMap::<_, Vec<_>>::new();
        let mut deletes = BTreeMap::<_, Vec<_>>::new();
        let mut releases = Vec::new();
        for (index, change) in self.changes.iter().enumerate().filter(|(_, it)| it.is_due()) {
            match change.plan.action {
                // A custom resource is deleted while the controller that removes its finalizer still runs.
                Action::Delete => {
                    deletes.entry((change.stage, kubernetes::is_custom(change.at()))).or_default()
                }
                // Releases come last: until then, a target's record keeps its Namespace from being deleted.
                Action::Release => &mut releases,
                // Each hook is a stage of its own.
                _ => applies.entry((change.stage, change.is_hook().then_some(index))).or_default(),
            }
            .push(index);
        }
        let releases = Some(releases).filter(|it| !it.is_empty());
        applies.into_values().chain(deletes.into_values().rev()).chain(releases).collect()
    }

    /// The changes of `stage` that are still due, kind by kind in Helm's order. Those of one kind go side by side.
    pub fn by_kind(&self, stage: &[usize]) -> Vec<Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, change) in
            stage.iter().filter_map(|&index| Some((index, self.changes.get(index)?)))
        {
            if change.is_due() {
                groups
                    .entry((!change.is_prune()).then(|| kind_rank(change.at())))
                    .or_default()
                    .push(index);
            }
        }
        groups.into_values().collect()
    }

    /// Records in the inventory that the target of the change at `position` is about to be created.
    pub fn note_creating(&mut self, position: usize, memo: Memo) {
        let write = self.changes.get_mut(position).and_then(Change::write_mut);
        if let Some(Operation::Apply(step)) = write.map(|write| &mut write.operation) {
            let (at, place) = (step.desired.at.clone(), self.place.clone());
            let applied = self.inventory.get(&at).and_then(|record| record.applied.clone());
            let record =
                Record { at, id: None, state: InventoryState::Creating, place, memo, applied };
            self.inventory.insert(step.record.insert(record).clone());
        }
    }

    /// Drops the `Creating` record of each target that is about to be adopted. Otherwise a stranger's target
    /// would pass for one that the owner created.
    pub fn forget_failed_creates(&mut self) {
        let adoptions = self.changes.iter_mut().filter(|it| it.is_due() && it.plan.adopt);
        for write in adoptions.filter_map(Change::write_mut) {
            if let Operation::Apply(step) = &mut write.operation
                && let Some(record) = step.record.take_if(|it| it.state == InventoryState::Creating)
            {
                self.inventory.remove(&record.at);
            }
        }
    }

    /// If a delete of `stage` still waits for finalizers, holds the remaining changes back until it has finished. The
    /// delete of a replacement, or of a hook's predecessor, counts too. Returns whether it did. Independent targets wait for nothing.
    pub fn queue_behind(&mut self, stage: &[usize]) -> bool {
        let mut changes = stage.iter().filter_map(|index| self.changes.get(*index));
        let unfinished = changes.find(|it| {
            it.is_half_replaced()
                || ((it.is_prune() || it.is_hook())
                    && matches!(it.hold(), Some(Hold::Unsettled(_))))
        });
        let Some((is_prune, cause)) =
            unfinished.and_then(|it| Some((it.is_prune(), it.problem()?)))
        else {
            return false;
        };
        let deletes_more =
            self.changes.iter().any(|it| it.is_due() && it.plan.action == Action::Delete);
        if (is_prune && !deletes_more) || self.policy.strategy == Strategy::Independent {
            return false;
        }
        let left = self.changes.iter_mut().filter(|it| it.is_due());
        left.for_each(|it| it.hold_back(Hold::Queued(cause.clone())));
        true
    }

    /// Lifts the holds of [`queue_behind`](Self::queue_behind), once the deletes that were sent have finished.
    /// Returns whether there were any.
    pub fn dequeue(&mut self) -> bool {
        let mut was_queued = false;
        for change in &mut self.changes {
            match change.hold() {
                Some(Hold::Queued(_)) => {
                    was_queued = true;
                    change.let_through();
                }
                Some(Hold::Unsettled(_)) => *change = change.done(None),
                _ => {}
            }
        }
        was_queued
    }
}
