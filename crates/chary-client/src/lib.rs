//! Talking to a Kubernetes API server: kubeconfig, login, transport, discovery, verbs and watches.
//!
//! Objects travel as JSON values, so nothing here knows a schema, a plan, or Chary's kinds.

pub mod apply_patch;
mod auth;
mod backoff;
mod client;
mod columns;
mod config;
mod discovery;
mod error;
pub mod list;
mod list_cache;
mod managers;
pub mod memory;
mod place;
mod transport;
mod verbs;
mod watch;
mod weak_map;
pub mod yaml;

pub use backoff::Backoff;
pub use client::{Cluster, Oversight, Reply, Request};
pub use config::{Access, Config, ExecPlugins};
pub use discovery::Resource;
pub use error::{Cause, Error, Missing};
pub use place::LOCAL;
pub use transport::{RequestObserver, Timeout, WaitObserver, WriteGate, tls_trusting, warm_up};
pub use verbs::{Effect, Patch, Propagation, Token};
pub use watch::{
    Collection, Detail, Events, IndexReader, Indexed, Metadata, Reader, SharedIndex, Waker,
    WatchSet, used_metadata,
};
pub use weak_map::WeakMap;
