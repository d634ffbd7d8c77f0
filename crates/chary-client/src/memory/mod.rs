//! One budget for the operator's memory, which follows `--memory-limit`.
//!
//! A piece of work, such as a reconcile, [runs](Reservation::run) under a [`Reservation`]. Before it parses a text, it
//! waits until the budget has room for the result. The client does that for every answer, so the reservation is
//! task-local and not an argument of each request. Outside a reservation, as in a command, nothing waits.
//!
//! Work that cannot have its memory is cancelled. That is safe, since it is no different from a crash.

mod ledger;
mod reservation;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use self::ledger::Ledger;
pub use self::ledger::{Priority, Usage};
pub use self::reservation::{
    Item, Refusal, Reservation, Temporary, exempt, expect, hold, optional, release,
};
pub(crate) use self::reservation::{is_counted, note_answer};

/// How many times its parsed size a plan takes for a manifest: it is held as it is given, and as it is sent.
pub const MANIFEST_COPIES: usize = 2;
/// The same for an API server's answer: it is held whole, as the content to compare, and in the diff.
pub const ANSWER_COPIES: usize = 3;

pub struct MemoryBudget {
    ledger: Mutex<Ledger>,
    limit: Option<usize>,
    freed: Notify,
}

/// Memory that counts against the budget until this value is dropped.
pub struct Kept {
    budget: Arc<MemoryBudget>,
    usage: Usage,
    bytes: usize,
}

impl MemoryBudget {
    pub fn new(limit: Option<usize>) -> Arc<Self> {
        Arc::new(Self { ledger: Ledger::new(limit).into(), limit, freed: Notify::new() })
    }

    /// `None` if there is no room, and then the caller does without what it wanted to keep.
    pub fn keep(self: &Arc<Self>, usage: Usage, bytes: usize) -> Option<Kept> {
        let fits = self.ledger.lock().keep(usage, bytes);
        fits.then(|| Kept { budget: self.clone(), usage, bytes })
    }

    /// The most that one piece of work can have.
    pub fn room(&self) -> usize {
        self.ledger.lock().room()
    }

    /// The most that the index of one collection may keep. `None` without a limit.
    pub(crate) fn index_share(&self) -> Option<usize> {
        self.limit.map(|limit| limit / 16)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.budget.ledger.lock().free(self.usage, self.bytes);
    }
}

/// Reserves at once what a plan of manifests of this `parsed` size usually takes: a read and a dry run of each.
/// Work that reserved bit by bit would more often wait while it holds memory.
pub async fn hold_manifests(item: Item, parsed: usize) {
    release(&item);
    expect(parsed.saturating_mul(MANIFEST_COPIES + 2 * ANSWER_COPIES)).await;
    hold(item, parsed.saturating_mul(MANIFEST_COPIES)).await;
}
