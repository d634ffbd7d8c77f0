//! Keeping a PlanRecord of each rollout, and of each plan that waits for approval.
//!
//! ```text
//! Rejected ◄── Pending ──► Approved ─┬─► Applied, or Failed
//!                 │        Applying ─┤
//!                 └──────────────────┴─► Superseded
//! ```
//!
//! `status.record` names the one that is open, so a reconcile with nothing new makes no request.

mod state;

use chary_plan::json::text;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use chary_api::API_VERSION;
use chary_api::record::{self, KIND, OWNER_LABEL, OpenRecord, PLAN_LABEL, STATE_LABEL, State};
use chary_api::status::Status;
use chary_client::memory::{self, Item};
use chary_client::{Effect, Error, Missing, Patch};
use chary_kinds::bundle::revision::BUNDLE_LABEL;
use chary_plan::render::truncate;
use chary_plan::{
    Change, ChangeSet, Doc, Failure, Plan, Ref, Rejection, ResourcePlan, RolloutResult, Strategy,
};
use serde_json::{Value, json};

use self::state::Next;
use super::context::OperatorContext;
use crate::notify::{News, Notice};

const MANAGER: &str = "chary";
const MAX_MESSAGE_BYTES: usize = 2048;

/// One resource's PlanRecords.
pub(super) struct Records<'a> {
    context: &'a OperatorContext,
    /// The next `status.record`. It is right even after a request has failed.
    pub open: Option<OpenRecord>,
    /// What people are to be told of the records that have changed.
    pub notices: Vec<Notice>,
}

impl<'a> Records<'a> {
    pub(super) fn new(context: &'a OperatorContext, open: Option<OpenRecord>) -> Self {
        Self { context, open, notices: Vec::new() }
    }

    /// Records that the plan `id` is approved. This comes before the first write, so that no crash can lose the record.
    pub(super) async fn record_approval(
        &mut self,
        id: &str,
        changes: &ChangeSet,
        approvers: &[String],
    ) -> Result<(), Failure> {
        if self.open.as_ref().is_some_and(|open| open.id == id && open.state.has_begun()) {
            return Ok(());
        }
        let names = (!approvers.is_empty()).then(|| approvers.join(", "));
        let recorded = self
            .store(id, changes, State::Approved, json!({"approvedAt": now(), "approvedBy": names}))
            .await;
        unless_uninstalled(recorded)
            .map_err(|failure| failure.context("cannot record the approval"))
    }

    /// Whether `changes` begins a rollout that needs no approval, and that has no record yet.
    pub(super) fn is_unrecorded_rollout(&self, changes: &ChangeSet, status: &Status) -> bool {
        state::is_unrecorded_rollout(changes, status, self.context.stored().generation)
    }

    /// Records that a rollout begins without approval.
    pub(super) async fn record_rollout(
        &mut self,
        id: &str,
        changes: &ChangeSet,
    ) -> Result<(), Failure> {
        match self.store(id, changes, State::Applying, json!({})).await {
            // A terminating namespace takes no new record, and must not be kept from ending by that.
            Err(error) if error.is_of_terminating_namespace() => {
                tracing::warn!(resource = %self.context.id(), %error, "cannot record the rollout");
                Ok(())
            }
            recorded => {
                unless_uninstalled(recorded).map_err(|it| it.context("cannot record the rollout"))
            }
        }
    }

    pub(super) async fn close_for_deletion(&mut self) -> Result<(), Failure> {
        let Some(open) = self.open.clone() else { return Ok(()) };
        let is_of_deletion =
            open.state.has_begun() && open.generation == self.context.stored().generation;
        let state = if is_of_deletion { State::Applied } else { state::when_displaced(open.state) };
        unless_uninstalled(self.close(&open, state).await)
    }

    /// Opens, updates or closes a record, as `status` and the executed plan `rest` call for. `has_written` tells whether
    /// the reconcile has made an approved write.
    pub(super) async fn follow(
        &mut self,
        rest: &ChangeSet,
        status: &Status,
        has_written: bool,
    ) -> Result<(), Failure> {
        let followed = async {
            if let Some(open) = self.open.clone() {
                match state::next(&open, rest, status, has_written) {
                    Next::Stay => {}
                    Next::Fail(message) => {
                        let message =
                            truncate(&self.context.scrubber().scrub(&message), MAX_MESSAGE_BYTES);
                        self.set_state(&open, State::Failed, json!({"message": message})).await?;
                    }
                    Next::Close(state) => self.close(&open, state).await?,
                }
            }
            let Some(plan) = status.plan.as_ref().filter(|_| rest.awaits_approval()) else {
                return Ok(());
            };
            let is_new = self.open.as_ref().is_none_or(|open| open.id != plan.id);
            if is_new {
                self.store(&plan.id, rest, State::Pending, json!({})).await?;
            }
            match (self.open.clone().filter(|open| open.state == State::Pending), &status.rejection)
            {
                (Some(open), Some(rejection @ Rejection { by, reason, .. })) => {
                    self.set_state(
                        &open,
                        State::Rejected,
                        json!({"rejectedBy": by, "message": reason}),
                    )
                    .await?;
                    self.notices.push(Notice::new(
                        self.context.id(),
                        &open,
                        News::Rejected(rejection.clone()),
                    ));
                }
                (Some(open), None) if is_new => {
                    self.notices.push(Notice::new(self.context.id(), &open, News::Waiting))
                }
                _ => {}
            }
            Ok(())
        };
        unless_uninstalled(followed.await)
    }

    /// Stores a record of the plan, and closes the open one. `more` has further fields for the spec of the record's first part.
    async fn store(
        &mut self,
        id: &str,
        changes: &ChangeSet,
        state: State,
        more: Value,
    ) -> Result<(), Error> {
        if let Some(other) = self.open.clone().filter(|open| open.id != id) {
            self.close(&other, state::when_displaced(other.state)).await?;
        }
        let (owner, uid) = (self.context.id().to_ref(), &self.context.stored().uid);
        let (plan, heading) = (self.plan_of(changes), changes.heading());
        let mut parts = record::pack(&owner.to_string(), id, &plan)?;
        if let Some(first) = parts.first_mut() {
            (first.heading, first.provenance) = (heading.clone(), changes.provenance.clone());
        }
        // The first part is written last. Only that part is listed, so a listed record is always whole.
        for part in parts.iter().rev() {
            let at = self.record_at(id, part.part);
            let mut record = json!({
                "apiVersion": API_VERSION, "kind": KIND, "spec": part,
                "metadata": {
                    "name": at.name,
                    "labels": {OWNER_LABEL: uid, PLAN_LABEL: id},
                },
            });
            // A Bundle's records outlive it, and are found by its name.
            if changes.policy.strategy == Strategy::Application {
                record["metadata"]["labels"][BUNDLE_LABEL] = owner.name.as_str().into();
            } else {
                record["metadata"]["ownerReferences"] = json!([{"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": uid}]);
            }
            if part.part == 0 {
                record["metadata"]["labels"][STATE_LABEL] = json!(state);
                (record["spec"]["state"], record["spec"]["since"]) = (json!(state), now().into());
                for (field, value) in
                    more.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null())
                {
                    record["spec"][field] = value.clone();
                }
            }
            self.context
                .runtime
                .cluster
                .apply(&at, &Doc::new(record), None, MANAGER, Effect::Real)
                .await?;
            memory::release(&Item::Written(at));
        }
        let (since, generation) = (now(), self.context.stored().generation);
        let rollout = changes
            .rollout
            .as_ref()
            .filter(|it| it.result != Some(RolloutResult::Succeeded))
            .map(|it| it.number);
        let effects: BTreeSet<_> = plan.resources.iter().flat_map(|it| it.effects.iter()).collect();
        let open = parts.into_iter().next().map(|it| OpenRecord {
            revision: changes.provenance.revision,
            heading,
            summary: it.summary,
            effects: effects.into_iter().map(|it| it.as_str().into()).collect(),
            id: it.id,
            sha256: it.sha256,
            since,
            generation,
            state,
            rollout,
        });
        self.open = open;
        Ok(())
    }

    /// The changes that the plan's id covers. Whole objects are left out, since they would show a reader more of a target
    /// than its diff does.
    fn plan_of(&self, changes: &ChangeSet) -> Plan {
        let scrubber = self.context.scrubber();
        let shown = |change: &Change| {
            let mut plan = ResourcePlan { before: None, ..change.plan().clone() };
            // A report reads the images and commands of a new workload from its content.
            plan.after.take_if(|_| {
                plan.action != chary_plan::Action::Create
                    || !chary_plan::kubernetes::pods::makes_pods(&plan.at)
            });
            plan.preconditions.manifest = change.manifest_digest();
            let blocked = plan.blocked.iter_mut().map(|it| &mut it.message);
            blocked.chain(&mut plan.warnings).for_each(|text| *text = scrubber.scrub(text));
            plan
        };
        let covered =
            changes.pending().filter(|it| it.approval().is_some() || !changes.awaits_approval());
        Plan { resources: covered.map(shown).collect(), skipped: None }
    }

    async fn close(&mut self, open: &OpenRecord, state: State) -> Result<(), Error> {
        if state != open.state {
            self.set_state(open, state, json!({"message": null})).await?;
        }
        self.open = None;
        // Trimming lists the namespace's records, which is too much for the one more that a deletion adds.
        let may_be_surplus = state::may_be_surplus(open) && !self.context.stored().is_deleting();
        if may_be_surplus { self.trim().await } else { Ok(()) }
    }

    /// `spec` has further fields for the record.
    async fn set_state(
        &mut self,
        open: &OpenRecord,
        state: State,
        mut spec: Value,
    ) -> Result<(), Error> {
        // A superseded plan that had begun may have been applied in part. Its label keeps its record for as long as
        // that of an applied plan.
        let label = if state == State::Superseded && open.state.has_begun() {
            State::Approved
        } else {
            state
        };
        (spec["state"], spec["since"]) = (json!(state), now().into());
        let patch = json!({"metadata": {"labels": {STATE_LABEL: label}}, "spec": spec});
        // A record holds only what is masked already.
        let (at, no_secrets) = (self.record_at(&open.id, 0), Doc::default());
        match self
            .context
            .runtime
            .cluster
            .merge_patch::<Value>(Patch::of(&at, &no_secrets, &patch), MANAGER)
            .await
        {
            Err(error) if error.missing == Some(Missing::Object) => {}
            result => drop(result?),
        }
        let news = [(State::Applied, News::Applied), (State::Failed, News::Failed)]
            .into_iter()
            .find(|it| it.0 == state);
        self.notices.extend(news.map(|(_, news)| Notice::new(self.context.id(), open, news)));
        self.open = Some(OpenRecord { state, ..open.clone() });
        Ok(())
    }

    async fn trim(&self) -> Result<(), Error> {
        let (cluster, ours) =
            (&self.context.runtime.cluster, format!("{OWNER_LABEL}={}", self.context.stored().uid));
        let kind = cluster.resolve(API_VERSION, KIND).await?;
        let mut all = cluster.list_metadata(&kind, Some(self.records_namespace()), &ours).await?;
        all.sort_by_key(|it| Reverse(text(&it["resourceVersion"]).parse::<u64>().ok()));
        let states = all.iter().filter_map(|it| {
            Some((text(&it["labels"][PLAN_LABEL]), it["labels"][STATE_LABEL].as_str()?))
        });
        let surplus = state::surplus(&states.collect::<Vec<_>>());
        for old in all.iter().filter(|it| surplus.contains(&text(&it["labels"][PLAN_LABEL]))) {
            cluster
                .delete(&json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": old}))
                .await?;
        }
        Ok(())
    }

    fn records_namespace(&self) -> &str {
        self.context.id().namespace.as_deref().unwrap_or(&self.context.runtime.settings().namespace)
    }

    fn record_at(&self, id: &str, part: i64) -> Ref {
        let stem = format!("{}-{id}", self.context.id().kind.to_lowercase());
        let name = if part == 0 { stem } else { format!("{stem}-{part}") };
        Ref::new(API_VERSION, KIND, Some(self.records_namespace()), &name)
    }
}

/// An installation that manages its CRDs itself may not have that of PlanRecords yet, and then keeps none.
fn unless_uninstalled(result: Result<(), Error>) -> Result<(), Failure> {
    match result {
        Err(error) if error.missing == Some(Missing::Kind) => Ok(()),
        result => Ok(result?),
    }
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
