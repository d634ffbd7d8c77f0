//! An APIBinding: the provider's schemas as CRDs here, and the supervision of their sync.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::sharing::{
    APIBinding, APIBindingSpec, APIBindingStatus, BoundSchemaSpec, InstalledApi, Shares,
};
use chary_cluster::Cluster;
use chary_plan::{Failure, Reason, Ref, Step, Target};
use kube::ResourceExt;
use serde_json::Value;

use super::credential::Credential;
use super::layout::short_name;
use super::offer::{GrantNamespace, Offer};
use super::{cluster_identity, crd_ref, install, parse, want, worst};
use crate::engine::{Inputs, Kind, Outline, Policy, Report, Review, Seen, Truth, Verdict, Wanted};
use crate::sync::{self, BoundApi, Home, Link, Progress, Supervisor, Terms};

const SYNCED: &str = "ObjectsSynced";

pub(super) struct BindingKind {
    name: String,
    spec: APIBindingSpec,
    status: APIBindingStatus,
    is_terminating: bool,
    credential: Option<Credential>,
    /// What this pass has read from the provider.
    agreement: Option<Agreement>,
}

#[derive(Clone)]
struct Agreement {
    link: Link,
    /// Those that are offered and accepted, by the CRD's name.
    schemas: BTreeMap<String, BoundSchemaSpec>,
}

/// What lives on between passes.
#[derive(Default)]
struct Running {
    supervisor: Supervisor,
    agreement: Option<Agreement>,
}

fn running(inputs: &Inputs) -> Arc<tokio::sync::Mutex<Running>> {
    inputs.keep(Default::default)
}

#[async_trait]
impl Kind for BindingKind {
    fn policy(&self) -> Policy {
        Policy::of(&self.spec.common, DeletionPolicy::Retain, Policy::CLUSTER_INTERVAL)
    }

    fn outline(&self) -> Outline {
        let secret = &self.spec.kubeconfig_secret_ref;
        Outline {
            via: format!("Secret {}/{}", secret.namespace, secret.name),
            ..Outline::default()
        }
    }

    async fn connect(&mut self, inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        Ok(Some(Arc::new(inputs.target_in(inputs.cluster()))))
    }

    async fn want(&mut self, inputs: &Inputs) -> Result<Wanted, Failure> {
        let credential =
            Credential::read(inputs, &self.name, &self.spec.kubeconfig_secret_ref).await?;
        let (provider, digest) = (credential.provider.clone(), credential.digest.clone());
        self.credential = Some(credential);
        let grant = GrantNamespace(provider.default_namespace());
        let offer = Offer::from_config_map(&read(inputs, &provider, &grant.offer()).await?)?;
        self.pin(&offer)?;

        let (mut targets, mut schemas, mut gaps) = (Vec::new(), BTreeMap::new(), Vec::new());
        for name in &offer.crds {
            let schema = match read(inputs, &provider, &grant.schema(name)).await {
                Err(failure) if failure.reason != Reason::NotFound => return Err(failure),
                schema => schema.and_then(|schema| self.admit(name, &schema)),
            };
            match schema {
                Ok(schema) => {
                    targets.push(want(install::manifest(
                        name,
                        &schema.crd,
                        inputs.get(&crd_ref(name)).await?.as_ref(),
                    )));
                    schemas.insert(name.clone(), schema);
                }
                Err(failure) => gaps.push(failure),
            }
        }
        // Whatever a provider does or stops doing, it prunes no CRD, and so no object.
        let kept = inputs
            .records()
            .into_iter()
            .map(|record| record.at)
            .filter(|at| !schemas.contains_key(&at.name))
            .collect();

        let terms = Terms {
            credential: digest,
            lease: grant.lease(),
            namespaces: offer.namespaces,
            cluster: cluster_identity(inputs).await?,
            take_over: self.spec.take_over.clone(),
        };
        self.agreement = Some(Agreement { link: Link { provider, terms }, schemas });
        Ok(Wanted { targets, kept, shortfall: worst(gaps), ..Wanted::default() })
    }

    fn review(&self, step: &Step) -> Review {
        let review = |live: &chary_plan::Live| {
            install::review(
                live.whole.expose(),
                step.prediction.after.expose(),
                &self.spec.auto_approve,
            )
        };
        step.live.as_ref().map(review).unwrap_or_default()
    }

    async fn report(&mut self, seen: &Seen, inputs: &Inputs) -> Report {
        let running = running(inputs);
        let mut running = running.lock().await;
        let may_sync = inputs.may_write() && !self.is_terminating;
        let (mut report, mut troubles) = (Report::default(), Vec::new());
        if let (Some(credential), Some(_)) = (&mut self.credential, &self.agreement) {
            match credential.renew().await {
                Ok(outputs) => (report.outputs, report.recheck) = (outputs, credential.due_in()),
                Err(failure) => troubles.push(failure.context("cannot renew the grant's token")),
            }
        }

        // The sync rides out an outage by itself, and is the first to notice its end.
        let is_outage =
            seen.failure.as_ref().is_some_and(|failure| failure.reason == Reason::Unreachable);
        let is_repointed = |last: &Agreement| {
            self.credential.as_ref().is_some_and(|now| now.digest != last.link.terms.credential)
        };
        running.agreement = self
            .agreement
            .take()
            .or(running.agreement.take().filter(|last| is_outage && !is_repointed(last)));

        let crds = match installed(seen, inputs).await {
            Ok(crds) => crds,
            Err(failure) => {
                let unknown =
                    Verdict::new(SYNCED, Truth::Unknown, failure.label(), &failure.message);
                if !may_sync {
                    running.supervisor.stop().await;
                }
                return Report { health: Err(failure), conditions: vec![unknown], ..report }
                    .with_status(&self.status);
            }
        };
        troubles.extend(crds.iter().filter_map(|crd| install::established(crd).err()));
        let apis = self.survey(&crds, running.agreement.as_ref());

        let progress = if may_sync && !crds.is_empty() {
            let link = running.agreement.as_ref().map(|agreement| agreement.link.clone());
            Some(running.supervisor.update(&self.home(inputs), link, apis, &inputs.waker()).await)
        } else {
            running.supervisor.stop().await;
            None
        };
        troubles.extend(
            progress
                .iter()
                .flat_map(|progress| [&progress.lease, &progress.watches])
                .filter_map(|health| health.clone().err()),
        );
        report.conditions =
            vec![verdict(progress.as_ref(), seen.failure.as_ref().filter(|_| !seen.is_loser))];
        self.status.objects = progress.map(|progress| progress.objects);
        Report {
            health: worst(troubles).map_or(Ok(()), Err),
            remark: remark(&self.status.apis),
            ..report
        }
        .with_status(&self.status)
    }

    /// It needs no provider, so neither an outage nor a Secret that went first holds up unbinding.
    async fn release(&mut self, inputs: &Inputs) -> Result<(), Failure> {
        running(inputs).lock().await.supervisor.stop().await;
        for record in inputs.records() {
            let crd = inputs
                .cluster()
                .get(&record.at)
                .await?
                .filter(|crd| install::established(crd).is_ok());
            if let Some(api) = crd.and_then(|crd| install::bound_api(&crd, None, None)) {
                sync::release_all(&self.home(inputs), &api.resource).await?;
            }
        }
        Ok(())
    }
}

impl BindingKind {
    pub fn new(binding: APIBinding) -> Self {
        let name = binding.name_any();
        Self {
            name,
            is_terminating: binding.metadata.deletion_timestamp.is_some(),
            spec: binding.spec,
            status: binding.status.unwrap_or_default(),
            credential: None,
            agreement: None,
        }
    }

    fn home(&self, inputs: &Inputs) -> Home {
        Home { cluster: inputs.cluster().clone(), binding: short_name(&self.name) }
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
        let mut spec: BoundSchemaSpec =
            parse(format_args!("the provider's BoundSchema {name}"), &schema["spec"])?;
        install::admit(name, &spec.crd, &self.spec.groups)?;
        if !self.spec.accept_related {
            spec.related.clear();
        }
        Ok(spec)
    }

    /// What to sync of the installed CRDs. Without an agreement, the status says what it last said.
    fn survey(&mut self, crds: &[Value], agreement: Option<&Agreement>) -> Vec<BoundApi> {
        let (mut apis, mut listed) = (Vec::new(), Vec::new());
        for crd in crds.iter().filter(|crd| install::established(crd).is_ok()) {
            let name = crd["metadata"]["name"].as_str().unwrap_or_default();
            let offered = agreement.and_then(|agreement| agreement.schemas.get(name));
            let known = self.status.apis.iter().find(|api| api.crd == name);
            let api =
                install::bound_api(crd, offered, known.and_then(|api| api.version.as_deref()));
            let (shares, version) = match (offered, &api) {
                (None, _) => (Shares::Withdrawn, None),
                (Some(_), None) => (Shares::SchemaOnly, None),
                (Some(_), Some(api)) => {
                    (Shares::Objects, api.resource.api_version.rsplit('/').next().map(Into::into))
                }
            };
            listed.push(InstalledApi { crd: name.into(), shares, version });
            apis.extend(api);
        }
        if agreement.is_some() {
            self.status.apis = listed;
        }
        apis
    }
}

/// Reads something that a grant must have.
async fn read(inputs: &Inputs, provider: &Cluster, at: &Ref) -> Result<Value, Failure> {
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

/// The CRDs that are this binding's, whether or not this pass has looked at them.
async fn installed(seen: &Seen, inputs: &Inputs) -> Result<Vec<Value>, Failure> {
    let mut crds = BTreeMap::new();
    for target in seen.targets.iter().filter(|target| target.is_ours) {
        crds.extend(
            target.live.as_ref().map(|live| (target.at.name.clone(), live.whole.expose().clone())),
        );
    }
    for record in inputs.records() {
        if !crds.contains_key(&record.at.name) {
            let crd = inputs
                .get(&record.at)
                .await?
                .filter(|crd| crd["metadata"]["uid"].as_str() == record.id.as_deref());
            crds.extend(crd.map(|crd| (record.at.name, crd)));
        }
    }
    Ok(crds.into_values().collect())
}

/// One bad object is its author's to mend, so it shows here and leaves `Ready` alone.
fn verdict(progress: Option<&Progress>, failure: Option<&Failure>) -> Verdict {
    let Some(Progress { lease, watches, objects }) = progress else {
        return Verdict::new(
            SYNCED,
            Truth::Unknown,
            "Stopped",
            "the binding only observes, or has installed no CRD",
        );
    };
    if let Some(failure) = failure.or(lease.as_ref().err()).or(watches.as_ref().err()) {
        return Verdict::new(SYNCED, Truth::Unknown, failure.label(), &failure.message);
    }
    let unsynced = [
        (objects.held, "Held", "held"),
        (objects.refused, "Refused", "refused"),
        (objects.not_granted, "NotGranted", "in a namespace that was not granted"),
        (objects.pending, "Progressing", "pending"),
    ];
    let mut unsynced = unsynced.into_iter().filter(|(count, ..)| *count > 0).peekable();
    let (truth, reason) =
        unsynced.peek().map_or((Truth::True, "Synced"), |(_, reason, _)| (Truth::False, *reason));
    let counts = [(objects.synced, "synced")]
        .into_iter()
        .chain(unsynced.map(|(count, _, what)| (count, what)));
    let counts = counts
        .chain((objects.orphaned > 0).then_some((objects.orphaned, "orphaned on the provider")));
    Verdict::new(
        SYNCED,
        truth,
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
