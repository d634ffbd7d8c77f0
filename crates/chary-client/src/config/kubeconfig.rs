//! The kubeconfig format. As in Go, an empty value is one that is not set.
//!
//! Nothing here is `Debug`, and no error quotes a value: any of them may be a credential.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Source;
use crate::yaml;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Kubeconfig {
    #[serde(rename = "apiVersion")]
    api_version: String,
    kind: String,
    pub current_context: String,
    clusters: Vec<Named>,
    contexts: Vec<Named>,
    users: Vec<Named>,
}

/// An entry of a kubeconfig's `clusters`, `users` or `contexts`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    cluster: Cluster,
    context: Context,
    user: User,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    pub cluster: String,
    pub user: String,
    pub namespace: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cluster {
    pub server: String,
    pub tls_server_name: String,
    pub insecure_skip_tls_verify: bool,
    pub certificate_authority: String,
    pub certificate_authority_data: String,
    pub proxy_url: String,
    pub disable_compression: bool,
    pub extensions: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct User {
    pub client_certificate: String,
    pub client_certificate_data: String,
    pub client_key: String,
    pub client_key_data: String,
    pub token: String,
    #[serde(rename = "tokenFile")]
    pub token_file: String,
    pub username: String,
    pub password: String,
    pub r#as: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_user_extra: BTreeMap<String, Vec<String>>,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<Exec>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct AuthProvider {
    pub name: String,
    pub config: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exec {
    pub api_version: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub install_hint: String,
    pub provide_cluster_info: bool,
    pub interactive_mode: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Variable {
    pub name: String,
    pub value: String,
}

impl Kubeconfig {
    pub fn parse(bytes: &[u8], source: Source) -> Result<Self, String> {
        let mut merged = Self::default();
        for mut value in yaml::values(bytes)?.into_iter().filter(|value| !value.is_null()) {
            normalize(&mut value, source);
            let next: Self = serde_path_to_error::deserialize(value)
                .map_err(|error| format!("`{}` has the wrong type", error.path()))?;
            if source == Source::Process {
                next.check()?;
            }
            merged.merge(next);
        }
        Ok(merged)
    }

    fn check(&self) -> Result<(), String> {
        if !matches!((&*self.api_version, &*self.kind), ("" | "v1", "" | "Config")) {
            return Err("its apiVersion must be v1, and its kind Config".into());
        }
        for list in [&self.clusters, &self.contexts, &self.users] {
            let mut names = HashSet::new();
            if let Some(repeated) = list.iter().find(|entry| !names.insert(&entry.name)) {
                return Err(format!("two entries of one list are named {:?}", repeated.name));
            }
        }
        Ok(())
    }

    /// Merges a later kubeconfig file into this one. The first file to define a name wins, with its whole entry.
    pub fn merge(&mut self, later: Self) {
        if self.current_context.is_empty() {
            self.current_context = later.current_context;
        }
        self.clusters.extend(later.clusters);
        self.contexts.extend(later.contexts);
        self.users.extend(later.users);
    }

    /// A relative path starts at the folder of the file that names it.
    pub fn resolve_paths(&mut self, folder: &Path) {
        let of_clusters = self.clusters.iter_mut().map(|it| &mut it.cluster.certificate_authority);
        let of_users = self.users.iter_mut().flat_map(|Named { user, .. }| {
            // A bare command is looked for on the PATH.
            let command = user.exec.as_mut().map(|exec| &mut exec.command);
            [&mut user.client_certificate, &mut user.client_key, &mut user.token_file]
                .into_iter()
                .chain(command.filter(|command| command.contains('/')))
        });
        for path in of_clusters.chain(of_users).filter(|path| !path.is_empty()) {
            *path = folder.join(&*path).display().to_string();
        }
    }

    pub fn context(&self, name: &str) -> Option<&Context> {
        find(&self.contexts, name).map(|entry| &entry.context)
    }

    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        find(&self.clusters, name).map(|entry| &entry.cluster)
    }

    pub fn user(&self, name: &str) -> Option<&User> {
        find(&self.users, name).map(|entry| &entry.user)
    }

    /// The first setting in the kubeconfig that would read a file or run a program on this machine.
    pub fn reaches_outside(&self, exec: super::ExecPlugins) -> Option<&'static str> {
        let users = self.users.iter().flat_map(|Named { user, .. }| {
            [
                (user.exec.is_some() && exec == super::ExecPlugins::Refused, "an exec plugin"),
                (user.auth_provider.is_some(), "an auth provider"),
                (!user.token_file.is_empty(), "a file (tokenFile)"),
                (!user.client_certificate.is_empty(), "a file (client-certificate)"),
                (!user.client_key.is_empty(), "a file (client-key)"),
            ]
        });
        let clusters = self.clusters.iter().map(|Named { cluster, .. }| {
            (!cluster.certificate_authority.is_empty(), "a file (certificate-authority)")
        });
        users.chain(clusters).find_map(|(found, what)| found.then_some(what))
    }
}

fn find<'a>(list: &'a [Named], name: &str) -> Option<&'a Named> {
    list.iter().find(|entry| entry.name == name)
}

/// Drops null values. In a kubeconfig from a Secret, also turns a bare number or `y` into text.
fn normalize(value: &mut Value, source: Source) {
    const NOT_TEXT: [&str; 4] =
        ["insecure-skip-tls-verify", "disable-compression", "provideClusterInfo", "extensions"];
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            let texts = fields.iter_mut().filter(|(key, _)| !NOT_TEXT.contains(&key.as_str()));
            texts.for_each(|(_, value)| normalize(value, source));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(item, source)),
        Value::Bool(_) | Value::Number(_) if source == Source::Secret => {
            *value = value.to_string().into();
        }
        _ => {}
    }
}
