//! What a resource wants.

use std::sync::Arc;

use chary_plan::kubernetes::Keep;
use chary_plan::{Claim, Desired, Ref, Review, RolloutRequest, Step, Target, Unhealthy};

type Reviewer = dyn Fn(&Step) -> Review + Send + Sync;

#[derive(Default)]
pub struct DesiredState {
    /// The targets that should exist. An inventory entry that is neither here nor in `kept` is pruned.
    pub targets: Vec<Desired>,
    /// Targets that cannot be derived just now, and are neither written nor pruned.
    pub kept: Vec<Ref>,
    /// Targets that are released instead of deleted, each with the reason.
    pub spared: Vec<(Ref, Keep)>,
    /// Names that this resource must hold alone, such as a hostname, besides those of its targets. If another resource
    /// holds one, nothing is written.
    pub claims: Vec<Claim>,
    /// The targets that make use of `claims`, whether or not they are desired. Empty if all targets do.
    pub claims_are_for: Vec<Ref>,
    /// Why `targets` is less than the spec asks for. Those targets are written, and then this is reported.
    pub incomplete: Option<Unhealthy>,
    /// The Target to plan with, if it differs from the one to write with: it estimates the changes that the server
    /// can check only after another of `targets` is written.
    pub planned_with: Option<Arc<dyn Target>>,
    /// Lets the kind judge each predicted create, adoption or update, for example to ask for approval.
    pub review: Option<Box<Reviewer>>,
    /// For a Bundle: its hooks, and what decides which of them run.
    pub rollout: Option<RolloutRequest>,
    pub cache: CacheScope,
}

/// Which requests the operator may leave out between two resyncs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheScope {
    #[default]
    Nothing,
    /// Each target is read, but it is dry-run only if it or its manifest has changed.
    DryRuns,
    /// A target is not even read, unless its watch has reported a change.
    ReadsAndDryRuns,
}

impl DesiredState {
    pub fn claims_cover(&self, at: &Ref) -> bool {
        self.claims_are_for.is_empty() || self.claims_are_for.iter().any(|it| it.same_target(at))
    }
}

impl From<Desired> for DesiredState {
    fn from(desired: Desired) -> Self {
        Self { targets: vec![desired], ..Self::default() }
    }
}
