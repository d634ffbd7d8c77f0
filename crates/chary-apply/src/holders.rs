//! Looking up who has each role that a plan widens.

use std::collections::BTreeSet;

use chary_plan::{Bindings, Change, ChangeSet, Desired, Holders, Target};
use futures::{FutureExt, StreamExt, stream};

use crate::CONCURRENCY;

/// Adds to the plan of each role that gains rights who has it. `desired` is what `set` was planned for.
pub async fn name_holders(set: &mut ChangeSet, desired: &[Desired], target: &dyn Target) {
    let scopes: BTreeSet<_> =
        set.changes.iter().flat_map(|it| Holders::scopes(it.plan())).collect();
    if scopes.is_empty() {
        return;
    }
    let lists: Vec<_> = scopes
        .iter()
        .map(|scope| target.bindings(scope).map(|listed| (scope.clone(), listed)))
        .collect();
    let stored: Vec<_> = stream::iter(lists).buffered(CONCURRENCY).collect().await;
    let bindings = Bindings::new(stored, desired, set.changes.iter().map(Change::plan));
    set.changes.iter_mut().for_each(|it| it.name_holders(&bindings));
}
