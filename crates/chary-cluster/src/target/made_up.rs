//! Values that admission makes up anew for each request, such as a time or a random id.

use std::time::Duration;

use chary_plan::kubernetes::{self, ASSIGNED};
use chary_plan::{Doc, Lookup, Path, PathSet, Segment};
use serde_json::Value;

/// A time has at least so many digits.
const DIGITS_OF_A_TIME: usize = 6;
/// Most times count in seconds.
const TICK: Duration = Duration::from_millis(1100);
/// The defaults of Kubernetes that have a digit.
const DEFAULTS: [&str; 5] = ["0", "25%", "v1", "IPv4", "IPv6"];
/// Any text can stand at and below these.
const FREE_TEXT: [&str; 5] = ["annotations", "labels", "data", "name", "value"];

/// Whether `predicted` is worth a second dry run, and after what pause. Most have only the server's defaults.
pub(super) fn suspect(
    predicted: &Value,
    manifest: &Value,
    live: &Value,
    ignored: &[Path],
) -> Option<Duration> {
    let mut chosen = Vec::new();
    collect_chosen(&mut Vec::new(), predicted, [Some(manifest), Some(live)], &mut chosen);
    let is_encoded = kubernetes::is_secret(manifest) && manifest.get("stringData").is_some();
    let ignored = PathSet::from_iter(ignored);
    let pause = |(path, value): &(Path, &Value)| {
        let is_known = **value == ASSIGNED
            || **value == manifest["metadata"]["name"]
            || (is_encoded && path.starts_with(&Path::of(["data"])))
            || ignored.covers(path);
        let digits = value.to_string().bytes().filter(u8::is_ascii_digit).count();
        let is_free =
            |it: &Segment| matches!(it, Segment::Field(name) if FREE_TEXT.contains(&&**name));
        match value.as_str() {
            _ if is_known => None,
            _ if digits >= DIGITS_OF_A_TIME => Some(TICK),
            Some(text) if digits > 0 && !DEFAULTS.contains(&text) => Some(Duration::ZERO),
            Some(_) if path.segments().iter().any(is_free) => Some(Duration::ZERO),
            _ => None,
        }
    };
    chosen.iter().filter_map(pause).max()
}

/// The scalars of `value` that none of `known` has there.
fn collect_chosen<'a>(
    at: &mut Vec<Segment>,
    value: &'a Value,
    known: [Option<&Value>; 2],
    chosen: &mut Vec<(Path, &'a Value)>,
) {
    if known.contains(&Some(value)) {
        return;
    }
    if !value.is_object() && !value.is_array() {
        return chosen.push((at.iter().cloned().collect(), value));
    }
    let lookup = Lookup::default();
    for (segment, child) in children(value) {
        let known = known.map(|it| lookup.step(&segment, it?));
        at.push(segment);
        collect_chosen(at, child, known, chosen);
        at.pop();
    }
}

fn children(value: &Value) -> Vec<(Segment, &Value)> {
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.map(|(name, field)| (Segment::Field(name.clone()), field));
    let items = value.as_array().into_iter().flatten().enumerate();
    let items = items.map(|(index, item)| {
        (Segment::key_of(item, &["name"]).unwrap_or(Segment::Index(index)), item)
    });
    fields.chain(items).collect()
}

/// Hides what differs between two dry runs, and tells where. What is as in `live`, or is ignored, stays. Where
/// `sent` has a value, that stands in.
pub(super) fn hide_differences(
    first: &mut Doc,
    second: &Value,
    [live, sent]: [&Value; 2],
    ignored: &[Path],
) -> Vec<Path> {
    let (made, mut places) = (first.clone(), Vec::new());
    collect_differing(&Path::default(), made.expose(), second, &mut places);
    let (ignored, lookup) = (PathSet::from_iter(ignored), Lookup::default());
    let same_place_in =
        |place: &Path, other| lookup.get(&lookup.by_name(place, made.expose()), other);
    places.retain(|place| {
        !ignored.covers(&lookup.by_name(place, second))
            && same_place_in(place, live) != place.get(made.expose())
    });
    for place in &mut places {
        if place.get(second).is_some() {
            let shown = same_place_in(place, sent).cloned().unwrap_or(ASSIGNED.into());
            if let Some(value) = place.get_mut(first.expose_mut()) {
                *value = shown;
            }
        } else {
            // Its very key is made up.
            place.remove(first.expose_mut());
            *place = place.parent().unwrap_or_default();
        }
    }
    first.lasting_paths(&places)
}

fn collect_differing(at: &Path, first: &Value, second: &Value, places: &mut Vec<Path>) {
    match (first, second) {
        _ if first == second => {}
        (Value::Object(fields), Value::Object(_)) => {
            for (name, field) in fields {
                collect_differing(
                    &at.child(Segment::Field(name.clone())),
                    field,
                    &second[name],
                    places,
                );
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                collect_differing(&at.child(Segment::Index(index)), ours, theirs, places);
            }
        }
        _ => places.push(at.clone()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_could_be_made_up_costs_a_second_dry_run() {
        let manifest = json!({"metadata": {"name": "web2"}, "spec": {"image": "web:20260101"}});
        let live = json!({"spec": {"old": "a1"}});
        for (path, value, expected) in [
            ("spec.policy", json!("Always"), None),
            ("spec.surge", json!("25%"), None),
            ("spec.seconds", json!(600), None),
            ("spec.old", json!("a1"), None),
            ("spec.ignored", json!("a1"), None),
            ("metadata.labels.name", json!("web2"), None),
            ("spec.id", json!("f3a"), Some(Duration::ZERO)),
            ("metadata.annotations.id", json!("xkcd"), Some(Duration::ZERO)),
            ("spec.at", json!("21:30:05"), Some(TICK)),
            ("spec.at", json!(1_800_000_000), Some(TICK)),
        ] {
            let mut predicted = manifest.clone();
            path.parse::<Path>().unwrap().set(&mut predicted, value).unwrap();
            let ignored = [Path::of(["spec", "ignored"])];
            assert_eq!(suspect(&predicted, &manifest, &live, &ignored), expected, "{path}");
        }
    }

    #[test]
    fn made_up_values_keys_and_names_are_hidden() {
        let run = |id: &str| json!({"a": id, "same": 1, "keys": {id: 1}, "list": [{"name": id}]});
        let mut first = Doc::new(run("x"));
        assert_eq!(
            hide_differences(&mut first, &run("y"), [&Value::Null, &json!({"a": "mine"})], &[])
                .len(),
            3
        );
        let hidden = json!({"a": "mine", "same": 1, "keys": {}, "list": [{"name": ASSIGNED}]});
        assert_eq!(*first.expose(), hidden);
    }
}
