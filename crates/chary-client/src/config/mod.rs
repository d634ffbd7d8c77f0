//! From a kubeconfig, kubectl's flags and the environment to a client's settings.

mod access;
mod kubeconfig;
mod resolve;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use chary_plan::Failure;
use http::HeaderMap;
use secrecy::SecretString;
use url::Url;

pub use self::access::Access;
use self::access::Selection;
use self::kubeconfig::Kubeconfig;
use crate::Timeout;
use crate::auth::Auth;
use crate::place::Authority;
use crate::transport::{ClientCertificate, Proxy, Trust};

const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// All that it takes to reach one cluster as one user.
pub struct Config {
    /// The server's URL. It has no `user:password@` part, so it may be shown.
    pub server: Url,
    pub tls_server_name: Option<String>,
    pub(crate) namespace: String,
    pub(crate) context: Option<String>,
    pub(crate) authority: Authority,
    pub(crate) trust: Trust,
    pub(crate) certificate: Option<ClientCertificate>,
    pub(crate) auth: Auth,
    pub(crate) impersonation: HeaderMap,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) accepts_gzip: bool,
    pub(crate) timeout: Timeout,
}

/// Where a kubeconfig comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// The user's own kubeconfig, which must be read exactly as kubectl reads it.
    Process,
    /// A tenant's kubeconfig. kubectl never sees this one, so harmless untidiness is accepted.
    Secret,
}

/// Whether a kubeconfig from a Secret may run a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ExecPlugins {
    #[default]
    Refused,
    Allowed,
}

impl Config {
    /// The certificates that the server is checked against, as DER, unless they are the system's.
    pub fn certificate_authorities(&self) -> Result<Option<Vec<Vec<u8>>>, Failure> {
        let Trust::Bundle(bundle) = &self.trust else { return Ok(None) };
        let certificates = bundle.certificates().map_err(Failure::invalid)?;
        Ok(Some(certificates.iter().map(|der| der.to_vec()).collect()))
    }

    /// Reads a kubeconfig that a tenant wrote. It must not reach the operator's files or run its programs.
    pub(crate) fn from_secret(text: &str, exec: ExecPlugins) -> Result<Self, Failure> {
        let kubeconfig = Kubeconfig::parse(text.as_bytes(), Source::Secret)
            .map_err(|cause| Failure::invalid(format!("it is not a valid kubeconfig: {cause}")))?;
        if let Some(what) = kubeconfig.reaches_outside(exec) {
            return Err(Failure::invalid(format!(
                "it names {what}, which a kubeconfig from a Secret may not; embed a token or certificates in it instead"
            )));
        }
        let config = Access::default().select(&kubeconfig).and_then(|selection| {
            if selection.cluster.server.is_empty() {
                return Err("it has no current-context that leads to a server".into());
            }
            selection.resolve(Source::Secret)?.with_proxy_from_env()
        });
        config.map_err(|cause| Failure::invalid(format!("it cannot be used: {cause}")))
    }

    /// The bearer token of a kubeconfig from a Secret, if its current user logs in with one.
    pub fn token_of(text: &str) -> Option<SecretString> {
        let kubeconfig = Kubeconfig::parse(text.as_bytes(), Source::Secret).ok()?;
        let token = Access::default().select(&kubeconfig).ok()?.user.token;
        (!token.is_empty()).then(|| token.into())
    }

    fn with_proxy_from_env(mut self) -> Result<Self, String> {
        if self.proxy.is_none() {
            self.proxy = Proxy::from_env(&self.server, variable)?;
        }
        Ok(self)
    }
}

impl Access {
    /// Loads the settings as kubectl does: from the given file, else from the merged files of `KUBECONFIG` or from
    /// `~/.kube/config`, else from the Pod's ServiceAccount.
    pub fn load(&self) -> Result<Config, Failure> {
        let config = self.read().and_then(|kubeconfig| self.resolve(&kubeconfig, Pod::current()));
        config.map_err(|cause| {
            Failure::invalid(format!(
                "cannot use the kubeconfig: {cause}; check --kubeconfig, --context and KUBECONFIG"
            ))
        })
    }

    fn read(&self) -> Result<Kubeconfig, String> {
        let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let files: Vec<PathBuf> = match (&self.kubeconfig, listed) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => env::split_paths(&list).collect(),
            (None, None) => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
        };
        let mut merged = Kubeconfig::default();
        for file in files {
            let name = file.display();
            let bytes = match fs::read(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound && self.kubeconfig.is_none() => {
                    continue;
                }
                bytes => bytes.map_err(|error| format!("cannot read {name}: {error}"))?,
            };
            let mut next = Kubeconfig::parse(&bytes, Source::Process)
                .map_err(|cause| format!("{name} is not a valid kubeconfig: {cause}"))?;
            next.resolve_paths(file.parent().unwrap_or(Path::new("")));
            merged.merge(next);
        }
        Ok(merged)
    }

    fn resolve(&self, kubeconfig: &Kubeconfig, pod: Option<Pod>) -> Result<Config, String> {
        let mut selection = self.select(kubeconfig)?;
        if let Some(pod) = pod.as_ref().filter(|_| selection.namespace.is_empty()) {
            selection.namespace.clone_from(&pod.namespace);
        }
        let config = match pod {
            // A Pod's proxy variables are meant for traffic that leaves the cluster, so the in-cluster server gets no
            // proxy.
            Some(pod) if selection.cluster.server.is_empty() => {
                pod.fill_in(selection).resolve(Source::Process)?
            }
            None if selection.cluster.server.is_empty() => {
                return Err("none was found that has a current context with a server".into());
            }
            _ => {
                // Credentials travel in the clear only if the kubeconfig itself says `http://`.
                let may_authenticate = selection.cluster.server.starts_with("https://")
                    || (selection.cluster.server.starts_with("http://") && self.server.is_empty());
                let config = selection.resolve(Source::Process)?.with_proxy_from_env()?;
                if may_authenticate { config } else { Config { auth: Auth::None, ..config } }
            }
        };
        Ok(Config { timeout: self.timeout, ..config })
    }
}

/// The API server's address and the ServiceAccount's files, as Kubernetes gives them to a process in a Pod.
struct Pod {
    server: String,
    namespace: String,
    account: PathBuf,
}

impl Pod {
    fn current() -> Option<Self> {
        let host = variable("KUBERNETES_SERVICE_HOST")?;
        let port = variable("KUBERNETES_SERVICE_PORT")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let account = PathBuf::from(POD_ACCOUNT);
        let namespace = variable("POD_NAMESPACE")
            .or_else(|| fs::read_to_string(account.join("namespace")).ok())
            .unwrap_or_default();
        account.join("token").is_file().then(|| Self {
            server: format!("https://{host}:{port}"),
            namespace: namespace.trim().into(),
            account,
        })
    }

    fn fill_in(self, mut selection: Selection) -> Selection {
        let Selection { cluster, user, .. } = &mut selection;
        let file = |name| self.account.join(name).display().to_string();
        if cluster.certificate_authority.is_empty() && !cluster.insecure_skip_tls_verify {
            cluster.certificate_authority = file("ca.crt");
        }
        if user.token.is_empty() {
            user.token_file = file("token");
        }
        cluster.server = self.server;
        selection
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
