//! Watches over all consumers' namespaces. One watch for each kind serves all grants, and keeps only a summary of each object.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chary_client::{Events, Resource, WeakMap};
use chary_plan::Failure;
use futures::StreamExt;
use futures::future::{BoxFuture, FutureExt};
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::prefix_in;
use crate::Context;

/// The summaries by name, under each namespace or, for cluster-scoped copies, under each name prefix.
pub(super) type Places<T> = HashMap<String, BTreeMap<String, T>>;

pub(super) enum State<T> {
    Listing,
    Listed(Places<T>),
    Failed(Failure),
}

pub(super) struct Tally<T> {
    pub state: watch::Receiver<State<T>>,
    _task: AbortOnDropHandle<()>,
}

impl<T: PartialEq + Send + Sync + 'static> Tally<T> {
    /// The tally of `resource`, which is started if no grant has it. Grants share it if they give the same `purpose`.
    /// An object without a summary is left out.
    pub fn of<K: kube::Resource + Send + 'static>(
        resource: &Resource,
        purpose: String,
        context: &dyn Context,
        watch: impl FnOnce() -> Events<K>,
        summary: impl Fn(&K) -> Option<T> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let key = [resource.api_version.clone(), resource.kind.clone(), purpose];
        context.shared::<WeakMap<[String; 3], Self>>().get_or_make(key, || {
            let (sender, state) = watch::channel(State::Listing);
            Self {
                state,
                _task: AbortOnDropHandle::new(tokio::spawn(follow(watch(), summary, sender))),
            }
        })
    }

    /// Ends at the next change after this call.
    pub fn change(&self) -> BoxFuture<'static, ()> {
        let mut state = self.state.clone();
        state.mark_unchanged();
        async move { drop(state.changed().await) }.boxed()
    }
}

/// Reconciles the grant once `is_outdated`, which is asked `delay` after any of the `changes`.
pub(super) fn wake_when(
    context: &dyn Context,
    delay: Duration,
    changes: impl Fn() -> Vec<BoxFuture<'static, ()>> + Send + 'static,
    is_outdated: impl Fn() -> bool + Send + 'static,
) -> AbortOnDropHandle<()> {
    let waker = context.base().waker.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let next = changes();
            if is_outdated() {
                waker();
            }
            if next.is_empty() {
                return;
            }
            drop(futures::future::select_all(next).await);
            tokio::time::sleep(delay).await;
        }
    }))
}

async fn follow<K: kube::Resource, T: PartialEq>(
    mut events: Events<K>,
    summary: impl Fn(&K) -> Option<T>,
    state: watch::Sender<State<T>>,
) {
    let mut listed = Places::new();
    let update = |object: &K, summary| {
        state.send_if_modified(|it| {
            if let State::Listed(all) = it { enter(all, object, summary) } else { false }
        });
    };
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => _ = enter(&mut listed, &object, summary(&object)),
            Ok(Event::InitDone) => {
                _ = state.send_replace(State::Listed(std::mem::take(&mut listed)))
            }
            Ok(Event::Apply(object)) => update(&object, summary(&object)),
            Ok(Event::Delete(object)) => update(&object, None),
            Err(failure) => _ = state.send_replace(State::Failed(failure)),
        }
    }
}

/// Enters the summary of `object` in `all` or removes it, and returns whether that changed anything.
fn enter<T: PartialEq>(all: &mut Places<T>, object: &impl ResourceExt, summary: Option<T>) -> bool {
    let name = object.name_any();
    let Some(place) = object.namespace().or_else(|| prefix_in(&name).map(Into::into)) else {
        return false;
    };
    if all.get(&place).and_then(|names| names.get(&name)) == summary.as_ref() {
        return false;
    }
    let names = all.entry(place.clone()).or_default();
    match summary {
        Some(summary) => drop(names.insert(name, summary)),
        None => drop(names.remove(&name)),
    }
    if names.is_empty() {
        all.remove(&place);
    }
    true
}
