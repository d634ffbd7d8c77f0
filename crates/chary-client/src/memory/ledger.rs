//! Who holds how much of the memory limit, and who gets more. Nothing here waits.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

/// The process itself: its code, its connections, and what no reservation counts.
const BASE: usize = 48 << 20;
/// Without a limit nothing is refused, and the shares are those of this limit.
const USUAL_LIMIT: usize = 512 << 20;
/// Work up to this size has a share of its own, so that large work cannot keep it waiting.
const SMALL: usize = 2 << 20;
/// After this long, large work yields to smaller work of another tenant, even if its server does answer.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MOST_DOUBLINGS: u8 = 5;

/// What memory is used for outside any reconcile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// What the operator cannot work without, such as a resource's status. It is never refused.
    Store,
    /// What could be read again, and is kept for as long as its resource exists, such as a revision.
    Cache,
    /// What is kept for minutes at most, such as a list that was read ahead.
    Buffer,
}

/// Whether work that waits for memory makes other work yield.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    #[default]
    Usual,
    /// For work that has yielded itself. It makes other work yield only after a long wait, which has been doubled
    /// this often. Otherwise two pieces of work with slow servers would cancel each other for ever.
    Low(u8),
}

impl Priority {
    /// The priority of the next try, after this one has yielded.
    #[must_use]
    pub fn lowered(self) -> Self {
        match self {
            Self::Usual => Self::Low(0),
            Self::Low(doublings) => Self::Low((doublings + 1).min(MOST_DOUBLINGS)),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Granted,
    Wait,
    /// The work would not fit even alone, unless the limit were this high.
    NeedsLimit(usize),
}

#[derive(Default)]
pub(super) struct Ledger {
    limit: Option<usize>,
    /// The bytes of each [`Usage`].
    kept: [usize; 3],
    /// By their number, so the oldest is first.
    holders: BTreeMap<u64, Holder>,
    next_number: u64,
}

struct Holder {
    tenant: Box<str>,
    priority: Priority,
    bytes: usize,
    /// The work has had no answer from its server for a while.
    is_idle: bool,
    waiting: Option<Waiting>,
    /// When this work first lacked the memory to grow past [`SMALL`].
    short_since: Option<Instant>,
}

impl Holder {
    /// Whether the work waits for memory now, and was first short of memory over [`LONGEST_WAIT`] ago.
    fn has_lacked_memory_long(&self) -> bool {
        self.waiting.is_some_and(|it| it.cause == Cause::Shortage)
            && self.short_since.is_some_and(|it| it.elapsed() > LONGEST_WAIT)
    }

    fn is_hanging(&self) -> bool {
        self.is_idle && self.waiting.is_none() && self.bytes > SMALL
    }

    /// Whether other work gives way to this work's wait.
    fn has_precedence(&self) -> bool {
        let Priority::Low(doublings) = self.priority else { return true };
        self.waiting.is_some_and(|it| it.since.elapsed() > LONGEST_WAIT * (1 << doublings))
    }
}

#[derive(Clone, Copy)]
struct Waiting {
    bytes: usize,
    since: Instant,
    cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// The large work of one tenant takes turns, and retries wait for older work that is short of memory.
    Turn,
    Shortage,
}

impl Ledger {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit, ..Self::default() }
    }

    fn share(&self, divisor: usize) -> usize {
        self.limit.unwrap_or(USUAL_LIMIT) / divisor
    }

    /// What all large work may hold together. An eighth of the limit is for caches, and a thirty-second for small work.
    pub fn room(&self) -> usize {
        self.beside_store().map_or(usize::MAX / 2, |left| left.saturating_sub(self.share(8)))
    }

    /// The caches' share shrinks once the store has taken all the room of large work. A little always stays, for long
    /// watch events.
    fn cache_share(&self) -> usize {
        self.beside_store().unwrap_or(usize::MAX).clamp(self.share(64), self.share(8))
    }

    /// What the limit leaves for caches and large work. `None` without a limit.
    fn beside_store(&self) -> Option<usize> {
        let taken = BASE + self.kept[Usage::Store as usize] + self.share(32);
        Some(self.limit?.saturating_sub(taken))
    }

    /// Counts `bytes` for `usage`, if its share has room.
    pub fn keep(&mut self, usage: Usage, bytes: usize) -> bool {
        let ([_, cache, buffers], share) = (self.kept, self.cache_share());
        let fits = match usage {
            Usage::Store => true,
            Usage::Cache => cache + bytes <= share / 2 && cache + buffers + bytes <= share,
            Usage::Buffer => cache + buffers + bytes <= share,
        };
        self.kept[usage as usize] += if fits { bytes } else { 0 };
        fits
    }

    pub fn free(&mut self, usage: Usage, bytes: usize) {
        self.kept[usage as usize] -= bytes;
    }

    pub fn join(&mut self, tenant: &str, priority: Priority) -> u64 {
        self.next_number += 1;
        let holder = Holder {
            tenant: tenant.into(),
            priority,
            bytes: 0,
            is_idle: false,
            waiting: None,
            short_since: None,
        };
        self.holders.insert(self.next_number, holder);
        self.next_number
    }

    pub fn leave(&mut self, number: u64) {
        self.holders.remove(&number);
    }

    /// Ends the holder's wait, and leaves it at most `bytes`.
    pub fn shrink(&mut self, number: u64, bytes: usize) {
        if let Some(holder) = self.holders.get_mut(&number) {
            (holder.bytes, holder.waiting) = (holder.bytes.min(bytes), None);
        }
    }

    /// Lets the holder `number` have `bytes` in all, which it has wanted since then.
    pub fn ask(&mut self, number: u64, bytes: usize, since: Instant) -> Answer {
        if bytes > self.room().max(SMALL) {
            return Answer::NeedsLimit(
                (bytes + BASE + self.kept[Usage::Store as usize]).div_ceil(27) * 32,
            );
        }
        let cause = self.obstacle(number, bytes);
        let Some(asker) = self.holders.get_mut(&number) else { return Answer::Granted };
        asker.waiting = cause.map(|cause| Waiting { bytes, since, cause });
        if cause == Some(Cause::Shortage) && bytes > SMALL {
            asker.short_since.get_or_insert(since);
        }
        if cause.is_some() {
            return Answer::Wait;
        }
        (asker.bytes, asker.is_idle) = (asker.bytes.max(bytes), false);
        Answer::Granted
    }

    fn obstacle(&self, number: u64, bytes: usize) -> Option<Cause> {
        let asker = self.holders.get(&number).filter(|it| it.bytes < bytes)?;
        // Without this order, retries would take each byte that the older work is waiting for, and no work would end.
        if self.older_and_short(number).next().is_some() && asker.priority != Priority::Usual {
            return Some(Cause::Turn);
        }
        let others = || self.holders.iter().filter(|(other, _)| **other != number);
        let held =
            |least: usize| others().map(|(_, it)| it.bytes).filter(|it| *it > least).sum::<usize>();
        let fits = held(0) + bytes <= self.room() + self.share(32).max(2 * SMALL);
        if bytes <= SMALL {
            return (!fits).then_some(Cause::Shortage);
        }
        // Work that is idle has given up its turn, and work that waits is ahead only of younger work.
        let ahead =
            others().filter(|(_, it)| it.tenant == asker.tenant).map(|(other, it)| {
                match it.waiting {
                    Some(waiting) if *other < number && it.has_precedence() => waiting.bytes,
                    None if !it.is_idle => it.bytes,
                    _ => 0,
                }
            });
        let ahead: usize = ahead.filter(|it| *it > SMALL).sum();
        if ahead > 0 && ahead + bytes > self.share(24) {
            return Some(Cause::Turn);
        }
        let older_goes_first = self.older_and_short(number).any(Holder::has_lacked_memory_long);
        (!fits || older_goes_first || held(SMALL) + bytes > self.room()).then_some(Cause::Shortage)
    }

    /// The work that is older than `number`, and has been short of memory. While some work hangs, a shortage may last
    /// long, and so there is then nothing to wait for.
    fn older_and_short(&self, number: u64) -> impl Iterator<Item = &Holder> {
        let is_moving = !self.holders.values().any(Holder::is_hanging);
        let older = self.holders.range(..number).map(|(_, it)| it);
        older.filter(move |it| is_moving && it.short_since.is_some())
    }

    /// Notes whether the holder `number` is idle. Returns whether it must give its memory up for work that waits.
    pub fn must_yield(&mut self, number: u64, is_idle: bool) -> bool {
        self.holders.entry(number).and_modify(|it| it.is_idle = is_idle);
        let Some(holder) = self.holders.get(&number).filter(|it| it.bytes > 0) else {
            return false;
        };
        self.holders.iter().any(|(other, it)| {
            let Some(waiting) = it.waiting.filter(|it| it.cause == Cause::Shortage) else {
                return false;
            };
            // Of two pieces of work that wait for each other's memory, the older goes on. And work that waits to grow
            // large gives up its part of the small share, if small work needs that memory.
            if let Some(own) = holder.waiting {
                let blocks_small = waiting.bytes.max(holder.bytes) <= SMALL && own.bytes > SMALL;
                return is_idle && (*other < number || blocks_small);
            }
            let would_help = holder.bytes > SMALL || waiting.bytes <= SMALL;
            let is_overdue = it.tenant != holder.tenant
                && waiting.bytes < holder.bytes
                && waiting.since.elapsed() > LONGEST_WAIT;
            would_help
                && ((is_idle && it.has_precedence())
                    || (is_overdue && it.priority == Priority::Usual))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn asking(ledger: &mut Ledger, tenant: &str, mebibytes: usize) -> (u64, Answer) {
        let number = ledger.join(tenant, Priority::Usual);
        (number, ledger.ask(number, mebibytes * MIB, Instant::now()))
    }

    #[test]
    fn the_limit_that_a_refusal_names_is_enough() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        assert!(ledger.keep(Usage::Store, 10 * MIB));
        let Answer::NeedsLimit(limit) = asking(&mut ledger, "a", 375).1 else {
            panic!("it was not refused")
        };
        assert_eq!(limit.div_ceil(MIB), 514);
        ledger.limit = Some(limit);
        assert_eq!(asking(&mut ledger, "a", 375).1, Answer::Granted);
    }

    #[test]
    fn a_tenant_takes_turns_with_itself_alone_and_small_work_passes_the_largest() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        let (first, _) = asking(&mut ledger, "a", 100);
        let (second, answer) = asking(&mut ledger, "a", 3);
        assert_eq!((answer, asking(&mut ledger, "b", 284).1), (Answer::Wait, Answer::Granted));
        assert_eq!(asking(&mut ledger, "a", 2).1, Answer::Granted);
        assert!(!ledger.must_yield(first, true), "a turn is no reason to stop work");
        ledger.leave(first);
        assert_eq!(ledger.ask(second, 3 * MIB, Instant::now()), Answer::Granted);
    }

    #[test]
    fn idle_work_yields_to_work_that_is_short_of_memory_unless_that_has_yielded_itself() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        let (hanging, _) = asking(&mut ledger, "a", 380);
        let retry = ledger.join("b", Priority::Usual.lowered());
        assert_eq!(ledger.ask(retry, 50 * MIB, Instant::now()), Answer::Wait);
        assert!(!ledger.must_yield(hanging, true));
        let (repair, _) = asking(&mut ledger, "c", 50);
        assert_eq!([false, true].map(|is_idle| ledger.must_yield(hanging, is_idle)), [false, true]);
        ledger.ask(repair, 50 * MIB, Instant::now() - 2 * LONGEST_WAIT);
        assert!(ledger.must_yield(hanging, false));
    }

    #[test]
    fn work_that_has_yielded_holds_nobody_up_and_does_not_wait_for_ever() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        let (hanging, _) = asking(&mut ledger, "a", 300);
        let retry = ledger.join("b", Priority::Usual.lowered());
        assert_eq!(ledger.ask(retry, 100 * MIB, Instant::now()), Answer::Wait);
        let (repair, answer) = asking(&mut ledger, "b", 3);
        assert_eq!(answer, Answer::Granted);
        ledger.leave(repair);
        ledger.ask(retry, 100 * MIB, Instant::now() - 2 * LONGEST_WAIT);
        assert_eq!([false, true].map(|is_idle| ledger.must_yield(hanging, is_idle)), [false, true]);
    }

    #[test]
    fn work_that_yields_again_gives_the_other_twice_the_time_to_finish() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        let (slow, _) = asking(&mut ledger, "a", 300);
        let retry = ledger.join("b", Priority::Usual.lowered().lowered());
        let must_yield_after = |seconds| {
            ledger.ask(retry, 300 * MIB, Instant::now() - Duration::from_secs(seconds));
            ledger.must_yield(slow, true)
        };
        assert_eq!([45, 65].map(must_yield_after), [false, true]);
    }

    #[test]
    fn of_two_that_wait_for_each_other_the_younger_yields() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        let both = ["a", "b"].map(|tenant| asking(&mut ledger, tenant, 150).0);
        assert_eq!(
            both.map(|it| ledger.ask(it, 300 * MIB, Instant::now())),
            [Answer::Wait, Answer::Wait]
        );
        assert_eq!(both.map(|it| ledger.must_yield(it, true)), [false, true]);
    }

    /// A reconcile that reads `steps` answers of 1.5 MiB, one in each tick, and starts again after it has yielded.
    #[derive(Default)]
    struct Reading {
        tenant: usize,
        steps: usize,
        priority: Priority,
        number: Option<u64>,
        done: usize,
        waited: usize,
        pause: usize,
    }

    impl Reading {
        /// Returns whether the work goes on.
        fn tick(&mut self, ledger: &mut Ledger) -> bool {
            if self.pause > 0 {
                self.pause -= 1;
                return true;
            }
            let join = || ledger.join(&self.tenant.to_string(), self.priority);
            let number = *self.number.get_or_insert_with(join);
            match ledger.ask(number, (self.done + 1) * 3 * MIB / 2, Instant::now()) {
                Answer::Granted => (self.done, self.waited) = (self.done + 1, 0),
                _ => self.waited += 1,
            }
            if self.done == self.steps {
                ledger.leave(number);
                return false;
            }
            if ledger.must_yield(number, self.waited >= 8) {
                ledger.leave(number);
                let Self { tenant, steps, priority, .. } = *self;
                let (priority, pause) = (priority.lowered(), steps % 7);
                *self = Self { tenant, steps, priority, pause, ..Self::default() };
            }
            true
        }
    }

    #[test]
    fn retries_do_not_keep_the_memory_from_older_work_that_needs_nearly_all_of_it() {
        for (tenants, count) in [(1, 40), (4, 40), (12, 12), (30, 90)] {
            let mut ledger = Ledger::new(Some(128 * MIB));
            let reading = |it: usize| Reading {
                tenant: it % tenants,
                steps: 40 - it % 20,
                ..Reading::default()
            };
            let mut all: Vec<_> = (0..count).map(reading).collect();
            // The reconciles get twice as many ticks as they would take one after the other.
            for _ in 0..2 * all.iter().map(|it| it.steps).sum::<usize>() {
                all.retain_mut(|it| it.tick(&mut ledger));
            }
            assert_eq!(all.len(), 0, "of {count} reconciles of {tenants} tenants");
        }
    }

    #[test]
    fn new_large_work_passes_older_work_that_is_short_of_memory_only_for_a_while() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        asking(&mut ledger, "a", 100);
        let largest = ledger.join("b", Priority::Usual);
        ledger.ask(largest, 380 * MIB, Instant::now());
        assert_eq!(asking(&mut ledger, "c", 5).1, Answer::Granted);

        let overdue = ledger.join("d", Priority::Usual);
        ledger.ask(overdue, 380 * MIB, Instant::now() - 2 * LONGEST_WAIT);
        assert_eq!(
            [5, 2].map(|size| asking(&mut ledger, "e", size).1),
            [Answer::Wait, Answer::Granted]
        );
    }

    #[test]
    fn work_that_waits_for_its_turn_gives_the_small_share_to_a_repair() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        asking(&mut ledger, "a", 384);
        let queued: Vec<_> = (0..8).map(|_| asking(&mut ledger, "a", 2).0).collect();
        assert!(queued.iter().all(|it| ledger.ask(*it, 50 * MIB, Instant::now()) == Answer::Wait));
        assert!(!ledger.must_yield(queued[0], true));
        assert_eq!(asking(&mut ledger, "b", 1).1, Answer::Wait);
        assert!(ledger.must_yield(queued[0], true));
    }

    #[test]
    fn a_full_cache_leaves_room_for_buffers() {
        let mut ledger = Ledger::new(Some(512 * MIB));
        let asked =
            [(Usage::Cache, 32), (Usage::Cache, 1), (Usage::Buffer, 32), (Usage::Buffer, 1)];
        assert_eq!(
            asked.map(|(usage, size)| ledger.keep(usage, size * MIB)),
            [true, false, true, false]
        );
    }

    #[test]
    fn a_large_store_takes_the_room_of_the_caches_and_small_work_goes_on() {
        for (store, for_buffers) in [(384, 64), (420, 28), (470, 8)] {
            let mut ledger = Ledger::new(Some(512 * MIB));
            ledger.keep(Usage::Store, store * MIB);
            assert!(ledger.keep(Usage::Buffer, for_buffers * MIB));
            assert!(!ledger.keep(Usage::Buffer, 1));
            assert_eq!(asking(&mut ledger, "a", 1).1, Answer::Granted);
        }
    }
}
