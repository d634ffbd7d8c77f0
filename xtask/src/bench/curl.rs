//! The floors: the requests that a piece of work cannot do without, sent by curl.

use std::fmt::Write;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use testbed::{ControlPlane, Run, Scratch};

/// A path with its query, and the manifest to apply there. Without one it is a read.
pub type Request<'a> = (String, Option<&'a Value>);

pub fn is_installed() -> bool {
    Command::new("curl").arg("--version").output().is_ok()
}

/// The command that sends them 16 at a time, from the file `name` in `files`.
pub fn command(
    plane: &ControlPlane,
    files: &Scratch,
    name: &str,
    requests: &[Request],
) -> Result<Run> {
    let (admin, authority, mut config) = (plane.admin(), plane.dir().join("ca.crt"), String::new());
    let token = format!("Authorization: Bearer {}", admin.token);
    for (path, manifest) in requests {
        let url = format!("{}{path}", admin.server);
        let next = if config.is_empty() { "" } else { "next\n" };
        writeln!(config, "{next}url = {url:?}\nfail\ncacert = {authority:?}\nheader = {token:?}")?;
        if let Some(body) = manifest.map(Value::to_string) {
            let media = "Content-Type: application/apply-patch+yaml";
            writeln!(config, "request = PATCH\nheader = {media:?}\ndata-binary = {body:?}")?;
        }
    }
    files.write(name, config)?;
    let flags = "--no-progress-meter --fail-early --parallel --parallel-max 16 --config";
    Ok(Run::new("curl", flags).arg(name).dir(files.path()))
}
