//! A target that leaves one resource for another is not deleted on the way. The receiver states its wish in the
//! claim index, and the giver asks there before it prunes.

use std::collections::{BTreeMap, BTreeSet};

use chary_api::status::{AwaitedTargets, Successor};
use chary_apply::{CONCURRENCY, observe_and_plan};
use chary_client::Cluster;
use chary_cluster::claim_key;
use chary_kinds::{DynKind, ResourceId, SecretKey, Wanted, Wants};
use chary_plan::{
    Claim, Desired, Failure, Inventory, Policy, Reason, Record, Ref, Succession, Target, TargetSet,
};
use futures::{FutureExt, StreamExt, stream};
use secrecy::ExposeSecret;

use super::claims::{self, Lost};
use super::context::OperatorContext;
use super::execute::Executor;
use super::outcome::{Ended, Outcome, Targets};
use super::status_writer::Interrupt;
use crate::runtime::{Inquiry, Right, Waiter, Wish};

/// A target of this resource that another resource waits for.
struct Awaited {
    at: Ref,
    /// The other resource, as this one may call it.
    name: String,
    succession: Succession,
}

/// States that the resource waits for nothing that another holds.
pub(super) fn withdraw_wishes(context: &OperatorContext) {
    context.runtime.store.state_wishes(context.stored(), Vec::new());
}

fn may_take_over(context: &OperatorContext) -> bool {
    context.stored().index_keys.wants != Wants::Nothing && context.mode_allows_writes()
}

/// States that the resource wants those of `wanted` that it does not own. Without a `target`, it could not connect.
pub(super) async fn state_wishes(
    context: &OperatorContext,
    target: Option<&dyn Target>,
    wanted: Vec<Ref>,
) {
    if !may_take_over(context) || target.is_some_and(|it| !it.can_write()) {
        return withdraw_wishes(context);
    }
    let inventory = context.reads().inventory();
    let lacking = wanted.iter().filter(|at| inventory.get(at).is_none());
    let wishes: Vec<_> = lacking.map(|at| wish(context, target, at).boxed()).collect();
    let wishes = stream::iter(wishes).buffered(CONCURRENCY).collect().await;
    context.runtime.store.state_wishes(context.stored(), wishes);
}

/// The same for a reconcile that ended before it knew what the resource desires.
pub(super) async fn state_named_wishes(kind: &mut dyn DynKind, context: &OperatorContext) {
    if !may_take_over(context) {
        return withdraw_wishes(context);
    }
    match kind.kind().named_targets(context).await {
        Ok(wanted) => {
            // A suspended resource contacts another cluster only to show its right to a target that it lacks. If
            // connecting fails, its wishes are stated without a Target.
            if context.policy.suspend && (is_local(context) || lacks_any(context, &wanted)) {
                let _ = kind.connect(context).await;
            }
            state_wishes(context, kind.target().as_deref(), wanted).await;
        }
        // The earlier wishes stay until a retry can read the spec's targets.
        Err(Failure { reason: Reason::Unreachable, .. }) => {}
        Err(_) => withdraw_wishes(context),
    }
}

fn is_local(context: &OperatorContext) -> bool {
    context.stored().index_keys.connection_key.is_empty()
}

/// Whether the resource lacks one of `named`, which has each target both with a namespace and without.
fn lacks_any(context: &OperatorContext, named: &[Ref]) -> bool {
    let inventory = context.reads().inventory();
    let is_owned = |at: &Ref| inventory.get(at).is_some();
    let mut namespaced = named.iter().filter(|at| at.namespace.is_some());
    namespaced.any(|at| !is_owned(at) && !is_owned(&Ref { namespace: None, ..at.clone() }))
}

/// The next `status.awaited`. It lets a right that was shown through a kubeconfig outlast a restart of the operator.
pub(super) fn awaited_targets(context: &OperatorContext) -> Option<AwaitedTargets> {
    let granted = context.runtime.store.claims(|index| index.wishes.granted(context.id()));
    let place = granted.first().filter(|_| !is_local(context))?.place.clone();
    let mut claims: Vec<_> = granted.iter().map(|it| Claim::digest(&it.id())).collect();
    claims.sort();
    Some(AwaitedTargets { place, claims })
}

/// The wish of a resource that could not connect.
fn unconnected_wish(context: &OperatorContext, key: String) -> Wish {
    let has_key = |it: &&AwaitedTargets| {
        it.claims.binary_search(&Claim::digest(&Claim::new(&it.place, &key).id())).is_ok()
    };
    if let Some(awaited) = context.status().awaited.as_ref().filter(has_key) {
        return Wish { key, place: Some(awaited.place.clone()), right: Right::Granted };
    }
    let place = is_local(context).then(|| context.runtime.cluster.place().into());
    Wish { key, place, right: Right::Unproven }
}

async fn wish(context: &OperatorContext, target: Option<&dyn Target>, at: &Ref) -> Wish {
    let Some((target, claim)) = target.and_then(|it| Some((it, it.claims(at, None).pop()?))) else {
        return unconnected_wish(context, claim_key(at));
    };
    // Only a holder in another namespace asks for proof of the right, so only then is the API server asked.
    let needs_proof =
        context.runtime.holder(&claim).is_some_and(|holder| !context.id().is_visible_to(&holder));
    let right = match needs_proof {
        true => match target.may_update(at).await {
            Ok(true) => Right::Granted,
            Err(Failure { reason: Reason::Unreachable, .. }) => Right::Unknown,
            Ok(false) | Err(_) => Right::Unproven,
        },
        false => Right::Unproven,
    };
    Wish { key: claim.key, place: Some(claim.place), right }
}

/// Keeps `policy` from deleting the targets of `inventory` that are not `desired` and that another resource waits for.
pub(super) async fn spare_awaited(
    context: &OperatorContext,
    target: &dyn Target,
    desired: &[Desired],
    inventory: &Inventory,
    policy: &mut Policy,
) -> Result<(), Interrupt> {
    let dropped = policy.prunable(desired, inventory);
    for Awaited { at, name, succession } in
        awaited(context, target, dropped, Inquiry::BeforePrune).await?
    {
        policy.leave_to(&at, &name, succession);
    }
    Ok(())
}

/// The next `status.successors`, from which a preview learns what the claim index knows.
pub(super) async fn successors(
    context: &OperatorContext,
    target: &dyn Target,
    inventory: &Inventory,
    has_lost: bool,
) -> Vec<Successor> {
    let mut all = Vec::new();
    if context.runtime.store.has_wishes() {
        all = awaited(context, target, inventory.iter().collect(), Inquiry::ForStatus)
            .await
            .unwrap_or_default();
    }
    // A target that another resource holds by now, as after a hand-over, is never deleted either.
    for record in inventory.iter().filter(|_| has_lost && target.authority().is_some()) {
        let holder = claim_of(target, record).and_then(|claim| context.runtime.holder(&claim));
        if let Some(holder) = holder.filter(|it| it != context.id()) {
            all.push(Awaited {
                at: record.at.clone(),
                name: claims::name_for(context.id(), &holder),
                succession: Succession::Certain,
            });
        }
    }
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for Awaited { at, name, succession } in all {
        grouped.entry((succession, name)).or_default().push(Successor::digest(&at));
    }
    grouped
        .into_iter()
        .map(|((succession, name), targets)| Successor { name, succession, targets })
        .collect()
}

fn claim_of(target: &dyn Target, record: &Record) -> Option<Claim> {
    target.claims(&record.at, record.id.as_deref()).pop()
}

async fn awaited(
    context: &OperatorContext,
    target: &dyn Target,
    records: Vec<&Record>,
    inquiry: Inquiry,
) -> Result<Vec<Awaited>, Interrupt> {
    let Some(authority) = target.authority() else { return Ok(Vec::new()) };
    if records.is_empty() || !context.mode_allows_writes() {
        return Ok(Vec::new());
    }
    let (targets, claims): (Vec<_>, Vec<_>) =
        records.into_iter().filter_map(|it| Some((&it.at, claim_of(target, it)?))).unzip();
    let store = &context.runtime.store;
    let mut elsewhere = BTreeSet::new();
    for kubeconfig in store.unreached_kubeconfigs(&claims, inquiry) {
        if !may_lead_to(context, authority, &kubeconfig).await {
            elsewhere.insert(kubeconfig);
        }
    }
    let waiters =
        store.waiters(context.id(), &claims, &elsewhere, inquiry).ok_or(Interrupt::Undecided)?;
    let has_one_target =
        |id: &ResourceId| store.get(id).is_some_and(|it| it.index_keys.wants != Wants::Any);
    let of_target = |(at, waiter): (&Ref, Option<Waiter>)| {
        let (other, succession) = match waiter? {
            Waiter::Certain(other) => (other, Succession::Certain),
            Waiter::Possible(other) => (other, Succession::Possible),
        };
        // Of two Objects for one target, the loser creates it anew once the winner has deleted it.
        let is_rival = has_one_target(context.id()) && has_one_target(&other);
        let succession = if is_rival { Succession::Rival } else { succession };
        Some(Awaited { at: at.clone(), name: claims::name_for(context.id(), &other), succession })
    };
    Ok(targets.into_iter().zip(waiters).filter_map(of_target).collect())
}

/// Whether a kubeconfig can lead to the cluster of `authority`. Its server, which may be down, is not asked.
async fn may_lead_to(
    context: &OperatorContext,
    authority: &str,
    SecretKey { namespace, name, key }: &SecretKey,
) -> bool {
    match context.reads().secret_key(namespace, name, key).await {
        Ok(kubeconfig) => {
            Cluster::authority_of(kubeconfig.expose_secret()).is_ok_and(|it| it == authority)
        }
        Err(failure) => failure.reason == Reason::Unreachable,
    }
}

/// A resource that has lost a claim still releases what it has dropped and another waits for. Otherwise two resources
/// that swap targets would wait for each other.
pub(super) async fn hand_over(
    context: &OperatorContext,
    executor: &mut Executor<'_>,
    wanted: &Wanted,
    lost: Lost,
) -> Result<Ended, Interrupt> {
    let (target, inventory) = (&*wanted.target, executor.inventory());
    let desired: TargetSet = wanted.desired.targets.iter().map(|it| &it.at).collect();
    let dropped = inventory.iter().filter(|it| !desired.contains(&it.at)).collect();
    let mut moving = awaited(context, target, dropped, Inquiry::BeforePrune).await?;
    moving.retain(|it| it.succession == Succession::Certain);
    let held = claims::without(&executor.status().claims, [lost.claim]);
    if moving.is_empty() {
        return Ok(Ended { claims: Some(held), ..Outcome::Lost(lost.conflict).into() });
    }
    let approval_policies = wanted.policy.approval_policies.clone();
    let mut policy = Policy { approval_policies, ..context.policy.into() };
    moving.iter().for_each(|it| policy.leave_to(&it.at, &it.name, it.succession));
    let moving: TargetSet = moving.iter().map(|it| &it.at).collect();
    policy.kept = inventory.iter().map(|it| &it.at).filter(|at| !moving.contains(at)).collect();
    let changes = observe_and_plan(target, &[], &inventory, &policy).await;
    let rest = executor.execute(target, changes, &[]).await?.rest;
    let released = inventory.iter().filter(|it| rest.inventory.get(&it.at).is_none());
    let held = claims::without(&held, released.filter_map(|it| claim_of(target, it)));
    // While the release waits for approval, the status asks for that. The conflict would hide the request.
    let incomplete = (!rest.awaits_approval()).then(|| lost.conflict.into());
    let targets = Targets { rest, incomplete, foreseen_conflict: None };
    Ok(Ended { claims: Some(held), ..Outcome::HandingOver(targets.into()).into() })
}
