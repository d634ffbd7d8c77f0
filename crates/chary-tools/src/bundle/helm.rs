//! The manifest that Helm has stored for a release.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::bundle::MAX_BYTES;
use chary_client::Cluster;
use chary_plan::{Failure, Reason};
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::json::text;
use crate::manifest::{self, Manifest};

/// Of the release's deployed revision. Its hooks are no part of that.
pub(crate) async fn deployed(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
) -> Result<Vec<Manifest>, Failure> {
    let secrets = cluster.resolve("v1", "Secret").await?;
    let stored =
        cluster.list(&secrets, Some(namespace), Some("owner=helm,status=deployed")).await?;
    let ours = stored.iter().filter(|it| it["metadata"]["labels"]["name"] == release);
    let newest =
        ours.max_by_key(|it| text(&it["metadata"]["labels"]["version"]).parse::<u64>().ok());
    let secret = newest.ok_or_else(|| {
        Failure::new(Reason::NotFound, format!(
            "Helm has no deployed release {release} in {namespace}; `helm list -A` shows the releases, and -n picks the namespace"
        ))
    })?;
    let name = text(&secret["metadata"]["name"]);
    let unreadable = || {
        Failure::invalid(format!("Secret {name} does not hold a release as Helm 3 and 4 store it"))
    };
    let stored = decode(text(&secret["data"]["release"])).ok_or_else(unreadable)?;
    manifest::parse(name, text(&stored["manifest"]).as_bytes())
        .map_err(|it| Failure::invalid(it.to_string()))
}

/// Helm encodes it once, and the Secret again.
fn decode(data: &str) -> Option<Value> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data).ok()?).ok()?;
    let mut json = Vec::new();
    GzDecoder::new(&packed[..]).take(MAX_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
