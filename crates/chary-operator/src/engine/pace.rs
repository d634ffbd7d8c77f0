//! When a resource is looked at next.

use std::time::Duration;

use chary_plan::Reason;

/// How a pass ended, as far as the next one cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// Whatever happens next, a watch or the claim index tells of it.
    Settled,
    Failed(Reason),
    /// It ended early, and should be repeated soon.
    Interrupted,
}

#[derive(Default)]
pub(super) struct Pace {
    failures: u32,
    quiet_passes: u32,
}

impl Pace {
    /// Failures back off to a cap, with jitter, and are never given up on. `longest` is never exceeded.
    pub(super) fn pause(&mut self, ending: Ending, longest: Duration) -> Duration {
        let (first_ms, cap_s) = match ending {
            Ending::Settled => {
                self.failures = 0;
                return longest;
            }
            Ending::Interrupted => (50, 5),
            // Only an edit is likely to mend these, and an edit needs no timer.
            Ending::Failed(Reason::Invalid | Reason::Unsupported) => (5000, 300),
            Ending::Failed(_) => (250, 30),
        };
        let backoff =
            Duration::from_millis(first_ms).saturating_mul(2_u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        backoff.min(Duration::from_secs(cap_s)).mul_f64(0.75 + fastrand::f64() / 4.0).min(longest)
    }

    /// How long news from a watch must wait after this pass. A target whose status changes many times a second
    /// would otherwise cost a dry run for each change.
    pub(super) fn cooldown(&mut self, was_needless: bool) -> Duration {
        self.quiet_passes = if was_needless { self.quiet_passes.saturating_add(1) } else { 0 };
        Duration::from_millis(100)
            .saturating_mul(self.quiet_passes.saturating_sub(1))
            .min(Duration::from_secs(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_grows_to_a_cap_and_resets() {
        let (mut pace, hour) = (Pace::default(), Duration::from_secs(3600));
        let pauses: Vec<_> =
            (0..100).map(|_| pace.pause(Ending::Failed(Reason::Unreachable), hour)).collect();
        assert!(pauses[..7].is_sorted() && pauses[0] <= Duration::from_millis(250));
        assert!(pauses[8..].iter().all(|pause| (22..=30).contains(&pause.as_secs())));
        assert_eq!(pace.pause(Ending::Settled, hour), hour);
        assert!(pace.pause(Ending::Failed(Reason::Forbidden), hour) <= Duration::from_millis(250));
    }
}
