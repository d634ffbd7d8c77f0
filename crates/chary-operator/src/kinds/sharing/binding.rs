//! An APIBinding: the provider's schemas as CRDs here, and the supervision of their sync.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::sharing::{
    APIBinding, APIBindingSpec, APIBindingStatus, BoundSchemaSpec, Direction, InstalledApi, Shares,
};
use chary_cluster::ReadOnlyCluster;
use chary_plan::schema::Finding;
use chary_plan::{
    Failure, InventoryState, PruneRule, Reason, Ref, Step, Target, Unhealthy, kubernetes,
};
use kube::ResourceExt;
use serde_json::Value;

use super::agreement::Agreement;
use super::credential::Credential;
use super::layout::short_name;
use super::offer::{GrantNamespace, Offer};
use super::{cluster_identity, crd_ref, desired, install, parse, roles};
use crate::reconcile::{
    Condition, ConditionStatus, DesiredState, IndexKeys, Inputs, Kind, Observed, Report,
    ResourcePolicy, Review,
};
use crate::sync::{BoundApi, Consumer, Link, LinkConfig, Progress, Reach, Rule, Supervisor};

const SYNCED: &str = "ObjectsSynced";

pub(super) struct BindingKind {
    name: String,
    uid: String,
    spec: APIBindingSpec,
    status: APIBindingStatus,
    is_terminating: bool,
    credential: Option<Credential>,
    /// What this reconcile has read from the provider.
    accepted: Option<AcceptedOffer>,
    /// What it has found of `related` rules that are not agreed to.
    widenings: Vec<Finding>,
}

#[derive(Clone)]
struct AcceptedOffer {
    link: Link,
    reach: Arc<Reach>,
    /// Those that are offered and accepted, by the CRD's name.
    schemas: BTreeMap<String, BoundSchemaSpec>,
}

/// What lives on between reconciles.
#[derive(Default)]
struct Running {
    supervisor: Supervisor,
    accepted: Option<AcceptedOffer>,
}

fn running(inputs: &Inputs) -> Arc<tokio::sync::Mutex<Running>> {
    inputs.keep(Default::default)
}

#[async_trait]
impl Kind for BindingKind {
    fn policy(&self) -> ResourcePolicy {
        let policy = ResourcePolicy::of(
            &self.spec.common,
            DeletionPolicy::Retain,
            ResourcePolicy::CLUSTER_INTERVAL,
        );
        // The policy is for CRDs, which are never pruned. Roles go when they are no longer asked for.
        let has_roles =
            || self.status.common.inventory().iter().any(|it| it.at.kind == roles::KIND);
        if !self.is_terminating && !self.spec.aggregate_roles && has_roles() {
            return ResourcePolicy { deletion: DeletionPolicy::Delete, ..policy };
        }
        policy
    }

    fn index_keys(&self) -> IndexKeys {
        let secret = &self.spec.kubeconfig_secret_ref;
        IndexKeys {
            via: format!("Secret {}/{}", secret.namespace, secret.name),
            ..IndexKeys::default()
        }
    }

    async fn connect(&mut self, inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        Ok(Some(Arc::new(inputs.target_in(inputs.cluster()))))
    }

    async fn desired(&mut self, inputs: &Inputs) -> Result<DesiredState, Failure> {
        let credential =
            Credential::read(inputs, &self.name, &self.spec.kubeconfig_secret_ref).await?;
        let (provider, digest) = (credential.provider.clone(), credential.digest.clone());
        let reader = provider.read_only();
        self.credential = Some(credential);
        let grant = GrantNamespace(reader.default_namespace());
        let offer = Offer::from_config_map(&read(inputs, &reader, &grant.offer()).await?)?;
        self.pin(&offer)?;

        let (mut targets, mut schemas, mut gaps) = (Vec::new(), BTreeMap::new(), Vec::new());
        for name in &offer.crds {
            let schema = match read(inputs, &reader, &grant.schema(name)).await {
                Err(failure) if failure.reason != Reason::NotFound => return Err(failure),
                schema => schema.and_then(|schema| self.admit(name, &schema)),
            };
            match schema {
                Ok(schema) => {
                    let live = inputs.get(&crd_ref(name)).await?;
                    let mut manifest = install::manifest(name, &schema, live.as_ref());
                    let agreement = self.agreement(name, &schema, live.as_ref());
                    agreement.annotate(&mut manifest);
                    self.widenings.extend(agreement.findings(name));
                    targets.push(desired(manifest));
                    schemas.insert(name.clone(), schema);
                }
                Err(failure) => gaps.push(failure.into()),
            }
        }
        // Whatever a provider does or stops doing, it prunes no CRD, and so no object.
        let kept = recorded_crds(inputs).filter(|at| !schemas.contains_key(&at.name)).collect();
        if self.spec.aggregate_roles {
            let held = schemas.iter().filter(|(crd, _)| is_held(crd, inputs));
            let held = held.map(|(crd, schema)| (crd.as_str(), schema)).collect();
            targets.extend(roles::aggregated(&self.name, &self.uid, &held));
        }

        let config = LinkConfig {
            credential: digest,
            lease: grant.lease(),
            cluster: cluster_identity(inputs).await?,
            take_over: self.spec.take_over.clone(),
        };
        self.accepted = Some(AcceptedOffer {
            link: Link { provider, config },
            reach: offer.reach.into(),
            schemas,
        });
        Ok(DesiredState {
            targets,
            kept,
            shortfall: Unhealthy::gravest(gaps),
            ..DesiredState::default()
        })
    }

    fn prune_rule(&self) -> PruneRule {
        PruneRule::AndStoredObjects
    }

    fn review(&self, step: &Step) -> Review {
        let widenings = self.widenings.iter().filter(|it| it.crd == step.desired.at.name);
        let findings: Vec<_> = step.prediction.findings.iter().chain(widenings).cloned().collect();
        Review { hold: install::review(&findings, &self.spec.auto_approve).hold, findings }
    }

    async fn report(&mut self, observed: &Observed, inputs: &Inputs) -> Report {
        let running = running(inputs);
        let mut running = running.lock().await;
        let may_sync = inputs.may_write() && !self.is_terminating;
        let (mut report, mut problems) = (Report::default(), Vec::new());
        if let (Some(credential), Some(_)) = (&mut self.credential, &self.accepted) {
            match credential.renew().await {
                Ok(outputs) => (report.outputs, report.recheck) = (outputs, credential.due_in()),
                Err(failure) => {
                    problems.push(failure.context("cannot renew the grant's token").into())
                }
            }
        }

        // The roles follow a CRD that this reconcile has made ours, and our own write wakes nobody.
        let mut ours =
            observed.targets.iter().filter(|it| it.is_ours && kubernetes::is_crd(&it.at));
        if self.spec.aggregate_roles && ours.any(|it| !is_held(&it.at.name, inputs)) {
            report.recheck = Some(std::time::Duration::ZERO);
        }

        // The sync rides out an outage by itself, and is the first to notice its end.
        let is_outage = observed
            .early_end
            .as_ref()
            .is_some_and(|failure| failure.reason() == Some(Reason::Unreachable));
        let is_repointed = |last: &AcceptedOffer| {
            self.credential.as_ref().is_some_and(|now| now.digest != last.link.config.credential)
        };
        running.accepted = self
            .accepted
            .take()
            .or(running.accepted.take().filter(|last| is_outage && !is_repointed(last)));

        let crds = match installed(observed, inputs).await {
            Ok(crds) => crds,
            Err(failure) => {
                let unknown = Condition::new(
                    SYNCED,
                    ConditionStatus::Unknown,
                    failure.label(),
                    &failure.message,
                );
                if !may_sync {
                    running.supervisor.stop().await;
                }
                return Report { health: Err(failure.into()), conditions: vec![unknown], ..report }
                    .with_status(&self.status);
            }
        };
        problems.extend(crds.iter().filter_map(|crd| install::established(crd).err()));
        let apis = self.bound_apis(&crds, running.accepted.as_ref());

        let progress = if may_sync && !crds.is_empty() {
            let link = running.accepted.as_ref().map(|accepted| accepted.link.clone());
            let reach = running.accepted.as_ref().map(|it| it.reach.clone()).unwrap_or_default();
            Some(
                running
                    .supervisor
                    .update(&self.consumer(inputs), link, reach, apis, &inputs.waker())
                    .await,
            )
        } else {
            running.supervisor.stop().await;
            None
        };
        problems.extend(
            progress
                .iter()
                .flat_map(|progress| [&progress.lease, &progress.watches])
                .filter_map(|health| health.clone().err()),
        );
        report.conditions = vec![condition(
            progress.as_ref(),
            observed.early_end.as_ref().filter(|_| !observed.is_loser),
        )];
        self.status.objects = progress.map(|progress| progress.objects);
        Report {
            health: Unhealthy::gravest(problems).map_or(Ok(()), Err),
            remark: remark(&self.status.apis),
            ..report
        }
        .with_status(&self.status)
    }

    /// It needs no provider, so neither an outage nor a Secret that went first holds up unbinding.
    async fn finalize(&mut self, inputs: &Inputs) -> Result<(), Failure> {
        running(inputs).lock().await.supervisor.stop().await;
        // One kind that cannot be released does not keep the others from it.
        let mut outcome = Ok(());
        for crd in recorded_crds(inputs) {
            outcome = outcome.and(self.release_objects(&crd, inputs).await);
        }
        outcome
    }
}

impl BindingKind {
    pub fn new(binding: APIBinding) -> Self {
        let name = binding.name_any();
        Self {
            name,
            uid: binding.uid().unwrap_or_default(),
            is_terminating: binding.metadata.deletion_timestamp.is_some(),
            spec: binding.spec,
            status: binding.status.unwrap_or_default(),
            credential: None,
            accepted: None,
            widenings: Vec::new(),
        }
    }

    fn consumer(&self, inputs: &Inputs) -> Consumer {
        inputs.sync_consumer(short_name(&self.name))
    }

    async fn release_objects(&self, crd: &Ref, inputs: &Inputs) -> Result<(), Failure> {
        let found = inputs.get(crd).await?.filter(|crd| install::established(crd).is_ok());
        let Some(api) = found.and_then(|crd| install::bound_api(&crd, None, None)) else {
            return Ok(());
        };
        let released = self.consumer(inputs).release_all(&api.resource).await;
        released
            .map_err(|it| it.context(format_args!("objects of {} keep their finalizer", crd.name)))
    }

    /// At another provider every copy would seem to be missing, and every object would be sent there.
    fn pin(&mut self, offer: &Offer) -> Result<(), Failure> {
        let pinned = self.status.provider.get_or_insert_with(|| offer.provider.clone());
        if *pinned == offer.provider {
            return Ok(());
        }
        let message = format!(
            "the kubeconfig now leads to {}, but this binding belongs to {pinned}; put the Secret back or, to move, \
             delete the binding with deletionPolicy Retain and create it again",
            offer.provider
        );
        Err(Failure::new(Reason::Conflict, message).labelled("ProviderChanged"))
    }

    fn admit(&self, name: &str, schema: &Value) -> Result<BoundSchemaSpec, Failure> {
        let spec: BoundSchemaSpec =
            parse(format_args!("the provider's BoundSchema {name}"), &schema["spec"])?;
        install::admit(name, &spec.crd, &self.spec.groups)?;
        Ok(spec)
    }

    /// What goes up needs no acceptance here: each Secret or ConfigMap has its own, a label.
    fn directions(&self) -> &'static [Direction] {
        if self.spec.accept_related { &[Direction::Up, Direction::Down] } else { &[Direction::Up] }
    }

    fn agreement(&self, name: &str, offered: &BoundSchemaSpec, crd: Option<&Value>) -> Agreement {
        let recorded = self.status.related.get(name).map(Vec::as_slice);
        Agreement::new(offered, crd, recorded, self.directions())
    }

    /// What to sync of the installed CRDs. Without an accepted offer, the status says what it last said.
    fn bound_apis(&mut self, crds: &[Value], accepted: Option<&AcceptedOffer>) -> Vec<BoundApi> {
        let (mut apis, mut listed) = (Vec::new(), Vec::new());
        for crd in crds.iter().filter(|crd| install::established(crd).is_ok()) {
            let name = crd["metadata"]["name"].as_str().unwrap_or_default();
            let offered = accepted.and_then(|accepted| accepted.schemas.get(name));
            let known = self.status.apis.iter().find(|api| api.crd == name);
            let mut api =
                install::bound_api(crd, offered, known.and_then(|api| api.version.as_deref()));
            let (shares, version) = match (offered, api.as_mut().filter(|api| api.is_offered)) {
                (None, _) => (Shares::Withdrawn, None),
                (Some(_), None) => (Shares::SchemaOnly, None),
                (Some(offered), Some(api)) => {
                    api.related = self.agree(name, offered, crd);
                    (Shares::Objects, api.resource.api_version.rsplit('/').next().map(Into::into))
                }
            };
            listed.push(InstalledApi { crd: name.into(), shares, version });
            apis.extend(api);
        }
        if let Some(accepted) = accepted {
            self.status.related.retain(|crd, _| listed.iter().any(|api| api.crd == *crd));
            self.status.apis = listed;
            self.status.prefix = accepted.reach.prefixed.as_ref().map(|it| it.prefix.clone());
        }
        apis
    }

    /// Records the rules that are agreed to, and returns those in force.
    fn agree(&mut self, name: &str, offered: &BoundSchemaSpec, crd: &Value) -> Vec<Rule> {
        let agreement = self.agreement(name, offered, Some(crd));
        self.status
            .related
            .extend(offered.crd.is_namespaced().then(|| (name.into(), agreement.record())));
        let in_force = offered
            .all_related()
            .filter(|it| agreement.covers(it) && self.directions().contains(&it.direction));
        // The export reports a rule that cannot be read.
        in_force.filter_map(|it| Rule::parse(it, "related").ok()).collect()
    }
}

fn recorded_crds(inputs: &Inputs) -> impl Iterator<Item = Ref> + use<> {
    let all: Vec<_> = inputs.inventory().iter().map(|record| record.at.clone()).collect();
    all.into_iter().filter(kubernetes::is_crd)
}

/// Whether the CRD was the binding's before this reconcile.
fn is_held(crd: &str, inputs: &Inputs) -> bool {
    inputs.inventory().get(&crd_ref(crd)).is_some_and(|it| it.state != InventoryState::Creating)
}

/// Reads something that a grant must have.
async fn read(inputs: &Inputs, provider: &ReadOnlyCluster, at: &Ref) -> Result<Value, Failure> {
    match inputs.get_from(provider, at).await {
        Ok(Some(found)) => Ok(found),
        Ok(None) => Err(Failure::new(
            Reason::NotFound,
            format!("the provider has no {at}; ask it to look at the APIGrant"),
        )),
        Err(failure) if failure.reason == Reason::Forbidden => {
            let message = "the provider refuses the credential: the grant was revoked, or the token has expired; \
                           nothing is removed, and the output of a new `chary bind` resumes the sync";
            Err(Failure::new(Reason::Forbidden, message))
        }
        Err(failure) => Err(failure.context("cannot read the provider's offer")),
    }
}

/// The CRDs that are this binding's, whether or not this reconcile has looked at them.
async fn installed(observed: &Observed<'_>, inputs: &Inputs) -> Result<Vec<Value>, Failure> {
    let mut crds = BTreeMap::new();
    for target in
        observed.targets.iter().filter(|target| target.is_ours && kubernetes::is_crd(&target.at))
    {
        crds.extend(
            target.live.as_ref().map(|live| (target.at.name.clone(), live.whole.expose().clone())),
        );
    }
    for record in inputs.inventory().iter().filter(|it| kubernetes::is_crd(&it.at)) {
        if !crds.contains_key(&record.at.name) {
            let crd = inputs
                .get(&record.at)
                .await?
                .filter(|crd| crd["metadata"]["uid"].as_str() == record.id.as_deref());
            crds.extend(crd.map(|crd| (record.at.name.clone(), crd)));
        }
    }
    Ok(crds.into_values().collect())
}

/// One bad object is its author's to mend, so it shows here and leaves `Ready` alone.
fn condition(progress: Option<&Progress>, failure: Option<&Unhealthy>) -> Condition {
    let Some(Progress { lease, watches, objects }) = progress else {
        return Condition::new(
            SYNCED,
            ConditionStatus::Unknown,
            "Stopped",
            "the binding only observes, or has installed no CRD",
        );
    };
    if let Some(failure) = failure.or(lease.as_ref().err()).or(watches.as_ref().err()) {
        return Condition::new(
            SYNCED,
            ConditionStatus::Unknown,
            failure.label(),
            failure.message(),
        );
    }
    let unsynced = [
        (objects.held, "Held", "held"),
        (objects.refused, "Refused", "refused"),
        (objects.not_granted, "NotGranted", "in a namespace that was not granted"),
        (objects.pending, "Progressing", "pending"),
    ];
    let mut unsynced = unsynced.into_iter().filter(|(count, ..)| *count > 0).peekable();
    let (status, reason) =
        unsynced.peek().map_or((ConditionStatus::True, "Synced"), |(_, reason, _)| {
            (ConditionStatus::False, *reason)
        });
    let counts = [(objects.synced, "synced")]
        .into_iter()
        .chain(unsynced.map(|(count, _, what)| (count, what)));
    let counts = counts
        .chain((objects.orphaned > 0).then_some((objects.orphaned, "orphaned on the provider")));
    Condition::new(
        SYNCED,
        status,
        reason,
        counts.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", "),
    )
}

fn remark(apis: &[InstalledApi]) -> Option<String> {
    let remarks = apis.iter().filter_map(|api| match api.shares {
        Shares::Objects => None,
        Shares::SchemaOnly => {
            Some(format!("{} is cluster-scoped, so only its schema is shared", api.crd))
        }
        Shares::Withdrawn => {
            Some(format!("{} is no longer offered, so its objects are not synced", api.crd))
        }
    });
    remarks.reduce(|all, next| format!("{all}; {next}"))
}
