//! How to reach a cluster, and as whom.

use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::Api;
use super::kinds::Kinds;

/// The content of a kubeconfig.
#[derive(Debug, Clone)]
pub struct Access {
    pub server: String,
    /// The server's certificate authority, as PEM.
    pub ca: String,
    pub token: String,
    pub namespace: String,
    /// A user to impersonate.
    pub acting_as: Option<String>,
    pub(crate) kinds: Kinds,
}

impl Access {
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn as_user(&self, user: &str) -> Self {
        Self { acting_as: Some(user.into()), ..self.clone() }
    }

    /// The same identity at another address, such as a proxy's.
    pub fn at_server(&self, server: &str) -> Self {
        Self { server: server.into(), ..self.clone() }
    }

    /// A new client, which lasts only as long as the current runtime.
    pub fn api(&self) -> Result<Api> {
        let mut config = kube::Config::new(self.server.parse()?);
        config.root_cert = Some(vec![CertificateDer::from_pem_slice(self.ca.as_bytes())?.to_vec()]);
        config.default_namespace.clone_from(&self.namespace);
        config.auth_info.token = Some(self.token.as_str().into());
        config.auth_info.impersonate.clone_from(&self.acting_as);
        Ok(Api { client: config.try_into()?, access: self.clone() })
    }

    pub fn kubeconfig(&self) -> String {
        let Self { server, token, namespace, .. } = self;
        let ca = BASE64_STANDARD.encode(&self.ca);
        let acting_as = self.acting_as.as_ref().map(|user| format!("    as: {user:?}\n"));
        format!(
            "\
apiVersion: v1
kind: Config
current-context: testbed
contexts:
- name: testbed
  context: {{cluster: testbed, user: testbed, namespace: {namespace}}}
clusters:
- name: testbed
  cluster:
    server: {server}
    certificate-authority-data: {ca}
users:
- name: testbed
  user:
    token: {token}
{}",
            acting_as.unwrap_or_default()
        )
    }

    /// Writes the kubeconfig.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        std::fs::write(path, self.kubeconfig())
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
