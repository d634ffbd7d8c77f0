//! How much of one plan is worked on at once.

use chary_plan::Doc;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Requests in flight for one plan. More only queue up in the server.
pub const CONCURRENCY: usize = 16;
/// Their documents together, as parsed. Each is held several times until its answer has been read.
const BYTES: u32 = 6 << 20;

pub(crate) struct InFlight(Semaphore);

impl InFlight {
    pub fn new() -> Self {
        Self(Semaphore::new(BYTES as usize))
    }

    /// Waits for room for `doc`. One that is larger than all room goes alone.
    pub async fn enter(&self, doc: &Doc) -> Option<SemaphorePermit<'_>> {
        let bytes = u32::try_from(doc.size()).map_or(BYTES, |bytes| bytes.min(BYTES));
        // It is never closed.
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
