//! Reading a collection, page by page.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{Stream, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::transport::{ReplyLimit, TOO_LARGE};
use crate::{Cluster, Error, Request, Resource};

/// The `Accept` headers that ask for metadata alone.
pub const AS_METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(crate) const AS_METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const PAGE_SIZE: usize = 500;
/// The size limit of one list page, which is held in memory whole.
const PAGE_BYTES: ReplyLimit = ReplyLimit(8 << 20);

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
            match send(request.limited_to((size > 1).then_some(PAGE_BYTES))).await {
                Err(error) if error.failure.label() == TOO_LARGE => size = size.div_ceil(8),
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
}

impl Page {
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
        let pages = self.pages(resource.collection_path(namespace)?, labels, PAGE_SIZE);
        let objects = pages.map_ok(|page| {
            let items = page.items.unwrap_or_default();
            let typed =
                items.iter().filter_map(|it| typed(it, &resource.api_version, &resource.kind));
            typed.collect::<Vec<_>>()
        });
        objects.try_concat().await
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
                let page: Page = size.ask(request, |it| self.send(it)).await?.body;
                let next = page.next();
                Ok(Some((page, next)))
            }
        })
    }
}
