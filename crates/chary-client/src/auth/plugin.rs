//! Login plugins: the `exec` of a kubeconfig's user.

use std::io::{self, ErrorKind, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use chary_plan::{Failure, Reason};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Credential, bearer};
use crate::transport::{ClientCertificate, Pem};

/// The time limit of a login plugin. It applies only where no person is logging in by hand.
const UNATTENDED_DEADLINE: Duration = Duration::from_secs(30);

/// A kubeconfig's `exec` login plugin.
pub(crate) struct Plugin {
    pub api_version: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub install_hint: String,
    pub interaction: Interaction,
    /// The cluster's details, if the kubeconfig sets `provideClusterInfo` for the plugin.
    pub cluster: Option<Value>,
}

/// Whether a plugin gets standard input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interaction {
    Always,
    IfAvailable,
    Never,
    /// The plugin gets neither standard input nor standard error, which is the operator's log.
    Unattended,
}

/// The `status` of the ExecCredential that a login plugin prints.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Plugin {
    pub(super) async fn run(&self) -> Result<Credential, Failure> {
        let credential = self.output().await.and_then(|output| self.parse(&output));
        credential.map_err(|cause| {
            Failure::new(Reason::Forbidden, format!("the login plugin {} {cause}", self.command))
        })
    }

    async fn output(&self) -> Result<Vec<u8>, String> {
        let is_interactive = match (self.interaction, io::stdin().is_terminal()) {
            (Interaction::Always, false) => {
                return Err("needs standard input to be a terminal".into());
            }
            (Interaction::Always | Interaction::IfAvailable, is_terminal) => is_terminal,
            (Interaction::Never | Interaction::Unattended, _) => false,
        };
        let mut spec = json!({"interactive": is_interactive});
        if let Some(cluster) = &self.cluster {
            spec["cluster"] = cluster.clone();
        }
        let info = json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec});
        let is_attended = self.interaction != Interaction::Unattended;
        let stream = |is_shared| if is_shared { Stdio::inherit() } else { Stdio::null() };
        let child = Command::new(&self.command)
            .args(&self.args)
            .envs(self.env.iter().cloned())
            .env("KUBERNETES_EXEC_INFO", info.to_string())
            .stdin(stream(is_interactive))
            .stdout(Stdio::piped())
            .stderr(stream(is_attended))
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| match (error.kind(), self.install_hint.trim()) {
                (ErrorKind::NotFound, "") => "was not found; install it".into(),
                (ErrorKind::NotFound, hint) => {
                    format!("was not found: {}", hint.replace(char::is_control, " "))
                }
                _ => format!("cannot be started: {error}"),
            })?;
        let deadline = if is_attended { Duration::MAX } else { UNATTENDED_DEADLINE };
        let output = tokio::time::timeout(deadline, child.wait_with_output())
            .await
            .map_err(|_| format!("did not end within {} s", deadline.as_secs()))?
            .map_err(|error| format!("cannot be read from: {error}"))?;
        if !output.status.success() {
            return Err(format!("failed ({}); run it by hand to see why", output.status));
        }
        Ok(output.stdout)
    }

    /// Parses the ExecCredential that the plugin printed. No error quotes that output, since it holds a secret.
    fn parse(&self, output: &[u8]) -> Result<Credential, String> {
        let document = crate::yaml::values(output).unwrap_or_default().into_iter().next();
        let document = document
            .filter(|it| it["kind"] == "ExecCredential" && it["apiVersion"] == *self.api_version)
            .ok_or_else(|| format!("printed no ExecCredential of {}", self.api_version))?;
        let status = Status::deserialize(&document["status"])
            .map_err(|_| "printed an ExecCredential without a valid status")?;
        let set = |text: Option<String>| text.filter(|text| !text.is_empty());
        let header = set(status.token).map(|token| bearer(&token)).transpose();
        let header = header.map_err(|_| "printed a token that holds a control character")?;
        let certificate = match (set(status.client_certificate_data), set(status.client_key_data)) {
            (Some(chain), Some(key)) => Some(ClientCertificate {
                chain: Pem::Inline(chain.into()),
                key: Pem::Inline(key.into()),
            }),
            (None, None) if header.is_some() => None,
            _ => return Err("printed neither a token nor a certificate with its key".into()),
        };
        // An expiry in the past is ignored. With a wrong clock, every request would otherwise run the plugin.
        let expires = status.expiration_timestamp.filter(|expires| *expires > Timestamp::now());
        Ok(Credential { header, certificate, expires, ..Default::default() })
    }
}
