//! One change: the write, and what is left of the change afterwards.

use std::sync::atomic::{AtomicBool, Ordering};

use chary_plan::{
    Action, Change, ChangeSet, Deleted, Failure, Hold, Inventory, InventoryState, Live, Method,
    Observation, Operation, Permit, Reason, Record, State, Step, Strategy, Target, Unhealthy,
    WriteResult, Written, kubernetes,
};

use crate::Journal;
use crate::in_flight::InFlight;
use crate::observe::predict;
use crate::recheck::{plan_alone, recheck};

/// How often a write is tried on a target that keeps changing in ways that leave its plan the same.
const TRIES: usize = 5;

pub(crate) struct Writer<'a, J> {
    target: &'a dyn Target,
    journal: &'a J,
    permit: Permit,
    set: &'a ChangeSet,
    /// Set by the first failure. Writes that are under way then finish, and no other begins.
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
        let _room = match change.step() {
            Some(step) => self.in_flight.enter(&step.desired.doc).await,
            None => None,
        };
        let attempt = match (self.set.policy.strategy, self.journal.check_may_go_on()) {
            (Strategy::Independent, Ok(())) => self.write_once(change).await,
            (Strategy::Independent, Err(failure)) => Err(failure),
            (_, Ok(())) if !self.is_stopped.load(Ordering::SeqCst) => {
                let attempt = self.write_as_shown(change).await;
                attempt.inspect_err(|_| self.is_stopped.store(true, Ordering::SeqCst))
            }
            _ => Ok(self.unwritten(change.clone())),
        };
        let attempt = attempt.unwrap_or_else(|failure| self.failed(change, failure));
        if attempt.is_written {
            self.journal.wrote(change.plan());
        }
        attempt
    }

    /// Writes `change`, and tries again if the target has changed meanwhile but its plan has not, as when an autoscaler
    /// sets the replicas.
    async fn write_as_shown(&self, change: &Change) -> Result<Attempt, Failure> {
        let (mut attempt, mut tries) = (self.write_once(change).await, 1..TRIES);
        while attempt.as_ref().is_err_and(|failure| failure.reason == Reason::Stale)
            && change.step().is_some()
            && tries.next().is_some()
        {
            attempt = self.write_once(&recheck(self.target, self.set, change).await?).await;
        }
        attempt
    }

    async fn write_once(&self, change: &Change) -> Result<Attempt, Failure> {
        match change.write().map(|write| &write.operation) {
            Some(Operation::Apply(step)) => self.apply(change, step).await,
            Some(Operation::Delete(record)) => self.delete(change, record).await,
            Some(Operation::Release) => {
                Ok(Attempt { change: change.done(None), record: None, is_written: true })
            }
            Some(Operation::Run(step)) => self.run(change, step).await,
            Some(Operation::CleanUp) => {
                if let Some(live) = change.live().filter(|live| !live.is_terminating()) {
                    self.target.delete(change.at(), live, self.permit).await?;
                }
                Ok(Attempt { is_written: true, ..self.unwritten(change.done(None)) })
            }
            None => Ok(self.unwritten(change.clone())),
        }
    }

    /// Writes a hook. If the object that it replaces is slow to go, its watch brings the next try.
    async fn run(&self, change: &Change, step: &Step) -> Result<Attempt, Failure> {
        let mut step = step.clone();
        let is_replaced = step.prediction.method == Method::Replace;
        if let Some(old) = step.live.take_if(|_| is_replaced) {
            if !old.is_terminating() {
                self.target.delete(change.at(), &old, self.permit).await?;
            }
            if self
                .target
                .observe(change.at(), None, None)
                .await?
                .is_some_and(|now| now.id == old.id)
            {
                let message =
                    format!("the hook {} waits until its last run's object is gone", change.at());
                let mut attempt = self.unwritten(change.clone());
                attempt.change.hold_back(Hold::Unsettled(Unhealthy::progressing(message)));
                return Ok(attempt);
            }
        }
        let live = self.send(&step).await?.map(|result| result.live);
        Ok(Attempt { is_written: true, ..self.unwritten(change.done(live)) })
    }

    /// `None` if the step is a replacement, and the old object waits for its finalizers.
    async fn send(&self, step: &Step) -> Result<Option<WriteResult>, Failure> {
        let scrubbed = |it: Failure| it.scrubbed(&step.desired.scrubber(step.live.as_ref()));
        match self.target.write(step, self.permit).await.map_err(scrubbed)? {
            Written::Done(result) => {
                Ok(Some(WriteResult { refusal: result.refusal.map(scrubbed), ..*result }))
            }
            Written::Terminating => Ok(None),
            Written::Moved => Err(Failure::stale(&step.desired.at)),
        }
    }

    fn unwritten(&self, change: Change) -> Attempt {
        Attempt { record: self.set.inventory.get(change.at()).cloned(), change, is_written: false }
    }

    fn failed(&self, change: &Change, failure: Failure) -> Attempt {
        let mut attempt = self.unwritten(change.clone());
        if matches!(failure.reason, Reason::Unreachable | Reason::Stale | Reason::Internal) {
            attempt.change.mark_unknown(failure);
            return attempt;
        }
        // The server refused the create, so whatever has the target's name is not the owner's.
        if change.plan().action == Action::Create {
            attempt.record = None;
        }
        attempt.change.refuse(self.set.with_rival(change, failure));
        attempt
    }

    async fn apply(&self, change: &Change, step: &Step) -> Result<Attempt, Failure> {
        let at = change.at();
        let Some(WriteResult { mut live, memo, refusal }) = self.send(step).await? else {
            let (change, record) = change.half_replaced(self.set.inventory.get(at).cloned());
            return Ok(Attempt { change, record, is_written: true });
        };
        let mut inventory: Inventory = self.set.inventory.get(at).cloned().into_iter().collect();
        if change.plan().action == Action::Replace {
            // The record says `Creating` only now. Any sooner, a crash would have made the old object count as created by us.
            inventory.insert(Record {
                state: InventoryState::Creating,
                ..Record::marked(at.clone(), None)
            });
        }
        inventory.confirm(at, &live.id, self.set.place.clone(), memo);
        let record = inventory.get(at).cloned();

        let is_as_predicted =
            refusal.is_none() && live.content.expose() == step.prediction.after.expose();
        // Equal content is shared with the prediction, so that a large plan is not held in memory twice.
        if is_as_predicted {
            live.content = step.prediction.after.clone().masking(live.content.sensitive().to_vec());
        }
        // kubectl is done once the server has accepted a write. An owner checks that the target is as desired now.
        let is_done =
            is_as_predicted || (refusal.is_none() && differs_only_where_assigned(&live, step));
        let rest = if is_done || self.set.policy.strategy == Strategy::Kubectl {
            change.done(Some(live))
        } else {
            let differing = self.still_differing(change, &live, step, &inventory).await;
            match refusal {
                Some(refusal) => {
                    let mut rest = differing.unwrap_or_else(|| change.partly_done(live));
                    rest.refuse(refusal);
                    rest
                }
                None => differing.unwrap_or_else(|| change.done(Some(live))),
            }
        };
        Ok(Attempt { change: rest, record, is_written: true })
    }

    /// Plans a written target again. Returns what is left of `change`, or `None` if the target is as desired.
    async fn still_differing(
        &self,
        change: &Change,
        live: &Live,
        step: &Step,
        inventory: &Inventory,
    ) -> Option<Change> {
        let desired = &step.desired;
        let prediction =
            match predict(self.target, desired, Some(live), inventory.get(&desired.at)).await {
                Ok(prediction) => prediction,
                // Somebody has changed the target since the write, as its controller does. The watch brings the next reconcile.
                Err(failure) if failure.reason == Reason::Stale => return None,
                Err(failure) => {
                    let mut rest = change.partly_done(live.clone());
                    rest.hold_back(Hold::Unsettled(failure.into()));
                    return Some(rest);
                }
            };
        let observation = Observation::predicted(Some(live.clone()), prediction);
        let mut again = plan_alone(self.target, self.set, desired, observation, inventory).await?;
        if again.plan().action == Action::Unchanged {
            return None;
        }
        if !matches!(again.state(), State::Refused { .. }) {
            let place = again.plan().changes.first().map(|it| format!(" at {}", it.path));
            let message = format!(
                "{} was written, and still differs{}: something alters the write and not its dry run, as an \
                     admission webhook can. Put the value that it sets into the spec, or ignore that path",
                desired.at,
                place.unwrap_or_default()
            );
            again.hold_back(Hold::Unsettled(Unhealthy::progressing(message)));
        }
        Some(again)
    }

    /// Deletes the target. Its record stays in the inventory until the target is gone.
    async fn delete(&self, change: &Change, record: &Record) -> Result<Attempt, Failure> {
        let at = change.at();
        let message = format!("{at} is being deleted, and waits for its own finalizers");
        let mut attempt = self.unwritten(change.clone());
        attempt.change.hold_back(Hold::Unsettled(Unhealthy::progressing(message)));
        let Some(live) = change.live().filter(|live| !live.is_terminating()) else {
            return Ok(attempt);
        };
        let now = match self.target.delete(at, live, self.permit).await? {
            Deleted::Gone => Ok(None),
            Deleted::Accepted => self.target.observe(at, None, Some(record)).await,
        };
        attempt.is_written = true;
        match now {
            Ok(Some(now)) if now.id == live.id => {}
            Ok(_) => {
                attempt = Attempt { change: change.done(None), record: None, is_written: true }
            }
            Err(failure) => attempt.change.mark_unknown(failure),
        }
        Ok(attempt)
    }
}

/// Whether `written` is as `step` predicted, but for what the server assigns, such as a Service's address.
fn differs_only_where_assigned(written: &Live, step: &Step) -> bool {
    let mut marked = written.content.expose().clone();
    let before = step.live.as_ref().map(|it| it.whole.expose());
    kubernetes::mark_assigned(&mut marked, step.desired.doc.expose(), before);
    marked == *step.prediction.after.expose()
}
