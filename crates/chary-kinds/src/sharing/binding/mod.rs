//! An APIBinding: the provider's schemas as CRDs here, and the order to sync their objects.

mod offered;
mod report;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::sharing::{
    APIBinding, APIBindingSpec, APIBindingStatus, BoundSchemaSpec, Direction,
};
use chary_plan::{Failure, InventoryState, PruneRule, Reason, Ref, kubernetes};
use kube::ResourceExt;
use serde_json::Value;

use self::offered::AcceptedOffer;
use super::agreement::Agreement;
use super::credential::Credential;
use super::layout::short_name;
use super::{crd_ref, install, roles};
use crate::{
    Connected, Context, DesiredState, IndexKeys, Kind, ObjectRelease, PlanResult, Report,
    ResourcePolicy,
};

/// How long unbinding waits for a provider, which it does not need.
const PROVIDER_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct BindingKind {
    name: String,
    uid: String,
    spec: APIBindingSpec,
    /// The binding's status from its last reconcile.
    status: APIBindingStatus,
    is_terminating: bool,
}

#[async_trait]
impl Kind for BindingKind {
    /// A deletion needs no provider, so a credential that cannot be read fails only `desired`.
    type Connection = Result<Credential, Failure>;
    type Reading = Option<Arc<AcceptedOffer>>;

    fn policy(&self) -> ResourcePolicy {
        let policy = ResourcePolicy::of(
            &self.spec.common,
            DeletionPolicy::Retain,
            ResourcePolicy::CLUSTER_INTERVAL,
        );
        // The spec's deletion policy is meant for CRDs, which are never pruned. The aggregated roles must be deleted
        // once the spec no longer asks for them.
        let has_roles =
            || self.status.common.inventory().iter().any(|it| it.at.kind == roles::KIND);
        if !self.is_terminating && !self.spec.aggregate_roles && has_roles() {
            return ResourcePolicy { deletion: DeletionPolicy::Delete, ..policy };
        }
        policy
    }

    fn index_keys(&self) -> IndexKeys {
        let secret = &self.spec.kubeconfig_secret_ref;
        IndexKeys {
            connection_key: format!("Secret {}/{}", secret.namespace, secret.name),
            ..IndexKeys::default()
        }
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<Self::Connection>, Failure> {
        let credential =
            Credential::read(context, &self.name, &self.spec.kubeconfig_secret_ref).await;
        // Only a deletion can take a CRD, and with it users' objects, which may own volumes through any kind.
        let target = if context.base().stored.is_deleting() {
            context.target_in(context.cluster())
        } else {
            context.derived_target()
        };
        Ok(Some((Arc::new(target), credential)))
    }

    async fn desired(
        &self,
        credential: &Self::Connection,
        context: &dyn Context,
    ) -> Result<(DesiredState, Self::Reading), Failure> {
        let (desired, accepted) =
            self.read_offer(credential.as_ref().map_err(Failure::clone)?, context).await?;
        Ok((desired, Some(accepted.into())))
    }

    fn prune_rule(&self) -> PruneRule {
        PruneRule::AndStoredObjects
    }

    async fn report(
        &self,
        credential: Option<&Self::Connection>,
        accepted: Self::Reading,
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        self.report_on(credential.and_then(|it| it.as_ref().ok()), accepted, result, context).await
    }

    async fn before_deletion(&self, context: &dyn Context) -> Option<ObjectRelease> {
        let mut kinds = Vec::new();
        for at in recorded_crds(context) {
            let kind = context.get(&at).await.map(|found| {
                let crd = found.filter(|crd| install::established(crd).is_ok())?;
                Some((at.name.clone(), install::bound_api(&crd, None, None)?.resource))
            });
            kinds.extend(kind.transpose());
        }
        let silent = |_| Err(Failure::new(Reason::Unreachable, "the provider does not answer"));
        let sent = tokio::time::timeout(PROVIDER_PATIENCE, self.withdrawal(context))
            .await
            .unwrap_or_else(silent)
            .transpose();
        Some(ObjectRelease { binding: short_name(&self.name), kinds, sent })
    }
}

impl BindingKind {
    pub fn new(binding: APIBinding) -> Self {
        Self {
            name: binding.name_any(),
            uid: binding.uid().unwrap_or_default(),
            is_terminating: binding.metadata.deletion_timestamp.is_some(),
            spec: binding.spec,
            status: binding.status.unwrap_or_default(),
        }
    }

    /// The directions in which related Secrets and ConfigMaps may travel. Sending to the provider is always among them,
    /// because each such object opts in with a label.
    fn directions(&self) -> &'static [Direction] {
        if self.spec.accept_related { &[Direction::Up, Direction::Down] } else { &[Direction::Up] }
    }

    fn agreement(&self, name: &str, offered: &BoundSchemaSpec, crd: Option<&Value>) -> Agreement {
        let recorded = self.status.related.get(name).map(Vec::as_slice);
        Agreement::new(offered, crd, recorded, self.directions())
    }
}

fn recorded_crds(context: &dyn Context) -> impl Iterator<Item = Ref> + use<> {
    let all: Vec<_> = context.inventory().iter().map(|record| record.at.clone()).collect();
    all.into_iter().filter(kubernetes::is_crd)
}

/// Whether the CRD was the binding's before this reconcile.
fn is_held(crd: &str, context: &dyn Context) -> bool {
    context.inventory().get(&crd_ref(crd)).is_some_and(|it| it.state != InventoryState::Creating)
}
