//! The Chary operator. Each module uses only those below it:
//!
//! | module | job |
//! |---|---|
//! | `webhook` | refuses a duplicate Vault or KongVault at admission |
//! | `reconcile` | one reconcile: claims, plan, execute, status |
//! | `sync` | the two-way sync of bound objects |
//! | `runtime` | stores, watches, queues and leadership |

mod notify;
mod reconcile;
mod run;
mod runtime;
mod source;
mod sync;
pub mod webhook;

pub use run::{Options, run};
