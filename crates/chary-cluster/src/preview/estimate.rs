//! Resources that the server cannot check until another part of the same input is applied.

use std::collections::HashSet;

use chary_plan::{Action, Reason, Ref, ResourcePlan};
use serde_json::Value;

use super::entry::Entry;
use super::{is_crd, migration, wire};
use crate::Error;

/// The kinds that admission looks up while it checks another resource.
const LOOKED_UP: [&str; 6] =
    ["Namespace", "ServiceAccount", "Role", "ClusterRole", "PriorityClass", "RuntimeClass"];

/// What the input brings that other resources of it may need.
pub(super) struct Prerequisites<'a> {
    given: Vec<&'a Ref>,
    /// By group and kind.
    changing_schemas: HashSet<(String, String)>,
}

impl<'a> Prerequisites<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let given =
            entries.iter().map(|entry| &entry.at).filter(|at| LOOKED_UP.contains(&&*at.kind));
        Self { given: given.collect(), changing_schemas: HashSet::new() }
    }

    pub fn note(&mut self, plan: &ResourcePlan) {
        let changes_spec =
            || plan.changes.iter().any(|it| it.path.to_string().starts_with("spec."));
        if is_crd(&plan.at)
            && plan.action == Action::Update
            && changes_spec()
            && let Some(spec) = plan.after.as_ref().map(|crd| &crd["spec"])
            && let (Some(group), Some(kind)) =
                (spec["group"].as_str(), spec["names"]["kind"].as_str())
        {
            self.changing_schemas.insert((group.into(), kind.into()));
        }
    }

    /// Whether `error` is about the absence of something in the input.
    pub fn will_supply(&self, at: &Ref, error: &Error) -> bool {
        let said = error.failure.message.to_lowercase();
        let is_missed = |given: &&Ref| {
            let (kind, name) = (given.kind.to_lowercase(), given.name.to_lowercase());
            let is_in_reach = given.namespace.is_none() || given.namespace == at.namespace;
            let wordings = [format!("\"{name}\" not found"), format!("with name {name} was found")];
            is_in_reach && said.contains(&kind) && wordings.iter().any(|it| said.contains(it))
        };
        matches!(error.code, Some(403 | 404)) && self.given.iter().any(is_missed)
    }

    /// Whether `error` comes from a schema that the input replaces.
    pub fn will_redefine(&self, at: &Ref, error: &Error) -> bool {
        error.failure.reason == Reason::Invalid
            && self.changing_schemas.contains(&(at.group().into(), at.kind.clone()))
    }
}

/// Removes the fields that only earlier applies have set, and that `manifest` no longer has.
pub(super) fn drop_unlisted(live: &mut Value, manifest: &Value, manager: &str) {
    let owned = live.clone();
    let client_side = migration::client_side_managers(&owned);
    let is_ours =
        |entry: &&Value| entry["manager"] == manager || client_side.contains(&&entry["manager"]);
    let (ours, others): (Vec<_>, Vec<_>) = wire::entries(&owned).iter().partition(is_ours);
    let held: Vec<_> = others.iter().map(|entry| &entry["fieldsV1"]).collect();
    ours.iter().for_each(|entry| drop_fields(live, manifest, &entry["fieldsV1"], &held));
}

fn drop_fields(live: &mut Value, manifest: &Value, owned: &Value, held: &[&Value]) {
    let Value::Object(fields) = live else { return };
    for (edge, owned) in wire::children(owned) {
        let Some(name) = edge.strip_prefix("f:") else { continue };
        let held: Vec<_> = held.iter().filter_map(|set| set.get(edge)).collect();
        if manifest.get(name).is_none() && held.is_empty() {
            fields.remove(name);
        } else if let Some(field) = fields.get_mut(name) {
            drop_fields(field, &manifest[name], owned, &held);
        }
    }
}

/// Roughly what an apply does, without a schema: mappings merge, and the rest is replaced.
pub(super) fn overlay(base: &mut Value, manifest: &Value) {
    match (base, manifest) {
        (Value::Object(base), Value::Object(fields)) => {
            for (name, field) in fields {
                overlay(base.entry(name).or_insert(Value::Null), field);
            }
        }
        (base, manifest) => base.clone_from(manifest),
    }
}
