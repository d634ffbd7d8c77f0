//! The order of changes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Ref;

/// The order in which Helm installs kinds. Any other kind comes after these.
const KIND_ORDER: [&str; 33] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// The position of the kind of `at` in Helm's order, which holds within a stage.
pub(super) fn kind_rank(at: &Ref) -> usize {
    KIND_ORDER.iter().position(|kind| *kind == at.kind).unwrap_or(KIND_ORDER.len())
}

/// A change's place in the order: by step, then by wave, then by phase. Within a stage, changes go kind by kind.
/// Deletes come last, in reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stage {
    pub step: RolloutStep,
    pub wave: i32,
    pub phase: Phase,
}

// The parts of a Bundle's rollout. The targets of every other owner are all in `Waves`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum RolloutStep {
    // New Namespaces and CRDs, and the configuration that a pre-hook may need.
    Preparation,
    PreHooks,
    Waves,
    // Helm's post-hooks, which begin once all is written.
    PostHooks,
    // Argo CD's post-hooks, which begin once all is healthy.
    PostSync,
    // Argo CD's hooks for a rollout that has failed.
    SyncFail,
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
    /// Whether everything in the stage `earlier` must be healthy before this stage begins. Hooks also
    /// wait for each other. A phase does not wait for
    /// the one before it in its wave, since a Service may be healthy only once its Pods exist.
    pub fn awaits(self, earlier: Self) -> bool {
        match (earlier.step, self.step) {
            (RolloutStep::Waves, RolloutStep::Waves) => earlier.wave < self.wave,
            (
                RolloutStep::PreHooks,
                RolloutStep::Waves | RolloutStep::PostHooks | RolloutStep::PostSync,
            ) => true,
            (RolloutStep::Waves, RolloutStep::PostSync) => true,
            _ => false,
        }
    }

    /// The stage of a hook that runs outside the waves. Such hooks are ordered by weight, whatever their kinds.
    pub fn of_hook(step: RolloutStep, weight: i32) -> Self {
        Self { step, wave: weight, phase: Phase::Workloads }
    }

    /// This stage's phase, moved ahead of all hooks and waves.
    #[must_use]
    pub fn in_preparation(self) -> Self {
        Self { step: RolloutStep::Preparation, wave: 0, ..self }
    }

    /// The stage of a target that does not exist yet, if that is earlier than this one. Creating such a target changes
    /// nothing that runs. Configuration goes ahead only for the sake of pre-hooks, and not out of a later wave.
    pub(super) fn if_new(self, has_pre_hooks: bool) -> Option<Self> {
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
