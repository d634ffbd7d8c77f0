//! Which resource needs which, as `dependsOn` and references say.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use chary_kinds::ResourceId;

/// For each resource, a set of others.
#[derive(Default)]
pub(super) struct Links(HashMap<ResourceId, BTreeSet<ResourceId>>);

impl Links {
    pub(super) fn link(&mut self, to: &ResourceId, from: &ResourceId) {
        self.0.entry(to.clone()).or_default().insert(from.clone());
    }

    pub(super) fn unlink(&mut self, to: &ResourceId, from: &ResourceId) {
        if self.0.get_mut(to).is_some_and(|all| all.remove(from) && all.is_empty()) {
            self.0.remove(to);
        }
    }

    pub(super) fn of(&self, id: &ResourceId) -> impl Iterator<Item = &ResourceId> {
        self.0.get(id).into_iter().flatten()
    }

    pub(super) fn take(&mut self, id: &ResourceId) -> BTreeSet<ResourceId> {
        self.0.remove(id).unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct Needs {
    needs: Links,
    needed_by: Links,
    /// Those whose needs closed a cycle. Each cycle has one, so while there is none, nobody has to search.
    closers: HashSet<ResourceId>,
}

impl Needs {
    /// Replaces what `id` needs. Returns the cycle that this closes, if any.
    pub(super) fn set(&mut self, id: &ResourceId, needs: &[ResourceId]) -> Option<Vec<ResourceId>> {
        self.needs.take(id).iter().for_each(|need| self.needed_by.unlink(need, id));
        for need in needs {
            self.needs.link(id, need);
            self.needed_by.link(need, id);
        }
        self.closers.remove(id);
        self.search(id).inspect(|_| _ = self.closers.insert(id.clone()))
    }

    /// A shortest way from `id` back to itself, with `id` at both ends.
    pub(super) fn cycle(&self, id: &ResourceId) -> Option<Vec<ResourceId>> {
        if self.closers.is_empty() { None } else { self.search(id) }
    }

    /// Those that must go before `id`. Those in a cycle with it would wait for ever, and do not count.
    pub(super) fn dependents(&self, id: &ResourceId) -> Vec<ResourceId> {
        let needed = if self.closers.is_empty() { HashMap::new() } else { self.reached_from(id) };
        self.needed_by.of(id).filter(|it| !needed.contains_key(it)).cloned().collect()
    }

    fn search(&self, id: &ResourceId) -> Option<Vec<ResourceId>> {
        self.needed_by.of(id).next()?;
        let reached = self.reached_from(id);
        let before = |it: &&ResourceId| reached.get(it).copied().filter(|_| *it != id);
        let mut way: Vec<_> =
            std::iter::successors(Some(*reached.get(id)?), before).cloned().collect();
        way.reverse();
        way.push(id.clone());
        Some(way)
    }

    /// All that `id` needs, directly or not, each with the one before it on a shortest way.
    fn reached_from<'a>(&'a self, id: &'a ResourceId) -> HashMap<&'a ResourceId, &'a ResourceId> {
        let (mut reached, mut open) = (HashMap::new(), VecDeque::from([id]));
        while let Some(next) = open.pop_front() {
            for need in self.needs.of(next) {
                reached.entry(need).or_insert_with(|| {
                    open.push_back(need);
                    next
                });
            }
        }
        reached
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(names: &str) -> Vec<ResourceId> {
        names.split_whitespace().map(|name| ResourceId::new("Object", None, name)).collect()
    }

    #[test]
    fn a_cycle_is_known_from_the_edit_that_closes_it_to_the_one_that_breaks_it() {
        let (mut needs, all) = (Needs::default(), ids("a b c d"));
        let [a, b, c, d] = &all[..] else { unreachable!() };
        assert_eq!(
            [needs.set(a, &ids("b")), needs.set(b, &ids("c")), needs.set(d, &ids("a"))],
            [None, None, None]
        );
        assert_eq!(needs.set(c, &ids("a")), Some(ids("c a b c")));
        assert_eq!((needs.cycle(a), needs.cycle(d)), (Some(ids("a b c a")), None));
        assert_eq!(needs.dependents(a), ids("d"));

        assert_eq!(needs.set(b, &[]), None);
        assert_eq!((needs.cycle(a), needs.dependents(a)), (None, ids("c d")));
        assert_eq!(needs.set(b, &ids("b")), Some(ids("b b")));
    }
}
