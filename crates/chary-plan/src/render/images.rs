//! The container images that a plan brings in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::section::Rank;
use super::{Line, Section, Sign, counted};
use crate::{FieldChange, Plan, Ref, Segment, is_mask, kubernetes};

/// A section that lists each image which the plan introduces, with the image that it replaces. `None` if there is none.
pub(super) fn section(plan: &Plan) -> Option<Section> {
    let mut images = BTreeMap::<_, (Vec<&Ref>, BTreeSet<_>)>::new();
    for resource in plan.resources.iter().filter(|it| !kubernetes::is_crd(&it.at)) {
        let old = named(&resource.changes, |change| &change.before);
        for image in named(&resource.changes, |change| &change.after).difference(&old) {
            let (users, earlier) = images.entry(*image).or_default();
            users.push(&resource.at);
            earlier.extend(old.iter().filter(|it| repository(it) == repository(image)).copied());
        }
    }
    let line = |(image, (users, earlier)): (&&str, &(Vec<&Ref>, BTreeSet<&str>))| {
        let earlier = earlier.iter().map(|it| it[repository(it).len()..].trim_start_matches(':'));
        let earlier: String = earlier.map(|tag| format!("was {tag}, ")).collect();
        let users = match users[..] {
            [only] => only.to_string(),
            _ => counted(users.len(), "resource"),
        };
        Line::new(Sign::Add, &format!("{image} ({earlier}in {users})"))
    };
    (!images.is_empty()).then(|| Section {
        alerts: images.iter().map(line).collect(),
        ..Section::titled(Sign::Remark, Rank::Images, "New images", &images.len().to_string())
    })
}

fn named(changes: &[FieldChange], side: fn(&FieldChange) -> &Option<Value>) -> BTreeSet<&str> {
    let mut images = BTreeSet::new();
    for change in changes {
        let field = match change.path.segments().last() {
            Some(Segment::Field(name)) => name,
            _ => "",
        };
        side(change).iter().for_each(|value| collect(field, value, &mut images));
    }
    images
}

fn collect<'a>(field: &str, value: &'a Value, images: &mut BTreeSet<&'a str>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, it)| collect(name, it, images)),
        Value::Array(items) => items.iter().for_each(|it| collect("", it, images)),
        Value::String(text) if is_mask(text) || text.contains(char::is_whitespace) => {}
        Value::String(text) if field == "image" && !text.is_empty() => drop(images.insert(text)),
        // An image can also be in a flag or an environment variable, from which an operator takes the images that it
        // starts.
        Value::String(text) => images.extend(text.rsplit('=').next().filter(|it| is_qualified(it))),
        _ => {}
    }
}

/// Whether `text` has a registry and a tag or digest, which few strings other than image names have.
fn is_qualified(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
    let has_registry = text.split_once('/').is_some_and(|(host, _)| host.contains('.'));
    is_plain && has_registry && repository(text).len() < text.len()
}

/// The name of `image` without its tag and digest.
fn repository(image: &str) -> &str {
    let name = image.rfind('/').unwrap_or_default();
    &image[..image[name..].find([':', '@']).map_or(image.len(), |end| name + end)]
}
