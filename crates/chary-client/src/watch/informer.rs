//! One watch of targets, shared by its readers, and ended when unused.
//!
//! It starts at the present and keeps only the resourceVersions of the objects that somebody asked about: even a
//! Secret's metadata can hold its values, and unrelated objects cost no memory. Workloads are the exception. They are
//! watched whole and cached briefly, since each of a rollout's many status updates would otherwise cost a read.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use chary_plan::kubernetes::pods;
use chary_plan::{Failure, Reason, Ref};
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;
use slab::Slab;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use super::versions::{Event, EventType, VersionWatch};
use crate::list::{AS_METADATA, AS_METADATA_LIST};
use crate::list_cache::{self, ITEMS_PER_WANTED, ListCache, WORTH_A_LIST};
use crate::{Cluster, Error, Request};

/// Tells a reader that something that it has read may have changed.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// How long listed objects are cached. An object that is not read by then, such as a suspended resource's target, never
/// will be.
const LIST_KEPT: Duration = Duration::from_secs(60);
/// The longest that a workload from an event is cached. Some are never read, such as the echo of a reader's own write.
const REPORT_KEPT: Duration = Duration::from_secs(5);

/// An object's resourceVersion, or the fact that the object does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Revision {
    Absent,
    At(u64),
    /// An aggregated server's resourceVersion need not be a number.
    Unordered,
}

impl Revision {
    pub(super) fn of(object: Option<&Value>) -> Self {
        object.map_or(Self::Absent, |object| {
            Self::parse(object["metadata"]["resourceVersion"].as_str().unwrap_or_default())
        })
    }

    pub(super) fn is_after(self, other: Self) -> bool {
        matches!((self, other), (Self::At(this), Self::At(other)) if this > other)
    }

    fn parse(resource_version: &str) -> Self {
        resource_version.parse().map_or(Self::Unordered, Self::At)
    }
}

#[derive(Default)]
pub(super) struct MetadataInformer {
    task: OnceCell<Result<AbortOnDropHandle<()>, Error>>,
    /// By their [`list_cache::Key`].
    objects: Mutex<HashMap<Arc<str>, Watched>>,
    listed: ListCache,
    /// The subscribed workloads, as their last events have reported them.
    reported: ListCache,
    /// Whether a timer is running that will clear `reported`.
    has_reports: AtomicBool,
    /// Set when the watch has failed, so that events may have been missed. Every reader then reads again, and starts a
    /// new informer.
    ended: AtomicBool,
    spans_namespaces: bool,
    /// The count of informers that this one is a part of.
    _started: Option<Arc<AtomicUsize>>,
}

/// An informer's state for one object that a reader has subscribed to.
struct Watched {
    /// The wakers of the object's readers. There can be many: all Objects of a namespace may read one ServiceAccount.
    wakers: Slab<Waker>,
    last_event: Option<LastEvent>,
    first_read: Option<Arc<OnceCell<Revision>>>,
}

impl Default for Watched {
    fn default() -> Self {
        Self { wakers: Slab::with_capacity(2), last_event: None, first_read: None }
    }
}

impl Watched {
    fn wake(&self) {
        self.wakers.iter().for_each(|(_, wake)| wake());
    }
}

#[derive(Clone, Copy)]
struct LastEvent {
    revision: Revision,
    deleted: bool,
}

impl MetadataInformer {
    pub(super) fn new(objects: &Ref, started: Option<Arc<AtomicUsize>>) -> Self {
        Self {
            spans_namespaces: started.is_some() && objects.namespace.is_none(),
            _started: started,
            ..Self::default()
        }
    }

    /// Starts the watch of `objects`, unless another reader has.
    pub(super) async fn run(
        self: &Arc<Self>,
        cluster: &Cluster,
        objects: Ref,
    ) -> Result<(), Error> {
        let started = self.task.get_or_init(|| Box::pin(self.start(cluster, objects))).await;
        started.as_ref().map(drop).map_err(Error::clone).inspect_err(|_| self.end())
    }

    async fn start(
        self: &Arc<Self>,
        cluster: &Cluster,
        objects: Ref,
    ) -> Result<AbortOnDropHandle<()>, Error> {
        let resource = cluster.resolve(&objects.api_version, &objects.kind).await?;
        let namespace = objects.namespace.as_deref();
        let selector = if objects.name.is_empty() {
            String::new()
        } else {
            format!("metadata.name={}", objects.name)
        };

        let collection =
            Request::get(resource.collection_path(namespace)?).query("fieldSelector", selector);
        let first = collection.clone().accept(AS_METADATA_LIST).query("limit", "1");
        let mut now = cluster.page(first).await?;
        let size = if now.next().is_none() {
            Some(1)
        } else {
            now.metadata.remaining_item_count.map(|rest| rest + 1)
        };
        let mut version = now.metadata.resource_version.take().unwrap_or_default();
        drop(now);
        let keys = cluster.shared.informers.take_expected(&objects);
        // Across namespaces, Kubernetes' own ServiceAccount and ConfigMap in each come on top.
        let most = keys.len() * if self.spans_namespaces { ITEMS_PER_WANTED } else { 2 };
        if keys.len() >= WORTH_A_LIST && size.is_some_and(|size| size <= most as i64) {
            // A failed list is ignored: each object is then read with a GET, which reports its own error.
            match self.listed.fill(cluster, &objects, keys).await {
                Ok(listed_at) => version = listed_at.unwrap_or(version),
                Err(_) => self.listed.clear(),
            }
            self.after(LIST_KEPT, |informer| informer.listed.clear());
        }

        if version.is_empty() {
            let failure = Failure::new(
                Reason::Unsupported,
                "the server gave no resourceVersion to watch from",
            );
            // Callers take an error with a status code to mean that this identity cannot watch, and fall back to plain
            // reads.
            return Err(Error { code: Some(200), ..failure.into() });
        }
        let collection =
            if pods::is_workload(&objects) { collection } else { collection.accept(AS_METADATA) };
        let watch = VersionWatch::open(cluster, collection, version).await?;
        Ok(AbortOnDropHandle::new(tokio::spawn(Self::follow(Arc::downgrade(self), objects, watch))))
    }

    async fn follow(informer: Weak<Self>, mut at: Ref, mut watch: VersionWatch) {
        loop {
            let (event, Some(informer)) = (watch.next().await, informer.upgrade()) else { return };
            let Some(event) = event else { return informer.end() };
            let (metadata, deleted) = (&event.object.metadata, event.type_ == EventType::Deleted);
            (at.namespace, at.name) = (metadata.namespace.clone(), metadata.name.clone());
            if pods::is_workload(&at) {
                informer.cache_report(&watch.cluster, &at, &event);
            }
            let revision = Revision::parse(&metadata.resource_version);
            informer.publish(&at, LastEvent { revision, deleted });
        }
    }

    fn cache_report(self: &Arc<Self>, cluster: &Cluster, at: &Ref, event: &Event) {
        self.reported.take_text(at);
        let is_wanted = event.type_ == EventType::Modified
            && self.objects.lock().contains_key(&*list_cache::key_of(at));
        let Some(text) = is_wanted.then(|| event.text()).flatten() else { return };
        self.reported.put(cluster, at, text);
        if !self.has_reports.swap(true, Ordering::SeqCst) {
            self.after(REPORT_KEPT, |informer| {
                informer.has_reports.store(false, Ordering::SeqCst);
                informer.reported.clear();
            });
        }
    }

    /// Runs `action` after `delay`, unless the informer is gone by then.
    fn after(self: &Arc<Self>, delay: Duration, action: fn(&Self)) {
        let informer = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            informer.upgrade().inspect(|informer| action(informer));
        });
    }

    pub(super) fn interest(self: &Arc<Self>, key: &str, waker: &Waker) -> Interest {
        let mut objects = self.objects.lock();
        let entry = objects.entry(key.into());
        let key = entry.key().clone();
        let slot = entry.or_default().wakers.insert(waker.clone());
        Interest { informer: self.clone(), key, slot }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::SeqCst)
    }

    pub(super) fn end(&self) {
        self.ended.store(true, Ordering::SeqCst);
        self.objects.lock().values().for_each(Watched::wake);
    }

    fn publish(&self, at: &Ref, event: LastEvent) {
        // The listed copy is dropped before the event is noted. A reader that comes in between then reads the object anew.
        self.listed.take_text(at);
        if let Some(watched) = self.objects.lock().get_mut(&*list_cache::key_of(at)) {
            watched.last_event = Some(event);
            watched.wake();
        }
    }
}

/// One reader's subscription to the events of one object. An informer runs for as long as it has a subscription.
pub(super) struct Interest {
    informer: Arc<MetadataInformer>,
    key: Arc<str>,
    /// The index of this reader's waker among the object's wakers.
    slot: usize,
}

/// Two interests are equal if they are in the same object and come from the same informer.
impl PartialEq for Interest {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.informer, &other.informer) && self.key == other.key
    }
}

impl Eq for Interest {}

impl Hash for Interest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Arc::as_ptr(&self.informer), &self.key).hash(state);
    }
}

impl Interest {
    /// Another reader's interest in the same object.
    pub(super) fn for_reader(&self, waker: &Waker) -> Self {
        self.informer.interest(&self.key, waker)
    }

    pub(super) fn spans_namespaces(&self) -> bool {
        self.informer.spans_namespaces
    }

    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn is_listed(&self, at: &Ref) -> bool {
        self.informer.listed.has(at)
    }

    /// Takes the object from the informer's first list, if no event for it has come since. This works once, and never
    /// reports absence.
    pub(super) fn take_listed(&self, at: &Ref) -> Option<Box<RawValue>> {
        self.informer.listed.take_text(at).flatten()
    }

    pub(super) fn is_reported(&self, at: &Ref) -> bool {
        self.informer.reported.has(at)
    }

    /// Takes the workload from its last event. That may be older than the reader's own last write.
    pub(super) fn take_reported(&self, at: &Ref) -> Option<Box<RawValue>> {
        self.informer.reported.take_text(at).flatten()
    }

    fn last_event(&self) -> Option<LastEvent> {
        self.informer.objects.lock().get(&self.key)?.last_event
    }

    pub(super) fn has_news_since(&self, seen: Revision) -> bool {
        self.informer.has_ended()
            || self.last_event().is_some_and(|event| match (seen, event.revision) {
                (Revision::Absent, _) => !event.deleted,
                (Revision::At(seen), Revision::At(latest)) => latest > seen,
                _ => true,
            })
    }

    /// The object's resourceVersion as the informer knows it. If it knows none, `read` is called, once for all readers.
    pub(super) async fn revision_or(
        &self,
        read: impl Future<Output = Result<Revision, Error>>,
    ) -> Result<Revision, Error> {
        if let Some(event) = self.last_event() {
            return Ok(if event.deleted { Revision::Absent } else { event.revision });
        }
        let first_read = self
            .informer
            .objects
            .lock()
            .entry(self.key.clone())
            .or_default()
            .first_read
            .get_or_insert_default()
            .clone();
        first_read.get_or_try_init(|| read).await.copied()
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut objects = self.informer.objects.lock();
        let Some(watched) = objects.get_mut(&self.key) else { return };
        watched.wakers.try_remove(self.slot);
        if watched.wakers.is_empty() {
            objects.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn publish(informer: &MetadataInformer, name: &str, version: u64, deleted: bool) {
        let at = Ref::new("v1", "Secret", None, name);
        informer.publish(&at, LastEvent { revision: Revision::At(version), deleted });
    }

    #[tokio::test]
    async fn a_second_read_hides_a_change_unless_the_first_is_kept() {
        let (informer, waker): (Arc<MetadataInformer>, Waker) = (Arc::default(), Arc::new(|| ()));
        let set = crate::WatchSet::new(waker.clone());
        let read = |version| set.note(Some(informer.interest("a", &waker)), Revision::At(version));
        read(4);
        set.keeping_earlier_reads(async { read(5) }).await;
        publish(&informer, "a", 5, false);
        assert!(set.is_stale());
        read(5);
        assert!(!set.is_stale());
    }

    #[test]
    fn only_a_later_revision_of_its_own_object_is_news_to_a_reader() {
        let (informer, wakes) = (Arc::<MetadataInformer>::default(), Arc::new(AtomicUsize::new(0)));
        let counter = wakes.clone();
        let interest = informer.interest(
            "a",
            &(Arc::new(move || _ = counter.fetch_add(1, Ordering::SeqCst)) as Waker),
        );
        publish(&informer, "other", 9, false);
        assert_eq!((wakes.load(Ordering::SeqCst), informer.objects.lock().len()), (0, 1));

        publish(&informer, "a", 5, false);
        let is_news = |seen| interest.has_news_since(seen);
        assert_eq!(
            [Revision::At(4), Revision::At(5), Revision::Absent].map(is_news),
            [true, false, true]
        );
        publish(&informer, "a", 6, true);
        assert_eq!([Revision::At(5), Revision::Absent].map(is_news), [true, false]);

        informer.end();
        assert!(is_news(Revision::Absent), "an informer that has ended may have missed anything");
        assert_eq!(wakes.load(Ordering::SeqCst), 3);
        drop(interest);
        assert!(informer.objects.lock().is_empty());
    }
}
