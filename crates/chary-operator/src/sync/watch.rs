//! Watches that outlast an outage, each at its own pace.

use std::fmt::Debug;
use std::time::Duration;

use chary_cluster::{Cluster, Resource};
use chary_plan::{Failure, Reason};
use futures::stream::{self, BoxStream, StreamExt};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(15);
const LIST_DEADLINE: Duration = Duration::from_secs(60);
/// A watch that has lasted this long starts its delays anew.
const STEADY: Duration = Duration::from_secs(30);

pub(super) type Metadata = PartialObjectMeta<DynamicObject>;

/// How long to wait after so many failures in a row.
pub(super) fn backoff(failures: u32) -> Duration {
    let delay = FIRST_DELAY.saturating_mul(1 << failures.min(16)).min(LONGEST_DELAY);
    delay.mul_f64(0.75 + fastrand::f64() / 4.0)
}

pub(super) fn api_resource(resource: &Resource) -> ApiResource {
    let (group, version) =
        resource.api_version.split_once('/').unwrap_or(("", &resource.api_version));
    let kind = kube::api::GroupVersionKind::gvk(group, version, &resource.kind);
    ApiResource::from_gvk_with_plural(&kind, &resource.plural)
}

/// After an error it lists again, so that `InitDone` tells when it is well and what was missed is seen.
pub(super) fn watch<K>(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
    config: watcher::Config,
) -> BoxStream<'static, Result<Event<K>, Failure>>
where
    K: kube::Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    K: Clone + DeserializeOwned + Debug + Send + 'static,
{
    let (client, kind) = (cluster.client().clone(), api_resource(resource));
    let api = match namespace {
        Some(namespace) => Api::<K>::namespaced_with(client, namespace, &kind),
        None => Api::all_with(client, &kind),
    };
    let start = move || Attempt::new(watcher::watcher(api.clone(), config.clone()).boxed());
    stream::unfold((start(), start, 0), async |(mut attempt, start, mut failures)| {
        if attempt.has_failed {
            failures = if attempt.began.elapsed() > STEADY { 0 } else { failures + 1 };
            sleep(backoff(failures)).await;
            attempt = start();
        }
        let item = attempt.next().await?;
        Some((item, (attempt, start, failures)))
    })
    .boxed()
}

struct Attempt<K> {
    events: BoxStream<'static, watcher::Result<Event<K>>>,
    began: Instant,
    has_listed: bool,
    has_failed: bool,
}

impl<K> Attempt<K> {
    fn new(events: BoxStream<'static, watcher::Result<Event<K>>>) -> Self {
        Self { events, began: Instant::now(), has_listed: false, has_failed: false }
    }

    async fn next(&mut self) -> Option<Result<Event<K>, Failure>> {
        loop {
            let deadline = if self.has_listed { Duration::MAX } else { LIST_DEADLINE };
            let item = match timeout(deadline, self.events.next()).await {
                Err(_) => Err(Failure::new(Reason::Unreachable, "the API server does not answer")),
                // An expired watch is routine, and the watcher lists again by itself.
                Ok(Some(Err(watcher::Error::WatchError(status)))) if status.code == 410 => continue,
                Ok(item) => item?.map_err(classify),
            };
            self.has_listed |= matches!(item, Ok(Event::InitDone));
            self.has_failed = item.is_err();
            return Some(item);
        }
    }
}

fn classify(error: watcher::Error) -> Failure {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => match status.code {
            401 | 403 => Failure::new(Reason::Forbidden, status.message),
            404 => Failure::new(Reason::NotFound, "the API server does not serve that version"),
            _ => Failure::new(Reason::Unreachable, status.message),
        },
        // Other errors can quote the answer, which may hold a Secret's annotations.
        _ => Failure::new(Reason::Unreachable, "the connection to the API server failed"),
    }
}
