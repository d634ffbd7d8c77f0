//! Which values a rendering gets, by the rules of `helm upgrade --install`.

use chary_kinds::bundle::origin::Values;
use chary_plan::Scrubber;
use serde_json::Value;

/// What becomes of the last release's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EarlierValues {
    /// They are used if no values are given.
    #[default]
    UnlessGiven,
    /// The given values are merged into them, and the last chart's defaults stand in for the new one's.
    Reuse,
    Reset,
}

impl EarlierValues {
    /// The last release's values, if they lie under those that are given now.
    pub(super) fn base(self, earlier: Option<&Values>, has_given: bool) -> Option<&Values> {
        earlier.filter(|_| self == Self::Reuse || (self == Self::UnlessGiven && !has_given))
    }
}

pub(super) fn is_empty(values: &Value) -> bool {
    values.as_object().is_none_or(serde_json::Map::is_empty)
}

/// The values that turn a chart's defaults `new` into `old`. To Helm, a null removes a default.
pub(super) fn reverting(new: &Value, old: &Value) -> Value {
    let (Some(new), Some(old)) = (new.as_object(), old.as_object()) else { return old.clone() };
    let added =
        new.keys().filter(|key| !old.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let kept = old.iter().map(|(key, it)| (key.clone(), reverting(new.get(key).unwrap_or(it), it)));
    added.chain(kept).collect()
}

/// Adds the values whose names say that they are secret. A schema's refusal or a template's `fail` may quote them.
pub(super) fn note_secrets(values: &Value, secrets: &mut Scrubber) {
    const WORDS: [&str; 7] = ["auth", "credential", "dsn", "key", "pass", "secret", "token"];
    let is_secret = |name: &str| WORDS.iter().any(|word| name.to_lowercase().contains(word));
    match values {
        Value::Object(map) => map.iter().for_each(|(name, it)| match is_secret(name) {
            true => secrets.add_value(it),
            false => note_secrets(it, secrets),
        }),
        Value::Array(items) => items.iter().for_each(|it| note_secrets(it, secrets)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn old_defaults_replace_new_ones_and_a_new_default_goes() {
        let new = json!({"image": {"tag": "2", "digest": "x"}, "metrics": {"on": true}});
        let old = json!({"image": {"tag": "1"}, "legacy": [1]});
        let expected =
            json!({"image": {"tag": "1", "digest": null}, "metrics": null, "legacy": [1]});
        assert_eq!(reverting(&new, &old), expected);
    }
}
