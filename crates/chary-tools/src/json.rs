//! Small helpers for resources held as JSON.

pub(super) use chary_plan::json::{items, text};
use serde_json::Value;

pub(super) fn group(resource: &Value) -> &str {
    text(&resource["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group)
}

/// Removes a field and returns it. A missing one is null.
pub(super) fn take(parent: &mut Value, key: &str) -> Value {
    parent.as_object_mut().and_then(|fields| fields.remove(key)).unwrap_or_default()
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// A mapping without its null and empty fields.
pub(super) fn compact(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !is_empty(field));
    }
    value
}
