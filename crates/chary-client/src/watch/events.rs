//! A watch of a whole collection: kube's watcher, as one identity, with errors that are safe to show.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use chary_plan::json::parsed_size;
use chary_plan::{Failure, Reason};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::header::ACCEPT;
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::client::Body;
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Config, Event};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::failures::Failures;
use crate::list::{AS_METADATA, AS_METADATA_LIST, PageSize};
use crate::transport::{Chunks, TOO_LARGE, is_watch, lines};
use crate::{Cluster, Error, Request, Resource};

const LIST_DEADLINE: Duration = Duration::from_secs(60);
/// The most that a page of a watch's list, or a [`Bounded`] object, may take once it is parsed. The largest CRD that
/// etcd can store takes about half of that.
pub(super) const MAX_PARSED_BYTES: usize = 16 << 20;

/// For a watch that needs no more than metadata.
pub type Metadata = PartialObjectMeta<DynamicObject>;

/// The events of a watch. The stream never ends: after an error it lists again, and `InitDone` tells that it has
/// recovered.
pub type Events<K> = BoxStream<'static, Result<Event<K>, Failure>>;

/// What a watch can deliver.
pub trait Watchable:
    kube::Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>
    + Clone
    + DeserializeOwned
    + Debug
    + Send
    + 'static
{
}

impl<K> Watchable for K where
    K: kube::Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + 'static
{
}

impl Cluster {
    /// Yields whenever a collection may have changed, or its watch has failed.
    pub fn changes(&self, resource: &Resource, namespace: Option<&str>) -> BoxStream<'static, ()> {
        self.watch::<Metadata>(resource, namespace, Config::default()).map(drop).boxed()
    }

    /// Lists a collection, and then follows it.
    pub fn watch<K: Watchable>(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        mut config: Config,
    ) -> Events<K> {
        // The page size is removed from the watcher's config. The client below sets each list's `limit` instead, so
        // that it can shrink a page that is too large.
        let page_size = config.page_size.take().map(|size| PageSize::new(size as usize));
        let (client, kind) = (self.watcher_client(page_size), resource.api_resource());
        let api = match namespace.filter(|_| resource.namespaced) {
            Some(namespace) => Api::namespaced_with(client, namespace, &kind),
            None => Api::all_with(client, &kind),
        };
        let state =
            State { api, config, events: None, has_listed: false, failures: Failures::default() };
        stream::unfold(state, |mut state| async move { Some((state.next().await, state)) }).boxed()
    }

    /// A kube client that sends the watcher's requests through this cluster's transport, like all other requests.
    fn watcher_client(&self, page_size: Option<Arc<PageSize>>) -> kube::Client {
        let cluster = self.clone();
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let (is_watch, page_size) = (is_watch(&request), page_size.clone());
            let (cluster, request) = (cluster.clone(), translated(&request));
            async move {
                let response = match page_size {
                    _ if is_watch => {
                        cluster.open(&request).await?.map(|chunks| lines(chunks, None))
                    }
                    Some(size) => size.ask(request, |page| cluster.page_to_parse(page)).await?,
                    None => cluster.open(&request).await?,
                };
                Ok::<_, Error>(response.map(|chunks| StreamBody::new(chunks.map_ok(Frame::data))))
            }
        });
        kube::Client::new(service, self.default_namespace())
    }

    /// kube's watcher parses a page all at once. So a page of many dense objects counts as too large, however short it is.
    async fn page_to_parse(&self, request: Request) -> Result<http::Response<Chunks>, Error> {
        let body = self.send_for_bytes(&request).await?.body;
        if !request.has_query("limit", "1")
            && parsed_size(&String::from_utf8_lossy(&body)) > MAX_PARSED_BYTES
        {
            return Err(Failure::invalid("the page is too dense").labelled(TOO_LARGE).into());
        }
        Ok(http::Response::new(stream::iter([Ok(body)]).boxed()))
    }
}

fn translated(request: &http::Request<Body>) -> Request {
    let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let translated = query.fold(Request::get(request.uri().path()), |it, (name, value)| {
        it.query(name.into_owned(), value)
    });
    match request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok()) {
        Some(accept) if accept.contains("PartialObjectMetadataList") => {
            translated.accept(AS_METADATA_LIST)
        }
        Some(accept) if accept.contains("PartialObjectMetadata") => translated.accept(AS_METADATA),
        _ => translated,
    }
}

struct State<K> {
    api: Api<K>,
    config: Config,
    events: Option<BoxStream<'static, watcher::Result<Event<K>>>>,
    has_listed: bool,
    failures: Failures,
}

impl<K: Watchable> State<K> {
    async fn next(&mut self) -> Result<Event<K>, Failure> {
        if self.events.is_none() {
            self.failures.pause().await;
        }
        loop {
            let (began, mut opening) = (Instant::now(), None);
            let start = || watcher::watcher(self.api.clone(), self.config.clone()).boxed();
            let deadline = if self.has_listed { Duration::MAX } else { LIST_DEADLINE };
            let failure = match timeout(deadline, self.events.get_or_insert_with(start).next())
                .await
            {
                Ok(Some(Ok(event))) => {
                    self.has_listed = !matches!(event, Event::Init | Event::InitApply(_));
                    return Ok(event);
                }
                // An expired watch is routine, and the watcher lists again by itself.
                Ok(Some(Err(watcher::Error::WatchError(status)))) if status.code == 410 => continue,
                Ok(Some(Err(error))) => {
                    opening = matches!(error, watcher::Error::WatchStartFailed(_)).then_some(began);
                    classify(error)
                }
                Ok(None) | Err(_) => {
                    Failure::new(Reason::Unreachable, "the API server does not answer")
                }
            };
            if !self.failures.may_go_on(&failure, opening) || !self.has_listed {
                (self.events, self.has_listed) = (None, false);
                return Err(failure);
            }
            self.failures.pause().await;
        }
    }
}

fn classify(error: watcher::Error) -> Failure {
    use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
    let refusal = match &error {
        InitialListFailed(kube::Error::Service(error))
        | WatchStartFailed(kube::Error::Service(error)) => error.downcast_ref::<Error>(),
        WatchError(status) => return Failure::new(Reason::Unreachable, &status.message),
        _ => None,
    };
    match refusal {
        Some(Error { code: Some(404), .. }) => {
            Failure::new(Reason::NotFound, "the API server does not serve that version")
        }
        Some(refusal) => refusal.failure.clone(),
        // Other errors can quote the answer, which may hold a Secret's annotations.
        None => Failure::new(Reason::Unreachable, "the connection to the API server failed"),
    }
}
