//! What a change does beyond its own fields. It is told from the masked plan, so all of it can be printed.

mod data;
mod holders;
mod network;
mod privileges;
mod rbac;
mod restarts;
mod secrets;
#[cfg(test)]
mod tests;

use crate::json::items;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::holders::{BindingScope, Bindings, Holders};
pub use self::secrets::Doubt;
use crate::{Action, Path, ResourcePlan};

/// A consequence of a change that a reviewer should know of. The variants go from the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    DeletesData,
    ReplacesSecret,
    WidensAccess,
    RestartsPods,
}

impl Effect {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DeletesData => "deletesData",
            Self::ReplacesSecret => "replacesSecret",
            Self::WidensAccess => "widensAccess",
            Self::RestartsPods => "restartsPods",
        }
    }
}

/// A resource's effects, each with its causes in words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    effects: Vec<Effect>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    causes: BTreeMap<Effect, Vec<String>>,
}

impl Effects {
    pub(crate) fn of(plan: &ResourcePlan) -> Self {
        if matches!(plan.action, Action::Unchanged | Action::Release) {
            return Self::default();
        }
        let [before, after] =
            [&plan.before, &plan.after].map(|side| side.as_deref().unwrap_or(&Value::Null));
        let change = Change { plan, before, after };
        let mut causes = BTreeMap::from([
            (Effect::DeletesData, data::losses(&change)),
            (Effect::ReplacesSecret, secrets::cause(plan).into_iter().collect()),
            (
                Effect::WidensAccess,
                [rbac::gains(&change), network::openings(&change), privileges::gains(&change)]
                    .concat(),
            ),
            (Effect::RestartsPods, restarts::cause(&change).into_iter().map(Into::into).collect()),
        ]);
        causes.retain(|_, causes| !causes.is_empty());
        Self { effects: causes.keys().copied().collect(), causes }
    }

    pub fn iter(&self) -> impl Iterator<Item = Effect> {
        self.effects.iter().copied()
    }

    /// In words, the data that the change destroys.
    pub fn data_losses(&self) -> &[String] {
        self.causes.get(&Effect::DeletesData).map_or(&[], Vec::as_slice)
    }

    pub fn causes(&self) -> impl Iterator<Item = (Effect, &str)> {
        self.causes.iter().flat_map(|(effect, causes)| causes.iter().map(|it| (*effect, &**it)))
    }
}

/// Makes effects without their causes, since a status stores only the effects' names.
impl FromIterator<Effect> for Effects {
    fn from_iter<I: IntoIterator<Item = Effect>>(effects: I) -> Self {
        Self { effects: effects.into_iter().collect(), causes: BTreeMap::new() }
    }
}

/// A resource's plan, with the resource before and after it. A revision that does not exist is null.
struct Change<'a> {
    plan: &'a ResourcePlan,
    before: &'a Value,
    after: &'a Value,
}

impl Change<'_> {
    fn kind(&self) -> (&str, &str) {
        (self.plan.at.group(), &self.plan.at.kind)
    }

    /// Whether the live object is deleted, by a delete or by a replacement.
    fn deletes(&self) -> bool {
        self.plan.deletes_live()
    }

    /// Whether the plan shows a change at or below `field`. Comparing the revisions would also find changes that the
    /// user has asked to ignore.
    fn touches(&self, field: &[&str]) -> bool {
        let field = Path::of(field.iter().copied());
        self.plan.changes.iter().any(|it| it.path.overlaps(&field))
    }
}

fn words(list: &Value) -> Vec<&str> {
    items(list).iter().filter_map(Value::as_str).collect()
}

/// The items of `after` that `before` lacks.
fn added<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a Value> {
    items(after).iter().filter(|item| !items(before).contains(item))
}
