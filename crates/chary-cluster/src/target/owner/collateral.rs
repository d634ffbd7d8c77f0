//! What an owner's apply would remove although no manifest of its own ever set it.
//!
//! When a manifest drops a list or map, the server removes all in it that nobody else owns. That is right for
//! its own defaults, and a loss for the rest. Ownership cannot tell the two apart, so the server is asked:
//! a default is what comes back when it is removed.

use std::collections::HashMap;

use chary_client::{Effect, Error, Patch, Reply};
use chary_plan::{
    Doc, Failure, FieldChange, FieldSet, Live, Managers, Op, Path, PathSet, Prediction, Reason,
    Ref, diff, kubernetes,
};
use serde_json::Value;

use super::Owner;
use crate::KubeTarget;
use crate::target::kubectl::migration;

/// For dry runs alone.
const PROBE_MANAGER: &str = "chary-probe";

impl KubeTarget<Owner> {
    /// The paths that `prediction` loses.
    pub(super) async fn collateral(
        &self,
        at: &Ref,
        live: &Live,
        prediction: &Prediction,
    ) -> Result<Vec<Path>, Failure> {
        let Prediction { after, managers, .. } = prediction;
        // A first apply has no earlier one to prune.
        let Some(was_ours) = live.managers.applied_by(&self.manager) else { return Ok(Vec::new()) };
        let changes = diff(&live.content, after, &live.managers, managers);
        let suspects: Vec<_> = changes.into_iter().filter(|it| self.is_suspect(it)).collect();
        if suspects.is_empty() {
            return Ok(Vec::new());
        }

        // Applying all of it yields every field, as the schema divides them.
        let content = live.content.expose();
        let reply = self
            .cluster
            .apply(at, &live.content, Some(&live.whole), PROBE_MANAGER, Effect::DryRun)
            .await;
        let all = answer(reply)?.map(|object| Managers::of(&object));
        let Some(all) = all.as_ref().and_then(|it| it.applied_by(PROBE_MANAGER)) else {
            return Ok(suspects.into_iter().map(|change| change.path).collect());
        };
        let ours: Vec<_> =
            [was_ours].into_iter().chain(managers.applied_by(&self.manager)).collect();
        let mut rest = live.content.clone();
        remove_lost(rest.expose_mut(), Some(after.expose()), all, &ours);
        if rest.expose() == content {
            return Ok(Vec::new());
        }

        let defaulted = self.with_defaults(at, live, rest).await?;
        let lost = diff(&live.content, &defaulted, &live.managers, &live.managers).into_iter();
        let suspects: PathSet = suspects.iter().map(|change| &change.path).collect();
        let is_suspect = |lost: &FieldChange| lost.op != Op::Add && suspects.overlaps(&lost.path);
        Ok(lost.filter(is_suspect).map(first_loss).collect())
    }

    /// `content` as the server would store it in the place of `live`. If the server refuses it, it stays as it is.
    pub(super) async fn with_defaults(
        &self,
        at: &Ref,
        live: &Live,
        content: Doc,
    ) -> Result<Doc, Failure> {
        let patch = migration::patch(live.content.expose(), content.expose());
        let patch = Patch::of(at, &live.whole, &patch).making(&content);
        let reply = self.cluster.json_patch(patch, PROBE_MANAGER, Effect::DryRun).await;
        Ok(answer(reply)?.map_or(content, |object| kubernetes::content(&object)))
    }

    /// Whether a change removes more than a plain value of ours.
    fn is_suspect(&self, change: &FieldChange) -> bool {
        change.before.as_ref().is_some_and(|before| before.is_object() || before.is_array())
            || (change.op == Op::Remove && !change.owners.contains(&self.manager))
    }
}

/// A mapping that is emptied stays, so what is lost is in it.
fn first_loss(change: FieldChange) -> Path {
    let (mut path, mut lost) =
        (change.path, change.before.as_ref().filter(|_| change.op == Op::Replace));
    while let Some((name, field)) = lost.and_then(Value::as_object).and_then(|it| it.iter().next())
    {
        (path, lost) = (path.join(&Path::of([name])), Some(field));
    }
    path
}

/// `None` if the server refuses the probe, which then proves nothing harmless.
fn answer(reply: Result<Reply, Error>) -> Result<Option<Value>, Failure> {
    match reply {
        Ok(reply) => Ok(Some(reply.body)),
        Err(error) if matches!(error.failure.reason, Reason::Invalid | Reason::Forbidden) => {
            Ok(None)
        }
        Err(error) => Err(error.failure),
    }
}

/// Removes from `live` those of `all` its fields that `after` lacks, and that none of `ours` has.
fn remove_lost(live: &mut Value, after: Option<&Value>, all: &FieldSet, ours: &[&FieldSet]) {
    let staying = |after| {
        let found = all.children_in(after).into_iter();
        found.filter_map(move |(edge, _, step)| Some((edge, step.get(after)?)))
    };
    let staying: HashMap<_, _> = after.into_iter().flat_map(staying).collect();
    for (edge, all, step) in all.children_in(live) {
        let ours: Vec<_> = ours.iter().filter_map(|set| set.get(edge)).collect();
        let after = staying.get(edge).copied();
        let step = Path::from_iter([step]);
        if ours.is_empty() && after.is_none() {
            step.remove(live);
        } else if let Some(child) = step.get_mut(live) {
            remove_lost(child, after, all, &ours);
        }
    }
}

/// A clause that follows "Approval is required:".
pub(super) fn hold(lost: &[Path]) -> Option<String> {
    let (first, rest) = lost.split_first()?;
    let more = if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
    Some(format!(
        "it removes {first}, which this manifest never set{more}; what is added to the manifest stays"
    ))
}
