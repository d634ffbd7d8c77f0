//! What an apply does that the manifest's author would not expect.

use chary_plan::kubernetes;
use chary_plan::{Managers, Path};
use serde_json::Value;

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
