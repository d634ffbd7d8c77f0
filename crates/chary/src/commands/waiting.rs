//! `--wait` and `--timeout`.

use std::process::ExitCode;
use std::time::Duration;

use chary_client::Cluster;
use chary_kinds::ResourceId;
use chary_plan::Ref;
use chary_tools::pending::{Ending, follow};

use crate::terminal;

const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub(super) struct Waiting {
    /// Wait until every resource is healthy
    #[arg(long)]
    wait: bool,
    /// How long to wait. Implies --wait [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

impl Waiting {
    pub fn limit(&self) -> Option<Duration> {
        self.timeout.or(self.wait.then_some(USUAL_TIMEOUT))
    }

    /// With `--wait`, follows the Chary resource `at` until it is ready at `revision`, or needs a person.
    pub async fn follow(
        &self,
        cluster: &Cluster,
        at: &Ref,
        revision: Option<i64>,
    ) -> anyhow::Result<Option<Ending>> {
        let Some(limit) = self.limit() else { return Ok(None) };
        let address = ResourceId::new(&at.kind, at.namespace.as_deref(), &at.name).address();
        let ending = follow(cluster, at, revision, limit, &terminal::remark).await?;
        terminal::print(&match (&ending, revision) {
            (Ending::Ready, Some(revision)) => format!("{at} is ready at revision {revision}.\n"),
            (Ending::Ready, None) => format!("{at} is ready.\n"),
            (Ending::Deleted, _) => format!("{at} has been deleted.\n"),
            (Ending::AwaitsApproval(id), _) => {
                format!("`chary approve {address}` shows what waits for approval. Plan id: {id}\n")
            }
            (Ending::HeldByMode(id), _) => {
                format!("`chary diff {address}` shows what its mode holds back. Plan id: {id}\n")
            }
        })?;
        Ok(Some(ending))
    }
}

pub(super) fn exit_code(ending: Option<Ending>) -> ExitCode {
    match ending {
        None | Some(Ending::Ready) => ExitCode::SUCCESS,
        Some(Ending::AwaitsApproval(_) | Ending::HeldByMode(_)) => ExitCode::FAILURE,
        Some(Ending::Deleted) => crate::ERROR.into(),
    }
}
