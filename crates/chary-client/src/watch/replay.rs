//! The recent versions of objects that may be gone by now, from the events that the API server still has in its
//! watch cache. It keeps at least the last 100 of each kind.

use std::time::Duration;

use chary_plan::json::parsed_size;
use chary_plan::{Failure, Reason, Ref};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use super::versions::EventType;
use crate::memory::Temporary;
use crate::transport::lines;
use crate::{Cluster, Error, Request};

/// The oldest event that the server has moves on while a busy cluster is being asked.
const TRIES: usize = 5;
/// The most that the events of one replay may take once they are parsed.
const MAX_PARSED_BYTES: usize = 128 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    type_: EventType,
    object: Value,
}

impl Cluster {
    /// The last versions of the first object at `at` that `is_it`, oldest first. Empty unless its deletion is among them.
    pub async fn last_versions(
        &self,
        at: &Ref,
        is_it: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Value>, Error> {
        let is_its_end = |event: &Event| event.type_ == EventType::Deleted && is_it(&event.object);
        let by_name = ("fieldSelector", format!("metadata.name={}", at.name));
        let events = self.replay(at, by_name, is_its_end).await?;
        let is_complete = events.last().is_some_and(is_its_end);
        Ok(events.into_iter().map(|it| it.object).filter(|it| is_complete && is_it(it)).collect())
    }

    /// The recent versions of the objects with these `labels`, among those of the kind and namespace of `like`.
    pub async fn recent_versions(&self, like: &Ref, labels: &str) -> Result<Vec<Value>, Error> {
        let events = self.replay(like, ("labelSelector", labels.into()), |_| false).await?;
        Ok(events.into_iter().map(|it| it.object).collect())
    }

    /// The events up to the first that `is_last`. Without such an event, this takes a second.
    async fn replay(
        &self,
        like: &Ref,
        (parameter, selector): (&'static str, String),
        is_last: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>, Error> {
        let resource = self.resolve(&like.api_version, &like.kind).await?;
        let watch = Request::get(resource.collection_path(like.namespace.as_deref())?)
            .query(parameter, selector)
            .query("watch", "true")
            .query("timeoutSeconds", "1");
        let mut version = "1".to_owned();
        for _ in 0..TRIES {
            let chunks =
                self.open(&watch.clone().query("resourceVersion", version)).await?.into_body();
            let (mut lines, mut events) =
                (lines(chunks, self.memory().cloned()), Vec::<Event>::new());
            let (mut memory, mut bytes) = (Temporary::default(), 0);
            while !events.last().is_some_and(&is_last)
                && let Some(line) = timeout(PATIENCE, lines.next()).await.map_err(|_| broken())?
            {
                let line = line.map_err(|_| broken())?;
                bytes += parsed_size(&String::from_utf8_lossy(&line));
                if bytes > MAX_PARSED_BYTES {
                    break;
                }
                memory.resize(bytes).await;
                events.extend(serde_json::from_slice::<Event>(&line).ok());
            }
            let Some(refusal) = events.pop_if(|it| it.type_ == EventType::Error) else {
                return Ok(events);
            };
            let Some(oldest) = oldest_version(&refusal.object) else { break };
            version = oldest.into();
        }
        Ok(Vec::new())
    }
}

/// The server refuses a watch from too far back with `too old resource version: 1 (4711)`, and serves one from 4711.
fn oldest_version(status: &Value) -> Option<&str> {
    status["message"].as_str()?.rsplit_once('(')?.1.strip_suffix(')')
}

fn broken() -> Failure {
    Failure::new(Reason::Unreachable, "the connection to the API server failed")
}
