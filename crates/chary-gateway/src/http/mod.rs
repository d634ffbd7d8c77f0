//! The HTTP client under both gateways.
//!
//! Bodies can hold secrets, so no failure made here quotes one.

mod access;
mod tls;

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use chary_plan::{Failure, Reason};
use parking_lot::Mutex;
pub use reqwest::{Method, StatusCode};
use reqwest::{RequestBuilder, header::HeaderName};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;
use url::Url;

use self::access::Session;
pub use self::access::{Access, Credentials};
pub use self::tls::{ClientCertificate, Tls, Trust};

/// Told of every request that is sent, with its status if an answer came.
pub type Observer = Arc<dyn Fn(&Method, Option<StatusCode>) + Send + Sync>;

pub fn unobserved() -> Observer {
    Arc::new(|_, _| ())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub concurrent_requests: usize,
    /// From connecting to the last byte of the reply.
    pub deadline: Duration,
    pub reply_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { concurrent_requests: 8, deadline: Duration::from_secs(15), reply_bytes: 64 << 20 }
    }
}

/// A client of one gateway. Clones share its connections, credentials and limits.
#[derive(Clone)]
pub struct Http {
    shared: Arc<Shared>,
    token_header: Option<HeaderName>,
}

struct Shared {
    url: Url,
    limits: Limits,
    observer: Observer,
    session: Mutex<Arc<Session>>,
    slots: Semaphore,
    /// Whether the last request ran into the deadline. While it did, one request at a time tries again
    /// and the others fail at once, so that a gateway that hangs does not tie up its callers.
    hanging: AtomicBool,
    trial: Semaphore,
}

impl Http {
    pub fn new(
        url: Url,
        access: Access,
        limits: Limits,
        observer: Observer,
    ) -> Result<Self, Failure> {
        if !matches!(url.scheme(), "http" | "https")
            || !url.username().is_empty()
            || url.password().is_some()
        {
            let message = "the URL must start with http:// or https:// and hold no credentials";
            return Err(Failure::invalid(message));
        }
        let shared = Shared {
            session: Mutex::new(Arc::new(Session::new(&url, access)?)),
            slots: Semaphore::new(limits.concurrent_requests),
            hanging: AtomicBool::new(false),
            trial: Semaphore::new(1),
            url,
            limits,
            observer,
        };
        Ok(Self { shared: Arc::new(shared), token_header: None })
    }

    /// Sends a token in this header, rather than as a bearer token.
    pub fn with_token_header(self, name: HeaderName) -> Self {
        Self { token_header: Some(name), ..self }
    }

    /// Rotates the credentials or what TLS goes by. Cheap when nothing has changed.
    pub fn set_access(&self, access: Access) -> Result<(), Failure> {
        let mut session = self.shared.session.lock();
        if session.access != access {
            *session = Arc::new(Session::new(&self.shared.url, access)?);
        }
        Ok(())
    }

    /// A request for a path under the gateway's URL. Each segment is escaped.
    pub fn request(&self, method: Method, segments: &[&str]) -> Request<'_> {
        let session = self.shared.session.lock().clone();
        let mut url = session.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        let what = format!("{method} {}", url.path());
        Request {
            http: self,
            builder: session.client.request(method.clone(), url),
            session,
            method,
            what,
        }
    }

    /// The failure for a server that answers, but is not what was `expected`.
    pub fn wrong_url(&self, expected: &str) -> Failure {
        let url = &self.shared.url;
        Failure::new(
            Reason::NotFound,
            format!("{url} answers, but is not {expected}; check the GatewayConnection's url"),
        )
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(Reason::Unreachable, format!("cannot reach {}: {cause}", self.shared.url))
    }

    fn silent(&self) -> Failure {
        self.unreachable(format_args!("no answer within {:?}", self.shared.limits.deadline))
    }

    fn transport_failure(&self, error: &reqwest::Error) -> Failure {
        let cause = root_cause(error);
        let hint = if cause.contains("certificate") {
            "; check the url's host or tls.serverName, and ca.crt in the credentials Secret"
        } else if cause.contains("fatal alert")
            || (self.shared.url.scheme() == "https" && !error.is_connect())
        {
            // TLS 1.3 refuses a client after the handshake, and the alert may be lost with the connection.
            "; if it wants a client certificate, check tls.crt and tls.key in the credentials Secret"
        } else {
            ""
        };
        self.unreachable(format_args!("{cause}{hint}"))
    }
}

#[must_use]
pub struct Request<'a> {
    http: &'a Http,
    session: Arc<Session>,
    builder: RequestBuilder,
    method: Method,
    what: String,
}

impl Request<'_> {
    pub fn query(self, name: &str, value: &str) -> Self {
        Self { builder: self.builder.query(&[(name, value)]), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { builder: self.builder.json(body), ..self }
    }

    /// Fails if no whole reply comes, and on a redirect, a 401 or a 403. Any other status is the caller's to judge.
    pub async fn send(self) -> Result<Reply, Failure> {
        let Self { http, session, builder, method, what } = self;
        let shared = &*http.shared;
        let request = session.authorize(builder, http.token_header.as_ref())?;

        let _slot = shared.slots.acquire().await;
        let _trial = shared
            .hanging
            .load(Ordering::Relaxed)
            .then(|| shared.trial.try_acquire())
            .transpose()
            .map_err(|_| http.silent())?;
        let outcome =
            tokio::time::timeout(shared.limits.deadline, exchange(http, request, what)).await;
        shared.hanging.store(outcome.is_err(), Ordering::Relaxed);

        let reply = outcome.unwrap_or_else(|_| Err(http.silent()));
        (shared.observer)(&method, reply.as_ref().ok().map(|reply| reply.status));
        admitted(http, &session, reply?)
    }
}

async fn exchange(http: &Http, request: RequestBuilder, what: String) -> Result<Reply, Failure> {
    let limit = http.shared.limits.reply_bytes;
    let mut response = request.send().await.map_err(|error| http.transport_failure(&error))?;
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|error| http.transport_failure(&error))?
    {
        if body.len() + chunk.len() > limit {
            return Err(Failure::invalid(format!(
                "the reply to {what} is larger than {limit} bytes"
            )));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply { status: response.status(), body, what })
}

fn admitted(http: &Http, session: &Session, reply: Reply) -> Result<Reply, Failure> {
    let advice = match reply.status {
        status if status.is_redirection() => {
            return Err(
                http.wrong_url("the gateway itself: it redirects, and Chary follows no redirect")
            );
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
            if session.access.credentials == Credentials::None =>
        {
            "it needs credentials, so put them in the Secret that the GatewayConnection's credentialsSecretRef names"
        }
        StatusCode::UNAUTHORIZED => {
            "it refuses the credentials, so correct the GatewayConnection's Secret"
        }
        StatusCode::FORBIDDEN => "the credentials lack that permission, so grant it on the gateway",
        _ => return Ok(reply),
    };
    Err(Failure::new(Reason::Forbidden, format!("{}: {advice}", reply.summary())))
}

/// The outer layers only repeat the URL.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// An answer, read to its end. Not `Debug`, as its body may echo a secret.
pub struct Reply {
    pub status: StatusCode,
    body: Vec<u8>,
    what: String,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        // serde's own message would quote the value that it stumbled on.
        serde_json::from_slice(&self.body).map_err(|_| {
            Failure::invalid(format!(
                "{}, but not with the JSON that its API defines",
                self.summary()
            ))
        })
    }

    /// The failure for a status that the caller has no use for.
    pub fn unexpected(&self) -> Failure {
        Failure::new(
            if self.is_transient() { Reason::Unreachable } else { Reason::Invalid },
            self.summary(),
        )
    }

    /// Whether the fault is the gateway's, so that the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        self.status.is_server_error()
            || matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
    }

    fn summary(&self) -> String {
        format!("the gateway answered {} with {}", self.what, self.status)
    }
}
