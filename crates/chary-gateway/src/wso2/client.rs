//! Requests to the management API, under whichever base path this release has.

use chary_plan::{Failure, Reason};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::http::{Http, Method, Reply, Request, StatusCode};

type BasePath = &'static [&'static str];

/// Newest release first: the bare routes still work everywhere, but are deprecated.
const BASE_PATHS: [BasePath; 3] =
    [&["api", "management", "v1"], &["api", "management", "v0.9"], &[]];
const EXPECTED: &str = "a WSO2 gateway's management API";

/// What one of the gateway's handlers said. If anything else answers, a proxy or the router, that is a [`Failure`].
pub(super) type Answer<T> = Result<T, Refusal>;

/// A row of a list. One that has another shape than expected must neither stop the others nor pass for absent.
pub(super) trait Listed: DeserializeOwned {
    /// A row with as much of `row` as tells whose it is.
    fn unreadable(row: &Value) -> Self;
}

pub(super) fn unreadable(id: &str) -> Failure {
    Failure::invalid(format!(
        "the gateway's answer for the row {id} cannot be read; correct or delete that row on the gateway"
    ))
}

/// A handler's no.
pub(super) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    fn of(reply: &Reply) -> Option<Self> {
        #[derive(Deserialize)]
        struct Body {
            status: String,
            message: String,
        }
        let body = reply.json::<Body>().ok().filter(|body| body.status == "error")?;
        Some(Self { status: reply.status, message: body.message })
    }

    pub fn is_not_found(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
    }

    /// The failure for a refusal that the caller can make no more of.
    pub fn into_failure(self) -> Failure {
        let Self { status, message } = self;
        match status {
            StatusCode::METHOD_NOT_ALLOWED => Failure::new(
                Reason::Unsupported,
                "the gateway is in immutable mode and takes no writes; switch that off, or set mode: Observe",
            ),
            _ if status.is_server_error() => Failure::new(
                Reason::Unreachable,
                format!("the gateway answered {status}: {message}"),
            ),
            _ => Failure::new(Reason::Invalid, format!("the gateway refuses it: {message}")),
        }
    }
}

pub(super) struct Client {
    http: Http,
    base_path: Mutex<Option<BasePath>>,
    /// Held by the one caller that is looking for the base path.
    probing: tokio::sync::Mutex<()>,
}

impl Client {
    pub fn new(http: Http) -> Self {
        Self { http, base_path: Mutex::default(), probing: tokio::sync::Mutex::default() }
    }

    /// Finds the base path, by asking under each for a plan that cannot exist: only a handler says so in JSON.
    pub async fn probe(&self) -> Result<BasePath, Failure> {
        let nothing = Uuid::nil().to_string();
        for base_path in BASE_PATHS {
            let path = [base_path, &["subscription-plans", &nothing]].concat();
            let reply = self.http.request(Method::GET, &path).send().await?;
            if reply.is_transient() {
                return Err(reply.unexpected());
            }
            if Refusal::of(&reply).is_some_and(|refusal| refusal.is_not_found()) {
                *self.base_path.lock() = Some(base_path);
                return Ok(base_path);
            }
        }
        Err(self.http.wrong_url(EXPECTED))
    }

    pub async fn list<T: Listed>(
        &self,
        collection: &str,
        filters: &[(&str, &str)],
    ) -> Result<Answer<Vec<T>>, Failure> {
        #[derive(Deserialize)]
        struct List {
            #[serde(rename = "subscriptions", alias = "subscriptionPlans", alias = "apis")]
            rows: Option<Vec<Box<RawValue>>>,
            count: usize,
        }
        let request = self.request(Method::GET, &[collection]).await?;
        let request =
            filters.iter().fold(request, |request, (name, value)| request.query(name, value));
        let (rows, count) = match self.read(request).await? {
            Ok(List { rows, count }) => (rows.unwrap_or_default(), count),
            Err(refusal) => return Ok(Err(refusal)),
        };
        // No release pages its lists. If one did, the rows left out must not pass for deleted.
        if rows.len() != count {
            let message = format!("the gateway listed {} of its {count} {collection}", rows.len());
            return Err(Failure::new(Reason::Unsupported, message));
        }
        let read = |row: Box<RawValue>| {
            serde_json::from_str(row.get()).unwrap_or_else(|_| {
                T::unreadable(&serde_json::from_str(row.get()).unwrap_or_default())
            })
        };
        Ok(Ok(rows.into_iter().map(read).collect()))
    }

    /// `None` only if the gateway itself says that there is no such row.
    pub async fn get<T: DeserializeOwned>(
        &self,
        collection: &str,
        id: &str,
    ) -> Result<Option<T>, Failure> {
        match self.read(self.request(Method::GET, &[collection, id]).await?).await? {
            Ok(row) => Ok(Some(row)),
            Err(refusal) if refusal.is_not_found() => Ok(None),
            Err(refusal) => Err(refusal.into_failure()),
        }
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        collection: &str,
        body: &Value,
    ) -> Result<Answer<T>, Failure> {
        self.read(self.request(Method::POST, &[collection]).await?.json(body)).await
    }

    pub async fn put<T: DeserializeOwned>(
        &self,
        collection: &str,
        id: &str,
        body: &Value,
    ) -> Result<Answer<T>, Failure> {
        self.read(self.request(Method::PUT, &[collection, id]).await?.json(body)).await
    }

    /// A row that is already gone counts as deleted.
    pub async fn delete(&self, collection: &str, id: &str) -> Result<Answer<()>, Failure> {
        Ok(match self.send(self.request(Method::DELETE, &[collection, id]).await?).await? {
            Err(refusal) if !refusal.is_not_found() => Err(refusal),
            _ => Ok(()),
        })
    }

    async fn request(&self, method: Method, path: &[&str]) -> Result<Request<'_>, Failure> {
        Ok(self.http.request(method, &[self.base_path().await?, path].concat()))
    }

    async fn base_path(&self) -> Result<BasePath, Failure> {
        let known = || *self.base_path.lock();
        if let Some(base_path) = known() {
            return Ok(base_path);
        }
        let _turn = self.probing.lock().await;
        match known() {
            Some(base_path) => Ok(base_path),
            None => self.probe().await,
        }
    }

    async fn read<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<Answer<T>, Failure> {
        match self.send(request).await? {
            // A write may have landed behind a reply that cannot be read, which `Unreachable` tells the executor.
            Ok(reply) => reply
                .json()
                .map(Ok)
                .map_err(|garbled| Failure::new(Reason::Unreachable, garbled.message)),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    async fn send(&self, request: Request<'_>) -> Result<Answer<Reply>, Failure> {
        let reply = request.send().await?;
        if reply.status.is_success() {
            return Ok(Ok(reply));
        }
        match Refusal::of(&reply) {
            Some(refusal) => Ok(Err(refusal)),
            None if reply.status == StatusCode::NOT_FOUND => {
                // An upgrade moves the base path, so look for it again.
                *self.base_path.lock() = None;
                let message = "a 404 came from something other than the gateway's handlers, so the path is wrong; \
                               if that lasts, check the GatewayConnection's url";
                Err(Failure::new(Reason::Unreachable, message))
            }
            None => Err(reply.unexpected()),
        }
    }
}
