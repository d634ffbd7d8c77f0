//! The live resources that a person means.

use chary_apply::CONCURRENCY;
use chary_client::{Cluster, Error, Resource};
use chary_plan::{Failure, Reason};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::catalog::{Catalog, existing};
use crate::{Generated, Notes};

/// Helm puts this on all that it installs, beside the annotations that name the release.
const HELM_LABEL: &str = "app.kubernetes.io/managed-by=Helm";

pub enum Selection {
    /// Each as `KIND/NAME`.
    Named(Vec<String>),
    Labelled {
        kinds: Vec<String>,
        selector: String,
    },
    HelmRelease(String),
}

pub(super) async fn find(
    cluster: &Cluster,
    selection: &Selection,
    namespace: &str,
    Generated { notes, unsearched, .. }: &mut Generated,
) -> Result<Vec<Value>, Failure> {
    let catalog = &Catalog::of_everything(cluster).await?;
    let nothing = |message: String| Failure::new(Reason::NotFound, message);
    match selection {
        Selection::Named(addresses) => {
            let reads = stream::iter(addresses)
                .map(async |address| existing(cluster, &catalog.locate(address, namespace)?).await);
            reads.buffered(CONCURRENCY).try_collect().await
        }
        Selection::Labelled { kinds, selector } => {
            let mut found = Vec::new();
            for kind in kinds {
                found.extend(
                    cluster.list(catalog.find(kind)?, Some(namespace), Some(selector)).await?,
                );
            }
            non_empty(found).ok_or_else(|| {
                nothing(format!("nothing in {namespace} matches {selector}; check -l and -n"))
            })
        }
        Selection::HelmRelease(release) => {
            unsearched.clone_from(&catalog.unavailable);
            let found = of_release(cluster, catalog, namespace, release, notes).await?;
            non_empty(found).ok_or_else(|| {
                nothing(format!(
                    "found nothing of a Helm release {release} in {namespace}; `helm list -A` shows \
                     the releases, and -n picks the namespace\n{notes}"
                ))
            })
        }
    }
}

fn non_empty(found: Vec<Value>) -> Option<Vec<Value>> {
    (!found.is_empty()).then_some(found)
}

async fn of_release(
    cluster: &Cluster,
    catalog: &Catalog,
    namespace: &str,
    release: &str,
    notes: &mut Notes,
) -> Result<Vec<Value>, Failure> {
    for version in &catalog.unavailable {
        notes.add(version, "not searched: this API did not answer");
    }
    let searches = stream::iter(catalog.stored())
        .map(async |resource| (resource, search(cluster, resource, namespace).await));
    let mut found = Vec::new();
    for (resource, outcome) in searches.buffered(CONCURRENCY).collect::<Vec<_>>().await {
        match outcome {
            Ok((Reach::Everywhere, objects)) => found.extend(objects),
            Ok((Reach::OwnNamespace, objects)) => {
                notes.add(release, "other namespaces were not searched: you may not list there");
                found.extend(objects);
            }
            Err(error) if error.is_missing_right() => {
                notes.add(&resource.plural, "not searched: you may not list them");
            }
            // Its CRD went away meanwhile, and its resources with it.
            Err(error) if error.code == Some(404) => {}
            Err(error) => {
                return Err(error.failure.context(format!("cannot search {}", resource.plural)));
            }
        }
    }
    found.retain(|object| {
        let annotations = &object["metadata"]["annotations"];
        annotations["meta.helm.sh/release-name"] == release
            && annotations["meta.helm.sh/release-namespace"] == namespace
    });
    Ok(found)
}

enum Reach {
    Everywhere,
    OwnNamespace,
}

/// A chart may put resources into any namespace.
async fn search(
    cluster: &Cluster,
    resource: &Resource,
    namespace: &str,
) -> Result<(Reach, Vec<Value>), Error> {
    match cluster.list(resource, None, Some(HELM_LABEL)).await {
        Err(error) if error.is_missing_right() && resource.namespaced => Ok((
            Reach::OwnNamespace,
            cluster.list(resource, Some(namespace), Some(HELM_LABEL)).await?,
        )),
        everywhere => Ok((Reach::Everywhere, everywhere?)),
    }
}
