//! Telling a repair from a new change, and the repairs that need not wait for the rest of an application's plan.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Change, ChangeSet, HookState, Policy, Role, Strategy, TargetSet};
use crate::{Desired, Fingerprinter, Inventory, Record, kubernetes};

/// The digest of a manifest and its ignored paths, for [`Record::applied`]. A manifest with a secret needs the `key`.
pub(super) fn applied_digest(desired: &Desired, key: Option<&Fingerprinter>) -> Option<String> {
    let ignored: Vec<_> = desired.ignore.iter().map(ToString::to_string).collect();
    let parts = [desired.doc.expose().to_string(), json!(ignored).to_string()];
    match kubernetes::with_secrets_marked(desired.doc.clone()).sensitive() {
        // With fewer than 128 bits, an editor could find two manifests with one digest.
        [] => Some(hex::encode(&Sha256::digest(parts.concat())[..16])),
        _ => Some(key?.of(parts)),
    }
}

impl Change {
    /// Whether the change only brings back what was applied before.
    pub fn is_repair(&self) -> bool {
        self.role == Role::Repair
    }
}

impl ChangeSet {
    /// Enters in `record` that the manifest of `change` has been written.
    pub fn note_applied(&self, change: &Change, record: &mut Record) {
        if let Some(step) = change.step() {
            record.applied = applied_digest(&step.desired, self.policy.key.as_ref());
        }
    }

    /// Whether this is an application's executed plan that holds changes back, while no hook is at work on its targets.
    pub fn is_at_a_standstill(&self) -> bool {
        let mut hooks = self.stored_rollout().into_iter().flat_map(|it| &it.hooks);
        self.policy.strategy == Strategy::Application
            && self.changes.iter().any(Change::is_left)
            && hooks.all(|run| matches!(run.state, HookState::Succeeded | HookState::Failed))
    }

    /// Those of `manifests` that were last applied to their targets, and that this plan does not find in sync. With
    /// them comes the policy under which each is repaired on its own. `inventory` is the one from before this plan.
    pub fn repairs(
        &self,
        manifests: Vec<Desired>,
        inventory: &Inventory,
    ) -> (Vec<Desired>, Policy) {
        let in_sync = self.changes.iter().filter(|it| it.is_in_sync() && !it.is_hook());
        let mut passed_over: TargetSet = in_sync.map(Change::at).collect();
        let mut repairs = Vec::new();
        for desired in manifests {
            let applied = inventory.get(&desired.at).and_then(|record| record.applied.as_ref());
            if !passed_over.contains(&desired.at)
                && !self.stored_rollout().is_some_and(|it| it.has_hook_at(&desired.at))
                && applied.is_some_and(|it| {
                    Some(it) == applied_digest(&desired, self.policy.key.as_ref()).as_ref()
                })
            {
                passed_over.insert(&desired.at);
                repairs.push(desired);
            }
        }
        let kept = inventory.iter().map(|it| &it.at).collect();
        (repairs, Policy { strategy: Strategy::Independent, kept, ..self.policy.clone() })
    }
}
