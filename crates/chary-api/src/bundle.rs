//! `Bundle`: a whole application.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::common::{Common, Span};
use crate::object::{Dependency, KubeconfigRef, Manifest, manager_account};
use crate::source::{Source, SourceStatus};
use crate::status::Status;

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![Bundle::crd()]
}

/// The condition that tells of a failed rollout while the next one waits.
pub const LAST_ROLLOUT_FAILED: &str = "LastRolloutFailed";
/// On a Bundle whose application another tool has installed, so that its install hooks have run.
pub const ADOPTED_ANNOTATION: &str = "chary.dev/adopted";

/// Any new value runs the hooks of the Bundle's last rollout again.
pub const RETRY_ANNOTATION: &str = "chary.dev/retry";
/// With the value `true`, the Bundle's deletion runs no hooks.
pub const NO_DELETE_HOOKS_ANNOTATION: &str = "chary.dev/no-delete-hooks";

/// `<from> <to>`: while the source has the content of the revision `from`, the Bundle wants the revision `to`.
pub const ROLLBACK_ANNOTATION: &str = "chary.dev/rollback";
/// On a revision's head Secret: the user who pushed it. The chart's admission policy lets nobody name another.
pub const PUSHER_ANNOTATION: &str = "chary.dev/pushed-by";

pub const MAX_RESOURCES: usize = 2000;
pub const MAX_BYTES: usize = 64 << 20;
/// It is a label's value on each revision.
pub const MAX_NAME_LENGTH: usize = 63;

/// The application's manifests, and how Chary manages their resources (the targets).
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "chary.dev",
    version = "v1alpha1",
    kind = "Bundle",
    namespaced,
    status = "BundleStatus"
)]
#[kube(
    category = "chary",
    shortname = "chbundle",
    doc = "A whole application. Chary plans and applies the changes to all its resources together."
)]
#[kube(printcolumn = r#"{"name": "Mode", "type": "string", "jsonPath": ".spec.mode"}"#)]
#[kube(printcolumn = r#"{"name": "Revision", "type": "integer", "jsonPath": ".spec.revision"}"#)]
#[kube(
    printcolumn = r#"{"name": "Applied", "type": "integer", "jsonPath": ".status.appliedRevision"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].reason"}"#
)]
#[kube(
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.source) || (has(self.revision) != has(self.manifests))", "message": "set exactly one of revision, manifests and source"},
    {"rule": "!has(self.source) || (!has(self.revision) && !has(self.manifests))", "message": "with source, set neither revision nor manifests"},
    {
        "rule": "!has(self.rollout) || !has(self.manifests) || self.rollout.onFailure != 'Rollback'",
        "message": "inline manifests leave no earlier revision to roll back to; use chary bundle push, or onFailure: Stop"
    }
]))]
#[serde(rename_all = "camelCase")]
pub struct BundleSpec {
    #[serde(flatten)]
    pub common: Common,
    /// The number of the revision to apply, stored by `chary bundle push`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub revision: Option<i64>,
    /// Inline manifests, instead of `revision` or `source`, for a small Bundle kept in Git. A manifest's namespace
    /// defaults to the Bundle's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<NamedManifest>>", length(min = 1, max = 2000))]
    pub manifests: Option<Vec<Manifest>>,
    /// A registry or Flux source to follow, instead of `revision` or `manifests`. Each change to the source's content
    /// becomes a revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The ServiceAccount that Chary uses to manage the targets, in the Bundle's namespace.
    #[serde(default = "manager_account")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: String,
    /// A Secret in the Bundle's namespace with the kubeconfig of the targets' cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeconfig_secret_ref: Option<KubeconfigRef>,
    /// Chary resources that must be Ready before Chary writes the targets, and that are deleted after this Bundle. They
    /// must be in this namespace or cluster-scoped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// Field paths that Chary does not change once a target exists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<IgnoreRule>,
    /// Custom health checks by kind, which replace the built-in ones. The first rule for a kind is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub readiness: Vec<KindReadiness>,
    /// When a rollout counts as failed, and what Chary does then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutSettings>,
    /// How many revisions a push keeps. The desired, the applied and the last healthy revision are always kept.
    #[serde(default = "usual_history")]
    #[schemars(range(min = 1))]
    pub history_limit: i64,
}

fn usual_history() -> i64 {
    10
}

impl Bundle {
    pub fn source_status(&self) -> Option<&SourceStatus> {
        self.spec.source.as_ref().and(self.status.as_ref()?.source.as_ref())
    }

    /// The revision that the spec or the source names. Until a new source has been read, it is the one that ran before.
    pub fn wanted_revision(&self) -> Option<i64> {
        let Some(status) = self.status.as_ref().filter(|_| self.spec.source.is_some()) else {
            return self.spec.revision;
        };
        let earlier = || {
            status.common.rollout.as_ref().map_or(status.applied_revision, |it| it.asked_revision())
        };
        self.rolled_back_to().or(status.source.as_ref().map(|it| it.stored_as)).or_else(earlier)
    }

    /// The revision that a rollback holds the Bundle at, until its source has new content.
    pub fn rolled_back_to(&self) -> Option<i64> {
        let (from, to) =
            self.metadata.annotations.as_ref()?.get(ROLLBACK_ANNOTATION)?.split_once(' ')?;
        let latest = self.source_status()?.stored_as;
        to.parse().ok().filter(|to| from.parse() == Ok(latest) && *to != latest)
    }
}

impl BundleSpec {
    /// With every default.
    pub fn of_revision(revision: i64) -> Self {
        Self {
            common: Common::default(),
            revision: Some(revision),
            manifests: None,
            source: None,
            service_account_name: manager_account(),
            kubeconfig_secret_ref: None,
            depends_on: Vec::new(),
            ignore: Vec::new(),
            readiness: Vec::new(),
            rollout: None,
            history_limit: usual_history(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KindReadiness {
    /// The kind's API group. Empty for the core group.
    #[serde(default)]
    pub group: String,
    /// The kind that the health check applies to.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// A CEL expression that is true when the target is healthy. `object` is the live target.
    #[schemars(length(min = 1, max = 1024))]
    pub cel: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutSettings {
    /// A rollout fails after this long without progress.
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "duration(self) >= duration('1s')", "message": "must be at least 1s"}
    ]))]
    pub progress_deadline: Span,
    /// `Stop` leaves a failed rollout as it is. `Rollback` goes back to the last healthy revision.
    pub on_failure: OnFailure,
}

impl Default for RolloutSettings {
    fn default() -> Self {
        Self { progress_deadline: Span(Duration::from_secs(600)), on_failure: OnFailure::Stop }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    Stop,
    Rollback,
}

/// The schema of an inline manifest, which unlike an Object's must have a name and may change it.
struct NamedManifest;

impl JsonSchema for NamedManifest {
    fn schema_name() -> Cow<'static, str> {
        "NamedManifest".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let text = |description| json_schema!({"type": "string", "minLength": 1, "description": description});
        json_schema!({
            "type": "object",
            "required": ["apiVersion", "kind", "metadata"],
            "x-kubernetes-preserve-unknown-fields": true,
            "properties": {
                "apiVersion": text("The target's group and version."),
                "kind": text("The target's kind."),
                "metadata": {
                    "type": "object",
                    "description": "The target's metadata.",
                    "required": ["name"],
                    "x-kubernetes-preserve-unknown-fields": true,
                    "properties": {"name": text("The target's name."), "namespace": text("The target's namespace.")},
                },
            },
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IgnoreRule {
    /// Limits the rule to targets of this kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Limits the rule to targets in this namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Limits the rule to targets with this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The field paths to ignore, such as `spec.replicas`.
    pub paths: Vec<String>,
}

/// What Chary last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BundleStatus {
    #[serde(flatten)]
    pub common: Status,
    /// The last revision that was fully applied, with nothing left to prune.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied_revision: Option<i64>,
    /// The last 100 revisions applied before `appliedRevision`, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_revisions: Vec<i64>,
    /// The last revision that was applied and healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_healthy_revision: Option<i64>,
    /// The applied revisions that never became healthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub never_healthy: Vec<i64>,
    /// The revisions whose health is unknown, because Chary 0.1.0 applied them and did not record it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_unknown: Vec<i64>,
    /// The CRDs from a chart's `crds/` folder. As in Helm, these CRDs are never deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chart_crds: Vec<String>,
    /// The last version of the source that Chary could read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceStatus>,
    /// Resource counts for the desired revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceCounts>,
    /// The first stage with changes left, and its wave. Set while a rollout is in progress or waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// What the stage in `stage` is waiting for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
}

impl BundleStatus {
    /// Whether the revision `number` has been applied, or its rollout has begun.
    pub fn has_known(&self, number: i64) -> bool {
        let begun = self
            .common
            .rollout
            .iter()
            .flat_map(|it| [it.goal.revision, it.asked_revision()])
            .flatten();
        self.applied_revisions().chain(begun).any(|it| it == number)
    }

    /// What `health_unknown` lists, also for a status that Chary 0.1.0 wrote, which says nothing of health.
    pub fn revisions_of_unknown_health(&self) -> Vec<i64> {
        match (&self.common.rollout, self.last_healthy_revision) {
            (None, None) => Vec::from_iter(BTreeSet::from_iter(self.applied_revisions())),
            _ => self.health_unknown.clone(),
        }
    }

    /// The revisions that have been applied, in the order of time. One may be among them several times.
    pub fn applied_revisions(&self) -> impl DoubleEndedIterator<Item = i64> + Clone {
        self.earlier_revisions.iter().chain(&self.applied_revision).copied()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceCounts {
    /// The total number of resources.
    pub total: i64,
    /// The number of resources that exist and are healthy.
    pub ready: i64,
    /// The number of resources in the pending plan, including resources to prune.
    pub pending: i64,
}
