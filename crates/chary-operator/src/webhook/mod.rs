//! The admission webhook.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::engine::Engine;

pub struct Options {
    pub address: SocketAddr,
    pub cert_dir: Option<PathBuf>,
    pub namespace: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the webhook is not built yet")]
pub struct Error;

pub async fn serve(
    _: Options,
    _: kube::Client,
    _: Arc<Engine>,
    _: CancellationToken,
) -> Result<(), Error> {
    Err(Error)
}
