//! What Kubernetes deletes after a set of deletes: dependents, a Namespace's contents and a CRD's objects.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Listing, Neighbor, Scope, Survey};
use crate::{Change, Failure, Reason, Strategy, kubernetes};

/// Works out what Kubernetes' garbage collector and namespace controller would delete after a plan's own deletes.
pub(crate) struct Cascade<'a> {
    survey: &'a Survey,
    /// The uids of what the plan itself deletes or replaces.
    deleted: &'a HashSet<String>,
    /// By an owner's uid, the dependents that the garbage collector will delete, as all their owners go.
    collected: HashMap<&'a str, Vec<&'a Neighbor>>,
    /// By an owner's uid, all of its dependents.
    dependents: HashMap<&'a str, Vec<&'a Neighbor>>,
    /// The uids of the `collected` dependents.
    collected_uids: HashSet<&'a str>,
    /// For each storage scope, the volumes that have an owner which could not be read.
    untraced: BTreeMap<&'a Scope, Vec<&'a Neighbor>>,
    strategy: Strategy,
}

/// Objects that would be deleted along with a target.
#[derive(Default)]
pub(crate) struct Casualties<'a> {
    pub objects: Vec<&'a Neighbor>,
    /// Why there may be more such objects than those listed.
    pub unknown: Option<String>,
}

/// The objects that one change deletes beside its target, sorted by the reason why they go.
pub(crate) struct Taken<'a> {
    /// What is in a Namespace, or stored under a CRD.
    pub contents: Casualties<'a>,
    /// The claims, volumes and snapshots that the target owns, at any depth.
    pub dependents: Casualties<'a>,
    /// The volumes that the target may own through an owner that could not be read. `None` if volumes could not even be
    /// listed.
    pub untraced: Option<&'a [&'a Neighbor]>,
}

impl<'a> Taken<'a> {
    pub fn all(&self) -> Casualties<'a> {
        let Self { contents, dependents, .. } = self;
        Casualties {
            objects: [&contents.objects[..], &dependents.objects].concat(),
            unknown: contents.unknown.clone().or(dependents.unknown.clone()),
        }
    }
}

impl<'a> Cascade<'a> {
    pub fn new(survey: &'a Survey, deleted: &'a HashSet<String>, strategy: Strategy) -> Self {
        let listings = || survey.values().flatten();
        let known = listings().flat_map(|it| it.objects.iter().chain(&it.owners));
        let known: HashMap<_, _> = known.map(|it| (it.uid.as_str(), it)).collect();
        let mut dependents = HashMap::<&str, Vec<&Neighbor>>::new();
        for object in known.values().filter(|it| !deleted.contains(&it.uid)) {
            object.owners.iter().for_each(|it| dependents.entry(&it.uid).or_default().push(object));
        }

        let absent = listings().flat_map(|it| &it.absent);
        let mut gone: HashSet<&str> = deleted.iter().chain(absent).map(String::as_str).collect();
        let mut unvisited: Vec<_> = gone.iter().copied().collect();
        let (mut collected, mut collected_uids) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        while let Some(owner) = unvisited.pop() {
            for &dependent in dependents.get(owner).into_iter().flatten() {
                let owners = || dependent.owners.iter().map(|it| it.uid.as_str());
                if owners().all(|it| gone.contains(it)) && gone.insert(&dependent.uid) {
                    owners().for_each(|it| collected.entry(it).or_default().push(dependent));
                    collected_uids.insert(dependent.uid.as_str());
                    unvisited.push(&dependent.uid);
                }
            }
        }
        let untraced = survey.iter().filter_map(|(scope, listing)| {
            let unread = listing.as_ref().ok()?.unread.keys().map(String::as_str);
            Some((scope, storage_below(unread.collect(), &dependents)))
        });
        let untraced = untraced.collect();
        Self { survey, deleted, collected, dependents, collected_uids, untraced, strategy }
    }

    /// What `change` deletes beside its target. Fails if a list that this needs got no answer.
    pub fn takes(&self, change: &Change) -> Result<Taken<'_>, Failure> {
        let (contents, dependents) = Default::default();
        let mut taken = Taken { contents, dependents, untraced: Some(&[]) };
        for scope in Scope::of(change) {
            let listing = self.listing(&scope, change)?;
            let unknown = listing.gap.clone();
            match scope {
                Scope::Storage(_) => {
                    let target = change.live().into_iter().map(|it| it.id.as_str()).collect();
                    let untraced = self.untraced.get(&scope).filter(|_| unknown.is_none());
                    taken.untraced = untraced.map(Vec::as_slice);
                    let mut objects = storage_below(target, &self.collected);
                    if kubernetes::is_crd(change.at()) {
                        let stored = taken.contents.objects.iter().map(|it| it.uid.as_str());
                        let mut of_stored = storage_below(stored.collect(), &self.dependents);
                        of_stored.retain(|it| objects.iter().all(|known| known.uid != it.uid));
                        objects.extend(of_stored);
                    }
                    let unknown = unknown
                        .or_else(|| listing.unread.values().next().cloned())
                        .or_else(|| self.nested_deletion(change));
                    taken.dependents = Casualties { objects, unknown };
                }
                Scope::Namespace(_) => {
                    taken.contents = Casualties { objects: self.in_namespace(listing), unknown };
                }
                Scope::StoredObjects { .. } => {
                    let objects = listing.objects.iter().filter(|it| self.stays(it));
                    taken.contents = Casualties { objects: objects.collect(), unknown };
                }
            }
        }
        Ok(taken)
    }

    /// A Chary resource deletes its own targets when it goes. `plan --base` lists those; an owner's plan cannot.
    fn nested_deletion(&self, change: &Change) -> Option<String> {
        if !self.strategy.has_owner() {
            return None;
        }
        let live = change.live()?;
        let target = super::survey::nested_data(change.at(), live.whole.expose())?;
        Some(format!("it deletes its own targets, such as {target}"))
    }

    fn listing(&self, scope: &Scope, change: &Change) -> Result<&'a Listing, Failure> {
        let unseen = || Failure::new(Reason::Internal, "it was not looked at");
        let found = self.survey.get(scope).ok_or_else(unseen)?.as_ref().map_err(Failure::clone);
        found.map_err(|it| it.context(format!("cannot tell what would go with {}", change.at())))
    }

    /// Whether nothing but the deletion of its Namespace or CRD would remove `object`.
    fn stays(&self, object: &Neighbor) -> bool {
        !object.is_terminating
            && !self.deleted.contains(&object.uid)
            && !self.collected_uids.contains(object.uid.as_str())
    }

    /// The objects in a namespace that count as lost with it. An owned object is left out in favour of its owner, since
    /// a Deployment's ReplicaSets and Pods come and go while a plan waits for approval.
    fn in_namespace(&self, listing: &'a Listing) -> Vec<&'a Neighbor> {
        let present: HashSet<_> = listing.objects.iter().map(|it| &it.uid).collect();
        let counts_by_itself = |object: &Neighbor| {
            let is_owned =
                object.owners.iter().any(|it| it.uid != object.uid && present.contains(&it.uid));
            !is_owned
                || object.keep.is_some()
                || (object.holds_data() && !object.is_ephemeral_claim())
        };
        let objects = listing.objects.iter().filter(|it| !it.comes_with_any_namespace());
        objects.filter(|it| self.stays(it) && counts_by_itself(it)).collect()
    }
}

/// The claims, volumes and snapshots among the `dependents` of the `owners`, at any depth.
fn storage_below<'a>(
    owners: Vec<&str>,
    dependents: &HashMap<&'a str, Vec<&'a Neighbor>>,
) -> Vec<&'a Neighbor> {
    let of = |owner: &str| dependents.get(owner).into_iter().flatten().copied();
    let mut unvisited: Vec<_> = owners.into_iter().flat_map(of).collect();
    let (mut seen, mut storage) = (HashSet::new(), Vec::new());
    while let Some(dependent) = unvisited.pop() {
        if !seen.insert(&dependent.uid) {
            continue;
        }
        unvisited.extend(of(&dependent.uid));
        if dependent.holds_data() && !dependent.is_terminating && !dependent.is_ephemeral_claim() {
            storage.push(dependent);
        }
    }
    storage
}
