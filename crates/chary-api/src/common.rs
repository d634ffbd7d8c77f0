//! The `spec` fields that every kind with a target shares.

use std::borrow::Cow;
use std::time::Duration;

pub use chary_plan::{Approval, DeletionPolicy, Mode};
use chary_plan::{Policy, Strategy};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

// Flattened into each spec.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Common {
    /// What Chary may do. `Manage` creates, adopts and updates. `CreateOnly` never adopts or updates.
    /// `UpdateOnly` never creates. `Observe` never writes, and shows what `Manage` would change.
    #[serde(default)]
    pub mode: Mode,
    /// With `Required`, every change waits until the annotation `chary.dev/approve` is set to the plan's id.
    #[serde(default)]
    pub approval: Approval,
    /// What happens to a target when this resource is deleted. The default is `DeleteIfCreated`, but `Delete` for an
    /// Exposure or Subscription and `Retain` for an APIBinding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// Suspends reconciliation of the target while true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// The longest time between two checks of the target, at least `10s`. The default is `10m`, or `1m` for a target on
    /// a gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "duration(self) >= duration('10s')", "message": "must be at least 10s"}
    ]))]
    pub interval: Option<Span>,
}

/// The common fields in force: a resource's own, and its kind's defaults for those that are unset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourcePolicy {
    pub mode: Mode,
    pub approval: Approval,
    pub deletion: DeletionPolicy,
    pub suspend: bool,
    pub interval: Duration,
    pub strategy: Strategy,
}

impl ResourcePolicy {
    /// Targets in a cluster are watched, so this is only a safety net.
    pub const CLUSTER_INTERVAL: Duration = Duration::from_secs(600);
    pub const GATEWAY_INTERVAL: Duration = Duration::from_secs(60);

    pub fn of(common: &Common, deletion: DeletionPolicy, interval: Duration) -> Self {
        Self {
            mode: common.mode,
            approval: common.approval,
            deletion: common.deletion_policy.unwrap_or(deletion),
            suspend: common.suspend,
            interval: common.interval.map_or(interval, |span| span.0),
            strategy: Strategy::Independent,
        }
    }

    /// For a kind without the common fields. In `Observe` a resource gets no finalizer.
    pub fn fixed(mode: Mode, interval: Duration) -> Self {
        Self::of(&Common { mode, ..Common::default() }, DeletionPolicy::DeleteIfCreated, interval)
    }
}

impl From<ResourcePolicy> for Policy {
    fn from(ResourcePolicy { mode, approval, deletion, strategy, .. }: ResourcePolicy) -> Self {
        Self { mode, approval, deletion, strategy, ..Self::default() }
    }
}

/// A length of time, such as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = kube::core::duration::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // Go's grammar, which is what the CRDs' rules check.
        text.parse::<kube::core::Duration>().map(|span| Self(span.into()))
    }
}

impl From<Span> for String {
    fn from(Span(span): Span) -> Self {
        let units = [("h", 3_600_000), ("m", 60_000), ("s", 1000)];
        let (unit, size) =
            units.into_iter().find(|(_, size)| span.as_millis() % size == 0).unwrap_or(("ms", 1));
        format!("{}{unit}", span.as_millis() / size)
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 32, "pattern": r"^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$"})
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// The resource's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}
