//! `chary apply`: the plan of `chary plan`, executed.
//!
//! ```text
//! plan ──► still the reviewed one? nothing blocked? ──► consent ──► writes ──► health ──► deletes
//! ```

mod record;
mod wait;

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::time::Duration;

use async_trait::async_trait;
use chary_apply::{Journal, execute};
use chary_client::Cluster;
use chary_cluster::Kubectl;
use chary_plan::{
    Action, Change, ChangeSet, Failure, Health, Hold, Plan, Reason, Ref, ResourcePlan, Rollout,
    SavedPlan, kubernetes,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::record::{Ending, RunRecord};
use self::wait::Waiter;
use crate::plan::{self, Input, Options};

/// How long one stage of deletes waits for the finalizers of the last, without `--wait`.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(120);

/// What a front end is told as it happens.
pub trait Progress: Send + Sync {
    fn planned_one(&self);
    fn remark(&self, text: &str);
    fn wrote(&self, plan: &ResourcePlan);
    /// The health of `at` is first known, or has changed.
    fn health(&self, at: &Ref, action: Action, health: &Health);
}

pub enum Prepared<'a> {
    Ready(Box<Run<'a>>),
    /// It must not begin.
    Refused(Box<RunRecord>),
}

/// A plan that nothing but consent stands in the way of.
pub struct Run<'a> {
    cluster: &'a Cluster,
    progress: &'a dyn Progress,
    shown: SavedPlan,
    changes: ChangeSet,
}

/// Plans `input`, and holds that against the plan that was `reviewed`. Nothing is written.
pub async fn prepare<'a>(
    cluster: &'a Cluster,
    input: Input,
    options: &Options,
    reviewed: Option<&SavedPlan>,
    progress: &'a dyn Progress,
) -> Result<Prepared<'a>, Failure> {
    let (here, manager) = (plan::describe(cluster).await?, options.field_manager.clone());
    // First, since even a dry run would show the input's Secrets to the wrong cluster.
    if let Some(mismatch) = reviewed.and_then(|it| it.mismatch(&here, &manager)) {
        let nothing = SavedPlan::new(here, manager, Plan::default());
        return Ok(Prepared::Refused(RunRecord::stale(nothing, Some(mismatch), Vec::new()).into()));
    }
    let preview = plan::plan(cluster, input, options, &|| progress.planned_one()).await?;
    preview.remarks.iter().for_each(|remark| progress.remark(remark));
    let (shown, changes) = (SavedPlan::new(here, manager, preview.plan), preview.changes);

    let live: HashMap<_, _> =
        changes.changes.iter().filter_map(|it| Some((it.at(), &it.live()?.content))).collect();
    let compare =
        |it: &SavedPlan| it.differences(&shown.plan, &preview.dropped, |at| live.get(at).copied());
    let differences = reviewed.map(compare).unwrap_or_default();
    Ok(if !differences.is_empty() {
        Prepared::Refused(RunRecord::stale(shown, None, differences).into())
    } else if shown.plan.summary().blocked > 0 {
        Prepared::Refused(RunRecord::not_begun(shown, Ending::Blocked).into())
    } else {
        Prepared::Ready(Run { cluster, progress, shown, changes }.into())
    })
}

impl Run<'_> {
    pub fn plan(&self) -> &SavedPlan {
        &self.shown
    }

    pub fn writes_anything(&self) -> bool {
        self.changes.changes.iter().any(Change::is_due)
    }

    /// What a person must know beside the plan, before they agree to it.
    pub fn cautions(&self) -> Vec<String> {
        let loss = |it: &ResourcePlan| {
            let is_container_delete =
                it.action == Action::Delete && kubernetes::is_container(&it.at);
            let said = if is_container_delete { &it.warnings } else { it.effects.data_losses() };
            (!said.is_empty()).then(|| {
                format!("{} will be {}: {}.", it.at, it.action.participle(), said.join("; "))
            })
        };
        let silent =
            self.changes.changes.iter().filter(|it| it.is_due() && !it.is_pending()).count();
        let ownership = (silent > 0).then(|| {
            format!(
                "{silent} unchanged will be applied too, so that {} owns the manifests' fields.",
                self.shown.field_manager
            )
        });
        ownership.into_iter().chain(self.shown.plan.resources.iter().filter_map(loss)).collect()
    }

    pub fn decline(self) -> RunRecord {
        RunRecord::not_begun(self.shown, Ending::Declined)
    }

    /// With `wait`, it waits that long for health, and only then deletes. After `stop`, no write begins.
    pub async fn execute(self, wait: Option<Duration>, stop: &CancellationToken) -> RunRecord {
        let Self { cluster, progress, shown, changes: mut writes } = self;
        let target = Kubectl::default().target(&cluster.into(), shown.field_manager.clone());
        let deletes = writes.split_off_deletes();
        let mut record = RunRecord::not_begun(shown, Ending::Applied);
        // With `wait`, all the waits share one deadline, which begins with the first.
        let mut deadline = None;
        let mut parts = VecDeque::from([writes, deletes]);
        while record.ending == Ending::Applied
            && let Some(part) = parts.pop_front()
        {
            let Ok(outcome) =
                execute(Rollout::unattended(part), &target, &mut Console { progress, stop }).await;
            record.add(&outcome, stop.is_cancelled());
            let mut rest = outcome.rest;
            let is_queued = |it: &Change| matches!(it.hold(), Some(Hold::Queued(_)));
            let until = match wait {
                _ if record.ending != Ending::Applied => break,
                Some(limit) => *deadline.get_or_insert_with(|| Instant::now().checked_add(limit)),
                // A later stage of deletes may hold the controller that a finalizer waits for.
                None if rest.changes.iter().any(is_queued) => {
                    Some(Instant::now() + FINALIZER_PATIENCE)
                }
                None => continue,
            };
            let begun = rest
                .changes
                .iter()
                .filter(|it| !is_queued(it) && it.plan().action != Action::Release);
            let health = Waiter::new(cluster, progress, until, stop).wait(begun.collect()).await;
            if wait.is_some() || health.values().any(Health::is_err) || stop.is_cancelled() {
                record.add_health(health, stop.is_cancelled());
            }
            if rest.dequeue() {
                parts.push_front(rest);
            }
        }
        record
    }
}

/// A run keeps no journal: the next plan shows how far it came.
struct Console<'a> {
    progress: &'a dyn Progress,
    stop: &'a CancellationToken,
}

#[async_trait]
impl Journal for Console<'_> {
    type Error = Infallible;

    async fn record_intent(&mut self, _: &ChangeSet) -> Result<(), Infallible> {
        Ok(())
    }

    fn check_may_go_on(&self) -> Result<(), Failure> {
        if self.stop.is_cancelled() {
            Err(Failure::new(Reason::Internal, "interrupted"))
        } else {
            Ok(())
        }
    }

    fn wrote(&self, plan: &ResourcePlan) {
        self.progress.wrote(plan);
    }
}
