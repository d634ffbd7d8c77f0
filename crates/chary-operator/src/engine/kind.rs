//! What a kind tells the engine. A kind says what it wants and how healthy that is, and never writes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::{Approval, Common, DeletionPolicy, Mode};
use chary_api::status::Condition;
use chary_plan::schema::Finding;
use chary_plan::{Claim, Failure, Live, Ref, Step, Target, Want};
use secrecy::SecretSlice;
use serde::Serialize;
use serde_json::Value;

use super::{Inputs, ResourceId};

/// One resource, parsed for one pass. The engine calls its methods in the order in which they stand,
/// so `connect` may leave something in `self` for `want` and `report`.
#[async_trait]
pub trait Kind: Send + Sync {
    fn policy(&self) -> Policy;

    /// What follows from the spec alone. It is asked on every change of the resource, so it is cheap.
    fn outline(&self) -> Outline {
        Outline::default()
    }

    /// A merge patch for `spec`, if the resource lacks a default that only its inputs can give.
    async fn complete(&mut self, _inputs: &Inputs) -> Result<Option<Value>, Failure> {
        Ok(None)
    }

    /// Where its targets live: all that deletion needs. `None` for a kind that only reports.
    async fn connect(&mut self, _inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        Ok(None)
    }

    async fn want(&mut self, _inputs: &Inputs) -> Result<Wanted, Failure> {
        Ok(Wanted::default())
    }

    /// The kind's own opinion of a step that would create, adopt or change a target.
    fn review(&self, _step: &Step) -> Review {
        Review::default()
    }

    /// Whether `at` is never deleted or pruned, whatever the deletion policy.
    fn retains(&self, _at: &Ref) -> bool {
        false
    }

    /// Health, and the kind's own status. It also runs after a failure, but not while suspended.
    async fn report(&mut self, seen: &Seen, inputs: &Inputs) -> Report;

    /// Runs when the resource is being deleted, before any target is, whatever the policy. It is
    /// repeated until the resource is gone.
    async fn release(&mut self, _inputs: &Inputs) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub mode: Mode,
    pub approval: Approval,
    pub deletion: DeletionPolicy,
    pub suspend: bool,
    pub interval: Duration,
}

impl Policy {
    /// Targets in a cluster are watched, so this is only a safety net.
    pub const CLUSTER_INTERVAL: Duration = Duration::from_secs(600);
    pub const GATEWAY_INTERVAL: Duration = Duration::from_secs(60);

    /// The common fields, with the kind's defaults for those that are unset.
    pub fn of(common: &Common, deletion: DeletionPolicy, interval: Duration) -> Self {
        Self {
            mode: common.mode,
            approval: common.approval,
            deletion: common.deletion_policy.unwrap_or(deletion),
            suspend: common.suspend,
            interval: common.interval.map_or(interval, |span| span.0),
        }
    }

    /// For a kind without the common fields. In `Observe` a resource gets no finalizer.
    pub fn fixed(mode: Mode, interval: Duration) -> Self {
        Self::of(&Common { mode, ..Common::default() }, DeletionPolicy::DeleteIfCreated, interval)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// The way to its targets, such as a connection's name; empty for this cluster. Each way has its
    /// own workers, so a slow one delays no other.
    pub via: String,
    /// The [`Claim::key`]s that it may ask for. A younger resource with the same `via` waits for this
    /// one's first pass before it takes one, so that the oldest wins whoever is looked at first.
    pub keys: Vec<String>,
    /// Resources that must outlive this one. Their deletion waits for it.
    pub needs: Vec<ResourceId>,
}

#[derive(Default)]
pub struct Wanted {
    /// Each is decided on its own. What the inventory has besides these and `kept` is pruned.
    pub targets: Vec<Want>,
    /// Targets that cannot be derived just now, and are neither written nor pruned.
    pub kept: Vec<Ref>,
    /// Keys to hold besides the targets' own. Losing any key stops every write.
    pub claims: Vec<Claim>,
    /// The one target that stands under `claims`, wanted or not. `None` if all do.
    pub claims_are_for: Option<Ref>,
    /// Why `targets` is less than the spec asks for. They are written, and then this is reported.
    pub shortfall: Option<Failure>,
}

impl Wanted {
    pub(super) fn claims_cover(&self, at: &Ref) -> bool {
        self.claims_are_for.as_ref().is_none_or(|it| it.same_target(at))
    }
}

impl From<Want> for Wanted {
    fn from(want: Want) -> Self {
        Self { targets: vec![want], ..Self::default() }
    }
}

#[derive(Default)]
pub struct Review {
    /// Why a person must approve the step: a clause that follows "Approval is required:".
    pub hold: Option<String>,
    pub findings: Vec<Finding>,
}

/// How a pass ended.
#[derive(Default)]
pub struct Seen {
    /// What stopped the pass before its targets: `connect`, `want` or a lost claim.
    pub failure: Option<Failure>,
    /// Whether it lost a claim.
    pub is_loser: bool,
    /// One for each wanted target, in their order.
    pub targets: Vec<Sighting>,
}

impl Seen {
    pub fn of_kind(&self, kind: &str) -> Option<&Sighting> {
        self.targets.iter().find(|sighting| sighting.at.kind == kind)
    }
}

pub struct Sighting {
    pub at: Ref,
    /// After any write. `None` if it is absent, or if `state` is `Failed` and it could not be read.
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
    Failed(Failure),
}

pub struct Report {
    /// Makes `Ready` false if nothing worse does.
    pub health: Result<(), Failure>,
    /// Added to the message of a true `Ready`.
    pub remark: Option<String>,
    /// The kind's own. One that is left out is dropped from the status.
    pub conditions: Vec<Verdict>,
    /// The kind's own status fields, as a map. `None` keeps those stored.
    pub status: Option<Value>,
    /// `None` keeps the outputs as they are. One that is left out is deleted.
    pub outputs: Option<Vec<Output>>,
    /// Look again after this long, if that is sooner than the interval.
    pub recheck: Option<Duration>,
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
        }
    }
}

impl Report {
    /// Sets the kind's own status fields. Any of the engine's among them are ignored.
    #[must_use]
    pub fn with_status(self, status: &impl Serialize) -> Self {
        Self { status: serde_json::to_value(status).ok(), ..self }
    }
}

/// A condition, before the engine adds its time and generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub type_: String,
    pub truth: Truth,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl Truth {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

impl Verdict {
    pub fn new(
        type_: &str,
        truth: Truth,
        reason: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self { type_: type_.into(), truth, reason: reason.into(), message: message.into() }
    }

    pub(super) fn is(&self, condition: &Condition) -> bool {
        condition.type_ == self.type_ && condition.status == self.truth.as_str()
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
