//! As whom, and in which cluster, an Object or a Bundle acts.

use chary_api::object::{Dependency, KubeconfigRef, OBSERVER_ACCOUNT};
use chary_client::{Effect, ExecPlugins};
use chary_cluster::{KubeTarget, Owner, ReadOnlyCluster};
use chary_plan::{Failure, Ref};

use crate::{Context, IndexKeys, Login, Purpose, ResourceId, SecretKey};

/// How an Object or a Bundle reaches its targets: as a ServiceAccount, or through a kubeconfig from a Secret.
pub(super) struct Access {
    /// The resource's namespace. A ClusterObject uses its `homeNamespace`, or else the operator's namespace.
    pub home: String,
    pub account: String,
    pub kubeconfig: Option<KubeconfigRef>,
    pub exec: ExecPlugins,
}

impl Access {
    /// The index keys that name the Secret with the resource's kubeconfig. They are empty if it has no kubeconfig.
    pub fn index_keys(&self) -> IndexKeys {
        let kubeconfig = self.kubeconfig.clone().map(|KubeconfigRef { name, key }| {
            Box::new(SecretKey { namespace: self.home.clone(), name, key })
        });
        let connection_key =
            kubeconfig.iter().map(|it| format!("{}/{}", it.namespace, it.name)).collect();
        IndexKeys { connection_key, kubeconfig, ..IndexKeys::default() }
    }

    /// The resources that `dependsOn` names.
    pub fn dependencies(&self, depends_on: &[Dependency]) -> Vec<ResourceId> {
        depends_on.iter().map(|it| ResourceId::new(&it.kind, Some(&self.home), &it.name)).collect()
    }

    /// The cluster that the targets are in.
    pub async fn connect(&self, context: &dyn Context) -> Result<ReadOnlyCluster, Failure> {
        let Some(KubeconfigRef { name, key }) = &self.kubeconfig else {
            return context.as_account(&self.home, &self.account).await;
        };
        let kubeconfig = context.secret_key(&self.home, name, key).await?;
        let remote =
            context.remote(&Login { kubeconfig, purpose: Purpose::Targets(self.exec) }).await;
        remote.map_err(|it| it.context(format!("the kubeconfig in Secret {}/{name}", self.home)))
    }

    pub fn target(&self, cluster: &ReadOnlyCluster, context: &dyn Context) -> KubeTarget<Owner> {
        let target = context.target_in(cluster);
        // The chart's admission policy lets the observer's account make dry runs only.
        let is_observer = self.kubeconfig.is_none() && self.account == OBSERVER_ACCOUNT;
        if is_observer { target.limited_to(Effect::DryRun) } else { target }
    }
}

/// The two references that a manifest may stand for, with a namespace and without. Only discovery can tell which is
/// right.
pub(super) fn possible_targets(at: &Ref, home: &str) -> [Ref; 2] {
    let scopes = [Some(at.namespace.clone().unwrap_or_else(|| home.into())), None];
    scopes.map(|namespace| Ref { namespace, ..at.clone() })
}
