//! Resources as JSON values.

use anyhow::Result;
use serde_json::Value;

/// Resources to apply: JSON values, or YAML text in which `$NS` stands for the namespace.
pub trait Manifest {
    fn documents(&self, namespace: &str) -> Result<Vec<Value>>;
}

impl Manifest for Value {
    fn documents(&self, _: &str) -> Result<Vec<Value>> {
        Ok(self.as_array().cloned().unwrap_or_else(|| vec![self.clone()]))
    }
}

impl Manifest for Vec<Value> {
    fn documents(&self, _: &str) -> Result<Vec<Value>> {
        Ok(self.clone())
    }
}

impl Manifest for str {
    fn documents(&self, namespace: &str) -> Result<Vec<Value>> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(&self.replace("$NS", namespace))?;
        Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
    }
}

impl Manifest for String {
    fn documents(&self, namespace: &str) -> Result<Vec<Value>> {
        self.as_str().documents(namespace)
    }
}

impl<T: Manifest + ?Sized> Manifest for &T {
    fn documents(&self, namespace: &str) -> Result<Vec<Value>> {
        T::documents(self, namespace)
    }
}

/// A string's content. Anything else is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array's items. Anything else has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The address of a resource, in the form that [`Api`](super::Api) takes.
pub fn address(resource: &Value) -> String {
    let group = text(&resource["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    let (kind, name) = (text(&resource["kind"]), text(&resource["metadata"]["name"]));
    match resource["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{kind}.{group}/{namespace}/{name}"),
        None => format!("{kind}.{group}/{name}"),
    }
}

/// The condition of that type, or null.
pub fn condition<'a>(resource: &'a Value, kind: &str) -> &'a Value {
    let conditions = items(&resource["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// The message of the condition of that type.
pub fn message<'a>(resource: &'a Value, kind: &str) -> &'a str {
    text(&condition(resource, kind)["message"])
}

/// Whether `Type`, `Type=Status` or `Type=Status/Reason` holds at the current generation.
pub fn has_condition(resource: &Value, wanted: &str) -> bool {
    let (wanted, reason) = wanted.split_once('/').map_or((wanted, None), |(a, b)| (a, Some(b)));
    let (kind, status) = wanted.split_once('=').unwrap_or((wanted, "True"));
    let found = condition(resource, kind);
    let seen = found.get("observedGeneration").or(resource["status"].get("observedGeneration"));
    found["status"] == status
        && reason.is_none_or(|reason| found["reason"] == reason)
        && seen.is_none_or(|seen| *seen == resource["metadata"]["generation"])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_condition_counts_only_at_the_current_generation() {
        let ready =
            json!({"type": "Ready", "status": "True", "reason": "Up", "observedGeneration": 2});
        let at = |generation: i64| json!({"metadata": {"generation": generation}, "status": {"conditions": [ready]}});
        for wanted in ["Ready", "Ready=True", "Ready=True/Up"] {
            assert!(has_condition(&at(2), wanted), "{wanted}");
            assert!(!has_condition(&at(3), wanted), "{wanted}");
        }
        for wanted in ["Ready=False", "Ready=True/Down", "Stalled", "Stalled=False"] {
            assert!(!has_condition(&at(2), wanted), "{wanted}");
        }
    }
}
