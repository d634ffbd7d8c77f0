//! Chary's custom resources, `chary.dev/v1alpha1`. The CRDs and the field reference are generated from them.

pub mod approval_policy;
pub mod bundle;
pub mod common;
pub mod connection;
pub mod exposure;
pub mod object;
pub mod record;
pub mod sharing;
pub mod source;
pub mod status;
pub mod subscription;
pub mod vault;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON,
};
use serde_json::json;

pub const GROUP: &str = "chary.dev";
pub const API_VERSION: &str = "chary.dev/v1alpha1";

/// Lets exactly the plan with this id through, once.
pub const APPROVE_ANNOTATION: &str = "chary.dev/approve";
/// A line `<plan id> <user name>` for each approver. The chart's admission policy lets only that user add it.
pub const APPROVER_ANNOTATION: &str = "chary.dev/approved-by";
/// `<plan id> <reason>`: that plan can no longer be approved.
pub const REJECT_ANNOTATION: &str = "chary.dev/reject";
/// `<plan id> <user name>`, which the chart's admission policy lets only that user set.
pub const REJECTER_ANNOTATION: &str = "chary.dev/rejected-by";
/// Any new value asks for an observation now.
pub const RECONCILE_ANNOTATION: &str = "chary.dev/reconcile";
/// On an Object: the Bundle that may take its target over, as `NAME` or `NAMESPACE/NAME`.
pub const HAND_OVER_ANNOTATION: &str = "chary.dev/hand-over";
pub const FINALIZER: &str = "chary.dev/finalizer";

/// Every CRD.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let all = [
        object::crds(),
        bundle::crds(),
        exposure::crds(),
        connection::crds(),
        subscription::crds(),
        vault::crds(),
        sharing::crds(),
        record::crds(),
        approval_policy::crds(),
    ];
    all.into_iter().flatten().map(with_unseen_status).collect()
}

/// Without a status, kstatus takes a resource that the operator has not seen yet for a ready one.
fn with_unseen_status(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let schemas = crd
        .spec
        .versions
        .iter_mut()
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut());
    for status in schemas.filter_map(|schema| schema.properties.as_mut()?.get_mut("status")) {
        if status
            .properties
            .as_ref()
            .is_some_and(|fields| fields.contains_key("observedGeneration"))
        {
            status.default = Some(JSON(json!({"observedGeneration": -1})));
        }
    }
    crd
}

/// The user names in the `value` of [`APPROVER_ANNOTATION`] or [`REJECTER_ANNOTATION`]. There are none unless every line
/// is about the plan `id`, since the admission policy checks no other value.
pub fn names_for<'a>(id: &str, value: &'a str) -> Vec<&'a str> {
    let names = value.split('\n').map(|line| line.strip_prefix(id)?.strip_prefix(' '));
    names.collect::<Option<_>>().unwrap_or_default()
}
