//! When a resource is reconciled next.

use std::time::Duration;

use chary_client::Backoff;

/// How a reconcile ended, as far as the next one cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Whatever happens next, a watch or the claim index tells of it.
    Settled,
    /// Time may mend it.
    NotReady,
    /// Only an edit is likely to mend it, and an edit needs no timer.
    Invalid,
    /// It ended early, and should be repeated soon.
    Interrupted,
}

#[derive(Default)]
pub(super) struct Requeue {
    failures: u32,
    needless: u32,
}

impl Requeue {
    /// Failures back off to a cap, and are never given up on. `longest` is never exceeded.
    pub(super) fn delay(&mut self, ending: Ending, longest: Duration) -> Duration {
        let (first_ms, cap_s) = match ending {
            Ending::Settled => {
                self.failures = 0;
                return longest;
            }
            Ending::Interrupted => (50, 5),
            Ending::NotReady => (250, 30),
            Ending::Invalid => (5000, 300),
        };
        let backoff = Backoff::new(Duration::from_millis(first_ms), Duration::from_secs(cap_s));
        self.failures = self.failures.saturating_add(1);
        backoff.jittered(self.failures - 1).min(longest)
    }

    /// How long news from a watch must wait after this reconcile. A target whose status changes many
    /// times a second would otherwise cost a dry run for each change.
    pub(super) fn debounce(&mut self, was_needless: bool) -> Duration {
        self.needless = if was_needless { self.needless.saturating_add(1) } else { 0 };
        Duration::from_millis(100)
            .saturating_mul(self.needless.saturating_sub(1))
            .min(Duration::from_secs(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_grows_to_a_cap_and_resets() {
        let (mut requeue, hour) = (Requeue::default(), Duration::from_secs(3600));
        let delays: Vec<_> = (0..100).map(|_| requeue.delay(Ending::NotReady, hour)).collect();
        assert!(delays[..7].is_sorted() && delays[0] <= Duration::from_millis(250));
        assert!(delays[8..].iter().all(|delay| (22..=30).contains(&delay.as_secs())));
        assert_eq!(requeue.delay(Ending::Settled, hour), hour);
        assert!(requeue.delay(Ending::NotReady, hour) <= Duration::from_millis(250));
    }
}
