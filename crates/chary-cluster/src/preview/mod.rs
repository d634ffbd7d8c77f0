//! What `kubectl apply --server-side --force-conflicts` would do, found out with reads and dry runs.
//!
//! ```text
//! input ──► entries ──► listed ──► forecast ──► ResourcePlan
//!          (located,   (a list    (proof, dry run, migration,
//!           unique)     a kind)    or else an estimate)
//! ```

mod advice;
mod entry;
mod estimate;
mod forecast;
mod listing;
mod migration;
mod proof;
mod side_effects;
mod wire;

use std::time::Duration;

use chary_plan::{Action, Failure, Managers, Path, Plan, Reason, Ref, ResourcePlan, kubernetes};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::Value;

use self::entry::{Entry, Standing};
pub use self::entry::{Namespace, Scopes, defined_by};
use self::estimate::Prerequisites;
use self::forecast::{Forecaster, Planned};
use self::listing::Listing;
use crate::manifest::Manifest;
use crate::{Cluster, Error, Missing, Request};

/// Requests in flight. More only queue up in the API server.
pub const CONCURRENCY: usize = 16;

/// kubectl's own field manager for server-side apply.
pub const KUBECTL: &str = "kubectl";

const GREETING_DEADLINE: Duration = Duration::from_secs(10);

/// Before this minor version, a dry run duplicates the metrics of an autoscaler.
const OLDEST_EXACT_SERVER: u32 = 27;

pub struct Options {
    pub field_manager: String,
    pub namespace: Namespace,
    /// Changes at and below these paths are not shown.
    pub ignore: Vec<Path>,
    pub rigour: Rigour,
}

impl Options {
    /// An update without its ignored changes. Any other plan stays as it is.
    pub fn without_ignored(&self, mut plan: ResourcePlan) -> ResourcePlan {
        if plan.action == Action::Update && !plan.changes.is_empty() {
            plan.changes.retain(|change| !self.ignore.iter().any(|it| change.path.starts_with(it)));
            if plan.changes.is_empty() {
                (plan.action, plan.before, plan.after) = (Action::Unchanged, None, None);
            }
        }
        plan
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rigour {
    /// A dry run for every resource.
    Full,
    /// None where content and field ownership prove that nothing changes.
    Quick,
}

pub struct Preview {
    /// In order of namespace, kind and name.
    pub plan: Plan,
    /// About the files and the server. They are no part of the plan, which does not depend on them.
    pub remarks: Vec<String>,
}

/// Plans `input`, and the deletion of what only `base` has. `progress` is called for each of `input`.
///
/// A resource that cannot be planned is blocked in the plan. An error is about the whole: the input is
/// ambiguous, or the server is out of reach.
pub async fn preview(
    cluster: &Cluster,
    input: Vec<Manifest>,
    base: Vec<Manifest>,
    options: &Options,
    progress: &(dyn Fn() + Sync),
) -> Result<Preview, Failure> {
    let mut remarks: Vec<_> = input.iter().flat_map(|it| it.warnings.iter().cloned()).collect();
    let resources = input.iter().chain(&base).map(|it| &it.value);
    let discovery = Scopes::discover(cluster, resources).map(Ok);
    let (version, scopes) = futures::try_join!(greet(cluster), discovery)?;
    remarks.extend(outdated(&version));
    let locate = |manifest| Entry::new(manifest, &scopes, &options.namespace);
    let entries: Vec<_> = input.into_iter().map(locate).collect();
    entry::check(&entries, &options.namespace)?;
    let dropped = entry::dropped(&entries, base.into_iter().map(locate))?;

    let listing = Listing::read(cluster, entries.iter().chain(&dropped)).await;
    let mut prerequisites = Prerequisites::of(&entries);
    let mut planned = Vec::new();
    // A CRD that changes excuses its instances from the old schema, so CRDs are planned first.
    let (crds, others): (Vec<_>, Vec<_>) = entries.iter().partition(|it| is_crd(&it.at));
    for entries in [crds, others] {
        let forecaster =
            Forecaster { cluster, options, listing: &listing, prerequisites: &prerequisites };
        let plans = stream::iter(entries).map(|entry| forecaster.plan(entry));
        let plans: Vec<Planned> =
            plans.buffer_unordered(CONCURRENCY).inspect(|_| progress()).try_collect().await?;
        plans.iter().for_each(|it| prerequisites.note(&it.plan));
        planned.extend(plans);
    }
    planned.sort_by(|a, b| order(&a.plan.at).cmp(&order(&b.plan.at)));

    let skipped = planned.iter().filter(|it| it.is_proven).count();
    remarks.extend(planned.iter_mut().filter_map(|it| it.remark.take()));
    let deletions = stream::iter(&dropped).map(|entry| deletion(cluster, &listing, entry));
    let deletions: Vec<_> = deletions.buffer_unordered(CONCURRENCY).collect().await;
    let mut resources: Vec<_> =
        planned.into_iter().map(|it| it.plan).chain(deletions.into_iter().flatten()).collect();
    resources.sort_by(|a, b| order(&a.at).cmp(&order(&b.at)));
    let skipped = (options.rigour == Rigour::Quick).then_some(skipped);
    Ok(Preview { plan: Plan { resources, skipped }, remarks })
}

fn order(at: &Ref) -> impl Ord {
    (&at.namespace, &at.kind, &at.name, &at.api_version)
}

fn is_crd(at: &Ref) -> bool {
    (at.group(), at.kind.as_str()) == ("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// The server's version, which is null if it keeps that to itself. Fails if there is no talking to it.
pub async fn greet(cluster: &Cluster) -> Result<Value, Failure> {
    match tokio::time::timeout(GREETING_DEADLINE, cluster.send(Request::get("/version"))).await {
        Ok(Ok(reply)) => Ok(reply.body),
        Ok(Err(Error { code: Some(403 | 404), .. })) => Ok(Value::Null),
        Ok(Err(error)) => Err(error.into()),
        Err(_) => {
            let (server, seconds) = (cluster.server(), GREETING_DEADLINE.as_secs());
            let message = format!("the API server at {server} did not answer within {seconds} s");
            Err(Failure::new(Reason::Unreachable, message))
        }
    }
}

fn outdated(version: &Value) -> Option<String> {
    let minor: u32 = version["minor"].as_str()?.trim_end_matches('+').parse().ok()?;
    (version["major"] == "1" && minor < OLDEST_EXACT_SERVER).then(|| {
        format!(
            "the server runs Kubernetes 1.{minor}; before 1.{OLDEST_EXACT_SERVER} a dry run can \
             show changes that an apply does not make, such as an autoscaler's metric twice"
        )
    })
}

/// `None` if it is gone already.
async fn deletion(cluster: &Cluster, listing: &Listing, entry: &Entry) -> Option<ResourcePlan> {
    let live = match &entry.standing {
        Standing::Served(_) => listing.get(cluster, &entry.at).await,
        Standing::Unknown(error) if error.missing != Some(Missing::Kind) => Err(error.clone()),
        Standing::Announced | Standing::Unknown(_) => {
            listing::in_any_version(cluster, &entry.at).await
        }
    };
    let live = match live {
        Ok(live) => live?,
        Err(error) => {
            return Some(ResourcePlan::blocked(entry.at.clone(), Action::Delete, &error.failure));
        }
    };
    let (managers, content) = (Managers::of(&live), kubernetes::content(live));
    let mut plan = ResourcePlan::between(entry.at.clone(), Some((&content, &managers)), None);
    plan.warnings.extend(side_effects::of_deleting(&entry.at));
    Some(plan)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_whose_dry_runs_mislead_is_named() {
        let remark = |minor| outdated(&json!({"major": "1", "minor": minor}));
        assert!(remark("26+").unwrap().contains("Kubernetes 1.26"));
        assert_eq!((remark("27"), outdated(&Value::Null)), (None, None));
    }
}
