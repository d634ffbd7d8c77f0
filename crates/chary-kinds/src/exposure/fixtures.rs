//! Short ways to write the rows of a test's table.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn parsed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// `base`, with `changes` merged in at every depth.
pub fn with(mut base: Value, changes: Value) -> Value {
    let (true, Some(fields)) = (base.is_object(), changes.as_object()) else { return changes };
    for (name, change) in fields {
        base[name] = with(base[name].take(), change.clone());
    }
    base
}
