//! The ClusterRoles through which bound kinds join the consumer's `view`, `edit` and `admin`.

use std::collections::BTreeMap;

use chary_api::API_VERSION;
use chary_api::sharing::BoundSchemaSpec;
use chary_plan::Desired;
use serde_json::{Map, json};

use super::layout::unique_label;
use super::rights::{READ, to_kinds};
use super::{RBAC, desired};

pub(super) const KIND: &str = "ClusterRole";
const WRITE: [&str; 5] = ["create", "update", "patch", "delete", "deletecollection"];

/// The aggregated ClusterRoles for the bound kinds. They are deleted with the binding, even if its CRDs stay.
pub(super) fn aggregated(
    binding: &str,
    uid: &str,
    schemas: &BTreeMap<&str, &BoundSchemaSpec>,
) -> [Desired; 2] {
    let role = |joins: &[&str], name: &str, rules| {
        let labels: Map<_, _> =
            joins.iter().map(|it| (format!("{RBAC}/aggregate-to-{it}"), "true".into())).collect();
        let owner = json!({"apiVersion": API_VERSION, "kind": "APIBinding", "name": binding, "uid": uid, "controller": true});
        let metadata = json!({"name": unique_label(&["chary", "bound", binding, name]), "labels": labels, "ownerReferences": [owner]});
        desired(
            json!({"apiVersion": format!("{RBAC}/v1"), "kind": KIND, "metadata": metadata, "rules": rules}),
        )
    };
    let namespaced = schemas.iter().filter(|(_, it)| it.crd.is_namespaced()).map(|(crd, _)| *crd);
    [
        role(&["view", "edit", "admin"], "view", to_kinds(schemas.keys().copied(), &READ)),
        role(&["edit", "admin"], "edit", to_kinds(namespaced, &WRITE)),
    ]
}
