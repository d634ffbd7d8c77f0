//! How a resource's worker is woken.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chary_cluster::Waker;
use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Bell {
    notify: Notify,
    demanded: AtomicBool,
}

impl Bell {
    /// Asks for a pass.
    pub(super) fn ring(&self) {
        self.demanded.store(true, Ordering::SeqCst);
        self.notify.notify_one();
    }

    /// Asks the worker to see whether there is news. The echo of its own write is none.
    pub(super) fn hint(&self) {
        self.notify.notify_one();
    }

    pub(super) fn hinter(self: &Arc<Self>) -> Waker {
        let bell = self.clone();
        Arc::new(move || bell.hint())
    }

    pub(super) async fn wait(&self) {
        self.notify.notified().await;
    }

    pub(super) fn is_demanded(&self) -> bool {
        self.demanded.load(Ordering::SeqCst)
    }

    /// At the start of a pass, which answers every demand so far.
    pub(super) fn answer(&self) {
        self.demanded.store(false, Ordering::SeqCst);
    }
}
