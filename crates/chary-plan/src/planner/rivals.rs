//! A resource that is refused because of one that the same plan prunes, as after a rename. Prunes come last, so
//! such a plan can never finish by itself.

use std::collections::HashSet;

use serde_json::Value;

use super::{Change, ChangeSet, State};
use crate::{Action, Failure, Reason};

/// How the API server and admission webhooks say that only one resource can have something.
const CONFLICT_WORDS: [&str; 9] = [
    "already",
    "conflict",
    "duplicate",
    "in use",
    "only one",
    "overlap",
    "taken",
    "twice",
    "unique",
];
const QUOTA_WORDS: &str = "exceeded quota";
/// The advice that ends most refusals. It is taken off a refusal that a pruned resource causes, where it would be
/// wrong.
pub const CORRECT_THE_MANIFEST: &str = "Correct the manifest.";

impl ChangeSet {
    pub(super) fn name_rivals(&mut self) {
        for position in 0..self.changes.len() {
            let change = &self.changes[position];
            if let State::Refused { failure, .. } = &change.state {
                let refusal = self.with_rival(change, failure.clone());
                self.changes[position].refuse(refusal);
            }
        }
    }

    /// `refusal` of `change`, with the pruned resource that stands in its way, if there is one.
    pub fn with_rival(&self, change: &Change, mut refusal: Failure) -> Failure {
        if let Some(rival) = self.rival(change, &refusal).map(Change::at) {
            let said = refusal.message.trim_end_matches(CORRECT_THE_MANIFEST).trim_end();
            refusal.message = format!(
                "{said}\n{rival} is in the way. This plan prunes it, but only after all else is applied: \
                 delete it first, by hand or in a revision of its own, or keep its name"
            );
        }
        refusal
    }

    fn rival(&self, change: &Change, refusal: &Failure) -> Option<&Change> {
        let step = change.step()?;
        if !matches!(refusal.reason, Reason::Invalid | Reason::Forbidden | Reason::Conflict) {
            return None;
        }
        let (at, said) = (change.at(), refusal.message.to_lowercase());
        let mut pruned = self.changes.iter().filter(|it| {
            it.plan.action == Action::Delete
                && (it.at().group(), &it.at().kind) == (at.group(), &at.kind)
        });
        if said.contains(QUOTA_WORDS) {
            return pruned.find(|it| it.at().namespace == at.namespace);
        }
        if !CONFLICT_WORDS.iter().any(|words| said.contains(words)) {
            return None;
        }
        let is_in_word = |c: char| c.is_alphanumeric() || "-_.*".contains(c);
        let words: HashSet<_> =
            said.split(|c| !is_in_word(c)).map(|it| it.trim_matches('.')).collect();
        let is_named =
            |it: &&Change| it.at().name != at.name && words.contains(it.at().name.as_str());
        let contested = |object: &Value| {
            let mut found = HashSet::new();
            collect_contested(&object["spec"], "", &words, &mut found);
            found
        };
        let wanted = contested(step.desired.doc.expose());
        let shares_value = |it: &&Change| {
            it.live().is_some_and(|live| !contested(live.content.expose()).is_disjoint(&wanted))
        };
        pruned.clone().find(is_named).or_else(|| pruned.find(shares_value))
    }
}

/// Collects the values below `value` that two resources may be fighting over: those that the refusal quotes, and
/// hostnames, which a webhook may refuse without quoting them.
fn collect_contested(
    value: &Value,
    field: &str,
    quoted: &HashSet<&str>,
    found: &mut HashSet<String>,
) {
    let text = match value {
        Value::Object(map) => {
            return map.iter().for_each(|(name, it)| collect_contested(it, name, quoted, found));
        }
        Value::Array(items) => {
            return items.iter().for_each(|it| collect_contested(it, field, quoted, found));
        }
        Value::String(text) => text.to_lowercase(),
        Value::Number(number) => number.to_string(),
        Value::Bool(_) | Value::Null => return,
    };
    // A short value, such as `0` or `port`, is in many messages by chance.
    if (text.len() > 4 && quoted.contains(text.as_str()))
        || ["host", "hosts", "hostnames"].contains(&field)
    {
        found.insert(text);
    }
}
