//! What a kind is told after its plan was executed, and what it reports then.

use std::collections::BTreeMap;
use std::time::Duration;

use chary_plan::{ChangeSet, Health, Live, Ref, TargetSet, Unhealthy};
use secrecy::SecretSlice;
use serde::Serialize;
use serde_json::Value;

use super::Work;

/// What came of a reconcile.
#[derive(Default)]
pub struct PlanResult<'a> {
    /// The plan after its execution, if the reconcile got that far.
    pub rest: Option<&'a ChangeSet>,
    /// What stopped the reconcile before its targets: `connect`, `desired` or a lost claim.
    pub early_end: Option<Unhealthy>,
    /// Whether another resource holds one of this resource's claims.
    pub has_lost_claim: bool,
    /// One for each desired target, in their order.
    pub targets: Vec<TargetResult>,
}

impl PlanResult<'_> {
    pub fn of_kind(&self, kind: &str) -> Option<&TargetResult> {
        self.targets.iter().find(|target| target.at.kind == kind)
    }
}

/// What came of a reconcile for one desired target.
pub struct TargetResult {
    pub at: Ref,
    /// The target after any write. `None` if it is absent, or could not be read.
    pub live: Option<Live>,
    /// Whether the resource's inventory has the target.
    pub is_ours: bool,
    /// Whether the status speaks of the target: the resource owns it, or only ever observes it.
    pub is_reported: bool,
    pub state: TargetState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetState {
    Matches,
    /// The target differs or is missing, and the mode or a missing approval holds the write back.
    Differs,
    /// The target cannot be read or written, or has not settled after a write.
    Unhealthy(Unhealthy),
}

/// A kind's part of the status.
pub struct Report {
    /// The kind's verdict on health. An unhealthy one makes `Ready` false, unless a graver problem already does.
    pub health: Health,
    /// Added to the message of a true `Ready`.
    pub remark: Option<String>,
    /// The kind's own conditions. One that is left out is dropped from the status.
    pub conditions: Vec<Condition>,
    /// The kind's own status fields, as a map. `None` keeps the stored fields.
    pub status: Option<Value>,
    /// The Secrets and ConfigMaps to write for the resource. An earlier output that is not listed is deleted, but
    /// `None` keeps them all.
    pub outputs: Option<Vec<Output>>,
    /// Reconcile again after this long, if that is sooner than the interval.
    pub recheck: Option<Duration>,
    /// Targets that the user has pinned to their present content. A change to one waits for approval, and leaves
    /// `Ready` true.
    pub pinned: TargetSet,
    /// Background work for the operator to run. The operator adds the outcome to this report.
    pub work: Vec<Work>,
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
            work: Vec::new(),
        }
    }
}

impl Report {
    /// Sets the kind's own status fields. Fields that the operator manages, such as `conditions`, are ignored.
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
