//! A backend's schema, read for the defaults that Kong gives a vault's `config`.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::entity::lua_table;

/// One field of a Kong schema. A whole schema has the same shape.
#[derive(Default, Deserialize)]
pub struct Schema {
    #[serde(default, rename = "type")]
    type_: String,
    default: Option<Value>,
    /// The items of a list or a set, or the values of a map.
    #[serde(alias = "values")]
    elements: Option<Box<Schema>>,
    #[serde(default)]
    required: bool,
    /// A record's fields, each a map with one entry.
    #[serde(default, deserialize_with = "lua_table")]
    fields: Vec<BTreeMap<String, Schema>>,
}

impl Schema {
    /// The config as Kong would store it.
    pub fn complete(&self, config: &Map<String, Value>) -> Map<String, Value> {
        let mut config = config.clone();
        if let Some((_, schema)) = self.fields().find(|(name, _)| *name == "config") {
            schema.fill(&mut config);
        }
        config
    }

    fn fields(&self) -> impl Iterator<Item = (&String, &Schema)> {
        self.fields.iter().flatten()
    }

    fn fill(&self, record: &mut Map<String, Value>) {
        for (name, field) in self.fields() {
            let is_required_record = field.required && !field.fields.is_empty();
            let default =
                field.default.clone().or_else(|| is_required_record.then(|| Map::new().into()));
            field.fill_value(record.entry(name).or_insert(default.unwrap_or_default()));
        }
    }

    fn fill_value(&self, value: &mut Value) {
        match (value, &self.elements) {
            (Value::Object(record), None) => self.fill(record),
            (Value::Object(map), Some(values)) => {
                map.values_mut().for_each(|it| values.fill_value(it))
            }
            (Value::Array(items), Some(elements)) => {
                items.iter_mut().for_each(|it| elements.fill_value(it));
                let mut seen = HashSet::new();
                items.retain(|it| self.type_ != "set" || seen.insert(it.clone()));
            }
            _ => {}
        }
    }
}
