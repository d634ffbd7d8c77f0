//! The manifest behind a live resource: what people said, without what controllers added.

use std::collections::BTreeSet;

use chary_plan::{Manager, Managers, Path, Segment, kubernetes};
use serde_json::{Value, json};

use super::defaults;
use crate::json::{compact, take};
use crate::retire::OldOwner;

type Fields = BTreeSet<Path>;

/// Field managers that write what a person asked for, by the start of their name.
const AUTHORS: [&str; 11] = [
    "argocd",
    "before-first-apply",
    "chary/",
    "helm",
    "kapp",
    "kubectl",
    "kustomize-controller",
    "provider-kubernetes",
    "pulumi",
    "skaffold",
    "terraform",
];

/// Labels and annotations that tools keep for themselves, by the start of their key.
const BOOKKEEPING: [&str; 14] = [
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "helm.toolkit.fluxcd.io/",
    "kapp.k14s.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
    "kubernetes.io/metadata.name",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
];

pub(crate) fn is_bookkeeping(key: &str, value: &Value) -> bool {
    BOOKKEEPING.iter().any(|start| key.starts_with(start))
        || (key == "app.kubernetes.io/managed-by" && value == "Helm")
}

/// What the cluster knows about a resource beside the resource itself.
#[derive(Default)]
pub(super) struct Context<'a> {
    pub has_autoscaler: bool,
    /// The OpenAPI schema of a custom resource.
    pub schema: Option<&'a Value>,
}

pub(super) fn manifest(live: &Value, context: &Context) -> Value {
    let content = kubernetes::content(live);
    let mut manifest = content.expose().clone();
    let (authored, others) = fields_by_origin(&Managers::of(live));
    let theirs_alone = others.iter().filter(|path| within(&authored, path).next().is_none());
    Path::remove_all(theirs_alone, &mut manifest);
    if authored.is_empty() {
        forget_assigned(&mut manifest);
    }
    keep_only(&mut manifest, &Path::default(), &authored);
    Path::remove_all(&kubernetes::Notes::of(live).sensitive, &mut manifest);
    if kubernetes::is_secret(live) {
        manifest = json!({"metadata": manifest["metadata"], "type": live["type"]});
    }

    for path in OldOwner::of(live).flat_map(|owner| owner.edited_marks()) {
        path.remove(&mut manifest);
    }
    let marks = |map: &str| -> Value {
        let marks = manifest["metadata"][map].as_object().into_iter().flatten();
        let is_shown = |key: &str| !content.is_sensitive(&Path::of(["metadata", map, key]));
        marks
            .filter(|(key, value)| !is_bookkeeping(key, value) && is_shown(key))
            .map(|(key, value)| (key.as_str(), value.clone()))
            .collect()
    };
    manifest["metadata"] = compact(json!({
        "name": live["metadata"]["name"],
        "namespace": live["metadata"]["namespace"],
        "labels": marks("labels"),
        "annotations": marks("annotations"),
    }));
    manifest["apiVersion"] = live["apiVersion"].clone();
    manifest["kind"] = live["kind"].clone();

    defaults::strip(&mut manifest);
    if let Some(schema) = context.schema {
        defaults::strip_declared(&mut manifest, schema);
    }
    // An autoscaler that has not acted yet, or a controller that found nothing, owns nothing.
    if context.has_autoscaler {
        Path::of(["spec", "replicas"]).remove(&mut manifest);
    }
    if !live["aggregationRule"].is_null() {
        take(&mut manifest, "rules");
    }
    manifest
}

/// The fields of the known authors and of whoever wrote the most, which is the creator if that is some
/// other tool. Then everybody else's.
fn fields_by_origin(managers: &Managers) -> (Fields, Fields) {
    let is_known = |entry: &Manager| {
        // `kubectl rollout restart` leaves a timestamp, which nobody wants to commit.
        entry.name != "kubectl-rollout"
            && AUTHORS.iter().any(|start| entry.name.to_lowercase().starts_with(start))
    };
    let is_candidate =
        |entry: &&Manager| entry.subresource.is_none() && !entry.name.starts_with("kube-");
    let most = managers.iter().filter(is_candidate).max_by_key(|it| it.fields.members().len());
    let (authors, others): (Vec<_>, Vec<_>) =
        managers.iter().partition(|entry| is_known(entry) || Some(*entry) == most);
    let fields =
        |entries: Vec<&Manager>| entries.iter().flat_map(|it| it.fields.members()).collect();
    (fields(authors), fields(others))
}

/// The fields at and below `path`.
fn within<'a>(fields: &'a Fields, path: &'a Path) -> impl Iterator<Item = &'a Path> {
    fields.range(path..).take_while(|field| field.segments().starts_with(path.segments()))
}

fn keep_only(value: &mut Value, path: &Path, fields: &Fields) {
    let depth = path.segments().len();
    let steps: BTreeSet<_> =
        within(fields, path).filter_map(|it| it.segments().get(depth)).collect();
    let keeps = |step: Segment, child: &mut Value| {
        let is_kept = steps.contains(&step);
        if is_kept {
            keep_only(child, &path.child(step), fields);
        }
        is_kept
    };
    match (value, steps.first()) {
        (Value::Object(map), Some(Segment::Field(_))) => {
            map.retain(|name, field| keeps(Segment::Field(name.clone()), field));
        }
        (Value::Array(items), Some(Segment::Key(key))) => {
            let names: Vec<_> = key.iter().map(|(name, _)| name).collect();
            items.retain_mut(|item| {
                Segment::key_of(item, &names).is_none_or(|key| keeps(key, item))
            });
        }
        // It is owned as a whole.
        _ => {}
    }
}

/// Without managedFields, nothing says whether the server picked a Service's addresses. It usually did.
fn forget_assigned(manifest: &mut Value) {
    if manifest["kind"] == "Service" && manifest["spec"]["clusterIP"] != "None" {
        for field in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
            Path::of(["spec", field]).remove(manifest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": "Update", "fieldsV1": fields})
    }

    #[test]
    fn an_unknown_creator_is_an_author_and_an_injector_is_not() {
        let hook = |fields| json!({"f:webhooks": {r#"k:{"name":"a"}"#: fields}});
        let created = hook(json!({".": {}, "f:name": {}, "f:clientConfig": {"f:url": {}}}));
        let injected = hook(json!({"f:clientConfig": {"f:caBundle": {}}}));
        let live = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {
                "name": "a",
                "managedFields": [entry("deploy-script", created), entry("cainjector", injected)],
            },
            "webhooks": [{"name": "a", "clientConfig": {"url": "u", "caBundle": "Y2E="}}, {"name": "b"}],
        });
        let manifest = manifest(&live, &Context::default());
        assert_eq!(manifest["webhooks"], json!([{"name": "a", "clientConfig": {"url": "u"}}]));
    }

    #[test]
    fn a_secret_keeps_its_metadata_and_type_only() {
        let annotations = json!({"note": "kept", "installer/copy": r#"{"data":"canary"}"#});
        let live = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "Opaque", "data": {"a": "canary"},
            "metadata": {"name": "s", "uid": "1", "annotations": annotations},
        });
        let expected = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "Opaque",
            "metadata": {"name": "s", "annotations": {"note": "kept"}},
        });
        assert_eq!(manifest(&live, &Context::default()), expected);
    }
}
