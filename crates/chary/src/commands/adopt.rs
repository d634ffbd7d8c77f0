use std::process::ExitCode;

use crate::Global;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &Global) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
