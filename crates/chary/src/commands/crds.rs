//! `chary crds`.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use crate::Global;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &Global) -> anyhow::Result<ExitCode> {
    let crds = chary_api::crds().iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
    match std::io::stdout().write_all(chary_cluster::manifest::to_yaml(&crds)?.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
