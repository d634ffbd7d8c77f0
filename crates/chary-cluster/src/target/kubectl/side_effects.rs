//! What an apply does, or leaves, that the manifest's author would not expect.

use chary_plan::kubernetes::{self, LAST_APPLIED};
use chary_plan::{FieldSet, Lookup, Manager, Managers, Path};
use serde_json::Value;

/// When they create or update, these are recorded as the owners of the server's defaults too.
const INSTALLERS: [&str; 4] =
    ["before-first-apply", "helm", "kubectl-client-side-apply", "kubectl-create"];

pub(super) fn of_applying(
    manifest: &Value,
    live: &Value,
    after: &Value,
    managers: &Managers,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if kubernetes::is_secret(manifest) {
        warnings.extend(stranded_keys(manifest, after, managers).map(|path| {
            format!(
                "{path} is not in the manifest, but stays: a key that was set through stringData is \
                 never removed by an apply. Remove it with kubectl edit, and prefer data"
            )
        }));
    }
    if !after["aggregationRule"].is_null() && after["rules"] != live["rules"] {
        warnings.push(
            "this wipes the aggregated rules, and their rights lapse until the controller restores \
             them; leave `rules` out of the manifest"
                .into(),
        );
    }
    if kubernetes::is_terminating(live) {
        warnings.push("it is being deleted, and the apply does not stop that".into());
    }
    warnings
}

fn stranded_keys(
    manifest: &Value,
    after: &Value,
    managers: &Managers,
) -> impl Iterator<Item = Path> {
    let is_claimed = |key: &str| {
        ["data", "stringData"].into_iter().any(|map| {
            manifest[map].get(key).is_some() || !managers.owners(&Path::of([map, key])).is_empty()
        })
    };
    let keys = after["data"].as_object().into_iter().flat_map(|data| data.keys());
    keys.filter(move |key| !is_claimed(key)).map(|key| Path::of(["data", key]))
}

/// The fields of `after` that somebody added beside the manifest.
pub(super) fn unmanaged(after: &Value, managers: &Managers, ours: &str) -> Vec<Path> {
    let is_stranger = |entry: &&Manager| {
        let is_installer = entry.operation == "Update" && INSTALLERS.contains(&entry.name.as_str());
        entry.name != ours
            && entry.subresource.is_none()
            && !entry.name.starts_with("kube-")
            && !is_installer
            && !entry.fields.touches(&Path::of(["metadata", "annotations", LAST_APPLIED]))
    };
    let nothing = FieldSet::default();
    let our_fields = managers.applied_by(ours).unwrap_or(&nothing);
    let theirs = managers.iter().filter(is_stranger);
    let mut paths: Vec<_> =
        theirs.flat_map(|entry| entry.fields.without(our_fields).members()).collect();
    // A list item is named as a whole, and a mapping by its keys.
    let lookup = Lookup::default();
    let is_item = |path: &Path| {
        path.parent().is_some_and(|list| lookup.get(&list, after).is_some_and(Value::is_array))
    };
    paths.retain(|path| {
        lookup.get(path, after).is_some_and(|value| !value.is_object() || is_item(path))
            && !our_fields.touches(path)
            && !path.starts_with(&Path::of(["status"]))
    });
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
