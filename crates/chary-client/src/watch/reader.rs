//! The reads of one reconcile or one command: as few requests as will do, within the memory that it may have.

use std::collections::HashSet;
use std::sync::Arc;

use chary_plan::json::parsed_size;
use chary_plan::{Ref, kubernetes};
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;

use super::informer::{Interest, Revision};
use super::set::WatchSet;
use crate::list_cache::{self, ByteQuota, ListCache};
use crate::{Cluster, Error, Reservation, list};

/// The most bytes that a reader with a memory budget caches from lists.
const READ_AHEAD_BYTES: usize = 16 << 20;

/// Reads objects for one reconcile or one command. The default reader watches nothing and has no memory budget, as
/// suits a command.
#[derive(Default)]
pub struct Reader {
    watches: Arc<WatchSet>,
    /// The watches of the last reconcile.
    earlier: Option<Arc<WatchSet>>,
    memory: Option<Arc<Reservation>>,
    /// What was read ahead, with the watches that catch changes after those lists.
    ahead: Mutex<(ListCache, HashSet<Interest>)>,
}

impl Reader {
    /// A reader that watches whatever it reads.
    pub fn watching(watches: Arc<WatchSet>) -> Self {
        Self { watches, ..Self::default() }
    }

    /// The reader of one reconcile. `earlier` are the watches of the last one.
    pub fn of_reconcile(
        watches: Arc<WatchSet>,
        earlier: Option<Arc<WatchSet>>,
        memory: Reservation,
    ) -> Self {
        Self { earlier, memory: Some(memory.into()), ..Self::watching(watches) }
    }

    /// A second reader within the same memory budget, with a separate [`WatchSet`]. That set wakes nobody until another
    /// set [shares](WatchSet::share) it, and it can outlive this reader.
    #[must_use]
    pub fn apart(&self) -> Self {
        let watches = match self.watches.waker {
            Some(_) => WatchSet::new(Arc::new(|| ())),
            None => WatchSet::default(),
        };
        Self { memory: self.memory.clone(), ..Self::watching(watches.into()) }
    }

    pub fn watches(&self) -> &Arc<WatchSet> {
        &self.watches
    }

    /// Waits until the budget has room for `bytes` more. Reads do so by themselves.
    pub async fn reserve(&self, bytes: usize) {
        if let Some(memory) = &self.memory {
            memory.grow(bytes).await;
        }
    }

    /// `None` is proven absence. If the identity may not watch `at`, this is a plain read.
    pub async fn get(&self, cluster: &Cluster, at: &Ref) -> Result<Option<Value>, Error> {
        let interest = self.watches.subscribe(cluster, at).await?;
        let listed = {
            let (listed, interests) = &*self.ahead.lock();
            match &interest {
                None if self.watches.waker.is_none() => listed.take_text(at),
                None => None,
                // A listed object may be used only if its watch began before the list. A newer watch may have missed a
                // change.
                Some(interest) => {
                    let ahead = listed.take_text(at).filter(|_| interests.contains(interest));
                    ahead.or(interest.take_listed(at).map(Some))
                }
            }
        };
        let object = match listed {
            Some(text) => self.parse(cluster, at, text).await?,
            None if self.memory.is_some() => {
                self.parse(cluster, at, cluster.get_as(at).await?).await?
            }
            None => cluster.get(at).await?,
        };
        self.watches.note(interest, Revision::of(object.as_ref()));
        Ok(object)
    }

    /// Parses an object's text within the memory budget. If that fails, the object is read again with a plain GET,
    /// which reports the error.
    async fn parse(
        &self,
        cluster: &Cluster,
        at: &Ref,
        text: Option<Box<RawValue>>,
    ) -> Result<Option<Value>, Error> {
        let Some(text) = text else { return Ok(None) };
        if let Some(memory) = &self.memory {
            memory.grow(parsed_size(text.get())).await;
        }
        match list::typed(&text, &at.api_version, &at.kind) {
            None => cluster.get(at).await,
            object => Ok(object),
        }
    }

    /// Lists the collections that hold many of `objects`, for [`get`](Self::get) to take them from.
    pub async fn read_ahead(&self, cluster: &Cluster, objects: Vec<Ref>) {
        let (wanted, interests, quota) = match &self.watches.waker {
            None => (objects, HashSet::new(), usize::MAX),
            Some(waker) => {
                let (mut wanted, mut interests) = (Vec::new(), HashSet::new());
                // CRDs are not listed: the list would include everybody else's CRDs, which take too much of the
                // operator's memory.
                let objects = objects.into_iter().filter(|at| !kubernetes::is_crd(at));
                for (collection, names) in list_cache::by_collection(objects) {
                    // An identity that may watch only by name may not list the collection either.
                    for interest in cluster
                        .subscribe_to_all(&collection, &names, waker)
                        .await
                        .into_iter()
                        .flatten()
                    {
                        let at = Ref { name: interest.name().into(), ..collection.clone() };
                        wanted.extend(Some(at).filter(|at| !interest.is_listed(at)));
                        interests.insert(interest);
                    }
                }
                (wanted, interests, READ_AHEAD_BYTES)
            }
        };
        let listed =
            ListCache::within(cluster, list_cache::by_collection(wanted), &ByteQuota::of(quota))
                .await;
        *self.ahead.lock() = (listed, interests);
    }

    /// Whether a watch shows that `at` has not changed since this reconcile or the last one read it. If so, `at` stays
    /// watched.
    pub fn is_unchanged(&self, cluster: &Cluster, at: &Ref) -> bool {
        let Some(waker) = &self.watches.waker else { return false };
        cluster.running_interests(at, waker).into_iter().any(|interest| {
            let seen = [&self.watches]
                .into_iter()
                .chain(&self.earlier)
                .find_map(|set| set.seen(&interest));
            let seen = seen.filter(|seen| !interest.has_news_since(*seen));
            seen.map(|seen| self.watches.note(Some(interest), seen)).is_some()
        })
    }
}
