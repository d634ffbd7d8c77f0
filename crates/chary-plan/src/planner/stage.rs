//! The order of changes.

use std::fmt;

use crate::Ref;

/// A change's place in the order: by step, then by wave, then by phase. The changes of one stage run side by side.
/// Deletes come last, in reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stage {
    pub step: RolloutStep,
    pub wave: i32,
    pub phase: Phase,
}

/// The parts of a Bundle's rollout. The targets of every other owner are all in `Waves`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RolloutStep {
    /// New Namespaces and CRDs, and the configuration that a pre-hook may need.
    Preparation,
    PreHooks,
    Waves,
    PostHooks,
}

/// The groups of kinds that are applied one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Namespaces and CRDs.
    Definitions,
    /// Identities, roles, and whatever else a Pod needs before it can start.
    Configuration,
    /// Role bindings, which the API server refuses while their role is not there yet.
    Bindings,
    /// Workloads and custom resources.
    Workloads,
    /// Webhook configurations, admission policies and APIServices, which would otherwise get in the way of their own
    /// workload.
    Extensions,
}

impl Stage {
    /// Whether everything in the stage `earlier` must be healthy before this stage begins. A phase does not wait for
    /// the one before it in its wave, since a Service may be healthy only once its Pods exist.
    pub fn awaits(self, earlier: Self) -> bool {
        match earlier.step {
            step if step == self.step => earlier.wave < self.wave,
            RolloutStep::PreHooks => self.step > earlier.step,
            RolloutStep::Waves => self.step > earlier.step && earlier.phase == Phase::Workloads,
            RolloutStep::Preparation | RolloutStep::PostHooks => false,
        }
    }

    /// This stage's phase, moved ahead of all hooks and waves.
    #[must_use]
    pub fn in_preparation(self) -> Self {
        Self { step: RolloutStep::Preparation, wave: 0, ..self }
    }

    /// The stage of a target that does not exist yet, if that is earlier than this one. Creating such a target changes
    /// nothing that runs. Configuration goes ahead only for the sake of pre-hooks, and not out of a later wave.
    pub fn if_new(self, has_pre_hooks: bool) -> Option<Self> {
        let goes_ahead = match self.phase {
            Phase::Definitions => true,
            Phase::Configuration | Phase::Bindings => has_pre_hooks && self.wave <= 0,
            Phase::Workloads | Phase::Extensions => false,
        };
        goes_ahead.then(|| self.in_preparation())
    }

    pub fn of(at: &Ref) -> Self {
        let phase = match (at.group(), at.kind.as_str()) {
            ("", "Namespace") | ("apiextensions.k8s.io", _) => Phase::Definitions,
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Phase::Bindings,
            ("", "Pod" | "ReplicationController") => Phase::Workloads,
            ("networking.k8s.io", "NetworkPolicy" | "IngressClass")
            | (
                ""
                | "node.k8s.io"
                | "policy"
                | "rbac.authorization.k8s.io"
                | "scheduling.k8s.io"
                | "storage.k8s.io",
                _,
            ) => Phase::Configuration,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Phase::Extensions,
            _ => Phase::Workloads,
        };
        Self { step: RolloutStep::Waves, wave: 0, phase }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            RolloutStep::Preparation | RolloutStep::Waves => write!(f, "{:?}", self.phase)?,
            hooks => write!(f, "{hooks:?}")?,
        }
        if self.wave == 0 { Ok(()) } else { write!(f, ", wave {}", self.wave) }
    }
}
