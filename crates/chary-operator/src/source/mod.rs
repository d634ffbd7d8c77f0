//! Following Bundles' sources, beside their reconciles. A reconcile only starts the work, and reads what has come of it.
//!
//! ```text
//! Poller, or Flux's status ──► Artifact ──► Archives ──► Import ──► a revision, and status.source
//! (one for each tag)                        (one download for each digest)
//! ```

mod archives;
mod import;
mod poller;

use std::sync::Arc;

use chary_api::source::{SOURCE_READY, SourceStatus};
use chary_client::Waker;
use chary_kinds::{Condition, ConditionStatus, Context, Report, SourceInput, SourceOrder};
use chary_plan::json::text;
use chary_plan::{Failure, Fingerprinter, Unhealthy};
use chary_source::registry::Artifact;
use serde::Deserialize;
use serde_json::json;

use self::import::{Import, Job};
use self::poller::Poller;
use crate::runtime::Runtime;

/// What one Bundle keeps from one reconcile to the next.
#[derive(Default)]
pub(crate) struct Follower {
    poller: Option<Arc<Poller>>,
    import: Option<Import>,
    /// The poller holds its followers' wakers weakly.
    waker: Option<Waker>,
}

impl Follower {
    /// Starts what `order` calls for, and adds to `report` how far that has got.
    pub async fn update(
        &mut self,
        order: SourceOrder,
        report: &mut Report,
        context: &dyn Context,
        runtime: &Arc<Runtime>,
        key: &Fingerprinter,
    ) {
        let (source, known) = (order.source.clone(), order.bundle.source_status().cloned());
        let (wanted, held_at) = (order.bundle.wanted_revision(), order.bundle.rolled_back_to());
        let progress = self.advance(order, context, runtime, key).await;
        let status = match &progress {
            Ok(Some(status)) => Some(status.clone()),
            _ => known.clone(),
        };
        report.status.get_or_insert_default()["source"] = json!(status);
        let earlier = context.base().status.condition(SOURCE_READY);
        // A Bundle stays Ready while the next version of the same source is read, which may change nothing for it.
        let is_as_before = earlier.is_some_and(|it| it.status == "True")
            && known.as_ref().is_some_and(|it| it.observed_spec == source.digest());
        let read = match (progress, status) {
            (Ok(Some(_)), Some(status)) => Ok(status),
            (Ok(None), Some(status)) if is_as_before => Ok(status),
            (Ok(_), _) => Err(Unhealthy::progressing(format!("{source} is being read"))),
            (Err(failure), _) => Err(failure.context(&source).into()),
        };
        let held_at = held_at
            .filter(|_| read.as_ref().ok().map(|it| it.stored_as) == known.map(|it| it.stored_as));
        let condition = condition(&read, held_at);
        // Without a revision, `Ready` repeats this condition as the last reconcile has stored it.
        if wanted.is_none() && earlier.is_none_or(|it| it.reason != condition.reason) {
            (context.base().waker)();
        }
        report.conditions.push(condition);
        let health = read.and_then(|status| match held_at.unwrap_or(status.stored_as) {
            number if Some(number) == wanted => Ok(()),
            number => {
                (context.base().waker)();
                Err(Unhealthy::progressing(format!(
                    "revision {number} is stored, and is planned next"
                )))
            }
        });
        report.health = std::mem::replace(&mut report.health, Ok(())).and(health);
        report.remark = held_at.map(holding).or(report.remark.take());
    }

    /// `None` while the source is being read.
    async fn advance(
        &mut self,
        order: SourceOrder,
        context: &dyn Context,
        runtime: &Arc<Runtime>,
        key: &Fingerprinter,
    ) -> Result<Option<SourceStatus>, Failure> {
        let (SourceOrder { bundle, source, input }, is_requested) =
            (order, context.base().is_requested());
        let waker = self.waker.get_or_insert_with(|| context.base().waker.clone()).clone();
        let (last_poller, last_import) = (self.poller.take(), self.import.take());
        let (artifact, poller) = match input? {
            SourceInput::Flux { artifact } => (of_flux(&artifact), None),
            SourceInput::Registry { oci, secret } => {
                let poller = self
                    .poller
                    .insert(Poller::shared(&oci, secret.as_ref(), context, key)?)
                    .clone();
                let Some(artifact) = poller.latest(&waker, is_requested) else { return Ok(None) };
                (artifact?, Some(poller))
            }
        };
        drop(last_poller);
        let job = Job {
            bundle,
            source,
            artifact,
            poller,
            archives: context.shared(),
            runtime: runtime.clone(),
            key: key.clone(),
        };
        if let Some(status) = job.unchanged()
            && context.exists(&job.revisions().head(status.stored_as)).await?
        {
            return Ok(Some(status));
        }
        let is_current =
            |import: &Import| import.is_for(&job) && !(is_requested && import.has_failed());
        let import = last_import.filter(is_current).unwrap_or_else(|| Import::start(job, waker));
        self.import.insert(import).result().transpose()
    }
}

fn of_flux(artifact: &serde_json::Value) -> Artifact {
    let field = |name: &str| text(&artifact[name]).to_owned();
    Artifact {
        revision: field("revision"),
        digest: field("digest"),
        archive_url: field("url"),
        archive_digest: field("digest"),
        annotations: Deserialize::deserialize(&artifact["metadata"]).unwrap_or_default(),
    }
}

fn holding(revision: i64) -> String {
    format!("A rollback holds revision {revision} until the source has new content")
}

fn condition(read: &Result<SourceStatus, Unhealthy>, held_at: Option<i64>) -> Condition {
    let (status, reason, message) = match (read, held_at) {
        (Ok(_), Some(revision)) => (ConditionStatus::True, "RolledBack", holding(revision)),
        (Ok(it), None) => (
            ConditionStatus::True,
            "Stored",
            format!("{} is revision {}", it.revision, it.stored_as),
        ),
        (Err(cause @ Unhealthy::Progressing { .. }), _) => {
            (ConditionStatus::Unknown, cause.label(), cause.message().into())
        }
        (Err(cause), _) => (ConditionStatus::False, cause.label(), cause.message().into()),
    };
    Condition::new(SOURCE_READY, status, reason, message)
}
