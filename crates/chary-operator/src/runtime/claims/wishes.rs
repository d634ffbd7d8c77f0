//! Who wants a key that they do not hold. A resource that would delete a target asks here first, and leaves the
//! target to whoever is waiting for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use chary_kinds::ResourceId;
use chary_plan::Claim;
use tokio::time::Instant;

/// One resource's wish for one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wish {
    /// A [`Claim::key`].
    pub key: String,
    /// The cluster that it is wanted in. `None` if that could not be reached, and so may be any.
    pub place: Option<String>,
    pub right: Right,
}

/// Whether the resource may write the target that it wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Granted,
    /// The API server did not answer.
    Unknown,
    /// It is refused, or was not asked for.
    Unproven,
}

/// A resource that waits for a key which another holds. A certain one sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiter {
    /// That resource will take the target over.
    Certain(ResourceId),
    /// It may, but its cluster or its rights are not known.
    Possible(ResourceId),
}

#[derive(Default)]
pub struct Wishes {
    by_key: HashMap<String, Vec<(ResourceId, Wish)>>,
    keys_of: HashMap<ResourceId, Vec<String>>,
    /// The resources that have not stated their wishes since their last edit or since the operator's start, each
    /// with its number in the order of time.
    unstated: BTreeMap<ResourceId, u64>,
    /// For each holder that waits for those: the last number that counts for it, and since when it waits.
    waiting: HashMap<ResourceId, (u64, Instant)>,
    numbers_used: u64,
}

impl Wishes {
    pub fn await_statement(&mut self, id: &ResourceId) {
        self.numbers_used += 1;
        // A second edit keeps the first number, so a holder that waits for `id` goes on waiting.
        self.unstated.entry(id.clone()).or_insert(self.numbers_used);
    }

    pub fn is_unstated(&self, id: &ResourceId) -> bool {
        self.unstated.contains_key(id)
    }

    /// Ends the wait of `holder`, whose next prune then asks afresh.
    pub fn stop_waiting(&mut self, holder: &ResourceId) {
        self.waiting.remove(holder);
    }

    /// Replaces the wishes of `id`. Returns those that came or went, since their holders must plan again.
    pub fn state(&mut self, id: &ResourceId, wishes: Vec<Wish>) -> Vec<Wish> {
        self.unstated.remove(id);
        let mut earlier = HashMap::new();
        for key in self.keys_of.remove(id).unwrap_or_default() {
            let Some(all) = self.by_key.get_mut(&key) else { continue };
            earlier.extend(
                all.extract_if(.., |(other, _)| other == id).map(|(_, it)| (it.key.clone(), it)),
            );
            if all.is_empty() {
                self.by_key.remove(&key);
            }
        }
        let mut changed = Vec::new();
        for wish in wishes {
            let before = earlier.remove(&wish.key);
            // A resource that is suspended, or cannot connect just now, still wants the key where it did before.
            let wish = before.clone().filter(|_| wish.place.is_none()).unwrap_or(wish);
            if before.as_ref() != Some(&wish) {
                changed.push(wish.clone());
            }
            self.keys_of.entry(id.clone()).or_default().push(wish.key.clone());
            self.by_key.entry(wish.key.clone()).or_default().push((id.clone(), wish));
        }
        changed.into_iter().chain(earlier.into_values()).collect()
    }

    /// The claims that `id` wants, and whose targets it has shown that it may write.
    pub fn granted(&self, id: &ResourceId) -> Vec<Claim> {
        let keys = self.keys_of.get(id).into_iter().flatten();
        let wishes = keys.filter_map(|key| self.by_key.get(key)?.iter().find(|(it, _)| it == id));
        let granted = wishes.filter(|(_, wish)| wish.right == Right::Granted);
        granted.filter_map(|(_, wish)| Some(Claim::new(wish.place.as_ref()?, &wish.key))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// The resources that want one of `claims`, in a cluster that is not known yet.
    pub fn unplaced<'a>(&'a self, claims: &'a [Claim]) -> impl Iterator<Item = &'a ResourceId> {
        let wishes = claims.iter().filter_map(|claim| self.by_key.get(&claim.key)).flatten();
        wishes.filter(|(_, wish)| wish.place.is_none()).map(|(id, _)| id)
    }

    pub fn unstated(&self) -> impl Iterator<Item = &ResourceId> {
        self.unstated.keys()
    }

    /// The holders that wait, once there is nobody left to wait for.
    pub fn unblocked(&self) -> impl Iterator<Item = &ResourceId> {
        self.unstated.is_empty().then(|| self.waiting.keys()).into_iter().flatten()
    }

    /// When `holder` begins to ask, other tenants whose right to write one of `claims` is not proven must state
    /// their wishes again, since no watch tells of a new role. Returns those.
    pub fn ask_again(&mut self, holder: &ResourceId, claims: &[Claim]) -> BTreeSet<ResourceId> {
        if self.waiting.contains_key(holder) {
            return BTreeSet::new();
        }
        let wishes = claims.iter().flat_map(|claim| {
            let all = self.by_key.get(&claim.key).into_iter().flatten();
            all.filter(|(_, wish)| wish.place.as_ref() == Some(&claim.place))
        });
        let doubted =
            wishes.filter(|(id, wish)| wish.right != Right::Granted && !id.is_visible_to(holder));
        let doubted: BTreeSet<_> = doubted.map(|(id, _)| id.clone()).collect();
        doubted.iter().for_each(|id| self.await_statement(id));
        doubted
    }

    /// Whether all have stated their wishes who matter to `holder`. `matters` is also told how long that has waited.
    /// Only those count that were unstated when it first asked, so that other tenants' edits cannot starve it.
    pub fn are_known_to(
        &mut self,
        holder: &ResourceId,
        matters: impl Fn(&ResourceId, Duration) -> bool,
    ) -> bool {
        let (last, since) =
            *self.waiting.entry(holder.clone()).or_insert((self.numbers_used, Instant::now()));
        let waited = since.elapsed();
        let mut earlier =
            self.unstated.iter().filter(|(id, number)| **number <= last && *id != holder);
        let are_known = !earlier.any(|(id, _)| matters(id, waited));
        if are_known {
            self.waiting.remove(holder);
        }
        are_known
    }

    /// A tenant's own resources are believed, since their roles may come later. Another tenant's must have the
    /// right to write the target, or anybody could keep it alive.
    /// A wish whose cluster is not known counts if `may_lead_here` says so of its resource.
    pub fn successor(
        &self,
        holder: &ResourceId,
        claim: &Claim,
        may_lead_here: impl Fn(&ResourceId) -> bool,
    ) -> Option<Waiter> {
        let judge = |(id, wish): &(ResourceId, Wish)| {
            let is_believed = id.is_visible_to(holder);
            match (wish.place.as_ref(), wish.right) {
                _ if id == holder => None,
                (None, _) => {
                    (is_believed && may_lead_here(id)).then(|| Waiter::Possible(id.clone()))
                }
                (Some(place), _) if *place != claim.place => None,
                (_, right) if is_believed || right == Right::Granted => {
                    Some(Waiter::Certain(id.clone()))
                }
                (_, Right::Unknown) => Some(Waiter::Possible(id.clone())),
                _ => None,
            }
        };
        self.by_key.get(&claim.key)?.iter().filter_map(judge).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(namespace: &str, name: &str) -> ResourceId {
        ResourceId::new("Bundle", Some(namespace), name)
    }

    #[test]
    fn another_tenant_has_a_say_only_with_the_right_to_write() {
        let (holder, claim) = (id("shop", "old"), Claim::new("local", "ConfigMap shop/a"));
        let (certain, possible) =
            (Some(Waiter::Certain as fn(_) -> _), Some(Waiter::Possible as _));
        for (namespace, place, right, expected) in [
            ("shop", Some("local"), Right::Unproven, certain),
            ("shop", None, Right::Unproven, possible),
            ("shop", Some("remote"), Right::Granted, None),
            ("bank", Some("local"), Right::Granted, certain),
            ("bank", Some("local"), Right::Unknown, possible),
            ("bank", Some("local"), Right::Unproven, None),
            ("bank", None, Right::Unproven, None),
        ] {
            let (mut wishes, other) = (Wishes::default(), id(namespace, "new"));
            let wish = Wish { key: claim.key.clone(), place: place.map(Into::into), right };
            assert_eq!(wishes.state(&other, vec![wish.clone()]), std::slice::from_ref(&wish));
            assert_eq!(wishes.state(&other, vec![wish.clone()]), []);
            assert_eq!(
                wishes.successor(&holder, &claim, |_| true),
                expected.map(|it| it(other.clone()))
            );
            assert_eq!(wishes.state(&other, Vec::new()), [wish]);
            assert_eq!(wishes.successor(&holder, &claim, |_| true), None);
        }
    }

    #[test]
    fn a_wish_keeps_its_cluster_and_its_right_while_that_cannot_be_reached() {
        let (mut wishes, other) = (Wishes::default(), id("bank", "new"));
        let claim = Claim::new("local", "ConfigMap shop/a");
        let wish = |place, right| vec![Wish { key: claim.key.clone(), place, right }];
        wishes.state(&other, wish(Some("local".into()), Right::Granted));
        assert_eq!(wishes.state(&other, wish(None, Right::Unproven)), []);
        let successor = wishes.successor(&id("shop", "old"), &claim, |_| true);
        assert_eq!(successor, Some(Waiter::Certain(other)));
    }

    #[test]
    fn a_holder_waits_for_earlier_edits_and_not_for_later_ones() {
        let (mut wishes, holder) = (Wishes::default(), id("shop", "old"));
        let (early, late) = (id("bank", "early"), id("bank", "late"));
        wishes.await_statement(&early);
        assert!(!wishes.are_known_to(&holder, |_, _| true));
        wishes.await_statement(&early);
        assert!(!wishes.are_known_to(&holder, |_, _| true), "a second edit ends no wait");
        wishes.await_statement(&late);
        wishes.state(&early, Vec::new());
        assert!(wishes.are_known_to(&holder, |_, _| true));
        assert!(!wishes.are_known_to(&holder, |_, _| true));
        assert!(wishes.are_known_to(&holder, |it, _| *it != late));
    }
}
