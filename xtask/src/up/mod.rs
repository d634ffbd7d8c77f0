//! A sandbox on loopback, and a tour of each kind in it.

mod apply;
mod bundle;
mod exposure;
mod object;
mod sandbox;
mod sharing;
mod source;
mod subscription;
mod vault;

use anyhow::{Result, bail};

use self::sandbox::Sandbox;

#[derive(clap::Args)]
pub struct Options {
    /// End after the tour
    #[arg(long)]
    exit: bool,
    /// Also start a second cluster, and share a CRD with it
    #[arg(long)]
    consumer: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let chary = crate::cargo::build_chary()?;
    heading("Starting a cluster, with the chart and the operator");
    let mut sandbox = Sandbox::start(&chary).await?;
    if let Err(error) = tour(&mut sandbox, &options).await {
        eprintln!("The operator's log:\n{}", sandbox.operator.log());
        return Err(error);
    }
    if options.exit {
        return Ok(());
    }

    heading("Try it from another terminal. Ctrl-C here removes everything.");
    sandbox.print_suggestions()?;
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        () = sandbox.operator_ended() => bail!("the operator ended:\n{}", sandbox.operator.log()),
    }
}

async fn tour(sandbox: &mut Sandbox, options: &Options) -> Result<()> {
    apply::tour(sandbox).await?;
    bundle::tour(sandbox).await?;
    source::tour(sandbox).await?;
    object::tour(sandbox).await?;
    exposure::tour(sandbox).await?;
    vault::tour(sandbox).await?;
    subscription::tour(sandbox).await?;
    if options.consumer {
        sharing::tour(sandbox).await?;
    }
    heading("Everything at a glance");
    sandbox.show("status -A").await.map(drop)
}

fn heading(text: &str) {
    println!("\n== {text}");
}
