//! What a change to a CustomResourceDefinition does to the objects that exist, and to those who write them.
//!
//! A change gets the class of the worst that it can do. A keyword without a rule here is
//! [`Class::Unknown`], so a newer Kubernetes cannot make a change look safe.

mod constraints;
mod definition;
mod review;
mod structure;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::review::Review;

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
}

impl Finding {
    /// The version and the path, as far as the finding has them: `v1 spec.size`.
    pub fn location(&self) -> String {
        format!("{} {}", self.version, self.path).trim().to_owned()
    }

    fn sentence(&self) -> String {
        match self.location().as_str() {
            "" => self.message.clone(),
            location => format!("{location}: {}", self.message),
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
    let crd =
        [new, old].iter().find_map(|crd| crd["metadata"]["name"].as_str()).unwrap_or_default();
    let mut findings = Vec::new();
    definition::compare(
        old,
        new,
        &mut Place { crd, version: "", path: String::new(), findings: &mut findings },
    );
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.class));
    findings
}

/// The CRD, version and field that are being compared, and the list to which findings are added.
struct Place<'a> {
    crd: &'a str,
    version: &'a str,
    path: String,
    findings: &'a mut Vec<Finding>,
}

impl Place<'_> {
    fn note(&mut self, class: Class, message: impl Into<String>) {
        self.findings.push(Finding {
            crd: self.crd.to_owned(),
            version: self.version.to_owned(),
            path: self.path.clone(),
            class,
            message: message.into(),
        });
    }

    fn cannot_judge(&mut self, keyword: &str) {
        self.note(
            Class::Unknown,
            format!("`{keyword}` changes, and Chary cannot tell what that does"),
        );
    }

    fn version<'b>(&'b mut self, version: &'b str) -> Place<'b> {
        Place { crd: self.crd, version, path: String::new(), findings: self.findings }
    }

    fn field(&mut self, name: &str) -> Place<'_> {
        let plain =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if plain { self.dotted(name) } else { self.below(&format!("[{}]", Value::from(name))) }
    }

    fn undeclared_keys(&mut self) -> Place<'_> {
        self.dotted("*")
    }

    fn items(&mut self) -> Place<'_> {
        self.below("[*]")
    }

    fn dotted(&mut self, name: &str) -> Place<'_> {
        let dot = if self.path.is_empty() { "" } else { "." };
        self.below(&format!("{dot}{name}"))
    }

    fn below(&mut self, step: &str) -> Place<'_> {
        Place {
            crd: self.crd,
            version: self.version,
            path: format!("{}{step}", self.path),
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

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The items of one list that the other lacks.
fn missing_from<'a>(other: &Value, items: &'a Value) -> Vec<&'a Value> {
    let other: HashSet<_> = list(other).iter().collect();
    list(items).iter().filter(|item| !other.contains(item)).collect()
}

fn same_items(old: &Value, new: &Value) -> bool {
    missing_from(old, new).is_empty() && missing_from(new, old).is_empty()
}
