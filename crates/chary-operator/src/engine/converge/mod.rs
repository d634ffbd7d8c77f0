//! Bringing a resource's targets to what it wants: claim, plan, decide, record, write.

mod claim;
mod plan;
mod write;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use chary_plan::{Failure, Target};

use self::write::Progress;
use super::Wanted;
use super::ledger::Interrupt;
use super::outcome::{Outcome, Targets};
use super::pass::Pass;

/// How often a pass plans: again when a target moved under it, or when one waited for another.
const ROUNDS: usize = 4;

impl Pass {
    pub(super) async fn converge(&mut self) -> Result<Outcome, Interrupt> {
        if self.inputs.policy().suspend {
            return Ok(Outcome::Suspended);
        }
        if self.inputs.may_write() && !self.ledger.found.has_finalizer() {
            self.ledger.add_finalizer().await?;
        }
        if !self.inputs.may_write() && !self.is_braked() {
            self.ledger.status.common.claims.clear();
        }
        match self.kind.complete(&self.inputs).await {
            Ok(Some(spec)) if self.inputs.may_write() => {
                return self.ledger.patch_spec(spec).await.and(Err(Interrupt::Superseded));
            }
            Ok(_) => {}
            Err(failure) => return Ok(Outcome::Stopped(failure)),
        }
        let (target, wanted) = match self.ask_kind().await {
            Ok(Some(both)) => both,
            Ok(None) => return Ok(Outcome::Passive),
            Err(failure) => return Ok(Outcome::Stopped(failure)),
        };

        let mut claims = self.claims_before_looking(&*target, &wanted);
        if let Some(lost) = self.compete(&claims)? {
            return Ok(lost);
        }
        let mut all = Vec::new();
        for _ in 0..ROUNDS {
            let mut planned = self.plan(&*target, &wanted).await;
            if claim::add_discovered(&mut claims, &*target, &planned)
                && let Some(lost) = self.compete(&claims)?
            {
                return Ok(lost);
            }
            let progress = self.write(&*target, &mut planned, &claims).await?;
            all = planned.into_iter().map(|planned| planned.outcome).collect();
            if progress == Progress::Done {
                break;
            }
        }
        self.record_claims(&*target, &wanted, &all);
        Ok(Outcome::Targets(Targets {
            all,
            shortfall: wanted.shortfall,
            foreseen: self.foresee_conflict(&claims),
        }))
    }

    async fn ask_kind(&mut self) -> Result<Option<(Arc<dyn Target>, Wanted)>, Failure> {
        let Some(target) = self.kind.connect(&self.inputs).await? else { return Ok(None) };
        let wanted = self.kind.want(&self.inputs).await?;
        let mut hasher = DefaultHasher::new();
        // An edit, or a person's asking, starts a fight afresh.
        (self.ledger.found.generation, self.inputs.request()).hash(&mut hasher);
        wanted.targets.iter().for_each(|want| want.doc.expose().hash(&mut hasher));
        self.fight.wanting(hasher.finish());
        Ok(Some((target, wanted)))
    }
}
