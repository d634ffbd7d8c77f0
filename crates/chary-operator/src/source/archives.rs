//! The archives that Bundles share, and the turns in which they are read.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chary_client::WeakMap;
use chary_client::memory::{Kept, MemoryBudget, Usage};
use chary_plan::Failure;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// An archive stays in memory this long, for the other Bundles on its source, unless newer ones need the room.
const KEPT_FOR: Duration = Duration::from_secs(600);

type Slot = OnceCell<Arc<Vec<u8>>>;

#[derive(Default)]
pub(super) struct Archives {
    by_key: WeakMap<String, Slot>,
    /// The oldest first.
    kept: Mutex<VecDeque<(Arc<Slot>, Kept)>>,
    /// A namespace reads one archive at a time.
    pub namespaces: WeakMap<String, tokio::sync::Mutex<()>>,
    /// One archive is parsed at a time, since that blocks a thread.
    pub parser: tokio::sync::Mutex<()>,
}

impl Archives {
    /// The archive `key`, which `download` gets unless it is at hand.
    pub async fn get(
        self: &Arc<Self>,
        key: String,
        budget: &Arc<MemoryBudget>,
        download: impl Future<Output = Result<Vec<u8>, Failure>>,
    ) -> Result<Arc<Vec<u8>>, Failure> {
        let slot = self.by_key.get_or_make(key, Slot::new);
        let archive =
            slot.get_or_try_init(|| async { download.await.map(Arc::new) }).await?.clone();
        let mut kept = self.kept.lock();
        while !kept.iter().any(|(it, _)| Arc::ptr_eq(it, &slot)) {
            if let Some(memory) = budget.keep(Usage::Buffer, archive.len()) {
                let (archives, added) = (self.clone(), Arc::downgrade(&slot));
                kept.push_back((slot.clone(), memory));
                tokio::spawn(async move {
                    tokio::time::sleep(KEPT_FOR).await;
                    archives.kept.lock().retain(|(it, _)| Arc::as_ptr(it) != added.as_ptr());
                });
            } else if kept.pop_front().is_none() {
                break;
            }
        }
        Ok(archive)
    }
}
