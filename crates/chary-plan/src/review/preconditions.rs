//! What a plan depends on that its changes do not show.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Action, Desired, Live, Path, PathSet, ResourcePlan, credentials, kubernetes};

/// What must still be true of a resource for its saved plan to be applied. None of it is a secret, or a digest of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preconditions {
    /// The [`manifest_digest`], without the manifest's credentials. It is set for a resource of the input, for an
    /// estimate, and in a PlanRecord.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// If the manifest has credentials, its digest with them, as a plan from before 0.2.0 has it. It is never written.
    #[serde(skip)]
    pub(super) former_manifest: Option<String>,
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
        let has_secrets = plan.changes.iter().any(|change| change.sensitive);
        let version = |live: &Live| {
            let metadata = &live.whole.expose()["metadata"];
            // The generation is preferred, because unlike the resourceVersion it does not change with the status.
            let generation = metadata["generation"].as_i64().map(|it| it.to_string());
            generation.or_else(|| metadata["resourceVersion"].as_str().map(Into::into))
        };
        let uid = live.map(|live| live.id.clone());
        Self { uid, version: live.filter(|_| has_secrets).and_then(version), ..Self::default() }
    }

    /// Makes the plan depend on the manifest of `desired`.
    pub fn cover(&mut self, desired: &Desired) {
        let manifest = without_secrets(desired);
        let masked = credentials::masked(Cow::Borrowed(&manifest));
        self.manifest = Some(short_digest(&masked));
        self.former_manifest = matches!(masked, Cow::Owned(_)).then(|| short_digest(&manifest));
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A digest of the manifest, without its secrets and its ignored paths.
pub(crate) fn manifest_digest(desired: &Desired) -> String {
    short_digest(&without_secrets(desired))
}

fn without_secrets(desired: &Desired) -> Value {
    let mut manifest = kubernetes::with_secrets_marked(desired.doc.clone()).masked_alike();
    let ignored: Vec<_> = desired.ignored(&manifest, &manifest).collect();
    Path::remove_all(&ignored, &mut manifest);
    manifest
}

/// The paths of the manifest's secrets that are empty. `None` if the manifest has no secret.
pub(crate) fn empty_secrets(desired: &Desired) -> Option<Vec<Path>> {
    let doc = kubernetes::with_secrets_marked(desired.doc.clone());
    let mut empty = (!doc.sensitive().is_empty()).then(|| doc.empty_secrets())?;
    let ignored: Vec<_> = desired.ignored(doc.expose(), doc.expose()).collect();
    let ignored = PathSet::from_iter(&ignored);
    empty.retain(|path| !ignored.covers(path));
    Some(empty)
}

pub(super) fn short_digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..16])
}
