//! Remembers the dry runs of a rollout's later waves and hooks, so that each wave does not repeat those of all the rest.
//!
//! The stage that comes next is always planned anew. If a later stage follows in the same execution, the executor
//! dry-runs its resources again before it writes them. A hook then runs on the dry run that the plan has shown.

use std::collections::HashMap;

use chary_client::memory::{Kept, Usage};
use chary_kinds::Wanted;
use chary_plan::{Basis, Change, ChangeSet, Hold, Ref, Step};
use parking_lot::Mutex;

use super::context::OperatorContext;

#[derive(Default)]
pub(super) struct QueuedSteps(Mutex<Option<(Vec<Step>, Kept)>>);

impl QueuedSteps {
    pub fn clear(&self) {
        self.0.lock().take();
    }

    /// Keeps the steps that wait in the executed plan `rest`, if the memory budget has room for them.
    pub fn remember(&self, rest: &ChangeSet, context: &OperatorContext) {
        let steps = later_steps(rest);
        let memory = (!steps.is_empty())
            .then(|| context.runtime.memory.keep(Usage::Buffer, steps.iter().map(size).sum()));
        *self.0.lock() = memory.flatten().map(|memory| (steps, memory));
    }

    /// Takes the steps whose manifest and target are still the same. This must come before any read, since the watch
    /// of a target vouches for its latest read.
    pub fn take_unchanged(&self, wanted: &Wanted) -> HashMap<Ref, Step> {
        let Some((steps, _memory)) = self.0.lock().take() else { return HashMap::new() };
        let hooks =
            wanted.desired.rollout.iter().flat_map(|it| &it.hooks).map(|hook| &hook.desired);
        let mut manifests = HashMap::<_, Vec<_>>::new();
        wanted
            .desired
            .targets
            .iter()
            .chain(hooks)
            .for_each(|it| manifests.entry(&it.at).or_default().push(it.doc.expose()));
        let is_unchanged = |Step { desired, .. }: &Step| {
            manifests.get(&desired.at).is_some_and(|it| *it == [desired.doc.expose()])
                && wanted.planning_target().is_unchanged(&desired.at)
        };
        steps.into_iter().filter(is_unchanged).map(|step| (step.desired.at.clone(), step)).collect()
    }
}

fn later_steps(rest: &ChangeSet) -> Vec<Step> {
    let mut uses = HashMap::<_, usize>::new();
    rest.changes.iter().for_each(|it| *uses.entry(it.at()).or_default() += 1);
    // Each hook has a turn of its own.
    let turn =
        |(index, change): &(usize, &Change)| (change.stage(), change.is_hook().then_some(*index));
    let queued = || {
        rest.changes.iter().enumerate().filter(|(_, it)| matches!(it.hold(), Some(Hold::Queued(_))))
    };
    let next = queued().map(|it| turn(&it)).min();
    let later = queued().filter(|it| Some(turn(it)) > next && uses.get(it.1.at()) == Some(&1));
    let steps = later.filter_map(|(_, change)| change.write()?.operation.step());
    steps.filter(|step| step.prediction.basis == Basis::Validated).cloned().collect()
}

fn size(Step { desired, live, prediction, .. }: &Step) -> usize {
    desired.doc.size()
        + prediction.after.size()
        + live.as_ref().map_or(0, |it| it.whole.size() + it.content.size())
}
