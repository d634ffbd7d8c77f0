//! Chary's pure core: what a change is, and how it is shown.
//!
//! ```text
//! Want ─┐ Target::predict
//!       ├────────────────► diff ──► ResourcePlan ──► render
//! Live ─┘                          (already masked)
//! ```
//!
//! Content travels as a [`Doc`], which cannot be printed. The diff is the only way from a `Doc`
//! to a [`Plan`], and it masks as it goes. Nothing here does I/O.

mod diff;
mod doc;
mod failure;
mod fields;
mod fingerprint;
pub mod kubernetes;
mod path;
mod plan;
pub mod render;
pub mod schema;
mod scrub;
mod target;

pub use diff::{Change, Op, diff};
pub use doc::{Doc, SENSITIVE};
pub use failure::{Failure, Reason};
pub use fields::{FieldSet, Manager, Managers};
pub use fingerprint::Fingerprinter;
pub use path::{Path, PathError, Segment};
pub use plan::{Action, Blocked, Plan, Ref, ResourcePlan, Summary};
pub use scrub::Scrubber;
pub use target::{
    Claim, Live, Mark, Memo, Prediction, Receipt, Record, Step, Target, Tenure, Want, Written,
};
