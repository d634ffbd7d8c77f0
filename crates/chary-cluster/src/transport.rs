//! The connections under a client.

use std::time::Duration;

use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// Finds a watch whose server has vanished, and keeps a quiet one known to load balancers.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// kube's own client, but with `TCP_NODELAY`, which that has no setting for. Without it, the first request on
/// every connection waits 40 ms for the server to acknowledge the end of the TLS handshake.
pub(crate) fn client(mut config: Config) -> Result<Client, kube::Error> {
    config.connect_timeout = Some(CONNECT_DEADLINE);
    // kube's own retries take minutes.
    config.default_retry = false;
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let mut tls = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    tls.set_connect_timeout(config.connect_timeout);
    tls.set_read_timeout(config.read_timeout);
    tls.set_write_timeout(config.write_timeout);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(tls));
    Ok(Client::new(service, config.default_namespace))
}

/// Seeds TLS's random numbers on another thread. That takes 40 ms, which the first connection would wait for.
pub fn warm_up() {
    let random = rustls::crypto::aws_lc_rs::default_provider().secure_random;
    // Without the thread, the first connection does it.
    let _ = std::thread::Builder::new().spawn(move || random.fill(&mut [0]));
}
