//! The memory of one piece of work.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use chary_plan::{Failure, Reason, Ref};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::MemoryBudget;
use super::ledger::{Answer, Priority};

/// How often running work looks whether it must yield. A long computation counts as one tick.
const TICK: Duration = Duration::from_millis(250);
/// Work is idle after this many ticks without an answer.
const IDLE_TICKS: u32 = 8;
/// Reservations grow in steps of this size, so that most answers take no look at the ledger.
const STEP: usize = 256 << 10;

tokio::task_local! {
    static CURRENT: Option<Arc<Work>>;
}

/// Something that work holds in memory. Holding it again replaces its size, as a new read replaces the last.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Item {
    /// An object as it was read.
    Read(Ref),
    /// An object as a write or its dry run has left it.
    Written(Ref),
    /// Anything else, by a name such as its URL.
    Named(String),
}

/// Why work was cancelled.
#[derive(Debug)]
pub enum Refusal {
    TooLarge(Failure),
    /// Other work needed the memory. This work is to be tried again, with a [lower priority](Priority::lowered).
    Yielded,
}

/// The part of the budget that one piece of work holds, until this value is dropped.
pub struct Reservation(Arc<Work>);

struct Work {
    budget: Arc<MemoryBudget>,
    number: u64,
    state: Mutex<State>,
    refused: Notify,
}

#[derive(Default)]
struct State {
    items: HashMap<Item, usize>,
    /// The size of all items and [`Temporary`] values.
    total: usize,
    granted: usize,
    has_progressed: bool,
    needed_limit: Option<usize>,
}

impl MemoryBudget {
    /// `tenant` is the namespace that the work is for.
    pub fn reservation(self: &Arc<Self>, tenant: &str, priority: Priority) -> Reservation {
        let number = self.ledger.lock().join(tenant, priority);
        Reservation(Arc::new(Work {
            budget: self.clone(),
            number,
            state: Mutex::default(),
            refused: Notify::new(),
        }))
    }
}

impl Reservation {
    /// Runs `work`, unless it is cancelled. What it held is then released, so that the caller can go on.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let before = self.0.state.lock().items.clone();
        let refusal = tokio::select! {
            biased;
            result = CURRENT.scope(Some(self.0.clone()), work) => return Ok(result),
            refusal = self.0.refusal() => refusal,
        };
        let total = before.values().sum();
        *self.0.state.lock() = State { items: before, total, granted: total, ..State::default() };
        self.0.budget.ledger.lock().shrink(self.0.number, total);
        self.0.budget.freed.notify_waiters();
        Err(refusal)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.budget.ledger.lock().leave(self.0.number);
        self.0.budget.freed.notify_waiters();
    }
}

impl Work {
    async fn refusal(&self) -> Refusal {
        let mut idle_ticks = 0;
        loop {
            let _ = timeout(TICK, self.refused.notified()).await;
            let mut state = self.state.lock();
            if let Some(needed) = state.needed_limit {
                return Refusal::TooLarge(too_large(needed, self.budget.limit.unwrap_or_default()));
            }
            idle_ticks = if std::mem::take(&mut state.has_progressed) { 0 } else { idle_ticks + 1 };
            if self.budget.ledger.lock().must_yield(self.number, idle_ticks >= IDLE_TICKS) {
                return Refusal::Yielded;
            }
        }
    }

    /// Waits until the work may hold `more` than it does.
    async fn wait_for_room(&self, more: usize) {
        /// A request that gives up at its deadline must not be left in the ledger as waiting.
        struct Waiter<'a>(&'a Work);
        impl Drop for Waiter<'_> {
            fn drop(&mut self) {
                self.0.budget.ledger.lock().shrink(self.0.number, usize::MAX);
            }
        }

        let (since, mut waiter) = (Instant::now(), None);
        loop {
            let freed = self.budget.freed.notified();
            let answer = {
                let mut state = self.state.lock();
                let needed = state.total.saturating_add(more);
                if needed <= state.granted {
                    return;
                }
                let needed = needed.div_ceil(STEP).saturating_mul(STEP);
                let answer = self.budget.ledger.lock().ask(self.number, needed, since);
                match answer {
                    // The wait for memory is no sign of a server that hangs.
                    Answer::Granted => (state.granted, state.has_progressed) = (needed, true),
                    Answer::NeedsLimit(limit) => state.needed_limit = Some(limit),
                    Answer::Wait => {}
                }
                answer
            };
            match answer {
                Answer::Granted => return,
                Answer::NeedsLimit(_) => {
                    self.refused.notify_one();
                    return std::future::pending().await;
                }
                // A turn also ends when its holder becomes idle, of which nobody is told.
                Answer::Wait => {
                    waiter.get_or_insert_with(|| Waiter(self));
                    let _ = timeout(TICK, freed).await;
                }
            }
        }
    }
}

fn too_large(needed: usize, limit: usize) -> Failure {
    let message = format!(
        "it needs a memory limit of at least {}Mi, and the operator has {}Mi; raise the chart's \
         resources.limits.memory, or split it",
        needed.div_ceil(1 << 20),
        limit >> 20
    );
    Failure::new(Reason::Unsupported, message)
}

fn current() -> Option<Arc<Work>> {
    CURRENT.try_with(Clone::clone).ok().flatten()
}

/// Whether the caller runs under a reservation.
pub(crate) fn is_counted() -> bool {
    current().is_some()
}

/// Waits until the running work may hold `item`, at this size.
pub async fn hold(item: Item, bytes: usize) {
    let Some(work) = current() else { return };
    {
        let mut state = work.state.lock();
        let before = state.items.insert(item, bytes).unwrap_or_default();
        (state.total, state.has_progressed) = (state.total - before + bytes, true);
    }
    work.wait_for_room(0).await;
}

/// Runs a `part` that the running work can do without. If it needs more memory than the work can ever have, the part
/// alone is cancelled, and the result is `None`.
pub async fn optional<T>(part: impl Future<Output = T>) -> Option<T> {
    let Some(work) = current() else { return Some(part.await) };
    let before = work.state.lock().items.clone();
    let is_refused = poll_fn(|_| match work.state.lock().needed_limit.take() {
        Some(_) => Poll::Ready(()),
        // No waker is needed: `needed_limit` is set only while `part` is polled, and `select!` polls this right after.
        None => Poll::Pending,
    });
    tokio::select! {
        biased;
        result = part => return Some(result),
        () = is_refused => {}
    }
    let mut state = work.state.lock();
    state.total =
        state.total + before.values().sum::<usize>() - state.items.values().sum::<usize>();
    state.items = before;
    None
}

/// Waits until the running work may hold `bytes` more than it does.
pub async fn expect(bytes: usize) {
    if let Some(work) = current() {
        work.wait_for_room(bytes).await;
    }
}

/// Tells that the running work has dropped `item`, so that other items can have its room.
pub fn release(item: &Item) {
    if let Some(work) = current() {
        let mut state = work.state.lock();
        state.total -= state.items.remove(item).unwrap_or_default();
    }
}

/// Runs `requests` outside the reservation, if their answers are counted already.
pub async fn exempt<T>(requests: impl Future<Output = T>) -> T {
    CURRENT.scope(None, requests).await
}

/// Memory that the running work holds until this value is dropped, such as an answer's text.
#[derive(Default)]
pub struct Temporary(Option<(Arc<Work>, usize)>);

impl Temporary {
    /// Waits until there is room for `bytes` in all.
    pub async fn resize(&mut self, bytes: usize) {
        *self = Self::default();
        let Some(work) = current() else { return };
        work.state.lock().total += bytes;
        self.0 = Some((work.clone(), bytes));
        work.wait_for_room(0).await;
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some((work, bytes)) = &self.0 {
            let mut state = work.state.lock();
            state.total = state.total.saturating_sub(*bytes);
        }
    }
}

/// Tells that the running work's server has answered, so that the work is not idle.
pub(crate) fn note_answer() {
    if let Some(work) = current() {
        work.state.lock().has_progressed = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn item(name: &str) -> Item {
        Item::Named(name.into())
    }

    #[tokio::test]
    async fn an_item_counts_once_and_work_that_cannot_fit_is_cancelled() {
        let reservation = MemoryBudget::new(Some(128 * MIB)).reservation("a", Priority::Usual);
        let rereading = async {
            for _ in 0..10 {
                hold(item("a"), 50 * MIB).await;
            }
            release(&item("a"));
        };
        reservation.run(rereading).await.unwrap();
        let growing = async {
            hold(item("a"), 50 * MIB).await;
            hold(item("b"), 50 * MIB).await;
        };
        let Err(Refusal::TooLarge(failure)) = reservation.run(growing).await else {
            panic!("it has run")
        };
        assert!(
            failure.message.contains("at least 176Mi, and the operator has 128Mi"),
            "{failure}"
        );
        reservation.run(hold(item("c"), 60 * MIB)).await.unwrap();
    }

    #[tokio::test]
    async fn work_whose_server_hangs_gives_its_memory_to_work_that_waits() {
        let budget = MemoryBudget::new(Some(128 * MIB));
        let [first, second] = ["a", "b"].map(|tenant| budget.reservation(tenant, Priority::Usual));
        first.run(hold(item("small"), MIB)).await.unwrap();
        let hanging = async {
            hold(item("large"), 50 * MIB).await;
            std::future::pending::<()>().await;
        };
        let (first, second) =
            tokio::join!(biased; first.run(hanging), second.run(hold(item("large"), 50 * MIB)));
        assert!(matches!((first, second), (Err(Refusal::Yielded), Ok(()))));
    }

    #[tokio::test]
    async fn a_long_wait_for_memory_does_not_count_as_a_server_that_hangs() {
        let budget = MemoryBudget::new(Some(128 * MIB));
        let work = async |tenant, ticks, is_answered: bool| {
            let work = async {
                hold(item("large"), 50 * MIB).await;
                for _ in 0..ticks {
                    tokio::time::sleep(TICK).await;
                    if is_answered {
                        note_answer();
                    }
                }
            };
            budget.reservation(tenant, Priority::Usual).run(work).await.is_ok()
        };
        let ended = tokio::join!(biased; work("a", IDLE_TICKS + 2, true), work("b", 3, false), work("c", 3, false));
        assert_eq!(ended, (true, true, true));
    }
}
