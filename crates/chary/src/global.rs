//! kubectl's flags, which every command takes.

use std::io::{self, IsTerminal};
use std::time::Duration;

use chary_client::{Access, Cluster, Timeout};
use chary_tools::chart::HelmEnvironment;
use clap::ArgAction;

use crate::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster options")]
pub struct Global {
    /// The kubeconfig file [default: KUBECONFIG, else ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig cluster to use [default: the context's]
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig user to use [default: the context's]
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The API server [default: the cluster's]
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,
    /// The bearer token [default: the user's]
    #[arg(long, global = true)]
    token: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate, with --as. May be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// The uid to impersonate, with --as
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// The time limit for one request including retries, such as 10s. 0 means no limit [default: 30s per attempt]
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout)]
    request_timeout: Option<Timeout>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The PEM file of the CA that verifies the server's certificate
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<String>,
    /// The name to expect in the server's certificate [default: the server's host]
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// The PEM file of a client certificate
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// The PEM file of the client certificate's key
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// The user name for basic authentication
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    username: Option<String>,
    /// The password for basic authentication
    #[arg(long, global = true, hide_short_help = true)]
    password: Option<String>,
    /// Do not ask the server for gzip
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, hide_possible_values = true)]
    #[arg(hide_short_help = true)]
    disable_compression: Option<bool>,
}

impl Global {
    /// These flags as Helm takes them. It fails on one that Helm lacks, which could lead it to another cluster.
    pub fn for_helm(&self) -> anyhow::Result<HelmEnvironment> {
        let unknown_to_helm = [
            ("--cluster", &self.cluster),
            ("--user", &self.user),
            ("--as-uid", &self.as_uid),
            ("--client-certificate", &self.client_certificate),
            ("--client-key", &self.client_key),
            ("--username", &self.username),
            ("--password", &self.password),
        ];
        if let Some((flag, _)) = unknown_to_helm.iter().find(|(_, value)| value.is_some()) {
            anyhow::bail!(
                "Helm has no {flag}, so --chart cannot take it; put it into a context of the kubeconfig"
            );
        }
        let mut environment = vec![
            ("HELM_KUBECONTEXT", self.context.clone()),
            ("HELM_KUBEAPISERVER", self.server.clone()),
            ("HELM_KUBETOKEN", self.token.clone()),
            ("HELM_KUBEASUSER", self.impersonate.clone()),
            ("HELM_KUBEASGROUPS", Some(self.as_group.join(",")).filter(|it| !it.is_empty())),
            ("HELM_KUBECAFILE", self.certificate_authority.clone()),
            ("HELM_KUBETLS_SERVER_NAME", self.tls_server_name.clone()),
            (
                "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
                self.insecure_skip_tls_verify.map(|it| it.to_string()),
            ),
        ];
        environment.extend(self.kubeconfig.clone().map(|file| ("KUBECONFIG", Some(file))));
        Ok(environment)
    }

    pub fn access(&self) -> Access {
        let text = |flag: &Option<String>| flag.clone().unwrap_or_default();
        Access {
            kubeconfig: self.kubeconfig.as_ref().filter(|file| !file.is_empty()).map(Into::into),
            context: text(&self.context),
            cluster: text(&self.cluster),
            user: text(&self.user),
            server: text(&self.server),
            tls_server_name: text(&self.tls_server_name),
            certificate_authority: text(&self.certificate_authority),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify.unwrap_or_default(),
            disable_compression: self.disable_compression.unwrap_or_default(),
            client_certificate: text(&self.client_certificate),
            client_key: text(&self.client_key),
            token: text(&self.token),
            username: text(&self.username),
            password: text(&self.password),
            impersonate: text(&self.impersonate),
            impersonate_uid: text(&self.as_uid),
            impersonate_groups: self.as_group.clone(),
            timeout: self.request_timeout.unwrap_or_default(),
        }
    }

    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        connect(&self.access()).await
    }

    /// `-n`, else the context's.
    pub fn namespace<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        self.namespace.as_deref().unwrap_or(cluster.default_namespace())
    }
}

/// On a terminal, a long wait for this cluster is shown.
pub async fn connect(access: &Access) -> anyhow::Result<Cluster> {
    let cluster = Cluster::connect(access, None).await?;
    if io::stderr().is_terminal() {
        cluster.report_waits(terminal::wait_notices());
    }
    Ok(cluster)
}

/// As for kubectl, a bare number is seconds.
fn timeout(text: &str) -> Result<Timeout, String> {
    let limit = (text.parse().map(Duration::from_secs))
        .or_else(|_| humantime::parse_duration(text))
        .map_err(|error| format!("{error}; write it like 10s"))?;
    Ok(if limit.is_zero() { Timeout::None } else { Timeout::Total(limit) })
}
