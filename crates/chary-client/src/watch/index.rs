//! A whole collection, looked up by key: one shared watch, which keeps a digest of each object.
//!
//! It starts with its first reader, and ends with its last or with any error. So a kind that is not served
//! costs nothing, and is found as soon as a reader asks again. An index also ends if it outgrows its share of the
//! memory limit.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use chary_plan::{Failure, Reason};
use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::DynamicObject;
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use super::events::Metadata;
use super::informer::Waker;
use crate::memory::{Kept, MemoryBudget, Usage};
use crate::{Cluster, WeakMap};

/// Items in one list page. The number is small, since a page is held in memory whole.
const PAGE_SIZE: u32 = 100;
/// How long after a watch has failed its readers are woken. The delay keeps them from spinning on a watch that always
/// fails.
const WAKE_AFTER_END: Duration = Duration::from_secs(2);
/// A reader that follows this key is woken by every change in the collection.
const ANY: &str = "";
/// What the maps take for each key of an object, besides the texts. Most keys have a B-tree node of their own.
const KEY_OVERHEAD: usize = 400;

/// What an index keeps of an object. A change to the object that leaves this value equal wakes no reader.
pub trait Indexed: PartialEq + Sized + Send + Sync + 'static {
    const COLLECTION: Collection;
    /// A field selector for the watch.
    const FIELDS: &'static str = "";

    /// Extracts the indexed value. `None` leaves the object out of the index.
    fn read(object: &Value) -> Option<Self>;

    fn keys(&self) -> Vec<String>;

    /// About how many bytes the value takes. The default suits a value that only an administrator can make large.
    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

/// The objects of one kind, in all namespaces.
pub struct Collection {
    pub api_version: &'static str,
    pub kind: &'static str,
    /// A label selector, which may be empty.
    pub labels: &'static str,
    pub detail: Detail,
}

/// Whether an index watches only the objects' metadata or the whole objects.
pub enum Detail {
    Metadata,
    Whole,
}

/// Holds the running index of one collection, for all readers of one cluster.
pub struct SharedIndex<T>(WeakMap<(), Index<T>>);

impl<T> Default for SharedIndex<T> {
    fn default() -> Self {
        Self(WeakMap::default())
    }
}

/// One reader's access to a shared index. It calls its waker when an answer that it gave may have changed.
pub struct IndexReader<T> {
    shared: Arc<SharedIndex<T>>,
    cluster: Cluster,
    waker: Waker,
    in_use: Mutex<Option<Arc<Index<T>>>>,
}

impl<T: Indexed> IndexReader<T> {
    pub fn new(shared: Arc<SharedIndex<T>>, cluster: Cluster, waker: Waker) -> Self {
        Self { shared, cluster, waker, in_use: Mutex::default() }
    }

    /// The objects that have any of `keys`, once for each key that matches. A kind that is not served fails as
    /// `NotFound`.
    pub async fn find(&self, keys: &[String]) -> Result<Vec<Arc<T>>, Failure> {
        self.look(keys, |entries| {
            let found = keys.iter().filter_map(|key| entries.by_key.get(key));
            found.flat_map(BTreeMap::values).cloned().collect()
        })
        .await
    }

    pub async fn all(&self) -> Result<Vec<Arc<T>>, Failure> {
        self.look(&[ANY.into()], |entries| {
            entries.by_name.values().map(|it| it.value.clone()).collect()
        })
        .await
    }

    /// Returns what [`all`](Self::all) does, but from a new list request. The result cannot lag, no watch is started,
    /// and a later change does not wake the reader.
    pub async fn list(&self) -> Result<Vec<Arc<T>>, Failure> {
        let Collection { api_version, kind, labels, .. } = T::COLLECTION;
        let resource = self.cluster.resolve(api_version, kind).await?;
        let objects = self.cluster.list(&resource, None, Some(labels)).await?;
        Ok(objects.iter().filter_map(T::read).map(Arc::new).collect())
    }

    async fn look<R>(
        &self,
        keys: &[String],
        read: impl FnOnce(&Entries<T>) -> R,
    ) -> Result<R, Failure> {
        let index = self.running_or_new();
        if let Err(failure) = index.task.get_or_init(|| index.start(&self.cluster)).await {
            index.ended.store(true, Ordering::SeqCst);
            return Err(failure.clone());
        }
        let mut entries = index.entries.lock();
        keys.iter().for_each(|key| entries.follow(key, &self.waker));
        Ok(read(&entries))
    }

    fn running_or_new(&self) -> Arc<Index<T>> {
        let entries = || Entries::new(self.cluster.memory().cloned()).into();
        let new = || Index { task: OnceCell::new(), ended: false.into(), entries: entries() };
        let index = self.shared.0.usable_or_make((), |it| !it.ended.load(Ordering::SeqCst), new);
        self.in_use.lock().insert(index).clone()
    }
}

struct Index<T> {
    task: OnceCell<Result<AbortOnDropHandle<()>, Failure>>,
    entries: Mutex<Entries<T>>,
    /// Set when the watch has failed, so that events may have been missed. The next reader then starts a new index.
    ended: AtomicBool,
}

/// A watch event, reduced to what an index keeps of it.
enum News<T> {
    Listing,
    Listed,
    /// An object's namespace and name, and its new indexed value. `None` removes the object from the index.
    Object(String, Option<T>),
}

type NewsStream<T> = BoxStream<'static, Result<News<T>, Failure>>;

impl<T: Indexed> Index<T> {
    async fn start(self: &Arc<Self>, cluster: &Cluster) -> Result<AbortOnDropHandle<()>, Failure> {
        let Collection { api_version, kind, labels, detail } = T::COLLECTION;
        let resource = cluster.resolve(api_version, kind).await?;
        let config = Config::default().labels(labels).fields(T::FIELDS).page_size(PAGE_SIZE);
        let mut news = match detail {
            Detail::Metadata => {
                cluster.watch::<Metadata>(&resource, None, config).map(digest).boxed()
            }
            Detail::Whole => {
                cluster.watch::<DynamicObject>(&resource, None, config).map(digest).boxed()
            }
        };
        let empty = || Entries::new(cluster.memory().cloned());
        let mut entries = empty();
        loop {
            let ended = || Failure::new(Reason::Internal, format!("the watch of {kind} has ended"));
            match news.next().await.ok_or_else(ended)?? {
                News::Listing => entries = empty(),
                News::Object(name, digest) => entries.put(name, digest)?,
                News::Listed => break,
            }
        }
        *self.entries.lock() = entries;
        Ok(AbortOnDropHandle::new(tokio::spawn(Self::follow(Arc::downgrade(self), news))))
    }

    async fn follow(index: Weak<Self>, mut news: NewsStream<T>) {
        while let Some(Ok(News::Object(name, digest))) = news.next().await {
            if index.upgrade().is_none_or(|it| it.entries.lock().put(name, digest).is_err()) {
                break;
            }
        }
        index.upgrade().inspect(|index| index.ended.store(true, Ordering::SeqCst));
        drop(news);
        tokio::time::sleep(WAKE_AFTER_END).await;
        if let Some(index) = index.upgrade() {
            index.entries.lock().followers.drain().for_each(|(_, followers)| wake(followers));
        }
    }
}

fn digest<K: Serialize, T: Indexed>(event: Result<Event<K>, Failure>) -> Result<News<T>, Failure> {
    let name = |it: &Value| format!("{}/{}", it["metadata"]["namespace"], it["metadata"]["name"]);
    Ok(match event? {
        Event::Init => News::Listing,
        Event::InitDone => News::Listed,
        Event::Delete(object) => News::Object(name(&json!(object)), None),
        Event::Apply(object) | Event::InitApply(object) => {
            let object = json!(object);
            News::Object(name(&object), T::read(&object))
        }
    })
}

/// The wakers of the readers that follow one key. The map's key is the waker's pointer, so that none is registered
/// twice.
type Followers = HashMap<usize, Weak<dyn Fn() + Send + Sync>>;

/// The content of an index, and the readers that wait for it to change.
struct Entries<T> {
    by_name: HashMap<String, Entry<T>>,
    by_key: HashMap<String, BTreeMap<String, Arc<T>>>,
    /// The readers to wake, by the index key that they looked up. Each is woken once, by the next change under that
    /// key.
    followers: HashMap<String, Followers>,
    budget: Option<Arc<MemoryBudget>>,
    /// The size of all entries.
    bytes: usize,
}

struct Entry<T> {
    value: Arc<T>,
    bytes: usize,
    _memory: Option<Kept>,
}

impl<T: Indexed> Entries<T> {
    fn new(budget: Option<Arc<MemoryBudget>>) -> Self {
        let (by_name, by_key, followers) = Default::default();
        Self { by_name, by_key, followers, budget, bytes: 0 }
    }

    /// Fails, and changes nothing, if the index would outgrow its share of the memory limit.
    fn put(&mut self, name: String, new: Option<T>) -> Result<(), Failure> {
        let old = self.by_name.get(&name);
        if old.map(|it| &*it.value) == new.as_ref() {
            return Ok(());
        }
        let new_keys = new.iter().flat_map(T::keys).collect::<Vec<_>>();
        let texts = new_keys.iter().map(|key| key.len() + name.len() + KEY_OVERHEAD);
        let bytes = new.as_ref().map_or(0, |it| it.size() + name.len() + texts.sum::<usize>());
        let total = self.bytes - old.map_or(0, |it| it.bytes) + bytes;
        if let Some(share) = self.budget.as_ref().and_then(|it| it.index_share())
            && total > share
        {
            return Err(too_large(T::COLLECTION.kind, share));
        }
        self.bytes = total;
        let mut touched =
            self.by_name.remove(&name).map(|old| old.value.keys()).unwrap_or_default();
        for key in &touched {
            if self
                .by_key
                .get_mut(key)
                .is_some_and(|it| it.remove(&name).is_some() && it.is_empty())
            {
                self.by_key.remove(key);
            }
        }
        if let Some(value) = new.map(Arc::new) {
            for key in new_keys {
                self.by_key.entry(key.clone()).or_default().insert(name.clone(), value.clone());
                touched.push(key);
            }
            let _memory = self.budget.as_ref().and_then(|it| it.keep(Usage::Store, bytes));
            self.by_name.insert(name, Entry { value, bytes, _memory });
        }
        touched.push(ANY.into());
        touched.iter().filter_map(|key| self.followers.remove(key)).for_each(wake);
        Ok(())
    }

    fn follow(&mut self, key: &str, waker: &Waker) {
        // Dead wakers are swept only when the map would have to grow, so that sweeping costs no more than growing.
        if self.followers.len() == self.followers.capacity() {
            self.followers.retain(|_, all| all.values().any(|it| it.strong_count() > 0));
        }
        let followers = self.followers.entry(key.into()).or_default();
        if followers.len() == followers.capacity() {
            followers.retain(|_, it| it.strong_count() > 0);
        }
        followers.insert(Arc::as_ptr(waker).addr(), Arc::downgrade(waker));
    }
}

/// The failure is `Internal`, so the reader retries: no watch is left to tell the reader that the objects are gone.
fn too_large(kind: &str, share: usize) -> Failure {
    let message = format!(
        "the operator has {}Mi to keep track of the cluster's {kind} objects, and they need more; delete any that are \
         unusually large, or raise the chart's resources.limits.memory",
        share >> 20
    );
    Failure::new(Reason::Internal, message)
}

fn wake(followers: Followers) {
    followers.values().filter_map(Weak::upgrade).for_each(|wake| wake());
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    impl Indexed for &'static str {
        const COLLECTION: Collection =
            Collection { api_version: "v1", kind: "Pod", labels: "", detail: Detail::Whole };

        fn read(_: &Value) -> Option<Self> {
            None
        }

        fn keys(&self) -> Vec<String> {
            self.split(' ').map(Into::into).collect()
        }
    }

    #[test]
    fn only_a_change_under_its_key_wakes_a_follower() {
        let (mut entries, count) = (Entries::new(None), Arc::new(AtomicUsize::new(0)));
        let counter = count.clone();
        let waker: Waker = Arc::new(move || _ = counter.fetch_add(1, Ordering::SeqCst));
        for (keys, woken) in
            [(Some("b"), 0), (Some("a b"), 1), (Some("a b"), 0), (Some("c"), 1), (None, 0)]
        {
            entries.follow("a", &waker);
            entries.put("one".into(), keys).unwrap();
            assert_eq!(count.swap(0, Ordering::SeqCst), woken, "{keys:?}");
        }
        assert!(entries.by_key.is_empty() && entries.by_name.is_empty());
    }

    #[test]
    fn entries_count_against_the_budget_up_to_their_share() {
        let budget = MemoryBudget::new(Some(128 << 20));
        let (mut entries, room) = (Entries::new(Some(budget.clone())), budget.room());
        let large = Some(&*"k".repeat(3 << 20).leak());
        entries.put("one".into(), large).unwrap();
        entries.put("two".into(), large).unwrap();
        assert_eq!((room - budget.room()) >> 20, 6);

        let refusal = entries.put("three".into(), large).unwrap_err();
        assert!(refusal.message.contains("8Mi to keep track of the cluster's Pod"), "{refusal}");
        entries.put("one".into(), Some("small")).unwrap();
        entries.put("three".into(), large).unwrap();
        drop(entries);
        assert_eq!(budget.room(), room);
    }
}
