//! What the operator would do for a Chary resource: its kind's own code and the planner, with the user's rights.

mod context;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use chary_api::bundle::Bundle;
use chary_api::source::Source;
use chary_api::status::Successor;
use chary_client::{Cluster, ExecPlugins};
use chary_cluster::Prerequisites;
use chary_kinds::bundle::revision::Content;
use chary_kinds::{
    Context, ContextBase, Controller, DynKind, Environment, Registration, ResourceId, Settings,
    Stored, StoredPolicy, TypeMap, Wanted, policy_for, prepare,
};
use chary_plan::kubernetes::managers;
use chary_plan::{
    Action, Change, Failure, Goal, Hold, Mode, PlannedBy, Reason, Ref, ResourcePlan, Strategy,
    Unhealthy, kubernetes,
};
use chary_source::Notes;
use chary_source::registry::{Login, Repository, Transport};
use chary_source::revision::{normalize, origin_of};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use self::context::PreviewContext;

pub(crate) struct Previewer {
    cluster: Cluster,
    environment: Arc<Environment>,
    kinds: Vec<Arc<Registration>>,
    /// The Chary resources of the input, as they would be stored.
    input: HashMap<Ref, Value>,
    /// The stored resources of a kind and namespace, which are listed once.
    listed: Mutex<HashMap<Ref, Arc<OnceCell<Groups>>>>,
    approval_policies: OnceCell<Result<Vec<Arc<StoredPolicy>>, Failure>>,
}

type Groups = HashMap<Option<String>, Vec<Arc<Stored>>>;

/// What one resource would do to its targets.
pub(crate) struct Preview {
    pub changes: Vec<Change>,
    /// The targets that a deletion releases without a look at them.
    released: Vec<Ref>,
    /// Why `changes` are fewer than what would happen.
    pub incomplete: Option<Failure>,
    pub is_suspended: bool,
    pub heading: Option<String>,
    /// Whether the user may not read the ApprovalPolicies, so that their verdict is not known.
    pub has_unread_policies: bool,
    /// The targets that another resource holds, each with that resource.
    holders: HashMap<Ref, ResourceId>,
    /// The cluster that the targets are in.
    pub cluster: Cluster,
}

impl Previewer {
    pub fn new(cluster: &Cluster, operator_namespace: &str, input: HashMap<Ref, Value>) -> Self {
        // The operator's flags are not known here. The cluster domain only enters a BackendTLSPolicy's default hostname.
        let settings = Settings {
            namespace: operator_namespace.into(),
            cluster_domain: "cluster.local".into(),
            schema_sync_interval: Duration::ZERO,
            kubeconfig_exec: ExecPlugins::Refused,
            observe_only: false,
        };
        let environment = Environment {
            cluster: cluster.into(),
            settings,
            shared: TypeMap::default(),
            count_requests: Box::new(|_| Arc::new(|_, _| ())),
        };
        Self {
            cluster: cluster.clone(),
            environment: environment.into(),
            kinds: chary_kinds::registrations(&Controller::ALL),
            input,
            listed: Mutex::default(),
            approval_policies: OnceCell::new(),
        }
    }

    /// The resource `at` of the input, as it would be stored.
    pub fn given(&self, at: &Ref) -> Option<&Value> {
        self.input.get(at)
    }

    /// Previews a whole `resource`, with its status.
    pub async fn of(&self, resource: &Value, goal: Goal) -> Result<Preview, Failure> {
        let (kind, context) = self.open(resource)?;
        let defaults = match goal {
            Goal::Converge => kind
                .kind()
                .defaults(&context)
                .await
                .map_err(|it| it.scrubbed(&context.base.secrets.lock()))?,
            Goal::Deletion => None,
        };
        let Some(Value::Object(defaults)) = defaults else {
            return self.run(kind, context, goal).await;
        };
        // The operator would add these fields to the spec first.
        let mut resource = resource.clone();
        resource["spec"].as_object_mut().into_iter().for_each(|spec| spec.extend(defaults.clone()));
        let (kind, context) = self.open(&resource)?;
        self.run(kind, context, goal).await
    }

    /// Previews a Bundle that has inline manifests or a new source. `None` for any other: the input does not tell what
    /// that would get, and `plan --bundle` previews it.
    pub async fn of_bundle(&self, resource: &Value) -> Result<Option<Preview>, Failure> {
        let mut bundle: Bundle = Stored::of_value("Bundle", resource)?.parse()?;
        let is_new = |it: &Source| {
            bundle.source_status().is_none_or(|known| known.observed_spec != it.digest())
        };
        let Some(source) = bundle.spec.source.clone().filter(is_new) else {
            return match bundle.spec.manifests {
                Some(_) => self.of(resource, Goal::Converge).await.map(Some),
                None => Ok(None),
            };
        };
        let unread = || {
            Failure::new(
                Reason::DependencyNotReady,
                format!(
                    "only the operator reads {source}; `chary plan --bundle` plans a checkout of it"
                ),
            )
        };
        let oci = source.oci.as_ref().ok_or_else(unread)?;
        let transport = if oci.insecure { Transport::PlainHttp } else { Transport::Tls };
        // A file under review must not choose a server without TLS for the user's credentials.
        let login = |host: &str| if oci.insecure { Ok(None) } else { Login::of_docker(host) };
        let manifests = crate::bundle::pull(
            &Repository::new(&oci.reference(), transport, None, login)?,
            &source.path,
        )
        .await?;
        let (origin, namespace) =
            (origin_of(&manifests), bundle.metadata.namespace.clone().unwrap_or_default());
        let manifests = normalize(manifests, &origin, &namespace, &mut Notes::default())?;
        crate::bundle::want_new_revision(&mut bundle, &origin);
        let content = Content { manifests, origin, ..Content::default() };
        self.of_kind(chary_kinds::bundle::with_content(bundle, content), resource).await.map(Some)
    }

    /// Previews `resource` as `kind` sees it.
    pub async fn of_kind(
        &self,
        kind: Box<dyn DynKind>,
        resource: &Value,
    ) -> Result<Preview, Failure> {
        self.run(kind, self.open(resource)?.1, Goal::Converge).await
    }

    fn open(&self, resource: &Value) -> Result<(Box<dyn DynKind>, PreviewContext<'_>), Failure> {
        let name = kubernetes::identity(resource).kind;
        let registration = self.kinds.iter().find(|it| it.resource.kind == name);
        let registration =
            registration.ok_or_else(|| Failure::invalid(format!("a {name} has no targets")))?;
        let stored = Stored::of_value(&name, resource)?;
        let kind = registration.open(&stored, &self.environment.settings);
        let base = ContextBase::new(
            self.environment.clone(),
            stored.into(),
            kind.kind().policy().interval,
        );
        Ok((
            kind,
            PreviewContext {
                base,
                previewer: self,
                target_cluster: self.cluster.clone().into(),
                has_unread_policies: false.into(),
            },
        ))
    }

    async fn run(
        &self,
        mut kind: Box<dyn DynKind>,
        context: PreviewContext<'_>,
        goal: Goal,
    ) -> Result<Preview, Failure> {
        let scrubbed = |failure: Failure| failure.scrubbed(&context.base.secrets.lock());
        let inventory = context.base.status.inventory();
        let mut preview = Preview {
            changes: Vec::new(),
            released: Vec::new(),
            incomplete: None,
            heading: None,
            has_unread_policies: false,
            is_suspended: kind.kind().policy().suspend,
            holders: HashMap::new(),
            cluster: self.cluster.clone(),
        };
        let policy = policy_for(kind.kind(), &inventory, goal);
        let has_work =
            kind.kind().has_delete_hooks() || !policy.prunable(&[], &inventory).is_empty();
        if goal == Goal::Deletion && (policy.leaves_everything() || !has_work) {
            if policy.strategy == Strategy::Application {
                preview.released = inventory.iter().map(|it| it.at.clone()).collect();
            }
            return Ok(preview);
        }
        let Some(mut wanted) = prepare(&mut *kind, &context, goal).await.map_err(scrubbed)? else {
            return Ok(preview);
        };
        wanted.policy.planned_by = PlannedBy::Preview;
        estimate_later_rounds(&mut wanted, &context).await;
        for Successor { name, succession, targets } in &context.base.status.successors {
            let targets: HashSet<_> = targets.iter().collect();
            let awaited =
                inventory.iter().filter(|it| targets.contains(&Successor::digest(&it.at)));
            awaited.for_each(|it| wanted.policy.leave_to(&it.at, name, *succession));
        }

        let targets = wanted.desired.targets.iter().map(|it| it.at.clone()).collect();
        wanted.planning_target().read_ahead(targets).await;
        let planned = wanted.observe_and_plan(&inventory).await;
        (preview.heading, preview.changes) = (planned.heading(), planned.changes);
        preview.has_unread_policies = context.has_unread_policies.load(Ordering::Relaxed);
        // A hook that runs already, or that is only cleaned up, is no part of a plan.
        preview.changes.retain(|it| !it.is_hook() || it.plan().action == Action::Run);
        preview.changes.iter_mut().for_each(|it| it.scrub(&context.base.secrets.lock()));
        preview.holders = self.holders(&preview.changes, &context).await;
        preview.incomplete = match (goal, wanted.desired.incomplete) {
            (Goal::Deletion, _) => kind.kind().deletion_warning().map(Failure::invalid),
            (Goal::Converge, Some(Unhealthy::Failed(failure))) => Some(scrubbed(failure)),
            (Goal::Converge, _) => None,
        };
        preview.cluster = context.target_cluster.lock().clone();
        Ok(preview)
    }

    /// A target's field managers name the resources that may hold it, and the inventory of each tells whether it does.
    async fn holders(&self, changes: &[Change], context: &dyn Context) -> HashMap<Ref, ResourceId> {
        let named = |manager: &str| {
            let (kind, rest) = manager.strip_prefix("chary/")?.split_once('/')?;
            let kind = &self
                .kinds
                .iter()
                .find(|it| it.resource.kind.eq_ignore_ascii_case(kind))?
                .resource
                .kind;
            let (namespace, name) =
                rest.split_once('/').map_or((None, rest), |it| (Some(it.0), it.1));
            Some(ResourceId::new(kind, namespace, name)).filter(|id| id != context.id())
        };
        let mut suspects = HashMap::<_, Vec<_>>::new();
        for (change, live) in
            changes.iter().filter(|it| it.plan().adopt).filter_map(|it| Some((it, it.live()?)))
        {
            for id in managers::writers(live.whole.expose()).filter_map(named) {
                suspects.entry(id).or_default().push((change.at(), &live.id));
            }
        }
        let mut holders = HashMap::new();
        for (id, targets) in suspects {
            // The user may not be allowed to read another tenant's resource, which then goes unmentioned.
            let Ok(Some(other)) = context.stored(&id).await else { continue };
            if other.common().mode != Mode::Observe
                && other.hands_over_to.as_ref() != Some(context.id())
            {
                let inventory = other.status().common.inventory();
                let held = targets
                    .into_iter()
                    .filter(|(at, uid)| inventory.get(at).is_some_and(|it| it.has_id(uid)));
                holders.extend(held.map(|(at, _)| (at.clone(), id.clone())));
            }
        }
        holders
    }
}

/// The operator takes several rounds where one target waits for another. A preview estimates the later ones.
async fn estimate_later_rounds(wanted: &mut Wanted, context: &dyn Context) {
    let targets = &mut wanted.desired.targets;
    if targets.iter().any(|it| it.after.is_some()) {
        targets.iter_mut().for_each(|it| it.after = None);
        let scopes =
            context.cluster().scopes(targets.iter().map(|it| it.doc.expose()).collect()).await;
        let prerequisites = Prerequisites::of(targets.iter().map(|it| &it.at), scopes);
        wanted.desired.planned_with =
            Some(Arc::new(context.derived_target().expecting(prerequisites)));
    }
}

impl Preview {
    /// Why a resource of `kind` would not simply make `change`.
    pub fn delays(&self, kind: &str, change: &Change) -> Vec<String> {
        let by_suspend = (self.is_suspended && change.is_pending())
            .then(|| format!("the {kind} is suspended, so this waits"));
        let by_policy = match (change.hold(), change.approval()) {
            (Some(Hold::Mode(mode)), _) => {
                Some(format!("in mode {mode:?} the {kind} only reports this"))
            }
            (Some(_), Some(why)) => {
                Some(format!("the {kind} waits for `chary approve` before it does this: {why}"))
            }
            _ => None,
        };
        [by_suspend, by_policy].into_iter().flatten().collect()
    }

    /// What a person is shown of `change`.
    pub fn shown(&self, change: Change) -> ResourcePlan {
        let mut plan = change.into_plan();
        if let Some(holder) = self.holders.get(&plan.at) {
            plan.warnings
                .push(format!("{holder} holds it, so nothing is written until that lets it go"));
        }
        plan
    }

    pub fn into_plans(mut self) -> Vec<ResourcePlan> {
        let released =
            self.released.iter().map(|at| ResourcePlan::new(at.clone(), Action::Release));
        let released: Vec<_> = released.collect();
        std::mem::take(&mut self.changes)
            .into_iter()
            .map(|change| self.shown(change))
            .chain(released)
            .collect()
    }
}
