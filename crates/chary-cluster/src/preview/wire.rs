//! Field sets in their `FieldsV1` form, walked beside the objects that they describe.

use serde_json::Value;

/// An object's `managedFields`.
pub(super) fn entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

/// The edges below a node: `f:name`, `k:{"port":80}` or `v:"x"`.
pub(super) fn children(node: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let edges = node.as_object().into_iter().flatten();
    edges.filter(|(edge, _)| *edge != ".").map(|(edge, child)| (edge.as_str(), child))
}

/// Whether the node itself is in the set, and not just on the way to one that is.
pub(super) fn is_member(node: &Value) -> bool {
    node.get(".").is_some() || children(node).next().is_none()
}

/// The position of the list item that `edge` names.
pub(super) fn position(edge: &str, items: &[Value]) -> Option<usize> {
    let (style, json) = edge.split_once(':')?;
    match (style, serde_json::from_str(json).ok()?) {
        ("k", Value::Object(key)) => {
            items.iter().position(|item| key.iter().all(|(field, value)| item[field] == *value))
        }
        ("v", value) => items.iter().position(|item| *item == value),
        _ => None,
    }
}
