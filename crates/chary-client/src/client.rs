//! One identity on one cluster. Every request has a deadline and a size limit.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::Arc;

use bytes::Bytes;
use chary_plan::json::parsed_size;
use chary_plan::{Doc, Failure, Ref, Scrubber};
use futures::TryStreamExt;
use http::header::{ACCEPT, CONTENT_TYPE, WARNING};
use http::{Method, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::auth::{Auth, bearer};
use crate::columns::KindsWithoutColumn;
use crate::discovery::Discovery;
use crate::memory::{self, ANSWER_COPIES, Item, MemoryBudget};
use crate::place::{self, Authority, Place};
use crate::transport::{Chunks, MAX_OBJECT_BYTES, ReplyLimit, Transport};
use crate::watch::Informers;
use crate::{Access, Config, Error, ExecPlugins, RequestObserver, WaitObserver, WriteGate};

/// What the operator has, and a command has not: a count of its requests, and a limit on its memory.
#[derive(Clone)]
pub struct Oversight {
    pub observer: RequestObserver,
    pub memory: Arc<MemoryBudget>,
}

/// Cheap to clone. Clones, also those with another identity, share connections, discovery and watches.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) shared: Arc<Shared>,
    pub(crate) user: Option<Arc<str>>,
    gate: Option<WriteGate>,
}

/// The connections and caches that all clones of a [`Cluster`] share, whichever user they impersonate.
pub(crate) struct Shared {
    transport: Transport,
    namespace: String,
    context: Option<String>,
    pub(crate) authority: Authority,
    identity: OnceCell<String>,
    pub(crate) place: Place,
    pub(crate) discovery: Discovery,
    pub(crate) informers: Informers,
    pub(crate) kinds_without_column: KindsWithoutColumn,
}

#[derive(Clone)]
pub struct Request {
    method: Method,
    path: String,
    query: Vec<(Cow<'static, str>, String)>,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
    limit: Option<ReplyLimit>,
    /// What the parsed answer counts as in the memory budget. By default it counts under its path.
    item: Option<Item>,
    /// The objects that the server may quote in a refusal or a warning. Their secrets are removed from such messages.
    quotable: Vec<Doc>,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            query: Vec::new(),
            accept: "application/json",
            body: None,
            limit: None,
            item: None,
            quotable: Vec::new(),
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    #[must_use]
    pub fn query(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<String>) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    #[must_use]
    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// `quotable` are the revisions of the object that is written: the only way to give a request a body is to say
    /// which secrets its answer may hold.
    pub(crate) fn body(self, content_type: &'static str, body: &Value, quotable: &[&Doc]) -> Self {
        // A Value always serialises.
        self.encoded_body(content_type, serde_json::to_vec(body).unwrap_or_default(), quotable)
    }

    pub(crate) fn limited_to(self, limit: ReplyLimit) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(crate) fn has_query(&self, name: &str, value: &str) -> bool {
        self.query.iter().any(|it| it.0 == name && it.1 == value)
    }

    /// Marks the answer as the one object `at`.
    pub(crate) fn about(self, at: &Ref) -> Self {
        let item =
            if self.method.is_safe() { Item::Read(at.clone()) } else { Item::Written(at.clone()) };
        Self { item: Some(item), limit: Some(ReplyLimit(MAX_OBJECT_BYTES)), ..self }
    }

    pub(crate) fn encoded_body(
        self,
        content_type: &'static str,
        body: impl Into<Bytes>,
        quotable: &[&Doc],
    ) -> Self {
        let quotable = quotable.iter().copied().cloned().collect();
        Self { body: Some((content_type, body.into())), quotable, ..self }
    }

    fn scrubber(&self) -> Scrubber {
        let mut secrets = Scrubber::default();
        self.quotable.iter().for_each(|doc| secrets.merge(doc.scrubber()));
        secrets
    }
}

/// A successful answer. It may hold a Secret, so it is not `Debug`.
pub struct Reply<T = Value> {
    pub body: T,
    pub code: u16,
    pub warnings: Vec<String>,
}

impl Shared {
    async fn new(
        config: Config,
        place: Place,
        oversight: Option<Oversight>,
    ) -> Result<Self, Failure> {
        let (namespace, context) = (config.namespace.clone(), config.context.clone());
        let authority = config.authority.clone();
        let transport = Transport::new(config, oversight).await?;
        Ok(Self {
            namespace,
            transport,
            context,
            authority,
            identity: OnceCell::new(),
            place,
            discovery: Discovery::default(),
            informers: Informers::default(),
            kinds_without_column: KindsWithoutColumn::default(),
        })
    }

    async fn identity(&self) -> Result<&str, Failure> {
        Ok(self.identity.get_or_try_init(|| place::identity(&self.transport)).await?)
    }
}

impl From<Shared> for Cluster {
    fn from(shared: Shared) -> Self {
        Self { shared: Arc::new(shared), user: None, gate: None }
    }
}

impl Cluster {
    pub async fn connect(access: &Access, oversight: Option<Oversight>) -> Result<Self, Failure> {
        Ok(Shared::new(access.load()?, Place::local(), oversight).await?.into())
    }

    /// Connects to the cluster of a kubeconfig from a Secret, and asks its API server for the cluster's identity.
    pub async fn remote(&self, kubeconfig: &str, exec: ExecPlugins) -> Result<Self, Failure> {
        let local = &self.shared;
        let mut remote = self.reach(Config::from_secret(kubeconfig, exec)?).await?;
        let identity = remote.identity().await?;
        let is_local = remote.authority.digest == local.authority.digest
            && identity == local.identity().await?;
        remote.place = if is_local {
            Place::local_by_secret()
        } else {
            Place::remote(&remote.authority, identity, &local.authority)
        };
        Ok(Self { gate: self.gate.clone(), ..remote.into() })
    }

    /// The [`authority`](Self::authority) of the cluster that a kubeconfig leads to. It takes no request, and runs no
    /// plugin.
    pub fn authority_of(kubeconfig: &str) -> Result<String, Failure> {
        Ok(Config::from_secret(kubeconfig, ExecPlugins::Allowed)?.authority.digest)
    }

    /// Connects to an APIBinding's provider, which holds no targets. Unlike [`remote`](Self::remote), this makes no
    /// request, and names the cluster by its URL. `token` replaces the kubeconfig's own token.
    pub async fn provider(&self, kubeconfig: &str, token: Option<&str>) -> Result<Self, Failure> {
        let mut config = Config::from_secret(kubeconfig, ExecPlugins::Refused)?;
        if let Some(token) = token {
            config.auth = Auth::Header(bearer(token).map_err(Failure::invalid)?);
        }
        Ok(Self { gate: self.gate.clone(), ..self.reach(config).await?.into() })
    }

    async fn reach(&self, config: Config) -> Result<Shared, Failure> {
        let local = &self.shared;
        let place = Place::remote(&config.authority, config.server.as_str(), &local.authority);
        let remote = Shared::new(config, place, local.transport.oversight.clone()).await?;
        if let Some(observer) = local.transport.wait_observer.get() {
            remote.transport.wait_observer.get_or_init(|| observer.clone());
        }
        Ok(remote)
    }

    /// From now on, `observer` is told of long waits. Only the first observer that is set counts.
    pub fn report_waits(&self, observer: WaitObserver) {
        self.shared.transport.wait_observer.get_or_init(|| observer);
    }

    #[must_use]
    pub fn as_service_account(&self, namespace: &str, name: &str) -> Self {
        let user = format!("system:serviceaccount:{namespace}:{name}");
        Self { user: Some(user.into()), ..self.clone() }
    }

    /// This cluster without impersonation. Discovery uses it, because all identities share the answers.
    #[must_use]
    pub fn own(&self) -> Self {
        Self { user: None, ..self.clone() }
    }

    /// The same cluster, with writes allowed only while `gate` is open. Remote clusters that are connected through the
    /// result share the gate.
    #[must_use]
    pub fn behind(&self, gate: &WriteGate) -> Self {
        Self { gate: Some(gate.clone()), ..self.clone() }
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.shared.namespace
    }

    /// The URL, without its user part.
    pub fn server(&self) -> &str {
        self.shared.transport.server().as_str()
    }

    /// The name of the kubeconfig's context. There is none in a Pod, or where flags give every setting.
    pub fn context(&self) -> Option<&str> {
        self.shared.context.as_deref()
    }

    pub fn name(&self) -> chary_plan::ClusterName {
        let server = self.server().trim_end_matches('/').into();
        chary_plan::ClusterName { server, context: self.context().map(Into::into) }
    }

    /// A name for the cluster, such as `cluster-5d1c0f7e2b9a4c36`. It is no secret, and is the same for every user and
    /// every URL of the cluster. Finding it takes one request, once, and no RBAC right.
    pub async fn identity(&self) -> Result<&str, Failure> {
        self.shared.identity().await
    }

    /// The cluster's name in inventory entries: `local`, or a name for a remote cluster.
    pub fn place(&self) -> &str {
        &self.shared.place.in_inventory
    }

    /// The cluster's name in claims. It is the same however this cluster is reached.
    pub fn place_in_claims(&self) -> &str {
        &self.shared.place.in_claims
    }

    /// The name that the first release stored for a cluster that a kubeconfig leads to.
    pub fn former_place(&self) -> Option<&str> {
        self.shared.place.former.as_deref()
    }

    /// A digest of the cluster's CA. Every kubeconfig for this cluster yields the same digest.
    pub fn authority(&self) -> &str {
        &self.shared.authority.digest
    }

    pub fn is_impersonating(&self) -> bool {
        self.user.is_some()
    }

    /// Whether `place`, a cluster's name in an inventory entry, means the cluster that the process was pointed at.
    pub fn is_local(place: &str) -> bool {
        [place::LOCAL, place::LOCAL_BY_SECRET].contains(&place)
    }

    /// The operator's memory budget.
    pub fn memory(&self) -> Option<&Arc<MemoryBudget>> {
        self.shared.transport.oversight.as_ref().map(|it| &it.memory)
    }

    pub async fn send<T: DeserializeOwned>(&self, mut request: Request) -> Result<Reply<T>, Error> {
        let reply = self.send_for_bytes(&request).await?;
        if memory::is_counted() {
            let item = request.item.take().unwrap_or_else(|| Item::Named(request.path.clone()));
            memory::hold(item, ANSWER_COPIES * parsed_size(&String::from_utf8_lossy(&reply.body)))
                .await;
        }
        self.parse(&request, reply)
    }

    pub(crate) fn parse<T: DeserializeOwned>(
        &self,
        request: &Request,
        reply: Reply<Bytes>,
    ) -> Result<Reply<T>, Error> {
        // The parser's own message could quote a value.
        let body = serde_json::from_slice(&reply.body).map_err(|error| {
            self.unreachable(&format!(
                "its answer for {} is not the JSON expected ({:?})",
                request.path,
                error.classify()
            ))
        })?;
        Ok(Reply { body, code: reply.code, warnings: reply.warnings })
    }

    pub(crate) async fn send_for_bytes(&self, request: &Request) -> Result<Reply<Bytes>, Error> {
        let response = self.open(request).await?;
        let warnings = response
            .headers()
            .get_all(WARNING)
            .iter()
            .filter_map(|header| warning_text(header.as_bytes()));
        let secrets = LazyCell::new(|| request.scrubber());
        let warnings = warnings.map(move |it| secrets.scrub(&it)).collect();
        let code = response.status().as_u16();
        Ok(Reply { body: self.read(response).await?, code, warnings })
    }

    /// Sends a request, and returns a successful response whose body is still to come.
    pub(crate) async fn open(&self, request: &Request) -> Result<Response<Chunks>, Error> {
        let response = self.exchange(request).await?;
        let code = response.status().as_u16();
        if response.status().is_success() {
            return Ok(response);
        }
        let body = self.read(response).await?;
        if code == 400 && body.starts_with(b"Client sent an HTTP request to an HTTPS server") {
            let message = format!(
                "the API server at {} speaks TLS; start its URL with https://",
                self.server()
            );
            return Err(Failure::invalid(message).into());
        }
        let error = Error::from_reply(code, &body, &request.path);
        Err(Error { failure: error.failure.scrubbed(&request.scrubber()), ..error })
    }

    /// Sends a request, and returns the response whatever its HTTP status.
    async fn exchange(&self, request: &Request) -> Result<Response<Chunks>, Error> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&request.query)
            .finish();
        let uri = if query.is_empty() {
            request.path.clone()
        } else {
            format!("{}?{query}", request.path)
        };
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(uri)
            .header(ACCEPT, request.accept);
        if let Some(user) = &self.user {
            builder = builder.header("Impersonate-User", &**user);
        }
        if let Some(limit) = request.limit {
            builder = builder.extension(limit);
        }
        if let Some(gate) = &self.gate {
            builder = builder.extension(gate.clone());
        }
        let built = match &request.body {
            Some((content_type, body)) => {
                builder.header(CONTENT_TYPE, *content_type).body(body.clone())
            }
            None => builder.body(Bytes::new()),
        };
        let built = built.map_err(|error| {
            Failure::invalid(format!("cannot ask for {}: {error}", request.path))
        })?;
        Ok(self.shared.transport.send(built).await?)
    }

    /// The transport has read any answer but a watch's whole, so there is one chunk.
    async fn read(&self, response: Response<Chunks>) -> Result<Bytes, Error> {
        let chunk = response.into_body().try_next().await;
        Ok(chunk.map_err(|fault| self.unreachable(&fault.to_string()))?.unwrap_or_default())
    }

    fn unreachable(&self, cause: &str) -> Error {
        self.shared.transport.unreachable(cause).into()
    }
}

/// The text of a header such as `299 - "unknown field \"a\""`.
fn warning_text(header: &[u8]) -> Option<String> {
    let header = String::from_utf8_lossy(header);
    let quoted = header.splitn(3, ' ').nth(2)?;
    Some(serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned()))
}
