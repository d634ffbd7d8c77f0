//! Telling one installation's targets from another's.
//!
//! A field manager names a resource, and not the cluster that it is in. So an installation signs its targets in
//! other clusters, in their [`Notes`]. An unsigned one is that cluster's own, if its manager exists there.

use chary_plan::kubernetes::Notes;
use chary_plan::{Failure, Live, Mark, Reason, Record, Ref};

use super::{Owner, notes};
use crate::{KubeTarget, field_manager};

impl Owner {
    fn installation_id(&self) -> Option<String> {
        self.key.as_ref().map(|key| key.of(["installation"]))
    }
}

impl KubeTarget<Owner> {
    /// Whether the target is in another cluster than the operator.
    fn is_remote(&self) -> bool {
        self.writer.home != self.cluster.place_in_claims()
    }

    /// The installation's id, with which it signs a target in another cluster.
    pub(super) fn signature(&self, record: Option<&Record>) -> Option<String> {
        self.is_remote()
            .then(|| self.writer.installation_id().or(notes::remembered(record).installation))?
    }

    /// Whether another installation of Chary manages `live`.
    pub(super) async fn is_foreign(
        &self,
        live: &Live,
        record: Option<&Record>,
    ) -> Result<bool, Failure> {
        // The installation's id changes with the operator's key, so the id in the inventory counts as ours too.
        let recorded = notes::remembered(record).installation;
        if let signed @ Some(_) = Notes::of(live.whole.expose()).installation {
            return Ok(signed != self.writer.installation_id() && signed != recorded);
        }
        // A target that is in the inventory without a signature was written before targets were signed.
        let was_never_signed = recorded.is_none() && record.is_some_and(|it| it.has_id(&live.id));
        if !self.is_remote() || was_never_signed {
            return Ok(false);
        }
        for resident in self.managing_resources(live, &self.writer.at).await? {
            match self.cluster.get(&resident).await {
                Ok(None) => {}
                Ok(Some(_)) => return Ok(true),
                // Without the right to look, the target is ours only if we wrote it and crashed before signing it.
                Err(error) if error.failure.reason == Reason::Forbidden => {
                    return Ok(live.mark != Mark::Ours || record.is_none());
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }

    /// The resources of the target's cluster that its field managers would name. None, where no operator is installed.
    async fn managing_resources(&self, live: &Live, owner: &Ref) -> Result<Vec<Ref>, Failure> {
        let names = live.managers.iter().filter_map(|entry| entry.name.strip_prefix("chary/"));
        let names: Vec<_> = names.collect();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let kinds = self.cluster.resources(&owner.api_version).await?;
        let named = |name: &str| {
            let (kind, rest) = name.split_once('/')?;
            let kind = kinds.iter().find(|it| it.kind.eq_ignore_ascii_case(kind))?;
            // A long name ends in a hash, and cannot be read back.
            if field_manager(owner).strip_prefix("chary/") == Some(name) {
                return Some(owner.clone());
            }
            let (namespace, name) =
                rest.split_once('/').map_or((None, rest), |it| (Some(it.0), it.1));
            Some(Ref::new(&kind.api_version, &kind.kind, namespace, name))
        };
        Ok(names.into_iter().filter_map(named).collect())
    }
}
