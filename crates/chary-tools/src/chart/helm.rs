//! Running the `helm` on the PATH.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::process::{Command, Stdio};

use chary_plan::{Failure, Reason, Scrubber};

/// The variables that tell Helm its cluster and identity. `None` unsets one, so that Helm goes where Chary does.
pub type HelmEnvironment = Vec<(&'static str, Option<String>)>;

pub(super) struct Helm {
    pub environment: HelmEnvironment,
    /// Removes the secrets among the values from Helm's messages.
    pub secrets: Scrubber,
}

impl Helm {
    /// The standard output of `helm VERB ARGUMENTS`.
    pub fn run(
        &self,
        verb: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<u8>, Failure> {
        let mut command = Command::new("helm");
        command.args(verb.split(' ')).args(arguments).stdin(Stdio::null());
        // In debug mode Helm prints whole manifests with its errors.
        command.env_remove("HELM_DEBUG");
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let output = command.output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Failure::new(Reason::NotFound, "--chart needs helm, version 3 or 4, on the PATH")
            }
            _ => Failure::new(Reason::Internal, format!("cannot run helm: {error}")),
        })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let error = said.split_once("Error: ").map_or(&*said, |(_, error)| error);
        let error = error.replace("Use --debug flag to render out invalid YAML", "");
        Err(Failure::invalid(format!("`helm {verb}` failed: {}", self.secrets.scrub(error.trim()))))
    }

    /// The flags with which `helm template` takes `lookup` and `.Capabilities` from the cluster.
    pub fn server_flags(&self) -> Result<&'static [&'static str], Failure> {
        // Helm 3 needs `--validate` for `.Capabilities`, and Helm 4 refuses it beside `--dry-run`.
        Ok(match self.run("version", ["--short"])?.starts_with(b"v3.") {
            true => &["--dry-run=server", "--validate"],
            false => &["--dry-run=server"],
        })
    }
}
