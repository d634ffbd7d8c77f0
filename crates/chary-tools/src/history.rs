//! A resource's PlanRecords.

use chary_api::API_VERSION;
use chary_api::record::{self, KIND, OWNER_LABEL, PLAN_LABEL, PlanRecordSpec, STATE_LABEL, State};
use chary_client::Cluster;
use chary_plan::{Failure, Plan, Reason, Ref};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::{Catalog, existing};
use crate::json::text;

pub struct Records<'a> {
    cluster: &'a Cluster,
    pub at: Ref,
    uid: String,
}

/// A record without its plan.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub state: Option<State>,
    pub since: Option<String>,
    pub summary: Option<String>,
    pub approved_at: Option<String>,
    pub approved_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl From<PlanRecordSpec> for Entry {
    fn from(
        PlanRecordSpec { id, state, since, summary, approved_at, approved_by, message, .. }: PlanRecordSpec,
    ) -> Self {
        Self { id, state, since, summary, approved_at, approved_by, message }
    }
}

impl Entry {
    /// `None` if nobody approved it.
    pub fn approver(&self) -> Option<&str> {
        self.approved_at.as_ref().map(|_| self.approved_by.as_deref().unwrap_or("(unknown)"))
    }
}

impl<'a> Records<'a> {
    /// Of `KIND/NAME`.
    pub async fn of(cluster: &'a Cluster, address: &str, namespace: &str) -> Result<Self, Failure> {
        let at = Catalog::of_chary(cluster).await?.locate(address, namespace)?;
        let resource = existing(cluster, &at).await?;
        Ok(Self::of_resource(cluster, at, &resource))
    }

    pub(crate) fn of_resource(cluster: &'a Cluster, at: Ref, resource: &Value) -> Self {
        Self { cluster, at, uid: text(&resource["metadata"]["uid"]).into() }
    }

    /// The oldest first.
    pub async fn list(&self) -> Result<Vec<Entry>, Failure> {
        let mut entries: Vec<Entry> =
            self.select(STATE_LABEL).await?.into_iter().map(Into::into).collect();
        entries.sort_by_key(|it| (it.since.clone(), it.state == Some(State::Pending)));
        Ok(entries)
    }

    /// One record, with its plan. With `sha256`, it must be that very text.
    pub async fn read(&self, id: &str, sha256: Option<&str>) -> Result<(Entry, Plan), Failure> {
        let is_an_id = id.chars().all(|c| c.is_ascii_alphanumeric());
        let parts =
            if is_an_id { self.select(&format!("{PLAN_LABEL}={id}")).await? } else { Vec::new() };
        let first = parts.iter().find(|it| it.part == 0).cloned().ok_or_else(|| {
            Failure::new(
                Reason::NotFound,
                format!("{} has no record of a plan {id}; `chary history` lists them", self.at),
            )
        })?;
        let plan = record::unpack(id, sha256.unwrap_or(&first.sha256), parts)?;
        Ok((first.into(), plan))
    }

    /// A cluster-scoped resource's are in the operator's namespace, whichever that is.
    async fn select(&self, labels: &str) -> Result<Vec<PlanRecordSpec>, Failure> {
        let (kind, labels) = (
            self.cluster.resolve(API_VERSION, KIND).await?,
            format!("{OWNER_LABEL}={},{labels}", self.uid),
        );
        let records = self.cluster.list(&kind, self.at.namespace.as_deref(), Some(&labels)).await?;
        Ok(records.iter().filter_map(|it| PlanRecordSpec::deserialize(&it["spec"]).ok()).collect())
    }
}
