//! From a kubeconfig to a client's settings.

use std::path::PathBuf;

use chary_plan::Failure;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use sha2::{Digest, Sha256};

/// How the user asked to reach a cluster: kubectl's flags.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub impersonate: Option<String>,
}

impl Access {
    /// As kubectl: the given file, else `KUBECONFIG` merged or `~/.kube/config`, else the pod's own account.
    pub async fn load(&self) -> Result<Config, Failure> {
        let problem = |error: &dyn std::fmt::Display| {
            Failure::invalid(format!(
                "cannot use the kubeconfig: {error}; check --kubeconfig, --context and KUBECONFIG"
            ))
        };
        let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let files: Vec<PathBuf> = match (&self.kubeconfig, listed) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => {
                std::env::split_paths(&list).filter(|file| file.is_file()).collect()
            }
            (None, None) => std::env::home_dir()
                .map(|home| home.join(".kube/config"))
                .into_iter()
                .filter(|file| file.is_file())
                .collect(),
        };
        let mut config = if files.is_empty() {
            Config::incluster().map_err(|_| problem(&"none was found"))?
        } else {
            let mut merged = Kubeconfig::default();
            for file in files {
                let next = Kubeconfig::read_from(&file).map_err(|error| match error {
                    // The parser would quote the file, and with it a credential.
                    kube::config::KubeconfigError::Parse(_) => {
                        problem(&format!("{} is not a valid kubeconfig", file.display()))
                    }
                    error => problem(&error),
                })?;
                merged = merged.merge(next).map_err(|error| problem(&error))?;
            }
            let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
            Config::from_custom_kubeconfig(merged, &options)
                .await
                .map_err(|error| problem(&error))?
        };
        if self.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&self.impersonate);
        }
        Ok(config)
    }
}

/// Whether a kubeconfig from a Secret may run a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ExecPlugins {
    #[default]
    Refused,
    Allowed,
}

/// Reads a kubeconfig that a tenant wrote. It must not reach the operator's files or run its programs.
pub(crate) async fn load_untrusted(text: &str, exec: ExecPlugins) -> Result<Config, Failure> {
    // The parser's own message would quote credentials.
    let kubeconfig = Kubeconfig::from_yaml(text)
        .map_err(|_| Failure::invalid("it is not a valid kubeconfig"))?;
    if let Some(what) = reaches_outside(&kubeconfig, exec) {
        return Err(Failure::invalid(format!(
            "it names {what}, which a kubeconfig from a Secret may not; embed a token or certificates in it instead"
        )));
    }
    Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
        .await
        .map_err(|error| Failure::invalid(format!("it cannot be used: {error}")))
}

fn reaches_outside(kubeconfig: &Kubeconfig, exec: ExecPlugins) -> Option<&'static str> {
    let users =
        kubeconfig.auth_infos.iter().filter_map(|user| user.auth_info.as_ref()).flat_map(|user| {
            [
                (user.exec.is_some() && exec == ExecPlugins::Refused, "an exec plugin"),
                (user.auth_provider.is_some(), "an auth provider"),
                (user.token_file.is_some(), "a file (tokenFile)"),
                (user.client_certificate.is_some(), "a file (client-certificate)"),
                (user.client_key.is_some(), "a file (client-key)"),
            ]
        });
    let clusters = kubeconfig.clusters.iter().filter_map(|cluster| cluster.cluster.as_ref());
    let clusters = clusters
        .map(|cluster| (cluster.certificate_authority.is_some(), "a file (certificate-authority)"));
    users.chain(clusters).find_map(|(found, what)| found.then_some(what))
}

/// Tells clusters apart by their CA, which needs no rights, unlike reading the uid of `kube-system`.
/// The URL's path counts too: a proxy such as Rancher's serves many clusters under one certificate.
///
/// A CA is public, so it counts only as the whole of what the server is checked against.
pub(crate) fn fingerprint(config: &Config) -> String {
    let is_checked =
        config.cluster_url.scheme_str() == Some("https") && !config.accept_invalid_certs;
    let digest = match config.root_cert.as_ref().filter(|_| is_checked) {
        Some(bundle) => Sha256::new()
            .chain_update(bundle.concat())
            .chain_update(config.cluster_url.path().trim_end_matches('/'))
            .finalize(),
        None => Sha256::digest(config.cluster_url.to_string()),
    };
    format!("cluster-{}", hex::encode(&digest[..8]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubeconfig_cannot_pass_for_a_cluster_by_quoting_its_ca() {
        let of = |url: &str, bundle: &[&str], accept_invalid_certs| {
            let mut config = Config::new(url.parse().unwrap());
            config.root_cert = Some(bundle.iter().map(|ca| ca.as_bytes().to_vec()).collect());
            config.accept_invalid_certs = accept_invalid_certs;
            fingerprint(&config)
        };
        let real = of("https://a.example.com", &["real"], false);
        assert_eq!(of("https://b.example.com", &["real"], false), real);
        assert_ne!(of("https://b.example.com", &["real", "own"], false), real);
        assert_ne!(of("https://b.example.com", &["real"], true), real);
        assert_ne!(of("http://b.example.com", &["real"], false), real);
    }
}
