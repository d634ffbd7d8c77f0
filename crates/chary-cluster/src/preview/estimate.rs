//! Resources that the server cannot check until another part of the same input is applied.

use std::collections::HashSet;

use chary_plan::{Action, Reason, Ref, ResourcePlan};
use serde_json::Value;

use super::entry::Entry;
use super::is_crd;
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
