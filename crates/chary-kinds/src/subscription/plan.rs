use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::subscription::{SubscriptionPlan, SubscriptionPlanStatus};
use chary_gateway::wso2::{PlanTerms, Plans, View};
use chary_plan::{Claim, Failure};

use super::Row;
use crate::{
    Connected, Context, DesiredState, IndexKeys, Kind, PlanResult, Report, ResourcePolicy,
    connection,
};

/// A SubscriptionPlan: a quota and rate limit on a WSO2 gateway.
pub(super) struct PlanKind {
    plan: SubscriptionPlan,
}

impl PlanKind {
    pub(super) fn new(plan: SubscriptionPlan) -> Self {
        Self { plan }
    }

    /// The plan's terms in the form in which the gateway stores them, so that the gateway's normalisation shows no
    /// diff.
    fn terms(&self) -> PlanTerms {
        let spec = &self.plan.spec;
        PlanTerms {
            plan_name: spec.plan_name.trim().into(),
            billing_plan: spec.billing_plan.clone().filter(|plan| !plan.is_empty()),
            stop_on_quota_reach: spec.stop_on_quota_reach,
            throttle_limit_count: spec.throttle_limit_count,
            throttle_limit_unit: spec.throttle_limit_unit.map(|unit| unit.as_str().into()),
            expiry_time: spec.expiry_time.clone().map(Into::into),
            status: spec.status.as_str().into(),
        }
    }
}

#[async_trait]
impl Kind for PlanKind {
    type Connection = View;
    type Reading = ();

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(
            &self.plan.spec.common,
            DeletionPolicy::DeleteIfCreated,
            ResourcePolicy::GATEWAY_INTERVAL,
        )
    }

    fn index_keys(&self) -> IndexKeys {
        IndexKeys {
            keys: vec![self.terms().name_key()],
            ..connection::index_keys(&self.plan.spec.connection_ref.name)
        }
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<View>, Failure> {
        let view = connection::wso2(context, &self.plan.spec.connection_ref.name).await?;
        Ok(Some((Arc::new(Plans(view.clone())), view)))
    }

    async fn desired(
        &self,
        view: &View,
        context: &dyn Context,
    ) -> Result<(DesiredState, ()), Failure> {
        let terms = self.terms();
        let claims = vec![Claim::new(&view.place, terms.name_key())];
        Ok((DesiredState { claims, ..terms.desired(&context.id().name).into() }, ()))
    }

    async fn report(
        &self,
        view: Option<&View>,
        _: (),
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        let recheck = view.and_then(|view| view.gateway.plans_expire_in(context.base().interval));
        let report = Report { recheck, ..Report::default() };
        let id = match Row::of(result) {
            Row::Present(live) => Some(live.id.clone()),
            Row::Absent => None,
            Row::Unknown => return report,
        };
        report.with_status(&SubscriptionPlanStatus { id, ..SubscriptionPlanStatus::default() })
    }
}

/// The gateway's id of `plan`, for subscriptions to use. `None` if another resource holds that plan, or its adoption
/// still waits.
pub(super) fn usable_id(plan: &SubscriptionPlan) -> Option<&str> {
    let status = plan.status.as_ref()?;
    if status.common.is_ready(plan.metadata.generation) {
        return status.id.as_deref();
    }
    // A failed change to the plan must not hold up its subscriptions' tokens.
    status.common.inventory.first()?.id.as_deref()
}
