//! Kubernetes as a [`Target`](chary_plan::Target): dry runs, server-side apply, and field ownership.
//!
//! Objects travel as JSON values, so nothing here knows a schema, or Chary's kinds.

mod affected;
mod health;
mod openapi;
mod read_only;
mod scopes;
mod stuck;
mod target;

pub use self::affected::Among;
pub use self::health::HealthRules;
pub use read_only::ReadOnlyCluster;
pub use scopes::{Scopes, defined_by, resource_of};
pub use target::{
    Applier, Dependents, DryRuns, KUBECTL, KubeTarget, Kubectl, Owner, Prerequisites, claim_key,
    field_manager,
};
