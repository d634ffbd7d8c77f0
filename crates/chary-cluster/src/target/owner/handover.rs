//! Taking fields over from an installer.
//!
//! While Helm's entry stays in `managedFields`, a field dropped from our manifest stays too. Dropping the
//! whole entry would let a later apply remove a whole label map, Helm's keys included. So an installer
//! keeps exactly its metadata that we do not set.

use chary_plan::{FieldSet, Lookup, Manager, Managers, Path, Prediction, kubernetes};

/// The field managers of tools that install whole objects, by apply or by update.
const INSTALLERS: [&str; 9] = [
    "before-first-apply",
    "crossplane-kubernetes-provider",
    "helm",
    "helm-controller",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-replace",
    "kustomize-controller",
];
/// Another Chary resource counts too: whoever writes holds the claim, so that one has let go.
const INSTALLER_PREFIXES: [&str; 3] =
    ["apiextensions.crossplane.io/", "chary/", "provider-kubernetes/"];
/// `kubectl edit`, `patch`, `label` and the like. They give up our fields, and keep their own.
const BY_HAND_PREFIX: &str = "kubectl-";

/// `managers` after the handover to `ours`.
pub(super) fn completed(managers: &Managers, ours: &str) -> Managers {
    let Some(our_fields) = managers.applied_by(ours) else { return managers.clone() };
    let client_side = managers.client_side();
    let is_installer = |name: &str| {
        INSTALLERS.contains(&name)
            || INSTALLER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || client_side.contains(&name)
    };
    let reduce = |entry: &Manager| {
        let fields = match entry.name.as_str() {
            name if name == ours || entry.subresource.is_some() => return Some(entry.clone()),
            // Its hold on this label is all that tells its tracking from a chart's label of that name.
            name if name.starts_with("argocd") => {
                let tracking = FieldSet::of([["metadata", "labels", kubernetes::INSTANCE_LABEL]]);
                entry.fields.without(&our_fields.without(&tracking)).under("metadata")
            }
            name if is_installer(name) => entry.fields.without(our_fields).under("metadata"),
            name if name.starts_with(BY_HAND_PREFIX) => entry.fields.without(our_fields),
            _ => return Some(entry.clone()),
        };
        (!fields.is_empty()).then(|| Manager { fields, ..entry.clone() })
    };
    managers.iter().filter_map(reduce).collect()
}

/// The fields that we stop applying and that stay all the same, each with who holds it.
pub(super) fn staying(before: &Managers, prediction: &Prediction, ours: &str) -> Vec<String> {
    let after = &prediction.managers;
    let Some(was_ours) = before.applied_by(ours) else { return Vec::new() };
    let dropped = after
        .applied_by(ours)
        .map_or_else(|| was_ours.clone(), |still_ours| was_ours.without(still_ours))
        .members();
    // Parents come right before their children.
    let is_leaf = |(index, path): &(usize, &Path)| {
        dropped.get(index + 1).is_none_or(|next| !next.starts_with(path))
    };
    let leaves = dropped.iter().enumerate().filter(is_leaf).map(|(_, path)| path);
    let lookup = Lookup::default();
    let held = leaves
        .filter(|path| lookup.get(path, prediction.after.expose()).is_some())
        .map(|path| (path, after.owners(path)))
        .filter(|(_, owners)| !owners.is_empty() && !owners.iter().any(|owner| owner == ours));
    held.map(|(path, owners)| {
        format!(
            "{path} is no longer in the manifest, but stays: {} holds it too",
            owners.join(", ")
        )
    })
    .collect()
}
