//! What a kind may read during a reconcile. Each read also watches: a change brings the next one.
//!
//! Nothing here hands out a way to write.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_api::common::Mode;
use chary_api::status::Status;
use chary_cluster::{
    Cluster, ExecPlugins, Installation, KubeTarget, ReadOnlyCluster, Reader, Reservation, Waker,
    WatchSet,
};
use chary_plan::{Claim, Failure, Fingerprinter, Inventory, Reason, Ref, Scrubber};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use serde_json::Value;

use super::read_cache::{CachedRead, ReadCache};
use super::remotes::{RemoteInUse, Remotes, Role};
use super::{ResourceId, ResourcePolicy};
use crate::runtime::{Metrics, Request, Runtime, Settings, Stored, Trigger, TypeMap};
use crate::sync;

pub struct Inputs {
    runtime: Arc<Runtime>,
    stored: Arc<Stored>,
    cluster: ReadOnlyCluster,
    status: Status,
    policy: ResourcePolicy,
    fingerprinter: Fingerprinter,
    trigger: Arc<Trigger>,
    reader: Arc<Reader>,
    /// The last reconcile's, for `keep` to take from.
    kept_before: TypeMap,
    kept: TypeMap,
    cached_reads: Mutex<Vec<Arc<CachedRead>>>,
    scrubber: Mutex<Scrubber>,
    /// A digest of the one that it has connected with.
    kubeconfig: Mutex<String>,
    awaits_store: AtomicBool,
}

/// What must outlive a reconcile for its resource to be woken.
#[derive(Default)]
pub(super) struct RetainedWatches {
    watches: Option<Arc<WatchSet>>,
    kept: TypeMap,
    _cached_reads: Vec<Arc<CachedRead>>,
}

impl RetainedWatches {
    pub(super) fn has_news(&self) -> bool {
        self.watches.as_ref().is_some_and(|watches| watches.is_stale())
    }
}

impl Inputs {
    pub(super) fn new(
        request: Request,
        policy: ResourcePolicy,
        memory: Reservation,
        last: &RetainedWatches,
    ) -> Self {
        let (Request { runtime, stored, key, trigger }, kept_before) =
            (request, TypeMap::default());
        kept_before.take_all(&last.kept);
        let watches = Arc::new(WatchSet::new(trigger.hinter()));
        Self {
            cluster: runtime.cluster.read_only(),
            status: stored.status().common,
            reader: Reader::new(watches, last.watches.clone(), memory.into()).into(),
            kept: TypeMap::default(),
            cached_reads: Mutex::default(),
            scrubber: Mutex::default(),
            kubeconfig: Mutex::default(),
            awaits_store: AtomicBool::new(false),
            fingerprinter: key,
            runtime,
            stored,
            policy,
            trigger,
            kept_before,
        }
    }

    pub(super) fn into_watches(self) -> RetainedWatches {
        let (watches, _cached_reads) = (Some(self.watches()), self.cached_reads.into_inner());
        RetainedWatches { watches, kept: self.kept, _cached_reads }
    }

    pub(super) fn watches(&self) -> Arc<WatchSet> {
        self.reader.watches().clone()
    }

    /// All that a prediction follows from, besides the manifest and the target.
    pub(super) fn circumstances(&self) -> String {
        let Stored { uid, generation, .. } = &*self.stored;
        format!("{uid} {generation} {:?} {}", self.policy.mode, self.kubeconfig.lock())
    }

    pub(super) fn awaits_store(&self) -> bool {
        self.awaits_store.load(Ordering::Relaxed)
    }

    /// Says that nothing but a change of a resource that it has read can end its wait, so no retry is needed.
    pub fn await_store(&self) {
        self.awaits_store.store(true, Ordering::Relaxed);
    }

    /// Waits until the operator has room for something of that size, once parsed. Reads do so by themselves.
    pub async fn reserve(&self, bytes: usize) {
        self.reader.memory().grow(bytes).await;
    }

    /// For reads that are watched by `watches`, which may outlast this reconcile.
    pub fn reader_for(&self, watches: Arc<WatchSet>) -> Reader {
        Reader::new(watches, None, self.reader.memory().clone())
    }

    /// Lets go of what the last reconcile kept and this one has not asked for.
    pub(super) fn drop_unkept(&self) {
        self.kept_before.clear();
    }

    pub(super) fn scrubber(&self) -> Scrubber {
        self.scrubber.lock().clone()
    }

    /// For a reconcile that ended early, and never got to ask.
    pub(super) fn keep_everything(&self) {
        self.kept.take_all(&self.kept_before);
    }

    pub fn id(&self) -> &ResourceId {
        &self.stored.id
    }

    /// The policy in force, which `--observe-only` overrides.
    pub fn policy(&self) -> ResourcePolicy {
        self.policy
    }

    /// Whether the resource may cause writes at all. For a kind that supervises work of its own.
    pub fn may_write(&self) -> bool {
        self.policy.mode != Mode::Observe
    }

    /// The status from before this reconcile.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The inventory from before this reconcile.
    pub fn inventory(&self) -> Inventory {
        self.status.inventory()
    }

    /// The value of `chary.dev/reconcile`.
    pub fn request(&self) -> Option<&str> {
        self.stored.reconcile.as_deref()
    }

    /// Whether this reconcile answers a new value of `chary.dev/reconcile`, so that caches must be bypassed.
    pub fn is_requested(&self) -> bool {
        self.request().is_some() && self.request() != self.status.last_handled_reconcile.as_deref()
    }

    /// Whether neither an edit nor a person has asked for this reconcile.
    pub(super) fn is_routine(&self) -> bool {
        self.status.observed_generation == Some(self.stored.generation) && !self.is_requested()
    }

    pub fn settings(&self) -> &Settings {
        &self.runtime.settings
    }

    pub fn metrics(&self) -> &Metrics {
        &self.runtime.metrics
    }

    /// Keyed with the operator's own Secret.
    pub fn fingerprinter(&self) -> &Fingerprinter {
        &self.fingerprinter
    }

    /// This cluster, as the operator.
    pub fn cluster(&self) -> &ReadOnlyCluster {
        &self.cluster
    }

    /// `cluster` as this resource's target, under its field manager.
    pub fn target_in(&self, cluster: &ReadOnlyCluster) -> KubeTarget {
        let installation = Installation {
            key: Some(self.fingerprinter.clone()),
            home: self.runtime.cluster.place().into(),
            owner: self.id().to_ref(),
        };
        KubeTarget::for_owner(cluster, installation).watched_by(self.reader.clone())
    }

    /// Reads an object as the operator. `None` is proven absence; a kind that is not served fails as `NotFound`.
    pub async fn get(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        self.get_from(self.cluster(), at).await
    }

    pub async fn get_from(
        &self,
        cluster: &ReadOnlyCluster,
        at: &Ref,
    ) -> Result<Option<Value>, Failure> {
        Ok(self.reader.get(cluster, at).await?)
    }

    /// As [`get`](Self::get), without annotations, and with no request while the object does not change. After
    /// an edit of the resource it is read anew: the two may have been changed together, and its watch may lag.
    pub async fn get_cached(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        let cache = self.shared::<ReadCache>();
        let read =
            match self.is_routine().then(|| cache.current(at, self.reader.watches())).flatten() {
                Some(read) => read,
                None => cache.read(self.cluster(), at, self.reader.watches()).await?,
            };
        let object = read.object();
        self.cached_reads.lock().push(read);
        Ok(object)
    }

    /// Watches what `reads` has read. True if none of that has changed since.
    pub fn follow(&self, reads: &WatchSet) -> bool {
        self.reader.watches().share(reads)
    }

    /// A whole collection of this cluster, read as the operator, to look up by key.
    pub fn index<T: chary_cluster::Indexed>(&self) -> Arc<chary_cluster::IndexReader<T>> {
        self.keep(|| {
            chary_cluster::IndexReader::new(self.shared(), self.cluster().clone(), self.waker())
        })
    }

    /// Cheaper than [`get`](Self::get): no request while the object does not change.
    pub async fn exists(&self, at: &Ref) -> Result<bool, Failure> {
        Ok(self.reader.watches().exists(self.cluster(), at).await?)
    }

    /// A Secret's data, read as the operator. A missing Secret fails as `NotFound`.
    pub async fn secret(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<BTreeMap<String, SecretSlice<u8>>, Failure> {
        let at = Ref::new("v1", "Secret", Some(namespace), name);
        let missing = || Failure::new(Reason::NotFound, format!("{at} does not exist; create it"));
        let secret = self.get_cached(&at).await?.ok_or_else(missing)?;
        let decode = |(key, value): (&String, &Value)| {
            Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?.into()))
        };
        Ok(secret["data"].as_object().into_iter().flatten().filter_map(decode).collect())
    }

    /// One key of a Secret, as text, which is [concealed](Self::conceal) from now on.
    pub async fn secret_key(
        &self,
        namespace: &str,
        name: &str,
        key: &str,
    ) -> Result<SecretString, Failure> {
        let data = self.secret(namespace, name).await?;
        let missing = || {
            Failure::new(
                Reason::NotFound,
                format!("Secret {namespace}/{name} has no key {key:?}; add it"),
            )
        };
        let text =
            str::from_utf8(data.get(key).ok_or_else(missing)?.expose_secret()).map_err(|_| {
                Failure::invalid(format!(
                    "key {key:?} of Secret {namespace}/{name} is not UTF-8 text"
                ))
            })?;
        self.conceal(text);
        Ok(text.into())
    }

    /// Removes `secret` from every message of this reconcile, in status, Events and logs.
    pub fn conceal(&self, secret: &str) {
        self.scrubber.lock().add(secret);
    }

    /// The cluster that a kubeconfig from a Secret leads to. A resource keeps one at a time alive.
    pub async fn remote(
        &self,
        kubeconfig: &SecretString,
        exec: ExecPlugins,
    ) -> Result<ReadOnlyCluster, Failure> {
        Ok(self.connect(kubeconfig, Role::Targets(exec)).await?.read_only())
    }

    /// The same, for `sync` to write to.
    pub async fn sync_provider(
        &self,
        kubeconfig: &SecretString,
    ) -> Result<sync::Provider, Failure> {
        self.connect(kubeconfig, Role::Provider).await.map(sync::Provider::new)
    }

    /// This cluster, for `sync` to write to.
    pub fn sync_consumer(&self, binding: String) -> sync::Consumer {
        sync::Consumer::new(self.runtime.cluster.clone(), binding)
    }

    /// The same, where it is the provider.
    pub fn sync_host(&self) -> sync::Host {
        sync::Host::new(self.runtime.cluster.clone())
    }

    async fn connect(&self, kubeconfig: &SecretString, role: Role) -> Result<Cluster, Failure> {
        *self.kubeconfig.lock() = self.fingerprinter.of([kubeconfig.expose_secret()]);
        let remotes = self.shared::<Remotes>();
        let cluster =
            remotes.connect(&self.runtime.cluster, &self.fingerprinter, kubeconfig, role).await?;
        *self.keep(RemoteInUse::default).0.lock() = Some(cluster.clone());
        Ok(Cluster::clone(&cluster))
    }

    /// Another Chary resource, from the store: no request is made.
    pub fn resource<K>(&self, namespace: Option<&str>, name: &str) -> Result<Option<K>, Failure>
    where
        K: kube::Resource<DynamicType = ()> + serde::de::DeserializeOwned,
    {
        self.stored(&ResourceId::of::<K>(namespace, name))?.map(|stored| stored.parse()).transpose()
    }

    /// The same, of any kind. `namespace` is ignored for a cluster-scoped one.
    pub fn stored(&self, id: &ResourceId) -> Result<Option<Arc<Stored>>, Failure> {
        let id = self.runtime.resolve(id)?;
        Ok(self.runtime.store.get_and_follow(&id, self.id()))
    }

    /// A way from this resource back to itself, through what each needs. A change to one on it wakes this one.
    pub fn cycle(&self) -> Option<Vec<ResourceId>> {
        self.runtime.store.cycle_and_follow(self.id())
    }

    /// Tells, at any time, whether another resource holds a claim.
    pub fn held_by_another(&self) -> Arc<dyn Fn(&Claim) -> bool + Send + Sync> {
        let (runtime, id) = (self.runtime.clone(), self.id().clone());
        Arc::new(move |claim| runtime.holder(claim).is_some_and(|holder| holder != id))
    }

    /// Brings the resource's next reconcile, whenever it is called.
    pub fn waker(&self) -> Waker {
        let trigger = self.trigger.clone();
        Arc::new(move || trigger.request())
    }

    /// This resource's own `T`, which lives on for as long as every reconcile asks for it. A reconcile that does
    /// not, as when the resource is suspended, drops it.
    pub fn keep<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        self.kept.get_or_insert_with(|| self.kept_before.remove().unwrap_or_else(|| make().into()))
    }

    /// The operator's one `T`, such as a registry of clients.
    pub fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.runtime.shared.get_or_insert_with(Arc::default)
    }
}
