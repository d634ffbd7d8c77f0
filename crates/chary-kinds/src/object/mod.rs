//! `Object` and `ClusterObject`: one Kubernetes resource, here or in another cluster.

pub mod manifest;
mod outputs;
mod status_values;
pub mod values_from;

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::object::{self as api, ObjectSpec, ObjectStatus};
use chary_client::memory::{self, Item};
use chary_client::{ExecPlugins, Propagation};
use chary_cluster::{ReadOnlyCluster, claim_key};
use chary_plan::kubernetes::{self, PreviousOwner};
use chary_plan::{ChangeSet, Failure, Health, Live, Ref};
use kube::ResourceExt;

use self::values_from::Values;
use super::access::{Access, possible_targets};
use super::{cel, previous_owner};
use crate::{
    CacheScope, Connected, Context, DesiredState, IndexKeys, Kind, PlanResult, Registration,
    Report, ResourcePolicy, Wants,
};

pub(crate) fn registrations() -> Vec<Registration> {
    vec![
        Registration::of(|object: api::Object, _| {
            Object::new(
                object.name_any(),
                object.namespace().unwrap_or_default(),
                object.spec,
                ExecPlugins::Refused,
            )
        }),
        Registration::of(|object: api::ClusterObject, settings| {
            let home =
                object.spec.home_namespace.clone().unwrap_or_else(|| settings.namespace.clone());
            Object::new(object.name_any(), home, object.spec.object, settings.kubeconfig_exec)
        }),
    ]
}

/// What the operator would refuse in `spec`, whatever is in the cluster.
pub fn refusals(spec: &ObjectSpec) -> Vec<Failure> {
    let sources = spec.values_from.iter().enumerate();
    let sources = sources
        .map(|(index, entry)| (format!("spec.valuesFrom[{index}]"), values_from::check(entry)));
    let readiness =
        spec.readiness.iter().map(|it| ("spec.readiness.cel".into(), cel::check_syntax(&it.cel)));
    sources
        .chain(readiness)
        .filter_map(|(field, checked)| Some(checked.err()?.context(field)))
        .collect()
}

struct Object {
    name: String,
    spec: ObjectSpec,
    access: Access,
}

impl Object {
    fn new(name: String, home: String, spec: ObjectSpec, exec: ExecPlugins) -> Self {
        let (account, kubeconfig) =
            (spec.service_account_name.clone(), spec.kubeconfig_secret_ref.clone());
        Self { name, spec, access: Access { home, account, kubeconfig, exec } }
    }

    fn possible_targets(&self) -> [Ref; 2] {
        possible_targets(&manifest::target(&self.spec, &self.name), &self.access.home)
    }

    async fn values(&self, context: &dyn Context) -> Result<Values<'_>, Failure> {
        // With a kubeconfig, nothing else needs the account to exist.
        if self.spec.values_from.is_empty() {
            return Ok(Values::default());
        }
        let account = &context.as_account(&self.access.home, &self.access.account).await?;
        Values::read(&self.spec.values_from, account, &self.access.home, context).await
    }

    async fn health(
        &self,
        live: &Live,
        cluster: Option<&ReadOnlyCluster>,
        context: &dyn Context,
    ) -> Health {
        let health = match &self.spec.readiness {
            Some(readiness) => {
                let health =
                    context.keep(cel::Compiled::default).check(&readiness.cel, &live.whole).await;
                health.map_err(|it| it.context("spec.readiness.cel"))
            }
            None => live.health(),
        };
        match (health, cluster) {
            (Err(unhealthy), Some(cluster)) => {
                Err(cluster.with_stuck_cause(live.whole.expose(), unhealthy).await)
            }
            (health, _) => health,
        }
    }
}

#[async_trait]
impl Kind for Object {
    type Connection = ReadOnlyCluster;
    type Reading = ();

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(
            &self.spec.common,
            DeletionPolicy::DeleteIfCreated,
            ResourcePolicy::CLUSTER_INTERVAL,
        )
    }

    fn index_keys(&self) -> IndexKeys {
        IndexKeys {
            keys: self.possible_targets().iter().map(claim_key).collect(),
            wants: Wants::ItsKeys,
            needs: self.access.dependencies(&self.spec.depends_on),
            ..self.access.index_keys()
        }
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<ReadOnlyCluster>, Failure> {
        let cluster = self.access.connect(context).await?;
        let propagation = match self.spec.propagation_policy {
            api::Propagation::Background => Propagation::Background,
            api::Propagation::Foreground => Propagation::Foreground,
            api::Propagation::Orphan => Propagation::Orphan,
        };
        Ok(Some((
            Arc::new(self.access.target(&cluster, context).deleting_with(propagation)),
            cluster,
        )))
    }

    async fn desired(
        &self,
        cluster: &ReadOnlyCluster,
        context: &dyn Context,
    ) -> Result<(DesiredState, ()), Failure> {
        context.check_dependencies(&self.index_keys().needs)?;
        let values = self.values(context).await?;
        let at =
            cluster.locate(manifest::target(&self.spec, &self.name), &self.access.home).await?;
        let desired = manifest::assemble(&self.spec, at, &values)?;
        // Memory is reserved again, because the filled manifest can be many times the size of its sources.
        if !self.spec.values_from.is_empty() {
            memory::hold_manifests(Item::Named("manifest".into()), desired.doc.size()).await;
        }
        Ok((DesiredState { cache: CacheScope::DryRuns, ..desired.into() }, ()))
    }

    fn acts_as_account(&self) -> bool {
        true
    }

    async fn named_targets(&self, _: &dyn Context) -> Result<Vec<Ref>, Failure> {
        Ok(self.possible_targets().into())
    }

    async fn report(
        &self,
        cluster: Option<&ReadOnlyCluster>,
        _: (),
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        let mut report =
            Report { outputs: self.spec.outputs.is_none().then(Vec::new), ..Report::default() };
        let Some(live) = result.targets.first().and_then(|target| target.live.as_ref()) else {
            let changes = result.rest.iter().flat_map(|rest| &rest.changes);
            let ended =
                changes.into_iter().find_map(|it| Some((it.at(), it.settled()?.health.clone())));
            report.health =
                ended.map_or(Ok(()), |(at, result)| result.map_err(|it| it.context(at)));
            // The values stay while the target cannot be read.
            let is_absent = result.rest.is_some_and(ChangeSet::is_known);
            return if is_absent || self.spec.status_values.is_empty() {
                report.with_status(&ObjectStatus::default())
            } else {
                report
            };
        };
        let at = kubernetes::identity(live.whole.expose());
        report.health = self
            .health(live, cluster, context)
            .await
            .map_err(|failure| failure.scrubbed(&live.whole.scrubber()).context(&at));
        let previous = PreviousOwner::of(live.whole.expose());
        report.conditions.extend(previous.first().map(|it| previous_owner::condition(it, &at)));
        match self
            .spec
            .outputs
            .as_ref()
            .map(|outputs| outputs::secret(outputs, &self.access.home, live.whole.expose()))
        {
            Some(Ok(output)) => report.outputs = Some(vec![output]),
            Some(Err(failure)) => report.health = report.health.and(Err(failure)),
            None => {}
        }
        let mut status = ObjectStatus::default();
        if !self.spec.status_values.is_empty() {
            let (values, refusal) = status_values::read(&self.spec.status_values, &live.whole);
            status.values = values;
            report.health = refusal.map_or(report.health, |it| Err(it.into()));
        }
        report.with_status(&status)
    }
}
