//! `/subscription-plans`.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{
    database::{GATEWAY_ID, Plan},
    reply::{
        Patch, Refusal, Reply, bad_request, conflict, created, internal, no_content, not_found, ok,
        one_of, parse,
    },
    routes::Controller,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    plan_name: Option<String>,
    billing_plan: Patch<String>,
    stop_on_quota_reach: Option<bool>,
    throttle_limit_count: Patch<i64>,
    throttle_limit_unit: Patch<String>,
    expiry_time: Patch<String>,
    status: Option<String>,
}

impl Fields {
    fn apply(self, plan: &mut Plan, newer: bool) -> Result<(), Refusal> {
        if self.expiry_time.value().is_some_and(|time| !is_rfc_3339(time)) {
            return Err(bad_request("Invalid request body"));
        }
        check_throttle(self.throttle_limit_count.value(), self.throttle_limit_unit.value())?;
        if let Some(name) = self.plan_name {
            name.trim().clone_into(&mut plan.plan_name);
        }
        if plan.plan_name.is_empty() {
            return Err(bad_request("planName is required"));
        }
        if let Some(status) = self.status {
            plan.status = one_of(status, &["ACTIVE", "INACTIVE"])?;
        }
        plan.stop_on_quota_reach = self.stop_on_quota_reach.unwrap_or(plan.stop_on_quota_reach);
        self.billing_plan.apply(&mut plan.billing_plan, newer);
        self.throttle_limit_count.apply(&mut plan.throttle_limit_count, newer);
        self.throttle_limit_unit.apply(&mut plan.throttle_limit_unit, newer);
        self.expiry_time.apply(&mut plan.expiry_time, newer);
        Ok(())
    }
}

fn check_throttle(count: Option<&i64>, unit: Option<&String>) -> Result<(), Refusal> {
    match (count, unit.map(String::as_str)) {
        (None, None) | (Some(1..), Some("Min" | "Hour" | "Day" | "Month")) => Ok(()),
        (Some(1..), Some(_)) => {
            Err(bad_request("throttleLimitUnit must be one of: Day, Hour, Min, Month"))
        }
        (Some(_), Some(_)) => Err(bad_request("throttleLimitCount must be positive")),
        _ => Err(bad_request("throttleLimitCount and throttleLimitUnit must be provided together")),
    }
}

impl Controller {
    pub(super) fn list_plans(&self) -> Reply {
        let plans: Vec<_> =
            self.database.plans.iter().rev().map(|row| self.database.listed(row)).collect();
        ok(json!({"subscriptionPlans": plans, "count": plans.len()}))
    }

    pub(super) fn get_plan(&self, id: &str) -> Reply {
        ok(&self.database.plans[self.plan_index(id)?])
    }

    pub(super) fn create_plan(&mut self, body: &[u8]) -> Reply {
        let now = Timestamp::now();
        let mut plan = Plan {
            id: Uuid::new_v4().to_string(),
            plan_name: String::new(),
            billing_plan: None,
            stop_on_quota_reach: true,
            throttle_limit_count: None,
            throttle_limit_unit: None,
            expiry_time: None,
            status: "ACTIVE".into(),
            gateway_id: GATEWAY_ID,
            created_at: now,
            updated_at: now,
        };
        parse::<Fields>(body)?.apply(&mut plan, self.is_newer())?;
        if self.name_is_taken(&plan) {
            return Err(conflict("Subscription plan already exists"));
        }
        self.database.plans.push(plan.clone());
        created(plan)
    }

    pub(super) fn update_plan(&mut self, id: &str, body: &[u8]) -> Reply {
        let index = self.plan_index(id)?;
        let mut plan = Plan { updated_at: Timestamp::now(), ..self.database.plans[index].clone() };
        parse::<Fields>(body)?.apply(&mut plan, self.is_newer())?;
        if self.name_is_taken(&plan) {
            return Err(self.constraint(
                "Subscription plan already exists",
                "Failed to update subscription plan",
            ));
        }
        self.database.plans[index] = plan.clone();
        ok(plan)
    }

    pub(super) fn delete_plan(&mut self, id: &str) -> Reply {
        let index = self.plan_index(id)?;
        if self
            .database
            .subscriptions
            .iter()
            .any(|row| row.subscription_plan_id.as_deref() == Some(id))
        {
            return Err(self
                .constraint("Subscription plan is in use", "Failed to delete subscription plan"));
        }
        self.database.plans.remove(index);
        no_content()
    }

    fn plan_index(&self, id: &str) -> Result<usize, Refusal> {
        let index = self.database.plans.iter().position(|plan| plan.id == id);
        index.ok_or_else(|| not_found("Subscription plan not found"))
    }

    fn name_is_taken(&self, plan: &Plan) -> bool {
        self.database
            .plans
            .iter()
            .any(|other| other.id != plan.id && other.plan_name == plan.plan_name)
    }

    /// A broken constraint, which v1.2 lets through as a database error.
    fn constraint(&self, newer: &str, older: &str) -> Refusal {
        if self.is_newer() { conflict(newer) } else { internal(older) }
    }
}

/// Go's times reach the end of 9999, which a `Timestamp` does not.
fn is_rfc_3339(text: &str) -> bool {
    jiff::fmt::temporal::Pieces::parse(text).is_ok_and(|pieces| pieces.offset().is_some())
}
