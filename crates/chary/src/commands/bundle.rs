//! `chary bundle`: a Bundle's revisions.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use chary_api::common::{Approval, Mode};
use chary_kinds::bundle::revision::MAX_MESSAGE_BYTES;
use chary_plan::Provenance;
use chary_plan::render::{Detail, Report, counted};
use chary_tools::bundle::{
    self, BundleClient, DeleteHooks, Pushed, RevisionEntry, Secrets, Settings,
};
use chary_tools::manifest;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::OnceCell;

use super::adopt;
use super::chart::ChartFlags;
use super::input::Input;
use super::waiting::{self, Waiting};
use crate::prompt::Prompt;
use crate::terminal::Format;
use crate::{Global, STALE, terminal};

const EXIT_CODES: &str = "With --wait, exits with 0 once the Bundle is ready, 1 if its plan waits for a person, \
    and 2 for a failure or a timeout.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store the input as a new revision, unless it is unchanged, and point the Bundle at that revision
    #[command(after_help = EXIT_CODES)]
    Push(Push),
    /// Push rendered manifests to an OCI registry, for Bundles to use as a source, and print the digest
    Publish(Publish),
    /// Create a Bundle in Observe mode from existing resources
    Adopt(Adopt),
    /// Roll a Bundle back to an earlier revision
    #[command(after_help = EXIT_CODES)]
    Rollback(Rollback),
    /// Run the last rollout's hooks again, as a new plan
    #[command(after_help = EXIT_CODES)]
    Retry(Retry),
    /// List the stored revisions with their pusher, origin and result. `*` marks the applied revision
    Revisions(Revisions),
    /// Print the manifests of a revision, or its chart's values
    Get(Get),
    /// Delete a Bundle with its revisions and PlanRecords, after showing the plan and asking for confirmation
    #[command(
        after_help = "Exits with 0 once the Bundle is deleted, 1 if you answered no, 2 for an error or a timeout, \
        and 3 if the plan has changed since the review."
    )]
    Delete(Delete),
}

#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.required_unless_present("chart")))]
pub struct Push {
    /// The Bundle, which is created if it does not exist
    name: String,
    #[command(flatten)]
    input: Input,
    /// Set the Bundle's mode [default for a new Bundle: Manage]
    #[arg(long, value_parser = one_of::<Mode>(["Manage", "Observe", "CreateOnly", "UpdateOnly"]))]
    mode: Option<Mode>,
    /// Set whether each change waits for approval
    #[arg(long, value_parser = one_of::<Approval>(["Automatic", "Required"]))]
    approval: Option<Approval>,
    /// Set the ServiceAccount to act as
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// A description of the revision, shown in the plan's heading and in its PlanRecord
    #[arg(short, long, value_name = "TEXT", value_parser = short_message)]
    message: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    chart: ChartFlags,
}

#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.required_unless_present("chart")))]
#[command(mut_arg("release", |it| it.help("The release's name [default: the last part of the repository's path]")))]
pub struct Publish {
    /// The registry URL to push to. Uses the credentials from `docker login`
    #[arg(value_name = "oci://HOST/PATH:TAG")]
    url: String,
    #[command(flatten)]
    input: Input,
    /// A description of the artifact. It is stored in the artifact, so it affects the digest
    #[arg(short, long, value_name = "TEXT", value_parser = short_message)]
    message: Option<String>,
    #[command(flatten)]
    chart: ChartFlags,
}

#[derive(clap::Args)]
pub struct Revisions {
    /// The Bundle
    name: String,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(clap::Args)]
pub struct Retry {
    /// The Bundle
    name: String,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Adopt {
    /// The Bundle to create
    name: String,
    #[command(flatten)]
    what: adopt::Args,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// The Bundle
    name: String,
    /// The revision to roll back to [default: the last healthy revision before the desired one]
    #[arg(long, value_name = "REVISION")]
    to: Option<i64>,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Get {
    /// The Bundle
    name: String,
    /// The revision to print [default: the desired revision]
    #[arg(long, value_name = "N")]
    revision: Option<i64>,
    /// Print the values of Secrets too
    #[arg(long)]
    show_secrets: bool,
    /// Print the revision's Helm values, which may contain secrets
    #[arg(long, requires = "show_secrets")]
    values: bool,
}

#[derive(clap::Args)]
pub struct Delete {
    /// The Bundle
    name: String,
    /// Delete without asking
    #[arg(short, long)]
    yes: bool,
    /// Do not run the delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// How long to wait for the deletion to finish
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

fn one_of<T>(words: impl IntoIterator<Item = &'static str>) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.into()))
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        let connection = OnceCell::new();
        let named = async |name: &str| {
            let cluster = connection.get_or_try_init(|| global.connect()).await?;
            anyhow::Ok(BundleClient::new(cluster, global.namespace(cluster), name)?)
        };
        match self {
            Self::Publish(Publish { url, input, message, chart }) => {
                let (repository, input) = (input.repository(&url)?, whole(&input, chart, global)?);
                let (digest, notes) =
                    bundle::publish(&repository, input, global.namespace.as_deref(), message)
                        .await?;
                terminal::remark(&format!("{notes}Published {repository}."));
                terminal::print(&format!("{digest}\n")).map(|()| ExitCode::SUCCESS)
            }
            Self::Push(Push {
                name,
                input,
                mode,
                approval,
                service_account,
                message,
                waiting,
                chart,
            }) => {
                let (bundle, settings) =
                    (named(&name).await?, Settings { mode, approval, service_account, message });
                let pushed = bundle.push(whole(&input, chart, global)?, &settings).await?;
                report(&bundle, &pushed)?;
                follow(&bundle, Some(pushed.revision), &waiting).await
            }
            Self::Adopt(Adopt { name, what }) => {
                let bundle = named(&name).await?;
                let (pushed, retirements) =
                    bundle.adopt(&what.selection(), what.service_account).await?;
                report(&bundle, &pushed)?;
                terminal::remark(&retirements.to_string());
                Ok(ExitCode::SUCCESS)
            }
            Self::Rollback(Rollback { name, to, waiting }) => {
                let bundle = named(&name).await?;
                let (revision, why) = bundle.rollback(to).await?;
                terminal::print(&format!(
                    "{} now wants revision {revision}.\nIt was chosen because {why}.\n",
                    bundle.at
                ))?;
                follow(&bundle, Some(revision), &waiting).await
            }
            Self::Retry(Retry { name, waiting }) => {
                let bundle = named(&name).await?;
                let revision = bundle.retry().await?;
                terminal::print(&format!("{} runs its hooks again.\n", bundle.at))?;
                follow(&bundle, revision, &waiting).await
            }
            Self::Get(Get { name, revision, values: true, .. }) => {
                let values = named(&name).await?.values(revision).await?;
                terminal::print_raw(manifest::to_yaml(&[values])?.as_bytes())?;
                Ok(ExitCode::SUCCESS)
            }
            Self::Revisions(Revisions { name, output }) => {
                list_revisions(&named(&name).await?, output).await
            }
            Self::Delete(args) => delete(&named(&args.name).await?, &args).await,
            Self::Get(Get { name, revision, show_secrets, .. }) => {
                let secrets = if show_secrets { Secrets::Shown } else { Secrets::Masked };
                let manifests = named(&name).await?.get(revision, secrets).await?;
                terminal::print_raw(manifest::to_yaml(&manifests)?.as_bytes())?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

fn whole(input: &Input, chart: ChartFlags, global: &Global) -> anyhow::Result<bundle::Input> {
    chart.input(global)?.map_or_else(|| input.read().map(bundle::Input::Manifests), Ok)
}

async fn delete(bundle: &BundleClient<'_>, args: &Delete) -> anyhow::Result<ExitCode> {
    let hooks = if args.no_hooks { DeleteHooks::Skip } else { DeleteHooks::Run };
    let (at, deletion) = (&bundle.at, bundle.plan_deletion(hooks).await?);
    terminal::print(
        &Report::of(&deletion.plan, Detail::Brief).for_cluster(deletion.cluster.clone()).text(),
    )?;
    terminal::remark(&format!(
        "The records of {at} go too, and its stored revisions: {}.",
        deletion.revisions
    ));
    ensure!(
        deletion.plan.summary().blocked == 0,
        "nothing was deleted, as a part of the plan is not known; --no-hooks leaves out its hooks, and `kubectl delete` deletes the Bundle without a plan"
    );
    if !args.yes && !Prompt::on_stdin().confirm(&format!("Delete {at}?"))? {
        terminal::remark("Not deleted.");
        return Ok(ExitCode::FAILURE);
    }
    let differences = bundle.delete(&deletion).await?;
    if !differences.is_empty() {
        terminal::print(&Report::of_differences(deletion.plan.summary(), &differences).text())?;
        terminal::remark("The plan has changed since it was shown, and nothing was deleted.");
        return Ok(STALE.into());
    }
    bundle.finish_deletion(&deletion, args.timeout, &terminal::remark).await?;
    terminal::print(&format!("{at} is deleted.\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn report(
    bundle: &BundleClient,
    Pushed { revision, is_new, resources, notes }: &Pushed,
) -> anyhow::Result<()> {
    terminal::remark(&notes.to_string());
    let at = &bundle.at;
    terminal::print(&if *is_new {
        format!("{at} now wants revision {revision}, of {}.\n", counted(*resources, "resource"))
    } else {
        format!("{at} wants revision {revision} already, which equals the input.\n")
    })
}

async fn follow(
    bundle: &BundleClient<'_>,
    revision: Option<i64>,
    waiting: &Waiting,
) -> anyhow::Result<ExitCode> {
    waiting.follow(bundle.cluster, &bundle.at, revision).await.map(waiting::exit_code)
}

async fn list_revisions(bundle: &BundleClient<'_>, output: Format) -> anyhow::Result<ExitCode> {
    let revisions = bundle.list_revisions().await?;
    let row = |it: &RevisionEntry| {
        let Provenance { revision, origin, pushed_by, push_message } = it.provenance.clone();
        let number =
            revision.map(|number| format!("{number}{}", if it.is_applied { "*" } else { "" }));
        vec![
            number,
            Some(it.stored_at.clone()),
            pushed_by,
            origin,
            it.result.clone(),
            it.approved_by.clone(),
            push_message,
        ]
    };
    let headings = ["REVISION", "WHEN", "PUSHER", "ORIGIN", "RESULT", "APPROVER", "MESSAGE"];
    terminal::print_list(
        output,
        &headings,
        revisions.iter().map(row),
        &json!({"revisions": revisions}),
    )?;
    Ok(ExitCode::SUCCESS)
}

fn short_message(text: &str) -> Result<String, String> {
    (text.len() <= MAX_MESSAGE_BYTES)
        .then(|| text.into())
        .ok_or(format!("it may have at most {MAX_MESSAGE_BYTES} bytes"))
}
