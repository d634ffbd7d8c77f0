//! Holding a run to the plan that a person reviewed.
//!
//! The reviewed plan is never executed. The plan is made again, and is executed if it is the reviewed
//! one, or what is left of it.

mod difference;
mod preconditions;
mod saved;
#[cfg(test)]
mod tests;

pub use self::difference::Difference;
pub use self::preconditions::{Preconditions, manifest_digest};
pub use self::saved::{ClusterInfo, ClusterName, SavedPlan};
