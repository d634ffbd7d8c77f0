//! What the API server fills into a custom resource, by the schema of its CRD.

use std::collections::BTreeMap;

use serde_json::Value;

/// The part of a CRD's schema that is needed to fill in defaults as the API server does.
#[derive(Debug, Default, PartialEq)]
pub struct Defaults {
    value: Option<Value>,
    is_nullable: bool,
    fields: BTreeMap<String, Self>,
    /// The defaults for a list's items, and for the keys of a map that `fields` does not name.
    others: Option<Box<Self>>,
}

impl Defaults {
    pub fn of(schema: &Value) -> Self {
        let some = |schema| Some(Self::of(schema)).filter(|it| *it != Self::default());
        let fields = schema["properties"].as_object().into_iter().flatten();
        Self {
            value: schema.get("default").cloned(),
            is_nullable: schema["nullable"] == true,
            fields: fields.filter_map(|(name, field)| Some((name.clone(), some(field)?))).collect(),
            others: schema
                .get("items")
                .or(schema.get("additionalProperties"))
                .and_then(some)
                .map(Box::new),
        }
    }

    /// Drops the nulls that the server would, and fills in what is then missing.
    pub fn fill(&self, value: &mut Value) {
        let none = Self::default();
        let others = self.others.as_deref().unwrap_or(&none);
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| others.fill(item)),
            Value::Object(fields) => {
                let of = |name: &str| self.fields.get(name).unwrap_or(others);
                fields.retain(|name, field| !field.is_null() || of(name).is_nullable);
                for (name, default) in
                    self.fields.iter().filter_map(|(name, it)| Some((name, it.value.as_ref()?)))
                {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
                fields.iter_mut().for_each(|(name, field)| of(name).fill(field));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_reach_items_map_values_and_other_defaults() {
        let weighted = json!({"properties": {"weight": {"default": 1}}});
        let mut preset = weighted.clone();
        preset["default"] = json!({});
        let schema = json!({"properties": {
            "list": {"items": weighted}, "map": {"additionalProperties": weighted}, "absent": weighted,
            "preset": preset, "kept": {"nullable": true, "default": 2}, "reset": {"default": 3},
        }});
        let mut value = json!({"list": [{}, {"weight": 5}], "map": {"a": {}}, "kept": null, "reset": null, "gone": null});
        Defaults::of(&schema).fill(&mut value);
        let expected = json!({
            "list": [{"weight": 1}, {"weight": 5}], "map": {"a": {"weight": 1}}, "preset": {"weight": 1},
            "kept": null, "reset": 3,
        });
        assert_eq!(value, expected);
    }
}
