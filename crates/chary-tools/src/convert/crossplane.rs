//! The Object of Crossplane's provider-kubernetes.

use chary_plan::kubernetes;
use serde_json::{Map, Value, json};

use super::{Conversion, field_path};
use crate::json::{compact, group, items, take, text};
use crate::manifest::Manifest;

pub(super) const CLUSTER_GROUP: &str = "kubernetes.crossplane.io";
pub(super) const NAMESPACED_GROUP: &str = "kubernetes.m.crossplane.io";
/// Where a Crossplane Object has its manifest, and its live target.
pub(super) const WANTED: &str = "spec.forProvider.manifest";
pub(super) const OBSERVED: &str = "status.atProvider.manifest";

pub(super) fn object(from: &mut Conversion) -> Result<Value, &'static str> {
    let mut for_provider = from.take("forProvider");
    let manifest = take(&mut for_provider, "manifest");
    if !manifest.is_object() {
        return Err("spec.forProvider.manifest");
    }
    if !manifest["apiVersion"].is_string() || !manifest["kind"].is_string() {
        return Err("the apiVersion or kind of spec.forProvider.manifest");
    }
    let mut spec = json!({"manifest": manifest, "mode": "Observe"});
    let propagation = take(&mut for_provider, "deletionPropagationPolicy");
    if propagation != "Background" {
        spec["propagationPolicy"] = propagation;
    }
    from.note_rest("spec.forProvider", &for_provider);
    // Chary always watches.
    from.take("watch");

    policies(from, &mut spec);
    connection(from, &mut spec);
    references(from, &mut spec);
    spec["readiness"] = readiness(from);
    outputs(from, &mut spec);
    Ok(spec)
}

fn policies(from: &mut Conversion, spec: &mut Value) {
    let (listed, legacy) = (from.take("managementPolicies"), from.take("managementPolicy"));
    let policies: Vec<_> = match (listed.as_array(), text(&legacy)) {
        (_, "Observe") => vec!["Observe"],
        (_, "ObserveDelete") => vec!["Observe", "Delete"],
        (_, "ObserveCreateUpdate") => vec!["Observe", "Create", "Update"],
        (Some(listed), _) => listed.iter().map(text).collect(),
        (None, _) => vec!["*"],
    };
    let allows = |action| policies.contains(&"*") || policies.contains(&action);

    let orphans = from.take("deletionPolicy") == "Orphan";
    let deletes = policies.contains(&"Delete") || (allows("Delete") && !orphans);
    spec["deletionPolicy"] = if deletes { "Delete" } else { "Retain" }.into();

    let annotations = &from.source.value["metadata"]["annotations"];
    if policies.is_empty() || annotations["crossplane.io/paused"] == "true" {
        spec["suspend"] = true.into();
        from.note(
            "was paused, so it has `suspend: true`; Crossplane will not delete it while paused",
        );
    }
    let mode = match (allows("Create"), allows("Update")) {
        (true, true) => "Manage",
        (true, false) => "CreateOnly",
        (false, true) => "UpdateOnly",
        (false, false) if deletes => {
            return from.note("observed and deleted; in Chary an observer never deletes");
        }
        (false, false) => return,
    };
    spec["mode"] = mode.into();
}

/// The kind, namespace and name of the config that the Crossplane Object `object` connects by.
fn config_of(object: &Manifest) -> (&'static str, Option<&str>, &str) {
    let reference = &object.value["spec"]["providerConfigRef"];
    let name = reference["name"].as_str().unwrap_or("default");
    match (object.group(), text(&reference["kind"])) {
        (CLUSTER_GROUP, _) => ("ProviderConfig", None, name),
        (_, "ProviderConfig") => ("ProviderConfig", object.namespace(), name),
        _ => ("ClusterProviderConfig", None, name),
    }
}

fn connection(from: &mut Conversion, spec: &mut Value) {
    from.take("providerConfigRef");
    let (kind, namespace, name) = config_of(from.source);
    let Some(config) = from.sibling(kind, namespace, name) else {
        return from.note(format!(
            "{kind} {name} is not in the input, so the target is taken to be in Chary's own \
             cluster; add it to the input if it names another"
        ));
    };
    let config = &config.value["spec"];
    if !config["identity"].is_null() {
        from.note(format!(
            "spec.identity of {kind} {name} has no equivalent: the kubeconfig must hold credentials"
        ));
    }
    match text(&config["credentials"]["source"]) {
        "InjectedIdentity" => {
            from.note("acts as the ServiceAccount chary-manager; `chary rbac` prints its roles");
        }
        "Secret" => {
            let secret = &config["credentials"]["secretRef"];
            spec["kubeconfigSecretRef"] =
                compact(json!({"name": secret["name"], "key": secret["key"]}));
            if !settle_in(from, spec, &secret["namespace"]) {
                from.note(format!(
                    "reads Secrets of its own namespace only: copy {}/{} there",
                    text(&secret["namespace"]),
                    text(&secret["name"]),
                ));
            }
        }
        source => from.note(format!(
            "the credentials source {source} of {kind} {name} has no equivalent: for another \
             cluster, set kubeconfigSecretRef"
        )),
    }
}

/// Makes `namespace` a ClusterObject's home, if it has none yet. Says whether it now lives there.
fn settle_in(from: &Conversion, spec: &mut Value, namespace: &Value) -> bool {
    let Some(namespace) = namespace.as_str() else { return true };
    if from.source.group() == NAMESPACED_GROUP {
        return from.source.namespace() == Some(namespace);
    }
    if spec["homeNamespace"].is_null() {
        spec["homeNamespace"] = namespace.into();
    }
    spec["homeNamespace"] == namespace
}

fn references(from: &mut Conversion, spec: &mut Value) {
    let (mut depends_on, mut values_from) = (Vec::new(), Vec::new());
    for (index, reference) in items(&from.take("references")).iter().enumerate() {
        let (dependency, patch) = (&reference["dependsOn"], &reference["patchesFrom"]);
        for other in [dependency, patch].into_iter().filter(|other| !other.is_null()) {
            match as_dependency(from, other) {
                Some(converted) if depends_on.contains(&converted) => {}
                Some(converted) => depends_on.push(converted),
                None if std::ptr::eq(other, dependency) => from.note(format!(
                    "spec.references[{index}].dependsOn has no equivalent: Chary waits only for \
                     its own resources, in one namespace; wrap {} in an Object",
                    text(&other["name"]),
                )),
                None => {}
            }
        }
        if !patch.is_null() {
            match value_from(from, patch, reference["toFieldPath"].as_str()) {
                Ok(converted) => values_from.push(converted),
                Err(why) => {
                    from.note(format!("spec.references[{index}].patchesFrom was left out: {why}"))
                }
            }
        }
    }
    spec["dependsOn"] = depends_on.into();
    spec["valuesFrom"] = values_from.into();
}

fn is_object(reference: &Value) -> bool {
    reference["kind"].as_str().is_none_or(|kind| kind == "Object")
        && matches!(group(reference), "" | CLUSTER_GROUP | NAMESPACED_GROUP)
}

fn as_dependency(from: &Conversion, reference: &Value) -> Option<Value> {
    let own_group = from.source.group();
    let is_here = [own_group, ""].contains(&group(reference))
        && reference["namespace"].as_str().is_none_or(|other| {
            own_group == CLUSTER_GROUP || Some(other) == from.source.namespace()
        });
    let kind = converted_kind(own_group);
    (is_object(reference) && is_here).then(|| json!({"kind": kind, "name": reference["name"]}))
}

fn value_from(from: &mut Conversion, patch: &Value, to: Option<&str>) -> Result<Value, String> {
    let path = text(&patch["fieldPath"]);
    let to = field_path::translate(to.unwrap_or(path))?;
    let (mut source, path) = match is_object(patch) {
        true => source_in_object(from, patch)?,
        false => (reference_identity(patch), field_path::translate(path)?),
    };
    if ["apiVersion", "kind", "name"].iter().any(|field| !source[field].is_string()) {
        return Err("it lacks an apiVersion, a kind or a name".into());
    }
    // Crossplane copies a Secret's base64 as it is. Chary does so by itself only into another Secret's data.
    let is_encoded = |object, path: &str| kubernetes::is_secret(object) && path.starts_with("data");
    let manifest = &from.source.value["spec"]["forProvider"]["manifest"];
    let form = (is_encoded(&source, &path) && !is_encoded(manifest, &to)).then_some("Base64");
    source["path"] = path.into();
    Ok(compact(json!({"source": source, "to": to, "as": form})))
}

/// What to read, and at which path, for a `patch` from another Crossplane Object, which will be deleted. A target in
/// Chary's own cluster is read itself, and one in another cluster through the status of the converted Object.
fn source_in_object(from: &mut Conversion, patch: &Value) -> Result<(Value, String), String> {
    let (name, path) = (text(&patch["name"]), text(&patch["fieldPath"]));
    let inner = [OBSERVED, WANTED].iter().find_map(|prefix| field_path::below(path, prefix));
    let inner = field_path::translate(
        inner.ok_or_else(|| format!("{path} is a field of the Crossplane Object itself"))?,
    )?;
    let other = from
        .sibling("Object", patch["namespace"].as_str().or(from.source.namespace()), name)
        .ok_or_else(|| format!("the Object {name} is not in the input"))?;
    let target = identity(&other.value["spec"]["forProvider"]["manifest"], name);
    let (kind, namespace, config) = config_of(other);
    let is_local = match from.sibling(kind, namespace, config) {
        Some(config) => config.value["spec"]["credentials"]["source"] == "InjectedIdentity",
        None => false,
    };
    if is_local {
        return Ok((target, inner));
    }
    if kubernetes::is_secret(&target) && !inner.starts_with("metadata") {
        return Err(format!(
            "it reads a Secret that may be in another cluster. Add {kind} {config} to the input if that names Chary's own; \
             otherwise copy {inner} with `outputs` of {name}, and read that Secret with `valuesFrom`"
        ));
    }
    let (at, kind) = (kubernetes::identity(&other.value), converted_kind(other.group()));
    let key = from.exports.entry(at.unversioned()).or_default().key_of(&inner);
    let source = json!({"apiVersion": chary_api::API_VERSION, "kind": kind, "namespace": at.namespace, "name": name});
    Ok((compact(source), format!("status.values.{key}")))
}

pub(super) fn converted_kind(group: &str) -> &'static str {
    if group == CLUSTER_GROUP { "ClusterObject" } else { "Object" }
}

fn identity(manifest: &Value, default_name: &str) -> Value {
    compact(json!({
        "apiVersion": manifest["apiVersion"],
        "kind": manifest["kind"],
        "namespace": manifest["metadata"]["namespace"],
        "name": manifest["metadata"]["name"].as_str().unwrap_or(default_name),
    }))
}

fn reference_identity(reference: &Value) -> Value {
    let fields = ["apiVersion", "kind", "namespace", "name"];
    compact(fields.into_iter().map(|field| (field, reference[field].clone())).collect())
}

fn readiness(from: &mut Conversion) -> Value {
    const CONDITIONS: &str = "has(object.status) && has(object.status.conditions) && \
                              object.status.conditions";
    let readiness = from.take("readiness");
    let cel = match text(&readiness["policy"]) {
        "DeriveFromObject" => {
            format!("{CONDITIONS}.exists(c, c.type == 'Ready' && c.status == 'True')")
        }
        "AllTrue" => format!(
            "{CONDITIONS}.size() > 0 && object.status.conditions.all(c, c.status == 'True')"
        ),
        "DeriveFromCelQuery" if readiness["celQuery"].is_string() => {
            text(&readiness["celQuery"]).to_owned()
        }
        "" | "SuccessfulCreate" => {
            from.note(
                "Ready now waits until the target is healthy; `readiness: {cel: 'true'}` is \
                 the old SuccessfulCreate",
            );
            return Value::Null;
        }
        other => {
            from.note(format!("spec.readiness.policy {other} could not be converted"));
            return Value::Null;
        }
    };
    json!({"cel": cel})
}

fn outputs(from: &mut Conversion, spec: &mut Value) {
    let (details, secret) =
        (from.take("connectionDetails"), from.take("writeConnectionSecretToRef"));
    let target = identity(&spec["manifest"], from.source.name().unwrap_or_default());
    let mut values = Map::new();
    for (index, detail) in items(&details).iter().enumerate() {
        let path = if secret["name"].is_null() {
            Err("there is no writeConnectionSecretToRef".to_owned())
        } else if reference_identity(detail) != target {
            Err("outputs come from the Object's own target only".to_owned())
        } else {
            field_path::translate(text(&detail["fieldPath"]))
        };
        match path {
            Ok(path) => {
                values.insert(text(&detail["toConnectionSecretKey"]).to_owned(), path.into());
            }
            Err(why) => from.note(format!("spec.connectionDetails[{index}] was left out: {why}")),
        }
    }
    let Some(name) = secret["name"].as_str() else { return };
    if values.is_empty() {
        return from.note("spec.writeConnectionSecretToRef was left out: it would hold nothing");
    }
    spec["outputs"] = json!({"secretName": name, "values": values});
    from.note("Chary writes the connection Secret only once Crossplane's own is gone");
    if !settle_in(from, spec, &secret["namespace"]) {
        from.note(format!(
            "the Secret {name} will be beside the Object, not in {}",
            text(&secret["namespace"])
        ));
    }
}
