//! Which of a Helm release's manifests describe what runs. A failed revision may have written all, some or none of its own.

use std::collections::BTreeMap;

use chary_client::Cluster;
use chary_kinds::bundle::origin::Chart;
use chary_plan::kubernetes::PreviousOwner;
use chary_plan::{Change, Failure, Reason, Ref, kubernetes};
use serde_json::Value;

use super::helm::Revision;
use crate::Notes;
use crate::adopt::{SecretData, Selection, adopt};
use crate::manifest::Manifest;

/// The manifests that each resource of a release may have been written from.
pub(super) struct Candidates<'a> {
    namespace: &'a str,
    release: &'a str,
    /// By the resource, without its API version.
    resources: BTreeMap<Ref, History>,
}

/// One resource's manifests, oldest first.
#[derive(Default)]
struct History {
    manifests: Vec<Manifest>,
    is_deployed: bool,
}

impl<'a> Candidates<'a> {
    pub async fn of(
        cluster: &Cluster,
        Chart { namespace, release, .. }: &'a Chart,
        revisions: Vec<Revision>,
        notes: &mut Notes,
    ) -> Result<Self, Failure> {
        let mut resources = BTreeMap::<_, History>::new();
        for Revision { number, status, manifests, .. } in revisions {
            if status != "deployed" {
                notes.add(
                    release,
                    format!(
                        "its revision {number} is {status}; what that has written is adopted too"
                    ),
                );
            }
            for manifest in manifests {
                let Some((at, manifest)) = as_served(cluster, namespace, manifest, notes).await?
                else {
                    continue;
                };
                let history = resources.entry(at.unversioned()).or_default();
                history.manifests.push(manifest);
                history.is_deployed |= status == "deployed";
            }
        }
        Ok(Self { namespace, release, resources })
    }

    pub fn newest(&self) -> Vec<Manifest> {
        self.resources.values().filter_map(|it| it.manifests.last().cloned()).collect()
    }

    /// Goes back to an older manifest wherever the server refuses the newest, as it then refused Helm too. Returns
    /// whether there was one to go back to.
    pub fn drop_refused(&mut self, changes: &[Change]) -> bool {
        let mut has_dropped = false;
        for change in
            changes.iter().filter(|it| it.failure().is_some_and(|it| it.reason == Reason::Invalid))
        {
            let history = self.resources.get_mut(&change.at().unversioned());
            if let Some(history) = history.filter(|it| it.manifests.len() > 1) {
                history.manifests.pop();
                has_dropped = true;
            }
        }
        has_dropped
    }

    /// Helm annotates all that it writes. Without those annotations, only the deployed revision is taken at its word.
    pub fn belongs_to_release(&self, at: &Ref, live: &Value) -> bool {
        let named = PreviousOwner::of(live).into_iter().find_map(|owner| match owner {
            PreviousOwner::Helm { namespace, release } => Some((namespace, release)),
            _ => None,
        });
        match named {
            Some((namespace, release)) => namespace == self.namespace && release == self.release,
            None => self.resources.get(&at.unversioned()).is_some_and(|it| it.is_deployed),
        }
    }
}

/// `manifest` and the resource that it names. If its API version is no longer served, the manifest is made anew from
/// the live resource, since its fields may have changed too. `None` if no such resource is left.
async fn as_served(
    cluster: &Cluster,
    namespace: &str,
    manifest: Manifest,
    notes: &mut Notes,
) -> Result<Option<(Ref, Manifest)>, Failure> {
    let at = kubernetes::identity(&manifest.value);
    match cluster.locate(at.clone(), namespace).await {
        Ok(at) => return Ok(Some((at, manifest))),
        Err(error) if error.missing.is_none() => return Err(Failure::from(error).context(at)),
        Err(_) => {}
    }
    let Some(served) = cluster.in_served_version(&in_later_group(at.clone())).await? else {
        notes.add(&at, "left out: the cluster no longer serves its kind");
        return Ok(None);
    };
    let served = cluster.locate(served, namespace).await?;
    if cluster.get(&served).await?.is_none() {
        notes.add(&at, "left out: the release has it, and the cluster does not");
        return Ok(None);
    }
    let address =
        Selection::Named(vec![format!("{}.{}/{}", served.kind, served.group(), served.name)]);
    let home = served.namespace.as_deref().unwrap_or(namespace);
    let objects = adopt(cluster, &address, home, None, SecretData::Included).await?.resources;
    let (old, new) = (&at.api_version, &served.api_version);
    notes.add(&at, format!("{old} is no longer served, so it is adopted as it runs, in {new}"));
    let value = objects.into_iter().next().map(|mut it| it["spec"]["manifest"].take());
    Ok(value.map(|value| (served, Manifest { value, ..manifest })))
}

/// Kubernetes has moved the kinds of the group `extensions`, with their objects, to other groups.
fn in_later_group(at: Ref) -> Ref {
    let api_version = match (at.group(), at.kind.as_str()) {
        ("extensions", "Ingress" | "NetworkPolicy") => "networking.k8s.io/v1",
        ("extensions", "DaemonSet" | "Deployment" | "ReplicaSet") => "apps/v1",
        _ => return at,
    };
    Ref { api_version: api_version.into(), ..at }
}
