//! A watch of names and resourceVersions, from a known version on.
//!
//! Under rights by name there is one for each target, so there are thousands. kube's watcher must begin with
//! a list, and with its client takes 40 kB; this takes a fraction.

use std::time::Duration;

use bytes::Bytes;
use chary_plan::{Failure, Reason};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};

use super::failures::Failures;
use crate::transport::{Chunks, lines};
use crate::{Cluster, Error, Request};

/// The server ends each watch request after this long, and the next request resumes from the last resourceVersion.
const LIFETIME: Duration = Duration::from_secs(290);
/// A connection that is silent for longer than [`LIFETIME`] is dead.
const SILENCE: Duration = Duration::from_secs(295);

/// A watch that parses only the names and resourceVersions of changed objects.
pub(super) struct VersionWatch {
    pub cluster: Cluster,
    collection: Request,
    version: String,
    lines: Chunks,
    failures: Failures,
}

#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub type_: EventType,
    pub object: Object,
    #[serde(skip)]
    line: Bytes,
}

impl Event {
    /// All that the server has sent of the object.
    pub(super) fn text(&self) -> Option<Box<RawValue>> {
        #[derive(Deserialize)]
        struct Whole {
            object: Box<RawValue>,
        }
        serde_json::from_slice::<Whole>(&self.line).ok().map(|it| it.object)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// The object in a watch event. In an error event, it is a Status.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Object {
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub namespace: Option<String>,
    pub name: String,
    pub resource_version: String,
}

impl VersionWatch {
    /// Fails unless the server accepts the watch.
    pub(super) async fn open(
        cluster: &Cluster,
        collection: Request,
        version: String,
    ) -> Result<Self, Error> {
        let lines = open(cluster, &collection, &version).await?;
        Ok(Self {
            cluster: cluster.clone(),
            collection,
            version,
            lines,
            failures: Failures::default(),
        })
    }

    /// The next change to an object. `None` once a change may have been missed.
    pub(super) async fn next(&mut self) -> Option<Event> {
        loop {
            match timeout(SILENCE, self.lines.next()).await {
                Ok(Some(Ok(line))) if let Ok(event) = serde_json::from_slice::<Event>(&line) => {
                    self.version.clone_from(&event.object.metadata.resource_version);
                    match event.type_ {
                        EventType::Bookmark => {}
                        // An error event most often means that the resourceVersion has expired.
                        EventType::Error => return None,
                        _ => return Some(Event { line, ..event }),
                    }
                }
                // The future is boxed, or each idle watch would take as much memory as a running request.
                _ => self.lines = Box::pin(self.reopen()).await?,
            }
        }
    }

    /// Resumes the watch after the server has ended it. That is routine, but counts as a failure, so that a watch which
    /// ends again and again is given up.
    async fn reopen(&mut self) -> Option<Chunks> {
        let (mut failure, mut opening) =
            (Failure::new(Reason::Unreachable, "the watch has ended"), None);
        while self.failures.may_go_on(&failure, opening) {
            if opening.is_some() {
                self.failures.pause().await;
            }
            opening = Some(Instant::now());
            match open(&self.cluster, &self.collection, &self.version).await {
                Ok(lines) => return Some(lines),
                Err(error) => failure = error.failure,
            }
        }
        None
    }
}

async fn open(cluster: &Cluster, collection: &Request, version: &str) -> Result<Chunks, Error> {
    let request = (collection.clone().query("watch", "true"))
        .query("resourceVersion", version)
        .query("allowWatchBookmarks", "true")
        .query("timeoutSeconds", LIFETIME.as_secs().to_string());
    let chunks = cluster.open(&request).await?.into_body();
    Ok(lines(chunks, cluster.memory().cloned()))
}
