//! How a typed kind plugs into the untyped engine.

use std::any::TypeId;

use async_trait::async_trait;
use chary_api::common::{Common, DeletionPolicy};
use chary_plan::Failure;
use kube::core::{ApiResource, NamespaceResourceScope};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Inputs, Kind, Policy, Report, Seen, Stored};
use crate::Settings;

type Open = dyn Fn(&Stored, &Settings) -> Result<Box<dyn Kind>, Failure> + Send + Sync;

pub struct Registration {
    pub(super) api: ApiResource,
    pub(super) namespaced: bool,
    open: Box<Open>,
}

impl Registration {
    /// `open` turns a resource into its [`Kind`], anew for each pass.
    pub fn of<R, K>(open: impl Fn(R, &Settings) -> K + Send + Sync + 'static) -> Self
    where
        R: kube::Resource<DynamicType = (), Scope: 'static> + DeserializeOwned,
        K: Kind + 'static,
    {
        Self {
            api: ApiResource::erase::<R>(&()),
            namespaced: TypeId::of::<R::Scope>() == TypeId::of::<NamespaceResourceScope>(),
            open: Box::new(move |stored, settings| Ok(Box::new(open(stored.parse()?, settings)))),
        }
    }

    pub(super) fn open(&self, stored: &Stored, settings: &Settings) -> Box<dyn Kind> {
        #[derive(Default, Deserialize)]
        struct CommonPart {
            spec: Common,
        }
        (self.open)(stored, settings).unwrap_or_else(|failure| {
            Box::new(Unreadable {
                failure,
                common: stored.parse::<CommonPart>().unwrap_or_default().spec,
            })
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
    fn policy(&self) -> Policy {
        Policy::of(&self.common, DeletionPolicy::Delete, Policy::CLUSTER_INTERVAL)
    }

    async fn connect(
        &mut self,
        _: &Inputs,
    ) -> Result<Option<std::sync::Arc<dyn chary_plan::Target>>, Failure> {
        Err(self.failure.clone())
    }

    async fn report(&mut self, _: &Seen, _: &Inputs) -> Report {
        Report::default()
    }
}
