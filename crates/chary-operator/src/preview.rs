//! The first half of a reconcile, for `chary plan`: a kind's own code, with the user's rights and no write.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chary_cluster::{Cluster, ExecPlugins};
use chary_plan::kubernetes::ASSIGNED;
use chary_plan::{Doc, Failure, Ref};
use jiff::Timestamp;
use serde_json::{Value, json};

pub use crate::reconcile::Preview;
use crate::reconcile::{Intent, Registration};
use crate::runtime::{Metrics, Raw, ResourceId, ResourceKind, Runtime, Source, Stored};
use crate::{Controller, Settings, kinds};

/// An Object's and a Bundle's targets are read under an account of their own, so they are planned apart.
const PREVIEWED: [&str; 6] =
    ["Exposure", "Vault", "Subscription", "SubscriptionPlan", "APIGrant", "APIBinding"];

/// A resource as it is stored, and as the input would leave it. Either may be absent.
pub struct Revisions {
    pub live: Option<Doc>,
    pub next: Option<Doc>,
}

pub struct Previewer {
    runtime: Arc<Runtime>,
    kinds: Vec<Arc<Registration>>,
    input: HashMap<Ref, Revisions>,
}

impl Previewer {
    /// Whether the input's revision of `at` counts. A GatewayConnection's never does: whoever can propose a
    /// change could send the stored credentials to a URL of their own.
    pub fn reads(at: &Ref) -> bool {
        at.group() == chary_api::GROUP && (PREVIEWED.contains(&&*at.kind) || at.kind == "APIExport")
    }

    pub fn new(
        cluster: &Cluster,
        operator_namespace: &str,
        input: HashMap<Ref, Revisions>,
    ) -> Self {
        // The operator's flags are not known here. The domain is in a BackendTLSPolicy's default hostname.
        let settings = Settings {
            namespace: operator_namespace.into(),
            cluster_domain: "cluster.local".into(),
            schema_sync_interval: Duration::ZERO,
            kubeconfig_exec: ExecPlugins::Refused,
            observe_only: false,
            memory_limit: None,
        };
        let kinds = kinds::registrations(&Controller::ALL);
        let runtime = Runtime::idle(cluster.clone(), settings, Metrics::default(), &kinds);
        Self { runtime, kinds, input }
    }

    /// `None` for a resource that has no preview.
    pub async fn preview(&self, at: &Ref) -> Result<Option<Preview>, Failure> {
        let (Some(revisions), Some(kind)) = (self.input.get(at), self.kind(&at.kind)) else {
            return Ok(None);
        };
        let Some(mut resource) = revisions.as_stored().filter(|_| PREVIEWED.contains(&&*at.kind))
        else {
            return Ok(None);
        };
        let mut looked_up = Vec::new();
        // A kind finds other resources in the store, which is filled with what it has asked for.
        loop {
            let stored = stored(&at.kind, &resource)?;
            let intent = kind.intent(&self.runtime, stored.clone()).await;
            let mut missed = self.runtime.store.followed_by(&stored.id);
            missed.retain(|id| !looked_up.contains(id));
            for id in &missed {
                self.look_up(id).await?;
            }
            if !missed.is_empty() {
                looked_up.extend(missed);
                continue;
            }
            match intent? {
                Intent::Defaults(fields) => resource["spec"]
                    .as_object_mut()
                    .ok_or_else(|| unreadable(&at.kind))?
                    .extend(fields),
                Intent::Targets(wanted) => return Ok(Some(wanted.plan().await)),
                Intent::Nothing => return Ok(None),
            }
        }
    }

    async fn look_up(&self, id: &ResourceId) -> Result<(), Failure> {
        let at = id.to_ref();
        let resource = match self.input.get(&at) {
            Some(revisions) => revisions.as_stored(),
            None => self.runtime.cluster.get(&at).await?,
        };
        if let Some(resource) = resource {
            self.runtime.store.put(stored(&at.kind, &resource)?, Source::List);
        }
        Ok(())
    }

    fn kind(&self, name: &str) -> Option<&Arc<Registration>> {
        self.kinds.iter().find(|it| it.resource().kind == name)
    }
}

impl Revisions {
    /// With the next spec, and the status that the operator would find.
    fn as_stored(&self) -> Option<Value> {
        let mut resource = self.live.as_ref().or(self.next.as_ref())?.expose().clone();
        match (&self.live, &self.next) {
            (Some(_), Some(next)) => resource["spec"] = next.expose()["spec"].clone(),
            (None, _) => resource["metadata"]["uid"] = json!(ASSIGNED),
            (_, None) => resource["metadata"]["deletionTimestamp"] = json!(Timestamp::UNIX_EPOCH),
        }
        Some(resource)
    }
}

fn stored(kind: &str, resource: &Value) -> Result<Arc<Stored>, Failure> {
    let raw = serde_json::from_str::<Raw>(&resource.to_string());
    Ok(Stored::new(kind, raw.map_err(|_| unreadable(kind))?).into())
}

fn unreadable(kind: &str) -> Failure {
    Failure::invalid(format!("this {kind} cannot be read"))
}
