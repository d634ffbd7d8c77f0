//! The provider's own part in a sync: it passes on Events that a consumer cannot reach, and offboards one.

use chary_client::{Cluster, Metadata, Resource};
use chary_kinds::Forwarding;
use chary_kinds::sharing::is_copy_metadata;
use chary_plan::{Failure, Ref};
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use kube::ResourceExt;
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::events::{self, Addressee};

const DELETED_AT_ONCE: usize = 16;

/// This cluster, as a provider.
pub(crate) struct Host(Cluster);

/// One grant's running forwardings. Dropping it ends them.
#[derive(Default)]
pub(crate) struct Forwarders(Mutex<Vec<(Forwarding, AbortOnDropHandle<()>)>>);

impl Forwarders {
    pub fn keep_to(&self, host: &Host, wanted: Vec<Forwarding>) {
        let mut running = self.0.lock();
        running.retain(|(it, _)| wanted.contains(it));
        for forwarding in wanted {
            if !running.iter().any(|(it, _)| *it == forwarding) {
                running.push((forwarding.clone(), host.forward(forwarding)));
            }
        }
    }
}

impl Host {
    pub fn new(cluster: Cluster) -> Self {
        Self(cluster)
    }

    fn forward(&self, forwarding: Forwarding) -> AbortOnDropHandle<()> {
        let (cluster, Forwarding { resource, copies, to }) = (self.0.clone(), forwarding);
        let notices = events::watch(&cluster, "default", &resource, None)
            .filter(move |notice| future::ready(copies.contains(&notice.about)))
            .map(|notice| (notice.about.clone(), notice))
            .boxed();
        AbortOnDropHandle::new(tokio::spawn(async move {
            events::relay(notices, &cluster, |name, notice| {
                let at = Ref::new(&resource.api_version, &resource.kind, Some(&to), name);
                Addressee::Known(at, notice.uid.clone())
            })
            .await;
        }))
    }

    /// The copies of a kind for which `is_wanted` holds, each with its uid. What the provider made itself is no copy.
    pub async fn copies(
        &self,
        resource: &Resource,
        is_wanted: impl Fn(&Ref) -> bool,
    ) -> Result<Vec<(Ref, String)>, Failure> {
        let (mut events, mut copies) =
            (self.0.watch::<Metadata>(resource, None, Config::default()), Vec::new());
        loop {
            match events.try_next().await? {
                Some(Event::InitApply(it)) if is_copy_metadata(&it) => {
                    let Resource { api_version, kind, .. } = resource;
                    let at = Ref::new(api_version, kind, it.namespace().as_deref(), &it.name_any());
                    copies.extend(is_wanted(&at).then(|| (at, it.uid().unwrap_or_default())));
                }
                Some(Event::InitDone) | None => return Ok(copies),
                Some(_) => {}
            }
        }
    }

    /// Deletes the objects that have these uids. Returns one that is still there, if any is.
    pub async fn remove(&self, objects: &[(Ref, String)]) -> Result<Option<Ref>, Failure> {
        let removals: Vec<_> =
            objects.iter().map(|(at, uid)| self.remove_one(at, uid).boxed()).collect();
        let left: Vec<_> = stream::iter(removals).buffered(DELETED_AT_ONCE).try_collect().await?;
        Ok(left.into_iter().flatten().next())
    }

    async fn remove_one(&self, at: &Ref, uid: &str) -> Result<Option<Ref>, Failure> {
        let find = async || {
            let found = self.0.get(at).await?;
            Ok::<_, Failure>(found.filter(|it| it["metadata"]["uid"] == uid))
        };
        let mut found = find().await?;
        if let Some(object) =
            found.as_ref().filter(|it| !chary_plan::kubernetes::is_terminating(it))
        {
            self.0.delete(object).await?;
            tracing::info!(resource = %at, "deleted what a consumer had left");
            found = find().await?;
        }
        Ok(found.map(|_| at.clone()))
    }
}
