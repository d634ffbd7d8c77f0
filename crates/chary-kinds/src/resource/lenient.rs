//! Reading a spec or a status in which some fields are malformed.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

/// Parses `map`. A field that cannot be read counts as unset, and the other fields keep their values.
pub(super) fn read_leniently<T: DeserializeOwned + Default>(map: Option<&RawValue>) -> T {
    let read = |map: &RawValue| serde_json::from_str::<T>(map.get()).ok();
    map.and_then(read)
        .or_else(|| read(&readable_fields(map, |it| read(it).is_some())?))
        .unwrap_or_default()
}

/// `map` without the fields that `is_readable` rejects. Each field is tried alone, in a map of its own.
pub(super) fn readable_fields(
    map: Option<&RawValue>,
    is_readable: impl Fn(&RawValue) -> bool,
) -> Option<Box<RawValue>> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(map?.get()).ok()?;
    fields.retain(|name, value| {
        to_raw_value(&BTreeMap::from([(name, value)])).is_ok_and(|alone| is_readable(&alone))
    });
    to_raw_value(&fields).ok()
}
