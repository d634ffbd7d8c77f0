//! `statusValues`: values of the live target, for the Object's status.

use std::collections::BTreeMap;

use chary_plan::{Doc, Failure};
use serde_json::{Map, Value};

use super::manifest::parse;

/// The operator keeps each status in memory.
const MAX_BYTES: usize = 32 << 10;

/// The values that `target` has at `paths`, and why the first one that is refused is. The others do not depend on that.
pub(super) fn read(
    paths: &BTreeMap<String, String>,
    target: &Doc,
) -> (Map<String, Value>, Option<Failure>) {
    let (mut values, mut refusal, mut room) = (Map::new(), None, MAX_BYTES);
    let is_secret = target.sensitivity();
    for (key, path) in paths {
        let value = parse(path).and_then(|path| {
            let Some(value) = path.get(target.expose()) else { return Ok(None) };
            if is_secret(&path) {
                return Err(Failure::invalid(format!(
                    "{path} is secret, and a status is not; copy it with spec.outputs"
                )));
            }
            let too_large = || {
                format!(
                    "the values would take over {} KiB; take a smaller part of {path}",
                    MAX_BYTES >> 10
                )
            };
            room = room
                .checked_sub(value.to_string().len())
                .ok_or_else(|| Failure::invalid(too_large()))?;
            Ok(Some(value.clone()))
        });
        match value {
            Ok(value) => values.extend(value.map(|it| (key.clone(), it))),
            Err(failure) => {
                refusal = refusal.or(Some(failure.context(format!("spec.statusValues.{key}"))))
            }
        }
    }
    (values, refusal)
}
