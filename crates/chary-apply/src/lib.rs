//! The I/O on either side of the planner, for any [`Target`](chary_plan::Target).
//!
//! ```text
//! observe ──► chary_plan::plan ──► finish ──► ChangeSet ──► Rollout ──► execute ──► Execution
//! ```
//!
//! [`execute`] is the only code that writes a target. Nothing here knows Chary's kinds or a status, so
//! a command uses it as the operator does.

mod execute;
mod holders;
mod hooks;
mod in_flight;
mod journal;
mod observe;
mod recheck;
mod survey;
mod write;

pub use execute::{Done, Execution, execute};
pub use holders::name_holders;
pub use hooks::observe_hooks;
pub use in_flight::CONCURRENCY;
pub use journal::{Journal, NoJournal};
pub use observe::{IsVerified, observe, observe_and_plan, observe_with};
pub use survey::finish;
