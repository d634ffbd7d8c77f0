//! Remembers which targets were found as desired, so that a reconcile asks only about those that have changed.
//!
//! | a target that is | is known to be unchanged by | and costs |
//! |---|---|---|
//! | settled | its watch | no request |
//! | verified | its key in `status.verified`, which outlasts a restart | a read, and no dry run |

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chary_apply::{Execution, observe_with};
use chary_client::memory::{self, Item};
use chary_kinds::{CacheScope, DesiredState, Wanted};
use chary_plan::kubernetes::job;
use chary_plan::{
    Basis, Desired, Fingerprinter, Inventory, Live, Mark, Mode, Observation, Observed, Record, Ref,
    Settled, Step, TargetSet,
};
use futures::StreamExt;
use parking_lot::Mutex;

use super::cache_key;
use super::context::OperatorContext;

/// Whether a reconcile may use the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    /// Every target is read and dry-run. This happens at the interval, after an edit, and at a person's request.
    Resync,
    /// Only the targets that have changed are.
    Changes,
}

/// The targets that are as desired.
#[derive(Default)]
struct Entries(Mutex<HashMap<Ref, Entry>>);

/// What is remembered of one target that is as desired.
struct Entry {
    /// The digest of the manifest that the target was compared with.
    desired: String,
    key: Option<String>,
    /// Stands in for the target, which then need not be read.
    settled: Option<Settled>,
}

/// One reconcile's view of which targets need no dry run, or no read at all.
pub(super) struct DryRunCache {
    scope: CacheScope,
    hmac: Fingerprinter,
    /// The digest of each target's manifest.
    desired: HashMap<Ref, String>,
    /// The keys of dry runs that found nothing to do.
    verified: HashSet<String>,
    entries: Arc<Entries>,
}

impl DryRunCache {
    pub(super) fn new(state: &DesiredState, pass: Pass, context: &OperatorContext) -> Self {
        let (hmac, circumstances) = (context.key.clone(), context.circumstances());
        let digest =
            |it: &Desired| (it.at.clone(), cache_key::of_desired(&hmac, &circumstances, it));
        // A hook's read or write of the same resource would make its watch vouch for an entry that is outdated.
        let hooks = state.rollout.iter().flat_map(|it| &it.hooks);
        let hooks: TargetSet = hooks.map(|hook| &hook.desired.at).collect();
        let digests =
            || state.targets.iter().filter(|it| !hooks.contains(&it.at)).map(digest).collect();
        let (desired, entries): (HashMap<_, _>, _) = match state.cache {
            CacheScope::Nothing => Default::default(),
            CacheScope::DryRuns => (digests(), Arc::default()),
            CacheScope::ReadsAndDryRuns => (digests(), context.reads().keep(Entries::default)),
        };
        entries
            .0
            .lock()
            .retain(|at, it| pass == Pass::Changes && desired.get(at) == Some(&it.desired));
        let verified = match pass {
            Pass::Resync => HashSet::new(),
            Pass::Changes => context.status().verified.iter().cloned().collect(),
        };
        Self { scope: state.cache, hmac, desired, verified, entries }
    }

    /// Observes the targets that are not known to be unchanged. The `earlier` steps stand in for theirs.
    pub(super) async fn observe(
        &mut self,
        wanted: &Wanted,
        earlier: &HashMap<Ref, Step>,
        inventory: &Inventory,
    ) -> Observed {
        let (target, mut policy) = (wanted.planning_target(), wanted.policy.clone());
        let mut observed = Observed { place: target.place(), targets: HashMap::new() };
        let mut to_read = Vec::new();
        for desired in &wanted.desired.targets {
            let (at, mut entries) = (&desired.at, self.entries.0.lock());
            match entries.get(at).and_then(|it| it.settled.clone()) {
                Some(settled) if target.is_unchanged(at) => {
                    policy.kept.insert(at);
                    observed.targets.insert(at.clone(), Observation::Settled(settled));
                }
                None if let Some(Step { live, prediction, .. }) = earlier.get(at).cloned() => {
                    policy.kept.insert(at);
                    observed.targets.insert(at.clone(), Observation::predicted(live, prediction));
                }
                // The entry is dropped before the read. After the read, the watch would call the new revision
                // unchanged, and the old entry would pass for it.
                _ => {
                    self.verified.extend(entries.remove(at).and_then(|it| it.key));
                    to_read.push(desired.clone());
                }
            }
        }
        if self.scope == CacheScope::ReadsAndDryRuns {
            target.read_ahead(to_read.iter().map(|it| it.at.clone()).collect()).await;
        }

        let is_verified = |desired: &Desired, live: &Live| {
            let key = || self.key(&desired.at, live, inventory.get(&desired.at));
            !self.verified.is_empty() && key().is_some_and(|it| self.verified.contains(&it))
        };
        let mut observations = observe_with(&is_verified, target, &to_read, inventory, &policy);
        while let Some((at, observation)) = observations.next().await {
            let record = inventory.get(&at);
            // An observer keeps no inventory, so it has no record that the planner would have to correct.
            let has_memo = |record: &Record| {
                let mut noted = observation.prediction().into_iter().flat_map(|it| &it.memo);
                noted.all(|(key, value)| record.memo.get(key) == Some(value))
            };
            let is_recorded = |live: &Live| {
                policy.mode == Mode::Observe
                    || record
                        .is_some_and(|it| has_memo(it) && is_right(it, &at, live, &observed.place))
            };
            let is_exact = observation.prediction().is_some_and(|it| it.basis != Basis::Estimated);
            let unchanged = observation.unchanged().filter(|live| is_exact && is_recorded(live));
            // A summary replaces the target's content at once, since most targets of a large plan are unchanged.
            let settled = unchanged.and_then(|live| self.note(&at, live, record));
            if settled.is_some() {
                [Item::Read(at.clone()), Item::Written(at.clone())]
                    .iter()
                    .for_each(memory::release);
            }
            observed.targets.insert(at, settled.map_or(observation, Observation::Settled));
        }
        observed
    }

    /// Adds the targets that were written, and the Jobs that have run and are gone.
    pub(super) fn note_execution(&self, Execution { done, rest }: &Execution) {
        let written: HashSet<_> = done.iter().map(|it| &it.plan.at).collect();
        for change in rest.changes.iter().filter(|it| it.is_in_sync() && !it.is_hook()) {
            let at = change.at();
            match (change.live(), change.settled(), self.desired.get(at)) {
                (Some(live), ..) if written.contains(at) => {
                    drop(self.note(at, live, rest.inventory.get(at)))
                }
                (None, Some(settled), Some(desired))
                    if self.scope == CacheScope::ReadsAndDryRuns =>
                {
                    let gone = || Entry {
                        desired: desired.clone(),
                        key: None,
                        settled: Some(settled.clone()),
                    };
                    self.entries.0.lock().entry(at.clone()).or_insert_with(gone);
                }
                _ => {}
            }
        }
    }

    /// The next `status.verified`.
    pub(super) fn keys(&self) -> Vec<String> {
        let mut all: Vec<_> =
            self.entries.0.lock().values().filter_map(|it| it.key.clone()).collect();
        all.sort();
        all
    }

    /// Remembers that `live` is as desired. Returns its summary, if the planner does not need its content.
    fn note(&self, at: &Ref, live: &Live, record: Option<&Record>) -> Option<Settled> {
        let (desired, key) = (self.desired.get(at)?.clone(), self.key(at, live, record));
        // A Job is kept whole until the planner has recorded how it ended.
        let is_summarised = self.scope == CacheScope::ReadsAndDryRuns
            && (!job::is_job(at) || record.is_some_and(job::has_result));
        let settled = is_summarised.then(|| Settled::of(live));
        self.entries.0.lock().insert(at.clone(), Entry { desired, key, settled: settled.clone() });
        settled
    }

    fn key(&self, at: &Ref, live: &Live, record: Option<&Record>) -> Option<String> {
        Some(cache_key::of_target(&self.hmac, self.desired.get(at)?, live, record))
    }
}

/// Whether the planner would leave `record` as it is.
fn is_right(record: &Record, at: &Ref, live: &Live, place: &Option<String>) -> bool {
    live.mark != Mark::Foreign
        && record.has_id(&live.id)
        && record.at == *at
        && record.place == *place
}
