//! `chary bundle revisions`: each stored revision, with who pushed it and how it ended.

use chary_api::bundle::BundleStatus;
use chary_kinds::NameCheck;
use chary_plan::{Failure, Provenance, Reason};
use serde::Serialize;
use serde_json::Value;

use super::BundleClient;
use crate::history::{Entry, Records};
use crate::json::text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionEntry {
    #[serde(flatten)]
    pub provenance: Provenance,
    pub stored_at: String,
    /// The state of its last record, or else what the Bundle's status tells. `None` if it was never planned.
    pub result: Option<String>,
    pub approved_by: Option<String>,
    /// Whether the targets are at this revision.
    pub is_applied: bool,
}

impl BundleClient<'_> {
    pub(super) fn records(&self, bundle: Option<&Value>) -> Records<'_> {
        Records::of_resource(self.cluster, self.at.clone(), bundle.unwrap_or(&Value::Null))
    }

    /// The oldest first.
    pub async fn list_revisions(&self) -> Result<Vec<RevisionEntry>, Failure> {
        let (stored, heads) = (self.stored().await?, self.history().await?.heads);
        if stored.is_none() && heads.is_empty() {
            return Err(self.not_found());
        }
        let records = match self.records(stored.as_ref()).list().await {
            Err(Failure { reason: Reason::Forbidden | Reason::NotFound, .. }) => Vec::new(),
            records => records?,
        };
        let status = stored
            .map(|it| self.parse(it))
            .transpose()?
            .and_then(|it| it.status)
            .unwrap_or_default();
        // A user who may not look for the admission policy still gets the names that the operator has recorded.
        let is_vouched =
            self.cluster.get(&NameCheck::Pusher.binding()).await.is_ok_and(|it| it.is_some());
        let entry = |(&number, head): (&i64, &Value)| {
            let header = self.revisions().header(head).and_then(Result::ok);
            let record = records.iter().rfind(|it| it.provenance.revision == Some(number));
            let claimed =
                header.as_ref().and_then(|it| it.pushed_by.clone()).filter(|_| is_vouched);
            RevisionEntry {
                provenance: Provenance {
                    revision: Some(number),
                    origin: header.as_ref().and_then(|it| it.origin.describe(it.source.as_deref())),
                    pushed_by: claimed.or(record.and_then(|it| it.provenance.pushed_by.clone())),
                    push_message: header.and_then(|it| it.message),
                },
                stored_at: text(&head["metadata"]["creationTimestamp"]).into(),
                result: result(number, record, &status),
                approved_by: record.and_then(|it| it.approved_by.clone()),
                is_applied: status.applied_revision == Some(number),
            }
        };
        Ok(heads.iter().map(entry).collect())
    }
}

fn result(number: i64, record: Option<&Entry>, status: &BundleStatus) -> Option<String> {
    let was_healthy = status.applied_revisions().any(|it| it == number)
        && !status.never_healthy.contains(&number);
    record
        .and_then(|it| it.state)
        .map(|state| format!("{state:?}"))
        .or(was_healthy.then(|| "Applied".into()))
}
