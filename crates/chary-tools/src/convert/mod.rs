//! Other operators' resources, as Chary's.
//!
//! Each converter takes the fields that it understands out of the old `spec`. Whatever is left has
//! no equivalent, and is named in a note.

mod composition;
mod crossplane;
mod field_path;
mod gateways;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use chary_plan::Ref;
use chary_plan::kubernetes::identity;
use serde_json::{Value, json};

use super::{
    Generated, Notes,
    json::{compact, is_empty, items, take, text},
    retire::{OldOwner, Subject},
};
use crate::manifest::Manifest;

/// Converts what it can of `input`. Vaults, Subscriptions and plans refer to `connection`.
pub fn convert(input: &[Manifest], connection: Option<&str>) -> Generated {
    let mut generated = Generated::default();
    // Of two with one name, the first counts.
    let by_name: ByName = input
        .iter()
        .rev()
        .map(|it| ((it.group(), it.kind(), it.namespace(), it.name()), it))
        .collect();
    let (mut exports, mut positions) = (Exports::default(), HashMap::new());
    for source in input {
        let mut conversion = Conversion {
            source,
            input: &by_name,
            connection,
            spec: source.value["spec"].clone(),
            notes: &mut generated.notes,
            exports: &mut exports,
        };
        let (kind, spec, owner) = match (source.group(), source.kind()) {
            (crossplane::CLUSTER_GROUP, "Object") => {
                ("ClusterObject", crossplane::object(&mut conversion), OldOwner::Crossplane)
            }
            (crossplane::NAMESPACED_GROUP, "Object") => {
                ("Object", crossplane::object(&mut conversion), OldOwner::Crossplane)
            }
            (crossplane::CLUSTER_GROUP | crossplane::NAMESPACED_GROUP, kind)
                if kind.ends_with("ProviderConfig") =>
            {
                conversion.note("not converted: each Object that uses it says how it connects");
                continue;
            }
            ("apiextensions.crossplane.io", "Composition") => {
                generated.resources.extend(composition::convert(&mut conversion));
                continue;
            }
            ("configuration.konghq.com", "KongVault") => {
                ("Vault", gateways::vault(&mut conversion), OldOwner::KongController)
            }
            (gateways::WSO2_GROUP, "Subscription") => {
                ("Subscription", gateways::subscription(&mut conversion), OldOwner::Wso2Operator)
            }
            (gateways::WSO2_GROUP, "SubscriptionPlan") => {
                ("SubscriptionPlan", gateways::plan(&mut conversion), OldOwner::Wso2Operator)
            }
            _ => {
                conversion.note("not converted: Chary has no equivalent of this kind");
                continue;
            }
        };
        if let Some(resource) = conversion.finish(kind, spec) {
            positions.insert(identity(&source.value).unversioned(), generated.resources.len());
            generated.resources.push(resource);
            generated.retirements.add(owner, Subject::of(&source.value));
        }
    }
    for (object, StatusValues(values)) in exports {
        if let Some(&position) = positions.get(&object) {
            generated.resources[position]["spec"]["statusValues"] = json!(values);
        }
    }
    generated.note_obstacles();
    generated
}

/// By group, kind, namespace and name.
type ByName<'a> = HashMap<(&'a str, &'a str, Option<&'a str>, Option<&'a str>), &'a Manifest>;

/// What other resources read of each Crossplane Object's target.
type Exports = HashMap<Ref, StatusValues>;

/// An Object's `statusValues`.
#[derive(Default)]
struct StatusValues(BTreeMap<String, String>);

impl StatusValues {
    /// The key in `status.values` of the target's field `path`. It is named after the field.
    fn key_of(&mut self, path: &str) -> String {
        let words = path.rsplit(|it: char| !it.is_ascii_alphanumeric());
        let name =
            words.into_iter().find(|it| it.starts_with(char::is_alphabetic)).unwrap_or("value");
        let mut keys =
            [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}{number}")));
        let key = keys.find(|key| self.0.get(key).is_none_or(|it| it == path)).unwrap_or_default();
        self.0.insert(key.clone(), path.into());
        key
    }
}

/// One resource on its way.
struct Conversion<'a> {
    source: &'a Manifest,
    input: &'a ByName<'a>,
    connection: Option<&'a str>,
    /// What is still to convert.
    spec: Value,
    notes: &'a mut Notes,
    exports: &'a mut Exports,
}

impl<'a> Conversion<'a> {
    fn take(&mut self, key: &str) -> Value {
        take(&mut self.spec, key)
    }

    fn note(&mut self, text: impl Into<String>) {
        let name = self.source.name().map_or_else(|| self.source.origin.to_string(), str::to_owned);
        self.notes.add(format_args!("{}/{name}", self.source.kind()), text);
    }

    /// Names every field that is still in `rest`, which sits at `path`.
    fn note_rest(&mut self, path: &str, rest: &Value) {
        for (key, _) in rest.as_object().into_iter().flatten().filter(|(_, v)| !is_empty(v)) {
            self.note(format!("{path}.{key} has no equivalent, and was left out"));
        }
    }

    /// Another resource of the input, in the source's API group.
    fn sibling<'k>(
        &self,
        kind: &'k str,
        namespace: Option<&'k str>,
        name: &'k str,
    ) -> Option<&'k Manifest>
    where
        'a: 'k,
    {
        self.input.get(&(self.source.group(), kind, namespace, Some(name))).copied()
    }

    fn finish(mut self, kind: &str, spec: Result<Value, &str>) -> Option<Value> {
        let named = self.source.name().ok_or("metadata.name");
        let mut spec = match named.and(spec) {
            Ok(spec) => compact(spec),
            Err(missing) => {
                self.note(format!("not converted: {missing} is missing"));
                return None;
            }
        };
        if let Some(mode) = spec.get("mode").map(text).filter(|it| *it != "Observe") {
            self.note(format!("for what it did before, change `mode` from Observe to {mode}"));
        }
        spec["mode"] = "Observe".into();
        let rest = self.spec.take();
        self.note_rest("spec", &rest);
        let metadata = self.metadata();
        Some(
            json!({"apiVersion": chary_api::API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}),
        )
    }

    fn metadata(&mut self) -> Value {
        let old = &self.source.value["metadata"];
        for owner in items(&old["ownerReferences"]) {
            self.note(format!(
                "belongs to {}/{}, which will create it again unless it is changed too",
                text(&owner["kind"]),
                text(&owner["name"]),
            ));
        }
        let peoples = |marks: &Value| -> Value {
            let marks = marks.as_object().into_iter().flatten();
            marks
                .filter(|(key, value)| {
                    !is_operators(key) && !super::adopt::is_bookkeeping(key, value)
                })
                .map(|(key, value)| (key.as_str(), value.clone()))
                .collect()
        };
        compact(json!({
            "name": old["name"],
            "namespace": old["namespace"],
            "labels": peoples(&old["labels"]),
            "annotations": peoples(&old["annotations"]),
        }))
    }
}

/// Labels and annotations that address the old operator.
fn is_operators(key: &str) -> bool {
    key.starts_with("crossplane.io/")
        || ["kubernetes.io/ingress.class", gateways::KONG_TAGS].contains(&key)
}
