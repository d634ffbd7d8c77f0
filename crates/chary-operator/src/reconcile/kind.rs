//! What a kind tells the reconciler. A kind says what it wants and how healthy that is, and never writes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use chary_api::common::ResourcePolicy;
pub use chary_plan::Review;
use chary_plan::kubernetes::Keep;
use chary_plan::{
    ChangeSet, Claim, Desired, Failure, Health, Live, PruneRule, Ref, Step, Target, TargetSet,
    Unhealthy,
};
use secrecy::SecretSlice;
use serde::Serialize;
use serde_json::Value;

use super::{IndexKeys, Inputs};

/// One resource, parsed for one reconcile. The reconciler calls its methods in the order in which they stand,
/// so `connect` may leave something in `self` for `desired` and `report`.
#[async_trait]
pub trait Kind: Send + Sync {
    fn policy(&self) -> ResourcePolicy;

    /// What follows from the spec alone. It is asked on every change of the resource, so it is cheap.
    fn index_keys(&self) -> IndexKeys {
        IndexKeys::default()
    }

    /// A merge patch for `spec`, if the resource lacks a default that only its inputs can give.
    async fn defaults(&mut self, _inputs: &Inputs) -> Result<Option<Value>, Failure> {
        Ok(None)
    }

    /// Where its targets live: all that deletion needs. Writing there takes a permit that no kind gets.
    /// `None` for a kind that only reports.
    async fn connect(&mut self, _inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        Ok(None)
    }

    async fn desired(&mut self, _inputs: &Inputs) -> Result<DesiredState, Failure> {
        Ok(DesiredState::default())
    }

    /// The kind's own opinion of a prediction. It counts where that would create, adopt or change a target.
    fn review(&self, _step: &Step) -> Review {
        Review::default()
    }

    /// Whether `at` is never deleted or pruned, whatever the deletion policy.
    fn retains(&self, _at: &Ref) -> bool {
        false
    }

    /// Whether it reaches its targets with an account or a kubeconfig of its own namespace.
    fn acts_as_account(&self) -> bool {
        false
    }

    /// What counts as its own to delete.
    fn prune_rule(&self) -> PruneRule {
        PruneRule::default()
    }

    /// The targets that its spec names, for a kind that [wants](IndexKeys::wants) any. It is asked when the reconcile
    /// did not get as far as its claims, so it needs neither its cluster nor its dependencies.
    async fn named_targets(&self, _inputs: &Inputs) -> Result<Vec<Ref>, Failure> {
        Ok(Vec::new())
    }

    /// Health, and the kind's own status. It also runs after a failure, but not while suspended.
    async fn report(&mut self, seen: &Observed, inputs: &Inputs) -> Report;

    /// Runs when the resource is being deleted, before any target is, whatever the policy. It is
    /// repeated until the resource is gone. Its failure holds that up, unless the spec says `Retain` or `Observe`.
    async fn finalize(&mut self, _inputs: &Inputs) -> Result<(), Failure> {
        Ok(())
    }

    /// Runs after the targets are deleted, unless the policy leaves everything. The resource stays until it is well.
    async fn clean_up(&mut self, _inputs: &Inputs) -> Health {
        Ok(())
    }

    /// What [`clean_up`](Self::clean_up) deletes, in words, for a preview.
    fn clean_up_warning(&self) -> Option<&'static str> {
        None
    }
}

#[derive(Default)]
pub struct DesiredState {
    /// Each is decided on its own. What the inventory has besides these and `kept` is pruned.
    pub targets: Vec<Desired>,
    /// Targets that cannot be derived just now, and are neither written nor pruned.
    pub kept: Vec<Ref>,
    /// Targets that are released if the inventory has them, each with the reason.
    pub spared: Vec<(Ref, Keep)>,
    /// Keys to hold besides the targets' own. Losing any key stops every write.
    pub claims: Vec<Claim>,
    /// The targets that stand under `claims`, wanted or not. Empty if all do.
    pub claims_are_for: Vec<Ref>,
    /// Why `targets` is less than the spec asks for. They are written, and then this is reported.
    pub shortfall: Option<Unhealthy>,
    /// The Target as it is planned with, if that estimates what waits for another of `targets`.
    pub planned_with: Option<Arc<dyn Target>>,
    pub recall: Recall,
}

/// What a reconcile takes from earlier ones, between two full looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Recall {
    #[default]
    Nothing,
    /// A target is read, and dry-run only if it or what is wanted of it has changed.
    DryRuns,
    /// Nor is it read, unless its watch has news. Its change then has `settled` in place of `live`.
    Targets,
}

impl DesiredState {
    pub(super) fn claims_cover(&self, at: &Ref) -> bool {
        self.claims_are_for.is_empty() || self.claims_are_for.iter().any(|it| it.same_target(at))
    }
}

impl From<Desired> for DesiredState {
    fn from(desired: Desired) -> Self {
        Self { targets: vec![desired], ..Self::default() }
    }
}

/// What a reconcile found.
#[derive(Default)]
pub struct Observed<'a> {
    /// The plan after its execution, if it came to that.
    pub rest: Option<&'a ChangeSet>,
    /// What stopped the reconcile before its targets: `connect`, `desired` or a lost claim.
    pub early_end: Option<Unhealthy>,
    /// Whether it lost a claim.
    pub is_loser: bool,
    /// One for each wanted target, in their order.
    pub targets: Vec<ObservedTarget>,
}

impl Observed<'_> {
    pub fn of_kind(&self, kind: &str) -> Option<&ObservedTarget> {
        self.targets.iter().find(|target| target.at.kind == kind)
    }
}

pub struct ObservedTarget {
    pub at: Ref,
    /// After any write. `None` if it is absent, or if it could not be read.
    pub live: Option<Live>,
    /// Whether the inventory has it.
    pub is_ours: bool,
    pub state: TargetState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetState {
    Matches,
    /// It differs or is missing, and the mode or a missing approval holds the write back.
    Differs,
    /// It cannot be read or written, or has not settled after a write.
    Unhealthy(Unhealthy),
}

pub struct Report {
    /// Makes `Ready` false if nothing worse does.
    pub health: Health,
    /// Added to the message of a true `Ready`.
    pub remark: Option<String>,
    /// The kind's own. One that is left out is dropped from the status.
    pub conditions: Vec<Condition>,
    /// The kind's own status fields, as a map. `None` keeps those stored.
    pub status: Option<Value>,
    /// `None` keeps the outputs as they are. One that is left out is deleted.
    pub outputs: Option<Vec<Output>>,
    /// Look again after this long, if that is sooner than the interval.
    pub recheck: Option<Duration>,
    /// Targets that were told to stay as they are. A change to one waits for approval, and leaves `Ready` true.
    pub pinned: TargetSet,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            health: Ok(()),
            remark: None,
            conditions: Vec::new(),
            status: None,
            outputs: None,
            recheck: None,
            pinned: TargetSet::default(),
        }
    }
}

impl Report {
    /// Sets the kind's own status fields. Any of the reconciler's among them are ignored.
    #[must_use]
    pub fn with_status(self, status: &impl Serialize) -> Self {
        Self { status: serde_json::to_value(status).ok(), ..self }
    }
}

/// A condition, before the reconciler adds its time and generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub type_: String,
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

impl ConditionStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

impl Condition {
    pub fn new(
        type_: &str,
        status: ConditionStatus,
        reason: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self { type_: type_.into(), status, reason: reason.into(), message: message.into() }
    }
}

/// A Secret or ConfigMap that the operator writes for the resource, which owns it. It is never adopted.
pub struct Output {
    pub namespace: String,
    pub name: String,
    pub content: OutputContent,
}

pub enum OutputContent {
    Secret(BTreeMap<String, SecretSlice<u8>>),
    ConfigMap(BTreeMap<String, String>),
}
