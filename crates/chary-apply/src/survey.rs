//! Looking at what a plan's deletes would take with them. A plan that deletes and narrows nothing costs no request.

use std::collections::{BTreeSet, HashSet};

use chary_plan::{Action, ChangeSet, Draft, Mode, Scope, Survey, Target};
use futures::{FutureExt, StreamExt, stream};

use crate::CONCURRENCY;

/// Makes a plan of `draft`, once `target` has said what its changes take with them.
pub async fn finish(draft: Draft, target: &dyn Target) -> ChangeSet {
    let survey = survey(target, draft.scopes()).await;
    let mut set = draft.finish(&survey);
    // If one failure stops the whole run, each delete is dry-run too, so that a refusal is known before the first write.
    if set.policy.strategy.stops_at_failure()
        && set.policy.mode != Mode::Observe
        && target.can_write()
    {
        try_deletes(&mut set, target).await;
    }
    set
}

/// Looks again right before the changes at `positions`, since others may have added to what those delete.
pub(crate) async fn check_losses(set: &mut ChangeSet, positions: &[usize], target: &dyn Target) {
    let survey = survey(target, set.scopes(positions)).await;
    if !survey.is_empty() {
        set.check_losses(positions, &survey);
    }
}

async fn survey(
    target: &dyn Target,
    (scopes, deleted): (BTreeSet<Scope>, HashSet<String>),
) -> Survey {
    let deleted = &deleted;
    let look = |scope: Scope| {
        async move {
            let listing = target.survey(&scope, deleted).await;
            (scope, listing)
        }
        .boxed()
    };
    let looks: Vec<_> = scopes.into_iter().map(look).collect();
    stream::iter(looks).buffer_unordered(CONCURRENCY).collect().await
}

async fn try_deletes(set: &mut ChangeSet, target: &dyn Target) {
    let deletes = set.changes.iter_mut().filter(|it| it.plan().action == Action::Delete);
    let tries: Vec<_> = deletes
        .map(|change| {
            async move {
                let Some(live) = change.live() else { return };
                if let Err(failure) = target.predict_delete(live).await {
                    change.block(failure);
                }
            }
            .boxed()
        })
        .collect();
    stream::iter(tries).buffer_unordered(CONCURRENCY).collect::<()>().await;
}
