//! The work that a kind describes and the operator does. Each of its writes checks the Lease, as a plan's do.

use std::time::Duration;

use chary_kinds::sharing::{NEWER_SCHEMA, Renewal, prefix_in};
use chary_kinds::{ObjectRelease, Offboarding, Report, SyncOrder, SyncWork, Withdrawal, Work};
use chary_plan::{Failure, Health, Reason, Ref, Unhealthy};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::sync::Mutex;

use super::context::OperatorContext;
use crate::runtime::Event;
use crate::source::Follower;
use crate::sync::{self, Consumer, Forwarders, Host, Link, Progress, Supervisor};

/// The lifetime that is asked for a grant's token. An API server may allow less.
const TOKEN_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

const RECHECK_DELETED: Duration = Duration::from_secs(2);

/// Does the work of `report`, and adds the results to it.
pub(super) async fn run(mut report: Report, context: &OperatorContext) -> Report {
    let mut problems = Vec::new();
    for work in std::mem::take(&mut report.work) {
        match work {
            Work::RenewToken(renewal) => problems
                .extend(renew(*renewal, &mut report, context).await.err().map(Unhealthy::from)),
            Work::Sync(order) => supervise(order, &mut report, context).await,
            Work::FollowSource(order) if !context.stored().is_deleting() => {
                let follower = context.reads().keep(Mutex::<Follower>::default);
                follower
                    .lock()
                    .await
                    .update(*order, &mut report, context, &context.runtime, &context.key)
                    .await;
            }
            Work::ForwardEvents(wanted) if context.mode_allows_writes() => {
                context.reads().keep(Forwarders::default).keep_to(&host(context), wanted);
            }
            Work::Delete(objects) if context.mode_allows_writes() && !objects.is_empty() => {
                problems.extend(host(context).remove(&objects).await.err().map(Unhealthy::from));
                report.recheck = Some(RECHECK_DELETED);
            }
            Work::FollowSource(_) | Work::ForwardEvents(_) | Work::Delete(_) => {}
        }
    }
    let health =
        Unhealthy::gravest(problems.into_iter().chain(report.health.err())).map_or(Ok(()), Err);
    Report { health, ..report }
}

fn host(context: &OperatorContext) -> Host {
    Host::new(context.runtime.cluster.clone())
}

/// If the token is due, trades it for a new one, which is renewed in turn after a third of its life.
async fn renew(
    mut renewal: Renewal,
    report: &mut Report,
    context: &OperatorContext,
) -> Result<(), Failure> {
    if renewal.due_in().is_zero() {
        let (now, provider) = (Timestamp::now(), context.connect(&renewal.login).await?);
        let token = provider.request_token(&renewal.account, TOKEN_LIFETIME).await;
        let token = token.map_err(|failure| failure.context("cannot renew the grant's token"))?;
        let a_third = (token.expires.duration_since(now) / 3).max(SignedDuration::from_mins(1));
        report.outputs = Some(vec![
            renewal.complete(&token.value, now.checked_add(a_third).unwrap_or(token.expires)),
        ]);
    }
    report.recheck.get_or_insert(renewal.due_in());
    Ok(())
}

async fn supervise(order: SyncOrder, report: &mut Report, context: &OperatorContext) {
    let supervisor = context.reads().keep(Mutex::<Supervisor>::default);
    let mut supervisor = supervisor.lock().await;
    let may_sync = context.mode_allows_writes() && !context.stored().is_deleting();
    let (progress, outage) = match order {
        SyncOrder::KeepRunning if may_sync => return,
        SyncOrder::KeepRunning => return supervisor.stop().await,
        SyncOrder::Run(work) if may_sync => {
            let outage = work.outage.clone();
            (Some(update(&mut supervisor, *work, context).await), outage)
        }
        SyncOrder::Run(_) | SyncOrder::Stop => {
            supervisor.stop().await;
            (None, None)
        }
    };
    report.conditions.push(sync::condition(progress.as_ref(), outage.as_ref()));
    report.status.get_or_insert_default()["objects"] =
        json!(progress.as_ref().map(|it| &it.objects));
    let newer = report.conditions.iter().find(|it| it.type_ == NEWER_SCHEMA);
    let with_newer = |it: Unhealthy| {
        it.map_message(|message| {
            newer.iter().fold(message.into(), |all: String, it| format!("{all}; {}", it.message))
        })
    };
    let of_sync =
        progress.into_iter().flat_map(|it| [it.lease, it.watches, it.unsynced.map_err(with_newer)]);
    let problems = [report.health.clone()].into_iter().chain(of_sync).filter_map(Result::err);
    report.health = Unhealthy::gravest(problems).map_or(Ok(()), Err);
}

async fn update(
    supervisor: &mut Supervisor,
    work: SyncWork,
    context: &OperatorContext,
) -> Progress {
    let mut link = None;
    if let Some(wanted) = work.link {
        // The kind has just connected with this login, or the last reconcile has, so this makes no request.
        link = context
            .connect(&wanted.login)
            .await
            .ok()
            .map(|provider| Link { provider, config: wanted.config });
    }
    let consumer = Consumer { cluster: context.runtime.cluster.clone(), binding: work.binding };
    supervisor.update(&consumer, link, work.reach, work.apis, &context.reads().base().waker).await
}

/// It needs no provider, so neither an outage nor a Secret that was deleted first holds up unbinding.
pub(super) async fn release_objects(
    ObjectRelease { binding, kinds, sent }: ObjectRelease,
    context: &OperatorContext,
    events: &mut Vec<Event>,
) -> Result<(), Failure> {
    context.reads().keep(Mutex::<Supervisor>::default).lock().await.stop().await;
    let consumer = Consumer { cluster: context.runtime.cluster.clone(), binding };
    if let Some(sent) = sent
        && let Err(failure) = withdraw(sent, &consumer, context).await
    {
        let note = format!(
            "the Secrets and ConfigMaps that this cluster has sent stay on the provider, so rotate them: {failure}"
        );
        events.push(Event::warning("NotWithdrawn", note));
    }
    // One kind that cannot be released does not keep the others from it.
    let mut outcome = Ok(());
    for kind in kinds {
        outcome = outcome.and(match kind {
            Ok((crd, resource)) => {
                let released = consumer.release_all(&resource).await;
                released
                    .map_err(|it| it.context(format_args!("objects of {crd} keep their finalizer")))
            }
            Err(failure) => Err(failure),
        });
    }
    outcome
}

async fn withdraw(
    sent: Result<Withdrawal, Failure>,
    consumer: &Consumer,
    context: &OperatorContext,
) -> Result<(), Failure> {
    let Withdrawal { login, reach, kinds } = sent?;
    if !context.mode_allows_writes() {
        return Err(Failure::new(Reason::Forbidden, "the binding's mode allows no writes"));
    }
    sync::withdraw_all(consumer, &context.connect(&login).await?, &reach, &kinds).await
}

/// The result is `Progressing` while anything is left.
pub(super) async fn offboard(
    Offboarding { namespaces, prefix, kinds }: Offboarding,
    context: &OperatorContext,
) -> Health {
    let is_consumers = |at: &Ref| match &at.namespace {
        Some(namespace) => namespaces.iter().any(|(ours, _)| ours.name == *namespace),
        None => prefix_in(&at.name) == Some(&prefix),
    };
    let mut copies = Vec::new();
    for resource in &kinds {
        copies.extend(host(context).copies(resource, is_consumers).await?);
    }
    // The copies go first: the provider's operator may need a namespace's Secrets to finalize a copy.
    remove(&copies, context).await?;
    remove(&namespaces, context).await
}

async fn remove(objects: &[(Ref, String)], context: &OperatorContext) -> Health {
    let removed = host(context).remove(objects).await;
    let Some(left) = removed.map_err(|it| it.context("cannot offboard the consumer"))? else {
        return Ok(());
    };
    if !context.reads().exists(&left).await? {
        (context.reads().base().waker)();
    }
    let message = format!(
        "the credential is revoked, and {left} is being deleted; to leave the rest, set spec.deletionPolicy to Retain"
    );
    Err(Unhealthy::progressing(message).labelled("Offboarding"))
}
