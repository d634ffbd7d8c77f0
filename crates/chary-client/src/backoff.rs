//! How long to wait before trying again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Far enough for a millisecond to double past any cap in use.
const MOST_DOUBLINGS: u32 = 24;

/// Delays that double up to a cap, and never give up.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    cap: Duration,
}

impl Backoff {
    /// For a request or a watch that has failed.
    pub const REQUESTS: Self = Self::new(Duration::from_millis(250), Duration::from_secs(15));

    pub const fn new(first: Duration, cap: Duration) -> Self {
        Self { first, cap }
    }

    /// The delay after `retries` earlier ones.
    pub fn exact(self, retries: u32) -> Duration {
        let builder = ExponentialBuilder::new().with_min_delay(self.first).with_max_delay(self.cap);
        let mut delays = builder.without_max_times().build();
        delays.nth(retries.min(MOST_DOUBLINGS) as usize).unwrap_or(self.cap)
    }

    /// Up to a quarter less, so that those who failed together do not come back together. backon's own
    /// jitter would add to the cap.
    pub fn jittered(self, retries: u32) -> Duration {
        self.exact(retries).mul_f64(0.75 + fastrand::f64() / 4.0)
    }
}
