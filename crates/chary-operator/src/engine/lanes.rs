//! How many passes run at once, so that a slow cluster, gateway or tenant delays no other.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Stored;

/// For one kind and one way to a target.
const WIDTH: usize = 64;
/// A namespace's share of that. Its admission webhook may hang.
const NAMESPACE_WIDTH: usize = 16;

#[derive(Default)]
pub(super) struct Lanes(Mutex<HashMap<Lane, Arc<Semaphore>>>);

#[derive(PartialEq, Eq, Hash)]
struct Lane {
    kind: String,
    via: String,
    share: Share,
}

#[derive(PartialEq, Eq, Hash)]
enum Share {
    Whole,
    Namespace(Option<String>),
}

impl Lanes {
    /// The turn of `stored`, which lasts until the result is dropped.
    pub(super) fn turn(
        &self,
        stored: &Stored,
    ) -> impl Future<Output = [Option<OwnedSemaphorePermit>; 2]> + use<> {
        let own = self.lane(stored, Share::Namespace(stored.id.namespace.clone()), NAMESPACE_WIDTH);
        let whole = self.lane(stored, Share::Whole, WIDTH);
        // No lane is ever closed.
        async { [own.acquire_owned().await.ok(), whole.acquire_owned().await.ok()] }
    }

    fn lane(&self, stored: &Stored, share: Share, width: usize) -> Arc<Semaphore> {
        let lane = Lane { kind: stored.id.kind.clone(), via: stored.outline.via.clone(), share };
        let mut lanes = self.0.lock();
        if !lanes.contains_key(&lane) {
            lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
        }
        lanes.entry(lane).or_insert_with(|| Arc::new(Semaphore::new(width))).clone()
    }
}
