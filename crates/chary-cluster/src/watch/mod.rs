//! Watches, and reads that also watch what they read.
//!
//! ```text
//! Reader (one reconcile) ──► WatchSet (one resource) ──► MetadataInformer (shared) ──► VersionWatch
//! IndexReader, and the operator's stores ──► Cluster::watch ──► kube's watcher
//! ```

mod events;
mod failures;
mod index;
mod informer;
mod reader;
mod versions;

use std::collections::HashMap;
use std::sync::Arc;

use chary_plan::Ref;
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;

pub(crate) use self::events::{AS_METADATA, AS_METADATA_LIST};
pub use self::events::{Events, Metadata};
pub use self::index::{Collection, Detail, IndexReader, Indexed, SharedIndex};
pub(crate) use self::informer::Informers;
use self::informer::{Interest, Revision};
pub use self::reader::Reader;
use crate::{Cluster, Error, ReadOnlyCluster, list};

pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// What one reader has read, and is watching for as long as this lives.
///
/// The waker is a hint, called for any event on those objects, the reader's own writes included.
/// [`is_stale`](Self::is_stale) tells whether there really is news.
pub struct WatchSet {
    waker: Waker,
    /// The revision at which each object was last seen.
    reads: Mutex<HashMap<Interest, Revision>>,
}

impl WatchSet {
    pub fn new(waker: Waker) -> Self {
        Self { waker, reads: Mutex::default() }
    }

    /// Reads `at`. Where the identity may not watch it, this is a plain read.
    pub async fn get(
        &self,
        ReadOnlyCluster(cluster): &ReadOnlyCluster,
        at: &Ref,
    ) -> Result<Option<Value>, Error> {
        // Watch first: a change between a read and the start of its watch would be lost.
        let interest = cluster.subscribe(at, &self.waker).await?;
        let listed = interest.as_ref().and_then(|interest| interest.take_listed(at));
        let object = parsed(cluster, at, listed.as_deref()).await?;
        self.note(interest, Revision::of(object.as_ref()));
        Ok(object)
    }

    /// Whether `at` exists. Readers of one object share one request while it does not change.
    pub async fn exists(
        &self,
        ReadOnlyCluster(cluster): &ReadOnlyCluster,
        at: &Ref,
    ) -> Result<bool, Error> {
        let Some(interest) = cluster.subscribe(at, &self.waker).await? else {
            return Ok(cluster.get(at).await?.is_some());
        };
        let revision = interest
            .revision_or(async {
                cluster.get(at).await.map(|object| Revision::of(object.as_ref()))
            })
            .await?;
        self.note(Some(interest), revision);
        Ok(revision != Revision::Absent)
    }

    /// Takes what `other` has read as read, and watches it too. False if that cannot be relied on: it has
    /// changed since, or is not watched.
    pub fn share(&self, other: &Self) -> bool {
        let theirs = other.reads.lock();
        // Watch first, as in a read.
        let ours: Vec<_> =
            theirs.iter().map(|(it, seen)| (it.for_reader(&self.waker), *seen)).collect();
        let is_current =
            !ours.is_empty() && !ours.iter().any(|(it, seen)| it.has_news_since(*seen));
        ours.into_iter().for_each(|(interest, seen)| self.note(Some(interest), seen));
        is_current
    }

    /// Takes the result of our own write as seen, so that its echo is no news.
    pub(crate) async fn saw(&self, cluster: &Cluster, at: &Ref, object: &Value) {
        if let Ok(interest) = cluster.subscribe(at, &self.waker).await {
            self.note(interest, Revision::of(Some(object)));
        }
    }

    fn note(&self, interest: Option<Interest>, seen: Revision) {
        self.reads.lock().extend(interest.map(|interest| (interest, seen)));
    }

    /// False where the identity may watch nothing of what was read.
    pub fn is_watching(&self) -> bool {
        !self.reads.lock().is_empty()
    }

    pub fn is_stale(&self) -> bool {
        self.reads.lock().iter().any(|(interest, seen)| interest.has_news_since(*seen))
    }
}

/// `text` as the object `at`. Without one that can be parsed, a read gets it, or tells why not.
async fn parsed(
    cluster: &Cluster,
    at: &Ref,
    text: Option<&RawValue>,
) -> Result<Option<Value>, Error> {
    match text.and_then(|text| list::typed(text, &at.api_version, &at.kind)) {
        None => cluster.get(at).await,
        object => Ok(object),
    }
}
