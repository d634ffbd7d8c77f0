//! The reads of one reconcile or one command, with as few requests as will do.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chary_plan::json::parsed_size;
use chary_plan::{Ref, kubernetes};
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;

use super::informer::{Interest, Revision};
use super::set::WatchSet;
use crate::list_cache::{self, ListCache, WORTH_A_LIST};
use crate::memory::{self, ANSWER_COPIES, Item};
use crate::{Cluster, Error, list};

/// Reads objects for one reconcile or one command. The default reader watches nothing, as suits a command.
#[derive(Default)]
pub struct Reader {
    watches: Arc<WatchSet>,
    /// The watches of the last reconcile.
    earlier: Option<Arc<WatchSet>>,
    /// What was read ahead, with the watches that catch changes after those lists.
    ahead: Mutex<(ListCache, HashSet<Interest>)>,
    /// The objects whose watch has news, each with the revision that was last seen. Their next read may use that news.
    changed: Mutex<HashMap<Interest, Revision>>,
    /// Set once an object that was presumed absent has turned out to exist, as in an adoption.
    has_presumed_wrongly: AtomicBool,
}

impl Reader {
    /// A reader that watches whatever it reads.
    pub fn watching(watches: Arc<WatchSet>) -> Self {
        Self { watches, ..Self::default() }
    }

    /// The reader of one reconcile. `earlier` are the watches of the last one.
    pub fn of_reconcile(watches: Arc<WatchSet>, earlier: Option<Arc<WatchSet>>) -> Self {
        Self { earlier, ..Self::watching(watches) }
    }

    /// A second reader, with a separate [`WatchSet`]. That set wakes nobody until another set
    /// [shares](WatchSet::share) it, and it can outlive this reader.
    #[must_use]
    pub fn apart(&self) -> Self {
        let watches = match self.watches.waker {
            Some(_) => WatchSet::new(Arc::new(|| ())),
            None => WatchSet::default(),
        };
        Self::watching(watches.into())
    }

    pub fn watches(&self) -> &Arc<WatchSet> {
        &self.watches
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
        let reported = self.reported(cluster, at, interest.as_ref()).await?;
        let object = match listed {
            _ if reported.is_some() => reported,
            Some(Some(text)) => parse(cluster, at, &text).await?,
            Some(None) => None,
            None => cluster.get(at).await?,
        };
        if object.is_some()
            && interest.as_ref().and_then(|it| self.watches.seen(it)) == Some(Revision::Absent)
        {
            self.has_presumed_wrongly.store(true, Ordering::Relaxed);
        }
        self.watches.note(interest, Revision::of(object.as_ref()));
        Ok(object)
    }

    /// The object from its last watch event, if [`is_unchanged`](Self::is_unchanged) has just found it changed. Any
    /// other read goes to the server, since it may follow a write whose answer was lost.
    async fn reported(
        &self,
        cluster: &Cluster,
        at: &Ref,
        interest: Option<&Interest>,
    ) -> Result<Option<Value>, Error> {
        let report = |it| {
            self.changed
                .lock()
                .remove(it)
                .and_then(|seen| Some((seen, Interest::take_reported(it, at)?)))
        };
        let Some((seen, text)) = interest.and_then(report) else { return Ok(None) };
        Ok(parse(cluster, at, &text).await?.filter(|it| Revision::of(Some(it)).is_after(seen)))
    }

    /// Starts to watch `at` as an object that is absent, without reading it. The caller must prove that absence in
    /// another way, or else [read](Self::get) it after all.
    ///
    /// Returns false if reading is the better way: it costs no request, the presumption has been wrong before, or the
    /// identity's rights are so narrow that it may lack the right to read.
    pub async fn presume_absent(&self, cluster: &Cluster, at: &Ref) -> bool {
        if self.has_presumed_wrongly.load(Ordering::Relaxed) || self.ahead.lock().0.has(at) {
            return false;
        }
        let interest = self.watches.subscribe(cluster, at).await.ok().flatten();
        let interest =
            interest.filter(|it| it.spans_namespaces() && !it.has_news_since(Revision::Absent));
        interest.map(|it| self.watches.note(Some(it), Revision::Absent)).is_some()
    }

    /// Lists the collections that hold many of `objects`, for [`get`](Self::get) to take them from.
    pub async fn read_ahead(&self, cluster: &Cluster, objects: Vec<Ref>) {
        let (wanted, interests) = match &self.watches.waker {
            None => (objects, HashSet::new()),
            Some(waker) => {
                let (mut wanted, mut interests) = (Vec::new(), HashSet::new());
                // CRDs are not listed: the list would include everybody else's CRDs, which take too much of the
                // operator's memory.
                let mut collections = list_cache::by_collection(
                    objects.into_iter().filter(|at| !kubernetes::is_crd(at)),
                );
                collections.retain(|_, keys| keys.len() >= WORTH_A_LIST);
                for (collection, keys) in collections {
                    // An identity that may watch only by name may not list the collection either.
                    for interest in cluster
                        .subscribe_to_all(&collection, &keys, waker)
                        .await
                        .into_iter()
                        .flatten()
                    {
                        let at = list_cache::object_at(&collection, interest.key());
                        let is_reported = self.changed.lock().contains_key(&interest)
                            && interest.is_reported(&at);
                        wanted
                            .extend(Some(at).filter(|at| !is_reported && !interest.is_listed(at)));
                        interests.insert(interest);
                    }
                }
                (wanted, interests)
            }
        };
        let listed = ListCache::of(cluster, wanted).await;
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
            let Some(seen) = seen else { return false };
            let has_news = interest.has_news_since(seen);
            if has_news {
                self.changed.lock().insert(interest, seen);
            } else {
                self.watches.note(Some(interest), seen);
            }
            !has_news
        })
    }
}

/// Parses a listed object within the memory budget. If that fails, a plain GET reports the error.
async fn parse(cluster: &Cluster, at: &Ref, text: &RawValue) -> Result<Option<Value>, Error> {
    if memory::is_counted() {
        memory::hold(Item::Read(at.clone()), ANSWER_COPIES * parsed_size(text.get())).await;
    }
    match list::typed(text, &at.api_version, &at.kind) {
        None => cluster.get(at).await,
        object => Ok(object),
    }
}
