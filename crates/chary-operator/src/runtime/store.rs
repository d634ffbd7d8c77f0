//! Every Chary resource, and the indexes over them. One lock keeps them in step.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chary_client::memory::Kept;
use chary_kinds::{IndexKeys, ResourceId, SecretKey, Stored, Wants};
use chary_plan::Claim;
use parking_lot::Mutex;

use super::claims::{ClaimIndex, Claimant};
use super::needs::{Links, Needs};
use super::{Trigger, Waiter, Wish};

/// Another tenant's kubeconfig can lead to a server that never answers, which must not hold a prune for longer.
const REMOTE_TENANT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Trusted even if it is older, as after a restore of etcd, unless we have written since the list began.
    List,
    Watch,
    /// The answer to a request of ours, which must not bring a deleted resource back.
    Reply,
}

/// Why a resource asks who waits for its targets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inquiry {
    /// It is about to delete them, so it must wait for every resource that has not stated its wishes yet.
    BeforePrune,
    /// It only reports what is known now.
    ForStatus,
}

#[derive(Default)]
pub struct Store(Mutex<State>);

#[derive(Default)]
struct State {
    /// A slot outlives its resource until the worker leaves, so that no name ever has two workers.
    slots: HashMap<ResourceId, Slot>,
    /// Who is woken, once, by the next change of a resource.
    followers: Links,
    /// The same links, by the follower.
    followed: Links,
    needs: Needs,
    /// The members of each group, which is named as a resource of its members' kind and namespace would be.
    groups: Links,
    claims: ClaimIndex,
}

#[derive(Default)]
struct Slot {
    stored: Option<Arc<Stored>>,
    /// What `stored` counts for in the memory budget.
    memory: [Option<Kept>; 2],
    trigger: Arc<Trigger>,
    /// Whether a reply has come since the last list of its kind began. That list's pages may be older.
    is_ahead_of_list: bool,
}

impl Store {
    /// Returns the trigger of a resource that needs a worker.
    pub fn put(
        &self,
        stored: Arc<Stored>,
        memory: [Option<Kept>; 2],
        source: Source,
    ) -> Option<Arc<Trigger>> {
        let claims = stored.claims();
        let mut state = self.0.lock();
        let old = state.get(&stored.id);
        let same = old.as_ref().filter(|old| old.uid == stored.uid);
        let is_ahead = state.slots.get(&stored.id).is_some_and(|slot| slot.is_ahead_of_list);
        let is_news = match (source, same) {
            (Source::List, Some(old)) if !is_ahead => old.version != stored.version,
            (_, Some(old)) => old.version < stored.version,
            (_, None) => source != Source::Reply,
        };
        if !is_news {
            return None;
        }
        let is_new_claimant = same.is_none_or(|old| old.hands_over_to != stored.hands_over_to);
        if is_new_claimant {
            state.claims.remove(&stored.id);
        }
        let is_edited = same.is_none_or(|old| old.generation != stored.generation);
        if (is_edited || is_new_claimant) && stored.may_have_wishes() {
            state.claims.wishes.await_statement(&stored.id);
        }
        let claimant = Claimant {
            hands_over_to: stored.hands_over_to.clone(),
            created: stored.created.as_ref().map_or(0, |time| time.0.as_second()),
            id: stored.id.clone(),
        };
        state.claims.record(claimant, claims);
        if is_edited {
            state.claims.expect(
                &stored.id,
                &stored.index_keys.connection_key,
                &stored.index_keys.keys,
            );
        }
        let is_new = !state.slots.contains_key(&stored.id);
        let slot = state.slots.entry(stored.id.clone()).or_default();
        slot.memory = memory;
        slot.is_ahead_of_list |= source == Source::Reply;
        let trigger = slot.trigger.clone();
        state.replace(&stored.id.clone(), Some(stored));
        is_new.then_some(trigger)
    }

    /// Called before a list of `kind` is asked for.
    pub fn begin_list(&self, kind: &str) {
        let mut state = self.0.lock();
        let slots = state.slots.iter_mut().filter(|(id, _)| id.kind == kind);
        slots.for_each(|(_, slot)| slot.is_ahead_of_list = false);
    }

    pub fn remove(&self, id: &ResourceId) {
        let mut state = self.0.lock();
        state.claims.remove(id);
        state.replace(id, None);
    }

    /// The resource, for its worker. If it is gone, so is its slot, and the worker must leave.
    pub fn get_or_retire(&self, id: &ResourceId) -> Option<Arc<Stored>> {
        let mut state = self.0.lock();
        state.get(id).or_else(|| {
            state.slots.remove(id);
            state.followed.take(id).iter().for_each(|it| state.followers.unlink(it, id));
            None
        })
    }

    pub fn get(&self, id: &ResourceId) -> Option<Arc<Stored>> {
        self.0.lock().get(id)
    }

    pub fn get_and_follow(&self, id: &ResourceId, follower: &ResourceId) -> Option<Arc<Stored>> {
        let mut state = self.0.lock();
        state.follow(id, follower);
        state.get(id)
    }

    /// The others of `follower`'s kind and namespace in `group`.
    pub fn group_and_follow(&self, group: &str, follower: &ResourceId) -> Vec<Arc<Stored>> {
        let mut state = self.0.lock();
        let members: Vec<_> = state
            .groups
            .of(&group_id(follower, group))
            .filter(|it| *it != follower)
            .cloned()
            .collect();
        members.iter().for_each(|member| state.follow(member, follower));
        members.iter().filter_map(|member| state.get(member)).collect()
    }

    pub fn cycle_and_follow(&self, id: &ResourceId) -> Option<Vec<ResourceId>> {
        let mut state = self.0.lock();
        let cycle = state.needs.cycle(id)?;
        cycle.iter().for_each(|member| state.follow(member, id));
        Some(cycle)
    }

    pub fn all(&self) -> Vec<Arc<Stored>> {
        self.0.lock().slots.values().filter_map(|slot| slot.stored.clone()).collect()
    }

    /// The resources that must go before `id`.
    pub fn dependents(&self, id: &ResourceId) -> Vec<ResourceId> {
        self.0.lock().needs.dependents(id)
    }

    pub fn holder(&self, claim: &Claim) -> Option<ResourceId> {
        self.0.lock().claims.holder(claim).cloned()
    }

    /// Replaces what a resource wants and does not hold, unless it has been edited since it was `found`.
    pub fn state_wishes(&self, found: &Stored, wishes: Vec<Wish>) {
        let mut state = self.0.lock();
        if state
            .get(&found.id)
            .is_some_and(|it| (&it.uid, it.generation) == (&found.uid, found.generation))
        {
            state.claims.state_wishes(&found.id, wishes);
            state.wake_claimants();
        }
    }

    pub fn has_wishes(&self) -> bool {
        !self.0.lock().claims.wishes.is_empty()
    }

    /// The kubeconfigs of the resources that may want one of `claims`, and have not reached their cluster.
    pub fn unreached_kubeconfigs(&self, claims: &[Claim], inquiry: Inquiry) -> BTreeSet<SecretKey> {
        let (keys, state) = (claims.iter().map(|it| &it.key).collect(), self.0.lock());
        let wishes = &state.claims.wishes;
        let unstated =
            (inquiry == Inquiry::BeforePrune).then(|| wishes.unstated()).into_iter().flatten();
        let resources =
            wishes.unplaced(claims).chain(unstated).filter_map(|id| index_keys(&state.slots, id));
        resources
            .filter(|it| may_want(it, &keys))
            .filter_map(|it| it.kubeconfig.as_deref().cloned())
            .collect()
    }

    /// For each of `claims`, who is waiting to take it over from `holder`. Before a prune it is `None` while somebody
    /// who may be waiting has not said so yet. The kubeconfigs in `elsewhere` are known to lead to another cluster.
    pub fn waiters(
        &self,
        holder: &ResourceId,
        claims: &[Claim],
        elsewhere: &BTreeSet<SecretKey>,
        inquiry: Inquiry,
    ) -> Option<Vec<Option<Waiter>>> {
        let (keys, mut state) = (claims.iter().map(|it| &it.key).collect(), self.0.lock());
        if inquiry == Inquiry::BeforePrune {
            state.claims.wishes.ask_again(holder, claims).iter().for_each(|id| state.wake(id));
        }
        let State { slots, claims: index, .. } = &mut *state;
        let leading_here = |id: &ResourceId| {
            index_keys(slots, id)
                .filter(|it| it.kubeconfig.as_deref().is_none_or(|it| !elsewhere.contains(it)))
        };
        let matters = |id: &ResourceId, waited: Duration| {
            let may_be_ignored = waited > REMOTE_TENANT_PATIENCE && !id.is_visible_to(holder);
            leading_here(id).is_some_and(|it| {
                may_want(it, &keys) && !(may_be_ignored && it.kubeconfig.is_some())
            })
        };
        let are_known = inquiry == Inquiry::ForStatus || index.wishes.are_known_to(holder, matters);
        let waiter = |claim| index.wishes.successor(holder, claim, |id| leading_here(id).is_some());
        are_known.then(|| claims.iter().map(waiter).collect())
    }

    /// Works on the claim index, and then wakes whoever that may have let through.
    pub fn claims<T>(&self, work: impl FnOnce(&mut ClaimIndex) -> T) -> T {
        let mut state = self.0.lock();
        let result = work(&mut state.claims);
        state.wake_claimants();
        result
    }
}

fn index_keys<'a>(slots: &'a HashMap<ResourceId, Slot>, id: &ResourceId) -> Option<&'a IndexKeys> {
    Some(&slots.get(id)?.stored.as_ref()?.index_keys)
}

fn may_want(of_spec: &IndexKeys, keys: &HashSet<&String>) -> bool {
    of_spec.wants == Wants::Any || of_spec.keys.iter().any(|key| keys.contains(key))
}

fn group_id(member: &ResourceId, group: &str) -> ResourceId {
    ResourceId::new(&member.kind, member.namespace.as_deref(), group)
}

impl State {
    fn get(&self, id: &ResourceId) -> Option<Arc<Stored>> {
        self.slots.get(id)?.stored.clone()
    }

    fn follow(&mut self, id: &ResourceId, follower: &ResourceId) {
        if id != follower {
            self.followers.link(id, follower);
            self.followed.link(follower, id);
        }
    }

    fn wake(&self, id: &ResourceId) {
        self.slots.get(id).into_iter().for_each(|slot| slot.trigger.request());
    }

    fn wake_claimants(&mut self) {
        self.claims.take_woken().iter().for_each(|id| self.wake(id));
    }

    fn replace(&mut self, id: &ResourceId, new: Option<Arc<Stored>>) {
        let Some(slot) = self.slots.get_mut(id) else { return };
        let old = std::mem::replace(&mut slot.stored, new.clone());
        slot.trigger.hint();
        let [needed, needs] =
            [&old, &new].map(|it| it.as_ref().map_or(&[][..], |it| &it.index_keys.needs));
        if needed != needs {
            self.needs.set(id, needs).iter().flatten().for_each(|member| self.wake(member));
            let is_deleting = |it: &&ResourceId| self.get(it).is_some_and(|it| it.is_deleting());
            needed.iter().filter(is_deleting).for_each(|need| self.wake(need));
        }
        let [left, joined] =
            [&old, &new].map(|it| Some(group_id(id, it.as_ref()?.index_keys.group.as_ref()?)));
        left.iter().for_each(|group| self.groups.unlink(group, id));
        joined.iter().for_each(|group| self.groups.link(group, id));
        for follower in self.followers.take(id) {
            self.followed.unlink(&follower, id);
            self.wake(&follower);
        }
        self.wake_claimants();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at_version(version: u32, claims: &[&Claim]) -> Arc<Stored> {
        let claims: Vec<_> = claims.iter().map(|claim| claim.id()).collect();
        let metadata = json!({"name": "a", "uid": "1", "resourceVersion": version.to_string()});
        let raw = json!({"metadata": metadata, "spec": {}, "status": {"claims": claims}});
        Stored::new("Object", serde_json::from_str(&raw.to_string()).unwrap()).into()
    }

    #[test]
    fn a_page_that_is_older_than_our_own_write_takes_no_claim_back() {
        let (store, claim) = (Store::default(), Claim::new("here", "ConfigMap a"));
        store.put(at_version(5, &[]), [None, None], Source::List);
        store.begin_list("Object");
        store.put(at_version(6, &[&claim]), [None, None], Source::Reply);
        store.put(at_version(5, &[]), [None, None], Source::List);
        assert!(store.holder(&claim).is_some());

        // A list that began after the write is the truth, as after a restore of etcd.
        store.begin_list("Object");
        store.put(at_version(5, &[]), [None, None], Source::List);
        assert!(store.holder(&claim).is_none());
    }
}
