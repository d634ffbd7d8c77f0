//! What Helm's three-way merge removes: whatever the old manifest had and the new one lacks, whoever owns it by now.

use chary_plan::kubernetes;
use serde_json::Value;

/// The fields by which a strategic merge matches the items of Kubernetes' own lists, the more specific ones first.
const MERGE_KEYS: [&str; 7] =
    ["mountPath", "devicePath", "containerPort", "port", "topologyKey", "ip", "name"];

pub(super) fn remove_dropped(object: &mut Value, old: &Value, new: &Value) {
    // A custom resource gets a JSON merge patch, which replaces each list whole.
    let merges_lists = !kubernetes::is_custom(&kubernetes::identity(new));
    remove(object, old, new, merges_lists);
}

fn remove(live: &mut Value, old: &Value, new: &Value, merges_lists: bool) {
    match (live, old, new) {
        (Value::Object(live), Value::Object(old), Value::Object(new)) => {
            for (name, was) in old {
                match (new.get(name), live.get_mut(name)) {
                    (Some(is), Some(field)) => remove(field, was, is, merges_lists),
                    (None, _) => drop(live.remove(name)),
                    (Some(_), None) => {}
                }
            }
        }
        (Value::Array(live), Value::Array(old), Value::Array(new)) if merges_lists => {
            for was in old {
                let Some(key) = MERGE_KEYS.iter().find(|key| was.get(key).is_some()) else {
                    continue;
                };
                let is_same = |item: &Value| item[key] == was[key];
                match (new.iter().find(|it| is_same(it)), live.iter_mut().find(|it| is_same(it))) {
                    (Some(is), Some(item)) => remove(item, was, is, merges_lists),
                    (None, _) => live.retain(|it| !is_same(it)),
                    (Some(_), None) => {}
                }
            }
        }
        _ => {}
    }
}
