//! What a change to a CustomResourceDefinition does to the objects that exist, and to those who write them.
//!
//! A change gets the class of the worst that it can do. A keyword without a rule here is
//! [`Class::Unknown`], so a newer Kubernetes cannot make a change look safe.

mod constraints;
mod definition;
mod impact;
pub mod openapi;
mod pattern;
mod probe;
mod review;
mod rules;
mod structure;
#[cfg(test)]
mod tests;
mod validation;
mod versions;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::impact::{Affected, Impact};
use self::probe::{Probe, Step, Test};
pub use self::review::Review;
use crate::json::items as list;
use crate::render::counted;

/// The worst that a change to a CRD can do to its objects, from harmless to destructive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Class {
    /// Every object stays as it is, and every write that passed still passes.
    Safe,
    /// Nothing stored is lost, but a write that passed may now be refused.
    RejectsWrites,
    /// The schemas alone do not tell.
    Unknown,
    /// Stored values vanish, or stored objects can no longer be read.
    LosesData,
}

impl Class {
    /// The name that users write in `autoApprove`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::RejectsWrites => "rejectsWrites",
            Self::Unknown => "unknown",
            Self::LosesData => "losesData",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One change to a CRD, and what it would break.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    /// The CRD's name.
    pub crd: String,
    /// The CRD version that changes. Empty for a change to the CRD as a whole.
    pub version: String,
    /// The field in the custom resource, with `[*]` for a list's items and `*` for undeclared keys.
    /// Empty for a change to a version as a whole.
    pub path: String,
    pub class: Class,
    pub message: String,
    /// The stored objects that it touches. `None` if they were not looked at, or could not be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affected: Option<Affected>,
    /// Why they could not be checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
}

impl Finding {
    /// A finding about the CRD as a whole.
    pub fn new(crd: &str, class: Class, message: impl Into<String>) -> Self {
        let (version, path) = Default::default();
        Self {
            crd: crd.into(),
            version,
            path,
            class,
            message: message.into(),
            affected: None,
            unchecked: None,
        }
    }

    /// Whether it is known to touch no stored object.
    pub fn touches_nothing(&self) -> bool {
        self.affected.as_ref().is_some_and(|it| it.count == 0)
    }

    /// The class, or `Safe` if no stored object is touched.
    pub fn danger(&self) -> Class {
        if self.touches_nothing() { Class::Safe } else { self.class }
    }

    /// The message, and what is known of the stored objects.
    pub fn consequence(&self) -> String {
        match (&self.affected, &self.unchecked) {
            (Some(affected), _) => format!("{}; it touches {affected}", self.message),
            (None, Some(why)) => {
                format!("{}; the stored objects could not be checked: {why}", self.message)
            }
            (None, None) => self.message.clone(),
        }
    }

    /// One line for all of a CRD's `findings` that touch nothing.
    pub fn folded<'a>(findings: impl IntoIterator<Item = &'a Self>) -> Option<String> {
        let untouched = findings.into_iter().filter(|it| it.touches_nothing());
        let totals: Vec<_> = untouched.filter_map(|it| Some(it.affected.as_ref()?.total)).collect();
        let (total, verb) = (
            *totals.iter().max()?,
            if totals.len() == 1 { "is not safe touches" } else { "are not safe touch" },
        );
        Some(format!(
            "{} that {verb} {}",
            counted(totals.len(), "change"),
            Affected { total, ..Affected::default() }
        ))
    }

    /// The version and the path, as far as the finding has them: `v1 spec.size`.
    pub fn location(&self) -> String {
        format!("{} {}", self.version, self.path).trim().to_owned()
    }

    fn sentence(&self) -> String {
        match self.location().as_str() {
            "" => self.consequence(),
            location => format!("{location}: {}", self.consequence()),
        }
    }
}

/// `losesData: v1 spec.size: the field is removed: …`
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.class, self.sentence())
    }
}

/// Classes every change from one whole CRD to another, the worst first.
///
/// `old` should keep its `status` if it comes from a cluster: `storedVersions` tells which versions can go.
pub fn check(old: &Value, new: &Value) -> Vec<Finding> {
    Impact::of(old, new).findings()
}

/// What the API server fills in for each field of `schema` that has a default, by a path such as `.spec.ports.protocol`.
/// A map's keys are `*`.
pub fn defaults(schema: &Value) -> BTreeMap<String, Value> {
    let mut all =
        if schema["items"].is_object() { defaults(&schema["items"]) } else { BTreeMap::new() };
    if schema["additionalProperties"].is_object() {
        let values = defaults(&schema["additionalProperties"]).into_iter();
        all.extend(values.map(|(path, it)| (format!(".*{path}"), it)));
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        all.extend(
            field
                .get("default")
                .map(|it| (format!(".{name}"), kube_cel::apply_defaults(field, it))),
        );
        all.extend(defaults(field).into_iter().map(|(path, it)| (format!(".{name}{path}"), it)));
    }
    all
}

/// A finding, and how to tell whether it touches an object.
type Noted = (Finding, Probe);

/// The CRD, version and field that are being compared, and the list to which findings are added.
struct Place<'a> {
    crd: &'a str,
    version: &'a str,
    /// The version in which the objects have the values that the change is about.
    read_in: &'a str,
    steps: Vec<Step>,
    findings: &'a mut Vec<Noted>,
}

impl<'a> Place<'a> {
    fn of(crd: &'a str, findings: &'a mut Vec<Noted>) -> Self {
        Self { crd, version: "", read_in: "", steps: Vec::new(), findings }
    }

    /// Notes a change that touches each object with a value here.
    fn note(&mut self, class: Class, message: impl Into<String>) {
        self.note_if(Test::Present, class, message);
    }

    /// Notes a change that touches each object whose value here meets `test`.
    fn note_if(&mut self, test: Test, class: Class, message: impl Into<String>) {
        let path: String = self.steps.iter().map(Step::to_string).collect();
        let finding = Finding {
            version: self.version.to_owned(),
            path: path.trim_start_matches('.').into(),
            ..Finding::new(self.crd, class, message)
        };
        self.findings.push((
            finding,
            Probe {
                version: self.read_in.into(),
                steps: self.steps.clone(),
                test,
                also: Vec::new(),
            },
        ));
    }

    fn cannot_judge(&mut self, keyword: &str) {
        let message = format!("`{keyword}` changes, and Chary cannot tell what that does");
        self.note_if(Test::Unknown, Class::Unknown, message);
    }

    fn version<'b>(&'b mut self, version: &'b str) -> Place<'b> {
        Place { version, read_in: version, ..Place::of(self.crd, self.findings) }
    }

    fn field(&mut self, name: &str) -> Place<'_> {
        self.below(Step::Field(name.into()))
    }

    fn below(&mut self, step: Step) -> Place<'_> {
        let steps = self.steps.iter().cloned().chain([step]).collect();
        Place {
            crd: self.crd,
            version: self.version,
            read_in: self.read_in,
            steps,
            findings: self.findings,
        }
    }
}

/// The keys of either object.
fn keys<'a>(old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .map(String::as_str)
        .collect()
}

/// The keys whose values differ. The API server drops empty values, so those equal absence.
fn changed_keys<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a str> {
    keys(old, new)
        .into_iter()
        .filter(|&key| old[key] != new[key] && !(is_unset(&old[key]) && is_unset(&new[key])))
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// The items of one list that the other lacks.
fn missing_from<'a>(other: &Value, items: &'a Value) -> Vec<&'a Value> {
    let other: HashSet<_> = list(other).iter().collect();
    list(items).iter().filter(|item| !other.contains(item)).collect()
}

fn same_items(old: &Value, new: &Value) -> bool {
    missing_from(old, new).is_empty() && missing_from(new, old).is_empty()
}
