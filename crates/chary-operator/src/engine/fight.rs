//! Noticing that another writer undoes each repair, and backing off.

use std::time::Duration;

use tokio::time::Instant;

/// Repairs that follow each other this closely belong to one fight.
const WINDOW: Duration = Duration::from_secs(10);
const FREE_REPAIRS: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Fight {
    /// A hash of what the resource wants. While it stays, every write repairs somebody else's.
    wanted: u64,
    streak: u32,
    last_write: Option<Instant>,
}

impl Fight {
    pub(super) fn wanting(&mut self, wanted: u64) {
        if wanted != self.wanted {
            *self = Self { wanted, ..Self::default() };
        }
    }

    /// How much longer the next repair must wait.
    pub(super) fn truce(&self, now: Instant) -> Option<Duration> {
        Some((self.last_write? + self.pause()).saturating_duration_since(now))
            .filter(|left| !left.is_zero())
    }

    pub(super) fn wrote(&mut self, now: Instant) {
        let is_same_fight = self.last_write.is_some_and(|last| now <= last + self.pause() + WINDOW);
        self.streak = if is_same_fight { self.streak.saturating_add(1) } else { 0 };
        self.last_write = Some(now);
    }

    fn pause(&self) -> Duration {
        let seconds = self
            .streak
            .checked_sub(FREE_REPAIRS)
            .map_or(0, |excess| 2_u64.saturating_pow(excess + 1));
        Duration::from_secs(seconds).min(LONGEST_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_during_a_fight_and_end_with_it() {
        let (mut fight, mut now) = (Fight::default(), Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..8 {
            fight.wrote(now);
            pauses.push(fight.truce(now).unwrap_or_default().as_secs());
            now += fight.pause();
        }
        assert_eq!(pauses, [0, 0, 0, 0, 0, 2, 4, 8]);
        now += WINDOW * 2;
        fight.wrote(now);
        assert_eq!(fight.truce(now), None);
    }
}
