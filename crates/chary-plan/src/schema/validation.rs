//! One keyword of a schema against one value, as the API server has it.
//!
//! No JSON Schema crate fits: Kubernetes' dialect has Go's patterns, its own types and its own formats, and an answer
//! that is not known has to stay so.

use std::collections::HashSet;

use serde_json::Value;

use super::{list, pattern, structure};

/// Whether a change touches a value. Of several verdicts, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Untouched,
    Unknown,
    Touched,
}

impl Verdict {
    pub fn touched_if(is_touched: bool) -> Self {
        if is_touched { Self::Touched } else { Self::Untouched }
    }

    fn opposite(self) -> Self {
        if self == Self::Unknown { self } else { Self::touched_if(self == Self::Untouched) }
    }
}

/// `Touched` if `keyword` of `schema` refuses or drops `value`.
pub(super) fn by_keyword(keyword: &str, schema: &Value, value: &Value) -> Verdict {
    let rule = &schema[keyword];
    let size = match (keyword, value) {
        ("minLength" | "maxLength", Value::String(text)) => Some(text.chars().count()),
        ("minItems" | "maxItems", Value::Array(items)) => Some(items.len()),
        ("minProperties" | "maxProperties", Value::Object(fields)) => Some(fields.len()),
        _ => None,
    };
    let beyond = |bound: &str, exclusive: &str, side| {
        let order = value
            .as_f64()
            .zip(schema[bound].as_f64())
            .and_then(|(value, bound)| value.partial_cmp(&bound));
        order.is_some_and(|order| order == side || (order.is_eq() && schema[exclusive] == true))
    };
    let branches = || list(rule).iter().map(|branch| by_schema(branch, value));
    let sizes = || size.map(|size| size as u64).zip(rule.as_u64());
    Verdict::touched_if(match (keyword, value) {
        ("type", _) => !structure::has_type(value, schema),
        ("enum", _) => !list(rule)
            .iter()
            .any(|it| it == value || (it.is_number() && it.as_f64() == value.as_f64())),
        ("nullable", _) => value.is_null() && *rule != true,
        (_, Value::Null) => false,
        ("minimum" | "exclusiveMinimum", _) => {
            beyond("minimum", "exclusiveMinimum", std::cmp::Ordering::Less)
        }
        ("maximum" | "exclusiveMaximum", _) => {
            beyond("maximum", "exclusiveMaximum", std::cmp::Ordering::Greater)
        }
        ("minLength" | "minItems" | "minProperties", _) => {
            sizes().is_some_and(|(size, least)| size < least)
        }
        ("maxLength" | "maxItems" | "maxProperties", _) => {
            sizes().is_some_and(|(size, most)| size > most)
        }
        ("multipleOf", _) => {
            value.as_f64().zip(rule.as_f64()).is_some_and(|(value, factor)| value % factor != 0.0)
        }
        ("required", _) => {
            value.is_object()
                && list(rule).iter().filter_map(Value::as_str).any(|name| value[name].is_null())
        }
        ("pattern", Value::String(text)) => {
            match pattern::matches(rule.as_str().unwrap_or_default(), text) {
                Some(matches) => !matches,
                None => return Verdict::Unknown,
            }
        }
        ("format", Value::Number(number)) if *rule == "int32" => {
            number.as_i64().is_none_or(|it| i32::try_from(it).is_err())
        }
        ("format", Value::Number(_)) if *rule == "int64" || *rule == "double" => false,
        ("x-kubernetes-list-type" | "x-kubernetes-list-map-keys", Value::Array(items)) => {
            has_duplicates(items, schema)
        }
        ("allOf", _) => return branches().max().unwrap_or(Verdict::Untouched),
        ("anyOf", _) => return branches().min().unwrap_or(Verdict::Untouched),
        ("oneOf", _) if branches().all(|it| it != Verdict::Unknown) => {
            branches().filter(|it| *it == Verdict::Untouched).count() != 1
        }
        ("not", _) => return by_schema(rule, value).opposite(),
        ("properties", _) => {
            let fields = rule.as_object().into_iter().flatten();
            let verdicts =
                fields.filter_map(|(name, schema)| Some(by_schema(schema, value.get(name)?)));
            return verdicts.max().unwrap_or(Verdict::Untouched);
        }
        ("items", _) => {
            return list(value)
                .iter()
                .map(|item| by_schema(rule, item))
                .max()
                .unwrap_or(Verdict::Untouched);
        }
        ("pattern", _) => false,
        _ => return Verdict::Unknown,
    })
}

/// A branch of `oneOf` and its like.
fn by_schema(schema: &Value, value: &Value) -> Verdict {
    let keywords = schema.as_object().into_iter().flat_map(|it| it.keys());
    keywords.map(|keyword| by_keyword(keyword, schema, value)).max().unwrap_or(Verdict::Untouched)
}

fn has_duplicates(items: &[Value], schema: &Value) -> bool {
    let keys: Vec<_> =
        list(&schema["x-kubernetes-list-map-keys"]).iter().filter_map(Value::as_str).collect();
    let mut seen = HashSet::new();
    match schema["x-kubernetes-list-type"].as_str() {
        Some("set") => !items.iter().all(|item| seen.insert(vec![item])),
        Some("map") => {
            !items.iter().all(|item| seen.insert(keys.iter().map(|key| &item[key]).collect()))
        }
        _ => false,
    }
}
