//! The archives that Bundles share, and the turns that bound the memory of reading them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chary_client::WeakMap;
use chary_plan::Failure;
use chary_source::download::MAX_ARCHIVE_BYTES;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

/// An archive stays in memory this long, for the other Bundles on its source, unless newer ones need the room.
const KEPT_FOR: Duration = Duration::from_secs(600);
const DOWNLOADS_AT_ONCE: usize = 3;

type Slot = OnceCell<Arc<Vec<u8>>>;

pub(super) struct Archives {
    by_key: WeakMap<String, Slot>,
    /// The oldest first. Together they are no larger than one archive may be.
    kept: Mutex<VecDeque<Arc<Slot>>>,
    /// A namespace reads one archive at a time, so that its slow servers cannot take every download.
    pub namespaces: WeakMap<String, tokio::sync::Mutex<()>>,
    pub downloads: Semaphore,
    /// Held from parsing an archive until its revision is stored.
    pub parser: tokio::sync::Mutex<()>,
}

impl Default for Archives {
    fn default() -> Self {
        Self {
            by_key: WeakMap::default(),
            kept: Mutex::default(),
            namespaces: WeakMap::default(),
            downloads: Semaphore::new(DOWNLOADS_AT_ONCE),
            parser: Default::default(),
        }
    }
}

impl Archives {
    /// The archive `key`, which `download` gets unless it is at hand.
    pub async fn get(
        self: &Arc<Self>,
        key: String,
        download: impl Future<Output = Result<Vec<u8>, Failure>>,
    ) -> Result<Arc<Vec<u8>>, Failure> {
        let slot = self.by_key.get_or_make(key, Slot::new);
        let archive =
            slot.get_or_try_init(|| async { download.await.map(Arc::new) }).await?.clone();
        let mut kept = self.kept.lock();
        if !kept.iter().any(|it| Arc::ptr_eq(it, &slot)) {
            let (archives, added) = (self.clone(), Arc::downgrade(&slot));
            kept.push_back(slot);
            while kept.iter().filter_map(|it| it.get()).map(|it| it.len()).sum::<usize>()
                > MAX_ARCHIVE_BYTES
            {
                kept.pop_front();
            }
            tokio::spawn(async move {
                tokio::time::sleep(KEPT_FOR).await;
                archives.kept.lock().retain(|it| Arc::as_ptr(it) != added.as_ptr());
            });
        }
        Ok(archive)
    }
}
