use std::time::Duration;

use async_trait::async_trait;
use chary_plan::{
    Claim, Deleted, Desired, Failure, Live, Mark, Memo, Permit, Prediction, Reason, Record, Ref,
    Step, Target, WriteResult, Written,
};

use super::{Entity, Gateway, Holder, content};
use crate::{View, listing::Rows};

/// Kong's vaults, as one Vault resource sees them.
pub struct Vaults {
    view: View<Gateway>,
    holder: Holder,
}

pub fn prefix_claim(place: &str, prefix: &str) -> Claim {
    Claim::new(place, format!("vault prefix {prefix}"))
}

/// Whose a vault in Kong is.
enum Ownership {
    Ours,
    /// Made directly in Kong, or left behind by another Vault of this cluster.
    Adoptable,
    Taken(Failure),
}

#[async_trait]
impl Target for Vaults {
    async fn observe(
        &self,
        at: &Ref,
        desired: Option<&Desired>,
        record: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        let vault = match desired {
            Some(_) => self.find_readable(at, record).await?,
            None => self.find_own(at, record).await?,
        };
        Ok(vault.map(|vault| self.live(&vault)))
    }

    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        let current = live.map(entity_of).transpose()?;
        let request = self.request(desired, current.as_ref())?;
        let mut prediction =
            Prediction::of(content::shown(&self.view.gateway.with_defaults(&request).await?));

        if let Some(current) = &current {
            match self.ownership(current, record) {
                Ownership::Ours => prediction.rewrite = current.tags != request.tags,
                Ownership::Adoptable => prediction.hold.clone_from(&self.view.adoption_hold),
                Ownership::Taken(conflict) => {
                    return Ok(Prediction { refusal: Some(conflict), ..prediction });
                }
            }
        }
        // An unchanged vault costs no request beyond the shared list.
        if prediction.rewrite
            || live.is_none_or(|live| live.content.expose() != prediction.after.expose())
        {
            prediction.refusal = match self.view.gateway.admin.validate(&request).await {
                Ok(()) => self.view.gateway.write_refusal().await?,
                Err(refusal) if refusal.reason == Reason::Invalid => Some(refusal),
                Err(failure) => return Err(failure),
            };
        }
        Ok(prediction)
    }

    async fn write(&self, step: &Step, _: Permit) -> Result<Written, Failure> {
        if let Some(refusal) = self.view.gateway.write_refusal().await? {
            return Err(refusal);
        }
        let planned = step.live.as_ref().map(entity_of).transpose()?;
        let request = self.request(&step.desired, planned.as_ref())?;
        // The plan came from a list that may be old, and Kong has no conditional write.
        if self.read(&request.id).await? != planned {
            return Ok(Written::Moved);
        }
        match self.store(&request, planned.as_ref()).await {
            Ok(None) => {
                self.view.gateway.vaults.remove(&request.id);
                Ok(Written::Moved)
            }
            Ok(Some(stored)) => {
                let result =
                    WriteResult { live: self.live(&stored), memo: Memo::new(), refusal: None };
                self.view.gateway.vaults.put(stored.id.clone(), stored);
                Ok(result.into())
            }
            Err(failure) if failure.reason == Reason::Conflict => {
                let found =
                    self.find(&step.desired.at, step.record.as_ref(), Duration::ZERO).await?;
                if found == planned { Err(failure) } else { Ok(Written::Moved) }
            }
            Err(failure) => Err(self.after_failed_write(failure)),
        }
    }

    async fn delete(&self, _: &Ref, live: &Live, _: Permit) -> Result<Deleted, Failure> {
        self.view
            .gateway
            .admin
            .delete(&live.id)
            .await
            .map_err(|failure| self.after_failed_write(failure))?;
        self.view.gateway.vaults.remove(&live.id);
        Ok(Deleted::Accepted)
    }

    fn claims(&self, at: &Ref, _: Option<&str>) -> Vec<Claim> {
        vec![prefix_claim(&self.view.place, &at.name)]
    }

    fn place(&self) -> Option<String> {
        Some(self.view.place.clone())
    }
}

impl Vaults {
    /// For the Vault resource called `name`.
    pub fn new(view: View<Gateway>, name: &str) -> Self {
        Self { holder: Holder { owner: view.owner.clone(), name: name.to_owned() }, view }
    }

    /// The ids that our vault can have: the recorded one, as an adopted vault keeps its own, and the derived one.
    fn own_ids(&self, at: &Ref, record: Option<&Record>) -> Vec<String> {
        let mut ids: Vec<_> = record.and_then(|record| record.id.clone()).into_iter().collect();
        ids.push(self.holder.id_for(&at.name));
        ids.dedup();
        ids
    }

    async fn find_readable(
        &self,
        at: &Ref,
        record: Option<&Record>,
    ) -> Result<Option<Entity>, Failure> {
        let (gateway, max_age) = (&self.view.gateway, self.view.max_age);
        let mut vault = self.find(at, record, max_age).await?;
        // Only this vault is read again, or many new Vaults would each list all the others.
        if gateway.vaults.predates(self.view.edited_at) {
            let listed = match vault {
                Some(listed) => self.read(&listed.id).await?,
                None => None,
            };
            if listed.is_none_or(|it| it.prefix != at.name)
                && let Some(holder) = gateway.admin.get(&at.name).await?
            {
                gateway.vaults.put(holder.id.clone(), holder);
            }
            vault = self.find(at, record, max_age).await?;
        }
        match vault {
            Some(Entity { is_unreadable: true, id, prefix, .. }) => Err(Failure::invalid(format!(
                "Kong's answer for the vault {prefix}, with the id {id}, cannot be read; correct or delete that vault in Kong"
            ))),
            vault => Ok(vault),
        }
    }

    /// Our vault, even if somebody changed its prefix; otherwise whichever has the prefix.
    async fn find(
        &self,
        at: &Ref,
        record: Option<&Record>,
        max_age: Duration,
    ) -> Result<Option<Entity>, Failure> {
        let ids = self.own_ids(at, record);
        let look = |rows: &Rows<Entity>| {
            let by_prefix = || rows.values().find(|vault| vault.prefix == at.name);
            ids.iter().find_map(|id| rows.get(id)).or_else(by_prefix).cloned()
        };
        self.view.gateway.vaults.read(max_age, || self.view.gateway.admin.list(), look).await
    }

    /// Our vault as it is now, unless another has taken it over.
    async fn find_own(&self, at: &Ref, record: Option<&Record>) -> Result<Option<Entity>, Failure> {
        for id in self.own_ids(at, record) {
            if let Some(vault) = self.read(&id).await? {
                return Ok(
                    matches!(self.ownership(&vault, record), Ownership::Ours).then_some(vault)
                );
            }
        }
        // Kong answers a wrong path with the same 404 as a missing vault.
        self.view.gateway.ask_node().await.map(|_| None)
    }

    /// Reads one vault afresh, and lets the shared list know.
    async fn read(&self, id: &str) -> Result<Option<Entity>, Failure> {
        let vault = self.view.gateway.admin.get(id).await?;
        match &vault {
            Some(vault) => self.view.gateway.vaults.put(id, vault.clone()),
            None => self.view.gateway.vaults.remove(id),
        }
        Ok(vault)
    }

    /// Sends only the fields that the plan changes, so an edit of another field since the last read is not undone
    /// unseen. `None` if the vault was deleted since then.
    async fn store(
        &self,
        request: &Entity,
        current: Option<&Entity>,
    ) -> Result<Option<Entity>, Failure> {
        let gateway = &self.view.gateway;
        // Kong would merge the old backend's config into a new backend's.
        match current.filter(|it| it.backend == request.backend) {
            Some(current) => {
                let changes = current.changes_to(&gateway.with_defaults(request).await?);
                gateway.admin.patch(request, &changes).await
            }
            None => gateway.admin.put(request).await.map(Some),
        }
    }

    fn request(&self, desired: &Desired, current: Option<&Entity>) -> Result<Entity, Failure> {
        let id =
            current.map_or_else(|| self.holder.id_for(&desired.at.name), |vault| vault.id.clone());
        let created_at = current.and_then(|vault| vault.created_at);
        Ok(Entity { created_at, ..content::request(desired, &self.holder, id)? })
    }

    fn live(&self, vault: &Entity) -> Live {
        let is_marked = matches!(self.ownership(vault, None), Ownership::Ours);
        Live {
            id: vault.id.clone(),
            content: content::shown(vault),
            whole: content::whole(vault),
            mark: if is_marked { Mark::Ours } else { Mark::Missing },
            ..Live::default()
        }
    }

    fn ownership(&self, vault: &Entity, record: Option<&Record>) -> Ownership {
        let is_recorded = record.is_some_and(|record| record.id.as_ref() == Some(&vault.id));
        let taken = |by: String| {
            let way_out = "use another prefix, or, if that one is gone, remove the vault's chary: tags in Kong";
            let message = format!("the vault {} in Kong belongs to {by}; {way_out}", vault.prefix);
            Ownership::Taken(Failure::new(Reason::Conflict, message))
        };
        match vault.holder() {
            Some(holder) if holder == self.holder => Ownership::Ours,
            Some(Holder { owner, .. }) if owner != self.holder.owner => {
                taken(format!("the ownerId {owner}"))
            }
            Some(Holder { name, .. }) if is_recorded => {
                taken(format!("Vault {name}, which took it over"))
            }
            None if is_recorded || vault.id == self.holder.id_for(&vault.prefix) => Ownership::Ours,
            _ => Ownership::Adoptable,
        }
    }

    fn after_failed_write(&self, failure: Failure) -> Failure {
        // The write may have landed all the same.
        if failure.reason == Reason::Unreachable {
            self.view.gateway.vaults.invalidate();
        }
        failure
    }
}

fn entity_of(live: &Live) -> Result<Entity, Failure> {
    serde::Deserialize::deserialize(live.whole.expose())
        .map_err(|_| Failure::invalid(format!("{} is not a vault", live.id)))
}
