//! From a manifest to what is applied.

use chary_plan::{Desired, Doc, Failure, Live, Lookup, Path, Segment, kubernetes};
use serde_json::{Value, json};

/// An owner's apply body for `desired`, without preconditions.
pub(super) fn build(desired: &Desired, live: Option<&Live>, manager: &str) -> Result<Doc, Failure> {
    let lookup = Lookup::default();
    let by_name = |path: &Path| lookup.by_name(path, desired.doc.expose());
    let sensitive = desired.doc.sensitive().iter().flat_map(|path| [path.clone(), by_name(path)]);
    let mut doc = kubernetes::content(desired.doc.expose()).masking(sensitive);
    let body = doc.expose_mut();
    // The server records who owns `stringData.key`, never `data.key`, so a dropped key would stay for good.
    kubernetes::fold_string_data(body)?;
    // The aggregation controller owns these rules, and even an empty list would wipe them.
    if desired.at.kind == "ClusterRole" && !body["aggregationRule"].is_null() {
        Path::of(["rules"]).remove(body);
    }
    if let Some(live) = live {
        for paths in ignored_paths(desired, live.content.expose()) {
            leave_alone(body, &paths, live, manager)?;
        }
    }
    // A manifest with identity only leaves no manager entry, and so no mark. An empty map does.
    if kubernetes::is_identity_only(body) {
        Path::of(["metadata", "annotations"]).set(body, json!({}))?;
    }
    Ok(doc)
}

/// `ignore` as the live object spells it, pattern by pattern: a Secret has no `stringData`.
pub(in crate::target) fn ignored_paths(desired: &Desired, live: &Value) -> Vec<Vec<Path>> {
    let lookup = Lookup::default();
    let as_stored = |path: Path| match path.segments() {
        [Segment::Field(first), rest @ ..] if first == "stringData" => {
            Path::of(["data"]).join(&rest.iter().cloned().collect())
        }
        _ => lookup.by_name(&path, desired.doc.expose()),
    };
    let patterns = desired.ignored_by_pattern(desired.doc.expose(), live);
    patterns.map(|paths| paths.into_iter().map(as_stored).collect()).collect()
}

/// Omitting a field that we own would remove it, and so would omitting a part of an atomic value that
/// we send: there the live value goes. Any other field is left to its owner.
fn leave_alone(
    body: &mut Value,
    paths: &[Path],
    live: &Live,
    manager: &str,
) -> Result<(), Failure> {
    let (ours, in_body, in_live) =
        (live.managers.applied_by(manager), Lookup::default(), Lookup::default());
    let to_send = |path: &Path| {
        let is_ours = ours.is_some_and(|fields| fields.touches(path));
        let is_sent_anyway =
            path.parent().is_some_and(|parent| in_body.get(&parent, body).is_some());
        let is_in_atomic = live.managers.iter().any(|entry| entry.fields.owns_as_part(path));
        in_live
            .get(path, live.content.expose())
            .filter(|_| is_ours || (is_sent_anyway && is_in_atomic))
    };
    let values: Vec<_> = paths.iter().map(to_send).collect();
    Ok(Path::edit_all(paths.iter().zip(values), body)?)
}
