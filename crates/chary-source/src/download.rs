//! GET requests to a server that a tenant has named: bounded in size and time, and with credentials for that server alone.

use std::time::Duration;

use chary_plan::{Failure, Reason};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Certificate, Response, StatusCode, Url, redirect};
use sha2::{Digest, Sha256, Sha384, Sha512};

pub const MAX_ARCHIVE_BYTES: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Downloader(reqwest::Client);

impl Downloader {
    /// It trusts the system's certificates, and those in the PEM text `ca`.
    pub fn new(ca: Option<&[u8]>) -> Result<Self, Failure> {
        let roots = Certificate::from_pem_bundle(ca.unwrap_or_default())
            .map_err(|_| Failure::invalid("ca.crt is not PEM"))?;
        let builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .tls_certs_merge(roots);
        let client = builder.user_agent(concat!("chary/", env!("CARGO_PKG_VERSION"))).build();
        client.map(Self).map_err(|error| {
            Failure::new(Reason::Internal, format!("cannot make an HTTP client: {error}"))
        })
    }

    /// Follows redirects. `authorization` goes only to the scheme, host and port of `url`.
    pub(crate) async fn get(
        &self,
        url: &Url,
        accept: &str,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, Failure> {
        let mut next = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = self.0.get(next.clone()).header(ACCEPT, accept);
            if let Some(value) = authorization.filter(|_| next.origin() == url.origin()) {
                request = request.header(AUTHORIZATION, value);
            }
            let response = request.send().await.map_err(|error| unreachable(&next, error))?;
            let location =
                response.headers().get(LOCATION).and_then(|it| next.join(it.to_str().ok()?).ok());
            match location.filter(|_| response.status().is_redirection()) {
                Some(to) if to.scheme() != "https" && next.scheme() == "https" => {
                    return Err(Failure::new(
                        Reason::Unreachable,
                        format!("{} redirects to plain HTTP", host(&next)),
                    ));
                }
                Some(to) => next = to,
                None => return Ok(response),
            }
        }
        Err(Failure::new(
            Reason::Unreachable,
            format!("{} redirects more than {MOST_REDIRECTS} times", host(url)),
        ))
    }

    /// The archive at `url`, which needs no login, if it has this `digest`.
    pub async fn archive(&self, url: &str, digest: &str) -> Result<Vec<u8>, Failure> {
        let url = Url::parse(url)
            .map_err(|error| Failure::invalid(format!("its artifact's URL: {error}")))?;
        verified(body(self.get(&url, "*/*", None).await?, MAX_ARCHIVE_BYTES).await?, digest)
    }
}

/// The body of a successful `response`. No error quotes it, since the server may be one that the tenant cannot reach.
pub(crate) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, Failure> {
    let (url, status) = (response.url().clone(), response.status());
    let reason = match status {
        StatusCode::OK => None,
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Some(Reason::Forbidden),
        StatusCode::NOT_FOUND => Some(Reason::NotFound),
        _ => Some(Reason::Unreachable),
    };
    if let Some(reason) = reason {
        return Err(Failure::new(reason, format!("{} answers {status}", host(&url))));
    }
    let too_large = || {
        Failure::invalid(format!(
            "the download from {} is past the limit of {} MiB",
            host(&url),
            limit >> 20
        ))
    };
    if response.content_length().is_some_and(|it| it > limit as u64) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(&url, error))? {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The error does not tell the real digest, which would say something of a server's content.
pub(crate) fn verified(bytes: Vec<u8>, digest: &str) -> Result<Vec<u8>, Failure> {
    let (algorithm, expected) = digest.split_once(':').unwrap_or_default();
    let actual = match algorithm {
        "sha256" => hex::encode(Sha256::digest(&bytes)),
        "sha384" => hex::encode(Sha384::digest(&bytes)),
        "sha512" => hex::encode(Sha512::digest(&bytes)),
        _ => {
            return Err(Failure::invalid(format!(
                "the digest {digest:?} cannot be checked; use sha256, sha384 or sha512"
            )));
        }
    };
    (actual == expected).then_some(bytes).ok_or_else(|| {
        Failure::new(Reason::Unreachable, format!("the download does not have the digest {digest}"))
    })
}

fn host(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// A URL that a redirect leads to may be signed, and so is left out.
fn unreachable(url: &Url, error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let cause =
        std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).last();
    Failure::new(
        Reason::Unreachable,
        format!("cannot read from {}: {}", host(url), cause.unwrap_or(&error)),
    )
}
