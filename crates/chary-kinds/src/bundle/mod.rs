//! `Bundle`: an Object with many targets. Order, pruning and approval are the planner's.

mod health;
mod manifests;
pub mod origin;
mod progress;
mod readiness;
pub mod revision;
mod rollout;
mod source;
mod targets;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use chary_api::bundle::{self as api};
use chary_api::common::DeletionPolicy;
use chary_client::ExecPlugins;
use chary_cluster::{KubeTarget, Owner, ReadOnlyCluster};
use chary_plan::render::truncate;
use chary_plan::{
    Change, Desired, Failure, Provenance, Ref, Strategy, Target, TargetSet, kubernetes,
};
use kube::ResourceExt;

pub use self::manifests::{revisions, wanted};
use self::readiness::Readiness;
use self::revision::{Content, MAX_MESSAGE_BYTES};
pub use self::rollout::history;
use self::targets::{Targets, targets};
use super::access::{Access, possible_targets};
use super::previous_owner;
use crate::{
    CacheScope, Connected, Context, DesiredState, DynKind, IndexKeys, Kind, NameCheck, PlanResult,
    Registration, Report, ResourcePolicy, Wants, erase,
};

pub(crate) fn registrations() -> Vec<Registration> {
    vec![Registration::of(|bundle, _| Bundle::new(bundle))]
}

/// `bundle` as it would be if `content` were stored as the revision that it wants, for a preview.
pub fn with_content(bundle: api::Bundle, content: Content) -> Box<dyn DynKind> {
    erase(Bundle { unstored: Some(content), ..Bundle::new(bundle) })
}

struct Bundle {
    bundle: api::Bundle,
    access: Access,
    readiness: Arc<Readiness>,
    /// In a preview: the wanted revision, which is not stored yet.
    unstored: Option<Content>,
}

/// What the report needs to know of the wanted revision.
#[derive(Default)]
struct Reading {
    left_out: Vec<Ref>,
    chart_crds: Vec<String>,
}

impl Bundle {
    fn new(bundle: api::Bundle) -> Self {
        let access = Access {
            home: bundle.namespace().unwrap_or_default(),
            account: bundle.spec.service_account_name.clone(),
            kubeconfig: bundle.spec.kubeconfig_secret_ref.clone(),
            exec: ExecPlugins::Refused,
        };
        let readiness = Arc::new(Readiness::of(&bundle.spec.readiness));
        Self { bundle, access, readiness, unstored: None }
    }

    fn target(&self, cluster: &ReadOnlyCluster, context: &dyn Context) -> KubeTarget<Owner> {
        self.access.target(cluster, context).judging_by(self.readiness.clone())
    }
}

#[async_trait]
impl Kind for Bundle {
    type Connection = ReadOnlyCluster;
    type Reading = Reading;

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
        Ok(Some((Arc::new(self.target(&cluster, context)), cluster)))
    }

    async fn desired(
        &self,
        cluster: &ReadOnlyCluster,
        context: &dyn Context,
    ) -> Result<(DesiredState, Reading), Failure> {
        context.check_dependencies(&self.index_keys().needs)?;
        let goal = rollout::goal(&self.bundle);
        let content = match &self.unstored {
            Some(content) if goal.instead_of.is_none() => content.clone(),
            _ => manifests::to_plan(&self.bundle, goal.revision, context).await?,
        };
        let history = history(&self.bundle, &content.origin);
        history.check_format()?;
        let chart_crds = content.origin.chart().map(|it| it.crds.clone()).unwrap_or_default();
        let provenance = provenance(&content, goal.revision, context).await?;
        let targets = targets(&self.bundle, content, cluster).await?;
        let spared = targets.spared().collect();
        let Targets { mut desired, hooks, prerequisites, left_out } = targets;
        let planned_with = self.target(cluster, context).expecting(prerequisites);
        // Two releases of one chart share the CRDs of its `crds/` folder, which then stay with the first.
        let is_anothers = context.held_by_another();
        desired.retain(|Desired { at, .. }| {
            !is_among(&chart_crds, at) || !planned_with.claims(at, None).iter().any(&*is_anothers)
        });
        // The inventory has a hook if an earlier revision or release kept it in sync.
        let ordinary: TargetSet = desired.iter().map(|it| &it.at).collect();
        let kept =
            hooks.iter().map(|hook| hook.desired.at.clone()).filter(|at| !ordinary.contains(at));
        let desired = DesiredState {
            kept: kept.collect(),
            targets: desired,
            spared,
            planned_with: Some(Arc::new(planned_with)),
            rollout: Some(rollout::request(&self.bundle, goal, history, provenance, hooks)),
            // One rollout causes many reconciles, and in each most targets have not changed.
            cache: CacheScope::ReadsAndDryRuns,
            ..DesiredState::default()
        };
        Ok((desired, Reading { left_out, chart_crds }))
    }

    /// The hooks are those of what was last rolled out. The spec may want more than has been approved.
    async fn desired_in_deletion(
        &self,
        cluster: &ReadOnlyCluster,
        context: &dyn Context,
    ) -> Result<DesiredState, Failure> {
        let Some(goal) = rollout::with_delete_hooks(&self.bundle).cloned() else {
            return Ok(DesiredState::default());
        };
        // Nothing can be created in a terminating namespace, and the revision may have gone from it already.
        if context.is_namespace_terminating().await? {
            return Ok(DesiredState::default());
        }
        if goal.revision.is_none() && goal.digest != rollout::inline_digest(&self.bundle) {
            return Err(Failure::invalid(
                "the manifests that were rolled out have hooks for a deletion, and are no longer in the spec",
            ));
        }
        let content = manifests::to_plan(&self.bundle, goal.revision, context).await?;
        let history = history(&self.bundle, &content.origin);
        history.check_format()?;
        let provenance = provenance(&content, goal.revision, context).await?;
        let Targets { hooks, prerequisites, .. } = targets(&self.bundle, content, cluster).await?;
        Ok(DesiredState {
            planned_with: Some(Arc::new(self.target(cluster, context).expecting(prerequisites))),
            rollout: Some(rollout::request(&self.bundle, goal, history, provenance, hooks)),
            ..DesiredState::default()
        })
    }

    /// After a rollout that has stopped halfway, these are the manifests that both its revisions agree on.
    async fn running(
        &self,
        cluster: &ReadOnlyCluster,
        context: &dyn Context,
    ) -> Result<Vec<Desired>, Failure> {
        let mut agreed = None::<Vec<Desired>>;
        for number in rollout::running_revisions(&self.bundle, rollout::goal(&self.bundle).revision)
        {
            let content = manifests::to_plan(&self.bundle, Some(number), context).await?;
            let mut desired = targets(&self.bundle, content, cluster).await?.desired;
            if let Some(earlier) = &agreed {
                let earlier: HashMap<_, _> =
                    earlier.iter().map(|it| (&it.at, it.doc.expose())).collect();
                desired.retain(|it| earlier.get(&it.at) == Some(&it.doc.expose()));
            }
            agreed = Some(desired);
        }
        Ok(agreed.unwrap_or_default())
    }

    fn has_delete_hooks(&self) -> bool {
        rollout::with_delete_hooks(&self.bundle).is_some()
    }

    fn retains(&self, at: &Ref) -> bool {
        self.bundle.status.as_ref().is_some_and(|status| is_among(&status.chart_crds, at))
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
        Reading { left_out, chart_crds }: Reading,
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        let last = self.bundle.status.as_ref();
        let work = source::order(&self.bundle, context).await.into_iter().collect();
        let Some(rest) = result.rest else {
            return Report { work, ..Report::default() }.with_status(&progress::unknown(last));
        };
        let remark = left_out.first().map(|first| {
            format!(
                "Left out: {} resources that are tests or are marked to be skipped, such as {first}",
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
            .chain(health::of_last_rollout(rest))
            .collect();
        let report = Report {
            recheck: health::recheck(rest),
            health: health::of(rest, cluster).await,
            remark,
            conditions,
            work,
            ..Report::default()
        };
        report.with_status(&progress::status(rest, chart_crds, last))
    }
}

async fn provenance(
    content: &Content,
    revision: Option<i64>,
    context: &dyn Context,
) -> Result<Provenance, Failure> {
    let is_vouched = content.pushed_by.is_some() && NameCheck::Pusher.is_installed(context).await?;
    // Whoever may write the revision's Secret chooses these texts, and they go into the status.
    let short = |text: &String| truncate(text, MAX_MESSAGE_BYTES);
    Ok(Provenance {
        revision,
        origin: content.origin.describe(content.source.as_deref()).as_ref().map(short),
        pushed_by: content.pushed_by.as_ref().filter(|_| is_vouched).map(short),
        push_message: content.message.as_ref().map(short),
    })
}

fn is_among(crds: &[String], at: &Ref) -> bool {
    kubernetes::is_crd(at) && crds.contains(&at.name)
}
