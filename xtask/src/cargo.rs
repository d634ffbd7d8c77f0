//! Calling cargo from a task.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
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
    build_chary_in(if cfg!(debug_assertions) { "debug" } else { "release" })
}

/// Builds `chary` in the profile that has this folder of the target directory.
pub fn build_chary_in(folder: &str) -> Result<PathBuf> {
    let profile = if folder == "debug" { "dev" } else { folder };
    let status = command().args(["build", "--bin", "chary", "--profile", profile]).status()?;
    ensure!(status.success(), "chary did not build");
    Ok(target_directory()?.join(folder).join("chary"))
}

/// Builds a release of `chary` for the Rust target `triple`.
pub fn cross_build_chary(triple: &str) -> Result<PathBuf> {
    let status =
        command().args(["build", "--bin", "chary", "--release", "--target", triple]).status()?;
    ensure!(
        status.success(),
        "chary did not build; that needs `rustup target add {triple}`, and a C compiler for it"
    );
    Ok(target_directory()?.join(triple).join("release/chary"))
}

pub fn target_directory() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask is not in a target directory")?.into())
}
