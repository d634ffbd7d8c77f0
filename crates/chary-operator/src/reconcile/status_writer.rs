//! The one place that writes a Chary resource: its finalizer, its status, and a default in its spec.
//!
//! Every write names the resourceVersion that it builds on, so a lagging store can never undo a newer status.
//! The answers stay text, which the reconcile has reserved memory for when it began.

use std::sync::Arc;

use chary_api::FINALIZER;
use chary_client::memory::exempt;
use chary_client::{Error, Patch, Reply};
use chary_kinds::{ORPHAN_FINALIZER, Raw, Stored, WholeStatus};
use chary_plan::Failure;
use serde_json::{Value, json};

use crate::runtime::{Runtime, Source};

const MANAGER: &str = "chary";
const CONFLICT_RETRIES: usize = 5;

/// Why a reconcile ends before its status is written.
#[derive(Debug)]
pub(super) enum Interrupt {
    /// The resource has changed, and the next reconcile is already due.
    Superseded,
    /// Another resource must reconcile first, before a claim or a prune can be decided.
    Undecided,
    /// Other work needed the memory.
    Yielded,
    Failed(Failure),
}

/// Holds a resource's next status during a reconcile, and writes it if it has changed.
pub(super) struct StatusWriter {
    pub(super) runtime: Arc<Runtime>,
    /// The resource as this reconcile found it.
    found: Arc<Stored>,
    /// The resource as the API server last returned it.
    latest: Arc<Stored>,
    /// The status that the API server has.
    saved: WholeStatus,
    /// The status as it should be. [`save`](Self::save) writes it.
    pub(super) status: WholeStatus,
}

impl StatusWriter {
    pub(super) fn new(runtime: Arc<Runtime>, found: Arc<Stored>) -> Self {
        let saved = found.status();
        Self { runtime, latest: found.clone(), found, status: saved.clone(), saved }
    }

    /// The last resourceVersion that needs no further reconcile. That of our own last write counts, unless somebody edited
    /// the resource meanwhile.
    pub(super) fn handled_version(&self) -> u64 {
        let has_moved = self.latest.version != self.found.version;
        if has_moved && self.is_current() && self.latest.status() == self.saved {
            self.latest.version
        } else {
            self.found.version
        }
    }

    /// Whether the resource's spec and annotations, as last seen, are still those that the reconcile began with.
    fn is_current(&self) -> bool {
        self.latest.asks_the_same(&self.found)
    }

    /// As [`is_current`](Self::is_current), and by the store too. No target may be written for a spec that has been replaced.
    pub(super) fn is_still_asked(&self) -> bool {
        let latest = self.runtime.store.get(&self.found.id);
        self.is_current() && latest.is_some_and(|latest| latest.asks_the_same(&self.found))
    }

    pub(super) async fn add_finalizer(&mut self) -> Result<(), Interrupt> {
        let finalizers = [&self.latest.finalizers[..], &[FINALIZER.into()]].concat();
        self.patch(json!({"finalizers": finalizers}), json!({})).await
    }

    pub(super) async fn remove_finalizer(&mut self) -> Result<(), Interrupt> {
        // Chary removes Kubernetes' finalizer `orphan` too, because the garbage collector was refused that until now,
        // and its next try may be minutes away. If there are outputs to orphan, the finalizer is left to the garbage
        // collector.
        let is_done = |it: &str| {
            it == FINALIZER || (it == ORPHAN_FINALIZER && self.status.common.outputs.is_empty())
        };
        let finalizers: Vec<_> = self.latest.finalizers.iter().filter(|it| !is_done(it)).collect();
        self.patch(json!({"finalizers": finalizers}), json!({})).await
    }

    pub(super) async fn patch_spec(&mut self, spec: Value) -> Result<(), Interrupt> {
        self.patch(json!({}), spec).await
    }

    async fn patch(&mut self, mut metadata: Value, spec: Value) -> Result<(), Interrupt> {
        metadata["resourceVersion"] = self.latest.version.to_string().into();
        let patch = json!({"metadata": metadata, "spec": spec});
        let (at, secrets) = (self.found.id.to_ref(), self.found.secrets());
        let reply =
            exempt(self.runtime.cluster.merge_patch(Patch::of(&at, &secrets, &patch), MANAGER))
                .await;
        self.accept(reply).await?.then_some(()).ok_or(Interrupt::Superseded)
    }

    pub(super) fn has_changes(&self) -> bool {
        self.status != self.saved
    }

    /// Writes the status, if it has changed.
    pub(super) async fn save(&mut self) -> Result<(), Interrupt> {
        for _ in 0..CONFLICT_RETRIES {
            if !self.has_changes() {
                return Ok(());
            }
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": self.latest.version.to_string()},
                {"op": "add", "path": "/status", "value": self.status},
            ]);
            let (at, secrets) = (self.found.id.to_ref(), self.found.secrets());
            let reply = exempt(
                self.runtime.cluster.patch_status(Patch::of(&at, &secrets, &patch), MANAGER),
            )
            .await;
            if self.accept(reply).await? {
                self.saved = self.latest.status();
                self.status = self.saved.clone();
                return Ok(());
            }
            // After an edit of the spec, the write is repeated, so that what this reconcile did is not lost. If the
            // stored status is one that we have not seen, that status stays.
            if self.latest.uid != self.found.uid || self.latest.status() != self.saved {
                break;
            }
        }
        Err(Interrupt::Superseded)
    }

    /// Takes in the answer to a write. False if it was refused as stale; the resource is then read anew.
    async fn accept(&mut self, reply: Result<Reply<Raw>, Error>) -> Result<bool, Interrupt> {
        let (object, landed) = match reply {
            Ok(reply) => (Some(reply.body), true),
            Err(error) if error.is_stale() => {
                let object = exempt(self.runtime.cluster.get_as(&self.found.id.to_ref())).await;
                (object.map_err(|error| Interrupt::Failed(error.into()))?, false)
            }
            Err(error) if error.code == Some(404) => (None, false),
            // An outline lacks the secrets that a refusal may quote, so they could not be removed from it.
            Err(Error { code: Some(code), failure, .. }) if self.found.is_outline() => {
                return Err(Interrupt::Failed(Failure::new(
                    failure.reason,
                    format!("the API server answered {code}"),
                )));
            }
            Err(error) => return Err(Interrupt::Failed(error.into())),
        };
        let raw = object.ok_or(Interrupt::Superseded)?;
        self.latest = self.runtime.ingest(&self.found.id.kind, raw, Source::Reply);
        Ok(landed)
    }
}
