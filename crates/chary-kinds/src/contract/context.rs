//! What a kind may read. In the operator each read also watches, so that a change brings the next reconcile.
//!
//! Nothing here hands out a way to write.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_api::status::Status;
use chary_client::{Effect, IndexReader, Indexed, Reader, RequestObserver, Waker};
use chary_cluster::{KubeTarget, Owner, ReadOnlyCluster};
use chary_plan::{Claim, Failure, Fingerprinter, Inventory, Reason, Ref, Scrubber, kubernetes};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use serde_json::Value;

use super::{Login, TypeMap};
use crate::{ResourceId, Settings, Stored, StoredPolicy};

/// What a kind reads through. The operator and a preview each implement these methods in their own way.
#[async_trait]
pub trait Context: Send + Sync {
    fn base(&self) -> &ContextBase;

    /// An object that rarely changes, such as a Secret. It may come with no annotation but the pusher of a revision.
    async fn get_cached(&self, at: &Ref) -> Result<Option<Value>, Failure>;

    /// Another Chary resource. The namespace of `id` is ignored for a cluster-scoped kind.
    async fn stored(&self, id: &ResourceId) -> Result<Option<Arc<Stored>>, Failure>;

    /// The other resources of this one's kind and namespace that have this [group](crate::IndexKeys::group).
    async fn group(&self, group: &str) -> Result<Vec<Arc<Stored>>, Failure>;

    /// All ApprovalPolicies. It fails as `NotFound` if their CRD is not installed.
    async fn approval_policies(&self) -> Result<Vec<Arc<StoredPolicy>>, Failure>;

    /// Fails while one of `dependencies` holds the resource back. A preview waits for no dependency.
    fn check_dependencies(&self, dependencies: &[ResourceId]) -> Result<(), Failure>;

    /// This cluster, as a ServiceAccount. A preview acts as its user instead.
    async fn as_account(&self, namespace: &str, name: &str) -> Result<ReadOnlyCluster, Failure>;

    /// Connects to another cluster. A resource keeps only one such cluster connected at a time.
    async fn remote(&self, login: &Login) -> Result<ReadOnlyCluster, Failure>;

    /// A function that tells, at any time, whether another resource holds a claim.
    fn held_by_another(&self) -> Arc<dyn Fn(&Claim) -> bool + Send + Sync>;
}

/// What all resources of one operator, or of one command, share.
pub struct Environment {
    /// The cluster that the resources are in.
    pub cluster: ReadOnlyCluster,
    pub settings: Settings,
    /// Registries of clients and watches.
    pub shared: TypeMap,
    /// Makes the counter of the requests to one type of gateway, such as `kong`.
    pub count_requests: Box<dyn Fn(&'static str) -> RequestObserver + Send + Sync>,
}

/// The part of a [`Context`] that the operator and a preview have alike.
pub struct ContextBase {
    pub environment: Arc<Environment>,
    /// The resource, as the reconcile found it.
    pub stored: Arc<Stored>,
    pub status: Status,
    pub interval: Duration,
    /// The operator's key for fingerprints of secrets. A preview does not have it.
    pub key: Option<Fingerprinter>,
    /// Whether the resource's Target may write. A preview is limited to `DryRun`.
    pub reach: Effect,
    pub reader: Arc<Reader>,
    /// Calling this schedules the resource's next reconcile.
    pub waker: Waker,
    /// The values that the last reconcile stored with `keep`, and that this reconcile has not asked for yet.
    pub kept_before: TypeMap,
    pub kept: TypeMap,
    /// The secrets that must stay out of every message.
    pub secrets: Mutex<Scrubber>,
}

impl ContextBase {
    /// With the settings of a preview: no key, no watches and no writes.
    pub fn new(environment: Arc<Environment>, stored: Arc<Stored>, interval: Duration) -> Self {
        Self {
            environment,
            status: stored.status().common,
            stored,
            interval,
            key: None,
            reach: Effect::DryRun,
            reader: Arc::default(),
            waker: Arc::new(|| ()),
            kept_before: TypeMap::default(),
            kept: TypeMap::default(),
            secrets: Mutex::default(),
        }
    }

    /// Whether the reconcile answers a new value of `chary.dev/reconcile`, so that caches must be bypassed.
    pub fn is_requested(&self) -> bool {
        self.stored.reconcile.is_some()
            && self.stored.reconcile != self.status.last_handled_reconcile
    }
}

impl dyn Context + '_ {
    pub fn id(&self) -> &ResourceId {
        &self.base().stored.id
    }

    /// The inventory from before this reconcile.
    pub fn inventory(&self) -> Inventory {
        self.base().status.inventory()
    }

    pub fn settings(&self) -> &Settings {
        &self.base().environment.settings
    }

    /// This cluster, as the operator or as the user of a preview.
    pub fn cluster(&self) -> &ReadOnlyCluster {
        &self.base().environment.cluster
    }

    /// `cluster` as this resource's Target, under the resource's field manager.
    pub fn target_in(&self, cluster: &ReadOnlyCluster) -> KubeTarget<Owner> {
        let ContextBase { key, reader, reach, .. } = self.base();
        let owner =
            Owner { at: self.id().to_ref(), key: key.clone(), home: self.cluster().place().into() };
        owner.target(cluster).reading_with(reader.clone()).limited_to(*reach)
    }

    /// This cluster, as the Target of a kind that derives its manifests and writes them as the operator.
    pub fn derived_target(&self) -> KubeTarget<Owner> {
        self.target_in(self.cluster()).for_derived_targets()
    }

    /// An object of this cluster. `None` is proven absence; a kind that is not served fails as `NotFound`.
    pub async fn get(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        self.get_from(self.cluster(), at).await
    }

    pub async fn get_from(
        &self,
        cluster: &ReadOnlyCluster,
        at: &Ref,
    ) -> Result<Option<Value>, Failure> {
        Ok(cluster.get(&self.base().reader, at).await?)
    }

    /// Cheaper than [`get`](Self::get): the operator makes no request while the object does not change.
    pub async fn exists(&self, at: &Ref) -> Result<bool, Failure> {
        Ok(self.cluster().exists(&self.base().reader, at).await?)
    }

    /// Whether the resource's own namespace is being deleted. This is a plain read, which no watch follows.
    pub async fn is_namespace_terminating(&self) -> Result<bool, Failure> {
        let Some(name) = &self.id().namespace else { return Ok(false) };
        let at = Ref::new("v1", "Namespace", None, name);
        match self.cluster().get(&Reader::default(), &at).await {
            // Only the user of a preview can lack this right.
            Err(error) if error.is_missing_right() => Ok(false),
            namespace => Ok(namespace?.as_ref().is_none_or(kubernetes::is_terminating)),
        }
    }

    /// A whole collection of this cluster, to look up by key.
    pub fn index<T: Indexed>(&self) -> Arc<IndexReader<T>> {
        self.keep(|| self.cluster().index(self.shared(), self.base().waker.clone()))
    }

    /// Another Chary resource, parsed.
    pub async fn resource<K>(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<K>, Failure>
    where
        K: kube::Resource<DynamicType = ()> + serde::de::DeserializeOwned,
    {
        self.stored(&ResourceId::of::<K>(namespace, name))
            .await?
            .map(|stored| stored.parse())
            .transpose()
    }

    /// A Secret's data. A missing Secret fails as `NotFound`.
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
        self.base().secrets.lock().add(secret);
    }

    /// This resource's own `T`, such as a cache or a watch. It lives on for as long as every reconcile asks for it. A
    /// reconcile that does not, as when the resource is suspended, drops it.
    pub fn keep<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let ContextBase { kept, kept_before, .. } = self.base();
        kept.get_or_insert_with(|| kept_before.remove().unwrap_or_else(|| make().into()))
    }

    /// The one `T` that all resources share, such as a registry of clients.
    pub fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.base().environment.shared.get_or_insert_with(Arc::default)
    }
}
