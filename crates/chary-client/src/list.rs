//! Reading a collection, page by page.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chary_plan::json::parsed_size;
use futures::{Stream, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::memory::{self, Item, Temporary};
use crate::transport::{MAX_OBJECT_BYTES, ReplyLimit, TOO_LARGE};
use crate::{Cluster, Error, Request, Resource};

/// The `Accept` headers that ask for metadata alone.
pub const AS_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(crate) const AS_METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: usize = 500;
const ITEM_OVERHEAD: usize = 48;
/// The size limit of one list page, which is held in memory whole.
const PAGE_BYTES: ReplyLimit = ReplyLimit(8 << 20);
/// The limit of a page of one item.
const ITEM_BYTES: ReplyLimit = ReplyLimit(MAX_OBJECT_BYTES);

/// How many items to ask for in one page. A server cuts pages by count alone, so a page that turns out too large is
/// abandoned, and asked for again with fewer items.
pub(crate) struct PageSize {
    most: usize,
    next: AtomicUsize,
}

impl PageSize {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, next: most.into() })
    }

    /// Sends `list` with a `limit`.
    pub async fn ask<T, F>(&self, list: Request, send: impl Fn(Request) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut size = self.next.load(Ordering::Relaxed);
        loop {
            let request = list.clone().query("limit", size.to_string());
            match send(request.limited_to(if size > 1 { PAGE_BYTES } else { ITEM_BYTES })).await {
                Err(error) if size > 1 && error.failure.label() == TOO_LARGE => {
                    size = size.div_ceil(8)
                }
                answer => {
                    self.next.store(self.most.min(size + size.div_ceil(2)), Ordering::Relaxed);
                    return answer;
                }
            }
        }
    }
}

/// One page of a list. The items stay JSON text, since parsed they take several times the memory.
#[derive(Deserialize)]
pub struct Page {
    pub metadata: ListMeta,
    pub items: Option<Vec<Box<RawValue>>>,
    /// Room for the text, and for parsing one item at a time.
    #[serde(skip)]
    _memory: Temporary,
}

impl Page {
    /// Nothing is measured outside a memory budget.
    fn parsed_sizes(&self) -> impl Iterator<Item = usize> {
        let items = self.items.iter().filter(|_| memory::is_counted()).flatten();
        items.map(|it| parsed_size(it.get()))
    }

    /// The token of the next page.
    pub fn next(&self) -> Option<String> {
        self.metadata.continue_.clone().filter(|token| !token.is_empty())
    }
}

/// An item with its `apiVersion` and `kind`, which the server leaves out.
pub fn typed(item: &RawValue, api_version: &str, kind: &str) -> Option<Value> {
    let mut object: serde_json::Map<_, _> = serde_json::from_str(item.get()).ok()?;
    object.insert("apiVersion".into(), api_version.into());
    object.insert("kind".into(), kind.into());
    Some(object.into())
}

impl Cluster {
    /// Lists only the objects' metadata, in one request. It suits a collection of a few large objects.
    pub async fn list_metadata(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        labels: &str,
    ) -> Result<Vec<Value>, Error> {
        let request =
            Request::get(resource.collection_path(namespace)?).query("labelSelector", labels);
        let mut list: Value = self.send(request.accept(AS_METADATA_LIST)).await?.body;
        let items = list.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
        Ok(items.filter_map(|item| item.get_mut("metadata").map(Value::take)).collect())
    }

    /// Lists a whole collection, page by page.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        labels: Option<&str>,
    ) -> Result<Vec<Value>, Error> {
        let path = resource.collection_path(namespace)?;
        let mut pages = std::pin::pin!(self.pages(path.clone(), labels, PAGE_SIZE));
        let (mut objects, mut bytes) = (Vec::new(), 0);
        while let Some(page) = pages.try_next().await? {
            bytes += page.parsed_sizes().sum::<usize>();
            memory::hold(Item::Named(path.clone()), bytes).await;
            let items = page.items.iter().flatten();
            objects.extend(items.filter_map(|it| typed(it, &resource.api_version, &resource.kind)));
        }
        Ok(objects)
    }

    /// Asks for one page of a list.
    pub(crate) async fn page(&self, request: Request) -> Result<Page, Error> {
        let (reply, mut memory) = (self.send_for_bytes(&request).await?, Temporary::default());
        let length = reply.body.len();
        // Each item takes a pointer and an allocation of its own, however short it is.
        memory
            .resize(2 * length + ITEM_OVERHEAD * memchr::memchr_iter(b',', &reply.body).count())
            .await;
        let page: Page = self.parse(&request, reply)?.body;
        memory.resize(length + page.parsed_sizes().max().unwrap_or_default()).await;
        Ok(Page { _memory: memory, ..page })
    }

    pub fn pages(
        &self,
        collection: String,
        labels: Option<&str>,
        size: usize,
    ) -> impl Stream<Item = Result<Page, Error>> + Send {
        let list = Request::get(collection).query("labelSelector", labels.unwrap_or_default());
        self.pages_of(list, size)
    }

    pub fn metadata_pages(
        &self,
        collection: String,
    ) -> impl Stream<Item = Result<Page, Error>> + Send {
        self.pages_of(Request::get(collection).accept(AS_METADATA_LIST), PAGE_SIZE)
    }

    fn pages_of(
        &self,
        list: Request,
        size: usize,
    ) -> impl Stream<Item = Result<Page, Error>> + Send {
        let size = PageSize::new(size);
        stream::try_unfold(Some(String::new()), move |token| {
            let request = token.map(|token| list.clone().query("continue", token));
            let size = size.clone();
            async move {
                let Some(request) = request else { return Ok(None) };
                let page = size.ask(request, |it| self.page(it)).await?;
                let next = page.next();
                Ok(Some((page, next)))
            }
        })
    }
}
