//! Who holds which unique key.
//!
//! The resource whose status records a key keeps it. A free key goes to the oldest that asks for it, or
//! is expected to: it is reserved here, then recorded in the status, and only then is the target written.
//!
//! The place `a, b` is a part of the place `a`, as a listener is of its Gateway. A key that is held in a whole
//! is taken in each part, and one that is held in a part is taken in the whole.

#[cfg(test)]
mod tests;
mod wishes;

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use chary_client::LOCAL;
use chary_kinds::ResourceId;
use chary_plan::Claim;

use self::wishes::Wishes;
pub use self::wishes::{Right, Waiter, Wish};

/// Ordered by seniority.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claimant {
    /// That resource may take its keys, and from then on comes before it.
    pub hands_over_to: Option<ResourceId>,
    pub created: i64,
    pub id: ResourceId,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Granted,
    /// Somebody with a better right is still making up its mind.
    Undecided,
    Lost(Claim, ResourceId),
}

/// How far a claimant has got with a key, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ClaimState {
    Recorded,
    Reserved,
    Waiting,
    /// Its spec suggests that it will ask. The key is then not yet qualified by its place.
    Expected,
}

#[derive(Default)]
pub struct ClaimIndex {
    /// Each key's claimants in order, so the first is its holder if it has one.
    keys: HashMap<Arc<str>, Vec<(ClaimState, Arc<Claimant>)>>,
    /// Those of `keys` that are in a part. They start with their whole's, so they are found by range.
    in_parts: BTreeSet<Arc<str>>,
    members: HashMap<ResourceId, Member>,
    woken: Vec<ResourceId>,
    pub wishes: Wishes,
}

struct Member {
    claimant: Arc<Claimant>,
    states: Vec<(ClaimState, Arc<str>)>,
}

/// Stands between a whole and its part in a slot.
const PART: char = '\0';

fn slot(claim: &Claim) -> String {
    slot_of(&claim.id())
}

fn slot_of(id: &str) -> String {
    let place = id.rsplit_once(" @ ");
    match place.and_then(|(key, place)| Some((key, place.split_once(", ")?))) {
        Some((key, (whole, part))) => format!("{}{PART}{part}", slot(&Claim::new(whole, key))),
        None => Claim::digest(id),
    }
}

fn expected_key(connection_key: &str, key: &str) -> String {
    format!("{key} via {connection_key}")
}

impl ClaimIndex {
    /// Takes note of a resource's `status.claims`.
    pub fn record(&mut self, claimant: Claimant, keys: Vec<String>) {
        let id = claimant.id.clone();
        self.members
            .entry(id.clone())
            .or_insert_with(|| Member { claimant: claimant.into(), states: Vec::new() });
        self.set(&id, ClaimState::Recorded, keys.iter().map(|key| slot_of(key)).collect());
    }

    /// Makes younger resources wait, until this one's next reconcile, before they take one of `keys`.
    pub fn expect(&mut self, id: &ResourceId, connection_key: &str, keys: &[String]) {
        self.set(
            id,
            ClaimState::Expected,
            keys.iter().map(|key| expected_key(connection_key, key)).collect(),
        );
    }

    /// Reserves all of `claims`, or none. `aliases` are other names under which a rival may have recorded them.
    pub fn ask(
        &mut self,
        id: &ResourceId,
        connection_key: &str,
        claims: &[Claim],
        aliases: &[Claim],
    ) -> Answer {
        let Some(me) = self.members.get(id).map(|member| member.claimant.clone()) else {
            return Answer::Undecided;
        };
        let first = |key: &str| {
            self.keys.get(key)?.iter().find(|(_, it)| it.hands_over_to.as_ref() != Some(id))
        };
        let is_mine = |key: &str| first(key) == Some(&(ClaimState::Recorded, me.clone()));
        let lost = claims.iter().chain(aliases).find_map(|claim| {
            let own = slot(claim);
            self.overlapping(&own).find_map(|key| match first(key)? {
                // Of two that have both recorded it, as after a restore, the older keeps it.
                (ClaimState::Recorded, holder)
                    if *holder < me || (*holder > me && !is_mine(&own)) =>
                {
                    Some((Answer::Lost(claim.clone(), holder.id.clone()), key.to_owned()))
                }
                _ => None,
            })
        });
        let must_wait = |claim: &Claim| {
            let own = slot(claim);
            let firsts = || self.overlapping(&own).filter_map(first);
            let is_held = |state: &ClaimState| *state <= ClaimState::Reserved;
            if first(&own).is_some_and(|(state, holder)| is_held(state) && *holder == me) {
                return false;
            }
            firsts().any(|(state, other)| if is_held(state) { *other != me } else { *other < me })
                || first(&expected_key(connection_key, &claim.key))
                    .is_some_and(|(_, expected)| *expected < me)
        };
        let all = || claims.iter().map(slot).collect();
        let (answer, reserved, waiting) = match lost {
            // It cannot use its other keys, so it keeps nobody from them.
            Some((lost, key)) => (lost, Vec::new(), vec![key]),
            None if claims.iter().any(must_wait) => (Answer::Undecided, Vec::new(), all()),
            None => (Answer::Granted, all(), Vec::new()),
        };
        self.set(id, ClaimState::Reserved, reserved);
        self.set(id, ClaimState::Waiting, waiting);
        self.set(id, ClaimState::Expected, Vec::new());
        answer
    }

    /// At the end of a reconcile that did not lose or wait: whatever it has not recorded by now is free again.
    pub fn withdraw(&mut self, id: &ResourceId) {
        for state in [ClaimState::Reserved, ClaimState::Waiting, ClaimState::Expected] {
            self.set(id, state, Vec::new());
        }
    }

    pub fn remove(&mut self, id: &ResourceId) {
        self.withdraw(id);
        self.set(id, ClaimState::Recorded, Vec::new());
        self.members.remove(id);
        self.wishes.stop_waiting(id);
        self.state_wishes(id, Vec::new());
    }

    /// Replaces what `id` wants and does not hold.
    pub fn state_wishes(&mut self, id: &ResourceId, wishes: Vec<Wish>) {
        let was_awaited = self.wishes.is_unstated(id);
        let changed = self.wishes.state(id, wishes);
        // A wish whose cluster is not known is most often for a target in this one.
        let claims = changed
            .into_iter()
            .map(|it| Claim::new(it.place.unwrap_or_else(|| LOCAL.into()), it.key));
        let holders: BTreeSet<_> = claims.filter_map(|it| self.holder(&it).cloned()).collect();
        // A resource that has just got what it wished for is the holder now, and needs no news of that.
        self.woken.extend(holders.into_iter().filter(|holder| holder != id));
        if was_awaited {
            self.woken.extend(self.wishes.unblocked().cloned());
        }
    }

    pub fn holder(&self, claim: &Claim) -> Option<&ResourceId> {
        self.overlapping(&slot(claim)).find_map(|key| {
            let (state, claimant) = self.keys.get(key)?.first()?;
            (*state <= ClaimState::Reserved).then_some(&claimant.id)
        })
    }

    /// A slot, and then its whole or its parts.
    fn overlapping<'a>(&'a self, slot: &'a str) -> impl Iterator<Item = &'a str> {
        let whole = slot.split_once(PART).map(|(whole, _)| whole);
        let later = self.in_parts.range::<str, _>((Excluded(slot), Unbounded)).map(|key| &**key);
        let parts =
            later.take_while(move |key| key.split_once(PART).is_some_and(|it| it.0 == slot));
        [slot].into_iter().chain(whole).chain(parts)
    }

    /// Those whose answer may have changed.
    pub fn take_woken(&mut self) -> Vec<ResourceId> {
        std::mem::take(&mut self.woken)
    }

    /// Replaces the keys that a member has in one state.
    fn set(&mut self, id: &ResourceId, state: ClaimState, keys: Vec<String>) {
        let Some(member) = self.members.get_mut(id) else { return };
        let entry = (state, member.claimant.clone());
        let mut new: BTreeSet<_> = keys.into_iter().collect();
        let is_dropped =
            |(sort, key): &mut (ClaimState, Arc<str>)| *sort == state && !new.remove(&**key);
        let mut touched: Vec<_> =
            member.states.extract_if(.., is_dropped).map(|(_, key)| (key, false)).collect();
        for key in new.into_iter().map(Arc::<str>::from) {
            member.states.push((state, key.clone()));
            touched.push((key, true));
        }
        member.states.shrink_to_fit();
        for (key, is_added) in touched {
            let states = self.keys.entry(key.clone()).or_insert_with(|| Vec::with_capacity(1));
            let first_before = states.first().cloned();
            match states.binary_search(&entry) {
                Err(position) if is_added => states.insert(position, entry.clone()),
                Ok(position) if !is_added => drop(states.remove(position)),
                _ => {}
            }
            if states.first() != first_before.as_ref() {
                let others = states.iter().filter(|(sort, other)| {
                    matches!(sort, ClaimState::Recorded | ClaimState::Waiting) && other.id != *id
                });
                self.woken.extend(others.map(|(_, other)| other.id.clone()));
            }
            if states.is_empty() {
                self.keys.remove(&key);
                self.in_parts.remove(&key);
            } else if key.contains(PART) {
                self.in_parts.insert(key);
            }
        }
    }
}
