//! The command line's [`Context`]: plain reads with the user's rights, and no watch.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use chary_client::Cluster;
use chary_cluster::ReadOnlyCluster;
use chary_kinds::{Context, ContextBase, Login, Purpose, ResourceId, Stored, StoredPolicy};
use chary_plan::{Claim, Failure, Reason, Ref};
use parking_lot::Mutex;
use serde_json::Value;

use super::Previewer;

pub(super) struct PreviewContext<'a> {
    pub base: ContextBase,
    pub previewer: &'a Previewer,
    /// The cluster that the resource's targets are in.
    pub target_cluster: Mutex<Cluster>,
    pub has_unread_policies: AtomicBool,
}

#[async_trait]
impl Context for PreviewContext<'_> {
    fn base(&self) -> &ContextBase {
        &self.base
    }

    async fn get_cached(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        Ok(self.previewer.cluster.get(at).await?)
    }

    /// A resource of the input counts as it would be stored.
    async fn stored(&self, id: &ResourceId) -> Result<Option<Arc<Stored>>, Failure> {
        let at = id.to_ref();
        let resource = match self.previewer.input.get(&at) {
            Some(resource) => Some(resource.clone()),
            None => self.previewer.cluster.get(&at).await?,
        };
        resource.map(|it| Stored::of_value(&at.kind, &it).map(Arc::new)).transpose()
    }

    async fn group(&self, group: &str) -> Result<Vec<Arc<Stored>>, Failure> {
        let (previewer, at) = (self.previewer, self.base.stored.id.to_ref());
        let Some(kind) = previewer.kinds.iter().find(|it| it.resource.kind == at.kind) else {
            return Ok(Vec::new());
        };
        let list = async || match previewer
            .cluster
            .list(&kind.resource, at.namespace.as_deref(), None)
            .await
        {
            // The user may only be allowed to read the resources of the input.
            Err(error) if error.is_missing_right() => Ok(Vec::new()),
            listed => listed,
        };
        let listed = previewer
            .listed
            .lock()
            .entry(Ref { name: String::new(), ..at.clone() })
            .or_default()
            .clone();
        let groups = listed.get_or_try_init(async || {
            let mut groups = HashMap::<_, Vec<_>>::new();
            for resource in list().await? {
                let stored = Stored::of_value(&at.kind, &resource)?;
                let group =
                    kind.open(&stored, &previewer.environment.settings).kind().index_keys().group;
                groups.entry(group).or_default().push(Arc::new(stored));
            }
            Ok::<_, Failure>(groups)
        });
        let members = groups.await?.get(&Some(group.into())).into_iter().flatten();
        Ok(members.filter(|it| it.id.name != at.name).cloned().collect())
    }

    /// A user who may not read the policies, or the namespace that they select by, gets a plan without their verdict.
    async fn approval_policies(&self) -> Result<Vec<Arc<StoredPolicy>>, Failure> {
        let previewer = self.previewer;
        let listed = previewer
            .approval_policies
            .get_or_init(async || (self as &dyn Context).index().list().await)
            .await;
        let mut policies = listed.clone();
        if let Some(name) = self
            .base
            .stored
            .id
            .namespace
            .as_ref()
            .filter(|_| listed.as_ref().is_ok_and(|it| !it.is_empty()))
        {
            policies =
                self.get_cached(&Ref::new("v1", "Namespace", None, name)).await.and(policies);
        }
        match policies {
            Err(Failure { reason: Reason::Forbidden, .. }) => {
                self.has_unread_policies.store(true, Ordering::Relaxed);
                Ok(Vec::new())
            }
            policies => policies,
        }
    }

    fn check_dependencies(&self, _: &[ResourceId]) -> Result<(), Failure> {
        Ok(())
    }

    async fn as_account(&self, _: &str, _: &str) -> Result<ReadOnlyCluster, Failure> {
        Ok((&self.previewer.cluster).into())
    }

    async fn remote(&self, login: &Login) -> Result<ReadOnlyCluster, Failure> {
        let cluster = login.connect(&self.previewer.cluster).await?;
        if let Purpose::Targets(_) = login.purpose {
            self.target_cluster.lock().clone_from(&cluster);
        }
        Ok((&cluster).into())
    }

    fn held_by_another(&self) -> Arc<dyn Fn(&Claim) -> bool + Send + Sync> {
        Arc::new(|_| false)
    }
}
