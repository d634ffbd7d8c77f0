//! What a Bundle's spec, annotations and status say about its rollouts.

use chary_api::bundle::{ADOPTED_ANNOTATION, Bundle, NO_DELETE_HOOKS_ANNOTATION, RETRY_ANNOTATION};
use chary_plan::{History, Hook, Occasion, RolloutGoal, RolloutStatus};
use kube::ResourceExt;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::origin::Origin;

/// `origin` is that of the wanted revision.
pub fn history(bundle: &Bundle, origin: &Origin) -> History {
    let status = bundle.status.as_ref();
    let last = last(bundle).cloned();
    let applied =
        status.into_iter().flat_map(|it| it.earlier_revisions.iter().chain(&it.applied_revision));
    // Release 0.1.0 stored no rollout, so its status tells otherwise that it was done.
    let was_done = status.is_some_and(|status| match bundle.spec.revision {
        Some(revision) => status.applied_revision == Some(revision),
        None => {
            status.common.observed_generation == bundle.metadata.generation
                && status.common.condition("UpToDate").is_some_and(|it| it.status == "True")
        }
    });
    History {
        is_rolled_out: last.is_none() && (was_done || matches!(origin, Origin::Adoption { .. })),
        is_adopted: bundle.annotations().contains_key(ADOPTED_ANNOTATION),
        newest_applied: applied.max().copied(),
        last,
    }
}

pub(super) fn goal(bundle: &Bundle, hooks: &[Hook]) -> RolloutGoal {
    RolloutGoal {
        revision: bundle.spec.revision,
        digest: inline_digest(bundle),
        retry: bundle.annotations().get(RETRY_ANNOTATION).cloned(),
        has_delete_hooks: hooks.iter().any(|hook| hook.rules.runs_on(Occasion::Deletion)),
    }
}

/// The digest needs no key: whoever can read it in the status can read the manifests in the spec.
pub(super) fn inline_digest(bundle: &Bundle) -> Option<String> {
    let manifests = bundle.spec.manifests.as_ref()?;
    Some(hex::encode(&Sha256::digest(json!(manifests).to_string())[..16]))
}

fn last(bundle: &Bundle) -> Option<&RolloutStatus> {
    bundle.status.as_ref()?.common.rollout.as_ref()
}

/// What the Bundle last rolled out, if its deletion has hooks of that to run.
pub(super) fn with_delete_hooks(bundle: &Bundle) -> Option<&RolloutGoal> {
    let is_waived =
        bundle.annotations().get(NO_DELETE_HOOKS_ANNOTATION).is_some_and(|it| it == "true");
    let is_due = |it: &&RolloutStatus| it.occasion != Occasion::Deletion || !it.is_applied();
    Some(&last(bundle).filter(is_due)?.goal).filter(|goal| goal.has_delete_hooks && !is_waived)
}
