//! How many reconciles run at once, so that a slow cluster, gateway or tenant delays no other.

use std::sync::Arc;

use chary_client::WeakMap;
use chary_kinds::Stored;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For one kind, one connection and one cause.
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
pub(super) struct ConcurrencyLimiter(WeakMap<Key, Semaphore>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    kind: String,
    connection_key: String,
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
        let (kind, connection_key) = (&stored.id.kind, &stored.index_keys.connection_key);
        let key = |share| Key {
            kind: kind.clone(),
            connection_key: connection_key.clone(),
            cause,
            share,
        };
        let own =
            self.semaphore(key(Share::Namespace(stored.id.namespace.clone())), NAMESPACE_LIMIT);
        let whole = self.semaphore(key(Share::Whole), LIMIT);
        // No semaphore is ever closed.
        async { [own.acquire_owned().await.ok(), whole.acquire_owned().await.ok()] }
    }

    fn semaphore(&self, key: Key, limit: usize) -> Arc<Semaphore> {
        self.0.get_or_make(key, || Semaphore::new(limit))
    }
}
