//! The reads of one reconcile: as few requests as will do, within the memory that it may have.

use std::collections::HashSet;
use std::sync::Arc;

use chary_plan::json::parsed_size;
use chary_plan::{Ref, kubernetes};
use parking_lot::Mutex;
use serde_json::Value;

use super::informer::{Interest, Revision};
use super::{WatchSet, parsed};
use crate::list_cache::{self, Room};
use crate::{Cluster, Error, ListCache, ReadOnlyCluster, Reservation};

const READ_AHEAD_BYTES: usize = 16 << 20;

pub struct Reader {
    watches: Arc<WatchSet>,
    /// The last reconcile's.
    earlier: Option<Arc<WatchSet>>,
    memory: Arc<Reservation>,
    /// With the interests that catch what happens after the list.
    ahead: Mutex<(ListCache, HashSet<Interest>)>,
}

impl Reader {
    pub fn new(
        watches: Arc<WatchSet>,
        earlier: Option<Arc<WatchSet>>,
        memory: Arc<Reservation>,
    ) -> Self {
        Self { watches, earlier, memory, ahead: Mutex::default() }
    }

    pub fn watches(&self) -> &Arc<WatchSet> {
        &self.watches
    }

    pub fn memory(&self) -> &Arc<Reservation> {
        &self.memory
    }

    /// As [`WatchSet::get`].
    pub async fn get(
        &self,
        ReadOnlyCluster(cluster): &ReadOnlyCluster,
        at: &Ref,
    ) -> Result<Option<Value>, Error> {
        let interest = cluster.subscribe(at, &self.watches.waker).await?;
        let listed = interest.as_ref().and_then(|interest| {
            let (listed, interests) = &*self.ahead.lock();
            // If that informer has ended since, the list is older than this one's watch.
            listed
                .take_text(at)
                .filter(|_| interests.contains(interest))
                .or(interest.take_listed(at).map(Some))
        });
        let text = match listed {
            Some(listed) => listed,
            None => cluster.get_as(at).await?,
        };
        let mut object = None;
        if let Some(text) = text {
            self.memory.grow(parsed_size(text.get())).await;
            object = parsed(cluster, at, Some(&text)).await?;
        }
        self.watches.note(interest, Revision::of(object.as_ref()));
        Ok(object)
    }

    /// Lists the collections that hold many of `objects`, for [`get`](Self::get) to take them from.
    pub(crate) async fn read_ahead(&self, cluster: &Cluster, objects: Vec<Ref>) {
        let (mut wanted, mut interests) = (Vec::new(), HashSet::new());
        // Other people's CRDs are too large to be read along.
        let objects = objects.into_iter().filter(|at| !kubernetes::is_crd(at));
        for (collection, names) in list_cache::by_collection(objects) {
            // Watch first, as in a read. Who may watch by name only may not list either.
            let watched = cluster.subscribe_to_all(&collection, &names, &self.watches.waker).await;
            for interest in watched.into_iter().flatten() {
                let at = Ref { name: interest.name().into(), ..collection.clone() };
                wanted.extend(Some(at).filter(|at| !interest.is_listed(at)));
                interests.insert(interest);
            }
        }
        let (wanted, room) = (list_cache::by_collection(wanted), Room::of(READ_AHEAD_BYTES));
        let listed = ListCache::within(cluster, wanted, &room).await;
        *self.ahead.lock() = (listed, interests);
    }

    /// Whether a watch vouches that `at` is as this reconcile or the last one saw it. If so, it stays watched.
    pub(crate) fn is_unchanged(&self, cluster: &Cluster, at: &Ref) -> bool {
        cluster.running_interests(at, &self.watches.waker).into_iter().any(|interest| {
            let mut sets = [&self.watches].into_iter().chain(&self.earlier);
            let seen = sets.find_map(|set| set.reads.lock().get(&interest).copied());
            let seen = seen.filter(|seen| !interest.has_news_since(*seen));
            seen.map(|seen| self.watches.note(Some(interest), seen)).is_some()
        })
    }
}
