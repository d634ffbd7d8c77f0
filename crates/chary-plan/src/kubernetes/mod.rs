//! What a plan must know about Kubernetes objects: bookkeeping, secrets and made-up values.

pub mod annotations;
pub mod autoscaler;
mod contents;
mod defaults;
pub mod health;
pub mod hook;
mod identity;
pub mod job;
mod keep;
pub mod managers;
mod notes;
pub mod pods;
mod previous_owner;
mod secrets;

use serde_json::Value;

pub use self::contents::Contents;
pub use self::defaults::Defaults;
pub use self::identity::Identity;
pub use self::keep::Keep;
pub use self::notes::Notes;
pub use self::previous_owner::{CHART_RELEASE, INSTANCE_LABEL, PreviousOwner};
pub(crate) use self::secrets::copies;
use self::secrets::sensitive_paths;
pub use self::secrets::{check_unmasked, fold_string_data, secret_value};
use crate::{Doc, Lookup, Path, PathError, Pattern, Ref, Segment};

/// The text that is shown for a value which the server picks anew on every apply, such as a Service's cluster IP.
pub const ASSIGNED: &str = "(assigned on apply)";

/// kubectl's copy of the whole manifest, secrets included.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const BOOKKEEPING: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The API server's own groups that end in `.k8s.io`, without that ending.
const BUILT_IN_GROUPS: [&str; 18] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// The API version, kind, namespace and name that `object` states.
pub fn identity(object: &Value) -> Ref {
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    Ref {
        api_version: text(&object["apiVersion"]).unwrap_or_default(),
        kind: text(&object["kind"]).unwrap_or_default(),
        namespace: text(&object["metadata"]["namespace"]),
        name: text(&object["metadata"]["name"]).unwrap_or_default(),
    }
}

pub fn is_secret(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

pub fn is_crd(at: &Ref) -> bool {
    (at.group(), at.kind.as_str()) == ("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// Whether the kind of `at` comes from a CRD or an aggregated API. The kinds of the Gateway API and of volume snapshots
/// do, although their groups end in `.k8s.io`.
pub fn is_custom(at: &Ref) -> bool {
    let is_built_in = |group| BUILT_IN_GROUPS.contains(&group);
    at.group().contains('.') && !at.group().strip_suffix(".k8s.io").is_some_and(is_built_in)
}

pub fn is_namespace(at: &Ref) -> bool {
    (at.group(), at.kind.as_str()) == ("", "Namespace")
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// What keeps the terminating `object` from going, in words.
pub fn awaited_finalizers(object: &Value) -> String {
    let lists = [&object["metadata"]["finalizers"], &object["spec"]["finalizers"]];
    let finalizers: Vec<_> =
        lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
    match finalizers[..] {
        [] => "it is still being deleted".into(),
        _ => format!("its deletion waits for the finalizers {}", finalizers.join(", ")),
    }
}

/// Whether `at` is a Namespace or a CRD, whose deletion takes other resources along.
pub fn is_container(at: &Ref) -> bool {
    is_crd(at) || is_namespace(at)
}

/// Whether `at` may be deleted and created again. A Namespace or a CRD may not, since its contents would not come back.
pub fn can_be_replaced(at: &Ref) -> bool {
    !is_container(at)
}

/// Translates `patterns` to the object as it is stored: a Secret has in `data` what its manifest gave in `stringData`.
pub fn as_stored(at: &Ref, patterns: &[Pattern]) -> Vec<Pattern> {
    let is_secret = (at.api_version.as_str(), at.kind.as_str()) == ("v1", "Secret");
    let stored = |it: &Pattern| {
        it.moved("stringData", "data").filter(|_| is_secret).unwrap_or_else(|| it.clone())
    };
    patterns.iter().map(stored).collect()
}

/// Copies the values at `paths` from `live` into `manifest`, so that applying it changes nothing there. No path may lie
/// below another.
pub fn pin(manifest: &mut Value, paths: &[Path], live: &Value) -> Result<(), PathError> {
    let lookup = Lookup::default();
    Path::edit_all(paths.iter().map(|path| (path, lookup.get(path, live))), manifest)?;
    for path in paths.iter().filter(|it| is_secret(live) && it.starts_with(&Path::of(["data"]))) {
        let key = path.segments().iter().skip(1).cloned().collect();
        Path::of(["stringData"]).join(&key).remove(manifest);
    }
    Ok(())
}

/// `object` as it is, with the secrets marked that its kind, or its [`Notes`], say it holds.
pub fn whole(object: Value) -> Doc {
    with_secrets_marked(Doc::new(object))
}

pub(crate) fn with_secrets_marked(doc: Doc) -> Doc {
    let sensitive = [sensitive_paths(doc.expose()), Notes::of(doc.expose()).sensitive].concat();
    let doc = doc.masking(sensitive);
    let copies = copies(&doc, &doc);
    doc.masking(copies)
}

/// The [`content`] of a manifest, with a Secret's `stringData` in `data`, as the server would store it.
pub(crate) fn as_it_is_stored(manifest: &Doc) -> Doc {
    let mut object = manifest.expose().clone();
    // The server refuses a `stringData` that cannot be folded, and the plan shows that refusal.
    if fold_string_data(&mut object).is_err() {
        object = manifest.expose().clone();
    }
    content(&object).masking(manifest.sensitive().to_vec())
}

/// `object` without `status` and the server's bookkeeping: the part that a plan compares.
pub fn content(object: &Value) -> Doc {
    content_without(object, &["metadata", "status"])
}

/// As [`content`], with the `status`. For a kind without a status subresource, an apply writes that like any field.
pub fn content_and_status(object: &Value) -> Doc {
    content_without(object, &["metadata"])
}

fn content_without(object: &Value, fields: &[&str]) -> Doc {
    let mut content = without_fields(object, fields);
    if let (Some(metadata), Some(fields)) = (object.get("metadata"), content.as_object_mut()) {
        let mut metadata = without_fields(metadata, &BOOKKEEPING);
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove(LAST_APPLIED);
            if annotations.is_empty() {
                Path::of(["annotations"]).remove(&mut metadata);
            }
        }
        fields.insert("metadata".into(), metadata);
    }
    whole(content).masking(Notes::of(object).sensitive)
}

fn without_fields(map: &Value, names: &[&str]) -> Value {
    let Some(fields) = map.as_object() else { return map.clone() };
    let kept = fields.iter().filter(|(name, _)| !names.contains(&name.as_str()));
    kept.map(|(name, field)| (name.as_str(), field.clone())).collect()
}

/// Replaces the values that a dry run made up, which a real apply would pick differently.
pub fn mark_assigned(predicted: &mut Value, manifest: &Value, live: Option<&Value>) {
    for place in made_up(predicted, manifest, live) {
        match place.get_mut(predicted) {
            Some(Value::Array(items)) => items.fill(ASSIGNED.into()),
            Some(value) => *value = ASSIGNED.into(),
            None => {}
        }
    }
    if live.is_none() && predicted["apiVersion"] == "v1" && predicted["kind"] == "Pod" {
        mark_token_volume(predicted);
    }
}

/// The paths in `predicted` whose values the server made up. They name list items by position, so that no list has to
/// be searched for each of its items.
fn made_up(predicted: &Value, manifest: &Value, live: Option<&Value>) -> Vec<Path> {
    let lookup = Lookup::default();
    let is_made_up = |path: &Path| {
        let is_kept =
            live.is_some_and(|live| lookup.get(path, live) == lookup.get(path, predicted));
        let is_pinned = lookup.get(path, manifest).is_some_and(|value| *value != 0 && *value != "")
            || (*path == cluster_ips()
                && manifest["spec"]["clusterIP"] == predicted["spec"]["clusterIP"]);
        !is_kept && !is_pinned
    };
    let paths = assignable(predicted).into_iter().filter(is_made_up);
    paths.filter_map(|path| lookup.by_position(&path, predicted)).collect()
}

fn cluster_ips() -> Path {
    Path::of(["spec", "clusterIPs"])
}

fn assignable(object: &Value) -> Vec<Path> {
    match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some("v1"), Some("Service")) => {
            let ports = object["spec"]["ports"].as_array().into_iter().flatten();
            // Ports are matched by name, which a Service with several must give. Number and protocol would not do,
            // since a manifest may leave `protocol` out.
            let key = |port| {
                Segment::key_of(port, &["name"]).or_else(|| Segment::key_of(port, &["port"]))
            };
            let node_port =
                |key| Path::of(["spec", "ports"]).child(key).join(&Path::of(["nodePort"]));
            let fixed = [
                Path::of(["spec", "clusterIP"]),
                cluster_ips(),
                Path::of(["spec", "healthCheckNodePort"]),
            ];
            fixed.into_iter().chain(ports.filter_map(key).map(node_port)).collect()
        }
        (Some("batch/v1"), Some("Job")) => {
            let maps = [
                &["metadata", "labels"][..],
                &["spec", "selector", "matchLabels"],
                &["spec", "template", "metadata", "labels"],
            ];
            let labels = ["controller-uid", "batch.kubernetes.io/controller-uid"];
            maps.iter()
                .flat_map(|map| labels.map(|label| Path::of(map.iter().copied().chain([label]))))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Admission gives a new Pod a volume whose name ends in random letters.
fn mark_token_volume(value: &mut Value) {
    match value {
        Value::String(name) if name.starts_with("kube-api-access-") => *name = ASSIGNED.into(),
        Value::Array(items) => items.iter_mut().for_each(mark_token_volume),
        Value::Object(map) => map.values_mut().for_each(mark_token_volume),
        _ => {}
    }
}

/// Whether `body` has nothing but a kind, a name and a namespace.
pub fn is_identity_only(body: &Value) -> bool {
    let has_only = |value: &Value, keys: &[&str]| {
        value.as_object().is_some_and(|map| {
            map.iter().all(|(key, value)| value.is_null() || keys.contains(&key.as_str()))
        })
    };
    has_only(body, &["apiVersion", "kind", "metadata"])
        && has_only(&body["metadata"], &["name", "namespace"])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_found_wherever_a_kind_keeps_them() {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "data": {"a": "canary"}, "stringData": "canary",
            "metadata": {"annotations": {LAST_APPLIED: "{canary}", "kapp.k14s.io/original": "{canary}"}},
        });
        let object = json!({"kind": "Object", "spec": {"manifest": secret}});
        let bundle = json!({"kind": "Bundle", "spec": {"manifests": [{}, secret]}});
        let subscription =
            json!({"kind": "Subscription", "spec": {"subscriptionToken": {"value": "canary"}}});
        for value in [secret, object, bundle, subscription] {
            assert!(!whole(value.clone()).masked().to_string().contains("canary"));
            assert!(!content(&value).masked().to_string().contains("canary"));
        }
    }

    #[test]
    fn only_what_the_server_picks_is_assigned() {
        let service = |spec| json!({"apiVersion": "v1", "kind": "Service", "spec": spec});
        let picked = service(
            json!({"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"], "ports": [{"port": 80, "nodePort": 1}]}),
        );
        let marked = |manifest, live| {
            let mut predicted = picked.clone();
            mark_assigned(&mut predicted, &service(manifest), live);
            predicted
        };
        let all = json!({"clusterIP": ASSIGNED, "clusterIPs": [ASSIGNED], "ports": [{"port": 80, "nodePort": ASSIGNED}]});
        assert_eq!(marked(json!({}), None), service(all));
        assert_eq!(marked(json!({}), Some(&picked)), picked);
        assert_eq!(
            marked(json!({"clusterIP": "10.0.0.1", "ports": [{"port": 80, "nodePort": 1}]}), None),
            picked
        );
    }

    #[test]
    fn a_node_port_is_judged_by_its_name_in_any_order() {
        let service = |ports: &[(&str, Value)]| {
            let ports = ports.iter().map(|(name, port)| json!({"name": name, "nodePort": port}));
            json!({"apiVersion": "v1", "kind": "Service", "spec": {"ports": ports.collect::<Value>()}})
        };
        let with_new = |port| service(&[("kept", json!(1)), ("new", port), ("pinned", json!(3))]);
        let manifest = service(&[("pinned", json!(3)), ("kept", json!(0)), ("new", json!(0))]);
        let live = service(&[("gone", json!(2)), ("kept", json!(1))]);
        let mut predicted = with_new(json!(2));
        mark_assigned(&mut predicted, &manifest, Some(&live));
        assert_eq!(predicted, with_new(ASSIGNED.into()));
    }
}
