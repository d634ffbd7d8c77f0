//! Keeping a PlanRecord of each plan that waits for approval.
//!
//! ```text
//! Pending ──► Approved ──► Applied, or Failed
//!    └───────────┴───────► Superseded
//! ```
//!
//! `status.record` names the one that is open, so a reconcile with nothing new makes no request.

mod state;

use chary_plan::json::text;
use std::cmp::Reverse;

use chary_api::API_VERSION;
use chary_api::record::{self, KIND, OWNER_LABEL, OpenRecord, PLAN_LABEL, STATE_LABEL, State};
use chary_api::status::Status;
use chary_client::{Effect, Error, Missing, Patch};
use chary_plan::render::truncate;
use chary_plan::{Change, ChangeSet, Doc, Failure, Plan, Ref, ResourcePlan, RolloutResult};
use serde_json::{Value, json};

use self::state::Next;
use super::context::OperatorContext;

const MANAGER: &str = "chary";
/// The chart's admission policy that checks the approver's annotation. Without it, anybody could write any name there.
const APPROVER_POLICY: &str = "chary-approver-name";
const MAX_MESSAGE_BYTES: usize = 2048;

/// One resource's PlanRecords.
pub(super) struct Records<'a> {
    context: &'a OperatorContext,
    /// The next `status.record`. It is right even after a request has failed.
    pub open: Option<OpenRecord>,
}

impl<'a> Records<'a> {
    pub(super) fn new(context: &'a OperatorContext, open: Option<OpenRecord>) -> Self {
        Self { context, open }
    }

    /// Records that the plan `id` is approved. This comes before the first write, so that no crash can lose the record.
    pub(super) async fn record_approval(
        &mut self,
        id: &str,
        changes: &ChangeSet,
    ) -> Result<(), Failure> {
        let open = self.open.as_ref();
        if open.is_some_and(|open| open.id == id && open.state != State::Pending) {
            return Ok(());
        }
        let recorded = async {
            let approval =
                json!({"approvedAt": now(), "approvedBy": self.vouched_approver().await?});
            self.store(id, changes, State::Approved, approval).await
        };
        unless_uninstalled(recorded.await)
            .map_err(|failure| failure.context("cannot record the approval"))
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
                        self.set_state(&open, State::Failed, Some(message)).await?;
                        self.open = Some(OpenRecord { state: State::Failed, ..open });
                    }
                    Next::Close(state) => self.close(&open, state).await?,
                }
            }
            match &status.plan {
                Some(plan)
                    if rest.awaits_approval()
                        && self.open.as_ref().is_none_or(|open| open.id != plan.id) =>
                {
                    self.store(&plan.id, rest, State::Pending, json!({})).await
                }
                _ => Ok(()),
            }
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
            let ending =
                if other.state == State::Failed { State::Failed } else { State::Superseded };
            self.close(&other, ending).await?;
        }
        let (owner, uid) = (self.context.id().to_ref(), &self.context.stored().uid);
        let parts = record::pack(&owner.to_string(), id, &self.plan_of(changes))?;
        // The first part is written last. Only that part is listed, so a listed record is always whole.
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
            self.context
                .runtime
                .cluster
                .apply(&at, &Doc::new(record), None, MANAGER, Effect::Real)
                .await?;
        }
        let (since, generation) = (now(), self.context.stored().generation);
        let rollout = changes
            .rollout
            .as_ref()
            .filter(|it| it.result != Some(RolloutResult::Succeeded))
            .map(|it| it.number);
        let open = parts.into_iter().next().map(|it| OpenRecord {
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
            let mut plan = ResourcePlan { before: None, after: None, ..change.plan().clone() };
            plan.preconditions.manifest = change.manifest_digest();
            let blocked = plan.blocked.iter_mut().map(|it| &mut it.message);
            blocked.chain(&mut plan.warnings).for_each(|text| *text = scrubber.scrub(text));
            plan
        };
        let covered = changes.pending().filter(|it| it.approval().is_some());
        Plan { resources: covered.map(shown).collect(), skipped: None }
    }

    async fn close(&mut self, open: &OpenRecord, state: State) -> Result<(), Error> {
        if state != open.state {
            self.set_state(open, state, None).await?;
        }
        self.open = None;
        self.trim().await
    }

    async fn set_state(
        &self,
        open: &OpenRecord,
        state: State,
        message: Option<String>,
    ) -> Result<(), Error> {
        // A superseded plan that was approved may have been applied in part. Its label keeps its record for as long as
        // that of an applied plan.
        let is_kept = state == State::Superseded && open.state != State::Pending;
        let label = if is_kept { State::Approved } else { state };
        let patch = json!({
            "metadata": {"labels": {STATE_LABEL: label}},
            "spec": {"state": state, "since": now(), "message": message},
        });
        // A record holds only what is masked already.
        let (at, no_secrets) = (self.record_at(&open.id, 0), Doc::default());
        match self
            .context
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

    async fn vouched_approver(&self) -> Result<Option<Box<str>>, Error> {
        let Some(approver) = self.context.stored().approver.clone() else { return Ok(None) };
        let binding = Ref::new(
            "admissionregistration.k8s.io/v1",
            "ValidatingAdmissionPolicyBinding",
            None,
            APPROVER_POLICY,
        );
        match self.context.runtime.cluster.get(&binding).await {
            Err(error) if error.is_missing_right() => Ok(None),
            binding => Ok(binding?.map(|_| approver)),
        }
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
