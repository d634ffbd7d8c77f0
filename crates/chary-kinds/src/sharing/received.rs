//! The Secrets and ConfigMaps that a consumer has sent. When the export no longer asks for a kind, the consumer loses
//! its right to withdraw them, so the provider deletes them.

use std::collections::{BTreeMap, BTreeSet};

use chary_api::sharing::{Direction, RelatedKind};
use chary_plan::{Failure, Ref, kubernetes};

use super::schemas::Api;
use super::{SENT_LABEL, core_resource};
use crate::Context;

/// The kinds that the consumer may send.
pub(super) fn kinds(apis: &BTreeMap<String, Api>) -> BTreeSet<RelatedKind> {
    let related = apis.values().flat_map(|api| api.terms.related());
    related.filter(|it| it.direction == Direction::Up).map(|it| it.kind).collect()
}

/// What the consumer has sent of `kind` into the grant's namespaces, each with its uid.
pub(super) async fn of_kind(
    kind: RelatedKind,
    context: &dyn Context,
) -> Result<Vec<(Ref, String)>, Failure> {
    let inventory = context.inventory();
    let is_granted = |at: &Ref| {
        inventory
            .get(&Ref::new("v1", "Namespace", None, at.namespace.as_deref().unwrap_or_default()))
            .is_some()
    };
    let sent =
        context.cluster().list(&core_resource(kind.as_str(), kind.plural()), SENT_LABEL).await?;
    let named = sent.iter().map(|it| {
        (kubernetes::identity(it), it["metadata"]["uid"].as_str().unwrap_or_default().into())
    });
    Ok(named.filter(|(at, _)| is_granted(at)).collect())
}
