//! kubectl's flags, and how they choose from a kubeconfig and override it.

use std::path::PathBuf;

use super::kubeconfig::{Cluster, Kubeconfig, User};
use crate::Timeout;

/// How the user asked to reach a cluster. An empty text is a flag that was not given.
///
/// It may hold a token, so it is not `Debug`.
#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: String,
    pub cluster: String,
    pub user: String,
    pub server: String,
    pub tls_server_name: String,
    pub certificate_authority: String,
    pub insecure_skip_tls_verify: bool,
    pub disable_compression: bool,
    pub client_certificate: String,
    pub client_key: String,
    pub token: String,
    pub username: String,
    pub password: String,
    pub impersonate: String,
    pub impersonate_uid: String,
    pub impersonate_groups: Vec<String>,
    pub timeout: Timeout,
}

/// The cluster entry and the user entry that were chosen from a kubeconfig.
pub(super) struct Selection {
    pub context: Option<String>,
    pub cluster: Cluster,
    pub user: User,
    pub namespace: String,
}

impl Access {
    pub(super) fn select(&self, kubeconfig: &Kubeconfig) -> Result<Selection, String> {
        let current = &kubeconfig.current_context;
        let context = entry("context", &self.context, current, |name| kubeconfig.context(name))?;
        let mut cluster =
            entry("cluster", &self.cluster, &context.cluster, |name| kubeconfig.cluster(name))?;
        let mut user = entry("user", &self.user, &context.user, |name| kubeconfig.user(name))?;
        if self.context.is_empty() && !current.is_empty() && kubeconfig.context(current).is_none() {
            return Err(format!("its current context, {current:?}, does not exist"));
        }
        self.override_cluster(&mut cluster);
        self.override_user(&mut user);
        let name = [&self.context, current].into_iter().find(|name| !name.is_empty());
        Ok(Selection { context: name.cloned(), cluster, user, namespace: context.namespace })
    }

    fn override_cluster(&self, cluster: &mut Cluster) {
        set(&mut cluster.server, &self.server);
        cluster.disable_compression |= self.disable_compression;
        if self.insecure_skip_tls_verify || !self.certificate_authority.is_empty() {
            cluster.insecure_skip_tls_verify = self.insecure_skip_tls_verify;
            cluster.certificate_authority.clone_from(&self.certificate_authority);
            cluster.certificate_authority_data.clear();
        }
        // The kubeconfig's `tls-server-name` is meant for the kubeconfig's server, so `--server` drops it.
        if !self.server.is_empty() || !self.tls_server_name.is_empty() {
            cluster.tls_server_name.clone_from(&self.tls_server_name);
        }
    }

    fn override_user(&self, user: &mut User) {
        set(&mut user.client_certificate, &self.client_certificate);
        set(&mut user.client_key, &self.client_key);
        set(&mut user.token, &self.token);
        set(&mut user.username, &self.username);
        set(&mut user.password, &self.password);
        set(&mut user.r#as, &self.impersonate);
        set(&mut user.as_uid, &self.impersonate_uid);
        if !self.impersonate_groups.is_empty() {
            user.as_groups.clone_from(&self.impersonate_groups);
        }
        if !self.client_certificate.is_empty() {
            user.client_certificate_data.clear();
        }
        if !self.client_key.is_empty() {
            user.client_key_data.clear();
        }
    }
}

/// Looks up a kubeconfig entry. An entry that a flag names must exist. One that the kubeconfig names may be missing,
/// since flags can supply its settings.
fn entry<'a, T: Clone + Default + 'a>(
    what: &str,
    flag: &str,
    otherwise: &str,
    find: impl Fn(&str) -> Option<&'a T>,
) -> Result<T, String> {
    if flag.is_empty() {
        return Ok(find(otherwise).cloned().unwrap_or_default());
    }
    find(flag).cloned().ok_or_else(|| format!("it has no {what} {flag:?}"))
}

fn set(field: &mut String, flag: &str) {
    if !flag.is_empty() {
        *field = flag.into();
    }
}
