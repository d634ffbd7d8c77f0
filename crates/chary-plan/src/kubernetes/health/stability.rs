//! Kubernetes calls a container without a probe ready as soon as it runs, also between two crashes. So the new Pods
//! of such a workload count as healthy only once they have stayed ready for a while.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::items;
use crate::kubernetes::identity;
use crate::{Action, Effect, Health, ResourcePlan, Unhealthy};

pub const STABLE_AFTER: Duration = Duration::from_secs(10);

// A workload whose new Pods have not stayed ready for long enough yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stabilizing {
    /// The time since which the workload has been continuously ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    ready_since: Option<Timestamp>,
}

impl Stabilizing {
    /// `None` unless `plan` starts Pods of `workload` whose readiness says nothing.
    pub fn after(plan: &ResourcePlan, workload: &Value) -> Option<Self> {
        let starts_pods = matches!(plan.action, Action::Create | Action::Replace)
            || plan.effects.iter().any(|it| it == Effect::RestartsPods);
        let spec = &workload["spec"];
        let lacks_probe = |container: &Value| {
            container["readinessProbe"].is_null() && container["startupProbe"].is_null()
        };
        let is_blind = identity(workload).group() == "apps"
            && spec["replicas"] != 0
            && spec["minReadySeconds"].as_i64() < Some(1)
            && items(&spec["template"]["spec"]["containers"]).iter().any(lacks_probe);
        (starts_pods && is_blind).then(Self::default)
    }

    /// The workload's health, where Kubernetes reports `health`. `pods` is its [`progress`](super::progress).
    pub fn judge(&mut self, health: Health, pods: i64, now: Timestamp) -> Health {
        self.ready_since = health.is_ok().then(|| self.ready_since.unwrap_or(now));
        if pods == 0 || self.time_left(now).is_none_or(|it| it.is_zero()) {
            return health;
        }
        Err(Unhealthy::progressing(format!(
            "a container has no readiness probe, so its Pods must stay ready for {STABLE_AFTER:?}"
        )))
    }

    /// `None` while the workload is not ready.
    pub fn time_left(self, now: Timestamp) -> Option<Duration> {
        Some(
            STABLE_AFTER.saturating_sub(
                now.duration_since(self.ready_since?).try_into().unwrap_or_default(),
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_begins_the_wait_anew() {
        let mut workload = Stabilizing::default();
        let mut judge = |second, is_ready: bool| {
            let health = if is_ready { Ok(()) } else { Err(Unhealthy::progressing("crashed")) };
            workload.judge(health, 2, Timestamp::from_second(second).unwrap()).is_ok()
        };
        let samples =
            [(0, false), (20, true), (29, true), (29, false), (31, true), (40, true), (41, true)];
        assert_eq!(
            samples.map(|(second, is_ready)| judge(second, is_ready)),
            [false, false, false, false, false, false, true]
        );
    }
}
