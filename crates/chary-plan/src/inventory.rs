//! Which targets are a resource's own. Pruning and deletion work from this list alone.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Ref;

/// Facts about a target that its owner must remember between reconciles. They are stored in the status, so they hold no
/// secret.
pub type Memo = BTreeMap<String, String>;

/// What the inventory says of one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub at: Ref,
    /// The target's uid, or its id on a gateway. It is unknown while the state is `Creating`.
    pub id: Option<String>,
    pub state: InventoryState,
    pub place: Option<String>,
    pub memo: Memo,
    /// A digest of the manifest that the target last matched. It tells a repair from a new change.
    pub applied: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InventoryState {
    // A create may have been sent.
    Creating,
    Created,
    Adopted,
}

impl Record {
    /// A record for a target whose id is not known. The target may be deleted if it bears the owner's mark, such as its
    /// field manager.
    pub fn marked(at: Ref, place: Option<String>) -> Self {
        Self {
            at,
            id: None,
            state: InventoryState::Created,
            place,
            memo: Memo::new(),
            applied: None,
        }
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.id.as_deref() == Some(id)
    }
}

/// The targets that one owner manages, in the order in which they were first recorded. Two API versions of a target
/// count as the same. A removed record leaves a `None` behind, since closing the gap would make a large prune
/// quadratic.
#[derive(Clone, Debug, Default)]
pub struct Inventory(IndexMap<Ref, Option<Record>>);

impl Inventory {
    pub fn get(&self, at: &Ref) -> Option<&Record> {
        self.0.get(&at.unversioned())?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.0.values().flatten()
    }

    pub fn insert(&mut self, record: Record) {
        self.0.insert(record.at.unversioned(), Some(record));
    }

    /// Records a target that the owner has just written, or that was found with the owner's mark.
    pub fn confirm(&mut self, at: &Ref, id: &str, place: Option<String>, memo: Memo) {
        let state = match self.get(at) {
            Some(record) if record.state == InventoryState::Creating => InventoryState::Created,
            Some(record) if record.has_id(id) => record.state,
            // Status was lost, or somebody made the target again: nothing proves that we created it.
            _ => InventoryState::Adopted,
        };
        let applied = self.get(at).and_then(|record| record.applied.clone());
        self.insert(Record { at: at.clone(), id: Some(id.into()), state, place, memo, applied });
    }

    pub fn remove(&mut self, at: &Ref) {
        self.0.entry(at.unversioned()).and_modify(|record| *record = None);
    }
}

impl PartialEq for Inventory {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl FromIterator<Record> for Inventory {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        Self(records.into_iter().map(|record| (record.at.unversioned(), Some(record))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_keeps_the_order_and_leaves_no_trace() {
        let at = |name| Ref::new("v1", "ConfigMap", Some("shop"), name);
        let of = |names: &[&'static str]| -> Inventory {
            names.iter().map(|name| Record::marked(at(*name), None)).collect()
        };
        let mut inventory = of(&["d", "c", "b", "a"]);
        inventory.remove(&at("c"));
        inventory.remove(&at("unknown"));
        assert_eq!(inventory.get(&at("c")), None);
        assert_eq!(inventory, of(&["d", "b", "a"]));
        assert_ne!(inventory, of(&["d", "a", "b"]));
    }
}
