//! The order of changes.

use std::fmt;

use crate::Ref;

/// A change's place in the order. The changes of one stage run side by side, and stages run in order. Deletes come
/// last, in reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stage {
    pub phase: Phase,
    pub wave: i32,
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
    /// Helm's and Argo CD's hooks for after an install or an upgrade.
    PostHooks,
}

impl Stage {
    /// Whether everything in the stage `earlier` must be healthy before this stage begins. Only waves and post-hooks
    /// wait. A phase does not wait for the one before it, since a volume claim may be bound only once its Pod exists.
    pub fn awaits(self, earlier: Self) -> bool {
        (self.phase == earlier.phase && earlier.wave < self.wave)
            || (self.phase, earlier.phase) == (Phase::PostHooks, Phase::Workloads)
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
        Self { phase, wave: 0 }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.phase)?;
        if self.wave == 0 { Ok(()) } else { write!(f, ", wave {}", self.wave) }
    }
}
