//! A resource's PlanRecords.

use chary_api::API_VERSION;
pub use chary_api::record::State;
use chary_api::record::{self, KIND, OWNER_LABEL, PLAN_LABEL, PlanRecordSpec, STATE_LABEL};
use chary_client::{Cluster, Error};
use chary_kinds::bundle::revision::BUNDLE_LABEL;
use chary_plan::{Failure, Plan, Provenance, Reason, Ref};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::{Catalog, existing};

pub struct Records<'a> {
    cluster: &'a Cluster,
    pub at: Ref,
    /// `None` for a Bundle that is gone.
    uid: Option<String>,
}

/// A record without its plan.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub state: Option<State>,
    pub since: Option<String>,
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    #[serde(flatten)]
    pub provenance: Provenance,
    pub approved_at: Option<String>,
    pub approved_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Entry {
    /// Who approved or rejected it. `None` if nobody did.
    pub fn approver(&self) -> Option<&str> {
        let is_decided = self.approved_at.is_some() || self.state == Some(State::Rejected);
        is_decided.then(|| {
            self.approved_by.as_deref().or(self.rejected_by.as_deref()).unwrap_or("(unknown)")
        })
    }
}

impl<'a> Records<'a> {
    /// Of `KIND/NAME`. A Bundle's records outlive it.
    pub async fn of(cluster: &'a Cluster, address: &str, namespace: &str) -> Result<Self, Failure> {
        let at = Catalog::of_chary(cluster).await?.locate(address, namespace)?;
        match existing(cluster, &at).await {
            Ok(resource) => Ok(Self::of_resource(cluster, at, &resource)),
            Err(absent) if absent.reason == Reason::NotFound && at.kind == "Bundle" => {
                let records = Self { cluster, at, uid: None };
                if records.stored(STATE_LABEL).await?.is_empty() {
                    Err(absent)
                } else {
                    Ok(records)
                }
            }
            Err(failure) => Err(failure),
        }
    }

    /// `resource` is null for a Bundle that is gone.
    pub(crate) fn of_resource(cluster: &'a Cluster, at: Ref, resource: &Value) -> Self {
        Self { cluster, at, uid: resource["metadata"]["uid"].as_str().map(Into::into) }
    }

    /// The oldest first.
    pub async fn list(&self) -> Result<Vec<Entry>, Failure> {
        let mut entries: Vec<Entry> = specs(&self.stored(STATE_LABEL).await?).collect();
        entries.sort_by_key(|it| (it.since.clone(), it.state == Some(State::Pending)));
        Ok(entries)
    }

    /// One record, with its plan. With `sha256`, it must be that very text.
    pub async fn read(&self, id: &str, sha256: Option<&str>) -> Result<(Entry, Plan), Failure> {
        let is_an_id = id.chars().all(|c| c.is_ascii_alphanumeric());
        let stored =
            if is_an_id { self.stored(&format!("{PLAN_LABEL}={id}")).await? } else { Vec::new() };
        let first = stored.iter().filter(|it| it["spec"]["part"] == 0);
        let (entry, first): (Entry, PlanRecordSpec) =
            specs(first.clone()).zip(specs(first)).next().ok_or_else(|| {
                Failure::new(
                    Reason::NotFound,
                    format!("{} has no record of a plan {id}; `chary history` lists them", self.at),
                )
            })?;
        let plan = record::unpack(id, sha256.unwrap_or(&first.sha256), specs(&stored).collect())?;
        Ok((entry, plan))
    }

    /// The parts of all records with `labels`. A cluster-scoped resource's are in the operator's namespace, whichever
    /// that is. An earlier release gave a Bundle's records only the label with its uid.
    pub(crate) async fn stored(&self, labels: &str) -> Result<Vec<Value>, Error> {
        let kind = self.cluster.resolve(API_VERSION, KIND).await?;
        let by_uid = self.uid.iter().map(|uid| format!("{OWNER_LABEL}={uid},!{BUNDLE_LABEL}"));
        let by_name =
            (self.at.kind == "Bundle").then(|| format!("{BUNDLE_LABEL}={}", self.at.name));
        let mut records = Vec::new();
        for owner in by_uid.chain(by_name) {
            let labels = format!("{owner},{labels}");
            records.extend(
                self.cluster.list(&kind, self.at.namespace.as_deref(), Some(&labels)).await?,
            );
        }
        Ok(records)
    }
}

fn specs<'a, T: DeserializeOwned>(
    records: impl IntoIterator<Item = &'a Value>,
) -> impl Iterator<Item = T> {
    records.into_iter().filter_map(|it| T::deserialize(&it["spec"]).ok())
}
