//! The operator's [`Context`]: whatever a kind reads is watched, so that a change brings the next reconcile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use chary_api::common::Mode;
use chary_api::status::Status;
use chary_client::memory::{self, Item};
use chary_client::{Cluster, Effect, Reader, WatchSet, WeakMap};
use chary_cluster::ReadOnlyCluster;
use chary_kinds::{
    Context, ContextBase, Login, Purpose, ResourceId, ResourcePolicy, Stored, StoredPolicy, TypeMap,
};
use chary_plan::{Claim, Failure, Fingerprinter, Reason, Ref, Scrubber};
use parking_lot::Mutex;
use serde_json::Value;

use super::dependencies;
use super::read_cache::{CachedRead, ReadCache};
use crate::runtime::{Request, Runtime};

/// All that one reconcile reads through, and what it has read so far.
pub(super) struct OperatorContext {
    base: ContextBase,
    pub runtime: Arc<Runtime>,
    pub key: Fingerprinter,
    /// The spec's policy, with the mode of `--observe-only` if that is set.
    pub policy: ResourcePolicy,
    pub is_forced_to_observe: bool,
    /// Whether the resource came with Chary's finalizer and without a status, as from a backup.
    pub has_lost_status: bool,
    cached_reads: Mutex<Vec<Arc<CachedRead>>>,
    /// The other cluster that holds the resource's targets, with the digest of its kubeconfig.
    target_cluster: Mutex<Option<(String, Cluster)>>,
    awaits_dependency: AtomicBool,
}

/// What must outlive a reconcile, so that its resource is woken by a change and finds its caches again.
#[derive(Default)]
pub(super) struct Retained {
    watches: Option<Arc<WatchSet>>,
    kept: TypeMap,
    _cached_reads: Vec<Arc<CachedRead>>,
    has_lost_status: Option<bool>,
}

/// Keeps a connection to another cluster open between two reconciles.
#[derive(Default)]
struct RemoteInUse(Mutex<Option<Arc<Cluster>>>);

impl Retained {
    pub fn has_news(&self) -> bool {
        self.watches.as_ref().is_some_and(|watches| watches.is_stale())
    }
}

impl OperatorContext {
    pub fn new(request: Request, of_spec: ResourcePolicy, last: &Retained) -> Self {
        let Request { runtime, stored, key, trigger } = request;
        let mode = if runtime.settings().observe_only { Mode::Observe } else { of_spec.mode };
        let watches = Arc::new(WatchSet::new(trigger.hinter()));
        let base = ContextBase {
            key: Some(key.clone()),
            reach: Effect::Real,
            reader: Reader::of_reconcile(watches, last.watches.clone()).into(),
            waker: Arc::new(move || trigger.request()),
            ..ContextBase::new(runtime.environment.clone(), stored, of_spec.interval)
        };
        base.kept_before.take_all(&last.kept);
        // Only the first reconcile can tell: after it, the finalizer may be the operator's own doing.
        let has_lost_status = last.has_lost_status.unwrap_or(base.stored.has_finalizer())
            && base.status.observed_generation < Some(1);
        Self {
            base,
            runtime,
            key,
            policy: ResourcePolicy { mode, ..of_spec },
            is_forced_to_observe: mode != of_spec.mode,
            has_lost_status,
            cached_reads: Mutex::default(),
            target_cluster: Mutex::default(),
            awaits_dependency: AtomicBool::new(false),
        }
    }

    pub fn into_retained(self) -> Retained {
        let watches = Some(self.base.reader.watches().clone());
        Retained {
            watches,
            kept: self.base.kept,
            _cached_reads: self.cached_reads.into_inner(),
            has_lost_status: Some(self.has_lost_status),
        }
    }

    /// The reads that kinds have too.
    pub fn reads(&self) -> &dyn Context {
        self
    }

    /// The resource as this reconcile found it.
    pub fn stored(&self) -> &Arc<Stored> {
        &self.base.stored
    }

    pub fn id(&self) -> &ResourceId {
        &self.base.stored.id
    }

    /// The status from before this reconcile.
    pub fn status(&self) -> &Status {
        &self.base.status
    }

    pub fn scrubber(&self) -> Scrubber {
        self.base.secrets.lock().clone()
    }

    /// False for an observer, which has no finalizer, holds no claim, wishes for nothing and starts no sync.
    pub fn mode_allows_writes(&self) -> bool {
        self.policy.mode != Mode::Observe
    }

    /// Whether neither an edit nor a person has asked for this reconcile.
    pub fn is_routine(&self) -> bool {
        self.status().observed_generation == Some(self.stored().generation)
            && !self.base.is_requested()
    }

    /// Whether the reconcile waits for a dependency, whose change will wake it.
    pub fn awaits_dependency(&self) -> bool {
        self.awaits_dependency.load(Ordering::Relaxed)
    }

    /// All that a dry run's result follows from, besides the manifest and the target.
    pub fn circumstances(&self) -> String {
        let Stored { uid, generation, .. } = &**self.stored();
        let kubeconfig = self.target_cluster.lock().as_ref().map(|(digest, _)| digest.clone());
        format!("{uid} {generation} {:?} {}", self.policy.mode, kubeconfig.unwrap_or_default())
    }

    /// The cluster that the resource's kubeconfig leads to, once it has connected.
    pub fn target_cluster(&self) -> Option<Cluster> {
        self.target_cluster.lock().as_ref().map(|(_, cluster)| cluster.clone())
    }

    /// Drops what the last reconcile kept and this one has not asked for.
    pub fn drop_unkept(&self) {
        self.base.kept_before.clear();
    }

    /// Keeps all that the last reconcile kept, for a reconcile that ended before it could ask.
    pub fn keep_everything(&self) {
        self.base.kept.take_all(&self.base.kept_before);
    }

    /// Resources with equal logins share one connection.
    pub async fn connect(&self, login: &Login) -> Result<Cluster, Failure> {
        let (digest, all) =
            (login.digest(&self.key), self.reads().shared::<WeakMap<String, Cluster>>());
        let shared = match all.get(&digest) {
            Some(known) => known,
            None => {
                let connected = login.connect(&self.runtime.cluster).await?;
                all.get_or_make(digest.clone(), || connected)
            }
        };
        let cluster = Cluster::clone(&shared);
        *self.reads().keep(RemoteInUse::default).0.lock() = Some(shared);
        if let Purpose::Targets(_) = login.purpose {
            *self.target_cluster.lock() = Some((digest, cluster.clone()));
        }
        Ok(cluster)
    }
}

#[async_trait]
impl Context for OperatorContext {
    fn base(&self) -> &ContextBase {
        &self.base
    }

    /// After an edit of the resource, the object is read anew: the two may have been changed together, and the
    /// object's watch may lag.
    async fn get_cached(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        let (cache, watches) = (self.reads().shared::<ReadCache>(), self.base.reader.watches());
        let read = match self.is_routine().then(|| cache.current(at, watches)).flatten() {
            Some(read) => read,
            None => cache.read(&self.runtime, at, watches).await?,
        };
        // Its reader keeps the content, and nothing compares it.
        memory::hold(Item::Read(at.clone()), read.len()).await;
        let object = read.object();
        self.cached_reads.lock().extend(Some(read).filter(|it| it.may_be_kept()));
        Ok(object)
    }

    async fn stored(&self, id: &ResourceId) -> Result<Option<Arc<Stored>>, Failure> {
        Ok(self.runtime.store.get_and_follow(&self.runtime.resolve(id)?, self.id()))
    }

    async fn group(&self, group: &str) -> Result<Vec<Arc<Stored>>, Failure> {
        Ok(self.runtime.store.group_and_follow(group, self.id()))
    }

    async fn approval_policies(&self) -> Result<Vec<Arc<StoredPolicy>>, Failure> {
        self.reads().index().all().await
    }

    fn check_dependencies(&self, dependencies: &[ResourceId]) -> Result<(), Failure> {
        dependencies::check(&self.runtime, self.id(), dependencies).inspect_err(|failure| {
            self.awaits_dependency
                .store(failure.reason == Reason::DependencyNotReady, Ordering::Relaxed);
        })
    }

    /// The API server would let the operator impersonate a ServiceAccount that was deleted, so that is checked here.
    async fn as_account(&self, namespace: &str, name: &str) -> Result<ReadOnlyCluster, Failure> {
        let account = Ref::new("v1", "ServiceAccount", Some(namespace), name);
        if !self.reads().exists(&account).await? {
            let message = format!(
                "{account} does not exist; `chary rbac` prints it, with the roles that it needs"
            );
            return Err(Failure::new(Reason::Forbidden, message));
        }
        Ok((&self.runtime.cluster.as_service_account(namespace, name)).into())
    }

    async fn remote(&self, login: &Login) -> Result<ReadOnlyCluster, Failure> {
        Ok((&self.connect(login).await?).into())
    }

    fn held_by_another(&self) -> Arc<dyn Fn(&Claim) -> bool + Send + Sync> {
        let (runtime, id) = (self.runtime.clone(), self.id().clone());
        Arc::new(move |claim| runtime.holder(claim).is_some_and(|holder| holder != id))
    }
}
