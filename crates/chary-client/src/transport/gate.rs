//! The permission to write that comes with a leader's Lease.

use std::sync::Arc;

use chary_plan::{Failure, Reason};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// Whether this process may still write. The transport checks the gate before each try of a write, so a retry cannot
/// outlast the leader's Lease. A new gate is open.
#[derive(Clone, Default)]
pub struct WriteGate {
    closes_at: Arc<Mutex<Option<Instant>>>,
    under_way: TaskTracker,
}

impl WriteGate {
    pub fn open_until(&self, deadline: Instant) {
        *self.closes_at.lock() = Some(deadline);
    }

    /// Fails once the gate is closed or the Lease has run out. A process that was frozen past its Lease must not resume
    /// its writes.
    pub fn check(&self) -> Result<(), Failure> {
        let has_expired = self.closes_at.lock().is_some_and(|end| end <= Instant::now());
        if has_expired || self.under_way.is_closed() {
            return Err(Failure::new(Reason::Unreachable, "this replica no longer leads"));
        }
        Ok(())
    }

    /// Closes the gate for good, and waits for the writes that are under way.
    pub async fn close(&self) {
        self.under_way.close();
        self.under_way.wait().await;
    }

    /// The write is under way for as long as the token lives.
    pub(super) fn enter(&self) -> Result<TaskTrackerToken, Failure> {
        // The token comes first, so that `close` cannot miss a write that has passed the check.
        let token = self.under_way.token();
        self.check().map(|()| token)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn closing_waits_for_a_write_under_way_and_admits_no_other() {
        let gate = WriteGate::default();
        let write = gate.enter().unwrap();
        assert!(gate.close().now_or_never().is_none());
        gate.open_until(Instant::now() + Duration::from_secs(10));
        assert!(gate.enter().is_err());
        drop(write);
        assert!(gate.close().now_or_never().is_some());
    }

    #[tokio::test]
    async fn no_write_begins_after_the_deadline() {
        let gate = WriteGate::default();
        gate.open_until(Instant::now() + Duration::from_secs(10));
        assert!(gate.enter().is_ok());
        gate.open_until(Instant::now());
        assert!(gate.enter().is_err());
    }
}
