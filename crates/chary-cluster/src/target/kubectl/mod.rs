//! Writing as `kubectl apply --server-side --force-conflicts` does, with a condition on each request.
//!
//! ```text
//! apply ──► if last applied client-side: merge managers, apply again ──► mend the annotation
//! ```
//!
//! After any of them, a new plan has the rest.

mod last_applied;
pub(super) mod migration;
mod side_effects;
mod three_way;
mod warning;

use std::collections::HashMap;
use std::ops::ControlFlow;

use async_trait::async_trait;
use chary_client::{Effect, Error, Patch};
use chary_plan::{
    Desired, Doc, Failure, Live, Lookup, Managers, Memo, Op, Prediction, Reason, Record, Ref, Step,
    Target, WriteResult, Written, diff, kubernetes,
};
use serde_json::Value;

use super::predict::Admitted;
use super::write::{partly_done, same_content};
use super::{ApplyRules, KubeTarget, advice, unchanged};
use crate::ReadOnlyCluster;

/// kubectl's own field manager for server-side apply.
pub const KUBECTL: &str = "kubectl";
/// So many fields are named if an apply would stop halfway.
const FIELDS_NAMED: usize = 5;

/// A person who applies manifests, and keeps no inventory.
#[derive(Default)]
pub struct Kubectl {
    pub applier: Applier,
    pub dry_runs: DryRuns,
    /// For a three-way merge: the manifest that each resource was last applied from, by its name without a version.
    pub earlier: HashMap<Ref, Doc>,
}

/// Which tool's apply is predicted. They differ in which earlier writes they take for their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Applier {
    #[default]
    Kubectl,
    Helm,
    /// Helm with its three-way merge, which is all that Helm 3 has.
    HelmClientSide,
}

/// Which targets get a dry run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DryRuns {
    #[default]
    Always,
    /// All but those whose content and field ownership prove that nothing changes.
    WhereNeeded,
}

impl Kubectl {
    /// `cluster` as kubectl writes to it, under the field manager `manager`.
    pub fn target(self, cluster: &ReadOnlyCluster, manager: String) -> KubeTarget<Self> {
        KubeTarget::new(cluster, manager, self)
    }
}

#[async_trait]
impl ApplyRules for KubeTarget<Kubectl> {
    fn body(&self, desired: &Desired, _: Option<&Live>) -> Result<Doc, Failure> {
        Ok(desired.doc.clone())
    }

    /// kubectl's apply also writes a `status` that has no subresource.
    fn content(&self, object: &Value) -> Doc {
        match self.cluster.has_plain_status(&kubernetes::identity(object)) {
            true => kubernetes::content_and_status(object),
            false => kubernetes::content(object),
        }
    }

    async fn observed(
        &self,
        object: Value,
        desired: Option<&Desired>,
        _: Option<&Record>,
    ) -> Result<Live, Failure> {
        Ok(self.live(object, &super::owner::masks(desired, None)))
    }

    async fn predict_apply(
        &self,
        desired: &Desired,
        body: &Doc,
        live: Option<&Live>,
        _: Option<&Record>,
    ) -> Result<Prediction, Error> {
        let mut prediction = self.predict_requests(&desired.at, body, live).await?;
        if let Some(admitted) = Admitted::of(desired, body, live, &prediction) {
            let again = self.predict_requests(&desired.at, body, live);
            // A saved plan has a digest of the manifest, so even the manifest's own values may be hidden.
            admitted.hide_made_up(&mut prediction, &Value::Null, again).await?;
        }
        Ok(prediction)
    }

    async fn annotate_update(
        &self,
        _: &Desired,
        body: &Doc,
        live: &Live,
        _: Option<&Record>,
        prediction: &mut Prediction,
    ) -> Result<(), Failure> {
        let (after, managers) = (prediction.after.expose(), &prediction.managers);
        prediction.warnings.extend(side_effects::of_applying(
            body.expose(),
            live.whole.expose(),
            after,
            managers,
        ));
        Ok(())
    }

    fn waits_for_finalizers(&self) -> bool {
        true
    }

    fn warning(&self, body: &Doc) -> Option<String> {
        (self.writer.applier == Applier::Kubectl).then(|| warning::about(body))?
    }

    fn refused(&self, _: &Ref, error: Error, body: Doc, live: Option<&Live>) -> Prediction {
        Prediction::refused(
            advice::explain(error, body.expose(), live.map(|it| it.whole.expose())),
            live,
        )
    }

    async fn write_in_place(&self, step: &Step) -> Result<Written, Failure> {
        let (at, body) = (&step.desired.at, without_hidden_changes(step)?);
        let planned = step.live.clone();
        let Some(applied) = self.apply_if(at, &body, &self.manager, planned, &same_content).await?
        else {
            return Ok(Written::Moved);
        };
        let object = self
            .follow_up(at, &body, applied)
            .await
            .map_err(partly_done("it was applied in part"))?;
        let live = self.live(object, body.sensitive());
        Ok(WriteResult { live, memo: Memo::new(), refusal: None }.into())
    }

    fn delete_of_replaced(&self, at: &Ref) -> Result<(), Failure> {
        let message =
            format!("{at} has been created again, with another UID, since it was planned");
        Err(Failure::new(Reason::Stale, message))
    }
}

impl KubeTarget<Kubectl> {
    /// What all of kubectl's requests together would leave.
    async fn predict_requests(
        &self,
        at: &Ref,
        body: &Doc,
        live: Option<&Live>,
    ) -> Result<Prediction, Error> {
        if let Some(live) = live
            && self.writer.dry_runs == DryRuns::WhereNeeded
            && unchanged::changes_nothing(
                body.expose(),
                live.whole.expose(),
                &live.managers,
                &self.manager,
            )
        {
            return Ok(Prediction::skipped(live));
        }
        let mut dry_run = match self.dry_run(at, body, live).await? {
            ControlFlow::Break(estimate) => return Ok(estimate),
            ControlFlow::Continue(dry_run) => dry_run,
        };
        if let Some(live) = live {
            let (object, prediction) = (&dry_run.object, &mut dry_run.prediction);
            self.dry_run_migration(at, body, live, object, prediction).await?;
            prediction.rewrite = self.can_write()
                && live.content.expose() == prediction.after.expose()
                && self.changes_records(live, object, prediction);
        }
        self.unless_edited(at, live, dry_run).await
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
        let mut pruned = migration::pruned(applied, managers, &self.manager, self.writer.applier);
        if let Some(earlier) = self.writer.earlier.get(&at.unversioned()) {
            let object = pruned.get_or_insert_with(|| applied.clone());
            three_way::remove_dropped(object, earlier.expose(), manifest);
        }
        let Some(mut pruned) = pruned else { return Ok(()) };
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

    /// Makes the requests that follow the first apply. A controller may change the object right after that apply, so
    /// each of these is conditional only on the fields that it sets.
    async fn follow_up(&self, at: &Ref, body: &Doc, mut object: Value) -> Result<Value, Failure> {
        let (manager, stale) = (&self.manager, || Failure::stale(at));
        if !Managers::of(&object).client_side().is_empty() {
            let applied = self.live(object, body.sensitive());
            let migrated = Some(
                self.edit_managers(at, &applied, |it| migration::merged(it, manager, at)).await?,
            );
            // Whoever changes a field takes it from its manager.
            let is_still_ours = |then: &Live, now: &Live| {
                then.managers.applied_by(manager) == now.managers.applied_by(manager)
            };
            object = self
                .apply_if(at, body, manager, migrated, &is_still_ours)
                .await?
                .ok_or_else(stale)?;
        }
        if let Some(mending) = last_applied::mending(&object) {
            let live = Some(self.live(object, body.sensitive()));
            let is_same = |then: &Live, now: &Live| {
                last_applied::of(then.whole.expose()) == last_applied::of(now.whole.expose())
            };
            let mended = self.apply_if(at, &mending, last_applied::MANAGER, live, &is_same);
            object = mended.await?.ok_or_else(stale)?;
        }
        Ok(object)
    }

    /// Whether kubectl's apply would leave another record of the manifest than `live` has, although the
    /// content stays. `applied` is its dry run.
    fn changes_records(&self, live: &Live, applied: &Value, next: &Prediction) -> bool {
        let ours = |managers: &Managers| {
            managers.apply_of(&self.manager).map(|it| (it.api_version.clone(), it.fields.clone()))
        };
        ours(&live.managers) != ours(&next.managers)
            || !next.managers.client_side().is_empty()
            || last_applied::of(live.whole.expose()) != last_applied::mended(applied).as_deref()
    }
}

/// The manifest, with the live value at each ignored path: what nobody was shown is not done.
fn without_hidden_changes(Step { desired, live, prediction, .. }: &Step) -> Result<Doc, Failure> {
    let mut body = desired.doc.clone();
    let Some(live) = live else { return Ok(body) };
    let (live, after) = (live.content.expose(), prediction.after.expose());
    let lookup = Lookup::default();
    let as_stored =
        Desired { ignore: kubernetes::as_stored(&desired.at, &desired.ignore), ..desired.clone() };
    for mut paths in as_stored.ignored_by_pattern(live, after) {
        paths.retain(|it| lookup.get(it, live) != lookup.get(it, after));
        kubernetes::pin(body.expose_mut(), &paths, live)?;
    }
    Ok(body)
}
