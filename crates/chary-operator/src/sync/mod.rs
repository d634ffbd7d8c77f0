//! The two-way sync of bound objects, which an APIBinding supervises.
//!
//! ```text
//!   consumer                                         provider
//!   object ──── all but status and most metadata ──► copy, annotated with its origin
//!   object ◄─── status, Events ───────────────────── copy
//!   Secret, ConfigMap ─── if related and labelled ─► Secret, ConfigMap
//!   Secret, ConfigMap ◄─── if related and accepted ─ Secret, ConfigMap
//! ```
//!
//! Each kind has a worker, whose watches queue a sync for one object at a time. What a sync does is
//! decided in the pure `placement`, `step`, `origin` and `status`. Workers reach the provider only while this cluster
//! holds the grant's Lease.

mod context;
mod copy;
mod error;
mod events;
mod heartbeat;
mod host;
mod link;
mod object;
mod origin;
mod outcome;
mod ownership;
mod placement;
mod related;
mod release;
mod repair;
mod state;
mod status;
mod step;
mod supervisor;
mod watches;
mod worker;

pub(crate) use self::host::{Forwarders, Host};
pub(crate) use self::link::{Consumer, Link};
pub(crate) use self::related::up::withdraw_all;
pub(crate) use self::supervisor::{Progress, Supervisor, condition};
