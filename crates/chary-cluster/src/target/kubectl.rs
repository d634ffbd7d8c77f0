//! Writing as `kubectl apply --server-side --force-conflicts` does, with a condition on each request.
//!
//! ```text
//! apply ──► if last applied client-side: merge managers, apply again ──► mend the annotation
//! ```
//!
//! After any of them, a new plan has the rest.

use chary_plan::{
    Desired, Doc, Failure, Live, Lookup, Managers, Memo, Prediction, Reason, Ref, Step,
    WriteResult, Written, kubernetes,
};
use serde_json::Value;

use super::write::same_content;
use super::{KubeTarget, last_applied, migration};

impl KubeTarget {
    pub(super) async fn write_like_kubectl(&self, step: &Step) -> Result<Written, Failure> {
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

    /// Controllers answer the first write at once, so these are bound only to the fields that they set.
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
    pub(super) fn changes_records(&self, live: &Live, applied: &Value, next: &Prediction) -> bool {
        let ours = |managers: &Managers| {
            managers.apply_of(&self.manager).map(|it| (it.api_version.clone(), it.fields.clone()))
        };
        ours(&live.managers) != ours(&next.managers)
            || !next.managers.client_side().is_empty()
            || last_applied::of(live.whole.expose()) != last_applied::mended(applied).as_deref()
    }
}

/// `Stale` promises that nothing was written.
pub(super) fn partly_done(what: &str) -> impl Fn(Failure) -> Failure {
    move |failure| {
        let reason =
            if failure.reason == Reason::Stale { Reason::Conflict } else { failure.reason };
        Failure::new(reason, failure.message).context(what)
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
