//! Two Bundles and a cluster. A reconcile here takes the operator's steps, with the real planner and executor.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use chary_apply::{Journal, execute, observe_and_plan};
use chary_plan::kubernetes::{Keep, identity};
use chary_plan::*;
use futures::executor::block_on;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Connection, uid};
use crate::events::{Edit, Event, object};

#[derive(Default)]
pub struct World {
    pub cluster: Cluster,
    pub bundles: [Bundle; 2],
}

#[derive(Clone, Default)]
pub struct Bundle {
    revisions: Vec<Vec<Value>>,
    pub policy: Policy,
    pub is_deleted: bool,
    inventory: Inventory,
    /// The uids of what it has created, and not released since.
    created: HashSet<String>,
    shown: Option<Shown>,
    /// Every plan that a person has approved. The annotation names the last.
    approvals: Vec<Shown>,
    generation: i64,
    run: Option<ApprovedRun>,
    approvals_used: Option<i64>,
}

/// A plan as a person saw it.
#[derive(Clone)]
pub struct Shown {
    id: String,
    pub resources: Vec<ResourcePlan>,
    /// As it was at that time.
    pub cluster: Cluster,
}

/// One reconcile, for the invariants to judge.
pub struct Reconciled {
    /// As it was before, like the next.
    pub bundle: Bundle,
    pub other: Bundle,
    /// The plan of this reconcile, as a preview shows it.
    pub preview: Shown,
    pub approved: Option<Shown>,
    /// What the plan said that it would do now, and what was done.
    pub due: Vec<ResourcePlan>,
    pub done: Vec<ResourcePlan>,
    pub was_cut_short: bool,
    pub cluster: Cluster,
}

impl Bundle {
    pub fn wants(&self, at: &Ref) -> bool {
        self.manifests().iter().any(|it| identity(it) == *at)
    }

    pub fn has_created(&self, object: &Value) -> bool {
        self.created.contains(uid(object))
    }

    pub fn may_write(&self) -> bool {
        self.policy.mode != Mode::Observe
    }

    fn manifests(&self) -> &[Value] {
        self.revisions.last().filter(|_| !self.is_deleted).map_or(&[], Vec::as_slice)
    }

    fn edit(&mut self, edit: Edit) {
        self.generation += i64::from(!matches!(edit, Edit::Approve));
        match edit {
            Edit::Push(manifests) => self.revisions.push(manifests),
            Edit::Rollback if self.revisions.len() > 1 => drop(self.revisions.pop()),
            Edit::Rollback => {}
            Edit::Delete => self.is_deleted = !self.revisions.is_empty(),
            Edit::Approve => self.approvals.extend(self.shown.clone()),
            Edit::Observe(on) => self.policy.mode = if on { Mode::Observe } else { Mode::Manage },
            Edit::RequireApproval(on) => {
                self.policy.approval = if on { Approval::Required } else { Approval::Automatic };
            }
            Edit::Retain(true) => self.policy.deletion = DeletionPolicy::Retain,
            Edit::Retain(false) => self.policy.deletion = DeletionPolicy::DeleteIfCreated,
        }
    }

    /// The policy for its next plan, beside `other`.
    fn policy_beside(&self, other: &Self) -> Policy {
        let mut policy = Policy { strategy: Strategy::Application, ..self.policy.clone() };
        for record in self.inventory.iter().filter(|it| other.may_write() && other.wants(&it.at)) {
            policy.spare(&record.at, Keep::Always("another Bundle wants it".into()));
        }
        if self.is_deleted { policy.for_deletion() } else { policy }
    }

    fn rollout(&self, owner: &str) -> Rollout {
        Rollout::new(Approvals {
            key: Fingerprinter::new(b"key"),
            owner: owner.into(),
            generation: self.generation,
            annotation: self.approvals.last().map(|it| it.id.clone()),
            used: self.approvals_used,
            run: self.run.clone(),
            approvers: Default::default(),
            rejection: None,
        })
    }

    fn store(&mut self, rollout: &Rollout) {
        (self.approvals_used, self.run) = (rollout.approvals_used(), rollout.run().cloned());
    }
}

impl World {
    pub fn handle(&mut self, event: Event) -> Option<Reconciled> {
        match event {
            Event::Reconcile { bundle, crash_after } => return self.reconcile(bundle, crash_after),
            Event::Bundle(index, edit) => self.bundles[index].edit(edit),
            Event::Stranger(object) => drop(self.create(object, "stranger")),
            Event::Provision(annotations) => self.provision(&annotations),
            Event::ForbidLists(on) => self.cluster.forbids_lists = on,
        }
        None
    }

    fn create(&mut self, object: Value, manager: &str) -> Option<Value> {
        let is_free = !self.cluster.objects.contains_key(&identity(&object));
        (is_free && self.cluster.has_room_for(&object))
            .then(|| self.cluster.put(object, manager).clone())
    }

    fn provision(&mut self, annotations: &Value) {
        let owned_by = |owner: &Value, api_version, kind| {
            let Ref { namespace, name, .. } = identity(owner);
            let mut child = object(api_version, kind, namespace.as_deref(), &format!("{name}-0"));
            let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid(owner)});
            child["metadata"]["ownerReferences"] = json!([reference]);
            child
        };
        let objects = self.cluster.objects.clone();
        for database in objects.values().filter(|it| it["kind"] == "Database") {
            let set = self.create(owned_by(database, "apps/v1", "StatefulSet"), "controller");
            let Some(set) = set else { continue };
            let mut claim = owned_by(&set, "v1", "PersistentVolumeClaim");
            claim["metadata"]["annotations"] = annotations.clone();
            self.create(claim, "controller");
        }
    }

    fn reconcile(&mut self, index: usize, crash_after: Option<usize>) -> Option<Reconciled> {
        let (before, other) = (self.bundles[index].clone(), self.bundles[1 - index].clone());
        let bundle = &mut self.bundles[index];
        let has_lost = bundle.may_write() && other.inventory.iter().any(|it| bundle.wants(&it.at));
        if bundle.revisions.is_empty() || has_lost {
            return None;
        }
        let manager = format!("chary/bundle/{index}");
        let mut rollout = bundle.rollout(&manager);
        let target = Connection { cluster: self.cluster.clone().into(), manager: manager.clone() };
        let desired = |it: &Value| Desired::new(identity(it), kubernetes::content(it));
        let desired: Vec<_> = bundle.manifests().iter().map(desired).collect();
        let policy = bundle.policy_beside(&other);

        let changes = block_on(observe_and_plan(&target, &desired, &bundle.inventory, &policy));
        let resources = changes.pending().map(|it| it.plan().clone()).collect();
        let preview = Shown { id: rollout.id(&changes), resources, cluster: self.cluster.clone() };
        bundle.shown = changes.awaits_approval().then(|| preview.clone());
        let admitted = rollout.clone().admit(changes.clone()).into_parts().0;
        let due =
            admitted.changes.into_iter().filter(Change::is_due).map(Change::into_plan).collect();
        let admitted = rollout.admit(changes);
        bundle.store(&rollout);
        let is_running = |it: &&Shown| rollout.run().is_some_and(|run| run.id == it.id);
        let approved = bundle.approvals.iter().rfind(is_running).cloned();

        let writes_left = crash_after.unwrap_or(usize::MAX).into();
        let mut journal = Crashing { stored: bundle.inventory.clone(), writes_left };
        let Ok(outcome) = block_on(execute(admitted, &target, &mut journal));
        self.cluster = target.cluster.into_inner();
        rollout.finish(&outcome.rest, outcome.done.iter().any(|it| it.was_approved));
        let done: Vec<_> = outcome.done.into_iter().map(|it| it.plan).collect();
        let uids: HashMap<_, _> =
            self.cluster.objects.iter().map(|(at, it)| (at, uid(it))).collect();
        for (plan, uid) in done.iter().filter_map(|it| Some((it, *uids.get(&it.at)?))) {
            match plan.action {
                Action::Create => drop(bundle.created.insert(uid.into())),
                Action::Release if crash_after.is_none() => drop(bundle.created.remove(uid)),
                _ => {}
            }
        }
        if crash_after.is_some() {
            bundle.inventory = journal.stored;
        } else {
            bundle.store(&rollout);
            bundle.inventory = outcome.rest.inventory.clone();
            if bundle.is_deleted && bundle.inventory.iter().next().is_none() {
                *bundle = Bundle { approvals_used: bundle.approvals_used, ..Bundle::default() };
            }
        }
        let was_cut_short = crash_after.is_some() || outcome.rest.is_stopped();
        let cluster = self.cluster.clone();
        Some(Reconciled {
            bundle: before,
            other,
            preview,
            approved,
            due,
            done,
            was_cut_short,
            cluster,
        })
    }
}

/// Only what was journalled survives a crash.
struct Crashing {
    stored: Inventory,
    writes_left: AtomicUsize,
}

#[async_trait]
impl Journal for Crashing {
    type Error = Infallible;

    async fn record_intent(
        &mut self,
        ChangeSet { inventory, .. }: &ChangeSet,
    ) -> Result<(), Infallible> {
        self.stored = inventory.clone();
        Ok(())
    }

    fn check_may_go_on(&self) -> Result<(), Failure> {
        let left = self
            .writes_left
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |it| it.checked_sub(1));
        left.map(drop).map_err(|_| Failure::new(Reason::Unreachable, "it has crashed"))
    }
}
