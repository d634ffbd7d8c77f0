//! What kubectl does to an object that was last applied client-side.
//!
//! After its apply, it merges the client-side manager's fields into its own, and applies again. That
//! removes whatever only the old manifest had. No single dry run can show it, so the removal is done
//! here, and the server is asked to default and validate the result.

use chary_plan::kubernetes::{ASSIGNED, LAST_APPLIED};
use chary_plan::{FieldSet, Manager, Managers, Path, Ref, Segment};
use serde_json::{Value, json};

use super::{Applier, KUBECTL, last_applied};

/// `managers` with the client-side ones merged into `manager`, which has just applied.
pub(super) fn merged(managers: &Managers, manager: &str, at: &Ref) -> Managers {
    let (migrating, others) = partition(managers, &managers.client_side());
    let merge = |mut entry: Manager| {
        if managers.apply_of(manager) == Some(&entry) {
            let same_version = migrating.iter().filter(|it| it.api_version == at.api_version);
            same_version.for_each(|it| entry.fields.merge(&it.fields));
        }
        entry
    };
    let mut entries: Vec<_> = others.into_iter().cloned().map(merge).collect();
    if managers.apply_of(manager).is_none() {
        // A manifest with identity only leaves no entry.
        let old = migrating.first();
        entries
            .extend(old.map(|it| Manager::applying(manager, &it.api_version, it.fields.clone())));
    }
    if manager == KUBECTL && managers.apply_of(last_applied::MANAGER).is_none() {
        entries.push(Manager::applying(last_applied::MANAGER, &at.api_version, annotation()));
    }
    entries.into_iter().collect()
}

/// The entries of client-side applies, and the others.
fn partition<'a>(managers: &'a Managers, names: &[&str]) -> (Vec<&'a Manager>, Vec<&'a Manager>) {
    managers.iter().partition(|entry| entry.is_update() && names.contains(&&*entry.name))
}

fn annotation() -> FieldSet {
    FieldSet::of([["metadata", "annotations", LAST_APPLIED]])
}

/// `applied` without what the second apply removes. `None` if kubectl makes no second apply.
pub(super) fn pruned(
    applied: &Value,
    managers: &Managers,
    manager: &str,
    applier: Applier,
) -> Option<Value> {
    let (merged, others) = match applier {
        Applier::Kubectl => partition(managers, &managers.client_side()),
        // Its three-way merge removes the same: what only its own earlier manifest had.
        Applier::Helm | Applier::HelmClientSide => partition(managers, &[manager]),
    };
    if merged.is_empty() {
        return None;
    }
    // Under its own name only, kubectl first gives the annotation a manager that keeps it.
    let protected = if manager == KUBECTL { annotation() } else { FieldSet::of([["metadata"]]) };
    let held: Vec<_> = others.iter().map(|entry| &entry.fields).chain([&protected]).collect();

    let mut object = applied.clone();
    for entry in merged.iter().filter(|entry| applied["apiVersion"] == entry.api_version) {
        prune(&mut object, &entry.fields, &held);
    }
    Some(object)
}

/// Removes the members of `dropped` that nothing in `held` has. A named field on the way to a member
/// counts as one; a list item does not.
fn prune(value: &mut Value, dropped: &FieldSet, held: &[&FieldSet]) {
    for (edge, node, step) in dropped.children_in(value) {
        let held: Vec<_> = held.iter().filter_map(|set| set.get(edge)).collect();
        let is_removed = match step {
            Segment::Field(_) => held.is_empty(),
            _ => node.is_member() && !held.iter().any(|set| set.is_member()),
        };
        let step = Path::from_iter([step]);
        if is_removed {
            step.remove(value);
        } else if let Some(child) = step.get_mut(value) {
            prune(child, node, &held);
        }
    }
}

/// A JSON patch that gives `live` the content of `next`, whatever has happened to its status.
pub(in crate::target) fn patch(live: &Value, next: &Value) -> Value {
    let fields = [live, next].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let mut pointers: Vec<_> = fields
        .filter(|field| !matches!(field.as_str(), "apiVersion" | "kind" | "metadata" | "status"))
        .map(|field| format!("/{}", field.replace('~', "~0").replace('/', "~1")))
        .chain(
            ["annotations", "finalizers", "labels", "ownerReferences"]
                .map(|it| format!("/metadata/{it}")),
        )
        .collect();
    pointers.sort();
    pointers.dedup();
    let operation = |pointer: String| match (live.pointer(&pointer), next.pointer(&pointer)) {
        (_, Some(value)) => {
            Some(json!({"op": "add", "path": pointer, "value": without_assigned(value)}))
        }
        (Some(_), None) => Some(json!({"op": "remove", "path": pointer})),
        (None, None) => None,
    };
    pointers.into_iter().filter_map(operation).collect()
}

/// The server makes these up again.
fn without_assigned(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            items.iter().filter(|it| *it != ASSIGNED).map(without_assigned).collect()
        }
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, field)| *field != ASSIGNED);
            fields.map(|(name, field)| (name.as_str(), without_assigned(field))).collect()
        }
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[test]
    fn only_what_nobody_else_holds_is_pruned() {
        let mut value = json!({
            "shared": {"ours": 1, "dropped": 2, "unowned": 3},
            "dropped": {"a": 1, "unowned": 2},
            "finalizers": ["kept", "dropped"],
            "items": [{"name": "kept", "x": 1}, {"name": "dropped", "theirs": 1}],
        });
        let (kept, gone) = (r#"k:{"name":"kept"}"#, r#"k:{"name":"dropped"}"#);
        let dropped = json!({
            "f:shared": {".": {}, "f:ours": {}, "f:dropped": {}},
            "f:dropped": {"f:a": {}},
            "f:finalizers": {"v:\"kept\"": {}, "v:\"dropped\"": {}},
            "f:items": {kept: {".": {}, "f:x": {}}, gone: {".": {}}},
        });
        let held = json!({
            "f:shared": {"f:ours": {}},
            "f:finalizers": {"v:\"kept\"": {}},
            "f:items": {kept: {".": {}, "f:name": {}}, gone: {"f:theirs": {}}},
        });
        let set = |fields| FieldSet::deserialize(fields).unwrap();
        prune(&mut value, &set(dropped), &[&set(held)]);
        let expected = json!({
            "shared": {"ours": 1, "unowned": 3}, "finalizers": ["kept"], "items": [{"name": "kept"}],
        });
        assert_eq!(value, expected);
    }
}
