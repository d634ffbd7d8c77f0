//! What a kind may read during a pass. Each read also watches: a change brings the next pass.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_api::common::Mode;
use chary_api::status::Status;
use chary_cluster::{Cluster, ExecPlugins, KubeTarget, Lookout, Waker};
use chary_plan::{Claim, Failure, Fingerprinter, Reason, Record, Ref, Scrubber};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use serde_json::Value;

use super::bell::Bell;
use super::readings::{Reading, Readings};
use super::{Engine, Policy, ResourceId, Stored, inventory};
use crate::Settings;
use crate::metrics::Metrics;

pub struct Inputs {
    engine: Arc<Engine>,
    stored: Arc<Stored>,
    status: Status,
    policy: Policy,
    fingerprinter: Fingerprinter,
    bell: Arc<Bell>,
    lookout: Arc<Lookout>,
    /// The last pass's, for `keep` to take from.
    kept_before: Mutex<Kept>,
    kept: Mutex<Kept>,
    readings: Mutex<Vec<Arc<Reading>>>,
    scrubber: Mutex<Scrubber>,
}

pub(super) type Kept = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// What must outlive a pass for its resource to be woken.
#[derive(Default)]
pub(super) struct Vigil {
    pub(super) lookout: Option<Arc<Lookout>>,
    pub(super) kept: Kept,
    _readings: Vec<Arc<Reading>>,
}

/// The clusters of the kubeconfigs that one resource uses. Resources with equal kubeconfigs share one.
#[derive(Default)]
struct RemotesInUse(Mutex<HashMap<String, Arc<Cluster>>>);

#[derive(Default)]
struct Remotes(tokio::sync::Mutex<HashMap<String, std::sync::Weak<Cluster>>>);

impl Inputs {
    pub(super) fn new(
        engine: Arc<Engine>,
        stored: Arc<Stored>,
        policy: Policy,
        fingerprinter: Fingerprinter,
        bell: Arc<Bell>,
        kept_before: Kept,
    ) -> Self {
        Self {
            status: stored.status().common,
            lookout: Arc::new(Lookout::new(bell.hinter())),
            kept_before: Mutex::new(kept_before),
            kept: Mutex::default(),
            readings: Mutex::default(),
            scrubber: Mutex::default(),
            engine,
            stored,
            policy,
            fingerprinter,
            bell,
        }
    }

    pub(super) fn into_vigil(self) -> Vigil {
        let (kept, _readings) = (self.kept.into_inner(), self.readings.into_inner());
        Vigil { lookout: Some(self.lookout), kept, _readings }
    }

    /// Lets go of what the last pass kept and this one has not asked for.
    pub(super) fn drop_unkept(&self) {
        self.kept_before.lock().clear();
    }

    pub(super) fn scrubber(&self) -> Scrubber {
        self.scrubber.lock().clone()
    }

    /// For a pass that ended early, and never got to ask.
    pub(super) fn keep_everything(&self) {
        self.kept.lock().extend(self.kept_before.lock().drain());
    }

    pub fn id(&self) -> &ResourceId {
        &self.stored.id
    }

    /// The policy in force, which `--observe-only` overrides.
    pub fn policy(&self) -> Policy {
        self.policy
    }

    /// Whether the resource may cause writes at all. For a kind that supervises work of its own.
    pub fn may_write(&self) -> bool {
        self.policy.mode != Mode::Observe
    }

    /// The status from before this pass.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The inventory from before this pass.
    pub fn records(&self) -> Vec<Record> {
        inventory::records(&self.status)
    }

    /// The value of `chary.dev/reconcile`.
    pub fn request(&self) -> Option<&str> {
        self.stored.reconcile.as_deref()
    }

    /// Whether this pass answers a new value of `chary.dev/reconcile`, so that caches must be bypassed.
    pub fn is_requested(&self) -> bool {
        self.request().is_some() && self.request() != self.status.last_handled_reconcile.as_deref()
    }

    pub fn settings(&self) -> &Settings {
        &self.engine.settings
    }

    pub fn metrics(&self) -> &Metrics {
        &self.engine.metrics
    }

    /// Keyed with the operator's own Secret.
    pub fn fingerprinter(&self) -> &Fingerprinter {
        &self.fingerprinter
    }

    /// This cluster, as the operator.
    pub fn cluster(&self) -> &Cluster {
        &self.engine.cluster
    }

    /// `cluster` as this resource's target, under its field manager.
    pub fn target_in(&self, cluster: &Cluster) -> KubeTarget {
        KubeTarget::new(cluster.clone(), self.id().field_manager()).watched_by(self.lookout.clone())
    }

    /// Reads an object as the operator. `None` is proven absence; a kind that is not served fails as `NotFound`.
    pub async fn get(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        self.get_from(self.cluster(), at).await
    }

    pub async fn get_from(&self, cluster: &Cluster, at: &Ref) -> Result<Option<Value>, Failure> {
        Ok(self.lookout.get(cluster, at).await?)
    }

    /// As [`get`](Self::get), without annotations, and with no request while the object does not change. After
    /// an edit of the resource it is read anew: the two may have been changed together, and its watch may lag.
    pub async fn get_steady(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        let is_routine =
            self.status.observed_generation == Some(self.stored.generation) && !self.is_requested();
        let readings = self.shared::<Readings>();
        let reading = match is_routine.then(|| readings.current(at, &self.lookout)).flatten() {
            Some(reading) => reading,
            None => readings.read(self.cluster(), at, &self.lookout).await?,
        };
        let object = reading.object();
        self.readings.lock().push(reading);
        Ok(object)
    }

    /// Cheaper than [`get`](Self::get): no request while the object does not change.
    pub async fn exists(&self, at: &Ref) -> Result<bool, Failure> {
        Ok(self.lookout.exists(self.cluster(), at).await?)
    }

    /// A Secret's data, read as the operator. A missing Secret fails as `NotFound`.
    pub async fn secret(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<BTreeMap<String, SecretSlice<u8>>, Failure> {
        let at = Ref::new("v1", "Secret", Some(namespace), name);
        let missing = || Failure::new(Reason::NotFound, format!("{at} does not exist; create it"));
        let secret = self.get_steady(&at).await?.ok_or_else(missing)?;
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

    /// Removes `secret` from every message of this pass, in status, Events and logs.
    pub fn conceal(&self, secret: &str) {
        self.scrubber.lock().add(secret);
    }

    /// The cluster that a kubeconfig from a Secret leads to. A resource keeps one at a time alive.
    pub async fn remote(
        &self,
        kubeconfig: &SecretString,
        exec: ExecPlugins,
    ) -> Result<Cluster, Failure> {
        let key = self.fingerprinter.of([kubeconfig.expose_secret(), &format!("{exec:?}")]);
        let remotes = self.shared::<Remotes>();
        let known = remotes.0.lock().await.get(&key).and_then(std::sync::Weak::upgrade);
        let cluster = match known {
            Some(cluster) => cluster,
            None => Arc::new(self.cluster().remote(kubeconfig.expose_secret(), exec).await?),
        };
        let mut all = remotes.0.lock().await;
        all.retain(|_, cluster| cluster.strong_count() > 0);
        // Of two that connected at once, both go on with the first.
        let cluster = all
            .entry(key.clone())
            .or_insert_with(|| Arc::downgrade(&cluster))
            .upgrade()
            .unwrap_or(cluster);
        *self.keep(RemotesInUse::default).0.lock() = HashMap::from([(key, cluster.clone())]);
        Ok(Cluster::clone(&cluster))
    }

    /// Another Chary resource, from the engine's store: no request is made.
    pub fn resource<K>(&self, namespace: Option<&str>, name: &str) -> Result<Option<K>, Failure>
    where
        K: kube::Resource<DynamicType = ()> + serde::de::DeserializeOwned,
    {
        self.stored(&ResourceId::of::<K>(namespace, name))?.map(|stored| stored.parse()).transpose()
    }

    /// The same, of any kind. `namespace` is ignored for a cluster-scoped one.
    pub fn stored(&self, id: &ResourceId) -> Result<Option<Arc<Stored>>, Failure> {
        let id = self.engine.resolve(id)?;
        Ok(self.engine.store.get_and_follow(&id, self.id()))
    }

    /// Tells, at any time, whether another resource holds a claim.
    pub fn held_by_another(&self) -> Arc<dyn Fn(&Claim) -> bool + Send + Sync> {
        let (engine, id) = (self.engine.clone(), self.id().clone());
        Arc::new(move |claim| engine.holder(claim).is_some_and(|holder| holder != id))
    }

    /// Brings the resource's next pass, whenever it is called.
    pub fn waker(&self) -> Waker {
        let bell = self.bell.clone();
        Arc::new(move || bell.ring())
    }

    /// This resource's own `T`, which lives on for as long as every pass asks for it. A pass that does
    /// not, as when the resource is suspended, drops it.
    pub fn keep<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let id = TypeId::of::<T>();
        let known =
            self.kept.lock().get(&id).cloned().or_else(|| self.kept_before.lock().remove(&id));
        let value =
            known.and_then(|known| known.downcast().ok()).unwrap_or_else(|| Arc::new(make()));
        self.kept.lock().insert(id, value.clone());
        value
    }

    /// The operator's one `T`, such as a registry of clients.
    pub fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.engine.shared()
    }
}
