//! The way to a cluster that a kubeconfig from a Secret leads to.

use chary_client::{Cluster, ExecPlugins};
use chary_plan::{Failure, Fingerprinter};
use secrecy::{ExposeSecret, SecretString};

#[derive(Clone)]
pub struct Login {
    pub kubeconfig: SecretString,
    pub purpose: Purpose,
}

/// What the other cluster is needed for.
#[derive(Clone)]
pub enum Purpose {
    /// It holds an Object's or a Bundle's targets.
    Targets(ExecPlugins),
    /// It is a binding's provider. A renewed token takes the place of the kubeconfig's own.
    Provider { renewed_token: Option<SecretString> },
}

impl Login {
    /// The other cluster shares the metrics and the write gate of `local`.
    pub async fn connect(&self, local: &Cluster) -> Result<Cluster, Failure> {
        let kubeconfig = self.kubeconfig.expose_secret();
        match &self.purpose {
            Purpose::Targets(exec) => local.remote(kubeconfig, *exec).await,
            Purpose::Provider { renewed_token } => {
                local
                    .provider(kubeconfig, renewed_token.as_ref().map(ExposeSecret::expose_secret))
                    .await
            }
        }
    }

    /// A digest of the credentials. It is equal for two logins that can share a connection.
    pub fn digest(&self, key: &Fingerprinter) -> String {
        let purpose = match &self.purpose {
            Purpose::Targets(exec) => {
                ["targets", if *exec == ExecPlugins::Allowed { "exec" } else { "" }]
            }
            Purpose::Provider { renewed_token } => {
                ["provider", renewed_token.as_ref().map_or("", |it| it.expose_secret())]
            }
        };
        key.of([self.kubeconfig.expose_secret()].into_iter().chain(purpose))
    }
}
