//! What an apply would leave, by a dry run or else by an estimate.

use std::ops::ControlFlow;

use chary_client::{Effect, Error};
use chary_plan::schema::{Finding, Impact};
use chary_plan::{
    Basis, Desired, Doc, Failure, Live, Managers, Method, Path, Prediction, Reason, Record, Ref,
    Step, Target, kubernetes,
};
use serde_json::Value;

use super::write::same_content;
use super::{ApplyRules, KubeTarget, advice, estimate, made_up, unmanaged, version};
use crate::{Among, ReadOnlyCluster};

/// The server's answer to a dry run.
pub(super) struct DryRun {
    pub prediction: Prediction,
    /// The whole object that the server would store.
    pub object: Value,
}

impl<W> KubeTarget<W>
where
    Self: ApplyRules,
{
    pub(super) async fn predict_write(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        let at = &desired.at;
        let body = match self.body(desired, live) {
            Ok(body) => body,
            Err(failure) => {
                return Ok(Prediction {
                    basis: Basis::Malformed,
                    ..Prediction::refused(failure, live)
                });
            }
        };
        let predicted = async {
            advice::check_secret(body.expose())?;
            self.predict_apply(desired, &body, live, record).await
        };
        let mut prediction = match (predicted.await, live) {
            (Ok(prediction), _) => prediction,
            (Err(error), Some(old))
                if desired.allowed == Method::Replace && advice::is_immutable(&error) =>
            {
                self.predict_replacement(&body, old).await?
            }
            (Err(error), _) if error.is_stale() || error.failure.reason == Reason::Stale => {
                return Err(Failure::stale(at));
            }
            // A refusal of the content is a prediction. A refusal of the caller, or no answer at all, is not.
            (Err(error), _) => {
                let is_unanswered = error.is_missing_right() || error.is_unanswered();
                let attempt = self.refused_content(&error, &body, live);
                let mut refused = self.refused(at, error, body, live);
                if let Some(failure) = refused.refusal.take_if(|_| is_unanswered) {
                    return Err(failure);
                }
                return Ok(Prediction { after: attempt.unwrap_or(refused.after), ..refused });
            }
        };
        if let Some(live) = live.filter(|_| prediction.method == Method::InPlace) {
            let (before, after) = (live.whole.expose(), prediction.after.expose());
            if kubernetes::is_crd(at) && live.content.expose() != after {
                self.prerequisites.iter().for_each(|input| input.note_crd(before, after));
                prediction.findings = self.findings(before, after).await;
            }
            // Only a whole application's manifests are meant to be all that there is. An Object's may be a part.
            if self.prerequisites.is_some() {
                prediction.unmanaged = live.content.lasting_paths(&unmanaged::paths(
                    after,
                    &prediction.managers,
                    &self.manager,
                ));
                prediction.unmanaged.dedup();
            }
            self.annotate_update(desired, &body, live, record, &mut prediction).await?;
        }
        prediction.warnings.extend(self.warning(&body));
        Ok(prediction)
    }

    /// An estimate of the content that the server has refused, so that the plan shows the change beside the refusal.
    fn refused_content(&self, error: &Error, body: &Doc, live: Option<&Live>) -> Option<Doc> {
        // A Secret of the wrong shape has its values where no mask expects them.
        let is_shown = matches!(error.failure.reason, Reason::Invalid | Reason::Forbidden)
            && advice::check_secret(body.expose()).is_ok();
        let live = live.filter(|_| is_shown)?;
        Some(self.predicted(&estimate::apply(body.expose(), Some(live), &self.manager), body).after)
    }

    /// What the update of the CRD `before` to `after` would do to its stored objects.
    pub(super) async fn findings(&self, before: &Value, after: &Value) -> Vec<Finding> {
        ReadOnlyCluster::from(&self.cluster)
            .count_affected(before, Impact::of(before, after), Among::All)
            .await
    }

    /// Whether a finding of `step` that touched no stored object does by now. Its plan may have gone through for that reason.
    pub(super) async fn touches_more(&self, step: &Step) -> bool {
        let untouched =
            |findings: &[Finding]| findings.iter().filter(|it| it.touches_nothing()).count();
        let planned = untouched(&step.prediction.findings);
        let Some(live) = step.live.as_ref().filter(|_| planned > 0) else { return false };
        untouched(&self.findings(live.whole.expose(), step.prediction.after.expose()).await)
            < planned
    }

    /// Asks the server. It breaks with an estimate if the server cannot tell before another part of the plan is applied.
    pub(super) async fn dry_run(
        &self,
        at: &Ref,
        body: &Doc,
        live: Option<&Live>,
    ) -> Result<ControlFlow<Prediction, DryRun>, Error> {
        let manifest = body.expose();
        let estimated = |needs, warnings| {
            let mut after = estimate::apply(manifest, live, &self.manager);
            self.prerequisites.iter().for_each(|input| input.scopes.fill_defaults(at, &mut after));
            Ok(ControlFlow::Break(Prediction {
                basis: Basis::Estimated,
                needs,
                warnings,
                ..self.predicted(&after, body)
            }))
        };
        if let Some(input) = self.prerequisites.as_ref().filter(|input| input.will_define(at)) {
            if self.can_write() {
                input.check_rights(&self.cluster, at).await?;
            }
            return estimated(input.definition(at), Vec::new());
        }
        let reply = self.apply(at, body, &self.manager, live, Effect::DryRun).await;
        let reply = match (reply, &self.prerequisites) {
            (Err(error), Some(input)) if let Some(missed) = input.will_supply(at, &error) => {
                return estimated(Some(missed.clone()), Vec::new());
            }
            (Err(error), Some(input)) if input.will_redefine(at, &error) => {
                let warning = format!("the CRD that this input replaces refuses it: {error}");
                return estimated(input.definition(at), vec![warning]);
            }
            // The write mends the entry that fails this dry run.
            (Err(error), _) if error.retired_version().is_some() => {
                return estimated(None, Vec::new());
            }
            (reply, _) => reply?,
        };

        let (mut object, before) = (reply.body, live.map(|live| live.whole.expose()));
        kubernetes::mark_assigned(&mut object, manifest, before);
        let prediction = match live {
            Some(live) if before == Some(&object) => {
                Prediction { basis: Basis::Validated, ..Prediction::skipped(live) }
            }
            _ => self.predicted(&object, body),
        };
        Ok(ControlFlow::Continue(DryRun {
            prediction: Prediction { warnings: reply.warnings, ..prediction },
            object,
        }))
    }

    /// Fails as stale if somebody edited the target between its read and `dry_run`. That edit would show as our change.
    pub(super) async fn unless_edited(
        &self,
        at: &Ref,
        live: Option<&Live>,
        dry_run: DryRun,
    ) -> Result<Prediction, Error> {
        if let Some(live) = live
            && version(&dry_run.object) != version(live.whole.expose())
            && live.content.expose() != dry_run.prediction.after.expose()
            && self.refreshed(at, live, &same_content).await?.is_none()
        {
            return Err(Failure::stale(at).into());
        }
        Ok(dry_run.prediction)
    }

    pub(super) fn predicted(&self, object: &Value, body: &Doc) -> Prediction {
        let after = self.content(object).masking(body.sensitive().to_vec());
        Prediction { managers: Managers::of(object), ..Prediction::of(after) }
    }
}

/// A prediction that changes the target, and so may hold values that a mutating admission webhook has set.
pub(super) struct Admitted<'a> {
    pub body: &'a Doc,
    /// The target's content now.
    pub before: &'a Value,
    pub ignored: Vec<Path>,
}

impl<'a> Admitted<'a> {
    /// `None` if `prediction` changes nothing, or is an estimate.
    pub fn of(
        desired: &Desired,
        body: &'a Doc,
        live: Option<&'a Live>,
        prediction: &Prediction,
    ) -> Option<Self> {
        let before = live.map_or(&Value::Null, |live| live.content.expose());
        if prediction.basis != Basis::Validated || before == prediction.after.expose() {
            return None;
        }
        let mut ignored = super::owner::ignored_paths(desired, before).concat();
        ignored.extend(desired.ignored(before, prediction.after.expose()));
        Some(Self { body, before, ignored })
    }

    /// Makes each value that admission makes up anew, such as a time, read `(assigned on apply)`. `again` is a second
    /// dry run, which is made only if a value looks made up. What `sent` has is never hidden.
    pub async fn hide_made_up(
        &self,
        prediction: &mut Prediction,
        sent: &Value,
        again: impl Future<Output = Result<Prediction, Error>>,
    ) -> Result<(), Error> {
        let Self { body, before, ignored } = self;
        let Some(pause) =
            made_up::suspect(prediction.after.expose(), body.expose(), before, ignored)
        else {
            return Ok(());
        };
        tokio::time::sleep(pause).await;
        let again = again.await?.after;
        let hidden = made_up::hide_differences(
            &mut prediction.after,
            again.expose(),
            [before, sent],
            ignored,
        );
        if let Some(first) = hidden.first() {
            prediction.warnings.push(format!(
                "admission sets {first} anew on every write; ignore that path to leave it out of plans"
            ));
        }
        Ok(())
    }
}
