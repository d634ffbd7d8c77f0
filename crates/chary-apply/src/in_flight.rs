//! How much of one plan is worked on at once.

use chary_plan::Doc;
use tokio::sync::{Semaphore, SemaphorePermit};

/// The most requests that one plan has in flight. More would only queue up in the server.
pub const CONCURRENCY: usize = 16;
/// The most bytes that the documents of those requests take together, as parsed. Each is held several times until its
/// answer has been read.
const BYTES: u32 = 6 << 20;

/// Limits the total size of the documents that are being sent at once.
pub(crate) struct InFlight(Semaphore);

impl InFlight {
    pub fn new() -> Self {
        Self(Semaphore::new(BYTES as usize))
    }

    /// Waits until there is room for `doc`. A document that is larger than the whole limit waits until it is alone.
    pub async fn enter(&self, doc: &Doc) -> Option<SemaphorePermit<'_>> {
        let bytes = u32::try_from(doc.size()).map_or(BYTES, |bytes| bytes.min(BYTES));
        // Acquiring fails only on a closed semaphore, and this one is never closed.
        self.0.acquire_many(bytes).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn large_documents_take_turns() {
        let (in_flight, of) =
            (InFlight::new(), |bytes: u32| Doc::new("x".repeat(bytes as usize).into()));
        let first = in_flight.enter(&of(BYTES / 2)).now_or_never();
        assert!(first.is_some() && in_flight.enter(&of(100)).now_or_never().is_some());
        assert!(in_flight.enter(&of(2 * BYTES)).now_or_never().is_none());
        drop(first);
        assert!(in_flight.enter(&of(2 * BYTES)).now_or_never().is_some());
    }
}
