//! The I/O on either side of the planner, for any [`Target`](chary_plan::Target).
//!
//! ```text
//! observe ──► chary_plan::plan ──► finish ──► ChangeSet ──approve──► execute ──► Outcome
//! ```
//!
//! [`execute`] is the only code that writes a target. Nothing here knows Chary's kinds or a status, so
//! a command uses it as the operator does.

mod execute;
mod in_flight;
mod journal;
mod observe;
mod recheck;
mod survey;
mod write;

pub use execute::{Done, Outcome, execute};
pub use in_flight::CONCURRENCY;
pub use journal::{Journal, NoJournal};
pub use observe::{Evidence, observe, observe_and_plan, observe_with};
pub use survey::finish;
