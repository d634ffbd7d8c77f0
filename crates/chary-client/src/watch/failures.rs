//! When a watch that has broken is taken up again.

use std::time::Duration;

use chary_plan::{Failure, Reason};
use tokio::time::{Instant, sleep};

use crate::Backoff;

/// How many times in a row a broken watch is resumed from its last resourceVersion, which saves a list.
const RECONNECTS: u32 = 3;
/// A server that takes this long to fail another try is not restarting, but out of reach.
const SLOW_RECONNECT: Duration = Duration::from_secs(5);
/// After a watch has worked for this long, its backoff starts again from the shortest delay.
const STEADY: Duration = Duration::from_secs(30);

/// A watch's run of recent failures, which decides whether it resumes and how long it pauses.
#[derive(Default)]
pub(super) struct Failures {
    in_a_row: u32,
    last: Option<Instant>,
}

impl Failures {
    /// Counts `failure`, and returns whether the watch may resume from its last resourceVersion. `opening` is when the
    /// failed request was sent, if that request was to open the watch.
    pub(super) fn may_go_on(&mut self, failure: &Failure, opening: Option<Instant>) -> bool {
        let is_in_a_row = self.last.replace(Instant::now()).is_some_and(|it| it.elapsed() < STEADY);
        self.in_a_row = if is_in_a_row { self.in_a_row.saturating_add(1) } else { 1 };
        failure.reason == Reason::Unreachable
            && opening.is_none_or(|sent| sent.elapsed() <= SLOW_RECONNECT)
            && self.in_a_row <= RECONNECTS
    }

    pub(super) async fn pause(&self) {
        if let Some(earlier) = self.in_a_row.checked_sub(1) {
            sleep(Backoff::REQUESTS.jittered(earlier)).await;
        }
    }
}
