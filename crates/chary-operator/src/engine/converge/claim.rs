//! A pass's part in the contest for claims.

use chary_plan::{Claim, Failure, Reason, Target};

use super::plan::Planned;
use crate::engine::claims::Answer;
use crate::engine::decide::Need;
use crate::engine::ledger::Interrupt;
use crate::engine::outcome::{Outcome, State, TargetOutcome};
use crate::engine::pass::Pass;
use crate::engine::{ResourceId, Wanted, inventory};

impl Pass {
    pub(super) fn claims_before_looking(&self, target: &dyn Target, wanted: &Wanted) -> Vec<Claim> {
        let of_targets = wanted.targets.iter().flat_map(|want| {
            let id =
                inventory::find(&self.ledger.status.common, &want.at).and_then(|record| record.id);
            target.claims(&want.at, id.as_deref())
        });
        wanted.claims.iter().cloned().chain(of_targets).collect()
    }

    /// Reserves `claims`, or returns a loser's outcome. An observer takes no part.
    pub(super) fn compete(&mut self, claims: &[Claim]) -> Result<Option<Outcome>, Interrupt> {
        if !self.inputs.may_write() {
            return Ok(None);
        }
        let found = &self.ledger.found;
        match self.engine.store.claims(|index| index.ask(&found.id, &found.outline.via, claims)) {
            Answer::Granted => Ok(None),
            Answer::Undecided => Err(Interrupt::Undecided),
            Answer::Lost(claim, holder) => {
                // Its other claims stay: what it wrote under them still stands.
                self.ledger.status.common.claims.retain(|held| *held != claim.id());
                let mut message = self.taken(&claim, &holder);
                // An anonymous one must read exactly like the target's own refusal.
                if claim.anonymous.is_none() {
                    message +=
                        "; this resource writes nothing, and goes on by itself once that is free";
                }
                Ok(Some(Outcome::Lost(Failure::new(Reason::Conflict, message))))
            }
        }
    }

    pub(super) fn foresee_conflict(&self, claims: &[Claim]) -> Option<String> {
        let holder = |claim| self.engine.holder(claim).filter(|holder| holder != self.inputs.id());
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

    /// Adds to `status.claims`, ahead of a write.
    pub(super) fn add_claims(&mut self, claims: &[Claim]) {
        let held = &mut self.ledger.status.common.claims;
        held.extend(claims.iter().map(Claim::id));
        held.sort();
        held.dedup();
    }

    /// Sets `status.claims` at the end of a pass: those of what it owns, and of what it could still act on.
    pub(super) fn record_claims(
        &mut self,
        target: &dyn Target,
        wanted: &Wanted,
        outcomes: &[TargetOutcome],
    ) {
        if !self.inputs.may_write() {
            return;
        }
        let records = inventory::records(&self.ledger.status.common);
        let contending: Vec<_> =
            outcomes.iter().filter(|it| target.can_write() && could_act(it)).collect();
        let is_standing = records.iter().any(|record| wanted.claims_cover(&record.at));
        let is_pending = contending.iter().any(|it| wanted.claims_cover(&it.plan.at));
        let mut claims = if is_standing || is_pending { wanted.claims.clone() } else { Vec::new() };
        claims.extend(
            records.iter().flat_map(|record| target.claims(&record.at, record.id.as_deref())),
        );
        claims.extend(contending.iter().flat_map(|it| {
            target.claims(&it.plan.at, it.live.as_ref().map(|live| live.id.as_str()))
        }));
        claims.retain(|claim| {
            self.engine.holder(claim).is_none_or(|holder| holder == *self.inputs.id())
        });
        // While something of ours is not as wanted, it may still stand under a key that the spec has left.
        let differing = outcomes.iter().filter(|it| it.state != State::Matches);
        let mut unsettled = differing.map(|it| &it.plan.at).chain(&wanted.kept);
        if !is_standing || !unsettled.any(|at| wanted.claims_cover(at)) {
            self.ledger.status.common.claims.clear();
        }
        self.add_claims(&claims);
    }
}

/// Whether only an approval or an outage keeps the resource from writing. One that lacks the right to, or
/// whose mode or spec rules it out, must not squat on the key.
fn could_act(outcome: &TargetOutcome) -> bool {
    let is_outage = outcome.failure().is_some_and(|failure| failure.reason == Reason::Unreachable);
    outcome.need != Need::Prune && (outcome.state == State::AwaitsApproval || is_outage)
}

/// Adds the claims that only a look could tell, such as the id of a row to adopt. True if there are any.
pub(super) fn add_discovered(
    claims: &mut Vec<Claim>,
    target: &dyn Target,
    planned: &[Planned],
) -> bool {
    let known = claims.len();
    for TargetOutcome { plan, live, .. } in
        planned.iter().map(|it| &it.outcome).filter(|it| it.need != Need::Prune)
    {
        for claim in live.iter().flat_map(|live| target.claims(&plan.at, Some(&live.id))) {
            if !claims.contains(&claim) {
                claims.push(claim);
            }
        }
    }
    claims.len() > known
}
