//! One change: the write, and what is left of the change afterwards.

use std::sync::atomic::{AtomicBool, Ordering};

use chary_plan::{
    Action, Change, ChangeSet, Failure, FieldPolicy, Hold, Inventory, InventoryState, Observation,
    OnFailure, Permit, Reason, Record, ResourcePlan, Step, Target, Unhealthy, Write, WriteResult,
    Written,
};

use crate::Journal;
use crate::in_flight::InFlight;
use crate::observe::predict;
use crate::recheck::{plan_alone, recheck};

/// A target that moves, and leaves its plan as it was, is written this many times at most.
const TRIES: usize = 5;

pub(crate) struct Writer<'a, J> {
    target: &'a dyn Target,
    journal: &'a J,
    permit: Permit,
    set: &'a ChangeSet,
    /// Writes that are under way end, and no other begins.
    is_stopped: AtomicBool,
    in_flight: InFlight,
}

/// How one write went.
pub(crate) struct Attempt {
    /// What is left of the change.
    pub change: Change,
    /// What the inventory says of its target from now on.
    pub record: Option<Record>,
    pub is_written: bool,
}

impl<'a, J: Journal> Writer<'a, J> {
    pub fn new(target: &'a dyn Target, journal: &'a J, permit: Permit, set: &'a ChangeSet) -> Self {
        Self {
            target,
            journal,
            permit,
            set,
            is_stopped: AtomicBool::new(false),
            in_flight: InFlight::new(),
        }
    }

    pub async fn write(&self, change: &Change) -> Attempt {
        let _room = match &change.write {
            Some(Write::Apply(step)) => self.in_flight.enter(&step.desired.doc).await,
            _ => None,
        };
        let attempt = match (self.set.policy.on_failure, self.journal.may_write()) {
            (OnFailure::Continue, Ok(())) => self.write_once(change).await,
            (OnFailure::Continue, Err(failure)) => Err(failure),
            (OnFailure::Stop, Ok(())) if !self.is_stopped.load(Ordering::SeqCst) => {
                let attempt = self.write_as_shown(change).await;
                attempt.inspect_err(|_| self.is_stopped.store(true, Ordering::SeqCst))
            }
            (OnFailure::Stop, _) => Ok(self.unwritten(change.clone())),
        };
        let attempt = attempt.unwrap_or_else(|failure| self.failed(change, failure));
        if attempt.is_written {
            self.journal.wrote(&change.plan);
        }
        attempt
    }

    /// A move that does not alter the plan, such as an autoscaler's, need not stop a whole run.
    async fn write_as_shown(&self, change: &Change) -> Result<Attempt, Failure> {
        let (mut attempt, mut tries) = (self.write_once(change).await, 1..TRIES);
        while attempt.as_ref().is_err_and(|failure| failure.reason == Reason::Stale)
            && !change.is_prune()
            && tries.next().is_some()
        {
            attempt = self.write_once(&recheck(self.target, self.set, change).await?).await;
        }
        attempt
    }

    async fn write_once(&self, change: &Change) -> Result<Attempt, Failure> {
        match &change.write {
            Some(Write::Apply(step)) => self.apply(change, step).await,
            Some(Write::Delete(record)) => self.delete(change, record).await,
            Some(Write::Release) => {
                let change = Change { approval: None, write: None, ..change.clone() };
                Ok(Attempt { change, record: None, is_written: true })
            }
            None => Ok(self.unwritten(change.clone())),
        }
    }

    fn unwritten(&self, change: Change) -> Attempt {
        Attempt { record: self.set.inventory.get(change.at()).cloned(), change, is_written: false }
    }

    fn failed(&self, change: &Change, failure: Failure) -> Attempt {
        let mut attempt = self.unwritten(change.clone());
        if matches!(failure.reason, Reason::Unreachable | Reason::Stale | Reason::Internal) {
            attempt.change.hold = Some(Hold::Unknown(failure));
            return attempt;
        }
        // A create that is known not to have happened: what stands there, if anything, is not ours.
        attempt.record.take_if(|_| change.plan.action == Action::Create);
        let failure = self.set.with_rival(change, failure);
        attempt.change.plan.blocked = Some((&failure).into());
        attempt.change.hold = Some(Hold::Blocked(failure));
        attempt
    }

    async fn apply(&self, change: &Change, step: &Step) -> Result<Attempt, Failure> {
        let at = change.at();
        let scrubbed = |it: Failure| it.scrubbed(&step.desired.scrubber(step.live.as_ref()));
        let Written::Done(result) = self.target.write(step, self.permit).await.map_err(scrubbed)?
        else {
            return Err(Failure::stale(at));
        };
        let WriteResult { mut live, memo, refusal } = *result;
        let mut inventory: Inventory = self.set.inventory.get(at).cloned().into_iter().collect();
        if change.plan.action == Action::Replace {
            // Only now: a record that said so sooner would have been true of the old object too.
            inventory.insert(Record {
                state: InventoryState::Creating,
                ..Record::marked(at.clone(), None)
            });
        }
        inventory.confirm(at, &live.id, self.set.place.clone(), memo);
        let record = inventory.get(at).cloned();

        let is_as_predicted =
            refusal.is_none() && live.content.expose() == step.prediction.after.expose();
        // A large plan must not be held twice: equal content is shared, and what is left has no diff.
        if is_as_predicted {
            live.content = step.prediction.after.clone().masking(live.content.sensitive().to_vec());
        }
        let plan = ResourcePlan::new(at.clone(), change.plan.action);
        let (stage, live) = (change.stage, Some(live));
        let mut rest =
            Change { plan, stage, live, approval: None, hold: None, write: None, settled: None };
        // kubectl is done once the server has accepted a write. An owner goes on until it holds.
        if !is_as_predicted && self.set.policy.fields == FieldPolicy::Owner {
            rest.plan.clone_from(&change.plan);
            rest = self.verify(rest, step, &inventory).await;
            rest.hold = refusal.map(scrubbed).map(Hold::Blocked).or(rest.hold);
        }
        Ok(Attempt { change: rest, record, is_written: true })
    }

    /// Plans a written target again, to see whether anything is left to do.
    async fn verify(&self, written: Change, step: &Step, inventory: &Inventory) -> Change {
        let (desired, live) = (&step.desired, written.live.clone());
        let record = inventory.get(&desired.at);
        let prediction = match predict(self.target, desired, live.as_ref(), record).await {
            Ok(prediction) => prediction,
            // Others went on from our write, as a controller does. The watch brings the next look.
            Err(failure) if failure.reason == Reason::Stale => return written,
            Err(failure) => {
                return Change { hold: Some(Hold::Unsettled(failure.into())), ..written };
            }
        };
        let again = plan_alone(
            self.target,
            self.set,
            desired,
            Observation::predicted(live, prediction),
            inventory,
        )
        .await;
        match again.filter(|again| again.plan.action != Action::Unchanged) {
            None => written,
            Some(again @ Change { hold: Some(Hold::Blocked(_)), .. }) => again,
            Some(again) => {
                let place = again.plan.changes.first().map(|it| format!(" at {}", it.path));
                let message = format!(
                    "{} was written, and still differs{}: something alters the write and not its dry run, as an \
                     admission webhook can. Put the value that it sets into the spec, or ignore that path",
                    desired.at,
                    place.unwrap_or_default()
                );
                Change { hold: Some(Hold::Unsettled(Unhealthy::progressing(message))), ..again }
            }
        }
    }

    /// The record stays until the target is gone.
    async fn delete(&self, change: &Change, record: &Record) -> Result<Attempt, Failure> {
        let at = change.at();
        let message = format!("{at} is being deleted, and waits for its own finalizers");
        let hold = Some(Hold::Unsettled(Unhealthy::progressing(message)));
        let mut attempt = self.unwritten(Change { hold, ..change.clone() });
        let Some(live) = change.live.as_ref().filter(|live| !live.is_terminating()) else {
            return Ok(attempt);
        };
        self.target.delete(at, live, self.permit).await?;
        attempt.is_written = true;
        match self.target.observe(at, None, Some(record)).await {
            Ok(Some(now)) if now.id == live.id => {}
            Ok(_) => {
                attempt.record = None;
                attempt.change = Change { live: None, hold: None, write: None, ..attempt.change };
            }
            Err(failure) => attempt.change.hold = Some(Hold::Unknown(failure)),
        }
        Ok(attempt)
    }
}
