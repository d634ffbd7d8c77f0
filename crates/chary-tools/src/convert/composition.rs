//! A Crossplane Composition, with Chary's Objects in the place of provider-kubernetes'.

use std::collections::HashSet;

use chary_plan::kubernetes;
use serde_json::{Value, json};

use super::crossplane::{self, CLUSTER_GROUP, NAMESPACED_GROUP, OBSERVED, WANTED};
use super::{Conversion, StatusValues, field_path};
use crate::generated::refusals;
use crate::json::{compact, group, items, text};
use crate::manifest::Manifest;

/// The Composition of `from`, or `None` if it has no Object that can be converted.
pub(super) fn convert(from: &mut Conversion) -> Option<Value> {
    let mut spec = from.spec.take();
    let mut count = convert_resources(from, &mut spec);
    for step in spec.get_mut("pipeline").and_then(Value::as_array_mut).into_iter().flatten() {
        let needs_hand_work = mentions_other_objects(&step["input"]);
        count += step.get_mut("input").map_or(0, |input| convert_resources(from, input));
        if needs_hand_work {
            from.note(format!(
                "the step {} still makes Crossplane's Objects; change them by hand. apiVersion becomes {}, a cluster-scoped \
                 Object a ClusterObject, and {WANTED} spec.manifest. For each field that is read below {OBSERVED}, add \
                 `spec.statusValues: {{NAME: PATH}}` and read status.values.NAME. `chary convert` on one such Object shows the rest",
                text(&step["step"]),
                chary_api::API_VERSION
            ));
        }
    }
    if count == 0 {
        from.note(
            "not converted: it has no Object among resources that are patched and transformed",
        );
        return None;
    }
    from.note("Crossplane needs a ClusterRole for chary.dev's objects and clusterobjects, with the label rbac.crossplane.io/aggregate-to-crossplane: \"true\"");
    Some(
        json!({"apiVersion": from.source.value["apiVersion"], "kind": "Composition", "metadata": from.metadata(), "spec": spec}),
    )
}

fn is_object(base: &Value) -> bool {
    [CLUSTER_GROUP, NAMESPACED_GROUP].contains(&group(base)) && base["kind"] == "Object"
}

/// Whether a step's `input` mentions Crossplane's Objects other than as a `base`, as a template does.
fn mentions_other_objects(input: &Value) -> bool {
    let mut input = input.clone();
    if let Some(resources) = input.get_mut("resources").and_then(Value::as_array_mut) {
        resources.retain(|it| !is_object(&it["base"]));
    }
    let input = input.to_string();
    input.contains(CLUSTER_GROUP) || input.contains(NAMESPACED_GROUP)
}

/// Converts the Objects among the `resources` of `holder`, and counts them.
fn convert_resources(from: &mut Conversion, holder: &mut Value) -> usize {
    let sets = holder["patchSets"].clone();
    let Some(all) = holder.get_mut("resources").and_then(Value::as_array_mut) else { return 0 };
    let mut names: HashSet<_> = all.iter().map(|it| text(&it["name"]).to_owned()).collect();
    let (mut count, mut added) = (0, Vec::new());
    for (index, old) in all.iter_mut().enumerate().filter(|(_, it)| is_object(&it["base"])) {
        let mut new = old.clone();
        if convert_resource(from, &mut new, index, &sets).is_none() {
            continue;
        }
        count += 1;
        let patches = inlined(&old["patches"], &sets);
        if new["base"]["spec"]["deletionPolicy"] == "Retain" && !patches.iter().any(sets_a_policy) {
            *old = new;
            continue;
        }
        // Crossplane deletes an Object that a Composition drops, and that Object would delete its target. The new
        // entries come last, because Crossplane tells entries without a name by their position.
        if let Some(Value::String(name)) = new.get_mut("name") {
            while !names.insert(name.clone()) {
                name.push_str("-chary");
            }
        }
        *old = observer(old, patches);
        added.push(new);
    }
    if !added.is_empty() {
        from.note(
            "the old Objects stay with `managementPolicies: [Observe]`, since deleting them now would delete their targets; \
             remove them in a later revision, once every composite has moved to this one",
        );
    }
    all.extend(added);
    count
}

/// The entry `resource` with an Object that writes and deletes nothing, and tells the composite nothing.
fn observer(resource: &Value, mut patches: Vec<Value>) -> Value {
    let mut base = resource["base"].clone();
    match text(&base["apiVersion"]) == format!("{CLUSTER_GROUP}/v1alpha1") {
        true => base["spec"]["managementPolicy"] = "Observe".into(),
        false => base["spec"]["managementPolicies"] = json!(["Observe"]),
    }
    patches.retain(|it| !reads_resource(it) && !sets_a_policy(it));
    compact(json!({
        "name": resource["name"], "base": base, "patches": patches, "readinessChecks": [{"type": "None"}],
    }))
}

fn sets_a_policy(patch: &Value) -> bool {
    let path = patch["toFieldPath"].as_str().unwrap_or_else(|| text(&patch["fromFieldPath"]));
    !reads_resource(patch)
        && ["spec.managementPolic", "spec.deletionPolicy"].iter().any(|it| path.starts_with(it))
}

/// Whether `patch` copies from the composed resource, and not to it.
fn reads_resource(patch: &Value) -> bool {
    ["To", "CombineTo"].iter().any(|it| text(&patch["type"]).starts_with(it))
}

fn convert_resource(
    composition: &mut Conversion,
    resource: &mut Value,
    index: usize,
    sets: &Value,
) -> Option<()> {
    let name = resource["name"].as_str().map_or(format!("resources[{index}]"), String::from);
    let mut base = resource["base"].clone();
    let metadata = base["metadata"].take();
    base["metadata"] = json!({"name": format!("{name} of the Composition {}", composition.source.name().unwrap_or_default())});
    let source = Manifest::made(base);
    let mut from = Conversion {
        source: &source,
        spec: source.value["spec"].clone(),
        input: composition.input,
        connection: None,
        notes: composition.notes,
        exports: composition.exports,
    };
    let spec = crossplane::object(&mut from)
        .map_err(|missing| from.note(format!("not converted: {missing} is missing")))
        .ok()?;
    let rest = from.spec.take();
    from.note_rest("spec", &rest);

    let is_secret = kubernetes::is_secret(&spec["manifest"]);
    let mut paths = Paths {
        from,
        values: StatusValues::default(),
        is_secret,
        names_target: !spec["manifest"]["metadata"]["name"].is_null(),
    };
    let mut patches = inlined(&resource["patches"], sets);
    patches.retain_mut(|patch| paths.convert_patch(patch).is_some());
    resource["patches"] = patches.into();
    for (list, field) in [("readinessChecks", "fieldPath"), ("connectionDetails", "fromFieldPath")]
    {
        if let Some(entries) = resource.get_mut(list).and_then(Value::as_array_mut) {
            entries.retain_mut(|entry| {
                entry.get_mut(field).is_none_or(|path| paths.convert_read(path).is_some())
            });
        }
    }
    let Paths { mut from, values, names_target, .. } = paths;
    if items(&resource["connectionDetails"])
        .iter()
        .any(|it| it["fromConnectionSecretKey"].is_string())
    {
        from.note("Crossplane reads no connection Secret of Chary's: read the Secret of `outputs` by its name instead");
    }
    if !names_target {
        from.note("its target is named after the Object, and the new Object gets another name: set or patch metadata.name in the manifest");
    }
    let mut spec = spec;
    spec["statusValues"] = json!(values.0);
    let kind = crossplane::converted_kind(source.group());
    resource["base"] = compact(
        json!({"apiVersion": chary_api::API_VERSION, "kind": kind, "metadata": metadata, "spec": compact(spec)}),
    );
    refusals(&resource["base"]).into_iter().for_each(|it| from.note(it));
    *resource = compact(resource.take());
    Some(())
}

/// `patches`, with those of each patch set in its place. Other resources may use the set too, so it stays as it is.
fn inlined(patches: &Value, sets: &Value) -> Vec<Value> {
    let of_patch = |patch: &Value| {
        let set = items(sets)
            .iter()
            .find(|set| patch["type"] == "PatchSet" && set["name"] == patch["patchSetName"]);
        set.map_or_else(|| vec![patch.clone()], |set| items(&set["patches"]).to_vec())
    };
    items(patches).iter().flat_map(of_patch).filter(Value::is_object).collect()
}

/// Turns the paths into one Crossplane Object into those of Chary's. Each method returns `None`, with a note, for a
/// path that has no equivalent.
struct Paths<'a> {
    from: Conversion<'a>,
    values: StatusValues,
    is_secret: bool,
    /// Whether the manifest, or a patch, gives the target's name.
    names_target: bool,
}

impl Paths<'_> {
    fn convert_patch(&mut self, patch: &mut Value) -> Option<()> {
        if patch["toFieldPath"].is_null() && patch["fromFieldPath"].is_string() {
            patch["toFieldPath"] = patch["fromFieldPath"].clone();
        }
        if !reads_resource(patch) {
            return patch.get_mut("toFieldPath").map_or(Some(()), |path| self.convert_write(path));
        }
        let variables = patch.pointer_mut("/combine/variables").and_then(Value::as_array_mut);
        let mut paths =
            variables.into_iter().flatten().filter_map(|it| it.get_mut("fromFieldPath"));
        paths.try_for_each(|path| self.convert_read(path))?;
        patch.get_mut("fromFieldPath").map_or(Some(()), |path| self.convert_read(path))
    }

    fn convert_write(&mut self, path: &mut Value) -> Option<()> {
        let old = text(path);
        self.names_target |= old == WANTED || old == format!("{WANTED}.metadata.name");
        if old == WANTED || field_path::below(old, WANTED).is_some() {
            *path = old.replacen(WANTED, "spec.manifest", 1).into();
        } else if !old.starts_with("metadata") {
            let way_out = match old.split(['.', '[']).nth(1) {
                Some("providerConfigRef") => {
                    "patch spec.kubeconfigSecretRef.name with the name of the config's Secret, or the target is in the cluster of the base's config"
                }
                Some("references") => "patch the same entry of spec.dependsOn or spec.valuesFrom",
                Some("writeConnectionSecretToRef" | "connectionDetails") => "patch spec.outputs",
                Some("managementPolicies" | "deletionPolicy") => {
                    "patch spec.mode or spec.deletionPolicy, whose values differ"
                }
                _ => "it has no equivalent",
            };
            self.from.note(format!("the patch to {old} was left out: {way_out}"));
            return None;
        }
        Some(())
    }

    fn convert_read(&mut self, path: &mut Value) -> Option<()> {
        let old = text(path).to_owned();
        let why = match field_path::below(&old, OBSERVED).map(field_path::translate) {
            Some(Ok(inner)) if self.is_secret && !inner.starts_with("metadata") => "a status holds no secret value; copy it with spec.outputs".into(),
            Some(Ok(inner)) => {
                *path = format!("status.values.{}", self.values.key_of(&inner)).into();
                return Some(());
            }
            Some(Err(why)) => why,
            None if old.starts_with("status.conditions") => return Some(()),
            None if old.starts_with("status") => "name each field that is needed in spec.statusValues, and read it below status.values".into(),
            None => return self.convert_write(path),
        };
        self.from.note(format!("what reads {old} was left out: {why}"));
        None
    }
}
