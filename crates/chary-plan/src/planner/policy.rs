//! What an owner may do to its targets.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::Keep;
use crate::{Desired, Inventory, InventoryState, Record, Ref};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub mode: Mode,
    pub approval: Approval,
    pub deletion: DeletionPolicy,
    pub fields: FieldPolicy,
    pub on_failure: OnFailure,
    pub goal: Goal,
    pub planned_by: PlannedBy,
    pub prune_rule: PruneRule,
    /// In the inventory and not desired, yet neither deleted nor forgotten.
    pub kept: TargetSet,
    /// Never deleted, whatever `deletion` says: they only leave the inventory.
    pub retained: TargetSet,
    /// By unversioned target, the reasons against a delete that the target itself does not show.
    pub spared: HashMap<Ref, Keep>,
    /// By unversioned target, those that a rival will create anew. They are released, for this reason, only if
    /// deleting them would lose data.
    pub contested: HashMap<Ref, String>,
    /// Another writer keeps undoing their repair, so the next one waits.
    pub backing_off: TargetSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Manage,
    Observe,
    CreateOnly,
    UpdateOnly,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    Automatic,
    Required,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    DeleteIfCreated,
    Delete,
    Retain,
}

/// How a manifest's fields are applied. docs/plan.md lists the differences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FieldPolicy {
    /// As a Chary resource: a target has one owner, who takes the manifest's fields over from the
    /// installer and leaves ignored paths alone.
    #[default]
    Owner,
    /// As `kubectl apply --server-side --force-conflicts`: whatever the input names is ours, and
    /// ignored paths are dry-run but not shown.
    Kubectl,
}

/// What a change that cannot be made means for the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFailure {
    /// Each stands alone.
    #[default]
    Continue,
    /// They are one whole: with one blocked none is begun, and after one fails no other is.
    Stop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    /// The targets are to be as desired.
    #[default]
    Converge,
    /// The owner itself is being deleted. Nobody is asked, so what would need approval stays.
    Deletion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlannedBy {
    /// Whoever will execute the plan.
    #[default]
    Owner,
    /// A user who asks what the owner would do, and who may have fewer rights than the owner.
    Preview,
}

/// What counts as the owner's to delete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PruneRule {
    /// Its targets, and the volumes that those own.
    #[default]
    Targets,
    /// The objects stored under its CRDs too, as for a binding, which exists for the sake of those objects.
    AndStoredObjects,
    /// All that Helm would delete, for a preview of `helm upgrade`.
    LikeHelm,
}

/// Targets, in whichever API version.
#[derive(Clone, Debug, Default)]
pub struct TargetSet(HashSet<Ref>);

impl TargetSet {
    pub fn contains(&self, at: &Ref) -> bool {
        !self.0.is_empty() && self.0.contains(&at.unversioned())
    }

    pub fn insert(&mut self, at: &Ref) {
        self.0.insert(at.unversioned());
    }
}

impl<'a> FromIterator<&'a Ref> for TargetSet {
    fn from_iter<I: IntoIterator<Item = &'a Ref>>(targets: I) -> Self {
        Self(targets.into_iter().map(Ref::unversioned).collect())
    }
}

impl Policy {
    /// For the deletion of the owner itself, which needs no approval.
    #[must_use]
    pub fn for_deletion(self) -> Self {
        Self { goal: Goal::Deletion, approval: Approval::Automatic, ..self }
    }

    pub fn spare(&mut self, at: &Ref, keep: Keep) {
        self.spared.insert(at.unversioned(), keep);
    }

    /// The records whose targets may be deleted, and so have to be read.
    pub fn prunable<'a>(&self, desired: &[Desired], inventory: &'a Inventory) -> Vec<&'a Record> {
        self.unwanted(desired, inventory).filter(|record| self.deletes(record)).collect()
    }

    /// Whether the targets are one owner's application, as a Bundle's are: approved as a whole, written
    /// in waves, and pruned with care.
    pub fn is_application(&self) -> bool {
        (self.fields, self.on_failure) == (FieldPolicy::Owner, OnFailure::Stop)
    }

    /// Whether the owner can go without a look at anything else.
    pub fn leaves_everything(&self) -> bool {
        self.mode == Mode::Observe || self.deletion == DeletionPolicy::Retain
    }

    pub(super) fn unwanted<'a>(
        &self,
        desired: &[Desired],
        inventory: &'a Inventory,
    ) -> impl Iterator<Item = &'a Record> {
        let desired: TargetSet = desired.iter().map(|it| &it.at).collect();
        inventory.iter().filter(move |it| !desired.contains(&it.at) && !self.kept.contains(&it.at))
    }

    pub(super) fn deletes(&self, record: &Record) -> bool {
        !self.retained.contains(&record.at)
            && match self.deletion {
                DeletionPolicy::Delete => true,
                DeletionPolicy::DeleteIfCreated => {
                    self.goal == Goal::Converge || record.state != InventoryState::Adopted
                }
                DeletionPolicy::Retain => false,
            }
    }
}
