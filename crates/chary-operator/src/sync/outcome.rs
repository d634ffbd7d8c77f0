//! How a sync of one object ends: its count, its Event, and when it runs again.

use std::sync::Arc;
use std::time::Duration;

use chary_client::Backoff;
use chary_client::memory::Priority;
use chary_plan::Reason;
use kube::api::DynamicObject;
use kube::runtime::controller::Action;

use super::context::KindContext;
use super::error::SyncError;
use super::object::ObjectSync;
use super::state::{Entry, Problem, SyncStatus};
use crate::runtime::Event;

pub(super) async fn run(object: Arc<DynamicObject>, context: Arc<KindContext>) -> Action {
    let mut sync = ObjectSync::new(&object, &context);
    let failed = SyncStatus::Failed;
    let failures = sync.update_entry(|entry| entry.failures).unwrap_or_default();
    let priority = (0..failures).fold(Priority::Usual, |it, _| it.lowered());
    let (sync_status, next) = match sync.run(priority).await {
        Ok(sync_status) => (sync_status, Next::OnChange),
        Err(SyncError::NotShared(note)) => (failed(Problem::NotShared, note), Next::OnChange),
        Err(SyncError::NotReadable) => (SyncStatus::Pending, Next::Retry),
        Err(SyncError::Contested(pause)) => {
            let note = "somebody on the provider keeps editing the copy, so its repairs slow down; ask the provider to stop that";
            (failed(Problem::Contested, note.into()), Next::After(pause))
        }
        // Somebody wrote in between, which is no news about the object.
        Err(SyncError::Stale(_)) if sync.update_entry(Entry::retry_conflict) != Some(false) => {
            return Action::requeue(Backoff::REQUESTS.jittered(0));
        }
        Err(SyncError::Failed(failure)) if failure.reason == Reason::Unreachable => {
            (failed(Problem::Unreachable, failure.message), Next::Retry)
        }
        Err(SyncError::Stale(failure) | SyncError::Failed(failure)) => {
            (failed(Problem::Refused, failure.message), Next::Retry)
        }
    };
    let updated = sync.update_entry(|entry| {
        entry.failures = if next == Next::Retry { entry.failures + 1 } else { 0 };
        (
            std::mem::replace(&mut entry.sync_status, sync_status.clone()) != sync_status,
            entry.failures,
        )
    });
    let Some((is_news, failures)) = updated else { return Action::await_change() };
    if is_news {
        context.changed.notify_one();
        if let SyncStatus::Failed(problem, note) = sync_status {
            sync.post(Event::warning(problem.as_str(), note)).await;
        }
    }
    match next {
        Next::OnChange => Action::await_change(),
        Next::Retry => Action::requeue(Backoff::REQUESTS.jittered(failures)),
        Next::After(pause) => Action::requeue(pause),
    }
}

#[derive(PartialEq)]
enum Next {
    OnChange,
    Retry,
    After(Duration),
}
