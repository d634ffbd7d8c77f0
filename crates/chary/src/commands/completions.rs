//! `chary completions`.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Global, terminal};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub async fn run(args: Args, _: &Global) -> anyhow::Result<ExitCode> {
    // Into memory first: the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "chary", &mut script);
    terminal::print_raw(&script)?;
    Ok(ExitCode::SUCCESS)
}
