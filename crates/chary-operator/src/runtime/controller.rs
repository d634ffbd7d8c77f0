//! What the runtime asks of whoever reconciles a kind.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_kinds::{Registration, Stored};
use chary_plan::Fingerprinter;

use super::{Ending, Runtime, Trigger};

/// Makes the reconciler of one resource, which lives for as long as that resource exists.
pub(crate) type NewReconciler = fn(Arc<Registration>) -> Box<dyn Reconcile>;

#[async_trait]
pub(crate) trait Reconcile: Send + Sync {
    /// Whether something that the last reconcile read has changed since.
    fn has_news(&self) -> bool;

    async fn reconcile(&mut self, request: Request) -> Reconciled;
}

pub(crate) struct Request {
    pub runtime: Arc<Runtime>,
    pub stored: Arc<Stored>,
    pub key: Fingerprinter,
    pub trigger: Arc<Trigger>,
}

pub(crate) struct Reconciled {
    pub ending: Ending,
    /// The metric's label.
    pub result: &'static str,
    pub wrote: bool,
    /// Reconcile again after this long at the latest.
    pub requeue_after: Duration,
    /// The last resourceVersion that needs no further reconcile.
    pub handled_version: u64,
}
