//! An APIGrant: namespaces, an identity with rights in them, and a BoundSchema for each exported CRD.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::{DeletionPolicy, Mode};
use chary_api::sharing::{
    APIExport, APIExportSpec, APIGrant, APIGrantSpec, APIGrantStatus, Consumer, CopyCounts,
    GrantDeletionPolicy, RelatedKind, SchemaUpdatePolicy,
};
use chary_plan::{Failure, InventoryState, Reason, Ref, Step, TargetSet, Unhealthy, kubernetes};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::counts::{self, Count};
use super::layout::{Layout, role_binding};
use super::offer::Offer;
use super::schemas::{self, Api, Origin, Schemas, Terms};
use super::{
    BOUND_SCHEMA, HEARTBEAT, Reach, Requests, cluster_identity, granted, missing_rights, offboard,
    readable, received, rights, source,
};
use crate::{
    Condition, ConditionStatus, Connected, Context, DesiredState, Forwarding, Kind, Offboarding,
    PlanResult, Report, ResourcePolicy, Review, Settings, Work,
};

const CONNECTED: &str = "ConsumerConnected";
/// A consumer counts as disconnected after three missed heartbeats.
const STALE_AFTER: Duration = HEARTBEAT.saturating_mul(3);

pub(super) struct GrantKind {
    name: String,
    spec: APIGrantSpec,
    /// The counts of the consumer's copies, from the grant's last reconcile.
    counts: Option<CopyCounts>,
    /// The kinds that the consumer may have sent. A status of an earlier release does not say, so it stands for both.
    received: Vec<RelatedKind>,
    is_terminating: bool,
    layout: Layout,
    interval: Duration,
}

/// What an APIGrant gives its consumer cluster at present.
#[derive(Default)]
pub(super) struct Granted {
    schemas: Schemas,
    requests: Requests,
    /// The namespaces and cluster-scoped names that the consumer may use.
    reach: Reach,
    /// Whether the export, and each schema of it, was found.
    is_complete: bool,
}

#[async_trait]
impl Kind for GrantKind {
    type Connection = ();
    type Reading = Granted;

    fn policy(&self) -> ResourcePolicy {
        let policy = ResourcePolicy::fixed(Mode::Manage, self.interval);
        // Offboarding also deletes roles that the grant adopted, as after a restore: the consumer must lose its rights
        // before its copies are deleted.
        if self.is_offboarding() {
            ResourcePolicy { deletion: DeletionPolicy::Delete, ..policy }
        } else {
            policy
        }
    }

    async fn defaults(&self, context: &dyn Context) -> Result<Option<Value>, Failure> {
        if self.spec.schema_update_policy.is_some() {
            return Ok(None);
        }
        Ok(self
            .export(context)
            .await?
            .map(|export| json!({"schemaUpdatePolicy": export.schema_update_policy})))
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<()>, Failure> {
        Ok(Some((Arc::new(context.derived_target()), ())))
    }

    async fn desired(
        &self,
        _: &(),
        context: &dyn Context,
    ) -> Result<(DesiredState, Granted), Failure> {
        let (layout, mut gaps) = (&self.layout, Vec::new());
        let export = self.export(context).await?;
        if export.is_none() {
            let message = format!(
                "APIExport {} does not exist; the grant follows it as soon as it does",
                self.spec.export_ref.name
            );
            gaps.push(Failure::new(Reason::DependencyNotReady, message).into());
        }
        let requests =
            Requests::on(&context.get(&layout.inside().lease()).await?.unwrap_or_default());
        let mut desired = DesiredState {
            targets: layout.home(rights::at_home(&requests)),
            ..DesiredState::default()
        };
        let origin = Origin { layout, export: export.as_ref(), policy: self.update_policy() };
        let schemas = Schemas::read(context, origin, &mut desired, &mut gaps).await?;
        let apis = &schemas.apis;

        let mut reach = Reach {
            namespaces: BTreeMap::new(),
            on_demand: granted::on_demand(&self.spec),
            prefixed: granted::names(layout, apis, &requests, context).await?,
            events: requests.events,
            by_name: true,
        };
        // Copies that are there before the grant's first right to any were made by another consumer.
        let mut inherits = None;
        if let Some(prefixed) = &reach.prefixed {
            let [role, binding] = layout.cluster_rights(rights::to_names(prefixed));
            if context.inventory().get(&role.at).is_none()
                && granted::has_copies(layout, apis, context).await?
            {
                inherits = Some(role.at.clone());
            }
            desired.targets.extend([role, binding]);
        }
        let (inventory, granted) = (
            context.inventory(),
            granted::namespaces(&self.spec, layout, &requests, context).await?,
        );
        let readable = readable::find(
            apis,
            granted.iter().map(|it| layout.namespace_for(it)).collect(),
            context,
            &mut gaps,
        )
        .await?;
        for consumers in granted {
            let ours = layout.namespace_for(&consumers);
            let rules = rights::in_namespace(apis, &requests, readable.get(&ours));
            desired.targets.extend(layout.data_namespace(
                &consumers,
                &self.spec.namespace_template,
                rules,
            ));
            desired.targets.extend(readable.get(&ours).map(|it| layout.readable(&ours, it)));
            // The offer names a namespace only once the consumer's rights in it exist, which takes one more reconcile.
            if inventory
                .get(&role_binding(&ours))
                .is_some_and(|it| it.state != InventoryState::Creating)
            {
                reach.namespaces.insert(consumers, ours);
            } else {
                gaps.push(Unhealthy::progressing(format!("setting up the namespace {ours}")));
            }
        }

        let policy = self.update_policy();
        let behind = apis
            .iter()
            .filter(|(_, api)| api.findings.is_some() && policy == SchemaUpdatePolicy::Never);
        desired.targets.push(layout.offer(&Offer {
            provider: format!("{}/{}", cluster_identity(context).await?, self.name),
            crds: apis.keys().cloned().collect(),
            behind: behind.map(|(crd, _)| crd.clone()).collect(),
            reach: reach.clone(),
        }));
        // A namespace that the grant no longer names stays on its record, so that naming it again needs no approval.
        let wanted: TargetSet = desired.targets.iter().map(|it| &it.at).collect();
        let dropped = inventory
            .iter()
            .filter(|it| kubernetes::is_namespace(&it.at) && !wanted.contains(&it.at));
        for at in dropped.map(|it| it.at.clone()).collect::<Vec<_>>() {
            desired.kept.extend(context.exists(&at).await?.then_some(at));
        }
        let (apis, home) = (apis.clone(), layout.home.clone());
        desired.review = Some(Box::new(move |step| {
            if step.live.is_none() && inherits.as_ref() == Some(&step.desired.at) {
                let hold = "cluster-scoped copies are left from an earlier grant of this name, and the new consumer would get them";
                return Review { hold: Some(hold.into()), ..Review::default() };
            }
            review(policy, &apis, &home, step)
        }));
        let is_complete = gaps.is_empty();
        desired.incomplete = Unhealthy::gravest(gaps);
        Ok((desired, Granted { schemas, requests, reach, is_complete }))
    }

    /// The grant's own namespace is left to the garbage collector. While offboarding, the BoundSchemas are too, since
    /// they tell which kinds have copies to delete.
    fn retains(&self, at: &Ref) -> bool {
        at.kind == "Namespace" || (at.kind == BOUND_SCHEMA && self.is_offboarding())
    }

    async fn report(
        &self,
        _: Option<&()>,
        mut granted: Granted,
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        if result.early_end.is_some() {
            let unknown = Condition::new(
                CONNECTED,
                ConditionStatus::Unknown,
                "ObserveFailed",
                "the Lease was not read",
            );
            return Report { conditions: vec![unknown], ..Report::default() };
        }
        let lease = result.of_kind("Lease").and_then(|lease| lease.live.as_ref());
        let lease = lease.map(|lease| lease.whole.expose());
        let consumer = lease.and_then(consumer);
        let (connected, stale_in) = connection(consumer.as_ref(), Timestamp::now());
        let (mut received, mut unwanted) = (received::kinds(&granted.schemas.apis), Vec::new());
        for &kind in &self.received {
            // While the export is missing, nothing is deleted.
            if !received.contains(&kind) && !granted.is_complete {
                received.insert(kind);
            } else if !received.contains(&kind) {
                let left = received::of_kind(kind, context).await;
                received.extend(left.as_ref().map_or(true, |it| !it.is_empty()).then_some(kind));
                unwanted.extend(left.into_iter().flatten());
            }
        }
        let status = APIGrantStatus {
            received: Some(received.into_iter().collect()),
            namespace: Some(self.layout.home.clone()),
            objects: self.count(&granted, context).await,
            namespaces: granted.reach.namespaces.clone(),
            prefix: granted.reach.prefixed.as_ref().map(|it| it.prefix.clone()),
            consumer,
            ..APIGrantStatus::default()
        };
        let conditions = [connected].into_iter().chain(missing_rights(result)).collect();
        // Another reconcile is needed if this one wrote a BoundSchema that the consumer's rights must follow, or if the
        // consumer's requests on the Lease changed meanwhile. Neither triggers one by itself.
        let is_current = granted.schemas.settle(result, context)
            && lease.is_none_or(|it| Requests::on(it) == granted.requests);
        let recheck = if is_current { stale_in } else { Some(Duration::ZERO) };
        let pinned = schemas::behind_source(result)
            .filter(|_| self.update_policy() == SchemaUpdatePolicy::Never);
        let remark = pinned.as_ref().map(|_| {
            "schemaUpdatePolicy is Never, so a change waits for approval; UpToDate shows it".into()
        });
        Report {
            conditions,
            recheck,
            remark,
            pinned: pinned.unwrap_or_default(),
            work: vec![Work::ForwardEvents(self.forwardings(&granted)), Work::Delete(unwanted)],
            ..Report::default()
        }
        .with_status(&status)
    }

    async fn after_deletion(&self, context: &dyn Context) -> Result<Option<Offboarding>, Failure> {
        if !self.is_offboarding() {
            return Ok(None);
        }
        let crds = schemas::recorded(context).into_iter().chain(self.counted().cloned());
        offboard::of(&self.layout, crds.collect(), context).await.map(Some)
    }

    fn deletion_warning(&self) -> Option<&'static str> {
        self.is_offboarding().then_some(
            "deletionPolicy is Delete, so the consumer's copies and namespaces are deleted too",
        )
    }
}

impl GrantKind {
    pub fn new(grant: APIGrant, settings: &Settings) -> Self {
        let name = grant.name_any();
        Self {
            layout: Layout::new(&name, &grant.uid().unwrap_or_default()),
            name,
            is_terminating: grant.metadata.deletion_timestamp.is_some(),
            spec: grant.spec,
            received: grant.status.as_ref().map_or(Vec::new(), |it| {
                it.received.clone().unwrap_or(vec![RelatedKind::Secret, RelatedKind::ConfigMap])
            }),
            counts: grant.status.and_then(|status| status.objects),
            interval: settings.schema_sync_interval,
        }
    }

    async fn export(&self, context: &dyn Context) -> Result<Option<APIExportSpec>, Failure> {
        Ok(context
            .resource::<APIExport>(None, &self.spec.export_ref.name)
            .await?
            .map(|export| export.spec))
    }

    fn update_policy(&self) -> SchemaUpdatePolicy {
        self.spec.schema_update_policy.unwrap_or_default()
    }

    fn is_offboarding(&self) -> bool {
        self.is_terminating && self.spec.deletion_policy == GrantDeletionPolicy::Delete
    }

    /// The CRDs that last had copies, whether or not they are still offered.
    fn counted(&self) -> impl Iterator<Item = &String> {
        self.counts.iter().flat_map(|counts| counts.crds.keys())
    }

    async fn count(&self, granted: &Granted, context: &dyn Context) -> Option<CopyCounts> {
        let shared = granted.schemas.apis.iter().filter(|(_, api)| api.terms != Terms::SchemaOnly);
        let mut kinds: BTreeMap<_, _> =
            shared.filter_map(|(crd, api)| Some((crd.clone(), api.resource.clone()?))).collect();
        for crd in self.counted() {
            if !kinds.contains_key(crd) {
                let Ok(found) = source::served(crd, context).await else {
                    return self.counts.clone();
                };
                kinds.extend(found.map(|it| (crd.clone(), it)));
            }
        }
        let places =
            granted.reach.namespaces.values().chain([&self.layout.prefix]).cloned().collect();
        match counts::count(&kinds, places, context) {
            Count::NotYet => self.counts.clone(),
            Count::Known(counts) => Some(counts),
            Count::Unknown => None,
        }
    }

    fn forwardings(&self, granted: &Granted) -> Vec<Forwarding> {
        let prefixed = granted.reach.prefixed.iter().filter(|_| granted.reach.events);
        let forwarding = |(crd, copies): (&str, _)| {
            let resource = granted.schemas.apis.get(crd)?.resource.clone()?;
            Some(Forwarding { resource, copies, to: self.layout.home.clone() })
        };
        prefixed.flat_map(|it| it.copies()).filter_map(forwarding).collect()
    }
}

fn review(
    policy: SchemaUpdatePolicy,
    apis: &BTreeMap<String, Api>,
    home: &str,
    step: &Step,
) -> Review {
    let Some(live) = &step.live else { return Review::default() };
    match step.desired.at.kind.as_str() {
        "Namespace" if !live.is_ours(step.record.as_ref()) => {
            let hold = format!(
                "{} exists already, and the consumer would get access to it",
                step.desired.at
            );
            Review { hold: Some(hold), ..Review::default() }
        }
        "Namespace" if step.record.is_none() && step.desired.at.name != home => {
            let hold = format!(
                "{} is left from an earlier grant of this name, and the new consumer would get what is in it",
                step.desired.at
            );
            Review { hold: Some(hold), is_predecessors: true, ..Review::default() }
        }
        BOUND_SCHEMA => schemas::review(
            policy,
            live.whole.expose(),
            step.prediction.after.expose(),
            apis.get(&step.desired.at.name),
        ),
        _ => Review::default(),
    }
}

fn consumer(lease: &Value) -> Option<Consumer> {
    let last_seen: Timestamp = lease["spec"]["renewTime"].as_str()?.parse().ok()?;
    let cluster = lease["spec"]["holderIdentity"].as_str()?.to_owned();
    Some(Consumer { cluster, last_seen: Time(last_seen) })
}

/// The condition that says whether the consumer sends heartbeats, and how long it will stay true. A silent consumer is
/// only reported: nothing is deleted.
fn connection(consumer: Option<&Consumer>, now: Timestamp) -> (Condition, Option<Duration>) {
    let Some(consumer) = consumer else {
        return (
            Condition::new(
                CONNECTED,
                ConditionStatus::False,
                "NeverSeen",
                "no consumer has synced with this grant yet",
            ),
            None,
        );
    };
    let silence = Duration::try_from(now.duration_since(consumer.last_seen.0)).unwrap_or_default();
    match STALE_AFTER.checked_sub(silence) {
        Some(left) => (
            Condition::new(
                CONNECTED,
                ConditionStatus::True,
                "Heartbeat",
                "the consumer renews its Lease",
            ),
            Some(left),
        ),
        None => {
            let message = format!(
                "the consumer was last seen at {:.0}; its objects stay",
                consumer.last_seen.0
            );
            (Condition::new(CONNECTED, ConditionStatus::False, "Stale", message), None)
        }
    }
}
