//! The CRD around its schemas: names, scope, conversion and versions.

use serde_json::Value;

use super::Class::{LosesData, RejectsWrites, Safe, Unknown};
use super::versions::{self, converts_by_webhook, name};
use super::{Place, changed_keys, list, missing_from, same_items, structure};

pub(super) fn compare(old_crd: &Value, new_crd: &Value, at: &mut Place) {
    let (old, new) = (&old_crd["spec"], &new_crd["spec"]);
    if list(&old["versions"]).is_empty() || list(&new["versions"]).is_empty() {
        return at.note(Unknown, "one side has no `spec.versions`, so the two cannot be compared");
    }
    for key in changed_keys(old, new) {
        match key {
            "versions" => {}
            "names" => names(&old[key], &new[key], at),
            "conversion" => conversion(&old[key], &new[key], at),
            "group" => at.note(LosesData, "the group changes: that is another CRD, without this one's objects"),
            "scope" => at.note(
                LosesData,
                format!(
                    "the scope changes from {} to {}: the API server refuses that, and recreating the CRD deletes every object",
                    old[key], new[key]
                ),
            ),
            "preserveUnknownFields" if old[key] == true => {
                at.note(LosesData, "`preserveUnknownFields` is turned off: undeclared fields are erased");
            }
            _ => at.cannot_judge(key),
        }
    }

    for before in list(&old["versions"]) {
        let at = &mut at.version(name(before));
        match find(new, name(before)) {
            Some(after) => version(before, after, at),
            None => removed_version(before, &old_crd["status"]["storedVersions"], at),
        }
    }
    for after in list(&new["versions"]).iter().filter(|after| find(old, name(after)).is_none()) {
        at.version(name(after)).note(Safe, "the version is new");
    }
    versions::compare(old, new, at);
}

fn find<'a>(spec: &'a Value, wanted: &str) -> Option<&'a Value> {
    list(&spec["versions"]).iter().find(|version| name(version) == wanted)
}

fn names(old: &Value, new: &Value, at: &mut Place) {
    // The API server derives `singular` and `listKind` from the kind when a file leaves them out.
    let effective = |names: &Value, key: &str| {
        let kind = old["kind"].as_str().unwrap_or_default();
        let derived = if key == "singular" { kind.to_lowercase() } else { format!("{kind}List") };
        names[key].as_str().map_or(derived, str::to_owned)
    };
    for key in changed_keys(old, new) {
        match key {
            "singular" | "listKind" if old["kind"] != new["kind"] || effective(old, key) == effective(new, key) => {}
            "shortNames" | "categories" if same_items(&old[key], &new[key]) => {}
            "singular" | "shortNames" | "categories" => {
                at.note(Safe, format!("`{key}` changes, which only kubectl uses"));
            }
            "plural" => at.note(LosesData, "the plural changes: that is another CRD, without this one's objects"),
            "kind" => at.note(
                LosesData,
                format!(
                    "the kind changes from {} to {}: the API server refuses that, and recreating the CRD deletes every object",
                    old[key], new[key]
                ),
            ),
            _ => at.cannot_judge(key),
        }
    }
}

fn conversion(old: &Value, new: &Value, at: &mut Place) {
    // The CA bundle is injected and rotated in the cluster, and says nothing about what is converted.
    let webhook = |conversion: &Value| {
        let config = &conversion["webhook"]["clientConfig"];
        let service = &config["service"];
        let port = service["port"].as_u64().unwrap_or(443);
        let address = [&config["url"], &service["namespace"], &service["name"], &service["path"]];
        (address.map(Value::clone), port, conversion["webhook"]["conversionReviewVersions"].clone())
    };
    let change = match (converts_by_webhook(old), converts_by_webhook(new)) {
        (false, true) => "a conversion webhook is added",
        (true, false) => "the conversion webhook is removed",
        (true, true) if webhook(old) != webhook(new) => "the conversion webhook changes",
        _ => return,
    };
    at.note(
        Unknown,
        format!("{change}: objects may read differently in versions that they are not stored in"),
    );
}

fn removed_version(version: &Value, stored_versions: &Value, at: &mut Place) {
    let stored = version["storage"] == true || list(stored_versions).contains(&version["name"]);
    let (class, message) = match (stored, version["served"] == true, stored_versions.is_array()) {
        (true, ..) => (
            LosesData,
            "the version is removed while objects are stored in it: the API server refuses that, and if forced they cannot be read",
        ),
        (false, true, _) => {
            (RejectsWrites, "the version is removed: every request that uses it fails")
        }
        (false, false, true) => (Safe, "the version is removed, and was neither served nor stored"),
        (false, false, false) => (
            Unknown,
            "the version is removed, and only a cluster's `storedVersions` tells if objects are still stored in it",
        ),
    };
    at.note(class, message);
}

fn version(old: &Value, new: &Value, at: &mut Place) {
    for key in changed_keys(old, new) {
        match key {
            "storage" => {}
            "served" if new[key] == true => at.note(Safe, "the version is now served"),
            "served" => at.note(
                RejectsWrites,
                "the version is no longer served: every request that uses it fails",
            ),
            "schema" => structure::compare_roots(
                &old[key]["openAPIV3Schema"],
                &new[key]["openAPIV3Schema"],
                at,
            ),
            "subresources" => subresources(&old[key], &new[key], at),
            "additionalPrinterColumns" => at.note(Safe, "the columns of `kubectl get` change"),
            "deprecated" | "deprecationWarning" => {
                at.note(Safe, format!("`{key}` changes, which only warns clients"))
            }
            "selectableFields" if same_items(&old[key], &new[key]) => {}
            "selectableFields" if missing_from(&new[key], &old[key]).is_empty() => {
                at.note(Safe, "more fields can be used in field selectors");
            }
            "selectableFields" => {
                at.note(Unknown, "a selectable field is removed: lists that select by it fail")
            }
            _ => at.cannot_judge(key),
        }
    }
}

fn subresources(old: &Value, new: &Value, at: &mut Place) {
    for key in changed_keys(old, new) {
        match (key, &old[key], &new[key]) {
            (_, _, Value::Null) => {
                at.note(RejectsWrites, format!("the {key} subresource is removed: writes to /{key} fail"));
            }
            ("status", Value::Null, _) => at.note(
                Unknown,
                "the status subresource is added: a client that writes status with the rest of the object is silently ignored",
            ),
            ("scale", Value::Null, _) => at.note(Safe, "the scale subresource is added"),
            _ => at.cannot_judge(&format!("subresources.{key}")),
        }
    }
}
