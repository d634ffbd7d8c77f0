//! Renaming a Subscription without a gap in access.
//!
//! A successor has the connection, API and application of its predecessor, in the same namespace, and also its token
//! or its id. It notes the row in `status.takesOver`, and waits. The predecessor's deletion then leaves that row.

use chary_api::subscription::{Subscription, SubscriptionSpec};
use chary_gateway::wso2;
use chary_plan::kubernetes::Keep;
use chary_plan::{Failure, Mode, Reason, Ref};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::Context;

pub(super) fn group(spec: &SubscriptionSpec) -> String {
    let application = spec.application_id.as_deref().unwrap_or_default().trim();
    json!([spec.connection_ref.name, spec.api_id, application]).to_string()
}

/// The name of the Subscription that still has the row which this one is to take over, and that row's id. `noted` is
/// `status.takesOver`. A resource without its `token` could not write the row, and so is nobody's successor.
pub(super) async fn succession(
    spec: &SubscriptionSpec,
    token: Option<&SecretString>,
    noted: Option<&String>,
    context: &dyn Context,
) -> Result<(Option<String>, Option<String>), Failure> {
    let others = context.group(&group(spec)).await?;
    let holders = others.iter().filter_map(|other| Some((other, other.inventory().pop()?)));
    let mut left_behind = noted.cloned();
    for (other, entry) in holders.filter(|(_, entry)| entry.id.is_some()) {
        let is_same = |token: &SecretString| match (&spec.external_ref_id, &context.base().key) {
            (None, Some(key)) => wso2::was_last_sent(token.expose_secret(), &entry.memo, key),
            (chosen, _) => *chosen == entry.id,
        };
        if token.is_some_and(is_same) && other.common().mode != Mode::Observe {
            return Ok((Some(other.id.name.clone()), entry.id));
        }
        left_behind.take_if(|row| entry.id.as_ref() == Some(row));
    }
    Ok((None, left_behind))
}

/// The row of a Subscription that is being deleted, if a successor waits for it.
pub(super) async fn inheritance(
    spec: &SubscriptionSpec,
    context: &dyn Context,
) -> Result<Option<(Ref, Keep)>, Failure> {
    let Some(record) = context.inventory().iter().find(|it| it.id.is_some()).cloned() else {
        return Ok(None);
    };
    for other in context
        .group(&group(spec))
        .await?
        .iter()
        .filter(|it| it.inventory().iter().all(|it| it.id.is_none()))
    {
        let Ok(Subscription { spec, status, .. }) = other.parse() else { continue };
        if other.is_deleting() || spec.common.suspend || spec.common.mode == Mode::Observe {
            continue;
        }
        let status = status.unwrap_or_default();
        if status.common.observed_generation != Some(other.generation) {
            let message =
                format!("it waits to learn whether {} takes its subscription over", other.id);
            return Err(Failure::new(Reason::DependencyNotReady, message));
        }
        if status.takes_over == record.id {
            return Ok(Some((record.at, Keep::Always(format!("{} takes it over", other.id)))));
        }
    }
    Ok(None)
}
