//! CRDs for other clusters. A schema travels in two steps, each a plan of its own:
//!
//! ```text
//! source CRD ── APIGrant ──► BoundSchema ── APIBinding ──► the consumer's CRD
//! ```

mod agreement;
mod binding;
mod counts;
mod credential;
mod export;
mod grant;
mod granted;
mod install;
mod layout;
mod offboard;
mod offer;
mod protocol;
mod reach;
mod readable;
mod received;
mod rights;
mod roles;
mod rule;
mod schemas;
mod source;
mod tally;

use chary_api::sharing::{APIBinding, APIExport, APIGrant};
use chary_plan::{Desired, Doc, Failure, Reason, Ref, kubernetes};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::credential::Renewal;
pub use self::layout::{short_name, unique_label};
pub use self::offer::{CONSUMER, GrantNamespace, Offer};
pub use self::protocol::{
    COPY_UID, HEARTBEAT, NAMED_BY, NEWER_SCHEMA, SENT_LABEL, SYNCED, core_resource, digest,
    is_copy, is_copy_metadata, matches_any,
};
pub use self::reach::{
    MOST_NAMES, Names, OnDemand, Prefixed, REQUESTS, Reach, Requests, is_name, prefix_for,
    prefix_in, prefixed_name,
};
pub use self::readable::{Readable, ReadableEntry, named_by};
pub use self::rule::Rule;
use crate::{Condition, ConditionStatus, Context, PlanResult, Registration, Settings, TargetState};

pub(crate) fn provider_registrations() -> Vec<Registration> {
    vec![
        Registration::of::<APIExport, _>(|export, settings: &Settings| {
            export::ExportKind::new(export, settings)
        }),
        Registration::of::<APIGrant, _>(|grant, settings: &Settings| {
            grant::GrantKind::new(grant, settings)
        }),
    ]
}

pub(crate) fn binding_registrations() -> Vec<Registration> {
    vec![Registration::of::<APIBinding, _>(|binding, _: &Settings| {
        binding::BindingKind::new(binding)
    })]
}

const CRD: &str = "CustomResourceDefinition";
const RBAC: &str = "rbac.authorization.k8s.io";
const BOUND_SCHEMA: &str = "BoundSchema";

fn crd_ref(name: &str) -> Ref {
    Ref::new("apiextensions.k8s.io/v1", CRD, None, name)
}

fn desired(manifest: Value) -> Desired {
    Desired::new(kubernetes::identity(&manifest), Doc::new(manifest))
}

fn parse<T: DeserializeOwned>(what: impl std::fmt::Display, value: &Value) -> Result<T, Failure> {
    T::deserialize(value).map_err(|error| Failure::invalid(format!("cannot read {what}: {error}")))
}

/// The uid of `kube-system`, which lasts as long as the cluster does.
async fn cluster_identity(context: &dyn Context) -> Result<String, Failure> {
    let namespace = context.get(&Ref::new("v1", "Namespace", None, "kube-system")).await?;
    let uid = namespace.as_ref().and_then(|namespace| namespace["metadata"]["uid"].as_str());
    uid.map(Into::into)
        .ok_or_else(|| Failure::new(Reason::NotFound, "the namespace kube-system does not exist"))
}

/// A condition for when the API server refused a target because the operator lacks a right. The message names the Helm
/// value that gives that right.
fn missing_rights(result: &PlanResult) -> Option<Condition> {
    let is_forbidden = |state: &TargetState| matches!(state, TargetState::Unhealthy(failure) if failure.reason() == Some(Reason::Forbidden));
    let message = "the operator lacks a permission; the chart's sharedGroups must name the group of every shared CRD";
    (result.targets.iter().any(|target| is_forbidden(&target.state)))
        .then(|| Condition::new("Permitted", ConditionStatus::False, "Forbidden", message))
}
