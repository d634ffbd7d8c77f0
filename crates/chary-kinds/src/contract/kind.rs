//! The questions that every kind answers.

use std::sync::Arc;

use async_trait::async_trait;
use chary_plan::{Desired, Failure, Goal, PruneRule, Ref, Target};
use serde_json::Value;

use super::{
    Context, DesiredState, ObjectRelease, Offboarding, PlanResult, Report, ResourcePolicy,
};
use crate::IndexKeys;

/// Where a resource's targets live, and what its kind wants to remember of the way there. `None` for a kind that only reports.
pub type Connected<C> = Option<(Arc<dyn Target>, C)>;

/// One resource, parsed for one reconcile or one preview. `connect`, `desired` and `report` are called in that
/// order, and each hands a value on to the next.
#[async_trait]
pub trait Kind: Send + Sync {
    /// What `connect` hands on, such as a client.
    type Connection: Send + Sync
    where
        Self: Sized;
    /// What `desired` has read and `report` needs too. `report` gets the default if `desired` was not reached.
    type Reading: Default + Send + Sync
    where
        Self: Sized;

    fn policy(&self) -> ResourcePolicy;

    /// The resource's keys in the operator's indexes. This is called on every change of the resource, so it must be
    /// cheap.
    fn index_keys(&self) -> IndexKeys {
        IndexKeys::default()
    }

    /// Fields to add to `spec`, if the resource lacks a default that only another resource can give.
    async fn defaults(&self, _context: &dyn Context) -> Result<Option<Value>, Failure> {
        Ok(None)
    }

    /// Opens the Target that holds the resource's targets. A deletion needs no other step. Writing to the Target takes
    /// a permit, which no kind gets.
    async fn connect(&self, _context: &dyn Context) -> Result<Connected<Self::Connection>, Failure>
    where
        Self: Sized,
    {
        Ok(None)
    }

    async fn desired(
        &self,
        _connection: &Self::Connection,
        _context: &dyn Context,
    ) -> Result<(DesiredState, Self::Reading), Failure>
    where
        Self: Sized,
    {
        Ok(Default::default())
    }

    /// What the resource wants while it is being deleted, which is at most that its hooks run.
    async fn desired_in_deletion(
        &self,
        _connection: &Self::Connection,
        _context: &dyn Context,
    ) -> Result<DesiredState, Failure>
    where
        Self: Sized,
    {
        Ok(DesiredState::default())
    }

    /// The manifests of what runs now, if the resource wants others. They are kept in sync while those wait.
    async fn running(
        &self,
        _connection: &Self::Connection,
        _context: &dyn Context,
    ) -> Result<Vec<Desired>, Failure>
    where
        Self: Sized,
    {
        Ok(Vec::new())
    }

    /// The resource's health, and the kind's own status. It also runs after a failure, but not while suspended.
    async fn report(
        &self,
        connection: Option<&Self::Connection>,
        reading: Self::Reading,
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report
    where
        Self: Sized;

    /// Whether `at` is never deleted or pruned, whatever the deletion policy.
    fn retains(&self, _at: &Ref) -> bool {
        false
    }

    /// Whether `deletionPolicy: Retain` also keeps a target that the spec drops, and not only those that the resource
    /// has when it is deleted.
    fn retains_dropped_targets(&self) -> bool {
        true
    }

    /// Whether the resource reaches its targets with an account or a kubeconfig of its own namespace.
    fn acts_as_account(&self) -> bool {
        false
    }

    fn prune_rule(&self) -> PruneRule {
        PruneRule::default()
    }

    /// The targets that the spec names, for a kind that can [take over](IndexKeys::wants) another resource's targets.
    /// This is called when a reconcile ends early, so it must work without the resource's cluster and dependencies.
    async fn named_targets(&self, _context: &dyn Context) -> Result<Vec<Ref>, Failure> {
        Ok(Vec::new())
    }

    /// Whether the resource's deletion has hooks to run.
    fn has_delete_hooks(&self) -> bool {
        false
    }

    /// What must be done when the resource is deleted, before any target is, and whatever the deletion policy.
    async fn before_deletion(&self, _context: &dyn Context) -> Option<ObjectRelease> {
        None
    }

    /// What must be deleted after the targets, unless the policy leaves everything.
    async fn after_deletion(&self, _context: &dyn Context) -> Result<Option<Offboarding>, Failure> {
        Ok(None)
    }

    /// What [`after_deletion`](Self::after_deletion) deletes, in words, for a preview.
    fn deletion_warning(&self) -> Option<&'static str> {
        None
    }
}

/// A [`Kind`] whose type is not known to the caller. It carries what one step hands on to the next.
#[async_trait]
pub trait DynKind: Send + Sync {
    fn kind(&self) -> &dyn Kind;

    /// What the last `connect` returned.
    fn target(&self) -> Option<Arc<dyn Target>>;

    async fn connect(&mut self, context: &dyn Context) -> Result<(), Failure>;

    /// `None` unless the resource is connected to a Target.
    async fn desired(
        &mut self,
        context: &dyn Context,
        goal: Goal,
    ) -> Result<Option<DesiredState>, Failure>;

    async fn running(&self, context: &dyn Context) -> Result<Vec<Desired>, Failure>;

    async fn report(&mut self, result: &PlanResult, context: &dyn Context) -> Report;
}

pub fn erase<K: Kind + 'static>(kind: K) -> Box<dyn DynKind> {
    Box::new(Erased { kind, connected: None, reading: Default::default() })
}

/// A [`Kind`] with the values of its associated types, so that it can be used as a [`DynKind`].
struct Erased<K: Kind> {
    kind: K,
    connected: Connected<K::Connection>,
    reading: K::Reading,
}

#[async_trait]
impl<K: Kind> DynKind for Erased<K> {
    fn kind(&self) -> &dyn Kind {
        &self.kind
    }

    fn target(&self) -> Option<Arc<dyn Target>> {
        Some(self.connected.as_ref()?.0.clone())
    }

    async fn connect(&mut self, context: &dyn Context) -> Result<(), Failure> {
        self.connected = self.kind.connect(context).await?;
        Ok(())
    }

    async fn desired(
        &mut self,
        context: &dyn Context,
        goal: Goal,
    ) -> Result<Option<DesiredState>, Failure> {
        let Some((_, connection)) = &self.connected else { return Ok(None) };
        if goal == Goal::Deletion {
            return self.kind.desired_in_deletion(connection, context).await.map(Some);
        }
        let (desired, reading) = self.kind.desired(connection, context).await?;
        self.reading = reading;
        Ok(Some(desired))
    }

    async fn running(&self, context: &dyn Context) -> Result<Vec<Desired>, Failure> {
        let Some((_, connection)) = &self.connected else { return Ok(Vec::new()) };
        self.kind.running(connection, context).await
    }

    async fn report(&mut self, result: &PlanResult, context: &dyn Context) -> Report {
        let connection = self.connected.as_ref().map(|(_, connection)| connection);
        self.kind.report(connection, std::mem::take(&mut self.reading), result, context).await
    }
}
