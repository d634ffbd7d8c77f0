//! `status.inventory`: which targets are the resource's own.

use chary_api::status::{InventoryEntry, InventoryState, Status, TargetRef};
use chary_plan::{Record, Ref, Tenure};

pub(super) fn target_ref(at: &Ref) -> TargetRef {
    let Ref { api_version, kind, namespace, name } = at.clone();
    TargetRef { api_version, kind, namespace, name }
}

fn record(entry: &InventoryEntry) -> Record {
    let InventoryEntry {
        target: TargetRef { api_version, kind, namespace, name },
        id,
        state,
        place,
        memo,
    } = entry.clone();
    let tenure = match state {
        InventoryState::Creating => Tenure::Creating,
        InventoryState::Created => Tenure::Created,
        InventoryState::Adopted => Tenure::Adopted,
    };
    Record { at: Ref { api_version, kind, namespace, name }, id, tenure, place, memo }
}

pub(crate) fn records(status: &Status) -> Vec<Record> {
    status.inventory.iter().map(record).collect()
}

pub(super) fn find(status: &Status, at: &Ref) -> Option<Record> {
    status.inventory.iter().map(record).find(|record| record.at.same_target(at))
}

pub(super) fn put(status: &mut Status, Record { at, id, tenure, place, memo }: Record) {
    let state = match tenure {
        Tenure::Creating => InventoryState::Creating,
        Tenure::Created => InventoryState::Created,
        Tenure::Adopted => InventoryState::Adopted,
    };
    let entry = InventoryEntry { target: target_ref(&at), id, state, place, memo };
    match status.inventory.iter_mut().find(|known| record(known).at.same_target(&at)) {
        Some(known) => *known = entry,
        None => status.inventory.push(entry),
    }
}

pub(super) fn forget(status: &mut Status, at: &Ref) {
    status.inventory.retain(|entry| !record(entry).at.same_target(at));
}

/// The tenure of a target with this id that we have just written, or found our mark on.
pub(super) fn tenure(record: Option<&Record>, id: &str) -> Tenure {
    match record {
        Some(record) if record.tenure == Tenure::Creating => Tenure::Created,
        Some(record) if record.id.as_deref() == Some(id) => record.tenure,
        // Status was lost, or somebody made the target again: nothing proves that we created it.
        _ => Tenure::Adopted,
    }
}
