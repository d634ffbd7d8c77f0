//! `Object` and `ClusterObject`: one Kubernetes resource, here or in another cluster.

mod cel;
pub mod manifest;
mod outputs;
pub mod values_from;

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::object::{self as api, ObjectSpec};
use chary_cluster::{Cluster, ExecPlugins, KubeTarget, Propagation, ReadOnlyCluster};
use chary_plan::kubernetes::{self, PreviousOwner, kstatus};
use chary_plan::{Desired, Failure, Health, Live, Ref, Target, json};
use kube::ResourceExt;

use self::values_from::Values;
use super::access::{Access, possible_targets};
use super::{dependencies, previous_owner};
use crate::reconcile::{
    DesiredState, IndexKeys, Inputs, Kind, Observed, Recall, Registration, Report, ResourcePolicy,
    Wants,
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

pub fn policy(spec: &ObjectSpec) -> ResourcePolicy {
    ResourcePolicy::of(
        &spec.common,
        DeletionPolicy::DeleteIfCreated,
        ResourcePolicy::CLUSTER_INTERVAL,
    )
}

/// What an Object wants of its target in `cluster`, with `valuesFrom` read in `local`. For the command line.
pub async fn desired_for_plan(
    spec: &ObjectSpec,
    name: &str,
    namespace: &str,
    local: &Cluster,
    cluster: &Cluster,
) -> Result<Desired, Failure> {
    let at = cluster.locate(manifest::target(spec, name), namespace).await?;
    let get = |at| async move { Ok(local.get(&at).await?) };
    let values = Values::read(&spec.values_from, &local.read_only(), namespace, get).await?;
    manifest::assemble(spec, at, &values)
}

struct Object {
    name: String,
    spec: ObjectSpec,
    access: Access,
    /// Set by `connect`.
    cluster: Option<ReadOnlyCluster>,
}

impl Object {
    fn new(name: String, home: String, spec: ObjectSpec, exec: ExecPlugins) -> Self {
        let (account, kubeconfig) =
            (spec.service_account_name.clone(), spec.kubeconfig_secret_ref.clone());
        Self { name, spec, access: Access { home, account, kubeconfig, exec }, cluster: None }
    }

    fn possible_targets(&self) -> [Ref; 2] {
        possible_targets(&manifest::target(&self.spec, &self.name), &self.access.home)
    }

    async fn values(&self, inputs: &Inputs) -> Result<Values<'_>, Failure> {
        // With a kubeconfig, nothing else needs the account to exist.
        if self.spec.values_from.is_empty() {
            return Ok(Values::default());
        }
        let account = &self.access.as_account(inputs).await?;
        let get = |at| async move { inputs.get_from(account, &at).await };
        Values::read(&self.spec.values_from, account, &self.access.home, get).await
    }

    async fn health(&self, live: &Live, inputs: &Inputs) -> Health {
        let health = match &self.spec.readiness {
            Some(readiness) => {
                inputs.keep(cel::Compiled::default).check(&readiness.cel, &live.whole).await
            }
            None => kstatus::health(live.whole.expose()),
        };
        match (health, &self.cluster) {
            (Err(unhealthy), Some(cluster)) => {
                Err(cluster.with_stuck_cause(live.whole.expose(), unhealthy).await)
            }
            (health, _) => health,
        }
    }
}

#[async_trait]
impl Kind for Object {
    fn policy(&self) -> ResourcePolicy {
        policy(&self.spec)
    }

    fn index_keys(&self) -> IndexKeys {
        IndexKeys {
            keys: self.possible_targets().iter().map(KubeTarget::claim_key).collect(),
            wants: Wants::ItsKeys,
            needs: dependencies::needs(&self.spec.depends_on, &self.access.home),
            ..self.access.index_keys()
        }
    }

    async fn connect(&mut self, inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        let cluster = self.cluster.insert(self.access.connect(inputs).await?);
        let propagation = match self.spec.propagation_policy {
            api::Propagation::Background => Propagation::Background,
            api::Propagation::Foreground => Propagation::Foreground,
            api::Propagation::Orphan => Propagation::Orphan,
        };
        Ok(Some(Arc::new(self.access.target(cluster, inputs).deleting_with(propagation))))
    }

    async fn desired(&mut self, inputs: &Inputs) -> Result<DesiredState, Failure> {
        dependencies::check(&self.index_keys().needs, inputs)?;
        let values = self.values(inputs).await?;
        let cluster = self.cluster.as_ref().unwrap_or(inputs.cluster());
        let at =
            cluster.locate(manifest::target(&self.spec, &self.name), &self.access.home).await?;
        let desired = manifest::assemble(&self.spec, at, &values)?;
        // The filled values can be many times their sources.
        inputs.reserve(desired.doc.size().saturating_sub(json::size(&self.spec.manifest.0))).await;
        Ok(DesiredState { recall: Recall::DryRuns, ..desired.into() })
    }

    fn acts_as_account(&self) -> bool {
        true
    }

    async fn named_targets(&self, _: &Inputs) -> Result<Vec<Ref>, Failure> {
        Ok(self.possible_targets().into())
    }

    async fn report(&mut self, observed: &Observed, inputs: &Inputs) -> Report {
        let mut report =
            Report { outputs: self.spec.outputs.is_none().then(Vec::new), ..Report::default() };
        let Some(live) = observed.targets.first().and_then(|target| target.live.as_ref()) else {
            let changes = observed.rest.iter().flat_map(|rest| &rest.changes);
            let ended =
                changes.into_iter().find_map(|it| Some((it.at(), it.settled.clone()?.health)));
            report.health =
                ended.map_or(Ok(()), |(at, result)| result.map_err(|it| it.context(at)));
            return report;
        };
        let at = kubernetes::identity(live.whole.expose());
        report.health = self
            .health(live, inputs)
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
        report
    }
}
