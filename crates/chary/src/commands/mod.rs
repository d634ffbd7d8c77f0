//! One module a command.

mod adopt;
mod apply;
mod approve;
mod bind;
mod bundle;
mod chart;
mod completions;
mod convert;
mod crds;
mod diff;
mod history;
mod input;
mod plan;
mod rbac;
mod reject;
mod run;
mod schema;
mod status;
mod waiting;

use std::process::ExitCode;

use crate::Global;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what `kubectl apply --server-side --force-conflicts` would change
    Plan(plan::Args),
    /// Apply manifests, only if the changes match the reviewed plan
    Apply(apply::Args),
    /// Store, adopt, roll back and print the revisions of a Bundle
    #[command(subcommand)]
    Bundle(bundle::Command),
    /// Print Objects in Observe mode for existing resources
    Adopt(adopt::Args),
    /// Print the ServiceAccount and the minimal roles that Objects or manifests need
    Rbac(rbac::Args),
    /// Convert Crossplane Objects, KongVaults and WSO2 subscriptions to Chary resources
    Convert(convert::Args),
    /// List Chary resources with their mode, readiness, pending changes and conflicts
    Status(status::Args),
    /// Show a resource's pending plan
    Diff(diff::Args),
    /// Approve a resource's pending plan
    Approve(approve::Args),
    /// Reject a resource's pending plan, with a reason
    Reject(reject::Args),
    /// List a resource's rollouts and the plans that needed approval, with their approvers and results
    History(history::Args),
    /// Check whether changes to a CRD are safe
    Schema(schema::Args),
    /// Print the Secret and APIBinding to apply on an APIGrant's consumer cluster
    Bind(bind::Args),
    /// Print Chary's CRDs
    Crds(crds::Args),
    /// Print shell completions
    Completions(completions::Args),
    /// Run the operator
    Run(run::Args),
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        match self {
            Self::Plan(args) => plan::run(args, global).await,
            Self::Apply(args) => apply::run(args, global).await,
            Self::Bundle(command) => command.run(global).await,
            Self::Adopt(args) => adopt::run(args, global).await,
            Self::Rbac(args) => rbac::run(args, global).await,
            Self::Convert(args) => convert::run(args, global).await,
            Self::Status(args) => status::run(args, global).await,
            Self::Diff(args) => diff::run(args, global).await,
            Self::Approve(args) => approve::run(args, global).await,
            Self::Reject(args) => reject::run(args, global).await,
            Self::History(args) => history::run(args, global).await,
            Self::Schema(args) => schema::run(args, global).await,
            Self::Bind(args) => bind::run(args, global).await,
            Self::Crds(args) => crds::run(args, global).await,
            Self::Completions(args) => completions::run(args, global).await,
            Self::Run(args) => run::run(args, global).await,
        }
    }
}
