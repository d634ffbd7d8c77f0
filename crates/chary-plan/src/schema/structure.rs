//! The shape of a schema: types, and which fields survive the API server's pruning.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Class::{LosesData, RejectsWrites, Safe, Unknown};
use super::{Place, Step, Test, constraints, keys};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// The schema keywords that this module compares. The others are compared as constraints.
pub(super) const KEYWORDS: [&str; 6] =
    ["type", "properties", "additionalProperties", "items", PRESERVE, INT_OR_STRING];

/// The schema of any value below `x-kubernetes-preserve-unknown-fields`: every value is accepted, and all of it is
/// kept.
static FREE_FORM: LazyLock<Value> = LazyLock::new(|| json!({PRESERVE: true}));
/// The schema of a value below `additionalProperties: true`: every value is accepted, but an object loses its fields.
static UNTYPED: LazyLock<Value> = LazyLock::new(|| json!({}));

pub(super) fn compare_roots(old: &Value, new: &Value, at: &mut Place) {
    if old.is_object() && new.is_object() {
        compare(&with_implicit_fields(old), &with_implicit_fields(new), at);
    } else if old != new {
        at.note_if(
            Test::Unknown,
            Unknown,
            "one side has no `openAPIV3Schema`, so the two cannot be compared",
        );
    }
}

/// `schema` with `apiVersion`, `kind` and `metadata`, which a resource has whether or not its schema lists them.
fn with_implicit_fields(schema: &Value) -> Value {
    fn declare<'a>(parent: &'a mut Value, name: &str, kind: &str) -> Option<&'a mut Value> {
        let properties = parent.as_object_mut()?.entry("properties").or_insert_with(|| json!({}));
        Some(properties.as_object_mut()?.entry(name).or_insert_with(|| json!({"type": kind})))
    }
    let mut schema = schema.clone();
    declare(&mut schema, "apiVersion", "string");
    declare(&mut schema, "kind", "string");
    if let Some(metadata) = declare(&mut schema, "metadata", "object") {
        declare(metadata, "name", "string");
        declare(metadata, "generateName", "string");
    }
    schema
}

fn compare(old: &Value, new: &Value, at: &mut Place) {
    if old == new {
        return;
    }
    let (before, after) = (Type::of(old), Type::of(new));
    if before != after && !after.includes(before) {
        changed_type(old, new, at);
        // After a change of type, the remaining keywords are compared only if the old schema could have stored values
        // of the new type.
        let shares_integers = before.includes(Type::INTEGER) && after.includes(Type::INTEGER);
        if before != Type::Any && !before.includes(after) && !shares_integers {
            constraints::default(&old["default"], &new["default"], at);
            return;
        }
    } else if before != after {
        at.note(Safe, format!("the type widens from {before} to {after}"));
    }
    constraints::compare(old, new, at);

    if before.includes(Type::OBJECT) && after.includes(Type::OBJECT) {
        let declared = keys(&old["properties"], &new["properties"]);
        // One more field, by default, may be one too many for a constraint that counts or combines them.
        let counts_fields =
            ["maxProperties", "oneOf", "anyOf", "allOf", "not"].iter().any(|it| !new[it].is_null());
        for name in &declared {
            let (before, after) = (schema_of(old, name), schema_of(new, name));
            if counts_fields && before.is_none() && after.is_some_and(|it| !it["default"].is_null())
            {
                at.field(name).note_if(
                    Test::Absent,
                    Unknown,
                    "the field is new, and its default may break a constraint of its parent",
                );
            } else {
                field(before, after, &mut at.field(name));
            }
        }
        let others = Step::OtherKeys(declared.into_iter().map(Into::into).collect());
        undeclared_fields(undeclared(old), undeclared(new), &mut at.below(others));
    }
    let declares_items = old["items"].is_object() || new["items"].is_object();
    if declares_items && before.includes(Type::ARRAY) && after.includes(Type::ARRAY) {
        compare(&items(old), &items(new), &mut at.below(Step::Items));
    }
}

fn changed_type(old: &Value, new: &Value, at: &mut Place) {
    let (before, after) = (Type::of(old), Type::of(new));
    let change = format!("the type changes from {before} to {after}");
    let keeps_fields = new[PRESERVE] == true || (before == Type::Any && after == Type::OBJECT);
    if holds_fields(old) && !keeps_fields {
        at.note_if(
            Test::breaks("type", new),
            LosesData,
            format!("{change}: the fields of an object stored here are erased"),
        );
    } else {
        at.note_if(
            Test::breaks("type", new),
            RejectsWrites,
            format!("{change}: values of another type are refused"),
        );
    }
}

fn field(old: Option<&Value>, new: Option<&Value>, at: &mut Place) {
    match (old, new) {
        (Some(old), Some(new)) => compare(old, new, at),
        (Some(_), None) => {
            at.note(
                LosesData,
                "the field is removed: its values are hidden at once, and erased at the next write",
            );
        }
        (None, Some(new)) if !new["default"].is_null() => {
            at.note(Safe, format!("the field is new, with the default {}", new["default"]));
        }
        (None, Some(_)) => at.note(Safe, "the field is new"),
        (None, None) => {}
    }
}

fn undeclared_fields(old: Option<&Value>, new: Option<&Value>, at: &mut Place) {
    match (old, new) {
        (Some(old), Some(new)) => compare(old, new, at),
        (Some(_), None) => at.note(
            LosesData,
            "undeclared fields are no longer kept: they are hidden at once, and erased at the next write",
        ),
        (None, Some(_)) => at.note(Safe, "undeclared fields are now kept"),
        (None, None) => {}
    }
}

/// The schema of the value under the key `name` of `object`. `None` if the API server prunes that key.
pub(super) fn schema_of<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object["properties"].get(name).or_else(|| undeclared(object))
}

fn undeclared(object: &Value) -> Option<&Value> {
    match &object["additionalProperties"] {
        schema @ Value::Object(_) => Some(schema),
        Value::Bool(true) => Some(&UNTYPED),
        _ => (object[PRESERVE] == true).then(|| &*FREE_FORM),
    }
}

/// A list passes `x-kubernetes-preserve-unknown-fields` on to its items.
fn items(array: &Value) -> Cow<'_, Value> {
    match (&array["items"], array[PRESERVE] == true) {
        (Value::Object(items), true) => {
            let mut items = items.clone();
            items.insert(PRESERVE.to_owned(), true.into());
            Cow::Owned(items.into())
        }
        (items @ Value::Object(_), false) => Cow::Borrowed(items),
        (_, true) => Cow::Borrowed(&FREE_FORM),
        (_, false) => Cow::Borrowed(&UNTYPED),
    }
}

/// Whether a stored value can contain fields, which a schema of another type would prune.
fn holds_fields(schema: &Value) -> bool {
    match Type::of(schema) {
        Type::OBJECT | Type::Any => {
            schema["properties"].is_object() || undeclared(schema).is_some()
        }
        Type::ARRAY => holds_fields(&items(schema)),
        _ => false,
    }
}

/// The JSON types that a schema accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Type<'a> {
    Any,
    IntOrString,
    Named(&'a str),
}

impl<'a> Type<'a> {
    const INTEGER: Self = Self::Named("integer");
    const OBJECT: Self = Self::Named("object");
    const ARRAY: Self = Self::Named("array");

    fn of(schema: &'a Value) -> Self {
        match schema["type"].as_str() {
            _ if schema[INT_OR_STRING] == true => Self::IntOrString,
            None | Some("") => Self::Any,
            Some(name) => Self::Named(name),
        }
    }

    fn includes(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Any, _)
                    | (Self::IntOrString, Self::Named("integer" | "string"))
                    | (Self::Named("number"), Self::Named("integer"))
            )
    }
}

impl std::fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Any => "free-form",
            Self::IntOrString => "integer or string",
            Self::Named(name) => name,
        })
    }
}

/// Whether `value` is of a type that `schema` accepts.
pub(super) fn has_type(value: &Value, schema: &Value) -> bool {
    let name = match value {
        Value::Null => return schema["nullable"] == true || Type::of(schema) == Type::Any,
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    Type::of(schema).includes(Type::Named(name))
}
