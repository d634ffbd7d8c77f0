//! Applying as a Chary resource: a target has one owner, who takes the manifest's fields over from their installer,
//! and leaves ignored paths alone.

mod admission;
mod applied_fields;
mod body;
mod collateral;
mod handover;
mod installation;
mod notes;
mod overrides;

use std::ops::ControlFlow;

use async_trait::async_trait;
use chary_client::Error;
use chary_plan::kubernetes::health::Question;
use chary_plan::kubernetes::{Notes, job};
use chary_plan::{
    Basis, Desired, Doc, Failure, Fingerprinter, InventoryState, Live, Managers, Mark, Memo,
    PathSet, Prediction, Reason, Record, Ref, Step, WriteResult, Written, kubernetes,
};
use serde_json::Value;

use self::applied_fields::Lost;
pub(super) use self::body::ignored_paths;
pub(super) use self::notes::masks;
use super::predict::{Admitted, DryRun};
use super::write::same_content;
use super::{ApplyRules, Authorship, KubeTarget, advice, estimate, field_manager, unchanged};
use crate::ReadOnlyCluster;

/// A Chary resource, and the installation of the operator that it belongs to.
pub struct Owner {
    pub at: Ref,
    /// The operator's key. A command does not have it, and goes by the installation's id in the inventory.
    pub key: Option<Fingerprinter>,
    /// The place of the cluster that the operator runs in.
    pub home: String,
}

impl Owner {
    /// `cluster` as this resource writes to it.
    pub fn target(self, cluster: &ReadOnlyCluster) -> KubeTarget<Self> {
        KubeTarget::new(cluster, field_manager(&self.at), self)
    }
}

#[async_trait]
impl ApplyRules for KubeTarget<Owner> {
    fn body(&self, desired: &Desired, live: Option<&Live>) -> Result<Doc, Failure> {
        body::build(desired, live, &self.manager)
    }

    fn content(&self, object: &Value) -> Doc {
        kubernetes::content(object)
    }

    async fn observed(
        &self,
        object: Value,
        desired: Option<&Desired>,
        record: Option<&Record>,
    ) -> Result<Live, Failure> {
        let mut live = self.live(object, &notes::masks(desired, record));
        if self.is_foreign(&live, record).await? {
            live.mark = Mark::Foreign;
        }
        Ok(if desired.is_some() { self.judged(live).await } else { live })
    }

    async fn predict_apply(
        &self,
        desired: &Desired,
        body: &Doc,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Error> {
        // A dry run keeps the fields that only the lost entry had, and the write removes them.
        if let Some(live) = live
            && let Some(lost) = Lost::of(&desired.at, live, record)
            && let ControlFlow::Continue(dry_run) =
                self.dry_run(&desired.at, body, Some(live)).await?
        {
            return Ok(self.without_dropped_fields(desired, body, live, &lost, dry_run).await?);
        }
        let ask = async || match self.dry_run(&desired.at, body, live).await? {
            ControlFlow::Break(estimate) => Ok(estimate),
            ControlFlow::Continue(dry_run) => self.unless_edited(&desired.at, live, dry_run).await,
        };
        let mut prediction = match (ask().await, live) {
            // A target that needs no write needs no admission. Otherwise an application's own broken webhook would
            // block the very plan that mends it.
            (Err(error), Some(live))
                if error.failure.message.contains("webhook \"")
                    && self.needs_no_write(&desired.at, body, live) =>
            {
                return Ok(Prediction::skipped(live));
            }
            (prediction, _) => prediction?,
        };
        if let Some(admitted) = Admitted::of(desired, body, live, &prediction)
            && self.differs_beyond_admission(&admitted, live, record, &mut prediction)
        {
            // An approval must be bound to the manifest, so no value of the manifest is hidden.
            admitted.hide_made_up(&mut prediction, body.expose(), ask()).await?;
        }
        Ok(prediction)
    }

    async fn annotate_update(
        &self,
        desired: &Desired,
        _: &Doc,
        live: &Live,
        record: Option<&Record>,
        prediction: &mut Prediction,
    ) -> Result<(), Failure> {
        let collateral = collateral::hold(&self.collateral(&desired.at, live, prediction).await?);
        prediction.hold = prediction.hold.take().or(collateral);
        prediction.rewrite = self.needs_rewrite(desired, live, prediction, record);
        let staying = handover::staying(&live.managers, prediction, &self.manager);
        prediction.warnings.extend(staying);
        prediction.memo = applied_fields::memo(desired, &live.whole, &live.managers, &self.manager);
        Ok(())
    }

    fn refused(&self, at: &Ref, error: Error, body: Doc, live: Option<&Live>) -> Prediction {
        let failure = advice::for_owner(error, at, live.is_some());
        match live {
            Some(_) => Prediction::refused(failure, live),
            None => Prediction { refusal: Some(failure), ..Prediction::of(body) },
        }
    }

    fn memo_of_create(&self, desired: &Desired) -> Memo {
        notes::memo(&self.notes(desired, None, None, &desired.doc))
    }

    async fn write_in_place(&self, step: &Step) -> Result<Written, Failure> {
        let (at, body) = (&step.desired.at, self.body(&step.desired, step.live.as_ref())?);
        let mut planned = step.live.clone();
        if let Some(foreign) = planned.as_ref().filter(|live| live.mark == Mark::Foreign) {
            let Some(signed) = self.signed(step, foreign).await? else { return Ok(Written::Moved) };
            planned = Some(signed);
        }
        if let Some(live) = planned
            .as_ref()
            .filter(|_| step.prediction.managers.applied_by(&self.manager).is_some())
            && let Some(lost) = Lost::of(at, live, step.record.as_ref())
        {
            let Some(now) = self.refreshed(at, live, &same_content).await? else {
                return Ok(Written::Moved);
            };
            let managers = self.restored(&step.desired, live, &lost, &step.prediction.managers);
            planned = Some(self.live(
                self.cluster.set_managers(&now.whole, &managers, &self.manager).await?,
                body.sensitive(),
            ));
        }
        let Some(applied) = self.apply_if(at, &body, &self.manager, planned, &same_content).await?
        else {
            return Ok(Written::Moved);
        };
        let applied = self.live(applied, body.sensitive());
        let notes =
            self.notes(&step.desired, step.live.as_ref(), step.record.as_ref(), &applied.content);
        let (live, refusal) =
            match self.edit_managers(at, &applied, |it| self.settled(at, it, &notes)).await {
                Ok(live) => (live, None),
                Err(failure) if failure.reason == Reason::Stale => return Err(failure),
                // The apply has happened, and the inventory must say so.
                Err(failure) => (applied, Some(failure)),
            };
        self.reader.watches().saw(&self.cluster, at, Some(live.whole.expose())).await;
        let mut memo = notes::memo(&notes);
        job::note(live.whole.expose(), Some(&step.desired), &mut memo);
        memo.extend(self.overrides(step, &body, &live));
        memo.extend(applied_fields::memo(
            &step.desired,
            &live.whole,
            &live.managers,
            &self.manager,
        ));
        Ok(WriteResult { live: self.judged(live).await, memo, refusal }.into())
    }

    /// The owner's target is gone, and the object that has its name now is somebody else's.
    fn delete_of_replaced(&self, _: &Ref) -> Result<(), Failure> {
        Ok(())
    }
}

impl KubeTarget<Owner> {
    fn restored(
        &self,
        desired: &Desired,
        live: &Live,
        lost: &Lost,
        predicted: &Managers,
    ) -> Managers {
        let ignored = body::ignored_paths(desired, live.content.expose()).concat();
        applied_fields::restored(predicted, &lost.fields(predicted, &ignored), &self.manager)
    }

    /// The prediction of `dry_run`, once the `lost` entry is back and has removed what `body` no longer has.
    async fn without_dropped_fields(
        &self,
        desired: &Desired,
        body: &Doc,
        live: &Live,
        lost: &Lost,
        DryRun { mut object, prediction }: DryRun,
    ) -> Result<Prediction, Failure> {
        let managers = self.restored(desired, live, lost, &prediction.managers);
        estimate::drop_unlisted_of(&mut object, body.expose(), &managers, &self.manager);
        let mut after = self.predicted(&object, body).after;
        if after.expose() != prediction.after.expose() {
            after = self
                .with_defaults(&desired.at, live, after)
                .await?
                .masking(body.sensitive().to_vec());
        }
        Ok(match after.expose() == prediction.after.expose() {
            true => prediction,
            false => Prediction { after, basis: Basis::Estimated, hold: lost.hold(), ..prediction },
        })
    }

    /// Whether field ownership alone proves that applying `body` changes nothing. A default within a list is part of
    /// the list's value, so the defaults that the input's CRD has are tried too.
    fn needs_no_write(&self, at: &Ref, body: &Doc, live: &Live) -> bool {
        let changes_nothing = |body: &Value| {
            unchanged::changes_nothing(body, live.whole.expose(), &live.managers, &self.manager)
        };
        let mut defaulted = body.expose().clone();
        self.prerequisites.iter().for_each(|input| input.scopes.fill_defaults(at, &mut defaulted));
        changes_nothing(body.expose())
            || changes_nothing(&unchanged::with_lists_of(body.expose(), &defaulted))
    }

    /// `live` with its health, where that takes a rule of the owner's or a look at the cluster.
    async fn judged(&self, mut live: Live) -> Live {
        if let Some(rules) = &self.health_rules {
            live.verdict = rules.judge(&live.whole).await;
        }
        let object = live.whole.expose();
        if live.verdict.is_none()
            && matches!(self.authorship, Authorship::User)
            && Question::about(object).is_some()
        {
            live.verdict = Some(ReadOnlyCluster::from(&self.cluster).health(object).await);
        }
        live
    }

    /// Signs a target of another installation before it is taken over. That installation would otherwise take our write
    /// for drift, and undo it.
    /// `None` if the target has moved.
    async fn signed(&self, step: &Step, foreign: &Live) -> Result<Option<Live>, Failure> {
        let Step { desired, record, .. } = step;
        let Some(now) = self.refreshed(&desired.at, foreign, &same_content).await? else {
            return Ok(None);
        };
        let notes = self.notes(desired, Some(&now), record.as_ref(), &now.content);
        let sign = |managers: &Managers| notes.written_to(managers, &desired.at.api_version);
        let signed = self.edit_managers(&desired.at, &now, sign).await?;
        Ok(Some(signed).filter(|it| it.id == foreign.id && same_content(foreign, it)))
    }

    /// Whether an owner's apply is due although it changes no content.
    fn needs_rewrite(
        &self,
        desired: &Desired,
        live: &Live,
        Prediction { after, managers: next, .. }: &Prediction,
        record: Option<&Record>,
    ) -> bool {
        let notes = self.notes(desired, Some(live), record, after);
        // An entry in another version would fail every apply once that version is retired.
        let is_of_other_version = live
            .managers
            .apply_of(&self.manager)
            .is_some_and(|it| it.api_version != desired.at.api_version);
        if is_of_other_version || self.settled(&desired.at, next, &notes) != *next {
            return true;
        }
        let Some(record) = record.filter(|record| record.state != InventoryState::Creating) else {
            return false;
        };
        let ours =
            |managers: &Managers| managers.applied_by(&self.manager).cloned().unwrap_or_default();
        let (now, then) = (ours(&live.managers), ours(next));
        let ignored = body::ignored_paths(desired, live.content.expose()).concat();
        let ignored = PathSet::from_iter(&ignored);
        let mut moving =
            now.without(&then).members().into_iter().chain(then.without(&now).members());
        moving.any(|path| !ignored.covers(&path)) || notes::remembered(Some(record)) != notes
    }

    /// What to remember once `desired` is written over `live`, and has left `object`.
    fn notes(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
        object: &Doc,
    ) -> Notes {
        let noted = live.map(|live| Notes::of(live.whole.expose()).sensitive).unwrap_or_default();
        let earlier = [noted, notes::remembered(record).sensitive].concat();
        Notes {
            installation: self.signature(record),
            sensitive: notes::sensitive(desired, &earlier, object),
        }
    }

    /// `managers` as an owner's write leaves them.
    fn settled(&self, at: &Ref, managers: &Managers, notes: &Notes) -> Managers {
        notes.written_to(&handover::completed(managers, &self.manager), &at.api_version)
    }
}
