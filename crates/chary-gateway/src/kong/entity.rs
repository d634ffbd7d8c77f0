//! A vault as Kong's Admin API carries it.

use std::collections::BTreeSet;

use chary_plan::json::{items, text};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

/// Not `Debug`, as `config` can hold secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Entity {
    pub id: String,
    pub prefix: String,
    #[serde(rename = "name")]
    pub backend: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, deserialize_with = "lua_table")]
    pub config: Map<String, Value>,
    #[serde(default, deserialize_with = "tags")]
    pub tags: BTreeSet<String>,
    /// A PUT resets this unless it is sent back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_at: Option<i64>,
    /// Set if Kong's answer has another shape than expected. Only the id, the prefix and the tags are then known.
    #[serde(skip)]
    pub is_unreadable: bool,
}

impl Entity {
    /// Never fails, so that one odd vault does not stop the others of a list.
    pub(super) fn read(row: &Value) -> Self {
        Self::deserialize(row).unwrap_or_else(|_| Self {
            id: text(&row["id"]).into(),
            prefix: text(&row["prefix"]).into(),
            tags: items(&row["tags"]).iter().filter_map(Value::as_str).map(String::from).collect(),
            is_unreadable: true,
            ..Self::default()
        })
    }

    /// The body of a PATCH that turns this vault into `wanted`, which has the same backend.
    /// Kong merges `config` key by key, and null clears a field.
    pub(super) fn changes_to(&self, wanted: &Self) -> Value {
        let (old, new) = (json!(self), json!(wanted));
        let mut changes = Map::new();
        for field in ["prefix", "description", "tags"] {
            if old[field] != new[field] {
                changes.insert(field.into(), new[field].clone());
            }
        }
        let (old, new) = (normalized(&self.config), normalized(&wanted.config));
        let keys = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
        let config: Map<_, _> = keys
            .map(|key| (key.clone(), wanted.config.get(key).cloned().unwrap_or_default()))
            .collect();
        if !config.is_empty() {
            changes.insert("config".into(), config.into());
        }
        changes.into()
    }

    /// Whether some text of the vault has a NUL, which passes Kong's validation and which its database refuses.
    pub(super) fn has_nul(&self) -> bool {
        fn is_in(value: &Value) -> bool {
            match value {
                Value::Object(fields) => {
                    fields.iter().any(|(key, it)| key.contains('\0') || is_in(it))
                }
                Value::Array(items) => items.iter().any(is_in),
                other => text(other).contains('\0'),
            }
        }
        is_in(&json!(self))
    }
}

/// Some of Kong's database drivers return the tag `NULL` as null.
fn tags<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeSet<String>, D::Error> {
    let tags: Vec<Option<String>> = lua_table(from)?;
    Ok(tags.into_iter().map(|tag| tag.unwrap_or_else(|| "NULL".into())).collect())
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

/// The map as it is compared: without its nulls and empty collections, all of which mean "unset" to Kong, and with
/// the 15 digits of each number that Kong keeps.
pub(super) fn normalized(map: &Map<String, Value>) -> Map<String, Value> {
    fn of_value(value: &Value) -> Value {
        match value {
            Value::Object(map) => normalized(map).into(),
            Value::Array(items) => items.iter().map(of_value).collect(),
            Value::Number(number) => {
                let rounded =
                    format!("{:.14e}", number.as_f64().unwrap_or_default()).parse::<f64>();
                // A whole number is printed, and so parsed, without a fraction.
                rounded
                    .ok()
                    .and_then(|it| it.to_string().parse().ok())
                    .unwrap_or_else(|| value.clone())
            }
            other => other.clone(),
        }
    }
    map.iter()
        .map(|(key, value)| (key.clone(), of_value(value)))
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
    fn a_patch_names_only_what_changes() {
        let vault = |description: Option<&str>, config| Entity {
            description: description.map(Into::into),
            config: serde_json::from_value(config).unwrap(),
            ..Entity::default()
        };
        let old = vault(Some("old"), json!({"host": "a", "port": 1, "ttl": 5, "mount": null}));
        let new = vault(None, json!({"host": "a", "port": 2.0, "mount": []}));
        assert_eq!(old.changes_to(&old), json!({}));
        assert_eq!(
            old.changes_to(&new),
            json!({"description": null, "config": {"port": 2.0, "ttl": null}})
        );
    }

    #[test]
    fn false_and_zero_are_set() {
        let config = json!({"a": null, "b": [], "c": {"d": null}, "e": false, "f": 0});
        assert_eq!(
            Value::from(normalized(config.as_object().unwrap())),
            json!({"e": false, "f": 0})
        );
    }
}
