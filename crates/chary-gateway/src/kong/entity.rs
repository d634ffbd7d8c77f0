//! A vault as Kong's Admin API carries it.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// Not `Debug`, as `config` can hold secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entity {
    pub id: String,
    pub prefix: String,
    #[serde(rename = "name")]
    pub backend: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, deserialize_with = "lua_table")]
    pub config: Map<String, Value>,
    #[serde(default, deserialize_with = "lua_table")]
    pub tags: BTreeSet<String>,
    /// A PUT resets this unless it is sent back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<i64>,
}

/// Lua has one table type, so an empty collection may come as `null`, `[]` or `{}`.
pub(super) fn lua_table<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    match Value::deserialize(from)? {
        value if is_unset(&value) => Ok(T::default()),
        value => T::deserialize(value).map_err(serde::de::Error::custom),
    }
}

/// The map without its nulls and empty collections, all of which mean "unset" to Kong.
pub(super) fn without_unset(map: &Map<String, Value>) -> Map<String, Value> {
    let pruned = |value: &Value| {
        value.as_object().map_or_else(|| value.clone(), |map| without_unset(map).into())
    };
    map.iter()
        .map(|(key, value)| (key.clone(), pruned(value)))
        .filter(|(_, value)| !is_unset(value))
        .collect()
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_empty_collection_reads_in_any_spelling() {
        for empty in [json!(null), json!([]), json!({})] {
            let vault =
                json!({"id": "1", "prefix": "ab", "name": "env", "config": empty, "tags": empty});
            let vault = Entity::deserialize(vault).unwrap();
            assert!(vault.config.is_empty() && vault.tags.is_empty());
        }
    }

    #[test]
    fn false_and_zero_are_set() {
        let config = json!({"a": null, "b": [], "c": {"d": null}, "e": false, "f": 0});
        assert_eq!(
            Value::from(without_unset(config.as_object().unwrap())),
            json!({"e": false, "f": 0})
        );
    }
}
