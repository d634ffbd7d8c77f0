//! `chary crds`.

use std::process::ExitCode;

use chary_tools::manifest;

use crate::{Global, terminal};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &Global) -> anyhow::Result<ExitCode> {
    let crds = chary_api::crds().iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
    terminal::print_raw(manifest::to_yaml(&crds)?.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
