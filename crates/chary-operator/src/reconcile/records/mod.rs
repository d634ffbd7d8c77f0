//! Keeping a PlanRecord of each plan that waits for approval.
//!
//! ```text
//! Pending ──► Approved ──► Applied, or Failed
//!    └───────────┴───────► Superseded
//! ```
//!
//! `status.record` names the one that is open, so a reconcile with nothing new makes no request.

mod state;

use std::cmp::Reverse;
use std::time::Duration;

use chary_api::API_VERSION;
use chary_api::record::{self, KIND, OWNER_LABEL, OpenRecord, PLAN_LABEL, STATE_LABEL, State};
use chary_cluster::{Effect, Error, Missing, Patch};
use chary_plan::render::truncate;
use chary_plan::{Change, ChangeSet, Doc, Failure, Plan, Ref, ResourcePlan};
use serde_json::{Value, json};

use self::state::Next;
use super::Reconciliation;
use super::outcome::Outcome;

const MANAGER: &str = "chary";
/// The chart's. Without it, anybody could write any name.
const APPROVER_POLICY: &str = "chary-approver-name";
const RETRY_AFTER: Duration = Duration::from_secs(10);
const MAX_MESSAGE_BYTES: usize = 2048;

impl Reconciliation<'_> {
    /// Comes before the first write, so that no crash can lose the record of a change.
    pub(super) async fn record_approval(
        &mut self,
        id: &str,
        changes: &ChangeSet,
    ) -> Result<(), Failure> {
        let open = self.writer.status.common.record.as_ref();
        if open.is_some_and(|open| open.id == id && open.state != State::Pending) {
            return Ok(());
        }
        let recorded = async {
            let approval =
                json!({"approvedAt": now(), "approvedBy": self.vouched_approver().await?});
            self.open(id, changes, State::Approved, approval).await
        };
        match recorded.await {
            // An installation that manages its CRDs itself may not have this one yet.
            Err(error) if error.missing == Some(Missing::Kind) => Ok(()),
            result => result.map_err(|error| error.failure.context("cannot record the approval")),
        }
    }

    /// Follows the status. A record that cannot be written holds nothing else up.
    pub(super) async fn update_records(&mut self, outcome: &Outcome) {
        let Some(rest) = outcome.change_set() else { return };
        match self.follow(rest).await {
            Err(error) if error.missing != Some(Missing::Kind) => {
                let error = self.inputs.scrubber().scrub(&error.failure.message);
                tracing::warn!(resource = %self.inputs.id(), error, "cannot write a PlanRecord");
                self.requeue_after = self.requeue_after.min(RETRY_AFTER);
            }
            _ => {}
        }
    }

    async fn follow(&mut self, rest: &ChangeSet) -> Result<(), Error> {
        if let Some(open) = self.writer.status.common.record.clone() {
            match state::next(&open, rest, &self.writer.status.common, self.used_approval) {
                Next::Stay => {}
                Next::Fail(message) => {
                    let message =
                        truncate(&self.inputs.scrubber().scrub(&message), MAX_MESSAGE_BYTES);
                    self.set_state(&open, State::Failed, Some(message)).await?;
                    self.writer.status.common.record =
                        Some(OpenRecord { state: State::Failed, ..open });
                }
                Next::Close(state) => self.close(&open, state).await?,
            }
        }
        let status = &self.writer.status.common;
        let waiting =
            status.plan.as_ref().filter(|_| rest.awaits_approval()).map(|plan| plan.id.clone());
        match waiting.filter(|id| status.record.as_ref().is_none_or(|open| open.id != *id)) {
            Some(id) => self.open(&id, rest, State::Pending, json!({})).await,
            None => Ok(()),
        }
    }

    /// Stores the plan in place of the open one. `more` is for the spec of its first part.
    async fn open(
        &mut self,
        id: &str,
        changes: &ChangeSet,
        state: State,
        more: Value,
    ) -> Result<(), Error> {
        if let Some(other) = self.writer.status.common.record.clone().filter(|open| open.id != id) {
            let ending =
                if other.state == State::Failed { State::Failed } else { State::Superseded };
            self.close(&other, ending).await?;
        }
        let (owner, uid) = (self.inputs.id().to_ref(), &self.writer.found.uid);
        let parts = record::pack(&owner.to_string(), id, &self.plan_of(changes))?;
        // The first part last, so that a record which is listed is whole.
        for part in parts.iter().rev() {
            let at = self.record_at(id, part.part);
            let mut record = json!({
                "apiVersion": API_VERSION, "kind": KIND, "spec": part,
                "metadata": {
                    "name": at.name,
                    "labels": {OWNER_LABEL: uid, PLAN_LABEL: id},
                    "ownerReferences": [{"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": uid}],
                },
            });
            if part.part == 0 {
                record["metadata"]["labels"][STATE_LABEL] = json!(state);
                (record["spec"]["state"], record["spec"]["since"]) = (json!(state), now().into());
                for (field, value) in
                    more.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null())
                {
                    record["spec"][field] = value.clone();
                }
            }
            self.runtime.cluster.apply(&at, &Doc::new(record), None, MANAGER, Effect::Real).await?;
        }
        let (since, generation) = (now(), self.writer.found.generation);
        let open = parts.into_iter().next().map(|it| OpenRecord {
            id: it.id,
            sha256: it.sha256,
            since,
            generation,
            state,
        });
        self.writer.status.common.record = open;
        Ok(())
    }

    /// What the id covers. Whole objects would show a reader more of a target than its diff does.
    fn plan_of(&self, changes: &ChangeSet) -> Plan {
        let scrubber = self.inputs.scrubber();
        let shown = |change: &Change| {
            let mut plan = ResourcePlan { before: None, after: None, ..change.plan.clone() };
            plan.preconditions.manifest = change.manifest_digest();
            let blocked = plan.blocked.iter_mut().map(|it| &mut it.message);
            blocked.chain(&mut plan.warnings).for_each(|text| *text = scrubber.scrub(text));
            plan
        };
        let covered = changes.pending().filter(|it| it.approval.is_some());
        Plan { resources: covered.map(shown).collect(), skipped: None }
    }

    async fn close(&mut self, open: &OpenRecord, state: State) -> Result<(), Error> {
        if state != open.state {
            self.set_state(open, state, None).await?;
        }
        self.writer.status.common.record = None;
        self.trim().await
    }

    async fn set_state(
        &self,
        open: &OpenRecord,
        state: State,
        message: Option<String>,
    ) -> Result<(), Error> {
        // One that was approved may have been applied in part, and is kept as long as one that was in full.
        let is_kept = state == State::Superseded && open.state != State::Pending;
        let label = if is_kept { State::Approved } else { state };
        let patch = json!({
            "metadata": {"labels": {STATE_LABEL: label}},
            "spec": {"state": state, "since": now(), "message": message},
        });
        // A record holds only what is masked already.
        let (at, no_secrets) = (self.record_at(&open.id, 0), Doc::default());
        match self
            .runtime
            .cluster
            .merge_patch::<Value>(Patch::of(&at, &no_secrets, &patch), MANAGER)
            .await
        {
            Err(error) if error.missing == Some(Missing::Object) => Ok(()),
            result => result.map(drop),
        }
    }

    async fn trim(&self) -> Result<(), Error> {
        let (cluster, ours) =
            (&self.runtime.cluster, format!("{OWNER_LABEL}={}", self.writer.found.uid));
        let kind = cluster.resolve(API_VERSION, KIND).await?;
        let mut all = cluster.list_metadata(&kind, self.records_namespace(), &ours).await?;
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

    async fn vouched_approver(&self) -> Result<Option<Box<str>>, Error> {
        let Some(approver) = self.writer.found.approver.clone() else { return Ok(None) };
        let binding = Ref::new(
            "admissionregistration.k8s.io/v1",
            "ValidatingAdmissionPolicyBinding",
            None,
            APPROVER_POLICY,
        );
        match self.runtime.cluster.get(&binding).await {
            Err(error) if error.is_missing_right() => Ok(None),
            binding => Ok(binding?.map(|_| approver)),
        }
    }

    fn records_namespace(&self) -> &str {
        self.inputs.id().namespace.as_deref().unwrap_or(&self.runtime.settings.namespace)
    }

    fn record_at(&self, id: &str, part: i64) -> Ref {
        let stem = format!("{}-{id}", self.inputs.id().kind.to_lowercase());
        let name = if part == 0 { stem } else { format!("{stem}-{part}") };
        Ref::new(API_VERSION, KIND, Some(self.records_namespace()), &name)
    }
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
