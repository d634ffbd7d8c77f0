//! From the server's refusal to a message that names the field and the way out.

use chary_client::{Cause, Error, Missing};
use chary_plan::kubernetes::annotations::REPLACE;
use chary_plan::{
    CORRECT_THE_MANIFEST, Failure, Lookup, Managers, Path, Reason, Ref, Segment, kubernetes,
};
use serde::de::IgnoredAny;
use serde_json::Value;

/// The server has no one word, or code, for a field that cannot change.
const IMMUTABLE: [&str; 6] = [
    "immutable",
    "may not change",
    "cannot change",
    "updates to statefulset spec",
    "are forbidden",
    "oldSelf",
];

/// How it refuses a field beside another that excludes it.
const EXCLUSIVE: [&str; 2] = ["may not be specified when", "may not specify more than"];

/// How the schema of a CRD refuses a null.
const NULL: &str = r#"Invalid value: "null""#;
const NO_NULL: &str = "That field cannot be null: leave it out.";

/// It says this of the manifest too, but then with [`OF_THE_MANIFEST`].
const UNDECLARED: &str = "field not declared in schema";
const OF_THE_MANIFEST: &str = "failed to create typed patch object";

/// A rejected value that is longer than this is left out: it can be a whole pod template.
const LONGEST_VALUE: usize = 80;

pub(super) fn is_immutable(error: &Error) -> bool {
    error.failure.reason == Reason::Invalid
        && !error.is_stale()
        && IMMUTABLE.iter().any(|sign| error.failure.message.contains(sign))
}

/// The server's words, and for an immutable field the way out.
pub(super) fn for_owner(error: Error, at: &Ref, exists: bool) -> Failure {
    if error.failure.message.contains(NULL) {
        return Failure::new(error.failure.reason, format!("{}. {NO_NULL}", error.failure.message));
    }
    if !(exists && is_immutable(&error) && kubernetes::can_be_replaced(at)) {
        return error.failure;
    }
    Failure::invalid(format!(
        "{}; to have it deleted and created again, annotate the manifest with {REPLACE}: allow",
        without_long_values(&error.failure.message)
    ))
}

pub(super) fn explain(error: Error, manifest: &Value, live: Option<&Value>) -> Failure {
    let said = without_long_values(&error.failure.message);
    let mentions = |signs: &[&str]| signs.iter().any(|sign| error.failure.message.contains(sign));
    let is_undeclared = mentions(&[UNDECLARED]) && !mentions(&[OF_THE_MANIFEST]);
    let stale = live.filter(|_| is_undeclared).and_then(|live| stale_version(manifest, live));
    if let Some(version) = stale {
        return Failure::invalid(format!(
            "{said}\nIts metadata.managedFields still refer to {version}, which lacks a field of this \
             version. Change the apiVersion of that entry: kubectl edit --show-managed-fields."
        ));
    }
    let way_out = match live {
        _ if error.missing == Some(Missing::Namespace) => {
            "Create the namespace, or add it to the input.".to_owned()
        }
        _ if error.is_missing_right() && error.code == Some(403) => {
            "A dry run needs the same permissions as the apply, though it changes nothing."
                .to_owned()
        }
        _ if error.failure.reason != Reason::Invalid => {
            return Failure::new(error.failure.reason, said);
        }
        _ if mentions(&[NULL]) => NO_NULL.to_owned(),
        Some(_) if is_immutable(&error) => {
            let at = kubernetes::identity(manifest);
            let last = if kubernetes::can_be_replaced(&at) {
                format!(
                    "let chary delete it and create it again: --replace {}/{}",
                    at.kind, at.name
                )
            } else {
                "delete the resource first".into()
            };
            format!("It cannot change in place: keep the live value, use a new name, or {last}")
        }
        Some(live) => {
            let is_exclusive = mentions(&EXCLUSIVE);
            let found =
                error.causes.iter().find_map(|it| leftover(it, is_exclusive, manifest, live));
            found.map_or_else(|| CORRECT_THE_MANIFEST.to_owned(), |path| removing(&path, live))
        }
        None => CORRECT_THE_MANIFEST.to_owned(),
    };
    Failure::new(error.failure.reason, format!("{said}\n{way_out}"))
}

fn removing(leftover: &Path, live: &Value) -> String {
    let owners = Managers::of(live).owners(leftover);
    let why = if owners.is_empty() {
        "the server set it".to_owned()
    } else {
        format!("it is owned by {}", owners.join(", "))
    };
    format!(
        "{leftover} is not in the manifest, but stays because {why}. Make this one change with kubectl \
         patch or kubectl edit, removing that field in the same step."
    )
}

/// The live field that the manifest lacks, and that makes `cause` invalid.
fn leftover(cause: &Cause, is_exclusive: bool, manifest: &Value, live: &Value) -> Option<Path> {
    let field: Path = cause.field.parse().ok()?;
    let by_name = |path: &Path| Lookup::default().by_name(path, manifest);
    if cause.reason == "FieldValueDuplicate" {
        return renumbered(&by_name(&field.parent()?.parent()?), manifest, live);
    }
    let field = by_name(&field);
    let is_left = |path: &Path| path.get(live).is_some() && path.get(manifest).is_none();
    let parent = field.parent().filter(|_| is_exclusive)?;
    let rivals = parent
        .get(live)?
        .as_object()?
        .iter()
        .filter(|(name, it)| it.is_object() || *name == "value");
    let rivals = rivals.map(|(name, _)| parent.child(Segment::Field(name.clone())));
    [field.clone()].into_iter().chain(rivals).find(is_left)
}

/// The live item that has the name of one of the manifest's, under another key.
fn renumbered(list: &Path, manifest: &Value, live: &Value) -> Option<Path> {
    let wanted = list.get(manifest)?.as_array()?;
    let managers = Managers::of(live);
    let mut members = managers.iter().flat_map(|entry| entry.fields.members());
    members.find(|path| {
        let (Some(Segment::Key(key)), Some(item)) = (path.segments().last(), path.get(live)) else {
            return false;
        };
        let has_moved = |new: &Value| {
            key.iter().any(|(field, _)| new.get(field).is_some_and(|it| *it != item[field]))
        };
        path.parent().as_ref() == Some(list)
            && wanted.iter().any(|new| new["name"] == item["name"] && has_moved(new))
    })
}

fn stale_version(manifest: &Value, live: &Value) -> Option<String> {
    let managers = Managers::of(live);
    let mut versions = managers.iter().map(|entry| &entry.api_version);
    versions.find(|version| manifest["apiVersion"] != **version).cloned()
}

fn without_long_values(message: &str) -> String {
    const MARK: &str = "Invalid value: ";
    let (mut short, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once(MARK) {
        let mut values = serde_json::Deserializer::from_str(after).into_iter::<IgnoredAny>();
        let length = values.next().and_then(Result::ok).map_or(0, |_| values.byte_offset());
        short.extend([before, MARK]);
        rest = after;
        if length > LONGEST_VALUE {
            short.push('…');
            rest = after.get(length..).unwrap_or_default();
        }
    }
    short + rest
}

/// The server's own message for these would quote the value.
pub(super) fn check_secret(manifest: &Value) -> Result<(), Failure> {
    for map in ["data", "stringData"].into_iter().filter(|_| kubernetes::is_secret(manifest)) {
        let problem = match &manifest[map] {
            Value::Null => None,
            Value::Object(entries) => entries
                .iter()
                .find(|(_, value)| !value.is_string() && !value.is_null())
                .map(|(key, _)| {
                    format!("{} must be a string; put it in quotes", Path::of([map, key]))
                }),
            _ => Some(format!("{map} must be a mapping from keys to strings")),
        };
        problem.map_or(Ok(()), |problem| Err(Failure::invalid(problem)))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn long_values_are_left_out() {
        let long = json!({"env": "x".repeat(100)});
        let message =
            format!(r#"[a: Invalid value: {long}: immutable, b: Invalid value: "x": bad]"#);
        assert_eq!(
            without_long_values(&message),
            r#"[a: Invalid value: …: immutable, b: Invalid value: "x": bad]"#
        );
    }

    #[test]
    fn the_field_that_a_new_one_excludes_is_found() {
        let pod = |probe| json!({"containers": [{"name": "web", "probe": probe}]});
        let live = pod(json!({"httpGet": {"port": 80}, "failureThreshold": 3}));
        let cause = Cause {
            reason: "FieldValueForbidden".into(),
            field: "containers[0].probe.tcpSocket".into(),
        };
        let found = leftover(&cause, true, &pod(json!({"tcpSocket": {"port": 80}})), &live);
        assert_eq!(found.unwrap().to_string(), "containers[name=web].probe.httpGet");
    }
}
