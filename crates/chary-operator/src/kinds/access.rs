//! As whom, and in which cluster, an Object or a Bundle acts.

use chary_api::object::{KubeconfigRef, OBSERVER_ACCOUNT};
use chary_cluster::{Effect, ExecPlugins, KubeTarget, ReadOnlyCluster};
use chary_plan::{Failure, Reason, Ref};

use crate::reconcile::{IndexKeys, Inputs, SecretKey};

pub(super) struct Access {
    /// The resource's namespace, or what stands in for one.
    pub home: String,
    pub account: String,
    pub kubeconfig: Option<KubeconfigRef>,
    pub exec: ExecPlugins,
}

impl Access {
    /// The index keys that follow from the way to the targets.
    pub fn index_keys(&self) -> IndexKeys {
        let kubeconfig = self.kubeconfig.clone().map(|KubeconfigRef { name, key }| {
            Box::new(SecretKey { namespace: self.home.clone(), name, key })
        });
        let via = kubeconfig.iter().map(|it| format!("{}/{}", it.namespace, it.name)).collect();
        IndexKeys { via, kubeconfig, ..IndexKeys::default() }
    }

    /// This cluster, as the ServiceAccount. The API server would impersonate a deleted one too.
    pub async fn as_account(&self, inputs: &Inputs) -> Result<ReadOnlyCluster, Failure> {
        let account = Ref::new("v1", "ServiceAccount", Some(&self.home), &self.account);
        if !inputs.exists(&account).await? {
            let message = format!(
                "{account} does not exist; `chary rbac` prints it, with the roles that it needs"
            );
            return Err(Failure::new(Reason::Forbidden, message));
        }
        Ok(inputs.cluster().as_service_account(&self.home, &account.name))
    }

    /// The cluster that the targets are in.
    pub async fn connect(&self, inputs: &Inputs) -> Result<ReadOnlyCluster, Failure> {
        let Some(KubeconfigRef { name, key }) = &self.kubeconfig else {
            return self.as_account(inputs).await;
        };
        let kubeconfig = inputs.secret_key(&self.home, name, key).await?;
        let remote = inputs.remote(&kubeconfig, self.exec).await;
        remote.map_err(|it| it.context(format!("the kubeconfig in Secret {}/{name}", self.home)))
    }

    pub fn target(&self, cluster: &ReadOnlyCluster, inputs: &Inputs) -> KubeTarget {
        let is_observer = self.kubeconfig.is_none() && self.account == OBSERVER_ACCOUNT;
        inputs.target_in(cluster).limited_to(if is_observer {
            Effect::DryRun
        } else {
            Effect::Real
        })
    }
}

/// What a manifest's target may be. Only discovery can tell whether its kind has a namespace.
pub(super) fn possible_targets(at: &Ref, home: &str) -> [Ref; 2] {
    let scopes = [Some(at.namespace.clone().unwrap_or_else(|| home.into())), None];
    scopes.map(|namespace| Ref { namespace, ..at.clone() })
}
