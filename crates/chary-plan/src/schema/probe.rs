//! Whether one finding touches one object.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use super::rules::Rule;
use super::validation::{self, Verdict};

/// Where a finding's values are in an object, and which of them it touches.
pub(super) struct Probe {
    /// The version to read the objects in. Empty for any.
    pub version: String,
    pub steps: Vec<Step>,
    pub test: Test,
    /// The probes of other findings for the same field, which this finding stands for.
    pub also: Vec<Probe>,
}

#[derive(Clone)]
pub(super) enum Step {
    Field(String),
    Items,
    /// Each key of an object but these.
    OtherKeys(BTreeSet<String>),
}

pub(super) enum Test {
    Present,
    /// The field is missing from an object that is there.
    Absent,
    /// The same, or it has this value. The API server fills in a default as it reads, so such a value may not be stored.
    AbsentOr(Value),
    /// The value does not meet this keyword of this schema.
    Breaks(String, Value),
    Fails(Box<Rule>),
    /// What happens to a value here is not known.
    Unknown,
}

impl Test {
    pub fn breaks(keyword: &str, schema: &Value) -> Self {
        let own = schema
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !["properties", "items"].contains(&key.as_str()));
        Self::Breaks(keyword.into(), own.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    /// `value` is `None` for a field that its object lacks.
    fn judge(&self, value: Option<&Value>) -> Verdict {
        match (self, value) {
            (Self::Absent | Self::AbsentOr(_), None) | (Self::Present, Some(_)) => Verdict::Touched,
            (_, None) => Verdict::Untouched,
            (Self::Absent, Some(value)) => Verdict::touched_if(value.is_null()),
            (Self::AbsentOr(default), Some(value)) => {
                Verdict::touched_if(value.is_null() || has_all_of(value, default))
            }
            (Self::Breaks(keyword, schema), Some(value)) => {
                validation::by_keyword(keyword, schema, value)
            }
            (Self::Fails(rule), Some(value)) => rule.judge(value),
            (Self::Unknown, Some(_)) => Verdict::Unknown,
        }
    }
}

/// Whether `value` may have come from `default`. The fields of a default object get their own defaults too.
fn has_all_of(value: &Value, default: &Value) -> bool {
    crate::json::contains(value, default, |_| false, Value::eq)
}

impl Probe {
    pub fn judge(&self, object: &Value) -> Verdict {
        let own = self.judge_below(&self.steps, object);
        self.also.iter().map(|it| it.judge(object)).fold(own, Verdict::max)
    }

    fn judge_below(&self, steps: &[Step], value: &Value) -> Verdict {
        let Some((step, rest)) = steps.split_first() else { return self.test.judge(Some(value)) };
        let below = |child| self.judge_below(rest, child);
        let verdict = match (step, value) {
            (Step::Field(name), Value::Object(fields)) => match fields.get(name) {
                None if rest.is_empty() => Some(self.test.judge(None)),
                child => child.map(below),
            },
            (Step::OtherKeys(declared), Value::Object(fields)) => fields
                .iter()
                .filter(|(key, _)| !declared.contains(*key))
                .map(|(_, child)| below(child))
                .max(),
            (Step::Items, Value::Array(items)) => items.iter().map(below).max(),
            _ => None,
        };
        verdict.unwrap_or(Verdict::Untouched)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        match self {
            Self::Field(name) if is_plain(name) => write!(f, ".{name}"),
            Self::Field(name) => write!(f, "[{}]", Value::from(name.as_str())),
            Self::Items => f.write_str("[*]"),
            Self::OtherKeys(_) => f.write_str(".*"),
        }
    }
}
