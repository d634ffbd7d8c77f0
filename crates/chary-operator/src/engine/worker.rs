//! One small task a resource: it sleeps until there is news or its time is up, and then runs a pass.

use std::sync::Arc;

use tokio::time::{Instant, sleep_until};

use super::bell::Bell;
use super::fight::Fight;
use super::inputs::Vigil;
use super::pace::Pace;
use super::pass::Pass;
use super::{Engine, Registration, ResourceId, Stored};

struct Worker {
    engine: Arc<Engine>,
    kind: Arc<Registration>,
    id: ResourceId,
    bell: Arc<Bell>,
    pace: Pace,
    memory: Memory,
    handled_version: u64,
    due: Instant,
    /// News from a watch waits until then.
    rested: Instant,
}

/// What one pass leaves to the next.
#[derive(Default)]
pub(super) struct Memory {
    pub(super) vigil: Vigil,
    pub(super) fight: Fight,
}

pub(super) async fn run(
    engine: Arc<Engine>,
    kind: Arc<Registration>,
    id: ResourceId,
    bell: Arc<Bell>,
) {
    let now = Instant::now();
    let mut worker = Worker {
        engine,
        kind,
        id,
        bell,
        pace: Pace::default(),
        memory: Memory::default(),
        handled_version: 0,
        due: now,
        rested: now,
    };
    // The futures are boxed, or each idle task would be as large as a whole pass.
    while let Some(stored) = worker.engine.store.get_or_retire(&worker.id) {
        let due = worker.next_pass(&stored);
        if due > Instant::now() || worker.engine.duty.borrow().is_none() {
            drop(stored);
            Box::pin(worker.sleep(due)).await;
        } else {
            worker.take_turn(stored).await;
        }
    }
}

impl Worker {
    fn next_pass(&self, stored: &Stored) -> Instant {
        if stored.version != self.handled_version || self.bell.is_demanded() {
            self.due.min(Instant::now())
        } else if self.has_news_from_watch() {
            self.due.min(self.rested)
        } else {
            self.due
        }
    }

    fn has_news_from_watch(&self) -> bool {
        self.memory.vigil.lookout.as_ref().is_some_and(|lookout| lookout.is_stale())
    }

    async fn sleep(&self, due: Instant) {
        let on_duty_and_due = async {
            // The sender lives in the engine, so this cannot fail.
            let _ = self.engine.duty.subscribe().wait_for(Option::is_some).await;
            sleep_until(due).await;
        };
        tokio::select! {
            () = self.bell.wait() => {}
            () = on_duty_and_due => {}
        }
    }

    async fn take_turn(&mut self, stored: Arc<Stored>) {
        let (turn, depth) =
            (self.engine.lanes.turn(&stored), self.engine.metrics.queue_depth(&self.id.kind));
        drop(stored);
        depth.inc();
        let _turn = turn.await;
        depth.dec();
        let _in_flight = self.engine.in_flight.token();
        Box::pin(self.pass()).await;
    }

    async fn pass(&mut self) {
        self.bell.answer();
        let key = self.engine.duty.borrow().clone();
        let Some((key, stored)) = key.zip(self.engine.store.get(&self.id)) else { return };

        let (began, by_watch) =
            (Instant::now(), self.has_news_from_watch() && stored.version == self.handled_version);
        let memory = std::mem::take(&mut self.memory);
        let pass = Pass::new(
            self.engine.clone(),
            self.kind.clone(),
            stored,
            key,
            self.bell.clone(),
            memory,
        );
        let end = pass.run().await;
        self.engine.metrics.reconciled(&self.id.kind, end.result, began.elapsed());

        let now = Instant::now();
        self.due = now + self.pace.pause(end.ending, end.longest_pause);
        self.rested = now + self.pace.cooldown(by_watch && !end.wrote);
        (self.memory, self.handled_version) = (end.memory, end.handled_version);
    }
}
