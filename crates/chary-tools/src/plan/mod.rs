//! `chary plan`: what `kubectl apply --server-side --force-conflicts` would do, and what the Chary resources in
//! the input would then do to their targets.
//!
//! ```text
//! input ──► entries ──► Desired ───┐
//! base ───► entries ──► Inventory ─┴─► observe ──► plan ──► ChangeSet ──► Plan
//! ```

pub(crate) mod allocation;
mod autoscalers;
mod helm;
pub(crate) mod input;
mod objects;
mod order;
pub(crate) mod replace;
mod targets;

use std::collections::HashMap;

use chary_apply::{finish, name_holders, observe};
use chary_client::{Cluster, Effect};
use chary_cluster::{Applier, DryRuns, KubeTarget, Kubectl, Prerequisites, Scopes};
use chary_plan::kubernetes::Keep;
use chary_plan::{
    Basis, ChangeSet, ClusterInfo, DeletionPolicy, Desired, Doubt, Failure, Inventory, Method,
    Observed, Pattern, Plan, Policy, PruneRule, Reason, Record, Ref, Strategy, Target, TargetSet,
    manifest_digest,
};
use futures::{FutureExt, StreamExt};
use serde_json::Value;

pub use self::helm::plan_release;
pub use self::input::Namespace;
use self::input::{Entry, Located};
use self::objects::Objects;
use self::targets::Owners;
use crate::manifest::Manifest;

/// Before this minor version, a dry run duplicates the metrics of an autoscaler.
const OLDEST_EXACT_SERVER: u32 = 27;

/// Manifests, and what their earlier revision had.
#[derive(Default)]
pub struct Input {
    pub manifests: Vec<Manifest>,
    pub base: Vec<Manifest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It is shown. That needs no right to delete, and holds less in memory.
    Show,
    Apply,
}

pub struct Options {
    pub purpose: Purpose,
    pub field_manager: String,
    pub namespace: Namespace,
    /// The home of ClusterObjects that name none.
    pub operator_namespace: String,
    /// Changes at and below these paths are not shown.
    pub ignore: Vec<Pattern>,
    pub dry_runs: DryRuns,
    /// Each `KIND/NAME` that may be deleted and created again.
    pub replace: Vec<String>,
}

pub struct InputPlan {
    /// In order of namespace, kind and name, with a Chary resource's targets right after it.
    pub plan: Plan,
    /// About the files and the server. They are no part of the plan, which does not depend on them.
    pub remarks: Vec<String>,
    /// What `plan` shows, to be executed. Empty unless the purpose is to apply.
    pub(crate) changes: ChangeSet,
    /// What the base has and the input lacks.
    pub(crate) dropped: TargetSet,
}

/// What a saved plan says of `cluster`.
pub async fn describe(cluster: &Cluster) -> Result<ClusterInfo, Failure> {
    let chary_plan::ClusterName { server, context } = cluster.name();
    let system = Ref::new("v1", "Namespace", None, "kube-system");
    let (id, system) = futures::join!(cluster.identity(), cluster.get(&system));
    let system = system.ok().flatten().unwrap_or_default();
    let kube_system_uid = system["metadata"]["uid"].as_str().map(Into::into);
    Ok(ClusterInfo { server, context, id: id?.into(), kube_system_uid })
}

/// Plans the input, and the deletion of what only its base has. `progress` is called for each manifest.
///
/// A resource that cannot be planned is blocked in the plan. An error is about the whole: the input is
/// ambiguous, or the server is out of reach.
pub async fn plan(
    cluster: &Cluster,
    input: Input,
    options: &Options,
    progress: &(dyn Fn() + Sync),
) -> Result<InputPlan, Failure> {
    plan_as(Applier::Kubectl, cluster, input, options, progress).await
}

async fn plan_as(
    applier: Applier,
    cluster: &Cluster,
    input: Input,
    options: &Options,
    progress: &(dyn Fn() + Sync),
) -> Result<InputPlan, Failure> {
    let objects = Objects::of(&input.manifests, options);
    let mut remarks: Vec<_> =
        input.manifests.iter().flat_map(|it| it.warnings.iter().cloned()).collect();
    let (version, located) = futures::try_join!(
        cluster.server_version(),
        Located::of(cluster, input, &options.namespace, applier).map(Ok)
    )?;
    remarks.extend(outdated(&version));
    let Located { entries, dropped, earlier, scopes, remarks: of_input } = located?;
    remarks.extend(of_input);
    for loss in input::lost_with(&dropped, &entries) {
        match options.purpose {
            Purpose::Show => remarks.push(loss),
            Purpose::Apply => return Err(Failure::invalid(loss)),
        }
    }
    let replaceable = replace::select(cluster, &options.replace, &entries, &scopes).await?;

    let desired = |it: &Entry| Desired {
        ignore: options.ignore.clone(),
        doubt: it.is_helm_output.then_some(Doubt::HelmTemplate),
        allowed: if replaceable.contains(&it.at) { Method::Replace } else { Method::InPlace },
        ..Desired::new(it.at.clone(), it.body.clone())
    };
    let desired: Vec<_> = entries.iter().map(desired).collect();
    let mut policy = policy(applier);
    // The live object may have lost a mark that its manifest has.
    for Entry { at, body, .. } in &dropped {
        Keep::of(body.expose()).into_iter().for_each(|keep| policy.spare(at, keep));
    }
    let dropped: Vec<_> = dropped.into_iter().map(|it| it.at).collect();
    let target = planning_target(
        cluster,
        options,
        Kubectl { applier, dry_runs: options.dry_runs, earlier },
        &entries,
        &dropped,
        scopes,
    )
    .await;
    let inventory: Inventory =
        dropped.iter().map(|at| Record::marked(at.clone(), target.place())).collect();

    let by_ref: HashMap<_, _> = entries.iter().map(|entry| (&entry.at, entry)).collect();
    let mut observed = Observed { place: target.place(), targets: HashMap::new() };
    let (mut objections, mut skipped, mut owners) = (Vec::new(), 0, Owners::default());
    let mut observations = observe(&target, &desired, &inventory, &policy);
    while let Some((at, mut observation)) = observations.next().await {
        // With the server gone, there is no point in going on.
        if observation.failure().is_some_and(|failure| failure.reason == Reason::Unreachable) {
            cluster.server_version().await?;
        }
        if let Some(entry) = by_ref.get(&at) {
            objections.extend(entry.objection(&observation).map(|it| (&entry.at, it)));
            progress();
        }
        skipped +=
            usize::from(observation.prediction().is_some_and(|it| it.basis == Basis::Skipped));
        owners.note(&at, by_ref.get(&at).copied(), &observation);
        if options.purpose == Purpose::Show {
            observation.shrink();
        }
        observed.targets.insert(at, observation);
    }
    objections.sort_by_key(|(at, _)| order(at));
    remarks.extend(objections.into_iter().map(|(_, objection)| objection));
    if (options.purpose, applier) == (Purpose::Show, Applier::Kubectl) {
        remarks.extend(order::obstacles_for_kubectl(&entries, &observed));
    }

    let mut changes =
        finish(chary_plan::plan(&desired, &observed, &inventory, &policy), &target).await;
    name_holders(&mut changes, &desired, &target).await;
    let mut resources: Vec<_> = match options.purpose {
        Purpose::Show => changes.changes.drain(..).map(|change| change.into_plan()).collect(),
        Purpose::Apply => changes.changes.iter().map(|change| change.plan().clone()).collect(),
    };
    for (resource, desired) in resources.iter_mut().zip(&desired) {
        resource.preconditions.manifest = Some(manifest_digest(desired));
    }
    if applier == Applier::Kubectl {
        autoscalers::warn(&entries, &mut resources);
    }
    resources.sort_by(|a, b| order(&a.at).cmp(&order(&b.at)));
    let skipped = (options.dry_runs == DryRuns::WhereNeeded).then_some(skipped);
    allocation::warn(cluster, &mut resources).await;
    let plan = Plan {
        resources: owners.with_targets(cluster, options, objects, resources).await,
        skipped,
    };
    Ok(InputPlan { plan, remarks, changes, dropped: dropped.iter().collect() })
}

/// Reads by the list, and estimates what waits for another part of the input.
async fn planning_target(
    cluster: &Cluster,
    options: &Options,
    writer: Kubectl,
    entries: &[Entry],
    dropped: &[Ref],
    scopes: Scopes,
) -> KubeTarget<Kubectl> {
    let given = || entries.iter().map(|it| &it.at);
    let served = given().chain(dropped).filter(|at| scopes.served(at).is_ok()).cloned().collect();
    let target = writer
        .target(&cluster.into(), options.field_manager.clone())
        .expecting(Prerequisites::of(given(), scopes))
        .limited_to(if options.purpose == Purpose::Apply { Effect::Real } else { Effect::DryRun });
    target.read_ahead(served).await;
    target
}

fn policy(applier: Applier) -> Policy {
    Policy {
        prune_rule: if applier == Applier::Kubectl {
            PruneRule::Targets
        } else {
            PruneRule::LikeHelm
        },
        strategy: Strategy::Kubectl,
        deletion: DeletionPolicy::Delete,
        ..Policy::default()
    }
}

fn order(at: &Ref) -> impl Ord {
    (&at.namespace, &at.kind, &at.name, &at.api_version)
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
