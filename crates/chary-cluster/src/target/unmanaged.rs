//! The fields that somebody added to a target beside its manifest, and that an apply leaves alone.

use chary_plan::kubernetes::LAST_APPLIED;
use chary_plan::{FieldSet, Lookup, Manager, Managers, Path};
use serde_json::Value;

/// When they create or update, these are recorded as the owners of the server's defaults too.
const INSTALLERS: [&str; 4] =
    ["before-first-apply", "helm", "kubectl-client-side-apply", "kubectl-create"];

/// The fields of `after` that somebody added beside the manifest.
pub(super) fn paths(after: &Value, managers: &Managers, ours: &str) -> Vec<Path> {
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
    // An empty mapping of ours, such as `resources: {}`, looks like an atomic value, but others can add keys to it.
    let is_ours =
        |path: &Path| our_fields.touches(path) && (is_item(path) || !our_fields.owns_as_part(path));
    paths.retain(|path| {
        lookup.get(path, after).is_some_and(|value| !value.is_object() || is_item(path))
            && !is_ours(path)
            && !path.starts_with(&Path::of(["status"]))
    });
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
