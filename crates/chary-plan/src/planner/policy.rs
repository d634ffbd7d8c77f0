//! What an owner may do to its targets.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ApprovalPolicy;
use crate::kubernetes::Keep;
use crate::{Action, Desired, Fingerprinter, Inventory, InventoryState, Record, Ref};

/// All that the planner is told besides the targets: the owner's mode, approval and deletion rules, and exceptions for
/// single targets.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub mode: Mode,
    pub approval: Approval,
    pub deletion: DeletionPolicy,
    pub strategy: Strategy,
    pub goal: Goal,
    pub planned_by: PlannedBy,
    pub prune_rule: PruneRule,
    /// Targets that stay in the inventory untouched, although they are not desired.
    pub kept: TargetSet,
    /// Targets that are never deleted, whatever `deletion` says. A prune only takes them out of the inventory.
    pub retained: TargetSet,
    /// Targets that must not simply be deleted, for a reason that the target itself does not show, such as another
    /// resource that waits for it.
    pub spared: HashMap<Ref, Keep>,
    /// Targets that another resource would create anew, each with that reason in words. Such a target is released only
    /// if deleting it would lose data.
    pub contested: HashMap<Ref, String>,
    /// Targets whose next repair is delayed, because another writer keeps undoing each one.
    pub backing_off: TargetSet,
    /// The targets whose dry run was made for an earlier plan of the same rollout, and is repeated before their write.
    pub predicted_earlier: TargetSet,
    /// Whether the owner has been at work before, and has lost its status, as in a restore.
    pub has_lost_status: bool,
    /// The ApprovalPolicies that select the owner.
    pub approval_policies: Vec<ApprovalPolicy>,
    /// The operator's key, without which it cannot be told whether a manifest with a secret has been applied.
    pub key: Option<Fingerprinter>,
    /// When the plan is made.
    pub now: Timestamp,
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

/// How a set of targets is applied. docs/guides/plan.md lists the differences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// As `kubectl apply --server-side --force-conflicts`: whatever the input names is written without approval,
    /// and the first failure stops the run.
    Kubectl,
    /// As an Object or an Exposure: each target has one owner, and is approved and written on its own.
    #[default]
    Independent,
    /// As a Bundle: one owner's targets are approved as a whole, written in waves, and stop at the first failure.
    Application,
}

impl Strategy {
    /// Whether one blocked or failed change keeps the others from being made.
    pub fn stops_at_failure(self) -> bool {
        self != Self::Independent
    }

    /// Whether the targets belong to a Chary resource, which keeps an inventory of them.
    pub fn has_owner(self) -> bool {
        self != Self::Kubectl
    }
}

impl Mode {
    /// The table of modes. `Unchanged` stands for an adoption, or for a write that only changes field ownership.
    pub fn allows(self, action: Action) -> bool {
        match self {
            Self::Manage => true,
            Self::Observe => false,
            Self::CreateOnly => {
                matches!(action, Action::Create | Action::Delete | Action::Release | Action::Run)
            }
            Self::UpdateOnly => !matches!(action, Action::Create | Action::Replace),
        }
    }
}

/// What a plan is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    /// The plan brings the targets to what the spec says.
    #[default]
    Converge,
    /// The owner itself is being deleted. Nobody is asked, so what would need approval stays.
    Deletion,
}

/// Whose rights a plan is made with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlannedBy {
    /// The operator or the command that will execute the plan.
    #[default]
    Owner,
    /// A user who asks what the owner would do, and who may have fewer rights than the owner.
    Preview,
}

/// Which objects an owner may delete without approval when it is deleted itself.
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

// How another resource would take over a target that its owner drops.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Succession {
    // It adopts the target.
    Certain,
    // It may adopt the target, but its cluster or its rights are not known.
    Possible,
    // It would create the target anew. It then goes on by itself, which it could not if it had to adopt.
    Rival,
}

/// A set of targets, in which two API versions of one target count as the same.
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
    /// This policy for the deletion of the owner itself, which needs approval only under an ApprovalPolicy.
    #[must_use]
    pub fn for_deletion(self) -> Self {
        Self { goal: Goal::Deletion, approval: Approval::Automatic, ..self }
    }

    pub fn spare(&mut self, at: &Ref, keep: Keep) {
        self.spared.insert(at.unversioned(), keep);
    }

    /// Leaves `at` to the resource `name`, which waits for it, if the owner drops `at`.
    pub fn leave_to(&mut self, at: &Ref, name: &str, succession: Succession) {
        let keep = match succession {
            Succession::Certain => Keep::Always(format!("{name} takes it over")),
            Succession::Possible => Keep::UnlessApproved(format!("{name} may be waiting for it")),
            Succession::Rival => {
                self.contested
                    .insert(at.unversioned(), format!("{name} wants it, and it holds data"));
                return;
            }
        };
        self.spared.entry(at.unversioned()).or_insert(keep);
    }

    /// The records whose targets may be deleted, and so have to be read.
    pub fn prunable<'a>(&self, desired: &[Desired], inventory: &'a Inventory) -> Vec<&'a Record> {
        self.unwanted(desired, inventory).filter(|record| self.deletes(record)).collect()
    }

    /// Whether deleting the owner deletes none of its targets.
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
