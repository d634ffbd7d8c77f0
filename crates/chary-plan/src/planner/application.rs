//! The rules of [`Strategy::Application`](super::Strategy::Application): one approval for all changes, and waves.

use std::collections::BTreeMap;

use super::{Change, Hold, RolloutStep, Stage, State};
use crate::{Action, Unhealthy};

/// Makes every change wait for approval if one does. For an observer it counts what `Manage` would wait for.
pub(super) fn hold_together(changes: &mut [Change], is_observer: bool) {
    let mut waiting =
        changes.iter().filter(|it| it.awaits_approval() || (is_observer && it.is_pending()));
    let Some((at, cause)) = waiting.find_map(|it| Some((it.at(), it.approval()?))) else { return };
    let why = format!("it is applied together with {at}, and there {cause}");
    for change in changes.iter_mut().filter(|it| !it.is_terminating()) {
        if change.is_due() && !change.is_pending() {
            // A write that only changes field ownership can wait until the approval too.
            change.state = State::InSync;
        } else if let Some(write) = change.write_mut() {
            write.approval.get_or_insert_with(|| why.clone());
            if change.is_due() {
                change.hold_back(Hold::Approval);
            }
        }
    }
}

/// Holds back the first stage that waits for an earlier one to be healthy, and all stages after it. Prunes are held
/// back until every other change is applied, and every pre-hook has succeeded.
pub(super) fn queue(changes: &mut [Change]) {
    let writes_content = |it: &Change| it.is_due() && it.plan.action != Action::Unchanged;
    let mut unready = BTreeMap::<Stage, Vec<Unhealthy>>::new();
    let applies = || changes.iter().filter(|it| !it.is_prune());
    // A volume claim may be bound only once its Pod exists, so no stage waits for one.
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
    let pre_hooks = unready.iter().filter(|(stage, _)| stage.step == RolloutStep::PreHooks);
    let unfinished_hook = Unhealthy::gravest(pre_hooks.flat_map(|(_, causes)| causes.clone()))
        .map(|it| it.context("pruning waits"));
    let unapplied = applies()
        .find(|it| !it.is_in_sync() && !it.is_due())
        .map(|it| Unhealthy::progressing(format!("pruning waits until {} is applied", it.at())));
    for change in changes.iter_mut().filter(|it| writes_content(it)) {
        let cause = match &gate {
            Some((stage, cause)) if change.is_prune() || change.stage >= *stage => Some(cause),
            _ => unfinished_hook.as_ref().or(unapplied.as_ref()).filter(|_| change.is_prune()),
        };
        if let Some(cause) = cause {
            change.hold_back(Hold::Queued(cause.clone()));
        }
    }
}
