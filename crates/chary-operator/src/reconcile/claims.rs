//! A reconcile's part in the contest for claims.

use std::collections::HashSet;

use chary_api::status::Status;
use chary_plan::{Change, ChangeSet, Claim, Failure, Hold, Inventory, Reason, Target};

use super::status_writer::Interrupt;
use super::{DesiredState, Reconciliation, ResourceId};
use crate::runtime::Answer;

/// More would take as much room in a status as its inventory.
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

/// Adds the claims that only a look could tell, such as the id of a row to adopt. True if there are any.
pub(super) fn add_discovered(
    claims: &mut Vec<Claim>,
    target: &dyn Target,
    set: &ChangeSet,
) -> bool {
    let (count, mut known) = (claims.len(), claims.iter().map(Claim::id).collect::<HashSet<_>>());
    let found = set.changes.iter().filter(|it| it.live.is_some() && !it.is_prune());
    claims.extend(
        found.flat_map(|it| of_change(target, it)).filter(|claim| known.insert(claim.id())),
    );
    claims.len() > count
}

/// Adds to `status.claims`.
pub(super) fn add(status: &mut Status, claims: &[Claim]) {
    status.claims.extend(claims.iter().map(Claim::id));
    if status.claims.len() > MOST_SPELLED_OUT || status.claims.iter().any(|it| it.starts_with('#'))
    {
        status.claims.iter_mut().for_each(|id| *id = Claim::digest(id));
    }
    status.claims.sort();
    status.claims.dedup();
}

pub(super) fn remove(status: &mut Status, claims: impl IntoIterator<Item = Claim>) {
    let digests: HashSet<_> = claims.into_iter().map(|it| Claim::digest(&it.id())).collect();
    status.claims.retain(|held| !digests.contains(&Claim::digest(held)));
}

impl Reconciliation<'_> {
    /// Reserves `claims`, or returns the conflict that it has lost. An observer takes no part.
    pub(super) fn compete(&mut self, claims: &[Claim]) -> Result<Option<Failure>, Interrupt> {
        if !self.inputs.may_write() {
            return Ok(None);
        }
        let found = &self.writer.found;
        match self.runtime.store.claims(|index| index.ask(&found.id, &found.index_keys.via, claims))
        {
            Answer::Granted => Ok(None),
            Answer::Undecided => Err(Interrupt::Undecided),
            Answer::Lost(claim, holder) => {
                // Its other claims stay: what it wrote under them still stands.
                remove(&mut self.writer.status.common, [claim.clone()]);
                let mut message = self.taken(&claim, &holder);
                // An anonymous one must read exactly like the target's own refusal.
                if claim.anonymous.is_none() {
                    message +=
                        "; this resource writes nothing, and goes on by itself once that is free";
                }
                Ok(Some(Failure::new(Reason::Conflict, message)))
            }
        }
    }

    pub(super) fn foresee_conflict(&self, claims: &[Claim]) -> Option<String> {
        let holder = |claim| self.runtime.holder(claim).filter(|holder| holder != self.inputs.id());
        let (claim, holder) = claims.iter().find_map(|claim| Some((claim, holder(claim)?)))?;
        Some(format!("Manage would meet a conflict: {}.", self.taken(claim, &holder)))
    }

    fn taken(&self, claim: &Claim, holder: &ResourceId) -> String {
        match &claim.anonymous {
            Some(message) => message.clone(),
            None if holder.is_visible_to(self.inputs.id()) => {
                format!("{} is held by {holder}", claim.key)
            }
            None => format!("{} is held by a resource in another namespace", claim.key),
        }
    }

    /// Sets `status.claims` at the end: those of what it owns, and of what it could still act on.
    pub(super) fn record_claims(
        &mut self,
        target: &dyn Target,
        desired: &DesiredState,
        rest: &ChangeSet,
    ) {
        if !self.inputs.may_write() {
            return;
        }
        let contending: Vec<_> =
            rest.changes.iter().filter(|it| target.can_write() && could_act(it)).collect();
        let is_owned = rest.inventory.iter().any(|record| desired.claims_cover(&record.at));
        let is_pending = contending.iter().any(|it| desired.claims_cover(it.at()));
        let mut claims = if is_owned || is_pending { desired.claims.clone() } else { Vec::new() };
        claims.extend(rest.inventory.iter().flat_map(|it| target.claims(&it.at, it.id.as_deref())));
        claims.extend(contending.iter().flat_map(|it| of_change(target, it)));
        claims.retain(|claim| {
            self.runtime.holder(claim).is_none_or(|holder| holder == *self.inputs.id())
        });

        // While something of ours is not as desired, it may still stand under a key that the spec has left.
        let differing = rest.changes.iter().filter(|it| it.hold.is_some());
        let mut unsettled = differing.map(Change::at).chain(&desired.kept);
        let status = &mut self.writer.status.common;
        if !is_owned || !unsettled.any(|at| desired.claims_cover(at)) {
            status.claims.clear();
        }
        add(status, &claims);
    }
}

fn of_change(target: &dyn Target, change: &Change) -> Vec<Claim> {
    target.claims(change.at(), change.live.as_ref().map(|live| live.id.as_str()))
}

/// Whether only an approval or an outage keeps the resource from writing. One that lacks the right to, or
/// whose mode or spec rules it out, must not squat on the key.
fn could_act(change: &Change) -> bool {
    let is_outage = change.problem().is_some_and(|it| it.reason() == Some(Reason::Unreachable));
    !change.is_prune() && (change.hold == Some(Hold::Approval) || is_outage)
}
