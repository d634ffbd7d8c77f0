//! Credentials outside Secrets, such as a password in `env` or in a ConfigMap's text, told by their name or shape.
//!
//! A name or a shape can mislead, so these credentials are masked only in plans and messages. Everything else, such as
//! a manifest's digest or `bundle get`, treats them as ordinary values.

mod names;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use self::names::{Name, is_credential, is_flag};
pub(crate) use self::text::{has_mask, masked_since};
use self::text::{in_text, replaced};
use crate::{Path, SENSITIVE, Segment};

/// These fields decide what runs, who has access and what selects what, so a reviewer and the plan's effects must see
/// them. A schema only describes fields, in a great deal of prose.
const NEVER_MASKED: [&str; 10] = [
    "hostPath",
    "image",
    "labels",
    "managedFields",
    "matchLabels",
    "nodeSelector",
    "openAPIV3Schema",
    "resourceNames",
    "selector",
    "subjects",
];

/// A string or number of a document, and the parts of its text that are credentials.
struct Found<'a> {
    /// The value's path, from its last segment to its first.
    upwards: Vec<Segment>,
    text: Cow<'a, str>,
    parts: Vec<Range<usize>>,
}

/// `document` with its credentials masked.
pub(crate) fn masked(document: Cow<'_, Value>) -> Cow<'_, Value> {
    masked_as("", document)
}

/// `value`, which stands at `path` of some document, with its credentials masked.
pub(crate) fn masked_at<'a>(path: &Path, value: &'a Value) -> Cow<'a, Value> {
    let is_field = |it: &Segment, name: &str| matches!(it, Segment::Field(it) if it == name);
    let name = match path.segments() {
        all if all.iter().any(|it| NEVER_MASKED.iter().any(|name| is_field(it, name))) => {
            return Cow::Borrowed(value);
        }
        [.., Segment::Key(key), last] if is_field(last, "value") => {
            key.iter().find(|(field, _)| field == "name").map_or("", |(_, name)| name)
        }
        [.., Segment::Field(name)] => name,
        _ => "",
    };
    masked_as(name, Cow::Borrowed(value))
}

fn masked_as<'a>(name: &str, mut value: Cow<'a, Value>) -> Cow<'a, Value> {
    let edit = |Found { upwards, text, parts }| {
        (Path::from_iter(upwards.into_iter().rev()), replaced(&text, &parts, |_, _| SENSITIVE))
    };
    let edits: Vec<_> = find(name, &value).into_iter().map(edit).collect();
    for (path, text) in edits {
        path.get_mut(value.to_mut()).into_iter().for_each(|it| *it = text.as_str().into());
    }
    value
}

/// The credentials of `document`.
pub(crate) fn all_in(document: &Value) -> impl Iterator<Item = String> {
    find("", document).into_iter().flat_map(|Found { text, parts, .. }| {
        parts.into_iter().map(move |part| text[part].to_owned())
    })
}

/// The strings and numbers with credentials in `value`, which goes by `name`.
fn find<'a>(name: &str, value: &'a Value) -> Vec<Found<'a>> {
    let below = |segment: &dyn Fn() -> Segment, name, child| {
        let mut found = find(name, child);
        found.iter_mut().for_each(|it| it.upwards.push(segment()));
        found
    };
    let in_scalar = |text: Cow<'a, str>| {
        let is_whole = is_credential(name, &text);
        let parts = if is_whole { Vec::from_iter(Some(0..text.len())) } else { in_text(&text) };
        Vec::from_iter((!parts.is_empty()).then(|| Found { upwards: Vec::new(), text, parts }))
    };
    match value {
        Value::String(text) => in_scalar(text.into()),
        Value::Number(number) if Name::of(name) == Name::Credential => {
            in_scalar(number.to_string().into())
        }
        Value::Array(items) => {
            let flag_before = |index: usize| {
                let previous = items.get(index.checked_sub(1)?)?.as_str()?;
                (is_flag(previous) && !items[index].as_str()?.starts_with('-')).then_some(previous)
            };
            let of = |(index, item)| {
                below(&|| Segment::Index(index), flag_before(index).unwrap_or_default(), item)
            };
            items.iter().enumerate().flat_map(of).collect()
        }
        Value::Object(fields) => {
            let of = |(key, field): (&'a String, _)| {
                let name = if key == "value" { value["name"].as_str().unwrap_or(key) } else { key };
                below(&|| Segment::Field(key.clone()), name, field)
            };
            let maskable = fields.iter().filter(|(key, _)| !NEVER_MASKED.contains(&key.as_str()));
            maskable.flat_map(of).collect()
        }
        _ => Vec::new(),
    }
}
