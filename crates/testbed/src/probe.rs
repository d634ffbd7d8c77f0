//! Plain HTTP to a server of our own.

use anyhow::Result;

use crate::wait::PATIENCE;

/// The body of a successful answer.
pub(crate) async fn get(url: &str) -> Result<String> {
    // With no roots given, every new client would read all of the system's.
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(PATIENCE);
    Ok(client.build()?.get(url).send().await?.error_for_status()?.text().await?)
}
