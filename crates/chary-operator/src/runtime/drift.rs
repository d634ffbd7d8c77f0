//! Noticing that another writer undoes each repair of a target, and backing off.

use std::collections::HashMap;
use std::time::Duration;

use chary_client::Backoff;
use chary_plan::Ref;
use tokio::time::Instant;

/// Repairs that follow each other this closely count as a series.
const WINDOW: Duration = Duration::from_secs(10);
const FREE_REPAIRS: u32 = 5;
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(300));

#[derive(Default)]
pub(crate) struct DriftBackoff {
    /// A hash of what the resource wants. While it stays, every write repairs somebody else's.
    desired: u64,
    targets: HashMap<Ref, Series>,
}

struct Series {
    earlier_repairs: u32,
    /// The next repair waits until then.
    until: Instant,
}

impl DriftBackoff {
    pub(crate) fn reset_unless(&mut self, desired: u64) {
        if desired != self.desired {
            *self = Self { desired, ..Self::default() };
        }
    }

    /// The targets whose next repair must wait, and for how long.
    pub(crate) fn waiting(&mut self, now: Instant) -> impl Iterator<Item = (&Ref, Duration)> {
        self.targets.retain(|_, series| now <= series.until + WINDOW);
        self.targets.shrink_to_fit();
        self.targets
            .iter()
            .filter(move |(_, it)| it.until > now)
            .map(move |(at, it)| (at, it.until - now))
    }

    pub(crate) fn repaired(&mut self, at: &Ref, now: Instant) {
        let series = self.targets.get(at).filter(|series| now <= series.until + WINDOW);
        let earlier_repairs = series.map_or(0, |series| series.earlier_repairs.saturating_add(1));
        let pause = earlier_repairs.checked_sub(FREE_REPAIRS).map(|excess| BACKOFF.exact(excess));
        self.targets
            .insert(at.clone(), Series { earlier_repairs, until: now + pause.unwrap_or_default() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(name: &str) -> Ref {
        Ref::new("rbac.authorization.k8s.io/v1", "Role", Some("shop"), name)
    }

    #[test]
    fn pauses_double_while_repairs_are_undone_and_end_afterwards() {
        let (mut drift, mut now) = (DriftBackoff::default(), Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..8 {
            drift.repaired(&role("a"), now);
            let pause = drift.waiting(now).map(|(_, left)| left).sum();
            pauses.push(Duration::as_secs(&pause));
            now += pause;
        }
        assert_eq!(pauses, [0, 0, 0, 0, 0, 2, 4, 8]);
        now += WINDOW * 2;
        drift.repaired(&role("a"), now);
        assert_eq!(drift.waiting(now).count(), 0);
    }

    #[test]
    fn one_repair_each_of_many_targets_is_no_series() {
        let (mut drift, now) = (DriftBackoff::default(), Instant::now());
        (0..20).for_each(|index| drift.repaired(&role(&index.to_string()), now));
        assert_eq!(drift.waiting(now).count(), 0);
    }
}
