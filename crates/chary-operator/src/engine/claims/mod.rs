//! Who holds which unique key.
//!
//! The resource whose status records a key keeps it. A free key goes to the oldest that asks for it, or
//! is expected to: it is reserved here, then recorded in the status, and only then is the target written.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use chary_plan::Claim;

use super::ResourceId;

/// Ordered by seniority.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claimant {
    pub(super) created: i64,
    pub(super) id: ResourceId,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Granted,
    /// Somebody with a better right is still making up its mind.
    Undecided,
    Lost(Claim, ResourceId),
}

/// A claimant's tie to a key, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Recorded,
    Reserved,
    Waiting,
    /// Its spec suggests that it will ask. The key is then not yet qualified by its place.
    Expected,
}

#[derive(Default)]
pub(super) struct ClaimIndex {
    /// Each key's ties in order, so the first is its holder if it has one.
    keys: HashMap<Arc<str>, Vec<(Tie, Arc<Claimant>)>>,
    members: HashMap<ResourceId, Member>,
    woken: Vec<ResourceId>,
}

struct Member {
    claimant: Arc<Claimant>,
    ties: Vec<(Tie, Arc<str>)>,
}

fn expected_key(via: &str, key: &str) -> String {
    format!("{key} via {via}")
}

impl ClaimIndex {
    /// Takes note of a resource's `status.claims`.
    pub(super) fn record(&mut self, claimant: Claimant, keys: Vec<String>) {
        let id = claimant.id.clone();
        self.members
            .entry(id.clone())
            .or_insert_with(|| Member { claimant: claimant.into(), ties: Vec::new() });
        self.tie(&id, Tie::Recorded, keys);
    }

    /// Makes younger resources wait, until this one's next pass, before they take one of `keys`.
    pub(super) fn expect(&mut self, id: &ResourceId, via: &str, keys: &[String]) {
        self.tie(id, Tie::Expected, keys.iter().map(|key| expected_key(via, key)).collect());
    }

    /// All of `claims`, or none.
    pub(super) fn ask(&mut self, id: &ResourceId, via: &str, claims: &[Claim]) -> Answer {
        let Some(me) = self.members.get(id).map(|member| member.claimant.clone()) else {
            return Answer::Undecided;
        };
        let first = |key: &str| self.keys.get(key).and_then(|ties| ties.first());
        let lost = claims.iter().find_map(|claim| match first(&claim.id()) {
            Some((Tie::Recorded, holder)) if *holder != me => {
                Some(Answer::Lost(claim.clone(), holder.id.clone()))
            }
            _ => None,
        });
        let must_wait = |claim: &Claim| match first(&claim.id()) {
            Some((Tie::Recorded | Tie::Reserved, holder)) => *holder != me,
            Some((_, waiting)) if *waiting < me => true,
            _ => first(&expected_key(via, &claim.key)).is_some_and(|(_, expected)| *expected < me),
        };
        let answer = lost.unwrap_or_else(|| {
            if claims.iter().any(must_wait) { Answer::Undecided } else { Answer::Granted }
        });
        let all = || claims.iter().map(Claim::id).collect();
        let (reserved, waiting) = match &answer {
            Answer::Granted => (all(), Vec::new()),
            Answer::Undecided => (Vec::new(), all()),
            // It cannot use its other keys, so it keeps nobody from them.
            Answer::Lost(claim, _) => (Vec::new(), vec![claim.id()]),
        };
        self.tie(id, Tie::Reserved, reserved);
        self.tie(id, Tie::Waiting, waiting);
        self.tie(id, Tie::Expected, Vec::new());
        answer
    }

    /// At the end of a pass that did not lose or wait: whatever it has not recorded by now is free again.
    pub(super) fn withdraw(&mut self, id: &ResourceId) {
        for tie in [Tie::Reserved, Tie::Waiting, Tie::Expected] {
            self.tie(id, tie, Vec::new());
        }
    }

    pub(super) fn remove(&mut self, id: &ResourceId) {
        self.withdraw(id);
        self.tie(id, Tie::Recorded, Vec::new());
        self.members.remove(id);
    }

    pub(super) fn holder(&self, claim: &Claim) -> Option<&ResourceId> {
        let (tie, claimant) = self.keys.get(claim.id().as_str())?.first()?;
        (*tie <= Tie::Reserved).then_some(&claimant.id)
    }

    /// Those whose answer may have changed.
    pub(super) fn take_woken(&mut self) -> Vec<ResourceId> {
        std::mem::take(&mut self.woken)
    }

    /// Replaces all of a member's ties of one sort.
    fn tie(&mut self, id: &ResourceId, tie: Tie, keys: Vec<String>) {
        let Some(member) = self.members.get_mut(id) else { return };
        let entry = (tie, member.claimant.clone());
        let is_dropped = |(sort, key): &mut (Tie, Arc<str>)| {
            *sort == tie && !keys.iter().any(|kept| **kept == **key)
        };
        let mut touched: Vec<_> =
            member.ties.extract_if(.., is_dropped).map(|(_, key)| (key, false)).collect();
        for key in keys.into_iter().map(Arc::<str>::from) {
            if !member.ties.contains(&(tie, key.clone())) {
                member.ties.push((tie, key.clone()));
                touched.push((key, true));
            }
        }
        member.ties.shrink_to_fit();
        for (key, is_added) in touched {
            let ties = self.keys.entry(key.clone()).or_insert_with(|| Vec::with_capacity(1));
            let first_before = ties.first().cloned();
            match ties.binary_search(&entry) {
                Err(position) if is_added => ties.insert(position, entry.clone()),
                Ok(position) if !is_added => drop(ties.remove(position)),
                _ => {}
            }
            if ties.first() != first_before.as_ref() {
                let others = ties.iter().filter(|(sort, other)| {
                    matches!(sort, Tie::Recorded | Tie::Waiting) && other.id != *id
                });
                self.woken.extend(others.map(|(_, other)| other.id.clone()));
            }
            if ties.is_empty() {
                self.keys.remove(&key);
            }
        }
    }
}
