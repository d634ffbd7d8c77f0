//! Applying on the condition that the object is still what was planned against.

use chary_plan::{
    Doc, Failure, FieldPolicy, Live, Managers, Mark, Path, Ref, Step, WriteResult, Written,
    kubernetes,
};
use serde_json::{Value, json};

use super::predict::secrets;
use super::{KubeTarget, Reads, notes, version};
use crate::{Effect, Error, Reply};

/// An object whose status changes 60 times a second took three.
pub(super) const BUSY_RETRIES: usize = 20;

/// Whether a write that was meant for the first revision may go to the second.
pub(super) type Condition<'a> = &'a (dyn Fn(&Live, &Live) -> bool + Sync);

pub(super) fn same_content(then: &Live, now: &Live) -> bool {
    then.content.expose() == now.content.expose()
}

impl KubeTarget {
    pub(super) async fn write_in_place(&self, step: &Step) -> Result<Written, Failure> {
        match self.fields {
            FieldPolicy::Owner => self.write_as_owner(step).await,
            FieldPolicy::Kubectl => self.write_like_kubectl(step).await,
        }
    }

    async fn write_as_owner(&self, step: &Step) -> Result<Written, Failure> {
        let (at, body) = (&step.desired.at, self.body(&step.desired, step.live.as_ref())?);
        let mut planned = step.live.clone();
        if let Some(foreign) = planned.as_ref().filter(|live| live.mark == Mark::Foreign) {
            let Some(signed) = self.signed(step, foreign).await? else { return Ok(Written::Moved) };
            planned = Some(signed);
        }
        let Some(applied) = self.apply_if(at, &body, &self.manager, planned, &same_content).await?
        else {
            return Ok(Written::Moved);
        };
        let content = kubernetes::content(&applied);
        let notes = self.notes(&step.desired, step.live.as_ref(), step.record.as_ref(), &content);
        let object = self.edit_managers(at, applied, |it| self.settled(at, it, &notes)).await?;
        if let Reads::Watched(reader) = &self.reads {
            reader.watches().saw(&self.cluster, at, &object).await;
        }
        let (live, mut memo) =
            (self.live(object, body.sensitive()), notes::memo(&notes, &step.desired));
        memo.extend(self.overrides(step, &body, &live));
        Ok(WriteResult { live, memo, refusal: None }.into())
    }

    /// Tells the other installation first, which would otherwise take our write for drift and undo it.
    /// `None` if the target has moved.
    async fn signed(&self, step: &Step, foreign: &Live) -> Result<Option<Live>, Failure> {
        let Step { desired, record, .. } = step;
        let Some(now) = self.refreshed(&desired.at, foreign, &same_content).await? else {
            return Ok(None);
        };
        let notes = self.notes(desired, Some(&now), record.as_ref(), &now.content);
        let sign = |managers: &Managers| notes.written_to(managers, &desired.at.api_version);
        let object = self.edit_managers(&desired.at, now.whole.expose().clone(), sign).await?;
        let signed = self.live(object, foreign.content.sensitive());
        Ok(Some(signed).filter(|it| it.id == foreign.id && same_content(foreign, it)))
    }

    /// Applies `body` on the condition that the object is `expected`: absent, this uid, or this very revision.
    pub(super) async fn apply(
        &self,
        at: &Ref,
        body: &Doc,
        manager: &str,
        expected: Option<&Live>,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let mut guarded = body.expose().clone();
        let mut require = |field, value| {
            Path::of(["metadata", field]).set(&mut guarded, value).map_err(Failure::from)
        };
        match expected {
            // No object is at version 1, and a create ignores the version: so this creates only if absent.
            None => require("resourceVersion", "1".into())?,
            Some(live) => {
                require("uid", live.id.clone().into())?;
                if effect == Effect::Real {
                    require("resourceVersion", version(live.whole.expose()).clone())?;
                }
            }
        }
        let reply = self.cluster.apply(at, &guarded, manager, effect).await;
        reply.map_err(|error| error.scrubbed(&secrets(body, expected)))
    }

    /// A write bound to the planned resourceVersion would starve on a busy object, so it is bound to
    /// `condition`. `None` if that does not hold.
    pub(super) async fn apply_if(
        &self,
        at: &Ref,
        body: &Doc,
        manager: &str,
        mut expected: Option<Live>,
        condition: Condition<'_>,
    ) -> Result<Option<Value>, Failure> {
        for _ in 0..BUSY_RETRIES {
            match (self.apply(at, body, manager, expected.as_ref(), Effect::Real).await, &expected)
            {
                (Err(error), None) if error.is_stale() => break,
                (Err(error), Some(live)) if error.is_stale() => {
                    expected = self.refreshed(at, live, condition).await?
                }
                (reply, _) => return Ok(Some(reply?.body)),
            }
            if expected.is_none() {
                break;
            }
        }
        Ok(None)
    }

    /// `live` as it is now, if it is the same object and `condition` holds.
    pub(super) async fn refreshed(
        &self,
        at: &Ref,
        live: &Live,
        condition: Condition<'_>,
    ) -> Result<Option<Live>, Error> {
        let now =
            self.cluster.get(at).await?.map(|object| self.live(object, live.content.sensitive()));
        Ok(now.filter(|now| now.id == live.id && condition(live, now)))
    }

    /// Replaces `managedFields` with what `edit` makes of them, if it has anything to change.
    pub(super) async fn edit_managers(
        &self,
        at: &Ref,
        mut object: Value,
        edit: impl Fn(&Managers) -> Managers,
    ) -> Result<Value, Failure> {
        for _ in 0..BUSY_RETRIES {
            let found = Managers::of(&object);
            let managers = edit(&found);
            if managers == found {
                return Ok(object);
            }
            let patch = json!([
                {"op": "replace", "path": "/metadata/managedFields", "value": managers},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": version(&object)},
            ]);
            match self.cluster.json_patch(at, &patch, &self.manager, Effect::Real).await {
                Err(error) if error.is_stale() => {
                    object = self.cluster.get(at).await?.ok_or_else(|| Failure::stale(at))?
                }
                reply => return Ok(reply?.body),
            }
        }
        Err(Failure::stale(at))
    }
}
