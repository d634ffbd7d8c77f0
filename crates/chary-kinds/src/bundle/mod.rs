//! `Bundle`: an Object with many targets. Order, pruning and approval are the planner's.

mod manifests;
mod progress;
pub mod revision;
mod targets;

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::bundle::{self as api};
use chary_api::common::DeletionPolicy;
use chary_client::ExecPlugins;
use chary_cluster::ReadOnlyCluster;
use chary_plan::{Change, ChangeSet, Failure, Health, Ref, Strategy, Unhealthy};
use kube::ResourceExt;
use serde_json::Value;

pub use self::manifests::wanted;
use self::targets::{Targets, targets};
use super::access::{Access, possible_targets};
use super::previous_owner;
use crate::{
    CacheScope, Connected, Context, DesiredState, DynKind, IndexKeys, Kind, PlanResult,
    Registration, Report, ResourcePolicy, Wants, erase,
};

pub(crate) fn registrations() -> Vec<Registration> {
    vec![Registration::of(|bundle, _| Bundle::new(bundle))]
}

/// `bundle` as it would be with `manifests` as its revision, for a preview.
pub fn with_manifests(mut bundle: api::Bundle, manifests: Vec<Value>) -> Box<dyn DynKind> {
    bundle.spec.manifests = Some(manifests.into_iter().map(chary_api::object::Manifest).collect());
    erase(Bundle::new(bundle))
}

struct Bundle {
    bundle: api::Bundle,
    access: Access,
}

impl Bundle {
    fn new(bundle: api::Bundle) -> Self {
        let access = Access {
            home: bundle.namespace().unwrap_or_default(),
            account: bundle.spec.service_account_name.clone(),
            kubeconfig: bundle.spec.kubeconfig_secret_ref.clone(),
            exec: ExecPlugins::Refused,
        };
        Self { bundle, access }
    }

    /// The health of the least healthy target, with the number of other targets that are not healthy.
    async fn health(rest: &ChangeSet, cluster: Option<&ReadOnlyCluster>) -> Health {
        let wanted = rest.changes.iter().filter(|it| !it.is_prune());
        let unhealthy: Vec<_> = wanted.filter_map(|it| Some((it, it.health().err()?))).collect();
        let gravest = unhealthy.iter().min_by_key(|(_, cause)| std::cmp::Reverse(cause.reason()));
        let Some((change, cause)) = gravest else { return Ok(()) };
        let cause: Unhealthy = match (change.live(), cluster) {
            (Some(live), Some(cluster)) => {
                let cause = cluster.with_stuck_cause(live.whole.expose(), cause.clone()).await;
                cause.scrubbed(&live.whole.scrubber())
            }
            (None, Some(cluster)) if change.settled().is_some() => {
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
    type Connection = ReadOnlyCluster;
    type Reading = Vec<Ref>;

    fn policy(&self) -> ResourcePolicy {
        let usual = ResourcePolicy::of(
            &self.bundle.spec.common,
            DeletionPolicy::DeleteIfCreated,
            ResourcePolicy::CLUSTER_INTERVAL,
        );
        ResourcePolicy { strategy: Strategy::Application, ..usual }
    }

    fn index_keys(&self) -> IndexKeys {
        let needs = self.access.dependencies(&self.bundle.spec.depends_on);
        IndexKeys { needs, wants: Wants::Any, ..self.access.index_keys() }
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<ReadOnlyCluster>, Failure> {
        let cluster = self.access.connect(context).await?;
        Ok(Some((Arc::new(self.access.target(&cluster, context)), cluster)))
    }

    async fn desired(
        &self,
        cluster: &ReadOnlyCluster,
        context: &dyn Context,
    ) -> Result<(DesiredState, Vec<Ref>), Failure> {
        context.check_dependencies(&self.index_keys().needs)?;
        let manifests = manifests::to_plan(&self.bundle, context).await?;
        let targets = targets(&self.bundle, manifests, cluster).await?;
        let spared = targets.spared().collect();
        let Targets { desired, prerequisites, left_out } = targets;
        let planned_with = self.access.target(cluster, context).expecting(prerequisites);
        let desired = DesiredState {
            targets: desired,
            spared,
            planned_with: Some(Arc::new(planned_with)),
            // One rollout causes many reconciles, and in each most targets have not changed.
            cache: CacheScope::ReadsAndDryRuns,
            ..DesiredState::default()
        };
        Ok((desired, left_out))
    }

    fn acts_as_account(&self) -> bool {
        true
    }

    async fn named_targets(&self, context: &dyn Context) -> Result<Vec<Ref>, Failure> {
        let named = manifests::identities(&self.bundle, context).await?;
        Ok(named.iter().flat_map(|at| possible_targets(at, &self.access.home)).collect())
    }

    async fn report(
        &self,
        cluster: Option<&ReadOnlyCluster>,
        left_out: Vec<Ref>,
        result: &PlanResult,
        _: &dyn Context,
    ) -> Report {
        let last = self.bundle.status.as_ref();
        let Some(rest) = result.rest else {
            return Report::default().with_status(&progress::unknown(last));
        };
        let remark = left_out.first().map(|first| {
            format!(
                "Left out: {} hooks that are not for an install or upgrade, such as {first}",
                left_out.len()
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
        let report = Report {
            health: Self::health(rest, cluster).await,
            remark,
            conditions,
            ..Report::default()
        };
        report.with_status(&progress::status(rest, self.bundle.spec.revision, last))
    }
}
