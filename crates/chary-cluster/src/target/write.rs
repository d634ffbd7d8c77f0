//! Applying on the condition that the object is still what was planned against.

use std::borrow::Cow;

use chary_plan::{
    Doc, Failure, FieldPolicy, Live, Managers, Mark, Path, Reason, Ref, Step, WriteResult, Written,
    kubernetes,
};
use serde_json::{Value, json};

use super::{KubeTarget, Reads, notes, version};
use crate::{Effect, Error, Patch, Reply};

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
        if let Reads::Watched(reader) = &self.reads {
            reader.watches().saw(&self.cluster, at, live.whole.expose()).await;
        }
        let mut memo = notes::memo(&notes, &step.desired);
        memo.extend(self.overrides(step, &body, &live));
        Ok(WriteResult { live, memo, refusal }.into())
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
        let signed = self.edit_managers(&desired.at, &now, sign).await?;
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
        let mut guarded = body.clone();
        let mut require = |field, value| {
            Path::of(["metadata", field]).set(guarded.expose_mut(), value).map_err(Failure::from)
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
        self.cluster.apply(at, &guarded, expected.map(|it| &it.whole), manager, effect).await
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
        live: &Live,
        edit: impl Fn(&Managers) -> Managers,
    ) -> Result<Live, Failure> {
        let mut now = Cow::Borrowed(live);
        for _ in 0..BUSY_RETRIES {
            let managers = edit(&now.managers);
            if managers == now.managers {
                return Ok(now.into_owned());
            }
            let patch = json!([
                {"op": "replace", "path": "/metadata/managedFields", "value": managers},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": version(now.whole.expose())},
            ]);
            match self
                .cluster
                .json_patch(Patch::of(at, &now.whole, &patch), &self.manager, Effect::Real)
                .await
            {
                Err(error) if error.is_stale() => {
                    let object = self.cluster.get(at).await?.ok_or_else(|| Failure::stale(at))?;
                    now = Cow::Owned(self.live(object, live.content.sensitive()));
                }
                reply => return Ok(self.live(reply?.body, live.content.sensitive())),
            }
        }
        Err(Failure::stale(at))
    }

    /// Deletes `planned` while it is the same object and `condition` holds. False if it is not.
    pub(super) async fn delete_while(
        &self,
        planned: &Live,
        condition: Condition<'_>,
    ) -> Result<bool, Error> {
        let (at, mut expected) =
            (kubernetes::identity(planned.whole.expose()), Some(planned.clone()));
        for _ in 0..BUSY_RETRIES {
            let Some(live) = expected else { break };
            let unmoved = json!({"uid": live.id, "resourceVersion": version(live.whole.expose())});
            match self.cluster.delete_if(&live.whole, unmoved, self.propagation, Effect::Real).await
            {
                Err(error) if error.is_stale() => {
                    expected = self.refreshed(&at, &live, condition).await?
                }
                result => return result.map(|()| true),
            }
        }
        Ok(false)
    }
}
