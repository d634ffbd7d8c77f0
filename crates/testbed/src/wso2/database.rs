//! The gateway's three tables. Rows are kept oldest first.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::reply::{Refusal, not_found};

pub(super) const GATEWAY_ID: &str = "platform-gateway-id";

#[derive(Default)]
pub(super) struct Database {
    pub apis: Vec<Api>,
    /// The ids of the rows that lists show in another shape.
    pub garbled: Vec<String>,
    pub plans: Vec<Plan>,
    pub subscriptions: Vec<Subscription>,
}

pub(super) struct Api {
    pub uuid: String,
    pub handle: String,
    /// The names of the plans that it accepts. Empty means all.
    pub plans: Vec<String>,
    /// As it was sent.
    pub document: Value,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Plan {
    pub id: String,
    pub plan_name: String,
    #[serde(skip_serializing_if = "is_blank")]
    pub billing_plan: Option<String>,
    pub stop_on_quota_reach: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle_limit_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle_limit_unit: Option<String>,
    /// As it was sent, offset and all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiry_time: Option<String>,
    pub status: String,
    pub gateway_id: &'static str,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Subscription {
    pub id: String,
    pub api_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscription_plan_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billing_customer_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billing_subscription_id: Option<String>,
    #[serde(skip)]
    pub token: String,
    pub status: String,
    pub gateway_id: &'static str,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

fn is_blank(text: &Option<String>) -> bool {
    text.as_deref().is_none_or(str::is_empty)
}

impl Subscription {
    /// The row as PostgreSQL would keep it: its times are coarser than those in the reply to its write.
    pub fn stored(&self) -> Self {
        let coarse =
            |time: Timestamp| Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time);
        Self {
            created_at: coarse(self.created_at),
            updated_at: coarse(self.updated_at),
            ..self.clone()
        }
    }
}

impl Database {
    pub fn listed(&self, row: impl Serialize) -> Value {
        let mut row = serde_json::json!(row);
        if self.garbled.iter().any(|id| row["id"] == *id) {
            row["status"] = 1.into();
        }
        row
    }

    pub fn api(&self, uuid_or_handle: &str) -> Result<&Api, Refusal> {
        let by_uuid = self.apis.iter().find(|api| api.uuid == uuid_or_handle);
        by_uuid.or_else(|| self.apis.iter().find(|api| api.handle == uuid_or_handle)).ok_or_else(
            || not_found(format!("RestAPI with identifier '{uuid_or_handle}' not found")),
        )
    }

    pub fn admits(&self, api: &str, token: &str) -> bool {
        self.api(api).is_ok_and(|api| {
            let is_checked = api.document["spec"].to_string().contains("subscription-validation");
            !is_checked
                || self.subscriptions.iter().any(|row| {
                    row.api_id == api.uuid && row.token == token && row.status == "ACTIVE"
                })
        })
    }
}
