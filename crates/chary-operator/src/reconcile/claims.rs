//! A reconcile's part in the contest for claims.

use std::collections::HashSet;

use chary_kinds::{DesiredState, ResourceId};
use chary_plan::{Change, ChangeSet, Claim, Failure, Inventory, Policy, Reason, Target};

use super::context::OperatorContext;
use super::migration;
use super::status_writer::Interrupt;
use crate::runtime::Answer;

/// A status with more claims than this has digests of them, since spelled out they would take as much room as the inventory.
const MOST_SPELLED_OUT: usize = 500;

/// The claims that are known before any target is looked at.
pub(super) fn expected(
    target: &dyn Target,
    desired: &DesiredState,
    inventory: &Inventory,
) -> Vec<Claim> {
    let of_targets = desired.targets.iter().flat_map(|it| {
        target.claims(&it.at, inventory.get(&it.at).and_then(|record| record.id.as_deref()))
    });
    desired.claims.iter().cloned().chain(of_targets).collect()
}

/// Adds the claims that are known only once the targets are observed, such as the id of a gateway's row to adopt.
/// Returns whether there were any.
pub(super) fn add_discovered(
    claims: &mut Vec<Claim>,
    target: &dyn Target,
    set: &ChangeSet,
) -> bool {
    let (count, mut known) = (claims.len(), claims.iter().map(Claim::id).collect::<HashSet<_>>());
    let found = set.changes.iter().filter(|it| it.live().is_some() && !it.is_prune());
    claims.extend(
        found.flat_map(|it| of_change(target, it)).filter(|claim| known.insert(claim.id())),
    );
    claims.len() > count
}

/// `status.claims` with `claims` added.
pub(super) fn with(mut held: Vec<String>, claims: &[Claim]) -> Vec<String> {
    held.extend(claims.iter().map(Claim::id));
    if held.len() > MOST_SPELLED_OUT || held.iter().any(|it| it.starts_with('#')) {
        held.iter_mut().for_each(|id| *id = Claim::digest(id));
    }
    held.sort();
    held.dedup();
    held
}

/// `status.claims` with `claims` taken out.
pub(super) fn without(held: &[String], claims: impl IntoIterator<Item = Claim>) -> Vec<String> {
    let digests: HashSet<_> = claims.into_iter().map(|it| Claim::digest(&it.id())).collect();
    held.iter().filter(|id| !digests.contains(&Claim::digest(id))).cloned().collect()
}

/// A claim that another resource holds. The loser keeps its other claims, since what it wrote under them still stands.
pub(super) struct Lost {
    pub claim: Claim,
    pub conflict: Failure,
}

/// Reserves `claims`, or returns the one that it has lost. An observer takes no part.
pub(super) fn compete(
    context: &OperatorContext,
    claims: &[Claim],
) -> Result<Option<Lost>, Interrupt> {
    if !context.mode_allows_writes() {
        return Ok(None);
    }
    let (connection_key, aliases) =
        (&context.stored().index_keys.connection_key, migration::aliases(context, claims));
    match context
        .runtime
        .store
        .claims(|index| index.ask(context.id(), connection_key, claims, &aliases))
    {
        Answer::Granted => Ok(None),
        Answer::Undecided => Err(Interrupt::Undecided),
        Answer::Lost(claim, holder) => {
            let mut message = taken(context, &claim, &holder);
            // The message of an anonymous claim must read exactly like the gateway's own refusal, so it gets no advice.
            if claim.anonymous.is_none() {
                message +=
                    "; this resource writes nothing, and goes on by itself once that is free";
            }
            Ok(Some(Lost { claim, conflict: Failure::new(Reason::Conflict, message) }))
        }
    }
}

/// The conflict that an observer would meet in mode Manage.
pub(super) fn foreseen_conflict(context: &OperatorContext, claims: &[Claim]) -> Option<String> {
    let holder = |claim| context.runtime.holder(claim).filter(|holder| holder != context.id());
    let (claim, holder) = claims.iter().find_map(|claim| Some((claim, holder(claim)?)))?;
    Some(format!("Manage would meet a conflict: {}.", taken(context, claim, &holder)))
}

fn taken(context: &OperatorContext, claim: &Claim, holder: &ResourceId) -> String {
    claim
        .anonymous
        .clone()
        .unwrap_or_else(|| format!("{} is held by {}", claim.key, name_for(context.id(), holder)))
}

/// What the status of `reader` may call `other`.
pub(super) fn name_for(reader: &ResourceId, other: &ResourceId) -> String {
    if other.is_visible_to(reader) {
        other.to_string()
    } else {
        "a resource in another namespace".into()
    }
}

/// Keeps `policy` from deleting the targets of `inventory` that another resource holds by now.
pub(super) fn retain_lost(
    context: &OperatorContext,
    target: &dyn Target,
    inventory: &Inventory,
    policy: &mut Policy,
) {
    let is_anothers = context.reads().held_by_another();
    let lost = inventory
        .iter()
        .filter(|it| target.claims(&it.at, it.id.as_deref()).iter().any(&*is_anothers));
    lost.for_each(|record| policy.retained.insert(&record.at));
}

/// The next `status.claims`: the claims of what the resource owns, and of what it could still act on. `before` is the
/// present list. `None` for an observer.
pub(super) fn held(
    context: &OperatorContext,
    target: &dyn Target,
    desired: &DesiredState,
    rest: &ChangeSet,
    before: &[String],
) -> Option<Vec<String>> {
    if !context.mode_allows_writes() {
        return None;
    }
    let contending: Vec<_> =
        rest.changes.iter().filter(|it| target.can_write() && could_act(it)).collect();
    let is_owned = rest.inventory.iter().any(|record| desired.claims_cover(&record.at));
    let is_pending = contending.iter().any(|it| desired.claims_cover(it.at()));
    let mut claims = if is_owned || is_pending { desired.claims.clone() } else { Vec::new() };
    claims.extend(rest.inventory.iter().flat_map(|it| target.claims(&it.at, it.id.as_deref())));
    claims.extend(contending.iter().flat_map(|it| of_change(target, it)));
    let is_anothers = context.reads().held_by_another();
    claims.retain(|claim| !is_anothers(claim));

    // A target that is not as desired may still use a key that the spec has dropped, such as an old hostname. The
    // earlier claims stay until that target has been written.
    let differing = rest.changes.iter().filter(|it| !it.is_in_sync() && !it.is_due());
    let mut unsettled = differing.map(Change::at).chain(&desired.kept);
    let keeps_earlier = is_owned && unsettled.any(|at| desired.claims_cover(at));
    Some(with(if keeps_earlier { before.to_vec() } else { Vec::new() }, &claims))
}

fn of_change(target: &dyn Target, change: &Change) -> Vec<Claim> {
    target.claims(change.at(), change.live().map(|live| live.id.as_str()))
}

/// Whether only an approval or an outage keeps the resource from writing. One that lacks the right to, or
/// whose mode or spec rules it out, must not squat on the key.
fn could_act(change: &Change) -> bool {
    let is_outage = change.problem().is_some_and(|it| it.reason() == Some(Reason::Unreachable));
    !change.is_prune() && (change.awaits_approval() || is_outage)
}
