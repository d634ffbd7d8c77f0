//! Opening a connection: TCP, a proxy's tunnel, and TLS.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt, service_fn};
use url::Url;

use super::fault::{Fault, is_reset, root_cause};
use super::proxy::{Proxy, host};
use super::tls::{self, ClientCertificate, Trust};
use crate::auth::basic;

const DEADLINE: Duration = Duration::from_secs(8);
/// How long a connection is idle before TCP keepalive probes start. HTTP/1.1 has no pings, so these probes detect a
/// vanished server, and keep load balancers from dropping a quiet watch.
const KEEPALIVE: Duration = Duration::from_secs(15);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
const KEEPALIVE_PROBES: u32 = 3;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}
pub(super) type Stream = Box<dyn Io>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Http1,
    Http2,
}

pub(super) struct Dialer {
    pub server: Url,
    pub tls_server_name: Option<String>,
    pub trust: Trust,
    pub proxy: Option<Proxy>,
    /// The flow-control window of each HTTP/2 stream.
    pub window: u32,
}

impl Dialer {
    pub fn is_tls(&self) -> bool {
        self.server.scheme() == "https"
    }

    /// The proxy, if requests are forwarded through it, as for plain HTTP, and not tunnelled with CONNECT.
    pub fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| !self.is_tls() && !proxy.is_socks())
    }

    pub async fn dial(
        &self,
        certificate: Option<&ClientCertificate>,
    ) -> Result<(Stream, Protocol), Fault> {
        let cause = match tokio::time::timeout(DEADLINE, self.connect(certificate)).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) if is_reset(&*error) => {
                return Err(Fault::Unprocessed(root_cause(&*error)));
            }
            Ok(Err(error)) => root_cause(&*error),
            Err(_) => format!("no connection within {} s", DEADLINE.as_secs()),
        };
        Err(Fault::Failed(match &self.proxy {
            Some(proxy) => format!("{cause}, through the proxy {}", proxy.url),
            None => cause,
        }))
    }

    async fn connect(
        &self,
        certificate: Option<&ClientCertificate>,
    ) -> Result<(Stream, Protocol), BoxError> {
        let stream = match &self.proxy {
            Some(proxy) => self.through(proxy).await?,
            None => tcp(&self.server).await?,
        };
        if !self.is_tls() {
            return Ok((stream, Protocol::Http1));
        }
        let mut config = tls::client_config(&self.trust, certificate)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        secure(stream, config, self.tls_server_name.as_deref().unwrap_or(host(&self.server))).await
    }

    async fn through(&self, proxy: &Proxy) -> Result<Stream, BoxError> {
        let mut stream = tcp(&proxy.url).await?;
        if proxy.url.scheme() == "https" {
            // As in Go, the cluster's trust settings also apply to the certificate of an HTTPS proxy.
            (stream, _) =
                secure(stream, tls::client_config(&self.trust, None)?, host(&proxy.url)).await?;
        }
        if self.forwarding_proxy().is_some() {
            return Ok(stream);
        }
        let mut stream = Some(TokioIo::new(stream));
        let opened = service_fn(move |_: Uri| {
            std::future::ready(stream.take().ok_or_else(|| std::io::Error::other("used twice")))
        });
        let (from, to) = (address(&proxy.url)?, address(&self.server)?);
        let tunnel = if proxy.is_socks() {
            let socks =
                proxy.user.iter().cloned().fold(SocksV5::new(from, opened), |socks, user| {
                    socks.with_auth(user.0, user.1)
                });
            socks.oneshot(to).boxed().await?
        } else {
            let tunnel = Tunnel::new(from, opened);
            proxy
                .authorization()
                .into_iter()
                .fold(tunnel, Tunnel::with_auth)
                .oneshot(to)
                .boxed()
                .await?
        };
        Ok(tunnel.into_inner())
    }
}

impl Proxy {
    fn is_socks(&self) -> bool {
        self.url.scheme().starts_with("socks")
    }

    pub(super) fn authorization(&self) -> Option<HeaderValue> {
        self.user.as_ref().map(|(name, password)| basic(name, password))
    }
}

fn address(url: &Url) -> Result<Uri, BoxError> {
    const SOCKS_PORT: u16 = 1080;
    let port = url.port_or_known_default().unwrap_or(SOCKS_PORT);
    Ok(format!("http://{}:{port}", url.host_str().unwrap_or_default()).parse()?)
}

async fn tcp(url: &Url) -> Result<Stream, BoxError> {
    let mut connector = HttpConnector::new();
    // Without TCP_NODELAY, the first request waits 40 ms for the server to acknowledge the end of the handshake.
    connector.set_nodelay(true);
    connector.set_keepalive(Some(KEEPALIVE));
    connector.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
    connector.set_keepalive_retries(Some(KEEPALIVE_PROBES));
    Ok(Box::new(connector.oneshot(address(url)?).await?.into_inner()))
}

async fn secure(
    stream: Stream,
    config: ClientConfig,
    name: &str,
) -> Result<(Stream, Protocol), BoxError> {
    let name = ServerName::try_from(name.to_owned())?;
    let stream = TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    Ok((Box::new(stream), if is_http2 { Protocol::Http2 } else { Protocol::Http1 }))
}
