//! Knowing without a dry run that an apply changes nothing.
//!
//! An apply sets the manifest's fields, and removes those that its manager owned and no longer lists.
//! So it does nothing if every value is already there, and the manager owns exactly those fields. Any
//! doubt, such as a quantity spelled another way, goes to the server.

use chary_plan::{FieldSet, Managers, Segment};
use serde_json::Value;

pub(super) fn changes_nothing(
    manifest: &Value,
    live: &Value,
    managers: &Managers,
    manager: &str,
) -> bool {
    let ours =
        managers.apply_of(manager).filter(|entry| manifest["apiVersion"] == entry.api_version);
    let Some(owned) = ours.map(|entry| &entry.fields) else { return false };
    let nothing = FieldSet::default();
    let of_metadata = owned.get("f:metadata").unwrap_or(&nothing);
    // Nobody owns an object's identity.
    let (top, metadata) = (["apiVersion", "kind", "metadata"], ["name", "namespace"]);
    managers.client_side().is_empty()
        && fields_are_settled(manifest, live, owned, &top)
        && fields_are_settled(&manifest["metadata"], &live["metadata"], of_metadata, &metadata)
}

fn is_settled(wanted: &Value, live: &Value, owned: &FieldSet) -> bool {
    match (wanted, live) {
        _ if owned.is_empty() => wanted == live,
        (Value::Object(_), Value::Object(_)) => fields_are_settled(wanted, live, owned, &[]),
        // With others' items in between, an apply may reorder the list.
        (Value::Array(wanted_items), Value::Array(live_items)) => {
            let items = owned.children_in(live);
            let is_settled_at = |(_, owned, step): &(_, &FieldSet, Segment)| {
                step.get(wanted).zip(step.get(live)).is_some_and(|(a, b)| is_settled(a, b, owned))
            };
            [live_items.len(), owned.children().len(), items.len()] == [wanted_items.len(); 3]
                && items.iter().all(is_settled_at)
        }
        _ => false,
    }
}

fn fields_are_settled(wanted: &Value, live: &Value, owned: &FieldSet, exempt: &[&str]) -> bool {
    let counts = |name: &&str| !exempt.contains(name);
    let wanted_names = wanted.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let owned_names = owned.children().map(|(edge, _)| edge.strip_prefix("f:").unwrap_or(edge));
    wanted_names.filter(counts).eq(owned_names.filter(counts))
        && owned.children().all(|(edge, owned)| match edge.strip_prefix("f:") {
            Some(name) if exempt.contains(&name) => true,
            Some(name) => live.get(name).is_some_and(|live| is_settled(&wanted[name], live, owned)),
            None => false,
        })
}

/// `manifest`, with each of its lists as `other` has it.
pub(super) fn with_lists_of(manifest: &Value, other: &Value) -> Value {
    match manifest {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, it)| (name.clone(), with_lists_of(it, &other[name])))
            .collect(),
        Value::Array(_) => other.clone(),
        _ => manifest.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn content_and_ownership_must_both_agree() {
        let port = |number| format!(r#"k:{{"port":{number},"protocol":"TCP"}}"#);
        let item = json!({".": {}, "f:port": {}});
        let owned = json!({"f:spec": {"f:size": {}, "f:args": {}, "f:ports": {port(1): item, port(2): item}}});
        let entry =
            json!({"manager": "us", "operation": "Apply", "apiVersion": "v1", "fieldsV1": owned});
        let live = json!({
            "apiVersion": "v1", "kind": "A", "metadata": {"name": "a", "managedFields": [entry]},
            "spec": {
                "size": 1, "args": ["a", "b"], "defaulted": true,
                "ports": [{"port": 1, "protocol": "TCP"}, {"port": 2, "protocol": "TCP"}],
            },
        });
        let spec = json!({"size": 1, "args": ["a", "b"], "ports": [{"port": 1}, {"port": 2}]});
        let same =
            json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec});
        assert!(changes_nothing(&same, &live, &Managers::of(&live), "us"));
        assert!(!changes_nothing(&same, &live, &Managers::of(&live), "them"));

        for (path, value) in [
            ("spec.size", Some(json!(2))),
            ("spec.size", None),
            ("spec.args", Some(json!(["a"]))),
            ("spec.added", Some(json!(1))),
            ("spec.ports", Some(json!([{"port": 2}, {"port": 1}]))),
            ("spec.ports", Some(json!([{"port": 1}]))),
            ("metadata.labels", Some(json!({"a": "b"}))),
            ("apiVersion", Some(json!("v2"))),
        ] {
            let (path, mut edited) = (path.parse::<chary_plan::Path>().unwrap(), same.clone());
            match value {
                Some(value) => path.set(&mut edited, value).unwrap(),
                None => drop(path.remove(&mut edited)),
            }
            assert!(!changes_nothing(&edited, &live, &Managers::of(&live), "us"), "{edited}");
        }
    }
}
