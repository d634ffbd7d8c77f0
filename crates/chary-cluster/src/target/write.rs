//! Applying on the condition that the object is still what was planned against.

use std::borrow::Cow;

use chary_client::{Effect, Error, Reply};
use chary_plan::{Deleted, Doc, Failure, Live, Managers, Path, Reason, Ref, kubernetes};
use serde_json::{Value, json};

use super::{ApplyRules, KubeTarget, version};

/// How often a write is tried on an object that keeps changing. One whose status changed 60 times a second took three tries.
pub(super) const BUSY_RETRIES: usize = 20;

/// Whether a write that was meant for the first revision may go to the second.
pub(super) type Condition<'a> = &'a (dyn Fn(&Live, &Live) -> bool + Sync);

pub(super) fn same_content(then: &Live, now: &Live) -> bool {
    then.content.expose() == now.content.expose()
}

/// Adds `what` to a failure that came after a first write. It is no longer `Stale`, which promises that nothing was written.
pub(super) fn partly_done(what: &str) -> impl Fn(Failure) -> Failure {
    move |failure| {
        let reason =
            if failure.reason == Reason::Stale { Reason::Conflict } else { failure.reason };
        Failure::new(reason, failure.message).context(what)
    }
}

impl<W> KubeTarget<W>
where
    Self: ApplyRules,
{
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
                (Err(error), Some(live)) if error.retired_version().is_some() => {
                    let retired = error.retired_version().unwrap_or_default();
                    match self.cluster.move_managers(&live.whole, retired, manager).await {
                        Err(error) if !error.is_stale() => return Err(error.into()),
                        _ => expected = self.refreshed(at, live, condition).await?,
                    }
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
            match self.cluster.set_managers(&now.whole, &managers, &self.manager).await {
                Err(error) if error.is_stale() => {
                    let object = self.cluster.get(at).await?.ok_or_else(|| Failure::stale(at))?;
                    now = Cow::Owned(self.live(object, live.content.sensitive()));
                }
                reply => return Ok(self.live(reply?, live.content.sensitive())),
            }
        }
        Err(Failure::stale(at))
    }

    /// Deletes `planned` while it is the same object and `condition` holds. `None` if it is not.
    pub(super) async fn delete_while(
        &self,
        planned: &Live,
        condition: Condition<'_>,
    ) -> Result<Option<Deleted>, Error> {
        let (at, mut expected) =
            (kubernetes::identity(planned.whole.expose()), Some(planned.clone()));
        let propagation = self.propagation_for(&at);
        for _ in 0..BUSY_RETRIES {
            let Some(live) = expected else { break };
            let unmoved = json!({"uid": live.id, "resourceVersion": version(live.whole.expose())});
            match self.cluster.delete_if(&live.whole, unmoved, propagation, Effect::Real).await {
                Err(error) if error.is_stale() => {
                    expected = self.refreshed(&at, &live, condition).await?
                }
                result => return result.map(Some),
            }
        }
        Ok(None)
    }
}
