//! Who gains the rights that a role gains: the subjects of its bindings, in the input and in the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rbac::{GROUP, subject_name};
use super::{Effect, items};
use crate::{Action, Desired, Failure, Ref, ResourcePlan, kubernetes};

const MOST_NAMED: usize = 10;

/// Who has a role once a plan is applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holders {
    pub subjects: BTreeSet<String>,
    /// Why there may be more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
}

/// The bindings of one kind in one namespace, or in all.
pub type BindingScope = (&'static str, Option<String>);

/// The bindings that there are once a plan is applied, as far as they could be listed.
pub struct Bindings {
    by_role: HashMap<Ref, Vec<Value>>,
    failures: BTreeMap<BindingScope, Failure>,
}

impl Holders {
    /// Where the bindings are that give others the role of `plan`, if that gains rights.
    pub fn scopes(plan: &ResourcePlan) -> Vec<BindingScope> {
        let widens =
            plan.at.group() == GROUP && plan.effects.iter().any(|it| it == Effect::WidensAccess);
        match &*plan.at.kind {
            "Role" if widens => vec![("RoleBinding", plan.at.namespace.clone())],
            "ClusterRole" if widens => vec![("ClusterRoleBinding", None), ("RoleBinding", None)],
            _ => Vec::new(),
        }
    }

    pub(super) fn sentence(&self) -> String {
        let mut names: Vec<_> = self.subjects.iter().take(MOST_NAMED).cloned().collect();
        names.extend(
            self.subjects
                .len()
                .checked_sub(MOST_NAMED + 1)
                .map(|more| format!("{} more", more + 1)),
        );
        match (names.join(", "), &self.unknown) {
            (names, None) if names.is_empty() => "no binding gives it to anybody".into(),
            (names, None) => format!("that goes to {names}"),
            (names, Some(why)) if names.is_empty() => {
                format!("who has it could not be looked up: {why}")
            }
            (names, Some(why)) => {
                format!("that goes to {names}; who else has it could not be looked up: {why}")
            }
        }
    }
}

impl Bindings {
    /// `plans` tell which of the `stored` bindings go, and `desired` has those that come or change.
    pub fn new<'a>(
        stored: impl IntoIterator<Item = (BindingScope, Result<Vec<Value>, Failure>)>,
        desired: &[Desired],
        plans: impl Iterator<Item = &'a ResourcePlan>,
    ) -> Self {
        let (mut all, mut failures) = (HashMap::new(), BTreeMap::new());
        for (scope, listed) in stored {
            match listed {
                Ok(bindings) => {
                    all.extend(bindings.into_iter().map(|it| (kubernetes::identity(&it), it)))
                }
                Err(failure) => drop(failures.insert(scope, failure)),
            }
        }
        plans.filter(|it| it.action == Action::Delete).for_each(|it| drop(all.remove(&it.at)));
        let given =
            desired.iter().filter(|it| it.at.group() == GROUP && it.at.kind.ends_with("Binding"));
        all.extend(given.map(|it| (it.at.clone(), it.doc.masked())));
        let mut by_role = HashMap::<_, Vec<_>>::new();
        for (at, mut binding) in all {
            let (kind, name) =
                (binding["roleRef"]["kind"].as_str(), binding["roleRef"]["name"].as_str());
            let Some((kind, name)) = kind.zip(name) else { continue };
            let role = Ref::new(
                &at.api_version,
                kind,
                at.namespace.as_deref().filter(|_| kind == "Role"),
                name,
            );
            binding["metadata"] = serde_json::json!({"namespace": at.namespace});
            by_role.entry(role).or_default().push(binding);
        }
        Self { by_role, failures }
    }

    /// Adds to the `plan` of a role who gains its rights.
    pub fn name_holders(&self, plan: &mut ResourcePlan) {
        let scopes = Holders::scopes(plan);
        let Some(role) = plan.after.as_deref().filter(|_| !scopes.is_empty()) else { return };
        let labels = role["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|it| it.1 == "true");
        let aggregates = labels
            .filter_map(|(label, _)| label.split_once("/aggregate-to-"))
            .filter(|_| plan.at.namespace.is_none());
        let roles = aggregates
            .map(|(_, name)| Ref { name: name.into(), ..plan.at.clone() })
            .chain([plan.at.clone()]);
        let bindings = roles.flat_map(|role| self.by_role.get(&role).into_iter().flatten());
        let subjects = bindings.flat_map(|binding| {
            let namespace = binding["metadata"]["namespace"].as_str();
            let place = namespace
                .filter(|_| plan.at.namespace.is_none())
                .map(|it| format!(" in {it}"))
                .unwrap_or_default();
            items(&binding["subjects"]).iter().map(move |it| subject_name(it, namespace) + &place)
        });
        let unknown = scopes
            .iter()
            .find_map(|scope| self.failures.get(scope).map(|failure| (scope.0, failure)));
        let unknown = unknown.map(|(kind, failure)| {
            format!("listing the {kind}s fails as {}", failure.reason.as_str())
        });
        plan.holders = Some(Holders { subjects: subjects.collect(), unknown });
        plan.effects = super::Effects::of(plan);
    }
}
