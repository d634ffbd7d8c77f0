//! The admission webhook, which refuses a duplicate vault prefix early.
//!
//! It is a courtesy: it can race or be down, and the claim index decides in any case. Every replica serves it.

mod certificates;
mod issuer;
mod kong_vaults;
mod review;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum_server::tls_rustls::RustlsConfig;
use tokio_util::sync::CancellationToken;

use self::issuer::{CONFIGURATION, Issuer};
pub(crate) use self::kong_vaults::report_duplicates;
use self::tls::{Certificates, Publisher};
use crate::runtime::Runtime;

pub struct Options {
    pub address: SocketAddr,
    /// Holds `tls.crt` and `tls.key`. Without it, the webhook makes its own certificate.
    pub cert_dir: Option<PathBuf>,
    pub namespace: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot serve the webhook on {address}: {cause}; choose another --webhook-address")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot read {}: {cause}; --webhook-cert-dir must hold tls.crt and tls.key", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("the webhook's {0} is not in PEM format")]
    NotPem(&'static str),
    #[error("the webhook's tls.crt and tls.key are no usable pair: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot make a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(
        "no ValidatingWebhookConfiguration {CONFIGURATION} names the webhook; install the chart with webhook.enabled"
    )]
    NotConfigured,
    #[error(transparent)]
    Kubernetes(#[from] chary_client::Error),
    #[error("the API server did not answer in time")]
    Timeout,
}

pub(crate) async fn serve(
    options: Options,
    cluster: chary_client::Cluster,
    runtime: Arc<Runtime>,
    stopped: CancellationToken,
) -> Result<(), Error> {
    let Options { address, cert_dir, namespace } = options;
    let publisher = Publisher::default();
    let certificates = publisher.subscribe();
    let supply = async {
        match cert_dir {
            Some(directory) => tls::follow_mount(&directory, publisher).await,
            None => Ok(Issuer::new(cluster, &namespace, publisher).run().await),
        }
    };
    // The chart decides whether KongVaults are sent here. None is read until one is.
    let router = review::router(runtime.clone()).merge(kong_vaults::router(runtime));
    tokio::select! {
        Err(error) = supply => Err(error),
        Err(cause) = listen(address, router, certificates) => Err(Error::Listen { address, cause }),
        () = stopped.cancelled() => Ok(()),
    }
}

/// Starts with the first certificate, and swaps in each later one without closing a connection.
async fn listen(
    address: SocketAddr,
    router: Router,
    mut certificates: Certificates,
) -> io::Result<()> {
    let Some(first) = certificates.next().await else { return Ok(()) };
    let config = RustlsConfig::from_config(first);
    let server =
        axum_server::bind_rustls(address, config.clone()).serve(router.into_make_service());
    let renew = async {
        while let Some(next) = certificates.next().await {
            config.reload_from_config(next);
        }
        Ok(())
    };
    tokio::try_join!(server, renew).map(drop)
}
