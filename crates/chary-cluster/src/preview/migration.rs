//! What kubectl does to an object that was last applied client-side.
//!
//! After its apply, it merges the client-side manager's fields into its own, and applies again. That
//! removes whatever only the old manifest had. No single dry run can show it, so the removal is done
//! here, and the server is asked to default and validate the result.

use chary_plan::kubernetes::{ASSIGNED, LAST_APPLIED};
use serde_json::{Value, json};

use super::{KUBECTL, wire};

/// The managers that client-side applies were made under.
pub(super) fn client_side_managers(object: &Value) -> Vec<&Value> {
    let annotation = format!("f:{LAST_APPLIED}");
    let owns_annotation = |entry: &&Value| {
        is_update(entry) && !entry["fieldsV1"]["f:metadata"]["f:annotations"][&annotation].is_null()
    };
    wire::entries(object).iter().filter(owns_annotation).map(|entry| &entry["manager"]).collect()
}

fn is_update(entry: &Value) -> bool {
    entry["operation"] == "Update" && entry["subresource"].is_null()
}

/// `applied` without what the second apply removes. `None` if kubectl makes no second apply.
pub(super) fn pruned(applied: &Value, manager: &str) -> Option<Value> {
    let migrating = client_side_managers(applied);
    if migrating.is_empty() {
        return None;
    }
    let (merged, others): (Vec<_>, Vec<_>) = wire::entries(applied)
        .iter()
        .partition(|entry| is_update(entry) && migrating.contains(&&entry["manager"]));
    // Under its own name only, kubectl first gives the annotation a manager that keeps it.
    let annotations = json!({"f:annotations": {format!("f:{LAST_APPLIED}"): {}}});
    let protected = json!({"f:metadata": if manager == KUBECTL { annotations } else { json!({}) }});
    let held: Vec<_> = others.iter().map(|entry| &entry["fieldsV1"]).chain([&protected]).collect();

    let mut object = applied.clone();
    for entry in merged.iter().filter(|entry| entry["apiVersion"] == applied["apiVersion"]) {
        prune(&mut object, &entry["fieldsV1"], &held);
    }
    Some(object)
}

/// Removes the members of `dropped` that nothing in `held` has. A named field on the way to a member
/// counts as one; a list item does not.
fn prune(value: &mut Value, dropped: &Value, held: &[&Value]) {
    for (edge, node) in wire::children(dropped) {
        let held: Vec<_> = held.iter().filter_map(|set| set.get(edge)).collect();
        let child = match (edge.strip_prefix("f:"), &mut *value) {
            (Some(name), Value::Object(fields)) if held.is_empty() => {
                fields.remove(name);
                None
            }
            (Some(name), Value::Object(fields)) => fields.get_mut(name),
            (None, Value::Array(items)) => match wire::position(edge, items) {
                Some(at) if wire::is_member(node) && !held.iter().copied().any(wire::is_member) => {
                    items.remove(at);
                    None
                }
                at => at.and_then(|at| items.get_mut(at)),
            },
            _ => None,
        };
        if let Some(child) = child {
            prune(child, node, &held);
        }
    }
}

/// A JSON patch that gives `live` the content of `next`, whatever has happened to its status.
pub(super) fn patch(live: &Value, next: &Value) -> Value {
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
        prune(&mut value, &dropped, &[&held]);
        let expected = json!({
            "shared": {"ours": 1, "unowned": 3}, "finalizers": ["kept"], "items": [{"name": "kept"}],
        });
        assert_eq!(value, expected);
    }
}
