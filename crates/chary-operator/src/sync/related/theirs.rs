//! Reading the Secrets and ConfigMaps in one of the provider's namespaces, as far as the credential may.

use std::collections::BTreeSet;
use std::sync::Arc;

use chary_api::sharing::RelatedKind;
use chary_client::{Cluster, Effect, Propagation};
use chary_kinds::sharing::{Readable, SENT_LABEL, is_name};
use chary_plan::{Doc, Reason, Ref, kubernetes};
use serde_json::{Value, json};

use super::{Name, resource};
use crate::sync::error::SyncError;

pub(in crate::sync) struct Theirs<'a> {
    pub provider: &'a Cluster,
    pub namespace: String,
    pub access: Access,
}

pub(in crate::sync) enum Access {
    /// A provider of 0.1.0 lets the credential read all.
    All,
    Only(Arc<Readable>),
    NotKnownYet,
}

/// Who has a name that the credential may not read.
#[derive(PartialEq, Eq)]
pub(super) enum Holder {
    Nobody,
    Consumer,
    Provider,
}

impl Theirs<'_> {
    fn at(&self, (kind, name): &Name) -> Ref {
        Ref::new("v1", kind.as_str(), Some(&self.namespace), name)
    }

    /// An object that a copy names, or that was sent.
    pub async fn get(&self, name: &Name) -> Result<Option<Value>, SyncError> {
        let is_listed_as_absent = match &self.access {
            _ if !is_name(&name.1) => return Ok(None),
            Access::All => false,
            Access::Only(readable) => {
                readable.get(name.0, &name.1).ok_or(SyncError::NotReadable)?.version.is_none()
            }
            Access::NotKnownYet => return Err(SyncError::NotReadable),
        };
        let at = self.at(name);
        match self.provider.get(&at).await {
            // The Role takes a moment to come into force.
            Err(error) if error.code == Some(403) && !matches!(self.access, Access::All) => {
                Err(SyncError::NotReadable)
            }
            // If this object were deleted before the provider has listed it, the list would never change, and the
            // consumer would keep its copy.
            Ok(Some(_)) if is_listed_as_absent => Err(SyncError::NotReadable),
            found => found.map_err(SyncError::of(format!("read the provider's {at}"))),
        }
    }

    /// The objects of `kind` that were sent: at least those of `names`, and those whose holders are `of_interest`.
    pub async fn sent(
        &self,
        kind: RelatedKind,
        names: &BTreeSet<Name>,
        of_interest: &(dyn Fn(&BTreeSet<String>) -> bool + Sync),
    ) -> Result<Vec<(Name, Value)>, SyncError> {
        let named = |object: Value| ((kind, kubernetes::identity(&object).name), object);
        let readable = match &self.access {
            Access::All => {
                let listed = self
                    .provider
                    .list(&resource(kind), Some(&self.namespace), Some(SENT_LABEL))
                    .await;
                let listed = listed
                    .map_err(SyncError::of(format!("list the provider's {}", kind.plural())))?;
                return Ok(listed.into_iter().map(named).collect());
            }
            Access::Only(readable) => readable,
            Access::NotKnownYet => return Err(SyncError::NotReadable),
        };
        let mut wanted: BTreeSet<_> =
            names.iter().filter(|it| it.0 == kind && is_name(&it.1)).cloned().collect();
        let held = readable.iter().filter(|(of, _, entry)| {
            *of == kind && entry.sent_for.as_ref().is_some_and(of_interest)
        });
        wanted.extend(held.map(|(kind, name, _)| (kind, name.clone())));
        let mut sent = Vec::new();
        for name in wanted {
            // What has just been sent is not listed yet, and must not pass for absent.
            if readable.get(kind, &name.1).is_some()
                || self.holder(&name).await? == Holder::Consumer
            {
                sent.extend(self.get(&name).await?.filter(is_sent).map(named));
            }
        }
        Ok(sent)
    }

    /// Asks by the dry run of a delete, which the provider's admission policy allows only for what the consumer has sent.
    pub(super) async fn holder(&self, name: &Name) -> Result<Holder, SyncError> {
        let at = self.at(name);
        let object = Doc::new(
            json!({"apiVersion": at.api_version, "kind": at.kind, "metadata": {"namespace": at.namespace, "name": at.name}}),
        );
        match self
            .provider
            .try_delete(&object, json!({}), Propagation::default(), Effect::DryRun)
            .await
        {
            Ok(_) => Ok(Holder::Consumer),
            Err(error) if error.missing.is_some() => Ok(Holder::Nobody),
            Err(error)
                if error.failure.reason == Reason::Forbidden && !error.is_missing_right() =>
            {
                Ok(Holder::Provider)
            }
            Err(error) => Err(SyncError::of(format!("look for the provider's {at}"))(error)),
        }
    }
}

pub(super) fn is_sent(theirs: &Value) -> bool {
    theirs["metadata"]["labels"][SENT_LABEL].is_string()
}
