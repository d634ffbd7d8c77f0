//! What a plan is, in one line: which revision, from where and by whom; or that it is a rollback or a repair.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Change, ChangeSet, Goal, Occasion};

// Where a Bundle's revision comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    /// The revision's number. Inline manifests have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// The chart or the source that the revision was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The user who pushed the revision, verified by the API server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pushed_by: Option<String>,
    /// The `--message` of the push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub push_message: Option<String>,
}

impl ChangeSet {
    /// `None` for an ordinary change of a resource without revisions.
    pub fn heading(&self) -> Option<String> {
        let is_new_rollout = self.rollout.as_ref().is_some_and(|it| !it.is_applied());
        let is_repair = !is_new_rollout
            && self.pending().next().is_some()
            && self.pending().all(Change::is_repair);
        let verb = match self.rollout.as_ref().map(|it| it.occasion) {
            _ if self.policy.goal == Goal::Deletion => return Some("Deletion".into()),
            None => return is_repair.then(|| "Repair of drift".into()),
            _ if is_repair => "Repair of drift from",
            Some(Occasion::Install) => "Install of",
            Some(Occasion::Rollback) => "Rollback to",
            Some(Occasion::Upgrade | Occasion::Deletion) => "Upgrade to",
        };
        let Provenance { revision, origin, pushed_by, push_message } = &self.provenance;
        let parts = [
            Some(
                revision.map_or("the manifests in the spec".into(), |it| format!("revision {it}")),
            ),
            origin.as_ref().map(|it| format!(", from {it}")),
            pushed_by.as_ref().map(|it| format!(", pushed by {it}")),
            push_message.as_ref().map(|it| format!(": {it}")),
        ];
        Some(format!("{verb} {}", parts.into_iter().flatten().collect::<String>()))
    }
}
