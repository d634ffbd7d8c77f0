//! What earlier looks have found of a resource's targets, so that the next one asks only about what has changed.
//!
//! | a target is | on the word of | and costs |
//! |---|---|---|
//! | settled | its watch | no request |
//! | verified | `status.verified`, which outlasts a restart | a read, and no dry run |

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chary_apply::{Outcome, observe_with};
use chary_plan::kubernetes::job;
use chary_plan::{
    Basis, ChangeSet, Desired, Fingerprinter, Inventory, Live, Mark, Mode, Observation, Observed,
    Policy, Record, Ref, Settled, Target,
};
use futures::StreamExt;
use parking_lot::Mutex;

use super::{Inputs, Recall, evidence};

/// How much a reconcile asks anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Look {
    /// At the interval, after an edit, and at a person's request.
    Full,
    /// What there is no evidence for.
    Changes,
}

#[derive(Default)]
struct Found(Mutex<HashMap<Ref, Finding>>);

struct Finding {
    desired: String,
    evidence: Option<String>,
    settled: Option<Settled>,
}

pub(super) struct Findings {
    recall: Recall,
    key: Fingerprinter,
    /// What each target is to be, as a digest.
    desired: HashMap<Ref, String>,
    /// From the status.
    verified: HashSet<String>,
    found: Arc<Found>,
}

impl Findings {
    pub(super) fn new(recall: Recall, look: Look, targets: &[Desired], inputs: &Inputs) -> Self {
        let (key, owner) = (inputs.fingerprinter().clone(), inputs.circumstances());
        let digest = |it: &Desired| (it.at.clone(), evidence::of_desired(&key, &owner, it));
        let desired: HashMap<_, _> =
            targets.iter().filter(|_| recall != Recall::Nothing).map(digest).collect();
        let found = match recall {
            Recall::Targets => inputs.keep(Found::default),
            Recall::Nothing | Recall::DryRuns => Arc::default(),
        };
        let counts = look == Look::Changes;
        found.0.lock().retain(|at, it| counts && desired.get(at) == Some(&it.desired));
        let verified = inputs.status().verified.iter().filter(|_| counts).cloned().collect();
        Self { recall, key, desired, verified, found }
    }

    /// Observes what is not known to be as it was.
    pub(super) async fn observe(
        &mut self,
        target: &dyn Target,
        desired: &[Desired],
        inventory: &Inventory,
        policy: &Policy,
    ) -> Observed {
        let mut observed = Observed { place: target.place(), targets: HashMap::new() };
        let (mut open, mut policy) = (Vec::new(), policy.clone());
        for desired in desired {
            let (at, mut found) = (&desired.at, self.found.0.lock());
            match found
                .get(at)
                .and_then(|it| it.settled.clone())
                .filter(|_| target.is_unchanged(at))
            {
                Some(settled) => {
                    policy.kept.insert(at);
                    observed.targets.insert(at.clone(), Observation::Settled(settled));
                }
                // It goes before the read, which makes the watch vouch for a newer revision.
                None => {
                    self.verified.extend(found.remove(at).and_then(|it| it.evidence));
                    open.push(desired.clone());
                }
            }
        }
        if self.recall == Recall::Targets {
            target.read_ahead(open.iter().map(|it| it.at.clone()).collect()).await;
        }

        let is_verified = |desired: &Desired, live: &Live| {
            let evidence = || self.evidence(&desired.at, live, inventory.get(&desired.at));
            !self.verified.is_empty() && evidence().is_some_and(|it| self.verified.contains(&it))
        };
        let mut observations = observe_with(&is_verified, target, &open, inventory, &policy);
        while let Some((at, observation)) = observations.next().await {
            let record = inventory.get(&at);
            let is_recorded = |live: &&Live| match policy.mode {
                Mode::Observe => true,
                _ => record.is_some_and(|it| is_right(it, &at, live, &observed.place)),
            };
            let is_exact = observation.prediction().is_some_and(|it| it.basis != Basis::Estimated);
            let live = observation.unchanged().filter(|_| is_exact).filter(is_recorded);
            // Its content is freed at once: most targets of a large plan are such.
            let settled = live.and_then(|live| self.note(&at, live, record));
            observed.targets.insert(at, settled.map_or(observation, Observation::Settled));
        }
        observed
    }

    /// Adds the targets that were written, and the Jobs that have run and gone.
    pub(super) fn note_outcome(&self, Outcome { done, rest }: &Outcome) {
        let written: HashSet<_> = done.iter().map(|it| &it.plan.at).collect();
        let ChangeSet { changes, inventory, .. } = rest;
        for change in changes.iter().filter(|it| it.hold.is_none()) {
            let at = change.at();
            match (&change.live, &change.settled, self.desired.get(at)) {
                (Some(live), ..) if written.contains(at) => {
                    drop(self.note(at, live, inventory.get(at)))
                }
                (None, settled @ Some(_), Some(desired)) if self.recall == Recall::Targets => {
                    let gone = || Finding {
                        desired: desired.clone(),
                        evidence: None,
                        settled: settled.clone(),
                    };
                    self.found.0.lock().entry(at.clone()).or_insert_with(gone);
                }
                _ => {}
            }
        }
    }

    /// For `status.verified`.
    pub(super) fn all_evidence(&self) -> Vec<String> {
        let mut all: Vec<_> =
            self.found.0.lock().values().filter_map(|it| it.evidence.clone()).collect();
        all.sort();
        all
    }

    /// Takes `live` to be as desired. Returns what stands for it, if it is not to be kept whole.
    fn note(&self, at: &Ref, live: &Live, record: Option<&Record>) -> Option<Settled> {
        let (desired, evidence) = (self.desired.get(at)?.clone(), self.evidence(at, live, record));
        // The planner must see how such a Job ends.
        let is_kept = self.recall == Recall::Targets && !job::removes_itself(live.whole.expose());
        let settled = is_kept.then(|| Settled::of(live));
        self.found
            .0
            .lock()
            .insert(at.clone(), Finding { desired, evidence, settled: settled.clone() });
        settled
    }

    fn evidence(&self, at: &Ref, live: &Live, record: Option<&Record>) -> Option<String> {
        Some(evidence::of_target(&self.key, self.desired.get(at)?, live, record))
    }
}

/// Whether the planner would leave `record` as it is.
fn is_right(record: &Record, at: &Ref, live: &Live, place: &Option<String>) -> bool {
    live.mark != Mark::Foreign
        && record.has_id(&live.id)
        && record.at == *at
        && record.place == *place
}
