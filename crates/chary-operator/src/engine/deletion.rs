//! Letting a resource go, and deleting targets. Both work from the inventory alone.

use chary_plan::{Failure, Live, Reason, Record, Ref, Target};

use super::events::Event;
use super::ledger::Interrupt;
use super::outcome::Outcome;
use super::pass::Pass;
use super::{decide, inventory};

const DEPENDENTS_NAMED: usize = 5;

impl Pass {
    /// `None` once the finalizer is gone.
    pub(super) async fn wind_up(&mut self) -> Result<Option<Outcome>, Interrupt> {
        if !self.ledger.found.has_finalizer() {
            return Ok(None);
        }
        if let Err(failure) = self.kind.release(&self.inputs).await {
            return Ok(Some(Outcome::Lingering(failure)));
        }
        if !self.inputs.policy().leaves_everything()
            && let Some(delay) =
                self.delete_targets().await.unwrap_or_else(|it| Some(Outcome::Lingering(it)))
        {
            return Ok(Some(delay));
        }
        // `kubectl delete --cascade=orphan` keeps them. Where this fails, the garbage collector takes them.
        if !self.ledger.found.finalizers.iter().any(|finalizer| finalizer == "orphan") {
            let _ = self.write_outputs(&[]).await;
        }
        self.ledger.remove_finalizer().await.map(|()| None)
    }

    fn outlive_dependents(&self) -> Result<(), Failure> {
        let dependents = self.engine.store.dependents(self.inputs.id());
        if dependents.is_empty() {
            return Ok(());
        }
        // A cluster-scoped resource is an administrator's, who may know every name.
        let id = self.inputs.id();
        let visible =
            dependents.iter().filter(|other| id.namespace.is_none() || other.is_visible_to(id));
        let mut names: Vec<_> = visible.take(DEPENDENTS_NAMED).map(ToString::to_string).collect();
        names.extend((names.len() < dependents.len()).then(|| "others".into()));
        Err(Failure::new(
            Reason::DependencyNotReady,
            format!("its deletion waits for what still needs it: {}", names.join(", ")),
        ))
    }

    /// `None` once nothing is left to delete.
    async fn delete_targets(&mut self) -> Result<Option<Outcome>, Failure> {
        let mut records = inventory::records(&self.ledger.status.common);
        records.retain(|record| {
            self.inputs.policy().deletes(record.tenure) && !self.kind.retains(&record.at)
        });
        // A terminating namespace takes its RoleBindings first, and its contents with it in any case.
        let is_terminating = self.is_namespace_terminating().await?;
        let here = Some(self.engine.cluster.place());
        records.retain(|it| {
            !(is_terminating
                && it.place.as_deref() == here
                && it.at.namespace == self.inputs.id().namespace)
        });
        if is_terminating && records.is_empty() {
            return Ok(None);
        }
        if self.inputs.policy().suspend {
            return Ok(Some(Outcome::Suspended));
        }
        self.outlive_dependents()?;
        self.delete_records(&records).await.map(|()| None).map_err(|failure| {
            let reason = match failure.reason {
                Reason::Progressing => return failure,
                reason if is_terminating && !reason.needs_a_person() => Reason::Forbidden,
                reason => reason,
            };
            Failure::new(reason, format!("cannot delete: {failure}. To leave the target as it is, set spec.deletionPolicy to Retain"))
        })
    }

    async fn is_namespace_terminating(&self) -> Result<bool, Failure> {
        let Some(name) = &self.inputs.id().namespace else { return Ok(false) };
        let namespace = self.engine.cluster.get(&Ref::new("v1", "Namespace", None, name)).await?;
        Ok(namespace.is_none_or(|namespace| !namespace["metadata"]["deletionTimestamp"].is_null()))
    }

    /// One that fails does not spare the others.
    async fn delete_records(&mut self, records: &[Record]) -> Result<(), Failure> {
        if records.is_empty() {
            return Ok(());
        }
        let Some(target) = self.kind.connect(&self.inputs).await? else { return Ok(()) };
        let mut outcome = Ok(());
        for record in records.iter().rev() {
            let deleted = match self.doomed(&*target, record).await {
                Ok(Some(live)) => self.destroy(&*target, record, &live).await,
                other => other.map(drop),
            };
            outcome = outcome.and(deleted);
        }
        outcome
    }

    /// The target of `record`, if it still exists, is ours, and may be deleted.
    pub(super) async fn doomed(
        &self,
        target: &dyn Target,
        record: &Record,
    ) -> Result<Option<Live>, Failure> {
        let is_anothers = self.inputs.held_by_another();
        let is_spared =
            !self.inputs.policy().deletes(record.tenure) || self.kind.retains(&record.at);
        if is_spared || target.claims(&record.at, record.id.as_deref()).iter().any(&*is_anothers) {
            return Ok(None);
        }
        // With a recorded id, a mark is not enough: a copy of the target bears it too.
        let is_that_one = |live: &Live| {
            record.id.as_ref().map_or_else(|| decide::is_ours(live, None), |id| *id == live.id)
        };
        let live = target.observe(&record.at, None, Some(record)).await?.filter(is_that_one);
        if live.is_none() && record.place != target.place() {
            return Err(Failure::new(
                Reason::Conflict,
                format!(
                    "{} was written to another cluster or gateway than the one that the spec leads to now",
                    record.at
                ),
            ));
        }
        Ok(live)
    }

    /// Deletes `live`, and forgets it once it is gone. Until then this fails as `Progressing`.
    pub(super) async fn destroy(
        &mut self,
        target: &dyn Target,
        record: &Record,
        live: &Live,
    ) -> Result<(), Failure> {
        self.engine.check_term()?;
        if live.whole.expose()["metadata"]["deletionTimestamp"].is_null() {
            target.delete(&record.at, live).await?;
            self.events.push(Event::normal("Deleted", format!("Deleted {}", record.at)));
            if target
                .observe(&record.at, None, Some(record))
                .await?
                .is_none_or(|now| now.id != live.id)
            {
                inventory::forget(&mut self.ledger.status.common, &record.at);
                return Ok(());
            }
        }
        Err(Failure::new(
            Reason::Progressing,
            format!("{} is being deleted, and waits for its own finalizers", record.at),
        ))
    }
}
