//! `Vault`: a secret store of a Kong gateway.

mod admin_api;
mod kong_vault;
mod programmed;

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::vault::{Vault, VaultStatus};
use chary_gateway::kong::{self, Vaults};
use chary_plan::Failure;
use serde_json::Value;

use self::kong_vault::InClass;
use super::connection;
use crate::{
    Connected, Context, DesiredState, IndexKeys, Kind, PlanResult, Registration, Report,
    ResourcePolicy, TargetState,
};

pub(crate) fn registrations() -> Vec<Registration> {
    vec![Registration::of(|vault, _| VaultKind { vault })]
}

struct VaultKind {
    vault: Vault,
}

/// How the vault gets into Kong.
enum Way {
    AdminApi(Arc<kong::Gateway>),
    IngressController(InClass),
}

#[async_trait]
impl Kind for VaultKind {
    type Connection = Way;
    type Reading = Option<Value>;

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(
            &self.vault.spec.common,
            DeletionPolicy::DeleteIfCreated,
            ResourcePolicy::GATEWAY_INTERVAL,
        )
    }

    fn index_keys(&self) -> IndexKeys {
        let keys = vec![kong::prefix_claim("", self.vault.prefix()).key];
        IndexKeys { keys, ..connection::index_keys(&self.vault.spec.connection_ref.name) }
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<Way>, Failure> {
        let name = &self.vault.spec.connection_ref.name;
        if let Some(class) = InClass::of(name, &connection::spec(context, name).await?)? {
            return Ok(Some((Arc::new(context.derived_target()), Way::IngressController(class))));
        }
        let view = connection::kong(context, name).await?;
        let way = Way::AdminApi(view.gateway.clone());
        Ok(Some((Arc::new(Vaults::new(view, &context.id().name)), way)))
    }

    async fn desired(
        &self,
        way: &Way,
        context: &dyn Context,
    ) -> Result<(DesiredState, Option<Value>), Failure> {
        match way {
            Way::IngressController(class) => class.desired(&self.vault, context).await,
            Way::AdminApi(_) => Ok((admin_api::desired(&self.vault, context).await?, None)),
        }
    }

    async fn desired_in_deletion(
        &self,
        way: &Way,
        context: &dyn Context,
    ) -> Result<DesiredState, Failure> {
        match way {
            Way::IngressController(class) => class.desired_in_deletion(context).await,
            Way::AdminApi(_) => Ok(DesiredState::default()),
        }
    }

    async fn report(
        &self,
        way: Option<&Way>,
        kong_vault: Option<Value>,
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        let target = result
            .targets
            .first()
            .filter(|target| !matches!(target.state, TargetState::Unhealthy(_)));
        let held = match target {
            Some(target) if target.is_reported => {
                target.live.as_ref().map(|live| (target.at.clone(), live.id.clone()))
            }
            Some(_) => None,
            // A failed read does not prove that the vault is gone, so the status keeps the id from the inventory.
            None => context.inventory().iter().find_map(|it| Some((it.at.clone(), it.id.clone()?))),
        };
        let (at, id) = held.unzip();
        let mut status = VaultStatus {
            programmed: self.vault.status.as_ref().and_then(|it| it.programmed.clone()),
            id,
            kong_vault: at.filter(|at| at.kind == "KongVault").map(|at| at.name),
            prefix: Some(self.vault.prefix().into()),
            ..VaultStatus::default()
        };
        let report = match way {
            Some(Way::IngressController(class)) => {
                class.report(&self.vault, kong_vault, &mut status.programmed, result, context).await
            }
            // All Vaults of a connection reconcile when their shared list expires, so that they share the next list
            // too. After a failure, the operator's backoff decides instead.
            Some(Way::AdminApi(gateway)) => {
                let recheck = target.map(|_| gateway.list_expires_in(context.base().interval));
                Report { recheck, ..Report::default() }
            }
            None => Report::default(),
        };
        report.with_status(&status)
    }
}
