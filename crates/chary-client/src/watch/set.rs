//! The objects that one reader has read, and watches.

use std::collections::HashMap;

use chary_plan::Ref;
use parking_lot::Mutex;
use serde_json::Value;

use super::informer::{Interest, Revision, Waker};
use crate::{Cluster, Error};

/// What one reader has read, and is watching for as long as this lives. The default watches nothing.
///
/// The waker is a hint, called for any event on those objects, the reader's own writes included.
/// [`is_stale`](Self::is_stale) tells whether there really is news.
#[derive(Default)]
pub struct WatchSet {
    pub(super) waker: Option<Waker>,
    /// The revision at which each object was last seen.
    reads: Mutex<HashMap<Interest, Revision>>,
}

impl WatchSet {
    pub fn new(waker: Waker) -> Self {
        Self { waker: Some(waker), reads: Mutex::default() }
    }

    /// Starts to watch `at`. This comes before each read, since a change between a read and the start of its watch
    /// would be lost. `None` if the set watches nothing, or the identity may not watch `at`.
    pub(super) async fn subscribe(
        &self,
        cluster: &Cluster,
        at: &Ref,
    ) -> Result<Option<Interest>, Error> {
        match &self.waker {
            Some(waker) => cluster.subscribe(at, waker).await,
            None => Ok(None),
        }
    }

    /// Whether `at` exists. Readers of one object share one request while it does not change.
    pub async fn exists(&self, cluster: &Cluster, at: &Ref) -> Result<bool, Error> {
        let read = async { cluster.get(at).await.map(|object| Revision::of(object.as_ref())) };
        let Some(interest) = self.subscribe(cluster, at).await? else {
            return Ok(read.await? != Revision::Absent);
        };
        let revision = interest.revision_or(read).await?;
        self.note(Some(interest), revision);
        Ok(revision != Revision::Absent)
    }

    /// Adds watches for every object that `other` has read. Returns false if what `other` read may be out of date: an
    /// object has changed since, or is not watched.
    pub fn share(&self, other: &Self) -> bool {
        let Some(waker) = &self.waker else { return false };
        let theirs = other.reads.lock();
        let ours: Vec<_> = theirs.iter().map(|(it, seen)| (it.for_reader(waker), *seen)).collect();
        let is_current =
            !ours.is_empty() && !ours.iter().any(|(it, seen)| it.has_news_since(*seen));
        self.reads.lock().extend(ours);
        is_current
    }

    /// Records `object`, the result of the reader's own write or delete, so that the watch event for that write does not count as
    /// a change.
    pub async fn saw(&self, cluster: &Cluster, at: &Ref, object: Option<&Value>) {
        if let Ok(interest) = self.subscribe(cluster, at).await {
            self.note(interest, Revision::of(object));
        }
    }

    /// Runs `reads` whose results do not replace the reader's earlier ones. A change that only they see still counts as
    /// news, where a second read would otherwise hide it.
    pub async fn keeping_earlier_reads<T>(&self, reads: impl Future<Output = T>) -> T {
        let earlier = Self::new(std::sync::Arc::new(|| ()));
        earlier.share(self);
        let result = reads.await;
        self.share(&earlier);
        result
    }

    pub(super) fn note(&self, interest: Option<Interest>, seen: Revision) {
        self.reads.lock().extend(interest.map(|interest| (interest, seen)));
    }

    pub(super) fn seen(&self, interest: &Interest) -> Option<Revision> {
        self.reads.lock().get(interest).copied()
    }

    /// False if the identity may watch nothing of what was read.
    pub fn is_watching(&self) -> bool {
        !self.reads.lock().is_empty()
    }

    /// Whether an object has changed since it was read.
    pub fn is_stale(&self) -> bool {
        self.reads.lock().iter().any(|(interest, seen)| interest.has_news_since(*seen))
    }
}
