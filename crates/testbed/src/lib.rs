//! Installs and starts real servers for Chary's tests, sandbox and benchmarks.
//!
//! Everything listens on loopback or in a network namespace of its own, and nothing outlives the run that started it.

pub mod archive;
pub mod crds;
pub mod faults;
pub mod flux;
pub mod hostile;
pub mod image;
pub mod keystone;
pub mod kong;
pub mod node;
pub mod registry;
pub mod traefik;
pub mod wso2;

mod admission;
mod api;
mod browser;
mod chart;
mod git;
mod install;
mod operator;
mod plane;
mod port;
mod probe;
mod process;
mod proxy;
mod recorder;
mod relay;
mod run;
mod runtime;
mod scratch;
mod terminal;
mod usage;
mod wait;
mod watchdog;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use admission::MutatingWebhook;
pub use api::{
    Access, Api, ApiError, Manifest, address, condition, has_condition, items, message, text,
};
pub use browser::Browser;
pub use chart::{OPERATOR_ACCOUNT, OPERATOR_NAMESPACE, OPERATOR_USER};
pub use git::GitRepository;
pub use install::{Tool, debian};
pub use operator::{ALLOCATOR, Operator};
pub use plane::{ControlPlane, PlaneOptions, Request};
pub use port::Port;
pub use process::{Process, Signal};
pub use proxy::{Proxy, ProxyStats};
pub use recorder::{Recorded, Recorder, Speaks};
pub use relay::{Handshake, Relay};
pub use run::{Output, Run};
pub use runtime::background;
pub use scratch::Scratch;
pub use terminal::Terminal;
pub use usage::{ThreadTimes, Usage};
pub use wait::{PATIENCE, poll};

/// A path in this checkout.
pub fn repo(path: impl AsRef<Path>) -> PathBuf {
    let crate_dir = Path::new(env!("CARGO_MANIFEST_DIR"));
    crate_dir.ancestors().nth(2).unwrap_or(crate_dir).join(path)
}

/// Says why a test does nothing here. Not `eprintln!`, which the test runner would hold back.
pub fn report_skipped(reason: &str) {
    let thread = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {reason}", thread.name().unwrap_or_default()).ok();
}
