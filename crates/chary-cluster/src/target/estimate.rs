//! Resources that the server cannot check until another part of the same input is applied.

use std::collections::{HashMap, HashSet};

use chary_client::{Cluster, Error, Missing};
use chary_plan::{Failure, FieldSet, Live, Managers, Path, Reason, Ref};
use parking_lot::Mutex;
use serde_json::Value;

use crate::Scopes;

/// The kinds that admission looks up while it checks another resource.
const LOOKED_UP: [&str; 6] =
    ["Namespace", "ServiceAccount", "Role", "ClusterRole", "PriorityClass", "RuntimeClass"];

/// What the input brings that other resources of it may need.
pub struct Prerequisites {
    pub(super) scopes: Scopes,
    given: Vec<Ref>,
    /// By group and kind. CRDs are observed first, so this is whole by the time that it is asked.
    changing_schemas: Mutex<HashSet<(String, String)>>,
}

impl Prerequisites {
    pub fn of<'a>(input: impl Iterator<Item = &'a Ref>, scopes: Scopes) -> Self {
        let given = input.filter(|at| LOOKED_UP.contains(&&*at.kind)).cloned().collect();
        Self { scopes, given, changing_schemas: Mutex::default() }
    }

    /// Whether the kind of `at` is not served yet, but a CRD in the input defines it.
    pub(super) fn will_define(&self, at: &Ref) -> bool {
        self.scopes.served(at).is_err() && self.scopes.resource(at).is_ok()
    }

    pub(super) fn note_crd(&self, before: &Value, after: &Value) {
        let spec = &after["spec"];
        if before["spec"] != *spec
            && let (Some(group), Some(kind)) =
                (spec["group"].as_str(), spec["names"]["kind"].as_str())
        {
            self.changing_schemas.lock().insert((group.into(), kind.into()));
        }
    }

    /// No dry run can tell whether this identity may write a kind that is not served yet.
    pub(super) async fn check_rights(&self, cluster: &Cluster, at: &Ref) -> Result<(), Failure> {
        let plural = &self.scopes.resource(at)?.plural;
        for verb in ["get", "create", "patch"] {
            // Where the server will not say, the write will.
            if cluster.is_allowed(verb, plural, at).await.is_ok_and(|is_allowed| !is_allowed) {
                let message = format!(
                    "this account cannot {verb} {plural}.{} {}; grant that permission",
                    at.group(),
                    at.name
                );
                return Err(Failure::new(Reason::Forbidden, message));
            }
        }
        Ok(())
    }

    /// The CRD of the kind of `at`.
    pub(super) fn definition(&self, at: &Ref) -> Option<Ref> {
        let name = format!("{}.{}", self.scopes.resource(at).ok()?.plural, at.group());
        Some(Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, &name))
    }

    /// The resource of the input whose absence `error` is about.
    pub(super) fn will_supply(&self, at: &Ref, error: &Error) -> Option<&Ref> {
        let said = error.failure.message.to_lowercase();
        let is_missed = |given: &&Ref| {
            // The message is scrubbed, so it lacks a namespace's name that is also a secret's value.
            if error.missing == Some(Missing::Namespace) {
                return given.kind == "Namespace" && at.namespace.as_ref() == Some(&given.name);
            }
            let (kind, name) = (given.kind.to_lowercase(), given.name.to_lowercase());
            let is_in_reach = given.namespace.is_none() || given.namespace == at.namespace;
            let wordings = [format!("\"{name}\" not found"), format!("with name {name} was found")];
            is_in_reach && said.contains(&kind) && wordings.iter().any(|it| said.contains(it))
        };
        self.given.iter().find(is_missed).filter(|_| matches!(error.code, Some(403 | 404)))
    }

    /// Whether `error` comes from a schema that the input replaces.
    pub(super) fn will_redefine(&self, at: &Ref, error: &Error) -> bool {
        error.failure.reason == Reason::Invalid
            && self.changing_schemas.lock().contains(&(at.group().into(), at.kind.clone()))
    }
}

/// What applying `manifest` would leave, as far as that can be told without the server.
pub(super) fn apply(manifest: &Value, live: Option<&Live>, manager: &str) -> Value {
    let mut after = live.map(|live| live.whole.expose().clone()).unwrap_or_default();
    live.into_iter()
        .for_each(|live| drop_unlisted_of(&mut after, manifest, &live.managers, manager));
    overlay(&mut after, manifest);
    after
}

/// Removes from `object` what an apply of `manifest` by `manager` removes, if the object has these `managers`.
pub(super) fn drop_unlisted_of(
    object: &mut Value,
    manifest: &Value,
    managers: &Managers,
    manager: &str,
) {
    let client_side = managers.client_side();
    let (ours, others): (Vec<_>, Vec<_>) =
        managers.iter().partition(|it| it.name == manager || client_side.contains(&&*it.name));
    let held: Vec<_> = others.iter().map(|entry| &entry.fields).collect();
    ours.iter().for_each(|entry| drop_unlisted(object, manifest, &entry.fields, &held));
}

/// Removes the fields that only earlier applies have set, and that `manifest` no longer has.
fn drop_unlisted(live: &mut Value, manifest: &Value, owned: &FieldSet, held: &[&FieldSet]) {
    let listed: HashMap<_, _> = owned
        .children_in(manifest)
        .into_iter()
        .map(|(edge, _, step)| (edge, step.get(manifest)))
        .collect();
    for (edge, owned, step) in owned.children_in(live) {
        let held: Vec<_> = held.iter().filter_map(|set| set.get(edge)).collect();
        let (wanted, path) = (listed.get(edge).copied().flatten(), Path::from_iter([step]));
        if wanted.is_none() && held.is_empty() {
            path.remove(live);
        } else if let Some(field) = path.get_mut(live) {
            drop_unlisted(field, wanted.unwrap_or(&Value::Null), owned, &held);
        }
    }
}

/// Roughly what an apply does, without a schema: mappings merge, and the rest is replaced.
fn overlay(base: &mut Value, manifest: &Value) {
    match (base, manifest) {
        (Value::Object(base), Value::Object(fields)) => {
            for (name, field) in fields {
                overlay(base.entry(name).or_insert(Value::Null), field);
            }
        }
        (base, manifest) => base.clone_from(manifest),
    }
}
