//! A target that leaves one resource for another is not deleted on the way. The receiver states its wish in the
//! claim index, and the giver asks there before it prunes.

use std::collections::BTreeSet;
use std::sync::Arc;

use chary_apply::{CONCURRENCY, observe_and_plan};
use chary_cluster::{Cluster, KubeTarget};
use chary_plan::kubernetes::Keep;
use chary_plan::{Claim, Desired, Failure, Policy, Reason, Record, Ref, Target};
use futures::{FutureExt, StreamExt, stream};
use secrecy::ExposeSecret;

use super::Reconciliation;
use super::outcome::{Outcome, Targets};
use super::status_writer::Interrupt;
use crate::runtime::{Right, SecretKey, Successor, Wants, Wish};

impl Reconciliation<'_> {
    /// States that the resource waits for nothing that another holds.
    pub(super) fn withdraw_wishes(&self) {
        self.runtime.store.state_wishes(&self.writer.found, Vec::new());
    }

    /// States that the resource wants those of `wanted` that it does not have. Without a `target`, it could not connect.
    pub(super) async fn state_wishes(&self, target: Option<&dyn Target>, wanted: Vec<Ref>) {
        let keys = &self.writer.found.index_keys;
        let takes_over = self.inputs.may_write() && target.is_none_or(|it| it.can_write());
        if keys.wants == Wants::Nothing || !takes_over {
            return self.withdraw_wishes();
        }
        let inventory = self.writer.inventory();
        let lacking = wanted.iter().filter(|at| inventory.get(at).is_none());
        let wishes: Vec<_> = lacking.map(|at| self.wish(target, at).boxed()).collect();
        let wishes = stream::iter(wishes).buffered(CONCURRENCY).collect().await;
        self.runtime.store.state_wishes(&self.writer.found, wishes);
    }

    /// The same for a reconcile that ended before it knew what it desires.
    pub(super) async fn state_named_wishes(&mut self, mut target: Option<Arc<dyn Target>>) {
        if self.writer.found.index_keys.wants == Wants::Nothing || !self.inputs.may_write() {
            return self.withdraw_wishes();
        }
        // A suspended resource contacts no other cluster.
        if self.policy().suspend && self.writer.found.index_keys.via.is_empty() {
            target = self.kind.connect(&self.inputs).await.ok().flatten();
        }
        match self.kind.named_targets(&self.inputs).await {
            Ok(wanted) => self.state_wishes(target.as_deref(), wanted).await,
            // Its wishes stay as they are until a retry can read them.
            Err(Failure { reason: Reason::Unreachable, .. }) => {}
            Err(_) => self.withdraw_wishes(),
        }
    }

    async fn wish(&self, target: Option<&dyn Target>, at: &Ref) -> Wish {
        let Some((target, claim)) = target.and_then(|it| Some((it, it.claims(at, None).pop()?)))
        else {
            let is_local = self.writer.found.index_keys.via.is_empty();
            let place = is_local.then(|| self.runtime.cluster.place().into());
            return Wish { key: KubeTarget::claim_key(at), place, right: Right::Unproven };
        };
        // Only a holder in another namespace asks for the right.
        let is_doubted = self
            .runtime
            .holder(&claim)
            .is_some_and(|holder| !self.inputs.id().is_visible_to(&holder));
        let right = match is_doubted {
            true => match target.may_update(at).await {
                Ok(true) => Right::Granted,
                Err(Failure { reason: Reason::Unreachable, .. }) => Right::Unknown,
                Ok(false) | Err(_) => Right::Unproven,
            },
            false => Right::Unproven,
        };
        Wish { key: claim.key, place: Some(claim.place), right }
    }

    /// Spares those targets of the inventory that `policy` could delete, and that another resource waits for.
    pub(super) async fn spare_moving(
        &self,
        target: &dyn Target,
        desired: &[Desired],
        policy: &mut Policy,
    ) -> Result<(), Interrupt> {
        let (id, inventory) = (self.inputs.id(), self.writer.inventory());
        let claim =
            |it: &Record| Some((it.at.clone(), target.claims(&it.at, it.id.as_deref()).pop()?));
        let (dropped, claims): (Vec<_>, Vec<Claim>) =
            policy.prunable(desired, &inventory).into_iter().filter_map(claim).unzip();
        let Some(authority) =
            target.authority().filter(|_| !dropped.is_empty() && self.inputs.may_write())
        else {
            return Ok(());
        };
        let mut elsewhere = BTreeSet::new();
        for kubeconfig in self.runtime.store.unreached_kubeconfigs(&claims) {
            if !self.may_lead_to(authority, &kubeconfig).await {
                elsewhere.insert(kubeconfig);
            }
        }
        let successors =
            self.runtime.store.successors(id, &claims, &elsewhere).ok_or(Interrupt::Undecided)?;
        for (at, successor) in dropped.iter().zip(successors) {
            let Some(successor) = successor else { continue };
            let (Successor::Certain(other) | Successor::Possible(other)) = &successor;
            let name = if other.is_visible_to(id) {
                other.to_string()
            } else {
                "a resource in another namespace".into()
            };
            // Of two Objects for one target, the loser goes on by itself, which it could not if it had to adopt.
            if [id, other].iter().all(|it| it.kind != "Bundle") {
                policy
                    .contested
                    .insert(at.unversioned(), format!("{name} wants it, and it holds data"));
            } else if matches!(successor, Successor::Certain(_)) {
                policy.spare(at, Keep::Always(format!("{name} takes it over")));
            } else {
                policy.spare(at, Keep::UnlessApproved(format!("{name} may be waiting for it")));
            }
        }
        Ok(())
    }

    /// Whether a kubeconfig can lead to the cluster of `authority`, told without asking its server, which may be down.
    async fn may_lead_to(
        &self,
        authority: &str,
        SecretKey { namespace, name, key }: &SecretKey,
    ) -> bool {
        match self.inputs.secret_key(namespace, name, key).await {
            Ok(kubeconfig) => {
                Cluster::authority_of(kubeconfig.expose_secret()).is_ok_and(|it| it == authority)
            }
            Err(failure) => failure.reason == Reason::Unreachable,
        }
    }

    /// A resource that has lost a claim still releases what it has dropped and another waits for. Otherwise two that
    /// swap targets would wait for each other.
    pub(super) async fn hand_over(
        &mut self,
        target: &dyn Target,
        desired: &[Desired],
        conflict: Failure,
    ) -> Result<Outcome, Interrupt> {
        let mut policy: Policy = self.policy().into();
        // Whatever the deletion policy, a target that is dropped and waited for must be let go.
        let mut probe = Policy { deletion: chary_plan::DeletionPolicy::Delete, ..policy.clone() };
        self.spare_moving(target, desired, &mut probe).await?;
        probe.spared.retain(|_, keep| matches!(keep, Keep::Always(_)));
        if probe.spared.is_empty() {
            return Ok(Outcome::Lost(conflict));
        }
        let inventory = self.writer.inventory();
        let stays = |at: &&Ref| !probe.spared.contains_key(&at.unversioned());
        policy.kept = inventory.iter().map(|it| &it.at).filter(stays).collect();
        policy.spared = probe.spared;
        let changes = observe_and_plan(target, &[], &inventory, &policy).await;
        let rest = self.execute(target, changes, &[]).await?.rest;
        let released = inventory.iter().filter(|it| rest.inventory.get(&it.at).is_none());
        let released = released.flat_map(|it| target.claims(&it.at, it.id.as_deref()));
        super::claims::remove(&mut self.writer.status.common, released);
        // The conflict would hide the request for approval, without which it never ends.
        let shortfall = (!rest.awaits_approval()).then(|| conflict.into());
        Ok(Outcome::HandingOver(Box::new(Targets { rest, shortfall, foreseen: None })))
    }
}
