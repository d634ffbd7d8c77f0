//! What a Bundle's spec, annotations and status say about its rollouts.

use chary_api::bundle::{
    ADOPTED_ANNOTATION, Bundle, BundleStatus, NO_DELETE_HOOKS_ANNOTATION, OnFailure,
    RETRY_ANNOTATION,
};
use chary_plan::{
    FailedRevision, History, Hook, Occasion, Provenance, RolloutGoal, RolloutRequest,
    RolloutStatus, kubernetes,
};
use kube::ResourceExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::origin::Origin;

/// `origin` is that of the wanted revision.
pub fn history(bundle: &Bundle, origin: &Origin) -> History {
    let status = bundle.status.as_ref();
    let last = last(bundle).cloned();
    // Release 0.1.0 stored no rollout, so its status tells otherwise that it was done. It counted hooks as resources.
    let is_all_ready = |it: &&BundleStatus| {
        it.resources.as_ref().is_none_or(|counts| counts.ready == counts.total)
    };
    let was_done =
        status.filter(is_all_ready).is_some_and(|status| match bundle.wanted_revision() {
            Some(revision) => status.applied_revision == Some(revision),
            None => {
                status.common.observed_generation == bundle.metadata.generation
                    && status.common.condition("UpToDate").is_some_and(|it| it.status == "True")
            }
        });
    History {
        is_rolled_out: last.is_none() && (was_done || matches!(origin, Origin::Adoption { .. })),
        is_adopted: bundle.annotations().contains_key(ADOPTED_ANNOTATION),
        newest_applied: status.and_then(|it| it.applied_revisions().max()),
        last,
    }
}

/// What is to be rolled out: what the spec names, or the last healthy revision in place of one that has failed.
pub(super) fn goal(bundle: &Bundle) -> RolloutGoal {
    let asked = RolloutGoal {
        revision: bundle.wanted_revision(),
        digest: inline_digest(bundle),
        retry: bundle.annotations().get(RETRY_ANNOTATION).cloned(),
        ..RolloutGoal::default()
    };
    rollback(bundle, &asked).unwrap_or(asked)
}

/// The goal of an unattended rollback from `asked`, if one has begun or is due.
fn rollback(bundle: &Bundle, asked: &RolloutGoal) -> Option<RolloutGoal> {
    let last =
        last(bundle).filter(|last| asked.retry.is_none() || asked.retry == last.goal.retry)?;
    let revision = asked.revision?;
    let message = last.failure_of(revision)?.into();
    if last.goal.instead_of.is_some() {
        return Some(last.goal.clone());
    }
    let healthy = bundle.status.as_ref()?.last_healthy_revision.filter(|it| *it != revision)?;
    (bundle.spec.rollout?.on_failure == OnFailure::Rollback).then(|| RolloutGoal {
        revision: Some(healthy),
        instead_of: Some(FailedRevision { revision, message }),
        ..asked.clone()
    })
}

/// The stored revisions that the targets may be at, unless the `wanted` one is among them: the applied one, and one
/// whose rollout has stopped halfway.
pub(super) fn running_revisions(bundle: &Bundle, wanted: Option<i64>) -> Vec<i64> {
    let applied = bundle.status.as_ref().and_then(|it| it.applied_revision);
    let begun =
        last(bundle).filter(|it| it.has_begun() && !it.is_applied()).map(|it| it.goal.revision);
    let mut running: Vec<_> = [applied].into_iter().filter(Option::is_some).chain(begun).collect();
    running.dedup();
    let all: Option<Vec<_>> = running.into_iter().map(|it| it.filter(|_| it != wanted)).collect();
    all.unwrap_or_default()
}

pub(super) fn request(
    bundle: &Bundle,
    mut goal: RolloutGoal,
    history: History,
    provenance: Provenance,
    hooks: Vec<Hook>,
) -> RolloutRequest {
    // A digest must not give a secret away, so the revision stands for the secrets of these hooks.
    let shown = |hook: &Hook| {
        let doc = kubernetes::content(hook.desired.doc.expose());
        json!([doc.masked(), goal.revision.filter(|_| !doc.sensitive().is_empty())])
    };
    let of_deletion: Vec<_> =
        hooks.iter().filter(|hook| hook.rules.runs_on(Occasion::Deletion)).map(shown).collect();
    goal.delete_hooks = (!of_deletion.is_empty()).then(|| digest(&json!(of_deletion)));
    let progress_deadline = bundle.spec.rollout.unwrap_or_default().progress_deadline.0;
    RolloutRequest { goal, history, provenance, hooks, progress_deadline }
}

fn digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..16])
}

/// The digest needs no key: whoever can read it in the status can read the manifests in the spec.
pub(super) fn inline_digest(bundle: &Bundle) -> Option<String> {
    Some(digest(&json!(bundle.spec.manifests.as_ref()?)))
}

fn last(bundle: &Bundle) -> Option<&RolloutStatus> {
    bundle.status.as_ref()?.common.rollout.as_ref()
}

/// What the Bundle last rolled out, if its deletion has hooks of that to run.
pub(super) fn with_delete_hooks(bundle: &Bundle) -> Option<&RolloutGoal> {
    let is_waived =
        bundle.annotations().get(NO_DELETE_HOOKS_ANNOTATION).is_some_and(|it| it == "true");
    let is_due = |it: &&RolloutStatus| {
        it.has_begun() && (it.occasion != Occasion::Deletion || !it.is_applied())
    };
    Some(&last(bundle).filter(is_due)?.goal)
        .filter(|goal| goal.delete_hooks.is_some() && !is_waived)
}
