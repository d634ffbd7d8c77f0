//! The keywords that say which values one field takes.

use serde_json::{Value, json};

use super::Class::{LosesData, RejectsWrites, Safe, Unknown};
use super::{
    Place, Test, changed_keys, is_unset, list, missing_from, pattern, rules, same_items, structure,
};

pub(super) fn compare(old: &Value, new: &Value, at: &mut Place) {
    // Defaults are compared on their own. For other keywords an empty value equals absence, but `false`, `""` and `[]`
    // are real defaults.
    default(&old["default"], &new["default"], at);

    for key in changed_keys(old, new) {
        let (before, after, known) = (&old[key], &new[key], at.findings.len());
        match key {
            "default" => {}
            _ if structure::KEYWORDS.contains(&key) => {}
            "description" | "title" | "example" | "externalDocs" => {
                at.note(Safe, format!("the {key} changes"))
            }
            "required" => {
                required(old, new, at);
                continue;
            }
            "enum" => allowed_values(before, after, at),
            "minimum" => limit(key, before.as_f64(), after.as_f64(), f64::gt, at),
            "minLength" | "minItems" | "minProperties" => {
                limit(key, count(before), count(after), f64::gt, at)
            }
            "maximum" | "maxLength" | "maxItems" | "maxProperties" => {
                limit(key, before.as_f64(), after.as_f64(), f64::lt, at);
            }
            "exclusiveMinimum" => exclusive("minimum", after, old, new, at),
            "exclusiveMaximum" => exclusive("maximum", after, old, new, at),
            "nullable" if after == true => at.note(Safe, "null is now allowed"),
            "nullable" => {
                at.note(LosesData, "the field is no longer nullable: stored nulls are dropped")
            }
            "pattern" | "format" | "multipleOf" | "uniqueItems" => {
                restriction(key, before, after, at)
            }
            "allOf" | "anyOf" | "oneOf" | "not" => combinator(key, old, new, at),
            "x-kubernetes-validations" => {
                rules::compare(old, new, at);
                continue;
            }
            "x-kubernetes-list-type" => list_type(before, after, at),
            "x-kubernetes-list-map-keys"
                if is_unset(before) || is_unset(after) || same_items(before, after) => {}
            "x-kubernetes-map-type" if before != "atomic" && after != "atomic" => {}
            _ => at.cannot_judge(key),
        }
        // What was noted for this keyword touches the values that the keyword now refuses.
        for (_, probe) in at.findings.iter_mut().skip(known).filter(|(it, _)| it.class != Safe) {
            probe.test = Test::breaks(key, new);
        }
    }
}

pub(super) fn default(old: &Value, new: &Value, at: &mut Place) {
    let message = match (old, new) {
        _ if old == new => return,
        (Value::Null, _) => format!(
            "the default {new} is added: objects without the field, stored ones too, gain it"
        ),
        (_, Value::Null) => format!(
            "the default {old} is removed: objects written without the field no longer get it"
        ),
        _ => format!(
            "the default changes from {old} to {new}: a manifest without the field means something else"
        ),
    };
    at.note_if(Test::AbsentOr(old.clone()), Unknown, message);
}

fn required(old: &Value, new: &Value, at: &mut Place) {
    for name in
        missing_from(&old["required"], &new["required"]).into_iter().filter_map(Value::as_str)
    {
        let message = if new["properties"][name]["default"].is_null() {
            "the field is now required: objects without it are refused, stored ones at their next write"
        } else {
            "the field is now required: the API server fills in its default, but validators such as linters refuse a manifest without it"
        };
        at.field(name).note_if(Test::Absent, RejectsWrites, message);
    }
    for name in
        missing_from(&new["required"], &old["required"]).into_iter().filter_map(Value::as_str)
    {
        if new["properties"].get(name).is_some() || old["properties"].get(name).is_none() {
            at.field(name).note(Safe, "the field is no longer required");
        }
    }
}

fn allowed_values(old: &Value, new: &Value, at: &mut Place) {
    let joined =
        |values: &[&Value]| values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let (added, removed) = (missing_from(old, new), missing_from(new, old));
    if is_unset(new) {
        return at.note(Safe, "the enum is removed: any value is allowed");
    }
    if is_unset(old) {
        return at.note(
            RejectsWrites,
            format!("an enum is added: values other than {} are refused", joined(&added)),
        );
    }
    if !removed.is_empty() {
        at.note(
            RejectsWrites,
            format!("the enum loses {}: writing that is refused", joined(&removed)),
        );
    }
    if !added.is_empty() {
        at.note(Safe, format!("the enum gains {}", joined(&added)));
    }
}

/// A limit such as `minLength` as a number. Zero limits nothing, and so counts as absent.
fn count(limit: &Value) -> Option<f64> {
    limit.as_f64().filter(|&least| least > 0.0)
}

fn limit(
    key: &str,
    old: Option<f64>,
    new: Option<f64>,
    tighter: fn(&f64, &f64) -> bool,
    at: &mut Place,
) {
    match (old, new) {
        _ if old == new => {}
        (Some(old), Some(new)) if tighter(&new, &old) => {
            at.note(
                RejectsWrites,
                format!("`{key}` tightens from {old} to {new}: values in between are refused"),
            );
        }
        (Some(old), Some(new)) => at.note(Safe, format!("`{key}` loosens from {old} to {new}")),
        (None, Some(new)) => {
            at.note(RejectsWrites, format!("`{key}: {new}` is added: values beyond it are refused"))
        }
        (_, None) => at.note(Safe, format!("`{key}` is removed")),
    }
}

fn exclusive(bound: &str, excluded: &Value, old: &Value, new: &Value, at: &mut Place) {
    // If the bound's value changes too, that change is judged, and a change of its exclusiveness is not.
    match old[bound].as_f64() {
        Some(value) if new[bound].as_f64() != Some(value) => {}
        Some(value) if excluded == true => {
            at.note(
                RejectsWrites,
                format!("the {bound} becomes exclusive: {value} itself is refused"),
            );
        }
        Some(value) => {
            at.note(Safe, format!("the {bound} becomes inclusive: {value} itself is allowed"))
        }
        None => {}
    }
}

fn restriction(key: &str, old: &Value, new: &Value, at: &mut Place) {
    let looser = match key {
        "format" => matches!(
            (old.as_str(), new.as_str()),
            (Some("int32"), Some("int64")) | (Some("float"), Some("double"))
        ),
        "pattern" => {
            old.as_str().zip(new.as_str()).is_some_and(|(old, new)| pattern::widens(old, new))
        }
        "multipleOf" => old.as_f64().zip(new.as_f64()).is_some_and(|(old, new)| old % new == 0.0),
        _ => false,
    };
    if is_unset(new) {
        at.note(Safe, format!("`{key}` is removed"));
    } else if is_unset(old) {
        at.note(
            RejectsWrites,
            format!("`{key}: {new}` is added: values that do not fit it are refused"),
        );
    } else if looser {
        at.note(Safe, format!("`{key}` loosens from {old} to {new}"));
    } else {
        at.note(
            RejectsWrites,
            format!(
                "`{key}` changes from {old} to {new}: values that fit only the old one are refused"
            ),
        );
    }
}

fn combinator(key: &str, old: &Value, new: &Value, at: &mut Place) {
    let (before, after) = (&old[key], &new[key]);
    let reordered =
        before.is_array() && list(before).len() == list(after).len() && same_items(before, after);
    // CRD generators write `anyOf: [integer, string]` beside `x-kubernetes-int-or-string`. That adds no constraint.
    let restates_type = key == "anyOf"
        && new["x-kubernetes-int-or-string"] == true
        && same_items(after, &json!([{"type": "integer"}, {"type": "string"}]));
    if is_unset(after) {
        at.note(Safe, format!("`{key}` is removed"));
    } else if !reordered && !restates_type {
        at.cannot_judge(key);
    }
}

fn list_type(old: &Value, new: &Value, at: &mut Place) {
    match (old.as_str().unwrap_or("atomic"), new.as_str().unwrap_or("atomic")) {
        (old, new) if old == new => {}
        ("atomic", new) => at.note(RejectsWrites, format!("the list becomes a {new}: duplicate items are refused")),
        (old, new) => at.note(
            Unknown,
            format!("the list type changes from {old} to {new}: one writer's apply may replace another's items"),
        ),
    }
}
