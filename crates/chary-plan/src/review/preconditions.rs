//! What a plan depends on that its changes do not show.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Action, Desired, Doc, FieldChange, Live, Path, PathSet, ResourcePlan, kubernetes};

/// What must still be true of a resource for its saved plan to be applied. None of it is a Secret's value, or a digest
/// of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preconditions {
    /// The [`manifest_digest`]. It is set for a resource of the input, for an estimate, for a manifest with
    /// credentials, and in a PlanRecord.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// The uid of the target that is changed. A target that was deleted and made again has another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The target's generation or resourceVersion, if the plan changes masked values. Those values cannot be compared
    /// themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The secrets of the manifest that are empty. Absent if it has no secret, and in a plan from before 0.2.0.
    #[serde(rename = "emptySecrets", skip_serializing_if = "Option::is_none")]
    pub empty_secrets: Option<Vec<Path>>,
}

impl Preconditions {
    pub(crate) fn of(plan: &ResourcePlan, live: Option<&Live>) -> Self {
        let live = live.filter(|_| plan.action != Action::Unchanged);
        let has_secrets = plan.changes.iter().any(FieldChange::may_change_a_secret);
        let version = |live: &Live| {
            let metadata = &live.whole.expose()["metadata"];
            // The generation is preferred, because unlike the resourceVersion it does not change with the status.
            let generation = metadata["generation"].as_i64().map(|it| it.to_string());
            generation.or_else(|| metadata["resourceVersion"].as_str().map(Into::into))
        };
        let uid = live.map(|live| live.id.clone());
        Self { uid, version: live.filter(|_| has_secrets).and_then(version), ..Self::default() }
    }

    /// Records which secrets of `desired` are empty, and covers its other masked values with the manifest's digest.
    pub(crate) fn cover_masked(&mut self, desired: &Desired) {
        let doc = kubernetes::with_secrets_marked(desired.doc.clone());
        self.empty_secrets = empty_secrets(desired, &doc);
        if doc.has_credentials() {
            self.manifest = Some(manifest_digest(desired));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A digest of the manifest, without its secrets and its ignored paths. The digest covers credentials outside
/// Secrets, since a value that is masked by mistake must not change unreviewed.
pub fn manifest_digest(desired: &Desired) -> String {
    let mut manifest = kubernetes::with_secrets_marked(desired.doc.clone()).masked_alike();
    let ignored: Vec<_> = desired.ignored(&manifest, &manifest).collect();
    Path::remove_all(&ignored, &mut manifest);
    short_digest(&manifest)
}

/// The paths of the manifest's secrets that are empty. `None` if the manifest has no secret.
fn empty_secrets(desired: &Desired, doc: &Doc) -> Option<Vec<Path>> {
    let mut empty = (!doc.sensitive().is_empty()).then(|| doc.empty_secrets())?;
    let ignored: Vec<_> = desired.ignored(doc.expose(), doc.expose()).collect();
    let ignored = PathSet::from_iter(&ignored);
    empty.retain(|path| !ignored.covers(path));
    Some(empty)
}

pub(super) fn short_digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..16])
}
