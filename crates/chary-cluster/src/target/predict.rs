//! What an apply would leave.

use chary_plan::{
    Basis, Desired, Doc, Failure, FieldPolicy, InventoryState, Live, Managers, Method, Op, PathSet,
    Prediction, Reason, Record, Ref, Target, diff, kubernetes, schema,
};
use serde_json::Value;

use super::write::same_content;
use super::{
    Applier, DryRuns, KubeTarget, advice, body, collateral, estimate, handover, migration, notes,
    side_effects, unchanged, version,
};
use crate::{Effect, Error, Patch, apply_patch};

/// So many fields are named where an apply would stop halfway.
const FIELDS_NAMED: usize = 5;

impl KubeTarget {
    pub(super) async fn predict_apply(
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
        let admitted = async {
            let mut prediction = self.dry_run(at, &body, live).await?;
            self.allow_for_admission(desired, &body, live, record, &mut prediction).await?;
            Ok::<_, Error>(prediction)
        };
        let mut prediction = match (admitted.await, live) {
            (Ok(prediction), _) => prediction,
            (Err(error), Some(old))
                if desired.allowed == Method::Replace && advice::is_immutable(&error) =>
            {
                self.predict_replacement(&body, old).await?
            }
            (Err(error), _) => return self.refused(at, error, body, live),
        };
        if let Some(live) = live.filter(|_| prediction.method == Method::InPlace) {
            self.look_closer(desired, &body, live, record, &mut prediction).await?;
        }
        if (self.fields, self.applier) == (FieldPolicy::Kubectl, Applier::Kubectl) {
            prediction.warnings.extend(apply_patch::kubectl_warning(&body));
        }
        Ok(prediction)
    }

    /// Adds what the diff of an update does not tell.
    async fn look_closer(
        &self,
        desired: &Desired,
        body: &Doc,
        live: &Live,
        record: Option<&Record>,
        prediction: &mut Prediction,
    ) -> Result<(), Failure> {
        let at = &desired.at;
        let (before, after) = (live.whole.expose(), prediction.after.expose());
        if kubernetes::is_crd(at) && live.content.expose() != after {
            prediction.findings = schema::check(before, after);
            self.prerequisites.iter().for_each(|input| input.note_crd(before, after));
        }
        let managers = &prediction.managers;
        match self.fields {
            FieldPolicy::Owner => {
                prediction.hold = collateral::hold(&self.collateral(at, live, prediction).await?);
                prediction.rewrite = self.needs_rewrite(desired, live, prediction, record);
                let staying = handover::staying(&live.managers, prediction, &self.manager);
                prediction.warnings.extend(staying);
            }
            FieldPolicy::Kubectl => {
                let unmanaged = side_effects::unmanaged(after, managers, &self.manager);
                prediction.unmanaged = live.content.lasting_paths(&unmanaged);
                prediction.unmanaged.dedup();
                prediction.warnings.extend(side_effects::of_applying(
                    body.expose(),
                    before,
                    after,
                    managers,
                ));
            }
        }
        Ok(())
    }

    /// What is applied, without preconditions.
    pub(super) fn body(&self, desired: &Desired, live: Option<&Live>) -> Result<Doc, Failure> {
        match self.fields {
            FieldPolicy::Owner => body::build(desired, live, &self.manager),
            FieldPolicy::Kubectl => Ok(desired.doc.clone()),
        }
    }

    /// Asks the server, where it can be asked and must be.
    pub(super) async fn dry_run(
        &self,
        at: &Ref,
        body: &Doc,
        live: Option<&Live>,
    ) -> Result<Prediction, Error> {
        let manifest = body.expose();
        advice::check_secret(manifest)?;
        let estimated = |needs, warnings| {
            let mut after = estimate::apply(manifest, live, &self.manager);
            self.prerequisites.iter().for_each(|input| input.scopes.fill_defaults(at, &mut after));
            Ok(Prediction {
                basis: Basis::Estimated,
                needs,
                warnings,
                ..self.predicted(&after, body)
            })
        };
        if let Some(input) = self.prerequisites.as_ref().filter(|input| input.will_define(at)) {
            if self.can_write() {
                input.check_rights(&self.cluster, at).await?;
            }
            return estimated(input.definition(at), Vec::new());
        }
        if let Some(live) = live.filter(|_| self.dry_runs == DryRuns::WhereNeeded)
            && unchanged::changes_nothing(
                manifest,
                live.whole.expose(),
                &live.managers,
                &self.manager,
            )
        {
            return Ok(Prediction::skipped(live));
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
            (reply, _) => reply?,
        };

        let (mut object, before) = (reply.body, live.map(|live| live.whole.expose()));
        kubernetes::mark_assigned(&mut object, manifest, before);
        let mut prediction = match live {
            Some(live) if before == Some(&object) => {
                Prediction { basis: Basis::Validated, ..Prediction::skipped(live) }
            }
            _ => self.predicted(&object, body),
        };
        prediction.warnings = reply.warnings;
        let Some(live) = live else { return Ok(prediction) };
        if self.fields == FieldPolicy::Kubectl {
            self.dry_run_migration(at, body, live, &object, &mut prediction).await?;
            prediction.rewrite = self.can_write()
                && live.content.expose() == prediction.after.expose()
                && self.changes_records(live, &object, &prediction);
        }
        // Somebody's edit between the read and the dry run would show as our change.
        if version(&object) != version(live.whole.expose())
            && live.content.expose() != prediction.after.expose()
            && self.refreshed(at, live, &same_content).await?.is_none()
        {
            return Err(Failure::stale(at).into());
        }
        Ok(prediction)
    }

    /// Adds the second apply that kubectl makes of an object that was last applied client-side.
    async fn dry_run_migration(
        &self,
        at: &Ref,
        body: &Doc,
        live: &Live,
        applied: &Value,
        first: &mut Prediction,
    ) -> Result<(), Error> {
        let (manifest, managers) = (body.expose(), &first.managers);
        let Some(mut pruned) = migration::pruned(applied, managers, &self.manager, self.applier)
        else {
            return Ok(());
        };
        let rest = self.content(&pruned);
        if first.after.expose() == rest.expose() {
            return Ok(());
        }
        if let Some(string_data) =
            manifest.get("stringData").filter(|_| kubernetes::is_secret(manifest))
        {
            pruned["stringData"] = string_data.clone();
        }
        let patch = migration::patch(live.whole.expose(), &pruned);
        let patch = Patch::of(at, &live.whole, &patch).making(body);
        match self.cluster.json_patch(patch, &self.manager, Effect::DryRun).await {
            // The patch only stands in for an apply, so its record of ownership is not the one to be.
            Ok(mut reply) => {
                kubernetes::mark_assigned(&mut reply.body, manifest, Some(live.whole.expose()));
                first.after = self.content(&reply.body);
            }
            Err(error) if error.failure.reason == Reason::Invalid => {
                let changes = diff(&first.after, &rest, managers, managers);
                let removals = changes.iter().filter(|change| change.op == Op::Remove);
                let paths: Vec<_> =
                    removals.take(FIELDS_NAMED).map(|it| it.path.to_string()).collect();
                first.refusal = Some(advice::explain(error, manifest, Some(live.whole.expose())).context(format!(
                    "only partly applied: kubectl makes the changes shown, then fails to remove what \
                     only the last client-side apply had ({}), and still exits 0",
                    paths.join(", ")
                )));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// A refusal of the content is a prediction. One of the caller, or no answer at all, is not.
    fn refused(
        &self,
        at: &Ref,
        error: Error,
        body: Doc,
        live: Option<&Live>,
    ) -> Result<Prediction, Failure> {
        if error.is_stale() || error.failure.reason == Reason::Stale {
            return Err(Failure::stale(at));
        }
        let is_unanswered = error.is_missing_right() || error.failure.reason == Reason::Unreachable;
        let failure = match self.fields {
            FieldPolicy::Owner => advice::for_owner(error, at, live.is_some()),
            FieldPolicy::Kubectl => {
                advice::explain(error, body.expose(), live.map(|it| it.whole.expose()))
            }
        };
        match (live, self.fields) {
            _ if is_unanswered => Err(failure),
            (None, FieldPolicy::Owner) => {
                Ok(Prediction { refusal: Some(failure), ..Prediction::of(body) })
            }
            _ => Ok(Prediction::refused(failure, live)),
        }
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
        if self.settled(&desired.at, next, &notes) != *next {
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
        moving.any(|path| !ignored.covers(&path)) || !notes::is_remembered(record, &notes, desired)
    }

    pub(super) fn predicted(&self, object: &Value, body: &Doc) -> Prediction {
        let after = self.content(object).masking(body.sensitive().to_vec());
        Prediction { managers: Managers::of(object), ..Prediction::of(after) }
    }
}
