//! How callers that know no kind by name get at one.

use std::any::TypeId;

use async_trait::async_trait;
use chary_api::common::{Common, DeletionPolicy};
use chary_client::Resource;
use chary_plan::Failure;
use kube::core::NamespaceResourceScope;
use serde::de::DeserializeOwned;

use super::{Connected, Context, DynKind, Kind, PlanResult, Report, ResourcePolicy, erase};
use crate::{Settings, Stored};

type Open = dyn Fn(&Stored, &Settings) -> Result<Box<dyn DynKind>, Failure> + Send + Sync;

/// A kind's API resource, and the way from a stored resource to its [`Kind`].
pub struct Registration {
    pub resource: Resource,
    open: Box<Open>,
}

impl Registration {
    /// `open` turns a resource into its [`Kind`], anew for each reconcile.
    pub fn of<R, K>(open: impl Fn(R, &Settings) -> K + Send + Sync + 'static) -> Self
    where
        R: kube::Resource<DynamicType = (), Scope: 'static> + DeserializeOwned,
        K: Kind + 'static,
    {
        Self {
            resource: Resource {
                api_version: R::api_version(&()).into(),
                kind: R::kind(&()).into(),
                plural: R::plural(&()).into(),
                namespaced: TypeId::of::<R::Scope>() == TypeId::of::<NamespaceResourceScope>(),
            },
            open: Box::new(move |stored, settings| Ok(erase(open(stored.parse()?, settings)))),
        }
    }

    pub fn open(&self, stored: &Stored, settings: &Settings) -> Box<dyn DynKind> {
        (self.open)(stored, settings)
            .unwrap_or_else(|failure| erase(Unreadable { failure, common: stored.common() }))
    }
}

/// Stands in for a resource that does not parse, so that it gets a status and can still be deleted.
struct Unreadable {
    failure: Failure,
    common: Common,
}

#[async_trait]
impl Kind for Unreadable {
    type Connection = ();
    type Reading = ();

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(&self.common, DeletionPolicy::Delete, ResourcePolicy::CLUSTER_INTERVAL)
    }

    async fn connect(&self, _: &dyn Context) -> Result<Connected<()>, Failure> {
        Err(self.failure.clone())
    }

    async fn report(&self, _: Option<&()>, _: (), _: &PlanResult, _: &dyn Context) -> Report {
        Report::default()
    }
}
