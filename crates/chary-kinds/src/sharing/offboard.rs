//! What a grant with `deletionPolicy: Delete` deletes once its credential is revoked: the consumer's copies and namespaces.

use std::collections::BTreeSet;

use chary_plan::{Failure, Managers, kubernetes};
use serde_json::Value;

use super::layout::Layout;
use super::{granted, source};
use crate::{Context, Offboarding};

pub(super) async fn of(
    layout: &Layout,
    crds: BTreeSet<String>,
    context: &dyn Context,
) -> Result<Offboarding, Failure> {
    let mut namespaces = Vec::new();
    for found in
        granted::existing(layout, context).await?.values().filter(|it| is_ours(it, context))
    {
        let uid = found["metadata"]["uid"].as_str().unwrap_or_default();
        namespaces.push((kubernetes::identity(found), uid.to_owned()));
    }
    let mut kinds = Vec::new();
    for crd in crds {
        kinds.extend(source::served(&crd, context).await?);
    }
    Ok(Offboarding { namespaces, prefix: layout.prefix.clone(), kinds })
}

/// Whether `namespace` belongs to the grant. Labels prove nothing, as anybody can set them. A namespace that has left
/// the grant's inventory still has the grant's field manager in its `managedFields`.
fn is_ours(namespace: &Value, context: &dyn Context) -> bool {
    let inventory = context.inventory();
    let record = inventory.get(&kubernetes::identity(namespace));
    record.is_some_and(|it| it.id.as_deref() == namespace["metadata"]["uid"].as_str())
        || Managers::of(namespace).applied_by(&context.id().field_manager()).is_some()
}
