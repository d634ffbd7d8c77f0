//! A cluster for code that must not write to it.

use std::sync::Arc;

use chary_client::{
    Cluster, Error, Events, IndexReader, Indexed, Metadata, Reader, Resource, SharedIndex, Waker,
};
use chary_plan::{Failure, Ref};
use kube::api::DynamicObject;
use serde_json::Value;

use crate::Scopes;

/// One identity on one cluster, without the verbs that write. A [`KubeTarget`](crate::KubeTarget) that is made of
/// it writes only for an approved plan.
///
/// ```compile_fail
/// async fn write(cluster: chary_cluster::ReadOnlyCluster, object: &serde_json::Value) {
///     cluster.create(object, "a-kind").await;
/// }
/// ```
#[derive(Clone)]
pub struct ReadOnlyCluster(pub(crate) Cluster);

impl From<&Cluster> for ReadOnlyCluster {
    fn from(cluster: &Cluster) -> Self {
        Self(cluster.clone())
    }
}

impl ReadOnlyCluster {
    pub fn default_namespace(&self) -> &str {
        self.0.default_namespace()
    }

    /// The cluster's name in an inventory.
    pub fn place(&self) -> &str {
        self.0.place()
    }

    pub async fn get(&self, reader: &Reader, at: &Ref) -> Result<Option<Value>, Error> {
        reader.get(&self.0, at).await
    }

    pub async fn exists(&self, reader: &Reader, at: &Ref) -> Result<bool, Error> {
        reader.watches().exists(&self.0, at).await
    }

    /// The last versions of the object that `is_it`, oldest first. Empty if the server no longer has them, or
    /// this identity may not watch them.
    pub async fn last_versions(
        &self,
        at: &Ref,
        is_it: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, Failure> {
        match self.0.last_versions(at, is_it).await {
            Err(error) if !error.is_unanswered() => Ok(Vec::new()),
            versions => Ok(versions?),
        }
    }

    pub fn index<T: Indexed>(&self, shared: Arc<SharedIndex<T>>, waker: Waker) -> IndexReader<T> {
        IndexReader::new(shared, self.0.clone(), waker)
    }

    /// The kinds of `resources`, as the server or a CRD among them defines each.
    pub async fn scopes(&self, resources: Vec<&Value>) -> Scopes {
        Scopes::discover(&self.0, resources.into_iter()).await
    }

    /// The objects with these labels, in every namespace.
    pub async fn list(&self, resource: &Resource, labels: &str) -> Result<Vec<Value>, Error> {
        self.0.list(resource, None, Some(labels)).await
    }

    /// Follows the metadata of a kind, in every namespace.
    pub fn watch_metadata(&self, resource: &Resource) -> Events<Metadata> {
        self.0.watch(resource, None, Default::default())
    }

    /// Follows the whole objects of a kind, in every namespace.
    pub fn watch_objects(&self, resource: &Resource) -> Events<DynamicObject> {
        self.0.watch_objects(resource)
    }

    /// `at` with a namespace exactly if its kind has one.
    pub async fn locate(&self, at: Ref, default_namespace: &str) -> Result<Ref, Error> {
        self.0.locate(at, default_namespace).await
    }
}
