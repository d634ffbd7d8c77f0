//! Chary's development tasks.

mod bench;
mod cargo;
mod generate;
mod image;
mod release;
mod soak;
mod up;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Starts a cluster and the operator, applies the examples, and stays up until Ctrl-C
    Up(up::Options),
    /// Writes the chart's CRDs and the field reference from the API's types
    Generate,
    /// Builds the operator's container image, without Docker
    Image(Box<image::Options>),
    /// Builds the files of a release, and publishes nothing
    Release(release::Options),
    /// Runs every kind under faults and kills, for much longer than the tests do
    Soak(soak::Options),
    /// Measures a release build against a real API server, in turn with its peers
    Bench(bench::Options),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Up(options) => up::run(options).await,
        Task::Generate => generate::run(),
        Task::Image(options) => image::run(*options).await,
        Task::Release(options) => release::run(options).await,
        Task::Soak(options) => soak::run(options),
        Task::Bench(options) => bench::run(options).await,
    }
}
