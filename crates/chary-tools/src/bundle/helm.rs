//! What Helm has stored of a release.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::bundle::MAX_BYTES;
use chary_client::Cluster;
use chary_kinds::bundle::origin::{Chart, Values};
use chary_plan::{Failure, Reason};
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::chart::marks;
use crate::json::{items, text};
use crate::manifest::{self, Manifest};

/// The records of the revisions that may have left something in the cluster.
const RECORDS: &str =
    "owner=helm,status in (deployed,failed,pending-install,pending-upgrade,pending-rollback)";

/// One revision of a release.
#[derive(Default)]
pub(crate) struct Revision {
    pub number: u64,
    /// As `helm history` shows it, such as `deployed` or `failed`.
    pub status: String,
    /// The resources that are no hooks.
    pub manifests: Vec<Manifest>,
    pub hooks: Vec<Manifest>,
    pub chart: Chart,
    pub values: Values,
    /// The namespace of the record. Flux keeps that beside its HelmRelease, and not in the release's namespace.
    pub stored_in: String,
    /// Whether Helm applies the release by a three-way merge, as Helm 3 does.
    pub is_client_side: bool,
    /// Whether the chart's templates read [Helm's marks](marks).
    pub reads_marks: bool,
}

/// The release's deployed revision, if it has one, and then the later ones, which failed or have not ended.
/// `namespace` is that of the release, or that of its records.
pub(crate) async fn revisions(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
) -> Result<Vec<Revision>, Failure> {
    let is_label_value = release.len() < 64
        && release.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let labels = format!("{RECORDS},name={release}");
    // `HELM_DRIVER` decides which of the two kinds holds the records.
    let places = [Some(namespace), None]
        .into_iter()
        .flat_map(|scope| [(scope, "Secret"), (scope, "ConfigMap")]);
    for (index, (scope, kind)) in places.enumerate().filter(|_| is_label_value) {
        let resource = cluster.resolve("v1", kind).await?;
        let records = match cluster.list(&resource, scope, Some(&labels)).await {
            // A user who may list only this namespace's Secrets is better told that there is no such release.
            Err(error) if index > 0 && error.is_missing_right() => continue,
            listed => listed?,
        };
        let mut found = Vec::new();
        for record in &records {
            match read(kind, record) {
                Ok(revision) if scope.is_some() || revision.chart.namespace == namespace => {
                    found.push(revision)
                }
                Err(failure) if scope.is_some() => return Err(failure),
                // Another tenant's record of this name may hold anything.
                _ => {}
            }
        }
        if let Some(other) = found.windows(2).find(|pair| pair[0].stored_in != pair[1].stored_in) {
            let (first, second) = (&other[0].stored_in, &other[1].stored_in);
            let message = format!(
                "{first} and {second} both have a record of the release {release}; give the right one as -n"
            );
            return Err(Failure::new(Reason::Conflict, message));
        }
        found.sort_by_key(|it| it.number);
        let deployed = found.iter().rposition(|it| it.status == "deployed");
        if !found.is_empty() {
            return Ok(found.split_off(deployed.unwrap_or(0)));
        }
    }
    Err(Failure::new(
        Reason::NotFound,
        format!(
            "Helm has no deployed release {release} in {namespace}; `helm list -A` shows the releases, and -n picks the namespace"
        ),
    ))
}

/// The revision that `helm upgrade` starts from: the deployed one, or else the last.
pub(crate) async fn base_of_upgrade(
    cluster: &Cluster,
    namespace: &str,
    release: &str,
) -> Result<Revision, Failure> {
    let revisions = revisions(cluster, namespace, release).await?.into_iter();
    Ok(revisions.max_by_key(|it| (it.status == "deployed", it.number)).unwrap_or_default())
}

fn label<'a>(record: &'a Value, key: &str) -> &'a str {
    text(&record["metadata"]["labels"][key])
}

fn read(kind: &str, record: &Value) -> Result<Revision, Failure> {
    let name = text(&record["metadata"]["name"]);
    let stored = decode(kind, text(&record["data"]["release"])).ok_or_else(|| {
        Failure::invalid(format!("{kind} {name} does not hold a release as Helm 3 and 4 store it"))
    })?;
    let parse = |owner: &Value| {
        manifest::parse(name, text(&owner["manifest"]).as_bytes())
            .map_err(|it| Failure::invalid(it.to_string()))
    };
    let hooks = items(&stored["hooks"]).iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    let (metadata, stored_in) =
        (&stored["chart"]["metadata"], text(&record["metadata"]["namespace"]));
    let or_empty = |values: &Value| if values.is_null() { json!({}) } else { values.clone() };
    Ok(Revision {
        number: label(record, "version").parse().unwrap_or_default(),
        status: label(record, "status").into(),
        manifests: parse(&stored)?,
        hooks: hooks.into_iter().flatten().collect(),
        chart: Chart {
            name: text(&metadata["name"]).into(),
            version: text(&metadata["version"]).into(),
            release: label(record, "name").into(),
            namespace: stored["namespace"].as_str().unwrap_or(stored_in).into(),
            ..Chart::default()
        },
        values: Values {
            given: or_empty(&stored["config"]),
            defaults: or_empty(&stored["chart"]["values"]),
        },
        stored_in: stored_in.into(),
        reads_marks: items(&stored["chart"]["templates"]).iter().any(|it| {
            BASE64_STANDARD.decode(text(&it["data"])).is_ok_and(|it| marks::are_read_by(&it))
        }),
        is_client_side: stored["apply_method"] != "ssa",
    })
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
