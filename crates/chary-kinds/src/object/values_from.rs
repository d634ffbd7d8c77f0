//! `valuesFrom`: reading the sources, and filling their values into a manifest.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::object::{ValueForm, ValueFrom};
use chary_cluster::ReadOnlyCluster;
use chary_plan::{Doc, Failure, Path, Reason, Ref, kubernetes};
use serde_json::Value;

use super::manifest::{is_encoded, parse};
use crate::Context;

/// The most JSON that all filled values may add up to: the API server's limit for a request. Many entries may copy one
/// large value.
const MAX_BYTES: usize = 3 << 20;

/// The object that a `valuesFrom` entry reads, with the namespace as the entry states it.
pub fn source(ValueFrom { source, .. }: &ValueFrom) -> Ref {
    Ref::new(&source.api_version, &source.kind, source.namespace.as_deref(), &source.name)
}

/// The entries of a `valuesFrom`, and the objects that they name.
#[derive(Default)]
pub(super) struct Values<'a> {
    entries: Vec<(&'a ValueFrom, Ref)>,
    /// The source objects. `None` for a source that does not exist.
    sources: HashMap<Ref, Option<Doc>>,
}

impl<'a> Values<'a> {
    /// Each source is read once, so that all its values are of one revision.
    pub async fn read(
        entries: &'a [ValueFrom],
        cluster: &ReadOnlyCluster,
        home: &str,
        context: &dyn Context,
    ) -> Result<Self, Failure> {
        let mut values = Self::default();
        for entry in entries {
            let at = cluster.locate(source(entry), home).await?;
            if !values.sources.contains_key(&at) {
                let object = context
                    .get_from(cluster, &at)
                    .await
                    .map_err(|it| it.context("cannot read valuesFrom"))?;
                values.sources.insert(at.clone(), object.map(kubernetes::whole));
            }
            values.entries.push((entry, at));
        }
        Ok(values)
    }

    /// `manifest` with every value, masked where a secret one has landed.
    pub fn fill(&self, mut manifest: Doc) -> Result<Doc, Failure> {
        let existing = self.sources.iter().filter_map(|(at, doc)| Some((at, doc.as_ref()?)));
        let sources: HashMap<_, _> =
            existing.map(|(at, doc)| (at, (doc.expose(), doc.sensitivity()))).collect();
        let (mut room, mut secret) = (MAX_BYTES, Vec::new());
        for (index, (entry, at)) in self.entries.iter().enumerate() {
            let landed = copy(entry, sources.get(at), manifest.expose_mut(), &mut room);
            secret.extend(landed.map_err(|it| it.context(format!("spec.valuesFrom[{index}]")))?);
        }
        Ok(manifest.masking(secret))
    }
}

/// Fills in one value, and subtracts its size from `room`. Returns the value's path in the manifest, if the value is
/// secret.
fn copy(
    entry: &ValueFrom,
    origin: Option<&(&Value, impl Fn(&Path) -> bool)>,
    manifest: &mut Value,
    room: &mut usize,
) -> Result<Option<Path>, Failure> {
    let (from, to) = (parse(&entry.source.path)?, parse(&entry.to)?);
    let missing = |what: &str| Failure::new(Reason::NotFound, format!("{} {what}", source(entry)));
    let (object, is_sensitive) = origin.ok_or_else(|| missing("does not exist"))?;
    let mut value =
        from.get(object).ok_or_else(|| missing(&format!("has nothing at {from}")))?.clone();
    // From one Secret's `data` to another's, a value stays encoded, and so may be binary.
    let stays_encoded = entry.form.map_or(is_encoded(manifest, &to), |it| it == ValueForm::Base64);
    match (is_encoded(object, &from), entry.form) {
        (true, _) if stays_encoded => {}
        (true, _) => decode(&mut value).ok_or_else(|| {
            Failure::invalid(format!(
                "{from} of {} is not UTF-8 text; `as: Base64` keeps it encoded",
                source(entry)
            ))
        })?,
        (false, Some(form)) => convert(&mut value, form),
        (false, None) => {}
    }
    *room = room.checked_sub(value.to_string().len()).ok_or_else(too_large)?;
    let target = kubernetes::identity(manifest);
    to.set(manifest, value)?;
    if kubernetes::identity(manifest) != target {
        return Err(names_the_target(&to));
    }
    let is_secret = kubernetes::is_secret(object) || is_sensitive(&from);
    // If the value replaced the key of a list item, `to` no longer leads anywhere. The nearest path that still exists
    // is masked instead.
    let mut around = std::iter::successors(is_secret.then_some(to), Path::parent);
    Ok(around.find(|path| path.get(manifest).is_some()))
}

/// Fails for an entry that is wrong whatever its source holds.
pub(super) fn check(entry: &ValueFrom) -> Result<(), Failure> {
    let (_, to) = (parse(&entry.source.path)?, parse(&entry.to)?);
    let identity =
        [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
    match identity.into_iter().any(|fields| to == Path::of(fields.iter().copied())) {
        true => Err(names_the_target(&to)),
        false => Ok(()),
    }
}

fn names_the_target(to: &Path) -> Failure {
    Failure::invalid(format!("{to} names the target, and cannot be filled in"))
}

fn convert(value: &mut Value, form: ValueForm) {
    let text = match value {
        Value::Object(fields) => return fields.values_mut().for_each(|it| convert(it, form)),
        Value::Array(items) => return items.iter_mut().for_each(|it| convert(it, form)),
        Value::Null => return,
        Value::String(text) => std::mem::take(text),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    };
    *value = match form {
        ValueForm::Base64 => BASE64_STANDARD.encode(text).into(),
        ValueForm::Text => text.into(),
    };
}

fn too_large() -> Failure {
    Failure::invalid(format!(
        "the values so far are over the {} MiB that the API server takes; copy fewer or smaller ones",
        MAX_BYTES >> 20
    ))
}

fn decode(value: &mut Value) -> Option<()> {
    match value {
        Value::String(text) => {
            *text = String::from_utf8(BASE64_STANDARD.decode(&text).ok()?).ok()?
        }
        Value::Object(map) => map.values_mut().try_for_each(decode)?,
        _ => {}
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn copies_of_one_value_end_where_no_server_would_take_them() {
        let entry = |index| {
            let source = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "path": "k"});
            serde_json::from_value(json!({"source": source, "to": format!("k{index}")})).unwrap()
        };
        let entries: Vec<ValueFrom> = (0..1000).map(entry).collect();
        let (at, object) = (source(&entries[0]), Doc::new(json!({"k": "x".repeat(1_000_000)})));
        let fill = |count| {
            let entries = entries.iter().take(count).map(|it| (it, at.clone())).collect();
            let values = Values { entries, sources: [(at.clone(), Some(object.clone()))].into() };
            values.fill(Doc::default()).err().map(|failure| failure.message)
        };
        assert_eq!(fill(3), None);
        assert!(fill(1000).unwrap().starts_with("spec.valuesFrom[3]: the values so far are over"));
    }
}
