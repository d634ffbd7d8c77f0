//! `/subscriptions`.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    database::{Api, GATEWAY_ID, Subscription},
    reply::{
        Patch, Refusal, Reply, bad_request, conflict, created, internal, no_content, not_found, ok,
        one_of, parse,
    },
    routes::Controller,
};

const STATUSES: &[&str] = &["ACTIVE", "INACTIVE", "REVOKED"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    api_id: Option<String>,
    application_id: Option<String>,
    external_ref_id: Option<String>,
    billing_customer_id: Option<String>,
    billing_subscription_id: Option<String>,
    subscription_plan_id: Patch<String>,
    subscription_token: Option<String>,
    status: Option<String>,
}

impl Controller {
    pub(super) fn list_subscriptions(&self, query: &HashMap<String, String>) -> Reply {
        let filter = |name: &str| query.get(name).filter(|value| !value.is_empty());
        let api = filter("apiId").map(|api| self.database.api(api)).transpose()?;
        let rows: Vec<_> = (self.database.subscriptions.iter().rev())
            .filter(|row| api.is_none_or(|api| api.uuid == row.api_id))
            .filter(|row| {
                filter("applicationId").is_none_or(|id| row.application_id.as_ref() == Some(id))
            })
            .filter(|row| filter("status").is_none_or(|status| *status == row.status))
            .map(|row| self.database.listed(self.show(row)))
            .collect();
        ok(json!({"subscriptions": rows, "count": rows.len()}))
    }

    pub(super) fn get_subscription(&self, id: &str) -> Reply {
        ok(self.show(&self.database.subscriptions[self.subscription_index(id)?]))
    }

    pub(super) fn create_subscription(&mut self, body: &[u8]) -> Reply {
        let fields: Fields = parse(body)?;
        let api = required("apiId", fields.api_id.as_deref())?;
        let token = required("subscriptionToken", fields.subscription_token.as_deref())?.trim();
        let id = match fields.external_ref_id.filter(|id| self.is_newer() && !id.is_empty()) {
            Some(id) => valid_id(id)?,
            None => Uuid::new_v4().to_string(),
        };
        let api = self.database.api(api)?;
        let plan = fields.subscription_plan_id.value();
        if let Some(plan) = plan.filter(|plan| !plan.is_empty()) {
            self.check_plan(plan, api)?;
        }
        let now = Timestamp::now();
        let row = Subscription {
            id,
            api_id: api.uuid.clone(),
            application_id: fields.application_id.filter(|id| !id.is_empty()),
            subscription_plan_id: plan.cloned(),
            billing_customer_id: fields.billing_customer_id,
            billing_subscription_id: fields.billing_subscription_id,
            token: token.to_owned(),
            status: one_of(fields.status.unwrap_or_else(|| "ACTIVE".into()), STATUSES)?,
            gateway_id: GATEWAY_ID,
            created_at: now,
            updated_at: now,
        };
        if self.subscription_index(&row.id).is_ok() || self.token_is_taken(&row) {
            return Err(self.collision());
        }
        if plan.is_some_and(String::is_empty) {
            // It skipped the check above, and breaks the foreign key.
            return Err(internal("Failed to create subscription"));
        }
        self.database.subscriptions.push(row.stored());
        let mut shown = self.show(&row);
        shown["subscriptionToken"] = token.into();
        created(shown)
    }

    pub(super) fn update_subscription(&mut self, id: &str, body: &[u8]) -> Reply {
        let index = self.subscription_index(id)?;
        let fields: Fields = parse(body)?;
        let mut row = Subscription {
            updated_at: Timestamp::now(),
            ..self.database.subscriptions[index].clone()
        };
        if let Some(status) = fields.status {
            row.status = one_of(status, STATUSES)?;
        }
        if self.is_newer() {
            self.change_plan(&mut row, fields.subscription_plan_id)?;
            if let Some(token) = fields.subscription_token {
                required("subscriptionToken", Some(&token))?.trim().clone_into(&mut row.token);
            }
            if self.token_is_taken(&row) {
                return Err(self.collision());
            }
        }
        self.database.subscriptions[index] = row.stored();
        ok(self.show(&row))
    }

    pub(super) fn delete_subscription(&mut self, id: &str) -> Reply {
        let index = self.subscription_index(id)?;
        self.database.subscriptions.remove(index);
        no_content()
    }

    fn subscription_index(&self, id: &str) -> Result<usize, Refusal> {
        let index = self.database.subscriptions.iter().position(|row| row.id == id);
        index.ok_or_else(|| not_found("Subscription not found"))
    }

    fn change_plan(&self, row: &mut Subscription, plan: Patch<String>) -> Result<(), Refusal> {
        match plan {
            Patch::Absent => {}
            Patch::Value(plan) if row.subscription_plan_id.as_ref() == Some(&plan) => {}
            Patch::Value(plan) if !plan.trim().is_empty() => {
                self.check_plan(&plan, self.database.api(&row.api_id)?)?;
                row.subscription_plan_id = Some(plan);
            }
            Patch::Null | Patch::Value(_) => row.subscription_plan_id = None,
        }
        Ok(())
    }

    fn check_plan(&self, id: &str, api: &Api) -> Result<(), Refusal> {
        let plan = self.database.plans.iter().find(|plan| plan.id == id);
        let plan = plan.ok_or_else(|| bad_request("Subscription plan not found or not enabled"))?;
        if plan.status != "ACTIVE" {
            return Err(bad_request("Subscription plan is not active"));
        }
        if !api.plans.is_empty()
            && !api.plans.iter().any(|name| name.eq_ignore_ascii_case(&plan.plan_name))
        {
            return Err(bad_request(format!(
                "Subscription plan {:?} is not enabled for this API",
                plan.plan_name
            )));
        }
        Ok(())
    }

    fn token_is_taken(&self, row: &Subscription) -> bool {
        let mut others = self.database.subscriptions.iter().filter(|other| other.id != row.id);
        others.any(|other| other.api_id == row.api_id && other.token == row.token)
    }

    fn collision(&self) -> Refusal {
        conflict(if self.is_newer() {
            "Subscription already exists"
        } else {
            "Application already subscribed to this API"
        })
    }

    fn show(&self, row: &Subscription) -> Value {
        let mut shown = json!(row);
        if self.is_newer() {
            shown["externalRefId"] = row.id.clone().into();
        }
        shown
    }
}

fn required<'a>(name: &str, value: Option<&'a str>) -> Result<&'a str, Refusal> {
    value
        .filter(|value| !value.trim().is_empty())
        .ok_or_else(|| bad_request(format!("{name} is required")))
}

fn valid_id(id: String) -> Result<String, Refusal> {
    let valid = id.len() <= 64
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.chars().all(|each| each.is_ascii_alphanumeric() || "._-".contains(each));
    if valid { Ok(id) } else { Err(bad_request("invalid externalRefId")) }
}
