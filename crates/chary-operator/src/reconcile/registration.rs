//! How a typed kind plugs into the untyped runtime.

use std::any::TypeId;
use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::{Common, DeletionPolicy};
use chary_cluster::Resource;
use chary_plan::{Failure, Target};
use kube::core::NamespaceResourceScope;
use serde::de::DeserializeOwned;

use super::{IndexKeys, Inputs, Kind, Observed, Reconciler, Report, ResourcePolicy};
use crate::runtime::{Reconcile, ResourceKind, Settings, Stored};

type Open = dyn Fn(&Stored, &Settings) -> Result<Box<dyn Kind>, Failure> + Send + Sync;

pub struct Registration {
    resource: Resource,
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
            open: Box::new(move |stored, settings| Ok(Box::new(open(stored.parse()?, settings)))),
        }
    }

    pub(super) fn open(&self, stored: &Stored, settings: &Settings) -> Box<dyn Kind> {
        (self.open)(stored, settings)
            .unwrap_or_else(|failure| Box::new(Unreadable { failure, common: stored.common() }))
    }
}

impl ResourceKind for Registration {
    fn resource(&self) -> &Resource {
        &self.resource
    }

    fn index_keys(&self, stored: &Stored, settings: &Settings) -> IndexKeys {
        self.open(stored, settings).index_keys()
    }

    fn reconciler(self: Arc<Self>) -> Box<dyn Reconcile> {
        Box::new(Reconciler {
            registration: self,
            watches: Default::default(),
            drift: Default::default(),
            next_full_look: None,
        })
    }
}

/// Stands in for a resource that does not parse, so that it gets a status and can still be deleted.
struct Unreadable {
    failure: Failure,
    common: Common,
}

#[async_trait]
impl Kind for Unreadable {
    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(&self.common, DeletionPolicy::Delete, ResourcePolicy::CLUSTER_INTERVAL)
    }

    async fn connect(&mut self, _: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        Err(self.failure.clone())
    }

    async fn report(&mut self, _: &Observed, _: &Inputs) -> Report {
        Report::default()
    }
}
