//! Where on the provider the copy of each object is, by the grant's [`Reach`].

use std::collections::BTreeSet;

use chary_client::Resource;
use chary_kinds::BoundApi;
use chary_kinds::sharing::{
    MOST_NAMES, OnDemand, Prefixed, Reach, Requests, matches_any, prefixed_name,
};
use chary_plan::Ref;

use super::state::{Key, Place, Problem, SyncStatus};

/// Twice the most that a grant can have, and well within what an annotation holds.
const MOST_NAMESPACES: usize = 1000;

pub(super) trait Placement {
    /// The parts of the provider that hold copies of `api`.
    fn places(&self, api: &BoundApi) -> BTreeSet<Place>;

    /// Where an object's copy is, or else how the object stands.
    fn locate(&self, api: &BoundApi, key: &Key) -> Result<Ref, SyncStatus>;

    /// What to ask for, given each object with its CRD. The provider learns of no namespace that it would not grant.
    fn requests(&self, objects: Vec<(String, Key)>) -> Requests;
}

impl Placement for Reach {
    fn places(&self, api: &BoundApi) -> BTreeSet<Place> {
        if api.resource.namespaced {
            let namespaces = self.namespaces.clone().into_iter();
            return namespaces.map(|(ours, theirs)| Place::Namespace { ours, theirs }).collect();
        }
        let Some(Prefixed { prefix, open, .. }) = &self.prefixed else { return BTreeSet::new() };
        let place = |(_, name): &(_, String)| Place::Object {
            ours: name.clone(),
            theirs: prefixed_name(prefix, name),
        };
        open.iter().filter(|(crd, _)| *crd == api.crd).map(place).collect()
    }

    fn locate(&self, api: &BoundApi, (namespace, name): &Key) -> Result<Ref, SyncStatus> {
        let Resource { api_version, kind, namespaced, .. } = &api.resource;
        Ok(if *namespaced {
            Ref::new(api_version, kind, Some(provider_namespace(self, namespace)?), name)
        } else {
            Ref::new(api_version, kind, None, &copy_name(self, &api.crd, name)?)
        })
    }

    fn requests(&self, objects: Vec<(String, Key)>) -> Requests {
        let patterns = self.on_demand.as_ref().map_or(&[][..], |it| &it.patterns);
        let (mut namespaces, mut names) = (BTreeSet::new(), Vec::new());
        for (crd, (namespace, name)) in objects {
            if namespace.is_empty() {
                names.push((crd, name));
            } else {
                namespaces.insert(namespace);
            }
        }
        // At the limit, those that are in use keep their place.
        names.sort_by_key(|it| !self.prefixed.as_ref().is_some_and(|all| all.open.contains(it)));
        namespaces.retain(|namespace| matches_any(patterns, namespace));
        Requests {
            namespaces: namespaces.into_iter().take(MOST_NAMESPACES).collect(),
            names: names.into_iter().take(MOST_NAMES).collect(),
            events: true,
        }
    }
}

fn provider_namespace<'a>(reach: &'a Reach, ours: &str) -> Result<&'a str, SyncStatus> {
    let note = match (reach.namespaces.get(ours), &reach.on_demand) {
        (Some(theirs), _) => return Ok(theirs),
        (None, Some(OnDemand { patterns, most })) if matches_any(patterns, ours) => {
            if reach.namespaces.len() < *most {
                return Err(SyncStatus::Pending);
            }
            format!(
                "the grant has all of its {most} namespaces, so {ours} gets none; ask the provider to raise maxNamespaces"
            )
        }
        _ => {
            format!(
                "the grant does not name the namespace {ours}, so nothing is sent from it or withdrawn; ask the provider to add it"
            )
        }
    };
    Err(SyncStatus::Failed(Problem::NotGranted, note))
}

fn copy_name(reach: &Reach, crd: &str, ours: &str) -> Result<String, SyncStatus> {
    let Prefixed { prefix, open, taken } = reach.prefixed.as_ref().ok_or(SyncStatus::Pending)?;
    let (name, theirs) = ((crd.to_owned(), ours.to_owned()), prefixed_name(prefix, ours));
    if open.contains(&name) {
        Ok(theirs)
    } else if taken.contains(&name) {
        let note = format!("{theirs} is the provider's own; give this object another name");
        Err(SyncStatus::Failed(Problem::Held, note))
    } else if open.len() + taken.len() >= MOST_NAMES {
        let note = format!("a grant has at most {MOST_NAMES} cluster-scoped objects; delete one");
        Err(SyncStatus::Failed(Problem::NotGranted, note))
    } else {
        Err(SyncStatus::Pending)
    }
}

#[cfg(test)]
mod tests {
    use chary_kinds::sharing::Names;

    use super::*;

    #[test]
    fn at_the_limit_a_new_name_displaces_none() {
        let name = |name: String| ("crd".to_owned(), name);
        let open: Names = (0..MOST_NAMES).map(|n| name(format!("old-{n}"))).collect();
        let prefixed = Prefixed { open: open.clone(), ..Prefixed::default() };
        let reach = Reach { prefixed: Some(prefixed), ..Reach::default() };
        let objects = [name("new".into())].into_iter().chain(open.clone());
        let objects = objects.map(|(crd, name)| (crd, (String::new(), name))).collect();
        assert_eq!(reach.requests(objects).names, open);
        assert!(matches!(
            copy_name(&reach, "crd", "new"),
            Err(SyncStatus::Failed(Problem::NotGranted, _))
        ));
    }
}
