//! Under label tracking, Argo CD prunes whatever has an Application's name in `app.kubernetes.io/instance` and is
//! not in that Application's source, whoever set the label. Most charts set it to the release's name.

use std::collections::BTreeSet;

use chary_api::bundle::Bundle;
use chary_plan::kubernetes::{self, INSTANCE_LABEL, PreviousOwner};
use serde_json::{Value, json};

use super::BundleClient;
use crate::Notes;
use crate::json::text;

impl BundleClient<'_> {
    /// Notes each of `manifests` that Argo CD would take for its own.
    pub(super) async fn note_argo_labels(
        &self,
        bundle: &Bundle,
        manifests: &[Value],
        notes: &mut Notes,
    ) {
        let is_exposed = |it: &&Value| {
            let options = text(&it["metadata"]["annotations"]["argocd.argoproj.io/sync-options"]);
            !instance(it).is_empty() && !options.contains("Prune=false")
        };
        let exposed: Vec<_> = manifests.iter().filter(is_exposed).collect();
        if exposed.is_empty() {
            return;
        }
        let applications = self.argo_applications(bundle).await;
        for manifest in exposed.into_iter().filter(|it| applications.contains(instance(it))) {
            let name = instance(manifest);
            notes.add(kubernetes::identity(manifest), format!(
                "Argo CD's Application {name} prunes it if that tracks by label, as it has the label {INSTANCE_LABEL}={name}; \
                 set application.resourceTrackingMethod to annotation in argocd-cm, or give the Application another name"
            ));
        }
    }

    /// The label values by which Argo CD tracks: of the Applications that this user may list, and of the one that
    /// has deployed the Bundle.
    async fn argo_applications(&self, bundle: &Bundle) -> BTreeSet<String> {
        let listed = match self.cluster.resolve("argoproj.io/v1alpha1", "Application").await {
            Ok(kind) => self.cluster.list_metadata(&kind, None, "").await.unwrap_or_default(),
            Err(_) => Vec::new(),
        };
        // An Application outside Argo CD's own namespace goes by both its namespace and its name.
        let names = listed.iter().flat_map(|it| {
            let (namespace, name) = (text(&it["namespace"]), text(&it["name"]));
            [name.to_owned(), format!("{namespace}_{name}")]
        });
        let bundle = json!(bundle);
        let is_deployed =
            PreviousOwner::of(&bundle).iter().any(|it| matches!(it, PreviousOwner::ArgoCd { .. }));
        names.chain(is_deployed.then(|| instance(&bundle).to_owned())).collect()
    }
}

fn instance(manifest: &Value) -> &str {
    text(&manifest["metadata"]["labels"][INSTANCE_LABEL])
}
