//! One small task a resource: it sleeps until there is news or its time is up, and then reconciles.

use std::sync::Arc;

use chary_kinds::{ResourceId, Stored};
use tokio::time::{Instant, sleep_until};

use super::limiter::Cause;
use super::requeue::Requeue;
use super::{Reconcile, Request, Runtime, Trigger};

struct Worker {
    runtime: Arc<Runtime>,
    reconciler: Box<dyn Reconcile>,
    id: ResourceId,
    trigger: Arc<Trigger>,
    requeue: Requeue,
    /// The resourceVersion at which this process met it.
    first_version: u64,
    handled_version: u64,
    due: Instant,
    /// News from a watch waits until then.
    debounced: Instant,
}

pub(super) async fn run(
    runtime: Arc<Runtime>,
    reconciler: Box<dyn Reconcile>,
    id: ResourceId,
    first_version: u64,
    trigger: Arc<Trigger>,
) {
    let (now, requeue) = (Instant::now(), Requeue::default());
    let mut worker = Worker {
        runtime,
        reconciler,
        id,
        trigger,
        requeue,
        first_version,
        handled_version: 0,
        due: now,
        debounced: now,
    };
    // The futures are boxed, or each idle task would be as large as a whole reconcile.
    while let Some(stored) = worker.runtime.store.get_or_retire(&worker.id) {
        let due = worker.next_due(&stored);
        if due > Instant::now() || worker.runtime.leadership.borrow().is_none() {
            drop(stored);
            Box::pin(worker.sleep(due)).await;
        } else {
            Box::pin(worker.queue(stored)).await;
        }
    }
}

impl Worker {
    fn next_due(&self, stored: &Stored) -> Instant {
        if stored.version != self.handled_version || self.trigger.is_requested() {
            self.due.min(Instant::now())
        } else if self.reconciler.has_news() {
            self.due.min(self.debounced)
        } else {
            self.due
        }
    }

    async fn sleep(&self, due: Instant) {
        let leading_and_due = async {
            // The sender lives in the runtime, so this cannot fail.
            let _ = self.runtime.leadership.subscribe().wait_for(Option::is_some).await;
            sleep_until(due).await;
        };
        tokio::select! {
            () = self.trigger.wait() => {}
            () = leading_and_due => {}
        }
    }

    fn cause(&self, stored: &Stored) -> Cause {
        match self.handled_version {
            0 if stored.has_finalizer() && self.first_version == stored.version => Cause::Time,
            0 => Cause::New,
            handled if handled != stored.version => Cause::Change,
            _ if self.trigger.is_requested() || self.reconciler.has_news() => Cause::Change,
            _ => Cause::Time,
        }
    }

    /// Waits for its turn, and reconciles. If it gets another cause meanwhile, it leaves the queue.
    async fn queue(&mut self, stored: Arc<Stored>) {
        let cause = self.cause(&stored);
        let permits = self.runtime.limiter.acquire(&stored, cause);
        let depth = self.runtime.metrics.queue_depth(&self.id.kind);
        drop(stored);
        let has_another_cause = async {
            while self.runtime.store.get(&self.id).is_some_and(|it| self.cause(&it) == cause) {
                self.trigger.wait().await;
            }
        };
        depth.inc();
        let permits = tokio::select! {
            biased;
            permits = permits => Some(permits),
            () = has_another_cause => None,
        };
        depth.dec();
        if let Some(_permits) = permits {
            let _in_flight = self.runtime.in_flight.token();
            Box::pin(self.reconcile()).await;
        }
    }

    async fn reconcile(&mut self) {
        self.trigger.clear();
        let key = self.runtime.leadership.borrow().clone();
        let Some((key, stored)) = key.zip(self.runtime.store.get(&self.id)) else { return };
        let began = Instant::now();
        let by_watch = self.reconciler.has_news() && stored.version == self.handled_version;
        let (runtime, trigger) = (self.runtime.clone(), self.trigger.clone());
        let end = self.reconciler.reconcile(Request { runtime, stored, key, trigger }).await;
        self.runtime.metrics.reconciled(&self.id.kind, end.result, began.elapsed());

        let now = Instant::now();
        self.due = now + self.requeue.delay(end.ending, end.requeue_after);
        self.debounced = now + self.requeue.debounce(by_watch && !end.wrote);
        self.handled_version = end.handled_version;
    }
}
