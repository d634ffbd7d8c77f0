//! How a resource's worker is woken.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chary_client::Waker;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Trigger {
    notify: Notify,
    requested: AtomicBool,
}

impl Trigger {
    /// Asks for a reconcile.
    pub fn request(&self) {
        self.requested.store(true, Ordering::SeqCst);
        self.notify.notify_one();
    }

    /// Asks the worker to see whether there is news. The echo of its own write is none.
    pub(super) fn hint(&self) {
        self.notify.notify_one();
    }

    pub fn hinter(self: &Arc<Self>) -> Waker {
        let trigger = self.clone();
        Arc::new(move || trigger.hint())
    }

    pub(super) async fn wait(&self) {
        self.notify.notified().await;
    }

    pub(super) fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst)
    }

    /// At the start of a reconcile, which answers every request so far.
    pub(super) fn clear(&self) {
        self.requested.store(false, Ordering::SeqCst);
    }
}
