//! Where a Kubernetes object holds secrets, and the copies of them that tools leave in its metadata.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::is_secret;
use crate::doc::places_where;
use crate::{
    Doc, Failure, Lookup, Path, PathSet, SENSITIVE, Scrubber, Segment, credentials, is_mask,
};

/// Annotations with a token, or with a compressed copy of the manifest, by the start of their key.
const COPY_KEYS: [&str; 4] = [
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "openshift.io/token-secret.value",
];

pub(super) fn sensitive_paths(object: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    if is_secret(object) {
        let public = ["apiVersion", "immutable", "kind", "metadata", "type"];
        paths.extend(
            all_but(object, &public).chain(["data", "stringData"].map(|it| Path::of([it]))),
        );
    }
    if object["kind"] == "Subscription"
        && let Some(token) = object["spec"].get("subscriptionToken")
    {
        let at = Path::of(["spec", "subscriptionToken"]);
        paths.extend(all_but(token, &["valueFrom"]).map(|field| at.join(&field)));
        paths.push(if token.is_object() { at.join(&Path::of(["value"])) } else { at });
    }
    // Chary's Objects and Bundles, and Crossplane's Objects, hold whole manifests in their spec, and those may be
    // Secrets.
    let inline = 0..object["spec"]["manifests"].as_array().map_or(0, Vec::len);
    let inline = inline.map(|index| Path::of(["spec", "manifests"]).child(Segment::Index(index)));
    let single = [Path::of(["spec", "manifest"]), Path::of(["spec", "forProvider", "manifest"])];
    for at in inline.chain(single) {
        let Some(manifest) = at.get(object) else { continue };
        let mut inner = sensitive_paths(manifest);
        if !inner.is_empty() {
            let doc = Doc::new(manifest.clone()).masking(inner.clone());
            inner.extend(copies(&doc, &doc));
        }
        paths.extend(inner.iter().map(|path| at.join(path)));
    }
    if !paths.is_empty() {
        paths
            .extend(marks(object).filter(|(_, key, text)| is_whole_copy(key, text)).map(|it| it.0));
    }
    paths
}

/// The fields of `map` other than the `public` ones. Masking all but known names means that a mistyped field name leaks
/// nothing.
fn all_but(map: &Value, public: &[&str]) -> impl Iterator<Item = Path> {
    let names = map.as_object().into_iter().flat_map(|map| map.keys());
    names.filter(|name| !public.contains(&name.as_str())).map(|name| Path::of([name.as_str()]))
}

/// Each label and annotation, with its path, key and value.
fn marks(object: &Value) -> impl Iterator<Item = (Path, &str, &str)> {
    ["annotations", "labels"].into_iter().flat_map(|map| {
        let entries = object["metadata"][map].as_object().into_iter().flatten();
        entries.filter_map(move |(key, value)| {
            Some((Path::of(["metadata", map, key]), key.as_str(), value.as_str()?))
        })
    })
}

/// Whether an annotation is an installer's copy of the manifest, which may hold values that the object has lost since.
fn is_whole_copy(key: &str, text: &str) -> bool {
    let starts_data =
        |line: &str| ["data:", "stringData:"].iter().any(|it| line.trim_start().starts_with(it));
    text.trim_start().starts_with('{')
        || COPY_KEYS.iter().any(|start| key.starts_with(start))
        || text.lines().any(starts_data)
}

/// The labels and annotations of `doc` that hold a secret of `source`, and are not masked yet.
pub(crate) fn copies(doc: &Doc, source: &Doc) -> Vec<Path> {
    if source.sensitive().is_empty() {
        return Vec::new();
    }
    let masked = PathSet::from_iter(doc.sensitive());
    let candidates: Vec<_> =
        marks(doc.expose()).filter(|(path, ..)| !masked.covers(path)).collect();
    let Some(longest) = candidates.iter().map(|(.., text)| text.len()).max() else {
        return Vec::new();
    };
    let (mut secrets, lookup) = (Scrubber::default(), Lookup::default());
    let of_content =
        source.sensitive().iter().filter(|it| !it.starts_with(&Path::of(["metadata"])));
    for value in of_content.filter_map(|path| lookup.get(path, source.expose())) {
        // Secret values that are much longer than the longest label or annotation cannot be copied there, so they are
        // not searched for. The margin allows for base64 and surrounding white space.
        secrets.add_values_up_to(2 * longest + 8, value);
    }
    candidates.into_iter().filter(|(.., text)| secrets.is_copied_in(text)).map(|it| it.0).collect()
}

/// Fails if `manifest` has a mask such as `(sensitive)` in place of a real value, as output of `bundle get` or of a
/// plan has. A mask that `live` has too is no change, and passes.
pub fn check_unmasked(manifest: &Doc, live: Option<&Value>) -> Result<(), Failure> {
    let object = manifest.expose();
    let is_encoded_mask = |text: &str| {
        text.len() <= 16
            && BASE64_STANDARD.decode(text).is_ok_and(|it| str::from_utf8(&it).is_ok_and(is_mask))
    };
    let mut suspects = places_where(object, is_mask);
    if !suspects.is_empty() {
        let secret = [manifest.sensitive(), &sensitive_paths(object)].concat();
        let secret = PathSet::from_iter(&secret);
        suspects.retain(|path| {
            secret.covers(path) || path.get(object).is_some_and(|it| it == SENSITIVE)
        });
    }
    suspects.extend(places_where(object, credentials::has_mask));
    let data = object["data"].as_object().filter(|_| is_secret(object)).into_iter().flatten();
    let encoded = data.filter(|(_, value)| value.as_str().is_some_and(is_encoded_mask));
    suspects.extend(encoded.map(|(key, _)| Path::of(["data", key])));
    match suspects.iter().find(|path| live.is_none_or(|live| path.get(live) != path.get(object))) {
        None => Ok(()),
        Some(path) => Err(Failure::invalid(format!(
            "{path} is a mask, as Chary prints it in place of a secret, and is never written; put the real value \
             there, which `chary bundle get --show-secrets` prints"
        ))),
    }
}

/// Moves a Secret's `stringData` into `data`, as the server does. Any other object stays as it is.
pub fn fold_string_data(secret: &mut Value) -> Result<(), Failure> {
    if !super::is_secret(secret) {
        return Ok(());
    }
    let entries = match Path::of(["stringData"]).remove(secret) {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(entries)) => entries,
        Some(_) => return Err(Failure::invalid("stringData must be a map of strings")),
    };
    for (key, value) in entries {
        let not_text = || {
            Failure::invalid(format!(
                "{} must be a string; quote it",
                Path::of(["stringData", &key])
            ))
        };
        // A template leaves a null for an empty value, and the server reads it as one.
        let text = value.as_str().or(value.is_null().then_some(""));
        let encoded = BASE64_STANDARD.encode(text.ok_or_else(not_text)?);
        Path::of(["data", &key]).set(secret, encoded.into())?;
    }
    Ok(())
}

/// The value that a stored Secret has under `key`.
pub fn secret_value(secret: &Value, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::whole;
    use super::*;
    use crate::EMPTY;

    fn secret(annotation: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret", "stringData": {"password": "s3cret/pass", "pin": "1234"},
            "metadata": {"annotations": {"note": annotation}, "labels": {"note": annotation}},
        })
    }

    #[test]
    fn a_copy_is_masked_in_any_spelling() {
        for (text, is_masked) in [
            ("s3cret/pass", true),
            ("postgres://app?password=s3cret%2Fpass", true),
            ("czNjcmV0L3Bhc3M=", true),
            ("Basic YXBwOnMzY3JldC9wYXNz", true),
            ("kind: Secret\ndata:\n  password: b2xkZXI=", true),
            ("1234", true),
            ("MTIzNA==", true),
            ("release 1234", false),
            ("plain", false),
        ] {
            let inline = json!({"kind": "Object", "spec": {"manifest": secret(text)}});
            let shown =
                [whole(secret(text)).masked(), whole(inline).masked()["spec"]["manifest"].take()];
            for (shown, map) in shown.iter().flat_map(|it| [(it, "labels"), (it, "annotations")]) {
                assert_eq!(shown["metadata"][map]["note"] == SENSITIVE, is_masked, "{text}");
            }
        }
    }

    #[test]
    fn no_mask_is_written_unless_it_is_there_already() {
        let of = |kind: &str, map: &str, value: &str| json!({"apiVersion": "v1", "kind": kind, map: {"k": value}});
        for (manifest, is_refused) in [
            (of("Secret", "stringData", SENSITIVE), true),
            (of("Secret", "data", EMPTY), true),
            (of("Secret", "data", &BASE64_STANDARD.encode(SENSITIVE)), true),
            (json!({"spec": {"manifests": [of("Secret", "stringData", EMPTY)]}}), true),
            (of("ConfigMap", "data", SENSITIVE), true),
            (of("ConfigMap", "data", "user: app\npassword: (sensitive)\n"), true),
            (of("ConfigMap", "data", "postgres://app:(sensitive, changed)@db"), true),
            (of("ConfigMap", "data", EMPTY), false),
            (of("Secret", "stringData", "not (sensitive)"), false),
        ] {
            let doc = Doc::new(manifest.clone());
            assert_eq!(check_unmasked(&doc, None).is_err(), is_refused, "{manifest}");
            assert_eq!(check_unmasked(&doc, Some(&manifest)), Ok(()));
        }
    }
}
