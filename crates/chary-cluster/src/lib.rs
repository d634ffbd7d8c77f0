//! Kubernetes as a target: identity, discovery, dry run, apply, shared watches and reading manifests.
//!
//! Objects travel as JSON values, so nothing here knows a schema, or Chary's kinds.

mod apply_patch;
mod auth;
mod backoff;
mod budget;
mod client;
mod config;
mod discovery;
mod error;
mod list;
mod list_cache;
pub mod manifest;
mod place;
mod read_only;
mod rollout;
mod scopes;
mod target;
mod transport;
mod verbs;
mod watch;

pub use backoff::Backoff;
pub use budget::{MemoryBudget, Reservation};
pub use client::{Cluster, Reply, Request};
pub use config::{Access, Config, ExecPlugins};
pub use discovery::Resource;
pub use error::{Cause, Error, Missing};
pub use list_cache::ListCache;
pub use read_only::ReadOnlyCluster;
pub use scopes::{Scopes, defined_by};
pub use target::{
    Applier, Dependents, DryRuns, Installation, KUBECTL, KubeTarget, Prerequisites, field_manager,
};
pub use transport::{RequestObserver, Timeout, WaitObserver, WriteGate, tls_trusting, warm_up};
pub use verbs::{Effect, Patch, Propagation, Token};
pub use watch::{
    Collection, Detail, Events, IndexReader, Indexed, Metadata, Reader, SharedIndex, Waker,
    WatchSet,
};
