//! Reading by the list, for when many objects of one collection are about to be read.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use chary_plan::Ref;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Cluster, Error};

/// With fewer wanted objects of one kind and namespace than this, each is read with a GET.
const WORTH_A_LIST: usize = 5;
/// A list stops after this many items for each wanted object, in case the wanted ones are a few among thousands.
const ITEMS_PER_WANTED: usize = 10;
/// The most items in one page. This many ordinary objects fit in a page's size limit.
const LONGEST_PAGE: usize = 1000;
const LISTS_AT_ONCE: usize = 16;

pub(crate) type Names = HashSet<Box<str>>;

/// The collections that are worth a list, each as a `Ref` without a name.
pub(crate) fn by_collection(objects: impl IntoIterator<Item = Ref>) -> HashMap<Ref, Names> {
    let mut collections = HashMap::<_, Names>::new();
    for mut at in objects {
        let name = std::mem::take(&mut at.name);
        collections.entry(at).or_default().insert(name.into());
    }
    collections.retain(|_, names| names.len() >= WORTH_A_LIST);
    collections
}

/// Objects that were read ahead by list. Each entry serves one read, and `None` means that the object is proven absent.
#[derive(Default)]
pub(crate) struct ListCache(Mutex<HashMap<Ref, Option<Box<RawValue>>>>);

/// How many more bytes the lists that share this quota may keep. An object that does not fit is read with a GET.
#[derive(Default)]
pub(crate) struct ByteQuota(AtomicUsize);

impl ByteQuota {
    pub fn of(bytes: usize) -> Self {
        Self(bytes.into())
    }

    pub fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    fn take(&self, bytes: usize) {
        self.0.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(bytes));
    }

    fn is_used_up(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }
}

/// How much of a collection is listed.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    pub page_size: usize,
    pub items: usize,
    pub quota: &'a ByteQuota,
}

impl ListCache {
    /// Lists the collections that hold many of the wanted objects. A failed list is ignored: each object is then read
    /// with a GET, which reports its own error.
    pub(crate) async fn within(
        cluster: &Cluster,
        collections: HashMap<Ref, Names>,
        quota: &ByteQuota,
    ) -> Self {
        let cache = Self::default();
        let list = |(collection, names): (Ref, Names)| {
            let (cache, items) = (&cache, names.len() * ITEMS_PER_WANTED);
            let extent = Extent { page_size: items.min(LONGEST_PAGE), items, quota };
            async move { drop(cache.fill(cluster, &collection, names, extent).await) }
        };
        stream::iter(collections).for_each_concurrent(LISTS_AT_ONCE, list).await;
        cache
    }

    /// Caches the objects called `names` from the first pages of a collection. Returns the list's resourceVersion, if a
    /// list was made.
    pub(crate) async fn fill(
        &self,
        cluster: &Cluster,
        collection: &Ref,
        mut names: Names,
        Extent { page_size, mut items, quota }: Extent<'_>,
    ) -> Result<Option<String>, Error> {
        let resource = cluster.resolve(&collection.api_version, &collection.kind).await?;
        let path = resource.collection_path(collection.namespace.as_deref())?;
        let named = |name: Box<str>| Ref { name: name.into(), ..collection.clone() };
        let (mut pages, mut version) = (cluster.pages(path, None, page_size).boxed(), None);
        let _turn = cluster.shared.pages.acquire().await;
        while items > 0
            && !quota.is_used_up()
            && let Some(page) = pages.try_next().await?
        {
            let (mut cached, is_last) = (self.0.lock(), page.next().is_none());
            for item in page.items.unwrap_or_default() {
                items = items.saturating_sub(1);
                if let Some(name) = name_of(&item).and_then(|name| names.take(name.as_str())) {
                    quota.take(item.get().len());
                    cached.insert(named(name), Some(item));
                }
            }
            if is_last {
                cached.extend(names.drain().map(|name| (named(name), None)));
            }
            version = page.metadata.resource_version;
        }
        Ok(version)
    }

    pub(crate) fn has(&self, at: &Ref) -> bool {
        self.0.lock().contains_key(at)
    }

    /// Removes the entry for `at` from the cache. `None` if `at` was not listed, or has been taken already.
    pub(crate) fn take_text(&self, at: &Ref) -> Option<Option<Box<RawValue>>> {
        self.0.lock().remove(at)
    }

    pub(crate) fn clear(&self) {
        *self.0.lock() = HashMap::new();
    }
}

fn name_of(item: &RawValue) -> Option<String> {
    #[derive(Deserialize)]
    struct Item {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        name: String,
    }
    serde_json::from_str(item.get()).ok().map(|item: Item| item.metadata.name)
}
