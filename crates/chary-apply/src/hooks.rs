//! Reading a rollout's hooks: how those that have begun are doing, and whether the others could be written.

use std::collections::HashMap;

use chary_plan::kubernetes::job::{self, Ending};
use chary_plan::{
    Failure, Health, HookObservation, Inquiry, Inventory, Live, Reason, Ref, Schedule, Scheduled,
    Step, Target, Unhealthy, kubernetes,
};
use futures::{FutureExt, StreamExt, stream};

use crate::CONCURRENCY;
use crate::observe::predict;

/// One observation for each hook of `schedule`, in their order. The `earlier` step of a hook that has not begun stands
/// in for its read and its dry run.
pub async fn observe_hooks(
    target: &dyn Target,
    schedule: &mut Schedule,
    earlier: &HashMap<Ref, Step>,
    inventory: &Inventory,
) -> Vec<HookObservation> {
    if let Some(at) = schedule.earlier_hook() {
        match target.observe(&at, None, None).await {
            Ok(live) => schedule.note_earlier_hook(live.as_ref()),
            // The roles for a new revision need not cover a hook of the last one.
            Err(failure) if failure.reason == Reason::Forbidden => schedule.note_earlier_hook(None),
            Err(_) => {}
        }
    }
    let schedule = &*schedule;
    let one = |hook| {
        observe(target, schedule, hook, earlier, inventory)
            .map(|it| it.unwrap_or_else(HookObservation::Unreadable))
            .boxed()
    };
    let all: Vec<_> = schedule.hooks().iter().map(one).collect();
    stream::iter(all).buffered(CONCURRENCY).collect().await
}

async fn observe(
    target: &dyn Target,
    schedule: &Schedule,
    hook: &Scheduled,
    earlier: &HashMap<Ref, Step>,
    inventory: &Inventory,
) -> Result<HookObservation, Failure> {
    if !schedule.must_read(hook) {
        return Ok(HookObservation::NotRead);
    }
    let (desired, at) = (&hook.desired, &hook.desired.at);
    if let Some(Step { live, prediction, .. }) = earlier.get(at).cloned()
        && matches!(schedule.inquiry(hook, live.as_ref(), inventory), Inquiry::Prediction)
    {
        return Ok(HookObservation::NotBegun { live, prediction: Ok(prediction.into()) });
    }
    let live = target.observe(at, Some(desired), None).await?;
    let inquiry = match schedule.inquiry(hook, live.as_ref(), inventory) {
        Inquiry::GoneSince(since) => {
            let versions = target.last_versions(at, &|it| job::is_created_since(it, since)).await?;
            let id = versions.last().and_then(|it| it["metadata"]["uid"].as_str());
            id.map_or(Inquiry::Prediction, |id| Inquiry::Result(id.into()))
        }
        inquiry => inquiry,
    };
    Ok(match inquiry {
        Inquiry::Prediction | Inquiry::GoneSince(_) => {
            let prediction = predict(target, desired, live.as_ref(), None).await.map(Box::new);
            HookObservation::NotBegun { live, prediction }
        }
        Inquiry::Result(id) => {
            let live = live.filter(|live| live.id == id);
            let result = result(target, at, &id, live.as_ref()).await?;
            let result = result.map_err(|it| it.scrubbed(&desired.scrubber(live.as_ref())));
            HookObservation::Begun { id, live, result }
        }
        Inquiry::Nothing(id) => {
            HookObservation::Begun { live: live.filter(|live| live.id == id), id, result: Ok(()) }
        }
    })
}

/// How the hook's object with this `id` is doing. `live` is that object, unless it is gone.
async fn result(
    target: &dyn Target,
    at: &Ref,
    id: &str,
    live: Option<&Live>,
) -> Result<Health, Failure> {
    if !job::runs_to_an_end(at) {
        return Ok(Ok(()));
    }
    let (ending, last) = match live.map(|live| live.whole.expose()) {
        Some(object) => (Ending::of(object), Some(object.clone())),
        None => {
            let mut versions = target.last_versions(at, &|it| it["metadata"]["uid"] == id).await?;
            (Some(Ending::of_deleted(&versions)), versions.pop())
        }
    };
    let has_cause = matches!(ending, None | Some(Ending::Failed(_)));
    let health = ending
        .map_or_else(|| Err(Unhealthy::progressing("it has not succeeded yet")), Ending::health);
    Ok(match (health, last) {
        (Err(unhealthy), Some(object)) if has_cause => {
            let explained = target.explain(&object, unhealthy).await;
            Err(explained.scrubbed(&kubernetes::whole(object).scrubber()))
        }
        (health, _) => health,
    })
}
