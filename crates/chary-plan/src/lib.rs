//! Chary's pure core: what has to change, and how that is shown.
//!
//! ```text
//! Desired ─────┐            Survey ──┐
//! Observed ────┼─► plan ──► Draft ───┴─► ChangeSet ──► Rollout ──► Approved, for chary-apply
//! Inventory ───┤                             └───────► ResourcePlan ──► render
//! Policy ──────┘                                       (already masked)
//! ```
//!
//! Content travels as a [`Doc`], which cannot be printed. The diff is the only way from a `Doc`
//! to a [`ResourcePlan`], and it masks as it goes. Nothing here does I/O.

mod credentials;
mod diff;
mod doc;
mod effects;
mod failure;
mod fields;
mod fingerprint;
mod health;
mod inventory;
pub mod json;
pub mod kubernetes;
mod loss;
mod path;
mod planner;
pub mod render;
mod resource_plan;
mod review;
pub mod schema;
mod scrub;
mod target;

pub use diff::{FieldChange, Op, diff};
pub use doc::{Doc, EMPTY, SENSITIVE, is_mask};
pub use effects::{BindingScope, Bindings, Doubt, Effect, Effects, Holders};
pub use failure::{Failure, Reason};
pub use fields::{FieldSet, Manager, Managers};
pub use fingerprint::Fingerprinter;
pub use health::{Health, Unhealthy};
pub use inventory::{Inventory, InventoryState, Memo, Record};
pub use loss::{Listing, Loss, Neighbor, Owner, STORAGE_KINDS, Scope, Survey};
pub use path::{Lookup, Path, PathError, PathSet, Pattern, Segment};
pub use planner::{
    AllowRule, AllowedAction, Approval, ApprovalPolicy, Approvals, Approved, ApprovedRun,
    CORRECT_THE_MANIFEST, Change, ChangeSet, DeletionPolicy, Draft, FailedRevision, Goal, History,
    Hold, Hook, HookObservation, HookRun, HookState, Inquiry, Mode, Observation, Observed,
    Occasion, Operation, Permit, Phase, PlannedBy, Policy, Provenance, PruneRule, Rejection,
    Review, Rollout, RolloutGoal, RolloutPhase, RolloutRequest, RolloutResult, RolloutStatus,
    RolloutStep, Schedule, Scheduled, Settled, Stage, State, Strategy, Succession, TargetSet,
    Write, plan, plan_rollout,
};
pub use resource_plan::{
    Action, Blocked, HookContainer, HookPlan, Plan, Ref, ResourcePlan, Summary,
};
pub use review::{ClusterInfo, ClusterName, Difference, Preconditions, SavedPlan, manifest_digest};
pub use scrub::Scrubber;
pub use target::{
    Basis, Claim, Deleted, Desired, Live, Mark, Method, Prediction, Step, Target, WriteResult,
    Written,
};
