//! Reading one resource again whenever it changes.

use std::sync::Arc;
use std::time::Duration;

use chary_client::{Error, Reader, WatchSet};
use chary_cluster::ReadOnlyCluster;
use chary_plan::Ref;
use serde_json::Value;
use tokio::sync::Notify;

/// Where the identity may not watch, or a read has failed.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Follower {
    reader: Reader,
    event: Arc<Notify>,
    next: Next,
}

enum Next {
    Now,
    Event,
    Poll,
}

impl Default for Follower {
    fn default() -> Self {
        let event = Arc::new(Notify::new());
        let waker = event.clone();
        Self {
            reader: Reader::watching(WatchSet::new(Arc::new(move || waker.notify_one())).into()),
            event,
            next: Next::Now,
        }
    }
}

impl Follower {
    /// Returns when a read may find something new.
    pub async fn news(&self) {
        match self.next {
            Next::Now => {}
            Next::Event => self.event.notified().await,
            Next::Poll => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }

    pub async fn read(
        &mut self,
        cluster: &ReadOnlyCluster,
        at: &Ref,
    ) -> Result<Option<Value>, Error> {
        let read = cluster.get(&self.reader, at).await;
        self.next = if read.is_ok() && self.reader.watches().is_watching() {
            Next::Event
        } else {
            Next::Poll
        };
        read
    }
}
