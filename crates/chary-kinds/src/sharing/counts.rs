//! How many copies each consumer has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chary_api::sharing::CopyCounts;
use chary_client::Resource;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::is_copy_metadata;
use super::tally::{State, Tally, wake_when};
use crate::Context;

/// How long changed counts are gathered before the APIGrant is reconciled to report them.
const REPORT_DELAY: Duration = Duration::from_secs(1);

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
    let tally = |it| {
        Tally::of(
            it,
            String::new(),
            context,
            || context.cluster().watch_metadata(it),
            |copy| is_copy_metadata(copy).then_some(()),
        )
    };
    let tallies: Arc<[_]> = kinds.iter().map(|(crd, it)| (crd.clone(), tally(it))).collect();
    let count = sum(&tallies, &places);
    let (reported, watched) = (count.clone(), tallies.clone());
    let changes = move || watched.iter().map(|(_, it)| it.change()).collect();
    let watcher =
        wake_when(context, REPORT_DELAY, changes, move || sum(&tallies, &places) != reported);
    *context.keep(CountWatcher::default).0.lock() = Some(watcher);
    count
}

fn sum(tallies: &[(String, Arc<Tally<()>>)], places: &[String]) -> Count {
    let mut counts = CopyCounts::default();
    for (crd, tally) in tallies {
        let found: usize = match &*tally.state.borrow() {
            State::Listing => return Count::NotYet,
            State::Failed(_) => return Count::Unknown,
            State::Listed(all) => {
                places.iter().filter_map(|it| all.get(it)).map(BTreeMap::len).sum()
            }
        };
        let found = i64::try_from(found).unwrap_or(i64::MAX);
        counts.total += found;
        counts.crds.extend((found > 0).then(|| (crd.clone(), found)));
    }
    Count::Known(counts)
}
