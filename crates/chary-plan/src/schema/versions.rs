//! The versions of one CRD against each other. Without a conversion webhook they are views of the same
//! objects, and each prunes what it does not declare.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Class::{Safe, Unknown};
use super::{Finding, Noted, Place, Test, list, structure};

/// `old` and `new` are the CRD's `spec`.
pub(super) fn compare(old: &Value, new: &Value, at: &mut Place) {
    let Some(stored) = storage(new) else { return };
    if let Some(before) = storage(old).filter(|before| name(before) != name(stored)) {
        moved_storage(before, stored, &new["conversion"], &mut at.version(name(stored)));
    }
    // If a served version lacks a field of the stored one, that is reported as a removed field, but only in the release
    // that introduces the difference.
    let known: HashSet<_> = gaps(old, at.crd).into_iter().map(|(gap, _)| gap).collect();
    let context = format!("objects are stored as {}, and compared with that version", name(stored));
    let mut by_location = HashMap::<_, Vec<_>>::new();
    for (index, (finding, _)) in at.findings.iter().enumerate() {
        by_location.entry(finding.location()).or_default().push(index);
    }
    for (gap, probe) in gaps(new, at.crd).into_iter().filter(|(gap, _)| !known.contains(gap)) {
        let here = by_location.entry(gap.location()).or_default();
        match here.iter().find(|&&index| at.findings[index].0.class >= gap.class) {
            Some(&index) => at.findings[index].1.also.push(probe),
            None => {
                here.push(at.findings.len());
                let message = format!("{context}, {}", gap.message);
                at.findings.push((Finding { message, ..gap }, probe));
            }
        }
    }
}

pub(super) fn name(version: &Value) -> &str {
    version["name"].as_str().unwrap_or_default()
}

pub(super) fn converts_by_webhook(conversion: &Value) -> bool {
    conversion["strategy"] == "Webhook"
}

fn storage(spec: &Value) -> Option<&Value> {
    list(&spec["versions"]).iter().find(|version| version["storage"] == true)
}

/// The findings for each served version that erases or refuses what the stored version holds.
fn gaps(spec: &Value, crd: &str) -> Vec<Noted> {
    let stored = storage(spec).filter(|_| !converts_by_webhook(&spec["conversion"]));
    let Some(stored) = stored else { return Vec::new() };
    let others = list(&spec["versions"])
        .iter()
        .filter(|version| version["served"] == true && name(version) != name(stored));
    others
        .flat_map(|other| differences(stored, other, crd))
        .filter(|(it, _)| it.class != Safe)
        .collect()
}

/// The findings if the schema of `from` became that of `to`.
fn differences(from: &Value, to: &Value, crd: &str) -> Vec<Noted> {
    let mut findings = Vec::new();
    structure::compare_roots(
        &from["schema"]["openAPIV3Schema"],
        &to["schema"]["openAPIV3Schema"],
        &mut Place { version: name(to), read_in: name(from), ..Place::of(crd, &mut findings) },
    );
    findings
}

/// Reports a change of the storage version. Its schema prunes and defaults what is written in any version, so lost
/// fields count. Its validation applies only to writes in that version, so refusals do not.
fn moved_storage(old: &Value, new: &Value, conversion: &Value, at: &mut Place) {
    let moves = format!("storage moves here from {}", name(old));
    if converts_by_webhook(conversion) {
        return at.note_if(
            Test::Unknown,
            Unknown,
            format!("{moves}, and only the conversion webhook knows what survives"),
        );
    }
    let mut found = differences(old, new, at.crd);
    found.retain(|(finding, _)| finding.class >= Unknown);
    if found.is_empty() {
        at.note(Safe, format!("{moves}, and this version keeps all of its fields"));
    }
    let explained = |(finding, probe): Noted| {
        (Finding { message: format!("{moves}, and {}", finding.message), ..finding }, probe)
    };
    at.findings.extend(found.into_iter().map(explained));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::Class::{LosesData, RejectsWrites};
    use super::super::tests::{assert_findings, crd, object, sized, version, with, with_spec};
    use super::*;

    fn both(stored: &Value, other: &Value) -> Value {
        crd(&[version("v1", true, stored.clone()), version("v2", false, other.clone())])
    }

    #[test]
    fn a_new_version_must_hold_what_the_stored_one_can() {
        let typed = |name: &str| json!({"type": name});
        let array = |items: Value| json!({"type": "array", "items": items});
        let map = |values: Value| json!({"type": "object", "additionalProperties": values});
        let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let empty = || object(json!({}));
        let cases = [
            (sized(), empty(), "v2 spec.size", LosesData),
            (array(map(sized())), array(map(empty())), "v2 spec[*].*.size", LosesData),
            (free, empty(), "v2 spec.*", LosesData),
            (sized(), typed("string"), "v2 spec", LosesData),
            (json!({"type": "string", "nullable": true}), typed("string"), "v2 spec", LosesData),
            (typed("number"), typed("integer"), "v2 spec", RejectsWrites),
            (array(typed("string")), array(typed("boolean")), "v2 spec[*]", RejectsWrites),
            (typed("string"), json!({"type": "string", "enum": ["a"]}), "v2 spec", RejectsWrites),
        ];
        for (stored, narrower, location, class) in cases {
            let old = with_spec(stored.clone());
            assert_findings(&old, &both(&stored, &narrower), &[(location, class), ("v2", Safe)]);
            assert_findings(&old, &both(&stored, &stored), &[("v2", Safe)]);
        }
    }

    #[test]
    fn the_finding_for_a_gap_names_the_stored_version() {
        let gap = both(&sized(), &object(json!({})));
        let findings = crate::schema::check(&with_spec(sized()), &gap);
        let start =
            "objects are stored as v1, and compared with that version, the field is removed";
        assert!(findings.iter().any(|it| it.message.starts_with(start)), "{findings:?}");
    }

    #[test]
    fn a_gap_counts_however_it_opens_and_only_then() {
        let (wide, narrow) = (sized(), object(json!({})));
        let (gap, lost) = (both(&wide, &narrow), ("v2 spec.size", LosesData));
        assert_findings(&both(&narrow, &narrow), &gap, &[lost, ("v1 spec.size", Safe)]);
        assert_findings(&both(&wide, &wide), &gap, &[lost]);
        assert_findings(&gap, &gap, &[]);

        let unserved = with(version("v2", false, narrow.clone()), json!({"served": false}));
        let unserved = crd(&[version("v1", true, wide.clone()), unserved]);
        assert_findings(&with_spec(wide.clone()), &unserved, &[("v2", Safe)]);
        assert_findings(&unserved, &gap, &[lost, ("v2", Safe)]);

        let moved = crd(&[version("v1", false, wide), version("v2", true, narrow)]);
        let mut converted = gap.clone();
        converted["spec"]["conversion"] = json!({"strategy": "Webhook"});
        assert_findings(&moved, &gap, &[lost, ("v1", Safe)]);
        assert_findings(&converted, &gap, &[lost, ("", Unknown)]);
        assert_findings(&unserved, &converted, &[("", Unknown), ("v2", Safe)]);
    }
}
