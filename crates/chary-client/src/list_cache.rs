//! Reading by the list, for when many objects of one kind are about to be read.

use std::collections::{HashMap, HashSet};

use chary_plan::Ref;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::memory::{Kept, Usage};
use crate::{Cluster, Error};

/// With fewer wanted objects of one kind and namespace than this, each is read with a GET.
pub(crate) const WORTH_A_LIST: usize = 5;
/// A list stops after this many items for each wanted object, in case the wanted ones are a few among thousands.
pub(crate) const ITEMS_PER_WANTED: usize = 10;
/// The most items in one page. This many ordinary objects fit in a page's size limit.
const LONGEST_PAGE: usize = 1000;
const LISTS_AT_ONCE: usize = 16;

/// An object's name, after its namespace and a slash if it has one.
pub(crate) type Key = Box<str>;
pub(crate) type Keys = HashSet<Key>;

pub(crate) fn key(namespace: Option<&str>, name: &str) -> Key {
    namespace.map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}").into())
}

pub(crate) fn key_of(at: &Ref) -> Key {
    key(at.namespace.as_deref(), &at.name)
}

/// The object of the kind of `like` that has this `key`.
pub(crate) fn object_at(like: &Ref, key: &str) -> Ref {
    let (namespace, name) =
        key.split_once('/').map_or((None, key), |(namespace, name)| (Some(namespace), name));
    Ref::new(&like.api_version, &like.kind, namespace, name)
}

/// `objects` by their collection, which is a `Ref` without a name.
pub(crate) fn by_collection(objects: impl IntoIterator<Item = Ref>) -> HashMap<Ref, Keys> {
    let mut collections = HashMap::<_, Keys>::new();
    for at in objects {
        let key = key_of(&at);
        collections.entry(Ref { name: String::new(), ..at }).or_default().insert(key);
    }
    collections
}

/// Objects that came by a list or a watch, ahead of their read. Each entry serves one read, and `None` means that the object is proven absent.
#[derive(Default)]
pub(crate) struct ListCache(Mutex<HashMap<Ref, Option<Listed>>>);

struct Listed {
    text: Box<RawValue>,
    _memory: Option<Kept>,
}

impl Listed {
    /// `None` if the memory budget has no room for `text`.
    fn new(cluster: &Cluster, text: Box<RawValue>) -> Option<Self> {
        let memory = match cluster.memory() {
            Some(budget) => Some(budget.keep(Usage::Buffer, text.get().len())?),
            None => None,
        };
        Some(Self { text, _memory: memory })
    }
}

impl ListCache {
    /// Lists the collections that hold many of `objects`. A failed list is ignored: each object is then read with a
    /// GET, which reports its own error.
    pub(crate) async fn of(cluster: &Cluster, objects: Vec<Ref>) -> Self {
        let cache = Self::default();
        let list = |(collection, keys): (Ref, Keys)| {
            let cache = &cache;
            async move { drop(cache.fill(cluster, &collection, keys).await) }
        };
        let collections =
            by_collection(objects).into_iter().filter(|(_, keys)| keys.len() >= WORTH_A_LIST);
        stream::iter(collections.collect::<Vec<_>>())
            .for_each_concurrent(LISTS_AT_ONCE, list)
            .await;
        cache
    }

    /// Caches the objects with these `keys` from the first pages of a collection, as far as the memory budget has room.
    /// Returns the list's resourceVersion.
    pub(crate) async fn fill(
        &self,
        cluster: &Cluster,
        collection: &Ref,
        mut keys: Keys,
    ) -> Result<Option<String>, Error> {
        let resource = cluster.resolve(&collection.api_version, &collection.kind).await?;
        let path = resource.collection_path(collection.namespace.as_deref())?;
        let mut items = keys.len() * ITEMS_PER_WANTED;
        let (mut pages, mut version) =
            (cluster.pages(path, None, items.min(LONGEST_PAGE)).boxed(), None);
        while items > 0
            && let Some(mut page) = pages.try_next().await?
        {
            let (mut cached, is_last) = (self.0.lock(), page.next().is_none());
            version = page.metadata.resource_version.take();
            for text in page.items.take().unwrap_or_default() {
                items = items.saturating_sub(1);
                let Some(key) = listed_key(&text).and_then(|key| keys.take(&key)) else { continue };
                let Some(listed) = Listed::new(cluster, text) else { return Ok(version) };
                cached.insert(object_at(collection, &key), Some(listed));
            }
            if is_last {
                cached.extend(keys.drain().map(|key| (object_at(collection, &key), None)));
            }
        }
        Ok(version)
    }

    /// Caches one object, if the memory budget has room.
    pub(crate) fn put(&self, cluster: &Cluster, at: &Ref, text: Box<RawValue>) {
        self.0.lock().extend(Listed::new(cluster, text).map(|it| (at.clone(), Some(it))));
    }

    pub(crate) fn has(&self, at: &Ref) -> bool {
        self.0.lock().contains_key(at)
    }

    /// Removes the entry for `at` from the cache. `None` if `at` was not listed, or has been taken already.
    pub(crate) fn take_text(&self, at: &Ref) -> Option<Option<Box<RawValue>>> {
        self.0.lock().remove(at).map(|entry| entry.map(|it| it.text))
    }

    pub(crate) fn clear(&self) {
        *self.0.lock() = HashMap::new();
    }
}

fn listed_key(item: &RawValue) -> Option<Key> {
    #[derive(Deserialize)]
    struct Item {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        namespace: Option<String>,
        name: String,
    }
    let Item { metadata } = serde_json::from_str(item.get()).ok()?;
    Some(key(metadata.namespace.as_deref(), &metadata.name))
}
