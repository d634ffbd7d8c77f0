//! Reading an artifact's manifest and its archive.

use chary_plan::{Failure, Reason};
use oci_client::manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use reqwest::header::{HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use super::{Artifact, Repository, Transport};
use crate::download::{MAX_ARCHIVE_BYTES, body, sha256, verified};

/// Of a manifest, and of a token.
const MAX_JSON_BYTES: usize = 1 << 20;

impl Repository {
    /// What the tag or the digest names now.
    pub async fn resolve(&self) -> Result<Artifact, Failure> {
        let (tag, pinned) = (self.reference.tag().unwrap_or("latest"), self.reference.digest());
        let accept = format!("{OCI_IMAGE_MEDIA_TYPE}, {IMAGE_MANIFEST_MEDIA_TYPE}");
        let text = body(
            self.get(&self.url("manifests", pinned.unwrap_or(tag)), &accept).await?,
            MAX_JSON_BYTES,
        )
        .await?;
        let digest = pinned.map_or_else(|| sha256(&text), Into::into);
        let manifest: OciImageManifest = serde_json::from_slice(&verified(text, &digest)?)
            .map_err(|_| {
                Failure::invalid(
                    "it is no artifact with one manifest; write it with `chary bundle publish`",
                )
            })?;
        let mut archives = manifest.layers.iter().filter(|it| it.media_type.ends_with("tar+gzip"));
        let (Some(layer), None) = (archives.next(), archives.next()) else {
            return Err(Failure::invalid(
                "it must have exactly one layer that is a gzipped tar; write it with `chary bundle publish`",
            ));
        };
        Ok(Artifact {
            revision: if pinned.is_some() { digest.clone() } else { format!("{tag}@{digest}") },
            digest,
            archive_url: self.url("blobs", &layer.digest),
            archive_digest: layer.digest.clone(),
            annotations: manifest.annotations.clone().unwrap_or_default(),
        })
    }

    pub async fn download(&self, artifact: &Artifact) -> Result<Vec<u8>, Failure> {
        let response = self.get(&artifact.archive_url, "*/*").await?;
        verified(body(response, MAX_ARCHIVE_BYTES).await?, &artifact.archive_digest)
    }

    fn url(&self, collection: &str, name: &str) -> String {
        let scheme = if self.transport == Transport::Tls { "https" } else { "http" };
        format!(
            "{scheme}://{}/v2/{}/{collection}/{name}",
            self.reference.resolve_registry(),
            self.reference.repository()
        )
    }

    /// Logs in only if the registry itself asks for it, and not a server that it has redirected to.
    async fn get(&self, url: &str, accept: &str) -> Result<Response, Failure> {
        let url = Url::parse(url).map_err(|error| Failure::invalid(format!("{self}: {error}")))?;
        let response = self.downloader.get(&url, accept, None).await?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != url.origin()
        {
            return Ok(response);
        }
        let challenge = response
            .headers()
            .get(WWW_AUTHENTICATE)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default();
        let authorization = self.authorization(challenge).await?;
        self.downloader.get(&url, accept, authorization.as_ref()).await
    }

    /// The answer to a `WWW-Authenticate`: the login itself, or a token from the service that the registry names.
    async fn authorization(&self, challenge: &str) -> Result<Option<HeaderValue>, Failure> {
        let basic = self.login.as_ref().and_then(|it| header(&it.basic()));
        let challenges = http_auth::parse_challenges(challenge).unwrap_or_default();
        let Some(bearer) = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(basic);
        };
        let parameter = |name: &str| {
            Some(bearer.params.iter().find(|it| it.0.eq_ignore_ascii_case(name))?.1.to_unescaped())
        };
        let realm = parameter("realm").and_then(|it| Url::parse(&it).ok());
        let mut realm = realm
            .filter(|it| it.scheme() == "https" || self.transport == Transport::PlainHttp)
            .ok_or_else(|| {
                Failure::new(Reason::Forbidden, "the registry names no token service with HTTPS")
            })?;
        realm
            .query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:pull", self.reference.repository()));
        realm.query_pairs_mut().extend_pairs(parameter("service").map(|it| ("service", it)));
        let answer = body(
            self.downloader.get(&realm, "application/json", basic.as_ref()).await?,
            MAX_JSON_BYTES,
        )
        .await?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        Ok(answer["token"]
            .as_str()
            .or(answer["access_token"].as_str())
            .and_then(|it| header(&format!("Bearer {it}"))))
    }
}

fn header(secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(secret).ok()?;
    value.set_sensitive(true);
    Some(value)
}
