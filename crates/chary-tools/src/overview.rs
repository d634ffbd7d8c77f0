//! All Chary resources at a glance. It reads only the status that every kind shares.

use chary_api::status::{PendingPlan, Status};
use chary_client::{Cluster, Resource};
use chary_plan::{Failure, Ref, kubernetes};
use futures::future::join_all;
use futures::stream::{BoxStream, StreamExt, select_all};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Notes;
use super::catalog::Catalog;

pub struct Overview {
    /// In order of namespace, kind and name.
    pub rows: Vec<Row>,
    /// The kinds that could not be listed.
    pub notes: Notes,
}

#[derive(PartialEq, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub at: Ref,
    pub mode: Option<String>,
    /// `None` until the operator has reported on this generation.
    #[serde(flatten)]
    pub report: Option<Reported>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reported {
    /// The status of `Ready`.
    pub ready: String,
    pub reason: String,
    pub message: String,
    /// The status of `UpToDate`, for a kind with targets.
    pub up_to_date: Option<String>,
    pub pending: Option<usize>,
    pub plan_id: Option<String>,
    pub pending_since: Option<String>,
    #[serde(rename = "conflict")]
    pub has_conflict: bool,
}

/// Which resources: those of `namespace`, or of all, and the cluster-scoped ones.
pub struct Scope<'a> {
    pub namespace: Option<&'a str>,
    pub labels: Option<&'a str>,
}

fn kinds(catalog: &Catalog) -> impl Iterator<Item = &Resource> {
    catalog.stored().filter(|it| {
        ![chary_api::record::KIND, chary_api::approval_policy::KIND].contains(&&*it.kind)
    })
}

/// Yields whenever an overview may have changed.
pub async fn changes(
    cluster: &Cluster,
    scope: &Scope<'_>,
) -> Result<BoxStream<'static, ()>, Failure> {
    let catalog = Catalog::of_chary(cluster).await?;
    let events = select_all(kinds(&catalog).map(|kind| cluster.changes(kind, scope.namespace)));
    // What has piled up meanwhile counts once.
    Ok(events.ready_chunks(10_000).map(drop).boxed())
}

pub async fn overview(cluster: &Cluster, scope: &Scope<'_>) -> Result<Overview, Failure> {
    let catalog = Catalog::of_chary(cluster).await?;
    let lists = kinds(&catalog)
        .map(async |kind| (kind, cluster.list(kind, scope.namespace, scope.labels).await));
    let lists = join_all(lists).await;
    if let Some((_, Err(error))) =
        lists.first().filter(|_| lists.iter().all(|(_, list)| list.is_err()))
    {
        return Err(error.clone().into());
    }
    let mut overview = Overview { rows: Vec::new(), notes: Notes::default() };
    for (kind, list) in lists {
        match list {
            Ok(resources) => overview.rows.extend(resources.iter().map(Row::of)),
            Err(error) if error.is_missing_right() => {
                overview.notes.add(&kind.plural, "not shown: you may not list them");
            }
            Err(error) => return Err(error.into()),
        }
    }
    overview.rows.sort_by_cached_key(|Row { at, .. }| {
        (at.namespace.clone(), at.kind.clone(), at.name.clone())
    });
    Ok(overview)
}

impl Row {
    pub fn is_ready_and_up_to_date(&self) -> bool {
        let holds = |it: &Reported| {
            it.ready == "True" && it.up_to_date.as_ref().is_none_or(|it| it == "True")
        };
        self.report.as_ref().is_some_and(holds)
    }

    pub fn is_pending(&self) -> bool {
        self.report.as_ref().is_some_and(|it| it.pending.is_some())
    }

    fn of(resource: &Value) -> Self {
        let report = current_status(resource).and_then(|status| {
            let ready = status.condition("Ready")?;
            let (up_to_date, plan) = (status.condition("UpToDate"), status.plan.as_ref());
            let recorded = status.record.as_ref().map(|it| it.since.clone());
            Some(Reported {
                message: ready.message.clone(),
                up_to_date: up_to_date.map(|it| it.status.clone()),
                plan_id: plan.map(|it| it.id.clone()),
                pending_since: plan.and_then(|_| {
                    recorded.or(up_to_date.map(|it| it.last_transition_time.0.to_string()))
                }),
                ready: ready.status.clone(),
                reason: ready.reason.clone(),
                pending: status.plan.as_ref().map(count),
                has_conflict: status.condition("Conflict").is_some_and(|it| it.status == "True"),
            })
        });
        let mode = resource["spec"]["mode"].as_str().map(str::to_owned);
        Self { at: kubernetes::identity(resource), mode, report }
    }
}

/// The status, if it is about the spec as it is now.
pub(super) fn current_status(resource: &Value) -> Option<Status> {
    let status = Status::deserialize(&resource["status"]).ok()?;
    (status.observed_generation == resource["metadata"]["generation"].as_i64()).then_some(status)
}

/// The number of resources that `plan` would change.
fn count(plan: &PendingPlan) -> usize {
    let omitted: i64 = plan.omitted_resources.values().sum();
    plan.resources.len() + usize::try_from(omitted).unwrap_or_default()
}
