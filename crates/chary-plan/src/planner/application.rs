//! What sets an application's plan apart from that of targets which each stand alone.

use std::collections::BTreeMap;

use super::{Change, Hold, Stage};
use crate::{Action, Unhealthy};

/// If one change needs approval, all do.
pub(super) fn hold_together(changes: &mut [Change], is_observer: bool) {
    let counts = |it: &&Change| it.is_pending() && (is_observer || it.hold == Some(Hold::Approval));
    let cause = changes.iter().filter(counts).find_map(|it| Some((it.at(), it.approval.as_ref()?)));
    let Some(why) =
        cause.map(|(at, why)| format!("it is applied together with {at}, and there {why}"))
    else {
        return;
    };
    for change in changes {
        if change.is_pending() && !is_going(change) {
            change.approval.get_or_insert_with(|| why.clone());
            change.hold.get_or_insert(Hold::Approval);
        } else if !change.is_pending() {
            // Field ownership can wait too.
            change.write = None;
        }
    }
}

/// Whether it has been deleted already, and waits for its finalizers.
pub(super) fn is_going(change: &Change) -> bool {
    change.plan.action == Action::Delete
        && change.live.as_ref().is_some_and(|it| it.is_terminating())
}

/// Holds each stage from the first that waits for an earlier one, and the prunes until all else is applied.
pub(super) fn queue(changes: &mut [Change]) {
    let writes_content = |it: &Change| it.is_due() && it.plan.action != Action::Unchanged;
    let mut unready = BTreeMap::<Stage, Vec<Unhealthy>>::new();
    let applies = || changes.iter().filter(|it| !it.is_prune());
    // A claim may be bound only once its Pod exists.
    for change in applies().filter(|it| it.at().kind != "PersistentVolumeClaim") {
        let applying = || Unhealthy::progressing("it is being applied");
        let cause = if writes_content(change) { Some(applying()) } else { change.health().err() };
        unready.entry(change.stage).or_default().extend(cause.map(|it| it.context(change.at())));
    }
    let awaited = |stage: Stage| {
        let earlier = unready.iter().filter(|(earlier, _)| stage.awaits(**earlier));
        let cause =
            earlier.into_iter().find_map(|(_, causes)| Unhealthy::gravest(causes.clone()))?;
        Some((stage, cause.context(format!("the stage {stage} waits"))))
    };
    let mut stages: Vec<_> = applies().filter(|it| writes_content(it)).map(|it| it.stage).collect();
    stages.sort();
    stages.dedup();
    let gate = stages.into_iter().find_map(awaited);
    let unapplied = applies()
        .find(|it| it.hold.is_some())
        .map(|it| Unhealthy::progressing(format!("pruning waits until {} is applied", it.at())));
    for change in changes.iter_mut().filter(|it| writes_content(it)) {
        let cause = match &gate {
            Some((stage, cause)) if change.is_prune() || change.stage >= *stage => Some(cause),
            _ => unapplied.as_ref().filter(|_| change.is_prune()),
        };
        change.hold = cause.cloned().map(Hold::Queued);
    }
}
