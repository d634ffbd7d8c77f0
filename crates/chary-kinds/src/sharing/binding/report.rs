//! A binding's status, and what it asks the operator to sync.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use chary_api::sharing::{
    APIBindingStatus, BoundSchemaSpec, Direction, InstalledApi, RelatedKind, Shares,
};
use chary_plan::{Failure, Reason, Unhealthy, kubernetes};
use parking_lot::Mutex;
use serde_json::Value;

use super::offered::AcceptedOffer;
use super::{BindingKind, is_held};
use crate::sharing::credential::Credential;
use crate::sharing::{NEWER_SCHEMA, Rule, SYNCED, install, short_name};
use crate::{
    BoundApi, Condition, ConditionStatus, Context, PlanResult, Report, SyncOrder, SyncWork, Work,
};

impl BindingKind {
    pub(super) async fn report_on(
        &self,
        credential: Option<&Credential>,
        accepted: Option<Arc<AcceptedOffer>>,
        result: &PlanResult<'_>,
        context: &dyn Context,
    ) -> Report {
        let (mut report, mut status) = (Report::default(), self.status.clone());
        if let Some((credential, accepted)) = credential.zip(accepted.as_ref()) {
            status.provider = Some(accepted.provider.clone());
            match &credential.renewal {
                Some(renewal) => report.work.push(Work::RenewToken(Box::new(renewal.clone()))),
                None => report.outputs = Some(Vec::new()),
            }
        }
        // Another reconcile must extend the aggregated roles to a CRD that this one created or adopted. The operator's
        // own write does not trigger it.
        let mut ours = result.targets.iter().filter(|it| it.is_ours && kubernetes::is_crd(&it.at));
        if self.spec.aggregate_roles && ours.any(|it| !is_held(&it.at.name, context)) {
            report.recheck = Some(Duration::ZERO);
        }

        let accepted = offer_in_force(accepted, credential, result, context);
        let crds = match installed(result, context).await {
            Ok(crds) => crds,
            Err(failure) => {
                report.conditions = vec![Condition::new(
                    SYNCED,
                    ConditionStatus::Unknown,
                    failure.label(),
                    &failure.message,
                )];
                report.work.push(Work::Sync(SyncOrder::KeepRunning));
                return Report { health: Err(failure.into()), ..report }.with_status(&status);
            }
        };
        let apis = self.bound_apis(&mut status, &crds, accepted.as_deref());
        let behind = accepted.as_ref().filter(|it| !it.behind.is_empty()).map(|it| {
            format!(
                "a newer schema of {} waits on the provider, until its APIGrant is approved",
                it.behind.join(", ")
            )
        });
        report.conditions.extend(
            behind.iter().map(|it| {
                Condition::new(NEWER_SCHEMA, ConditionStatus::True, "AwaitsProvider", it)
            }),
        );
        let (link, reach) = accepted.map(|it| (it.link.clone(), it.reach.clone())).unzip();
        let outage = if result.has_lost_claim { None } else { result.early_end.clone() };
        let work = SyncWork {
            binding: short_name(&self.name),
            link,
            reach: reach.unwrap_or_default(),
            apis,
            outage,
        };
        report.work.push(Work::Sync(if crds.is_empty() {
            SyncOrder::Stop
        } else {
            SyncOrder::Run(work.into())
        }));
        let unserved =
            Unhealthy::gravest(crds.iter().filter_map(|crd| install::established(crd).err()));
        Report {
            health: unserved.map_or(Ok(()), Err),
            remark: remark(&status.apis, behind),
            ..report
        }
        .with_status(&status)
    }

    /// The kinds to sync, from the installed CRDs. Without an accepted offer, the status keeps its last list of APIs.
    fn bound_apis(
        &self,
        status: &mut APIBindingStatus,
        crds: &[Value],
        accepted: Option<&AcceptedOffer>,
    ) -> Vec<BoundApi> {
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
                    api.related = self.agree(status, name, offered, crd);
                    let up = offered.all_related().filter(|it| it.direction == Direction::Up);
                    api.asked_for = up.map(|it| it.kind).collect();
                    (Shares::Objects, api.resource.api_version.rsplit('/').next().map(Into::into))
                }
            };
            listed.push(InstalledApi { crd: name.into(), shares, version });
            apis.extend(api);
        }
        // A kind whose schema could not be read just now may well go on sending.
        let is_known = |api: &&BoundApi| accepted.is_some_and(|it| !it.unread.contains(&api.crd));
        let not_sent_by = |api: &BoundApi| {
            let sends = |kind| {
                api.related.iter().any(|it| it.direction == Direction::Up && it.kind == kind)
            };
            let kinds = [RelatedKind::Secret, RelatedKind::ConfigMap].into_iter();
            kinds.filter(|it| !sends(*it)).map(|it| (it, api.qualified_kind())).collect::<Vec<_>>()
        };
        let not_sent: BTreeSet<_> = apis.iter().filter(is_known).flat_map(not_sent_by).collect();
        apis.iter_mut().for_each(|api| api.not_sent.clone_from(&not_sent));
        if let Some(accepted) = accepted {
            status.related.retain(|crd, _| listed.iter().any(|api| api.crd == *crd));
            status.apis = listed;
            status.prefix = accepted.reach.prefixed.as_ref().map(|it| it.prefix.clone());
        }
        apis
    }

    /// Records in the status which `related` rules the consumer has agreed to, and returns the rules in force.
    fn agree(
        &self,
        status: &mut APIBindingStatus,
        name: &str,
        offered: &BoundSchemaSpec,
        crd: &Value,
    ) -> Vec<Rule> {
        let agreement = self.agreement(name, offered, Some(crd));
        status
            .related
            .extend(offered.crd.is_namespaced().then(|| (name.into(), agreement.record())));
        let in_force = offered
            .all_related()
            .filter(|it| agreement.covers(it) && self.directions().contains(&it.direction));
        // A rule that cannot be parsed is skipped here. The provider's APIExport reports it.
        in_force.filter_map(|it| Rule::parse(it, "related").ok()).collect()
    }
}

/// The offer that was just read or, while the provider is down, the last one. The sync then keeps running, and is the
/// first to notice the end of the outage.
fn offer_in_force(
    read: Option<Arc<AcceptedOffer>>,
    credential: Option<&Credential>,
    result: &PlanResult,
    context: &dyn Context,
) -> Option<Arc<AcceptedOffer>> {
    let is_outage =
        result.early_end.as_ref().is_some_and(|it| it.reason() == Some(Reason::Unreachable));
    let still_holds = |last: &Arc<AcceptedOffer>| {
        is_outage && credential.is_none_or(|now| now.digest() == last.link.config.credential)
    };
    let last = context.keep(Mutex::<Option<Arc<AcceptedOffer>>>::default);
    let mut last = last.lock();
    *last = read.or(last.take().filter(still_holds));
    last.clone()
}

/// The CRDs that this binding has installed, whether or not this reconcile has planned them.
async fn installed(result: &PlanResult<'_>, context: &dyn Context) -> Result<Vec<Value>, Failure> {
    let mut crds = BTreeMap::new();
    for target in
        result.targets.iter().filter(|target| target.is_ours && kubernetes::is_crd(&target.at))
    {
        crds.extend(
            target.live.as_ref().map(|live| (target.at.name.clone(), live.whole.expose().clone())),
        );
    }
    for record in context.inventory().iter().filter(|it| kubernetes::is_crd(&it.at)) {
        if !crds.contains_key(&record.at.name) {
            let crd = context
                .get(&record.at)
                .await?
                .filter(|crd| crd["metadata"]["uid"].as_str() == record.id.as_deref());
            crds.extend(crd.map(|crd| (record.at.name.clone(), crd)));
        }
    }
    Ok(crds.into_values().collect())
}

fn remark(apis: &[InstalledApi], behind: Option<String>) -> Option<String> {
    let remarks = apis.iter().filter_map(|api| match api.shares {
        Shares::Objects => None,
        Shares::SchemaOnly => {
            Some(format!("{} is cluster-scoped, so only its schema is shared", api.crd))
        }
        Shares::Withdrawn => {
            Some(format!("{} is no longer offered, so its objects are not synced", api.crd))
        }
    });
    remarks.chain(behind).reduce(|all, next| format!("{all}; {next}"))
}
