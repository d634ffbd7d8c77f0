//! `Bundle`: an Object with many targets. Order, pruning and approval are the planner's.

mod manifests;
mod progress;
pub mod revision;
mod targets;

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::bundle::{self as api, BundleSpec};
use chary_api::common::DeletionPolicy;
use chary_cluster::{ExecPlugins, ReadOnlyCluster};
use chary_plan::{Change, ChangeSet, Failure, Health, OnFailure, Ref, Target, Unhealthy};
use kube::ResourceExt;

pub use self::manifests::wanted;
pub use self::targets::{Targets, targets};
use super::access::{Access, possible_targets};
use super::{dependencies, previous_owner};
use crate::reconcile::{
    DesiredState, IndexKeys, Inputs, Kind, Observed, Recall, Registration, Report, ResourcePolicy,
    Wants,
};

pub(crate) fn registrations() -> Vec<Registration> {
    vec![Registration::of(|bundle: api::Bundle, _| {
        let access = Access {
            home: bundle.namespace().unwrap_or_default(),
            account: bundle.spec.service_account_name.clone(),
            kubeconfig: bundle.spec.kubeconfig_secret_ref.clone(),
            exec: ExecPlugins::Refused,
        };
        Bundle { bundle, access, cluster: None, left_out: Vec::new() }
    })]
}

pub fn policy(spec: &BundleSpec) -> ResourcePolicy {
    let usual = ResourcePolicy::of(
        &spec.common,
        DeletionPolicy::DeleteIfCreated,
        ResourcePolicy::CLUSTER_INTERVAL,
    );
    ResourcePolicy { on_failure: OnFailure::Stop, ..usual }
}

struct Bundle {
    bundle: api::Bundle,
    access: Access,
    /// Set by `connect`.
    cluster: Option<ReadOnlyCluster>,
    /// Set by `desired`.
    left_out: Vec<Ref>,
}

impl Bundle {
    /// That of the target in the gravest state, with the count of the others that are not healthy.
    async fn health(&self, rest: &ChangeSet) -> Health {
        let wanted = rest.changes.iter().filter(|it| !it.is_prune());
        let unhealthy: Vec<_> = wanted.filter_map(|it| Some((it, it.health().err()?))).collect();
        let gravest = unhealthy.iter().min_by_key(|(_, cause)| std::cmp::Reverse(cause.reason()));
        let Some((change, cause)) = gravest else { return Ok(()) };
        let cause: Unhealthy = match (&change.live, &self.cluster) {
            (Some(live), Some(cluster)) => {
                let cause = cluster.with_stuck_cause(live.whole.expose(), cause.clone()).await;
                cause.scrubbed(&live.whole.scrubber())
            }
            (None, Some(cluster)) if change.settled.is_some() => {
                cluster.with_stuck_cause_at(change.at(), cause.clone()).await
            }
            _ => cause.clone(),
        };
        Err(match unhealthy.len() {
            1 => cause.context(change.at()),
            count => {
                cause.context(format!("{count} resources are not healthy, such as {}", change.at()))
            }
        })
    }
}

#[async_trait]
impl Kind for Bundle {
    fn policy(&self) -> ResourcePolicy {
        policy(&self.bundle.spec)
    }

    fn index_keys(&self) -> IndexKeys {
        let needs = dependencies::needs(&self.bundle.spec.depends_on, &self.access.home);
        IndexKeys { needs, wants: Wants::Any, ..self.access.index_keys() }
    }

    async fn connect(&mut self, inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        let cluster = self.cluster.insert(self.access.connect(inputs).await?);
        Ok(Some(Arc::new(self.access.target(cluster, inputs))))
    }

    async fn desired(&mut self, inputs: &Inputs) -> Result<DesiredState, Failure> {
        dependencies::check(&self.index_keys().needs, inputs)?;
        let manifests = manifests::to_plan(&self.bundle, inputs).await?;
        let cluster = self.cluster.as_ref().unwrap_or(inputs.cluster());
        let targets = targets(&self.bundle, manifests, cluster).await?;
        let spared = targets.spared().collect();
        let Targets { desired, prerequisites, left_out } = targets;
        self.left_out = left_out;
        let planned_with = self.access.target(cluster, inputs).expecting(prerequisites);
        Ok(DesiredState {
            targets: desired,
            spared,
            planned_with: Some(Arc::new(planned_with)),
            // One rollout wakes it many times, and most of its targets have not changed.
            recall: Recall::Targets,
            ..DesiredState::default()
        })
    }

    fn acts_as_account(&self) -> bool {
        true
    }

    async fn named_targets(&self, inputs: &Inputs) -> Result<Vec<Ref>, Failure> {
        let named = manifests::identities(&self.bundle, inputs).await?;
        Ok(named.iter().flat_map(|at| possible_targets(at, &self.access.home)).collect())
    }

    async fn report(&mut self, observed: &Observed, _: &Inputs) -> Report {
        let last = self.bundle.status.as_ref();
        let Some(rest) = observed.rest else {
            return Report::default().with_status(&progress::unknown(last));
        };
        let remark = self.left_out.first().map(|first| {
            format!(
                "Left out: {} hooks that are not for an install or upgrade, such as {first}",
                self.left_out.len()
            )
        });
        let condition =
            |it: &Change| Some(previous_owner::condition(&it.previous_owner()?, it.at()));
        let conditions = rest
            .changes
            .iter()
            .filter(|it| !it.is_prune())
            .find_map(condition)
            .into_iter()
            .collect();
        let report =
            Report { health: self.health(rest).await, remark, conditions, ..Report::default() };
        report.with_status(&progress::status(rest, self.bundle.spec.revision, last))
    }
}
