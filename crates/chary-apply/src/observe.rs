//! Reading targets, and asking them what a write would leave. Nothing is written here.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use chary_plan::kubernetes::job::{self, Ending};
use chary_plan::{
    Basis, ChangeSet, Desired, Failure, Inventory, Live, Mode, Observation, Observed, Policy,
    Prediction, Reason, Record, Ref, Target, TargetSet, kubernetes, plan,
};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;

use crate::finish;
use crate::in_flight::{CONCURRENCY, InFlight};

/// A target that changes while it is being observed gets this many tries.
const TRIES: usize = 5;

/// Tells whether an earlier dry run has shown that applying this manifest leaves this very target as it is.
pub type IsVerified<'a> = &'a (dyn Fn(&Desired, &Live) -> bool + Sync);

pub(crate) const NEVER_VERIFIED: IsVerified = &|_, _| false;

/// Reads each target and predicts its write, for [`plan`]. Stages are observed in order, and the targets of one stage
/// side by side.
pub fn observe<'a>(
    target: &'a dyn Target,
    desired: &'a [Desired],
    inventory: &'a Inventory,
    policy: &Policy,
) -> BoxStream<'a, (Ref, Observation)> {
    observe_with(NEVER_VERIFIED, target, desired, inventory, policy)
}

/// As [`observe`], without a dry run for each target that `is_verified`.
pub fn observe_with<'a>(
    is_verified: IsVerified<'a>,
    target: &'a dyn Target,
    desired: &'a [Desired],
    inventory: &'a Inventory,
    policy: &Policy,
) -> BoxStream<'a, (Ref, Observation)> {
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    for it in desired {
        batches.entry((it.stage, it.after.is_some())).or_default().push(it);
    }
    let (ours, in_flight) = (Arc::new(Mutex::new(TargetSet::default())), Arc::new(InFlight::new()));
    // An observer keeps no inventory, so its lack of a record says nothing.
    let may_be_new = policy.mode != Mode::Observe;
    let desired_one = move |desired: &'a Desired| {
        let (ours, in_flight, record) =
            (ours.clone(), in_flight.clone(), inventory.get(&desired.at));
        async move {
            let _room = in_flight.enter(&desired.doc).await;
            let earlier = desired.after.as_ref().filter(|earlier| !ours.lock().contains(earlier));
            let observation = match earlier {
                Some(earlier) => Observation::Waiting(earlier.clone()),
                None if may_be_new
                    && record.is_none()
                    && let Some(new) = observe_new(target, desired).await =>
                {
                    new
                }
                None => observe_desired(is_verified, target, desired, record).await,
            };
            // A target counts as owned only if the live object has the recorded id. The recorded one may be gone, and a
            // stranger's may have its name.
            if record.zip(observation.live()).is_some_and(|(record, live)| record.has_id(&live.id))
            {
                ours.lock().insert(&desired.at);
            }
            (desired.at.clone(), observation)
        }
        .boxed()
    };
    let unwanted_one = move |record: &'a Record| {
        let observation = target.observe(&record.at, None, Some(record));
        let observation =
            observation.map(|it| it.map_or_else(Observation::Unreadable, Observation::Found));
        observation.map(|it| (record.at.clone(), it)).boxed()
    };
    let side_by_side =
        |batch| stream::iter(batch).map(desired_one.clone()).buffer_unordered(CONCURRENCY).boxed();
    let mut streams: Vec<_> = batches.into_values().map(side_by_side).collect();
    let unwanted = stream::iter(policy.prunable(desired, inventory));
    streams.push(unwanted.map(unwanted_one).buffer_unordered(CONCURRENCY).boxed());
    stream::iter(streams).flatten().boxed()
}

/// Observes and plans in one call, for a caller that has no cache and no review of its own.
pub async fn observe_and_plan(
    target: &dyn Target,
    desired: &[Desired],
    inventory: &Inventory,
    policy: &Policy,
) -> ChangeSet {
    let targets = observe(target, desired, inventory, policy).collect().await;
    finish(plan(desired, &Observed { place: target.place(), targets }, inventory, policy), target)
        .await
}

/// Observes a target without reading it: the server accepts the dry run of a create only if the name is free.
async fn observe_new(target: &dyn Target, desired: &Desired) -> Option<Observation> {
    if !target.is_presumed_absent(&desired.at).await {
        return None;
    }
    let prediction = predict(target, desired, None, None).await.ok()?;
    (prediction.basis == Basis::Validated && prediction.refusal.is_none())
        .then(|| Observation::predicted(None, prediction))
}

pub(crate) async fn observe_desired(
    is_verified: IsVerified<'_>,
    target: &dyn Target,
    desired: &Desired,
    record: Option<&Record>,
) -> Observation {
    let mut tries = 1..TRIES;
    loop {
        let live = match target.observe(&desired.at, Some(desired), record).await {
            Ok(live) => live,
            Err(failure) => return Observation::Unreadable(failure),
        };
        if let Some(prediction) =
            live.as_ref().filter(|it| is_verified(desired, it)).map(Prediction::skipped)
        {
            return Observation::predicted(live, prediction);
        }
        let ending = match record.and_then(job::unread).filter(|_| live.is_none()) {
            Some(id) => {
                match target.last_versions(&desired.at, &|it| it["metadata"]["uid"] == id).await {
                    Ok(versions) => Some(Ending::of_deleted(&versions)),
                    Err(failure) => return Observation::Unreadable(failure),
                }
            }
            None => None,
        };
        match predict(target, desired, live.as_ref(), record).await {
            Ok(prediction) => {
                return Observation::predicted(live, Prediction { ending, ..prediction });
            }
            Err(failure) if failure.reason == Reason::Stale && tries.next().is_some() => {}
            Err(failure) => return Observation::Unpredictable(live, failure),
        }
    }
}

pub(crate) async fn predict(
    target: &dyn Target,
    desired: &Desired,
    live: Option<&Live>,
    record: Option<&Record>,
) -> Result<Prediction, Failure> {
    if let Err(mask) = kubernetes::check_unmasked(&desired.doc, live.map(|it| it.content.expose()))
    {
        return Ok(Prediction { basis: Basis::Malformed, ..Prediction::refused(mask, live) });
    }
    let mut prediction = match target.predict(desired, live, record).await {
        Err(refusal) if matches!(refusal.reason, Reason::Invalid | Reason::Unsupported) => {
            Prediction::refused(refusal, live)
        }
        prediction => prediction.map_err(|it| it.scrubbed(&desired.scrubber(live)))?,
    };
    // The texts of every prediction are scrubbed here, so that no Target has to. Even a warning's path can hold a
    // secret, as the key of a list item.
    let refusal = prediction.refusal.iter_mut().map(|it| &mut it.message);
    let secrets = LazyCell::new(|| desired.scrubber(live));
    for text in refusal.chain(&mut prediction.warnings).chain(&mut prediction.hold) {
        *text = secrets.scrub(text);
    }
    Ok(prediction)
}
