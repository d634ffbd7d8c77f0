//! One metadata watch, shared per identity, kind and namespace, and ended when unused.
//!
//! It starts at the present and keeps resourceVersions only, and only of the objects that somebody
//! asked about: even a Secret's metadata can hold its values, and unrelated objects cost no memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use chary_plan::{Reason, Ref};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::task::AbortHandle;

use super::Waker;
use super::stock::Stock;
use crate::{Cluster, Error, Request};

const AS_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const AS_METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// The server ends a watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 290;
const RECONNECT_PAUSES_MS: [u64; 3] = [100, 1000, 3000];
const MAX_EVENT_BYTES: usize = 8 << 20;
/// What has not been read by then, such as a suspended resource's target, never will be.
const STOCK_KEPT: Duration = Duration::from_secs(60);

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

    fn parse(resource_version: &str) -> Self {
        resource_version.parse().map_or(Self::Unordered, Self::At)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    user: Option<Arc<str>>,
    collection: String,
    /// Set where RBAC allows this one name only.
    name: Option<String>,
}

impl Scope {
    fn request(&self) -> Request {
        let request = Request::get(&self.collection);
        self.name.iter().fold(request, |request, name| {
            request.query("fieldSelector", format!("metadata.name={name}"))
        })
    }

    async fn watch_from(&self, cluster: &Cluster, version: &str) -> Result<Body, Error> {
        let request = self
            .request()
            .accept(AS_METADATA)
            .query("watch", "true")
            .query("resourceVersion", version);
        let request = request
            .query("allowWatchBookmarks", "true")
            .query("timeoutSeconds", WATCH_SECONDS.to_string());
        Ok(cluster.open(&request).await?.into_body())
    }
}

#[derive(Default)]
pub(crate) struct Feeds(Mutex<HashMap<Scope, Weak<Feed>>>);

impl Feeds {
    fn running(&self, scope: &Scope) -> Option<Arc<Feed>> {
        self.0.lock().get(scope)?.upgrade().filter(|feed| !feed.has_ended())
    }

    fn running_or_new(&self, scope: &Scope) -> Arc<Feed> {
        let mut feeds = self.0.lock();
        feeds.get(scope).and_then(Weak::upgrade).filter(|feed| !feed.has_ended()).unwrap_or_else(
            || {
                let feed = Arc::default();
                feeds.retain(|_, feed| feed.strong_count() > 0);
                feeds.insert(scope.clone(), Arc::downgrade(&feed));
                feed
            },
        )
    }
}

impl Cluster {
    /// From now on, events for `at` call `waker`. `None` if this identity cannot watch it.
    pub(super) async fn watch(&self, at: &Ref, waker: &Waker) -> Result<Option<Interest>, Error> {
        let collection = self
            .resolve(&at.api_version, &at.kind)
            .await?
            .collection_path(at.namespace.as_deref())?;
        let wide = Scope { user: self.user.clone(), collection, name: None };
        let narrow = Scope { name: Some(at.name.clone()), ..wide.clone() };
        let scopes = if self.shared.feeds.running(&narrow).is_some() {
            vec![narrow]
        } else {
            vec![wide, narrow]
        };
        for scope in scopes {
            let feed = self.shared.feeds.running_or_new(&scope);
            match feed.task.get_or_init(|| feed.start(self, scope, at)).await {
                Ok(_) => return Ok(Some(feed.interest(&at.name, waker))),
                Err(error) => {
                    feed.end();
                    if error.failure.reason == Reason::Unreachable {
                        return Err(error.clone());
                    }
                }
            }
        }
        Ok(None)
    }
}

#[derive(Default)]
struct Feed {
    task: OnceCell<Result<AbortHandle, Error>>,
    objects: Mutex<HashMap<Arc<str>, Watched>>,
    stock: Mutex<Stock>,
    /// Events may have been missed. Every reader then reads again, and starts a new feed.
    ended: AtomicBool,
}

#[derive(Default)]
struct Watched {
    wakers: Vec<Waker>,
    last_event: Option<LastEvent>,
    first_read: Option<Arc<OnceCell<Revision>>>,
}

#[derive(Clone, Copy)]
struct LastEvent {
    revision: Revision,
    deleted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) name: String,
    resource_version: String,
    /// Of a list, like the next.
    r#continue: String,
    remaining_item_count: Option<usize>,
}

impl Metadata {
    /// The size of a collection, from a list that was cut after one item.
    fn size(&self) -> Option<usize> {
        if self.r#continue.is_empty() { Some(1) } else { Some(self.remaining_item_count? + 1) }
    }
}

#[derive(Deserialize)]
pub(super) struct Object {
    #[serde(default)]
    pub(super) metadata: Metadata,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Object,
}

/// The server can no longer say what happened since our resourceVersion.
struct Expired;

impl Feed {
    async fn start(
        self: &Arc<Self>,
        cluster: &Cluster,
        scope: Scope,
        first: &Ref,
    ) -> Result<AbortHandle, Error> {
        let now: Object =
            cluster.send(scope.request().accept(AS_METADATA_LIST).query("limit", "1")).await?.body;
        let size = now.metadata.size().filter(|_| scope.name.is_none());
        let mut version = now.metadata.resource_version;
        // Where the list fails, the single reads will say why, if they fail too.
        if let Some(names) = size.and_then(|size| cluster.shared.expected.take(first, size))
            && let Ok((stock, listed_at)) = Stock::list(cluster, &scope.collection, names).await
        {
            self.lay_in(stock);
            version = listed_at;
        }
        let body = scope.watch_from(cluster, &version).await?;
        let follower = Follower { feed: Arc::downgrade(self), version };
        Ok(tokio::spawn(follower.run(cluster.clone(), scope, body)).abort_handle())
    }

    fn lay_in(self: &Arc<Self>, stock: Stock) {
        *self.stock.lock() = stock;
        let feed = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(STOCK_KEPT).await;
            feed.upgrade().inspect(|feed| *feed.stock.lock() = Stock::default());
        });
    }

    fn interest(self: &Arc<Self>, name: &str, waker: &Waker) -> Interest {
        let mut objects = self.objects.lock();
        let entry = objects.entry(name.into());
        let name = entry.key().clone();
        entry.or_default().wakers.push(waker.clone());
        Interest { feed: self.clone(), name, waker: waker.clone() }
    }

    fn has_ended(&self) -> bool {
        self.ended.load(Ordering::SeqCst)
    }

    fn end(&self) {
        self.ended.store(true, Ordering::SeqCst);
        self.objects.lock().values().flat_map(|watched| &watched.wakers).for_each(|wake| wake());
    }

    fn publish(&self, name: &str, event: LastEvent) {
        // First: a reader that comes in between then either misses the stock, or is woken.
        self.stock.lock().discard(name);
        if let Some(watched) = self.objects.lock().get_mut(name) {
            watched.last_event = Some(event);
            watched.wakers.iter().for_each(|wake| wake());
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        if let Some(Ok(task)) = self.task.get() {
            task.abort();
        }
    }
}

struct Follower {
    feed: Weak<Feed>,
    version: String,
}

impl Follower {
    async fn run(mut self, cluster: Cluster, scope: Scope, first: Body) {
        let mut next = Some(first);
        while let Some(body) = next {
            next = match self.follow(body).await {
                Ok(()) => self.reconnect(&cluster, &scope).await,
                Err(Expired) => None,
            };
        }
        if let Some(feed) = self.feed.upgrade() {
            feed.end();
        }
    }

    async fn reconnect(&self, cluster: &Cluster, scope: &Scope) -> Option<Body> {
        for pause in RECONNECT_PAUSES_MS {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            match scope.watch_from(cluster, &self.version).await {
                Err(error) if error.failure.reason == Reason::Unreachable => {}
                body => return body.ok(),
            }
        }
        None
    }

    /// Reads events until the connection ends.
    async fn follow(&mut self, mut body: Body) -> Result<(), Expired> {
        let mut pending = Vec::new();
        while let Ok(Some(Ok(frame))) =
            tokio::time::timeout(Duration::from_secs(WATCH_SECONDS + 10), body.frame()).await
        {
            for piece in frame
                .data_ref()
                .into_iter()
                .flat_map(|data| data.split_inclusive(|byte| *byte == b'\n'))
            {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.handle(&std::mem::take(&mut pending))?;
                }
            }
            if pending.len() > MAX_EVENT_BYTES {
                return Err(Expired);
            }
        }
        Ok(())
    }

    fn handle(&mut self, line: &[u8]) -> Result<(), Expired> {
        let event = serde_json::from_slice::<Event>(line)
            .ok()
            .filter(|event| event.r#type != "ERROR")
            .ok_or(Expired)?;
        let Metadata { name, resource_version, .. } = event.object.metadata;
        let last = LastEvent {
            revision: Revision::parse(&resource_version),
            deleted: event.r#type == "DELETED",
        };
        // A bookmark has no name, so it only moves the version on.
        self.feed.upgrade().ok_or(Expired)?.publish(&name, last);
        self.version = resource_version;
        Ok(())
    }
}

/// One reader's interest in one object. The feed lives as long as it has any.
pub(super) struct Interest {
    feed: Arc<Feed>,
    name: Arc<str>,
    waker: Waker,
}

impl Interest {
    /// Another reader's interest in the same object.
    pub(super) fn for_reader(&self, waker: &Waker) -> Self {
        self.feed.interest(&self.name, waker)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.feed, &other.feed) && self.name == other.name
    }

    /// The object as the feed's first list showed it, once, if no event has come since.
    pub(super) fn take_listed(&self, at: &Ref) -> Option<Value> {
        self.feed.stock.lock().take(at)
    }

    fn last_event(&self) -> Option<LastEvent> {
        self.feed.objects.lock().get(&self.name)?.last_event
    }

    pub(super) fn has_news_since(&self, seen: Revision) -> bool {
        self.feed.has_ended()
            || self.last_event().is_some_and(|event| match (seen, event.revision) {
                (Revision::Absent, _) => !event.deleted,
                (Revision::At(seen), Revision::At(latest)) => latest > seen,
                _ => true,
            })
    }

    /// The object's revision as the feed knows it, or else as `read` finds it, once for all readers.
    pub(super) async fn revision_or(
        &self,
        read: impl Future<Output = Result<Revision, Error>>,
    ) -> Result<Revision, Error> {
        if let Some(event) = self.last_event() {
            return Ok(if event.deleted { Revision::Absent } else { event.revision });
        }
        let first_read = self
            .feed
            .objects
            .lock()
            .entry(self.name.clone())
            .or_default()
            .first_read
            .get_or_insert_default()
            .clone();
        first_read.get_or_try_init(|| read).await.copied()
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut objects = self.feed.objects.lock();
        let Some(watched) = objects.get_mut(&self.name) else { return };
        if let Some(position) =
            watched.wakers.iter().rposition(|waker| Arc::ptr_eq(waker, &self.waker))
        {
            watched.wakers.swap_remove(position);
        }
        if watched.wakers.is_empty() {
            objects.remove(&self.name);
        }
    }
}
