//! Getting the memory to parse a resource, before its reconcile begins.

use std::sync::Arc;

use chary_client::memory::{self, ANSWER_COPIES, Item, Refusal, Reservation};
use chary_plan::Failure;

use super::status_writer::Interrupt;
use crate::runtime::Request;

/// A status is parsed into plain structs, and held as it was found, as it is saved and as it is to be.
const STATUS_COPIES: usize = 2 * ANSWER_COPIES;

/// Gives `request` its whole resource, once `memory` has room for it. A resource that can never have that is left as
/// its outline, and the result says why, unless the reconcile is a deletion, which needs no manifest.
pub(super) async fn admit(
    request: &mut Request,
    memory: &Reservation,
) -> Result<Option<Failure>, Interrupt> {
    let mut found = request.stored.clone();
    let reserve = async {
        let Some(whole) = request.runtime.whole(&found).await? else { return Ok(false) };
        found = whole;
        memory::hold(Item::Named("status".into()), STATUS_COPIES * found.lengths()[1]).await;
        memory::hold_manifests(Item::Named("spec".into()), found.parsed_spec_size()).await;
        Ok(true)
    };
    let refusal = match memory.run(reserve).await {
        Ok(Ok(true)) => None,
        Ok(Ok(false)) => return Err(Interrupt::Superseded),
        Ok(Err(failure)) => return Err(Interrupt::Failed(failure)),
        Err(Refusal::Yielded) => return Err(Interrupt::Yielded),
        Err(Refusal::TooLarge(failure)) => Some(failure),
    };
    request.stored = refusal.as_ref().and_then(|_| found.outline()).map_or(found, Arc::new);
    Ok(refusal.filter(|_| !request.stored.is_deleting()))
}
