//! Kubernetes as a target: identity, discovery, dry run, apply, shared watches and reading manifests.
//!
//! Objects travel as JSON values, so nothing here knows a schema, or Chary's kinds.

mod client;
mod config;
mod discovery;
mod error;
pub mod manifest;
pub mod preview;
mod target;
mod transport;
mod verbs;
mod watch;

pub use client::{Cluster, Reply, Request, RequestObserver};
pub use config::{Access, ExecPlugins};
pub use discovery::Resource;
pub use error::{Cause, Error, Missing};
pub use target::{KubeTarget, field_manager};
pub use transport::warm_up;
pub use verbs::{Effect, Propagation};
pub use watch::{Lookout, Waker};
