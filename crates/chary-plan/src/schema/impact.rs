//! Holding a CRD's findings against its stored objects, one page at a time.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rules::on_large_stack;
use super::validation::Verdict;
use super::versions::{converts_by_webhook, name};
use super::{Class, Finding, Noted, Place, Probe, Test, definition, list};
use crate::kubernetes;
use crate::render::counted;

const NAMES: usize = 3;

// The stored objects that a finding touches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Affected {
    /// How many stored objects the change affects.
    pub count: i64,
    /// The total number of stored objects.
    pub total: i64,
    /// The first few affected objects, each as `namespace/name` or `name`.
    #[serde(default)]
    pub names: Vec<String>,
}

/// `2 of 12 stored objects (shop/a, shop/b)`
impl fmt::Display for Affected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = counted(usize::try_from(self.total).unwrap_or_default(), "stored object");
        let more = if self.count > self.names.len() as i64 { ", …" } else { "" };
        match (self.count, self.total) {
            (_, 0) => f.write_str("nothing, as no object is stored"),
            (0, _) => write!(f, "none of {all}"),
            (count, _) if self.names.is_empty() => write!(f, "{count} of {all}"),
            (count, _) => write!(f, "{count} of {all} ({}{more})", self.names.join(", ")),
        }
    }
}

/// A change to one CRD, with what has been found out about its stored objects so far.
pub struct Impact(Vec<Noted>);

impl Impact {
    /// As [`check`](super::check).
    pub fn of(old: &Value, new: &Value) -> Self {
        let crd =
            [new, old].iter().find_map(|crd| crd["metadata"]["name"].as_str()).unwrap_or_default();
        let mut noted = Vec::new();
        definition::compare(old, new, &mut Place::of(crd, &mut noted));
        Self::reading(old, noted)
    }

    /// A change that touches every object of the CRD `name`, which is `old` so far.
    pub(super) fn of_whole(name: &str, old: &Value, class: Class, message: &str) -> Self {
        let mut noted = Vec::new();
        Place::of(name, &mut noted).note(class, message);
        Self::reading(old, noted)
    }

    /// Gives each probe a version that `old` serves. Without a conversion webhook, the storage version has every value
    /// but those that are still stored in an earlier one.
    fn reading(old: &Value, mut noted: Vec<Noted>) -> Self {
        let served = || list(&old["spec"]["versions"]).iter().filter(|it| it["served"] == true);
        let usual = served().max_by_key(|it| it["storage"] == true).map(name).unwrap_or_default();
        let converts = converts_by_webhook(&old["spec"]["conversion"]);
        let stored = list(&old["status"]["storedVersions"]);
        for (_, probe) in noted.iter_mut() {
            let is_served = served().any(|it| name(it) == probe.version);
            if !is_served && converts && !probe.steps.is_empty() {
                *probe = Probe {
                    version: usual.into(),
                    steps: Vec::new(),
                    test: Test::Unknown,
                    also: Vec::new(),
                };
            } else if !is_served || !(converts || stored.iter().any(|it| *it == probe.version)) {
                probe.version = usual.into();
            }
        }
        Self(noted)
    }

    /// The versions in which the objects must be read. There are none if every change is safe.
    pub fn versions(&self) -> BTreeSet<String> {
        self.0
            .iter()
            .filter(|(it, _)| it.class != Class::Safe && it.unchecked.is_none())
            .map(|(_, probe)| probe.version.clone())
            .collect()
    }

    fn open_in(&mut self, version: &str) -> impl Iterator<Item = &mut Noted> {
        self.0.iter_mut().filter(move |(it, probe)| {
            it.class != Class::Safe && it.unchecked.is_none() && probe.version == version
        })
    }

    /// Counts one page of objects that were read in `version`. An empty page shows that there are none.
    pub fn count(&mut self, version: &str, page: impl Iterator<Item = Value> + Send) {
        let mut open: Vec<_> = self.open_in(version).collect();
        let counted = on_large_stack(|| {
            open.iter_mut().for_each(|(finding, _)| _ = finding.affected.get_or_insert_default());
            for object in page {
                for (finding, probe) in open.iter_mut() {
                    finding.note(
                        &object,
                        if object.is_object() { probe.judge(&object) } else { Verdict::Unknown },
                    );
                }
            }
        });
        if counted.is_none() {
            self.give_up(version, "Chary cannot evaluate this change");
        }
    }

    /// Notes that the objects could not all be read in `version`.
    pub fn give_up(&mut self, version: &str, why: &str) {
        self.open_in(version).for_each(|(finding, _)| finding.give_up(why));
    }

    /// For objects that are read under the new schema: gives up on each finding whose values that schema prunes or fills in.
    pub fn give_up_on_hidden_values(&mut self, why: &str) {
        for (finding, probe) in self.0.iter_mut().filter(|(it, _)| it.class != Class::Safe) {
            if finding.class == Class::LosesData || matches!(probe.test, Test::AbsentOr(_)) {
                finding.give_up(why);
            }
        }
    }

    /// The findings, held against those of `manifests` that are objects of `crd`.
    pub fn against(mut self, crd: &Value, manifests: &[Value]) -> Vec<Finding> {
        let spec = &crd["spec"];
        let is_of_crd = |it: &&Value| {
            it["kind"] == spec["names"]["kind"] && spec["group"] == kubernetes::identity(it).group()
        };
        for version in self.versions() {
            let is_in_version = |it: &Value| {
                it["apiVersion"].as_str().is_some_and(|it| it.ends_with(&format!("/{version}")))
            };
            let objects = manifests.iter().filter(is_of_crd);
            if converts_by_webhook(&spec["conversion"]) && !objects.clone().all(is_in_version) {
                self.give_up(
                    &version,
                    "some are of another version, which only the CRD's webhook can convert",
                );
            }
            // A stored object has the defaults of its schema.
            let schema = list(&spec["versions"])
                .iter()
                .find(|it| name(it) == version)
                .map_or(&Value::Null, |it| &it["schema"]["openAPIV3Schema"]);
            self.count(&version, objects.map(|it| kube_cel::apply_defaults(schema, it)));
        }
        self.findings()
    }

    /// The findings, the most dangerous first.
    pub fn findings(self) -> Vec<Finding> {
        let mut findings: Vec<_> = self.0.into_iter().map(|(finding, _)| finding).collect();
        Finding::sort(&mut findings);
        findings
    }
}

impl Finding {
    /// Puts the most dangerous first.
    pub fn sort(findings: &mut [Self]) {
        findings.sort_by_key(|it| Reverse((it.danger(), it.class)));
    }

    /// Notes why it is not known which objects this touches.
    pub fn give_up(&mut self, why: &str) {
        (self.affected, self.unchecked) = (None, Some(why.into()));
    }

    fn note(&mut self, object: &Value, verdict: Verdict) {
        let Some(affected) = &mut self.affected else { return };
        affected.total += 1;
        match verdict {
            Verdict::Untouched => {}
            Verdict::Unknown => self.give_up("Chary cannot evaluate this change"),
            Verdict::Touched => {
                affected.count += 1;
                let parts = ["namespace", "name"]
                    .into_iter()
                    .filter_map(|it| object["metadata"][it].as_str());
                if affected.names.len() < NAMES {
                    affected.names.push(parts.collect::<Vec<_>>().join("/"));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A CRD that stores `v2`, and has the fields of `spec` in `v1` and `v2`.
    fn crd(fields: [Value; 2], stored: &[&str]) -> Value {
        let versions = ["v1", "v2"].into_iter().zip(fields).map(|(name, fields)| {
            let root = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
            json!({"name": name, "served": true, "storage": name == "v2", "schema": {"openAPIV3Schema": root}})
        });
        json!({"spec": {"versions": versions.collect::<Vec<_>>()}, "status": {"storedVersions": stored}})
    }

    #[test]
    fn values_that_an_earlier_version_still_stores_are_read_in_that_version() {
        let versions = |stored| {
            let old = crd([json!({"legacy": {"type": "string"}}), json!({})], stored);
            Vec::from_iter(Impact::of(&old, &crd([json!({}), json!({})], stored)).versions())
        };
        assert_eq!(versions(&["v1", "v2"]), ["v1"]);
        assert_eq!(versions(&["v2"]), ["v2"]);
    }

    #[test]
    fn a_change_of_type_hides_no_other_change() {
        let either = json!({"x-kubernetes-int-or-string": true});
        for (old, new, spec) in [
            (json!({"type": "string"}), json!({"type": "integer", "default": 3}), json!({})),
            (either, json!({"type": "number", "maximum": 3}), json!({"size": 5})),
        ] {
            let with = |size: Value| crd([json!({"size": size}), json!({"size": size})], &["v2"]);
            let mut impact = Impact::of(&with(old), &with(new.clone()));
            impact.count("v2", std::iter::once(json!({"spec": spec})));
            assert!(
                impact
                    .findings()
                    .iter()
                    .any(|it| it.affected.as_ref().is_some_and(|it| it.count == 1)),
                "{new}"
            );
        }
    }
}
