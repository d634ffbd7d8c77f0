//! A backend's schema, read for the defaults that Kong gives a vault's `config`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::entity::lua_table;

/// One field of a Kong schema. A whole schema has the same shape.
#[derive(Default, Deserialize)]
pub struct Schema {
    default: Option<Value>,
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
            if let Value::Object(inner) = record.entry(name).or_insert(default.unwrap_or_default())
            {
                field.fill(inner);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fills_only_what_was_left_out() {
        let schema = json!({"fields": [{"config": {"fields": [
            {"host": {"default": "localhost"}},
            {"port": {"default": 8200}},
            {"mount": {"default": "secret"}},
            {"retry": {"required": true, "fields": [{"times": {"default": 3}}]}},
            {"proxy": {"fields": [{"port": {"default": 80}}]}},
        ]}}]});
        let config = json!({"port": 443, "mount": null});
        assert_eq!(
            Value::from(Schema::deserialize(schema).unwrap().complete(config.as_object().unwrap())),
            json!({"host": "localhost", "port": 443, "mount": null, "retry": {"times": 3}, "proxy": null})
        );
    }
}
