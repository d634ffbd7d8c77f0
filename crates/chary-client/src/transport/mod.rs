//! A request's way to an API server: credentials, connections, deadlines and retries.

mod body;
mod dial;
mod fault;
mod gate;
mod http1;
mod http2;
mod pool;
mod proxy;
mod retry;
mod tls;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use chary_plan::{Failure, Reason};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use url::Url;

pub(crate) use self::body::lines;
use self::dial::Dialer;
pub(crate) use self::fault::Chunks;
use self::fault::Fault;
pub use self::gate::WriteGate;
use self::pool::Pool;
pub(crate) use self::proxy::{Proxy, is_loopback, split_user};
use self::retry::Retries;
pub(crate) use self::retry::is_watch;
pub(crate) use self::tls::{ClientCertificate, Pem, Trust};
pub use self::tls::{tls_trusting, warm_up};
use crate::auth::{Authenticator, Credential};
use crate::memory::{self, Temporary};
use crate::{Config, Oversight};

/// The time limit of one try, which is as long as an admission webhook may take. It holds for the response's headers,
/// and again for its body.
const TRY_DEADLINE: Duration = Duration::from_secs(30);
/// The limit of any answer, such as a list or an OpenAPI document.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// etcd stores 1.5 MiB, and JSON takes up to six bytes for one.
pub(crate) const MAX_OBJECT_BYTES: usize = 12 << 20;
/// How much of one answer a server may send before it is read.
const WINDOW: u32 = 4 << 20;
/// The same under a memory budget. Answers that wait for memory lie in these windows.
const SMALL_WINDOW: u32 = 64 << 10;
const LONG_WAIT: Duration = Duration::from_secs(3);

/// Told the method and status of every request. There is no status if the server did not answer.
pub type RequestObserver = Arc<dyn Fn(&str, Option<u16>) + Send + Sync>;
/// Told every few seconds what a request is waiting for.
pub type WaitObserver = Arc<dyn Fn(&str) + Send + Sync>;

/// How long a request may take. A watch has that long to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timeout {
    #[default]
    PerTry,
    /// One time limit for all tries of the request together.
    Total(Duration),
    None,
}

/// A request extension that lowers the size limit of the response. Going over it fails with the label [`TOO_LARGE`].
#[derive(Clone, Copy)]
pub(crate) struct ReplyLimit(pub usize);

pub(crate) const TOO_LARGE: &str = "TooLarge";

pub(crate) struct Transport {
    dialer: Dialer,
    certificate: Option<ClientCertificate>,
    authenticator: Authenticator,
    impersonation: HeaderMap,
    accepts_gzip: bool,
    timeout: Timeout,
    /// Requests and watches have separate pools, so that no request ever waits behind a watch.
    requests: Pool,
    watches: Pool,
    pub oversight: Option<Oversight>,
    pub wait_observer: OnceLock<WaitObserver>,
}

impl Transport {
    /// Logs in at once, so that no request's deadline runs while a person answers a login plugin.
    pub async fn new(config: Config, oversight: Option<Oversight>) -> Result<Self, Failure> {
        let Config { server, tls_server_name, trust, proxy, certificate, .. } = config;
        let window = if oversight.is_some() { SMALL_WINDOW } else { WINDOW };
        let transport = Self {
            dialer: Dialer { server, tls_server_name, trust, proxy, window },
            certificate,
            authenticator: Authenticator::new(config.auth),
            impersonation: config.impersonation,
            accepts_gzip: config.accepts_gzip,
            timeout: config.timeout,
            requests: Pool::new(),
            watches: Pool::new(),
            oversight,
            wait_observer: OnceLock::new(),
        };
        let credential = transport.authenticator.credential().await?;
        if transport.dialer.is_tls() {
            tls::client_config(&transport.dialer.trust, transport.certificate(&credential))
                .map_err(|cause| {
                    Failure::invalid(format!(
                        "cannot set up TLS for {}: {cause}",
                        transport.server()
                    ))
                })?;
        }
        Ok(transport)
    }

    pub fn server(&self) -> &Url {
        &self.dialer.server
    }

    /// `request` has a path, and no host. The body of any answer but a watch's has arrived whole.
    ///
    /// The future is boxed, because each crate that awaits an `async fn` compiles its own copy, here of HTTP/2 and TLS.
    pub fn send(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'_, Result<Response<Chunks>, Failure>> {
        self.send_in_time(request).boxed()
    }

    async fn send_in_time(&self, request: Request<Bytes>) -> Result<Response<Chunks>, Failure> {
        let (request, last_refusal) = (self.addressed(request)?, Mutex::default());
        let limit = if let Timeout::Total(limit) = self.timeout { limit } else { Duration::MAX };
        tokio::select! {
            outcome = timeout(limit, self.send_with_retries(&request, &last_refusal).boxed()) => {
                outcome.map_err(|_| self.unreachable(no_answer(limit)))?
            }
            never = self.report_waiting(&last_refusal) => match never {},
        }
    }

    fn addressed(&self, mut request: Request<Bytes>) -> Result<Request<Bytes>, Failure> {
        let uri = format!("{}{}", self.server().as_str().trim_end_matches('/'), request.uri());
        *request.uri_mut() = uri
            .parse()
            .map_err(|error| Failure::invalid(format!("cannot ask for {uri}: {error}")))?;
        let accepts_gzip = self.accepts_gzip && !is_watch(&request);
        let length = request.body().len();
        let headers = request.headers_mut();
        headers.insert(
            USER_AGENT,
            HeaderValue::from_static(concat!("chary/", env!("CARGO_PKG_VERSION"))),
        );
        if accepts_gzip {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        if length > 0 {
            headers.insert(CONTENT_LENGTH, length.into());
        }
        // A request that impersonates a user of its own must not also get the groups that the kubeconfig impersonates.
        if !headers.contains_key("impersonate-user") {
            headers.extend(self.impersonation.clone());
        }
        Ok(request)
    }

    async fn send_with_retries(
        &self,
        request: &Request<Bytes>,
        last_refusal: &Mutex<Option<String>>,
    ) -> Result<Response<Chunks>, Failure> {
        let (mut retries, mut has_renewed) = (Retries::of(request), false);
        let gate = request.extensions().get::<WriteGate>().filter(|_| !request.method().is_safe());
        let mut window = Temporary::default();
        window.resize(self.dialer.window as usize).await;
        loop {
            let credential = self.authenticator.credential().await?;
            let under_way = gate.map(WriteGate::enter).transpose()?;
            let outcome = self.try_once(request.clone(), &credential).await;
            drop(under_way);
            let status = outcome.as_ref().ok().map(Response::status);
            if let Some(Oversight { observer, .. }) = &self.oversight {
                observer(request.method().as_str(), status.map(|status| status.as_u16()));
            }
            if status.is_some_and(|status| status.is_success()) {
                credential.accepted();
                memory::note_answer();
            }
            if status == Some(StatusCode::UNAUTHORIZED)
                && !has_renewed
                && self.authenticator.revoke(&credential)
            {
                has_renewed = true;
                continue;
            }
            let Some(pause) = retries.after(&outcome) else {
                return outcome.map_err(|fault| match fault {
                    Fault::TooLarge(_) => self.unreachable(fault).labelled(TOO_LARGE),
                    _ => self.unreachable(fault),
                });
            };
            *last_refusal.lock() = Some(
                outcome
                    .map_or_else(|it| it.to_string(), |it| format!("it answered {}", it.status())),
            );
            sleep(pause).await;
        }
    }

    async fn try_once(
        &self,
        mut request: Request<Bytes>,
        credential: &Credential,
    ) -> Result<Response<Chunks>, Fault> {
        request.headers_mut().extend(credential.header.clone().map(|it| (AUTHORIZATION, it)));
        let is_watch = is_watch(&request);
        let pool = if is_watch { &self.watches } else { &self.requests };
        let limit = if self.timeout == Timeout::PerTry { TRY_DEADLINE } else { Duration::MAX };
        let late = |_| Fault::Failed(no_answer(limit));
        let most = request.extensions().get().map_or(MAX_REPLY_BYTES, |ReplyLimit(it)| *it);
        let sending = pool.send(&self.dialer, self.certificate(credential), request);
        let response = timeout(limit, sending).await.map_err(late)??;
        if is_watch && response.status().is_success() {
            return Ok(response);
        }
        let whole = timeout(limit, body::read(response, most)).await.map_err(late)??;
        Ok(whole.map(|body| futures::stream::iter([Ok(body)]).boxed()))
    }

    fn certificate<'a>(&'a self, credential: &'a Credential) -> Option<&'a ClientCertificate> {
        self.certificate.as_ref().or(credential.certificate.as_ref())
    }

    async fn report_waiting(
        &self,
        last_refusal: &Mutex<Option<String>>,
    ) -> std::convert::Infallible {
        let Some(observer) = self.wait_observer.get() else { return std::future::pending().await };
        loop {
            sleep(LONG_WAIT).await;
            let cause = last_refusal.lock().clone().unwrap_or_else(|| "no answer yet".into());
            observer(&format!("waiting for the API server at {}: {cause}", self.server()));
        }
    }

    pub fn unreachable(&self, cause: impl std::fmt::Display) -> Failure {
        let message = format!("cannot reach the API server at {}: {cause}", self.server());
        Failure::new(Reason::Unreachable, message)
    }
}

fn no_answer(limit: Duration) -> String {
    format!("no answer within {} s", limit.as_secs_f64())
}
