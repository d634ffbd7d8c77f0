//! How long to wait before trying again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Enough doublings to take a delay of one millisecond past any cap in use.
const MOST_DOUBLINGS: u32 = 24;

/// Delays that double up to a cap, and never give up.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    cap: Duration,
}

impl Backoff {
    /// The delays after a request or a watch has failed.
    pub const REQUESTS: Self = Self::new(Duration::from_millis(250), Duration::from_secs(15));

    pub const fn new(first: Duration, cap: Duration) -> Self {
        Self { first, cap }
    }

    /// The delay before the next try, after `retries` earlier retries.
    pub fn exact(self, retries: u32) -> Duration {
        let builder = ExponentialBuilder::new().with_min_delay(self.first).with_max_delay(self.cap);
        let mut delays = builder.without_max_times().build();
        delays.nth(retries.min(MOST_DOUBLINGS) as usize).unwrap_or(self.cap)
    }

    /// The exact delay, shortened by up to a quarter, so that clients that failed together do not retry together. The
    /// jitter of the backon crate would exceed the cap.
    pub fn jittered(self, retries: u32) -> Duration {
        self.exact(retries).mul_f64(0.75 + fastrand::f64() / 4.0)
    }
}
