//! The manifests that Helm has stored for a release.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::bundle::MAX_BYTES;
use chary_client::Cluster;
use chary_plan::{Failure, Reason};
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::json::text;
use crate::manifest::{self, Manifest};

/// The records of the revisions that may have left something in the cluster.
const RECORDS: &str =
    "owner=helm,status in (deployed,failed,pending-install,pending-upgrade,pending-rollback)";

/// One revision of a release. Its hooks are no part of `manifests`.
pub(crate) struct Revision {
    pub number: u64,
    /// As `helm history` shows it, such as `deployed` or `failed`.
    pub status: String,
    pub manifests: Vec<Manifest>,
}

/// The release's deployed revision, if it has one, and then the later ones, which failed or have not ended.
pub(crate) async fn revisions(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
) -> Result<Vec<Revision>, Failure> {
    // `HELM_DRIVER` decides which of the two kinds holds the records.
    for kind in ["Secret", "ConfigMap"] {
        let resource = cluster.resolve("v1", kind).await?;
        let mut records = match cluster.list(&resource, Some(namespace), Some(RECORDS)).await {
            // A user who may list only Secrets is better told that there is no such release.
            Err(error) if kind == "ConfigMap" && error.is_missing_right() => break,
            listed => listed?,
        };
        records.retain(|it| label(it, "name") == release);
        records.sort_by_key(number);
        let deployed = records.iter().rposition(|it| label(it, "status") == "deployed");
        if !records.is_empty() {
            return records.iter().skip(deployed.unwrap_or(0)).map(|it| read(kind, it)).collect();
        }
    }
    Err(Failure::new(
        Reason::NotFound,
        format!(
            "Helm has no deployed release {release} in {namespace}; `helm list -A` shows the releases, and -n picks the namespace"
        ),
    ))
}

/// The manifests that `helm upgrade` starts from: those of the deployed revision, or else of the last.
pub(crate) async fn base_of_upgrade(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
) -> Result<Vec<Manifest>, Failure> {
    let revisions = revisions(cluster, namespace, release).await?.into_iter();
    let base = revisions.max_by_key(|it| (it.status == "deployed", it.number));
    Ok(base.map(|it| it.manifests).unwrap_or_default())
}

fn label<'a>(record: &'a Value, key: &str) -> &'a str {
    text(&record["metadata"]["labels"][key])
}

fn number(record: &Value) -> u64 {
    label(record, "version").parse().unwrap_or_default()
}

fn read(kind: &str, record: &Value) -> Result<Revision, Failure> {
    let name = text(&record["metadata"]["name"]);
    let stored = decode(kind, text(&record["data"]["release"])).ok_or_else(|| {
        Failure::invalid(format!("{kind} {name} does not hold a release as Helm 3 and 4 store it"))
    })?;
    let manifests = manifest::parse(name, text(&stored["manifest"]).as_bytes())
        .map_err(|it| Failure::invalid(it.to_string()))?;
    Ok(Revision { number: number(record), status: label(record, "status").into(), manifests })
}

/// Helm compresses a release and encodes it as Base64. A Secret encodes that again.
fn decode(kind: &str, data: &str) -> Option<Value> {
    let mut packed = BASE64_STANDARD.decode(data).ok()?;
    if kind == "Secret" {
        packed = BASE64_STANDARD.decode(packed).ok()?;
    }
    let mut json = Vec::new();
    GzDecoder::new(&packed[..]).take(MAX_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
