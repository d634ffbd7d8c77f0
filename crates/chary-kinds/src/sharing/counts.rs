//! How many copies each consumer has. One watch for each kind serves all grants.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chary_api::sharing::CopyCounts;
use chary_client::{Events, Metadata, Resource, WeakMap};
use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{is_copy_metadata, prefix_in};
use crate::Context;

/// How long changed counts are gathered before the APIGrant is reconciled to report them.
const REPORT_DELAY: Duration = Duration::from_secs(1);

/// The names of consumers' copies, by their namespace or, for cluster-scoped copies, by their name prefix.
type Copies = HashMap<String, BTreeSet<String>>;

enum State {
    Listing,
    Listed(Copies),
    Failed,
}

/// The watch that keeps the names of all consumers' copies of one kind. All APIGrants share it.
struct Tally {
    state: watch::Receiver<State>,
    _task: AbortOnDropHandle<()>,
}

/// The task that triggers a reconcile of one APIGrant when its number of copies changes.
#[derive(Default)]
struct CountWatcher(Mutex<Option<AbortOnDropHandle<()>>>);

/// The number of one APIGrant's copies of each kind, if it is known.
#[derive(Clone, PartialEq)]
pub(super) enum Count {
    /// A watch of the copies has not finished its first list.
    NotYet,
    Known(CopyCounts),
    /// A watch of the copies has failed.
    Unknown,
}

/// Counts the objects that one consumer has copied to this cluster. `kinds` is keyed by CRD name, and `places` has the
/// consumer's namespaces here and its prefix for cluster-scoped names.
pub(super) fn count(
    kinds: &BTreeMap<String, Resource>,
    places: Vec<String>,
    context: &dyn Context,
) -> Count {
    let tallies: Vec<_> = kinds.iter().map(|(crd, it)| (crd.clone(), tally(it, context))).collect();
    let mut changes: Vec<_> = tallies.iter().map(|(_, it)| it.state.clone()).collect();
    changes.iter_mut().for_each(watch::Receiver::mark_unchanged);
    let count = sum(&tallies, &places);
    let (reported, waker) = (count.clone(), context.base().waker.clone());
    let watcher = async move {
        while !changes.is_empty() {
            let next = changes.iter_mut().map(|it| Box::pin(it.changed()));
            drop(futures::future::select_all(next).await);
            tokio::time::sleep(REPORT_DELAY).await;
            if sum(&tallies, &places) != reported {
                waker();
            }
        }
    };
    *context.keep(CountWatcher::default).0.lock() =
        Some(AbortOnDropHandle::new(tokio::spawn(watcher)));
    count
}

fn sum(tallies: &[(String, Arc<Tally>)], places: &[String]) -> Count {
    let mut counts = CopyCounts::default();
    for (crd, tally) in tallies {
        let found: usize = match &*tally.state.borrow() {
            State::Listing => return Count::NotYet,
            State::Failed => return Count::Unknown,
            State::Listed(all) => {
                places.iter().filter_map(|it| all.get(it)).map(BTreeSet::len).sum()
            }
        };
        let found = i64::try_from(found).unwrap_or(i64::MAX);
        counts.total += found;
        counts.crds.extend((found > 0).then(|| (crd.clone(), found)));
    }
    Count::Known(counts)
}

fn tally(resource: &Resource, context: &dyn Context) -> Arc<Tally> {
    let key = (resource.api_version.clone(), resource.kind.clone());
    context.shared::<WeakMap<(String, String), Tally>>().get_or_make(key, || {
        let (sender, state) = watch::channel(State::Listing);
        let task = tokio::spawn(follow(context.cluster().watch_metadata(resource), sender));
        Tally { state, _task: AbortOnDropHandle::new(task) }
    })
}

async fn follow(mut events: Events<Metadata>, state: watch::Sender<State>) {
    let mut listed = Copies::new();
    let update = |object: &Metadata, is_there: bool| {
        state.send_if_modified(|it| {
            if let State::Listed(all) = it { enter(all, object, is_there) } else { false }
        });
    };
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => _ = enter(&mut listed, &object, true),
            Ok(Event::InitDone) => {
                _ = state.send_replace(State::Listed(std::mem::take(&mut listed)))
            }
            Ok(Event::Apply(object)) => update(&object, true),
            Ok(Event::Delete(object)) => update(&object, false),
            Err(_) => _ = state.send_replace(State::Failed),
        }
    }
}

/// Adds a copy to `all` or removes it, and returns whether that changed anything.
fn enter(all: &mut Copies, object: &Metadata, is_there: bool) -> bool {
    let name = object.name_any();
    let Some(place) = object.namespace().or_else(|| prefix_in(&name).map(Into::into)) else {
        return false;
    };
    if is_there && is_copy_metadata(object) {
        return all.entry(place).or_default().insert(name);
    }
    let was_there = all.get_mut(&place).is_some_and(|names| names.remove(&name));
    if all.get(&place).is_some_and(BTreeSet::is_empty) {
        all.remove(&place);
    }
    was_there
}
