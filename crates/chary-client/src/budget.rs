//! A bound on the memory of the work that is under way.
//!
//! Parsed, JSON takes several times its size, and a plan holds it several times. So work reserves room for
//! each text before it parses that, and keeps the room until it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The bytes that all running work may reserve together. All three limits count each text once, at its parsed size.
const LIMIT: usize = 10 << 20;
/// The bytes that one tenant may reserve, and the most that a larger reservation counts for. A tenant whose webhook
/// hangs thus leaves the rest of the budget to others.
const SHARE: usize = 6 << 20;
/// A reservation below this size never waits. The number of workers bounds such reservations.
const FREE: usize = 256 << 10;

#[derive(Default)]
pub struct MemoryBudget {
    holders: Mutex<Holders>,
    changed: Notify,
}

/// The part of the memory budget that one piece of work holds, until this value is dropped.
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    tenant: Box<str>,
    /// The reservation's key in [`Holders`], once it has one, and the bytes that it needs.
    state: tokio::sync::Mutex<(Option<u64>, usize)>,
}

/// The reservations that count against the budget, oldest first.
#[derive(Default)]
struct Holders(BTreeMap<u64, Holder>);

/// One reservation's entry in the memory budget.
struct Holder {
    tenant: Box<str>,
    bytes: usize,
    is_waiting: bool,
}

impl MemoryBudget {
    pub fn reservation(self: &Arc<Self>, tenant: &str) -> Reservation {
        Reservation { budget: self.clone(), tenant: tenant.into(), state: Default::default() }
    }
}

impl Reservation {
    /// Waits until there is room for `bytes` more. No lock that other work needs may be held meanwhile.
    pub async fn grow(&self, bytes: usize) {
        let (number, needed) = &mut *self.state.lock().await;
        let before = std::mem::replace(needed, needed.saturating_add(bytes));
        if *needed <= FREE || before >= SHARE {
            return;
        }
        let MemoryBudget { holders, changed } = &*self.budget;
        let number = *number.get_or_insert_with(|| holders.lock().join(&self.tenant));
        let mut has_waited = false;
        loop {
            let change = changed.notified();
            if holders.lock().grant(number, (*needed).min(SHARE)) {
                return;
            }
            // An older reservation may be waiting for this one to end, and must learn that this one waits too.
            if !std::mem::replace(&mut has_waited, true) {
                changed.notify_waiters();
            }
            change.await;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let (Some(number), _) = self.state.get_mut() {
            self.budget.holders.lock().0.remove(number);
            self.budget.changed.notify_waiters();
        }
    }
}

impl Holders {
    fn join(&mut self, tenant: &str) -> u64 {
        let number = self.0.last_key_value().map_or(0, |(last, _)| last + 1);
        self.0.insert(number, Holder { tenant: tenant.into(), bytes: 0, is_waiting: false });
        number
    }

    /// Lets a holder have `bytes` if they fit. If all holders wait for each other, the oldest may go over the limit.
    fn grant(&mut self, number: u64, bytes: usize) -> bool {
        let Some(mut asker) = self.0.remove(&number) else { return true };
        let others = || self.0.values();
        let of_all: usize = others().map(|it| it.bytes).sum();
        let of_tenant: usize =
            others().filter(|it| it.tenant == asker.tenant).map(|it| it.bytes).sum();
        let is_granted = (of_all + bytes <= LIMIT && of_tenant + bytes <= SHARE)
            || self.0.iter().all(|(other, it)| it.is_waiting && *other > number);
        asker.is_waiting = !is_granted;
        if is_granted {
            asker.bytes = bytes;
        }
        self.0.insert(number, asker);
        is_granted
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, poll};

    use super::*;

    fn holding(budget: &Arc<MemoryBudget>, tenant: &str, bytes: usize) -> Option<Reservation> {
        let reservation = budget.reservation(tenant);
        reservation.grow(bytes).now_or_never().map(|()| reservation)
    }

    #[test]
    fn one_tenant_leaves_room_for_others_and_small_work_never_waits() {
        let budget = Arc::default();
        let huge = holding(&budget, "a", 100 * LIMIT).unwrap();
        assert!(holding(&budget, "a", FREE + 1).is_none());
        assert!(holding(&budget, "b", SHARE).is_none());
        let _rest = holding(&budget, "b", LIMIT - SHARE).unwrap();
        assert!(holding(&budget, "c", FREE + 1).is_none());
        assert!(holding(&budget, "c", FREE).is_some());
        drop(huge);
        assert!(holding(&budget, "c", SHARE).is_some());
    }

    #[tokio::test]
    async fn of_two_that_wait_for_each_other_the_older_goes_on() {
        let budget = Arc::default();
        let [older, younger] = ["a", "b"].map(|it| holding(&budget, it, LIMIT / 2).unwrap());
        let (mut first, mut second) = (older.grow(SHARE).boxed(), younger.grow(SHARE).boxed());
        assert!(poll!(&mut first).is_pending() && poll!(&mut second).is_pending());
        assert!(poll!(&mut first).is_ready() && poll!(&mut second).is_pending());
        drop(first);
        drop(older);
        assert!(poll!(&mut second).is_ready());
    }
}
