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
    /// Do exactly the plan that was reviewed, or nothing
    Apply(apply::Args),
    /// Store, adopt, roll back and print the revisions of a Bundle
    #[command(subcommand)]
    Bundle(bundle::Command),
    /// Print observe-only Objects for resources that already run
    Adopt(adopt::Args),
    /// Print the ServiceAccount and the narrowest roles that Objects or manifests need
    Rbac(rbac::Args),
    /// Turn Crossplane Objects, KongVaults and WSO2 subscriptions into Chary's kinds
    Convert(convert::Args),
    /// List all Chary resources: mode, ready, pending changes, conflict
    Status(status::Args),
    /// Show a resource's pending plan
    Diff(diff::Args),
    /// Approve a resource's pending plan
    Approve(approve::Args),
    /// End a resource's pending plan, with a reason
    Reject(reject::Args),
    /// List a resource's rollouts and the plans that it has waited with: who approved each, and how it ended
    History(history::Args),
    /// Judge changes to a CRD
    Schema(schema::Args),
    /// Print the Secret and APIBinding that a grant's consumer applies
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
