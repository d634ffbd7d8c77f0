//! How many reconciles run at once, so that a slow cluster, gateway or tenant delays no other.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Stored;

/// For one kind, one way to a target and one cause.
const LIMIT: usize = 64;
/// A namespace's share of that. Its admission webhook may hang.
const NAMESPACE_LIMIT: usize = 16;

/// Why a reconcile is due. Each has its own queue, so that no repair waits behind a restart or a large install.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    New,
    Change,
    /// A restart, an interval or a retry.
    Time,
}

#[derive(Default)]
pub(super) struct ConcurrencyLimiter(Mutex<HashMap<Key, Arc<Semaphore>>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    kind: String,
    via: String,
    cause: Cause,
    share: Share,
}

#[derive(PartialEq, Eq, Hash)]
enum Share {
    Whole,
    Namespace(Option<String>),
}

impl ConcurrencyLimiter {
    /// The permits for `stored`, which last until they are dropped.
    pub(super) fn acquire(
        &self,
        stored: &Stored,
        cause: Cause,
    ) -> impl Future<Output = [Option<OwnedSemaphorePermit>; 2]> + use<> {
        let (kind, via) = (&stored.id.kind, &stored.index_keys.via);
        let key = |share| Key { kind: kind.clone(), via: via.clone(), cause, share };
        let own =
            self.semaphore(key(Share::Namespace(stored.id.namespace.clone())), NAMESPACE_LIMIT);
        let whole = self.semaphore(key(Share::Whole), LIMIT);
        // No semaphore is ever closed.
        async { [own.acquire_owned().await.ok(), whole.acquire_owned().await.ok()] }
    }

    fn semaphore(&self, key: Key, limit: usize) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        // Before the map grows, so that sweeping costs no more than growing.
        if all.len() == all.capacity() {
            all.retain(|_, semaphore| Arc::strong_count(semaphore) > 1);
        }
        all.entry(key).or_insert_with(|| Arc::new(Semaphore::new(limit))).clone()
    }
}
