//! Calling cargo from a task.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use testbed::repo;

pub fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(repo(""));
    // `cargo run` set these for xtask. A build script that watches one would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|set| name.to_string_lossy().starts_with(set))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds `chary` beside this binary, in the same profile.
pub fn build_chary() -> Result<PathBuf> {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let status = command().args(["build", "--bin", "chary", "--profile", profile]).status()?;
    ensure!(status.success(), "chary did not build");
    Ok(env::current_exe()?.with_file_name("chary"))
}
