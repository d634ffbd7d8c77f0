//! A schema's CEL rules: whether a new one can refuse what was valid, and whether it refuses one value.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

use kube_cel::cel::{self, Context, Program};
use kube_cel::{CompiledSchema, ErrorKind};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::Class::{Safe, Unknown};
use super::validation::Verdict;
use super::{Place, Test, list, same_items, structure};

const RULES: &str = "x-kubernetes-validations";
/// The CEL parser and interpreter recurse, with large frames.
const STACK_BYTES: usize = 64 << 20;
/// A rule is evaluated for each combination of this many optional fields at most.
const MAX_OPTIONAL_FIELDS: usize = 8;

/// Runs `work` on a thread of its own, which also contains any panic of the interpreter.
pub(super) fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work)
            .ok()?
            .join()
            .ok()
    })
}

pub(super) fn compare(old: &Value, new: &Value, at: &mut Place) {
    fn checks(schema: &Value) -> BTreeSet<(&str, bool)> {
        list(&schema[RULES])
            .iter()
            .map(|rule| {
                (rule["rule"].as_str().unwrap_or_default(), rule["optionalOldSelf"] == true)
            })
            .collect()
    }
    let one_line = |rule: &str| rule.split_whitespace().collect::<Vec<_>>().join(" ");
    let (before, after) = (checks(old), checks(new));
    for &(rule, optional_old_self) in after.difference(&before) {
        let name = format!("the CEL rule `{}` is new", one_line(rule));
        let is_wider =
            alternative(rule).is_some_and(|it| before.contains(&(it, optional_old_self)));
        if is_wider || on_large_stack(|| holds_for_old_objects(rule, old, new)) == Some(true) {
            at.note(Safe, format!("{name}, and all that was valid passes it"));
        } else {
            let mut schema = without_rules(new);
            schema[RULES] = json!([{"rule": rule, "optionalOldSelf": optional_old_self}]);
            let test = Test::Fails(Box::new(Rule { schema, compiled: OnceLock::new() }));
            at.note_if(test, Unknown, format!("{name}, and Chary cannot tell what it refuses"));
        }
    }
    for (rule, _) in before.difference(&after) {
        at.note(Safe, format!("the CEL rule `{}` is removed", one_line(rule)));
    }
    if before == after && !same_items(&old[RULES], &new[RULES]) {
        at.note(Safe, "the message of a CEL rule changes");
    }
}

/// `OTHER`, if `rule` is `has(self.field) || (OTHER)`. All that passes `OTHER` then passes `rule`.
fn alternative(rule: &str) -> Option<&str> {
    let (field, other) = rule.strip_prefix("has(self.")?.split_once(") || (")?;
    other.strip_suffix(')').filter(|_| field.chars().all(char::is_alphanumeric))
}

/// One rule, with the schema that gives its values their types and defaults.
pub(super) struct Rule {
    schema: Value,
    compiled: OnceLock<CompiledSchema>,
}

impl Rule {
    /// Judges an update that leaves `value` as it is. An error may be the interpreter's own, so it decides nothing.
    pub fn judge(&self, value: &Value) -> Verdict {
        let compiled = self.compiled.get_or_init(|| kube_cel::compile_schema(&self.schema));
        let old = self.schema[RULES][0]["rule"]
            .as_str()
            .is_some_and(|it| it.contains("oldSelf"))
            .then_some(value);
        match kube_cel::validate_compiled(compiled, value, old) {
            _ if value.is_null() => Verdict::Untouched,
            Ok(()) => Verdict::Untouched,
            Err(errors)
                if errors.as_slice().iter().any(|it| it.kind == ErrorKind::ValidationFailure) =>
            {
                Verdict::Touched
            }
            Err(_) => Verdict::Unknown,
        }
    }
}

fn without_rules(schema: &Value) -> Value {
    let Value::Object(keywords) = schema else { return schema.clone() };
    let kept = keywords.iter().filter(|(key, _)| ![RULES, "description"].contains(&key.as_str()));
    let stripped = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("properties", Value::Object(fields)) => (
            key.clone(),
            fields.iter().map(|(name, it)| (name.clone(), without_rules(it))).collect(),
        ),
        ("items" | "additionalProperties", _) => (key.clone(), without_rules(value)),
        _ => (key.clone(), value.clone()),
    };
    kept.map(stripped).collect()
}

/// What the two schemas say of a field in an object that the old one accepted, given that its parent is there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Never,
    Optional,
    Always,
}

/// A part of a rule that depends only on which fields are there.
enum Atom {
    Has(String),
    /// A comparison of this field with a value that its old enum lacks, and the result.
    Compares(String, bool),
}

/// Whether `rule` is true whichever of the old fields an object has. Each [`Atom`] becomes a variable and `self` stays
/// undefined, so a result that depends on any other value is an error, and proves nothing.
fn holds_for_old_objects(rule: &str, old: &Value, new: &Value) -> bool {
    static ATOM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let path = r"(?:self|oldSelf)(?:\.[A-Za-z][A-Za-z0-9]*)+";
        Regex::new(&format!(
            r#"(^|[^.\w])(?:has\(\s*({path})\s*\)|({path})\s*(==|!=)\s*['"]([\w./-]*)['"])"#
        ))
        .ok()
    });
    let Some(atom) = ATOM.as_ref() else { return false };
    let (mut atoms, mut fields) = (Vec::new(), BTreeMap::new());
    let source = atom.replace_all(rule, |found: &Captures| {
        let path = found.get(2).or(found.get(3)).map_or("", |it| it.as_str());
        let (before, after) = note_fields(path, old, new, &mut fields);
        atoms.push(match found.get(5) {
            None => Atom::Has(path.into()),
            Some(value) => {
                let choices = list(&before["enum"]);
                let value = json!(value.as_str());
                if choices.is_empty() || choices.contains(&value) || after["default"] == value {
                    return found[0].to_owned();
                }
                Atom::Compares(path.into(), &found[4] == "!=")
            }
        });
        format!("{}atom{}", &found[1], atoms.len() - 1)
    });
    let optional: Vec<_> =
        fields.iter().filter(|(_, it)| **it == Presence::Optional).map(|(path, _)| path).collect();
    let program = Program::compile(&source)
        .ok()
        .filter(|_| optional.len() <= MAX_OPTIONAL_FIELDS && !atoms.is_empty());
    let Some(program) = program else { return false };
    (0..1_u32 << optional.len()).all(|chosen| {
        let is_absent = |(path, presence): (&String, &Presence)| match optional
            .iter()
            .position(|it| *it == path)
        {
            Some(bit) => chosen & (1 << bit) == 0,
            None => *presence == Presence::Never,
        };
        let is_there = |path: &str| {
            !fields.iter().any(|field| {
                format!("{path}.").starts_with(&format!("{}.", field.0)) && is_absent(field)
            })
        };
        let mut context = Context::default();
        for (index, atom) in atoms.iter().enumerate() {
            // Looking into a field that is not there is an error, so its variable stays undefined.
            let value = match atom {
                Atom::Has(path) => path
                    .rsplit_once('.')
                    .filter(|(parent, _)| is_there(parent))
                    .map(|_| is_there(path)),
                Atom::Compares(path, result) => is_there(path).then_some(*result),
            };
            value
                .into_iter()
                .for_each(|value| context.add_variable_from_value(format!("atom{index}"), value));
        }
        program.execute(&context) == Ok(cel::Value::Bool(true))
    })
}

/// Enters each field along `path` in `fields`, and returns the old and the new schema of the last.
fn note_fields<'a>(
    path: &str,
    mut old: &'a Value,
    mut new: &'a Value,
    fields: &mut BTreeMap<String, Presence>,
) -> (&'a Value, &'a Value) {
    let mut names = path.split('.');
    let mut so_far = names.next().unwrap_or_default().to_owned();
    for name in names {
        let (before, after) = (structure::schema_of(old, name), structure::schema_of(new, name));
        let is_required = list(&old["required"]).contains(&json!(name))
            && before.is_some_and(|it| it["nullable"] != true);
        let has_default = after.is_some_and(|it| !it["default"].is_null());
        let is_new = before.is_none()
            && old["type"] == "object"
            && old["x-kubernetes-embedded-resource"] != true;
        so_far = format!("{so_far}.{name}");
        let presence = match (is_required && after.is_some(), is_new && !has_default) {
            (true, _) => Presence::Always,
            (_, true) => Presence::Never,
            _ => Presence::Optional,
        };
        fields.insert(so_far.clone(), presence);
        // A default object brings fields of its own, of which the old schema says nothing.
        let gains_default = after
            .map(|it| &it["default"])
            .is_some_and(|it| before.is_none_or(|old| old["default"] != *it) && it.is_object());
        (old, new) = (
            before.filter(|_| !gains_default).unwrap_or(&Value::Null),
            after.unwrap_or(&Value::Null),
        );
    }
    (old, new)
}
