//! Which informer watches an object for an identity: that of its name, of its namespace, or of all namespaces.
//!
//! A namespace's is the usual one. An identity that is at work in many namespaces gets one for all, if it has the right.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use chary_plan::{Reason, Ref};
use parking_lot::Mutex;

use super::informer::{Interest, MetadataInformer, Waker};
use crate::list_cache::{self, Keys};
use crate::{Cluster, Error, WeakMap};

/// With this many namespaces' informers for one identity and kind, one for all namespaces is tried. If the identity
/// lacks the right, it is tried again whenever that count has doubled.
const MANY_NAMESPACES: usize = 8;
const EXPECTED_WITHIN: Duration = Duration::from_secs(600);

/// What one informer watches, and the user that it impersonates.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    user: Option<Arc<str>>,
    /// The watched collection. It also has an object's name if RBAC allows a watch of that one object only.
    objects: Ref,
}

#[derive(Default)]
pub(crate) struct Informers {
    running: WeakMap<Scope, MetadataInformer>,
    /// For each scope of all namespaces: how many informers were started for single namespaces of it.
    started: WeakMap<Scope, AtomicUsize>,
    /// The objects that are about to be read, by their collection.
    expected: Mutex<HashMap<Ref, Keys>>,
}

impl Informers {
    fn running(&self, scope: &Scope) -> Option<Arc<MetadataInformer>> {
        self.running.get(scope).filter(|it| !it.has_ended())
    }

    fn running_or_new(
        &self,
        scope: &Scope,
        new: impl FnOnce() -> MetadataInformer,
    ) -> Arc<MetadataInformer> {
        self.running.usable_or_make(scope.clone(), |it| !it.has_ended(), new)
    }

    /// Takes the announced reads that an informer of `objects` covers.
    pub(super) fn take_expected(&self, objects: &Ref) -> Keys {
        let mut expected = self.expected.lock();
        if objects.namespace.is_some() || !objects.name.is_empty() {
            return expected.remove(objects).unwrap_or_default();
        }
        // Other identities may read in those namespaces too, so their announcements stay.
        let of_kind = expected
            .iter()
            .filter(|(it, _)| (&it.api_version, &it.kind) == (&objects.api_version, &objects.kind));
        let keys = of_kind.flat_map(|(_, keys)| keys).cloned().collect();
        expected.remove(objects);
        keys
    }
}

impl Cluster {
    /// Announces which objects are about to be read through a [`WatchSet`](super::WatchSet), replacing any earlier
    /// announcement. If they are many of a collection, its informer lists the collection first, and watches from that
    /// list. The announcement ends after a while.
    pub fn expect_reads(&self, objects: impl IntoIterator<Item = Ref>) {
        *self.shared.informers.expected.lock() = list_cache::by_collection(objects);
        let shared = Arc::downgrade(&self.shared);
        tokio::spawn(async move {
            tokio::time::sleep(EXPECTED_WITHIN).await;
            shared.upgrade().inspect(|it| *it.informers.expected.lock() = HashMap::new());
        });
    }

    /// From now on, events for `at` call `waker`. `None` if this identity cannot watch it.
    pub(super) async fn subscribe(
        &self,
        at: &Ref,
        waker: &Waker,
    ) -> Result<Option<Interest>, Error> {
        let [by_name, ..] = self.scopes_of(at);
        let mut informer = None;
        if self.shared.informers.running(&by_name).is_none() {
            informer = self.informer_of_collection(at).await?;
        }
        if informer.is_none() {
            informer = self.informer(by_name, None).await?;
        }
        Ok(informer.map(|it| it.interest(&list_cache::key_of(at), waker)))
    }

    /// Subscribes to the objects with these `keys` in one collection, if this identity may watch the whole collection.
    pub(super) async fn subscribe_to_all(
        &self,
        collection: &Ref,
        keys: &Keys,
        waker: &Waker,
    ) -> Option<Vec<Interest>> {
        let informer = self.informer_of_collection(collection).await.ok()??;
        Some(keys.iter().map(|key| informer.interest(key, waker)).collect())
    }

    /// Subscribes to `at` in each running informer that covers it. No informer is started.
    pub(super) fn running_interests(&self, at: &Ref, waker: &Waker) -> Vec<Interest> {
        let (running, key) = (
            self.scopes_of(at).map(|scope| self.shared.informers.running(&scope)),
            list_cache::key_of(at),
        );
        running.iter().flatten().map(|informer| informer.interest(&key, waker)).collect()
    }

    /// The scopes that cover `at`: the object alone, its namespace, and all namespaces.
    fn scopes_of(&self, at: &Ref) -> [Scope; 3] {
        let collection = Ref { name: String::new(), ..at.clone() };
        [at.clone(), collection.clone(), Ref { namespace: None, ..collection }]
            .map(|objects| Scope { user: self.user.clone(), objects })
    }

    async fn informer_of_collection(
        &self,
        at: &Ref,
    ) -> Result<Option<Arc<MetadataInformer>>, Error> {
        let (informers, [_, namespace, all]) = (&self.shared.informers, self.scopes_of(at));
        if namespace == all || informers.running(&namespace).is_some() {
            return self.informer(namespace, None).await;
        }
        let started = informers.started.get_or_make(all.clone(), AtomicUsize::default);
        let is_due = || {
            let count = started.fetch_add(1, Ordering::Relaxed) + 1;
            count >= MANY_NAMESPACES && count.is_power_of_two()
        };
        if (informers.running(&all).is_some() || is_due())
            && let informer @ Some(_) = self.informer(all, Some(started.clone())).await?
        {
            // If this informer ends, the next reader starts its successor at once.
            started.store(MANY_NAMESPACES - 1, Ordering::Relaxed);
            return Ok(informer);
        }
        self.informer(namespace, Some(started)).await
    }

    /// The running informer for `scope`, or a new one, which keeps the count `started` alive. `None` if this identity
    /// cannot watch `scope`, for lack of a right or because the server does not support it.
    async fn informer(
        &self,
        scope: Scope,
        started: Option<Arc<AtomicUsize>>,
    ) -> Result<Option<Arc<MetadataInformer>>, Error> {
        let informer = self
            .shared
            .informers
            .running_or_new(&scope, || MetadataInformer::new(&scope.objects, started));
        match informer.run(self, scope.objects).await {
            Ok(()) => Ok(Some(informer)),
            Err(error) if error.code.is_none() || error.failure.reason == Reason::Unreachable => {
                Err(error)
            }
            Err(_) => Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_informer_is_shared_until_it_ends() {
        let (informers, scope) =
            (Informers::default(), Scope { user: None, objects: Ref::default() });
        let get = || informers.running_or_new(&scope, MetadataInformer::default);
        let first = get();
        assert!(Arc::ptr_eq(&first, &get()));
        assert!(
            informers.running(&Scope { user: Some("other".into()), ..scope.clone() }).is_none()
        );
        first.end();
        assert!(!Arc::ptr_eq(&first, &get()));
    }
}
