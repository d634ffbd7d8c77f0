//! Whether a REST API checks its callers' subscriptions. The gateway does that only where a policy asks for it.

use std::time::Duration;

use chary_plan::Failure;
use chary_plan::json::{items, text};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::client::{Listed, Refusal};
use super::{ANY_AGE, View};
use crate::listing::Rows;

pub const VALIDATION_POLICY: &str = "subscription-validation";
const PINNED_ID: &str = "gateway.api-platform.wso2.com/artifact-id";

/// Which of an API's requests need a subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    All,
    /// Those of some operations, or those that meet a condition.
    Some,
    None,
}

#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Row {
    handle: String,
    /// The gateway shows an API's UUID only if its author has chosen it.
    uuid: String,
    /// `None` if the list does not have the API's spec.
    enforcement: Option<Enforcement>,
}

impl From<Value> for Row {
    fn from(api: Value) -> Self {
        let (metadata, spec) = (&api["metadata"], &api["spec"]);
        let of = |holder: &Value| {
            let mut policies = items(&holder["policies"])
                .iter()
                .filter(|it| it["name"] == VALIDATION_POLICY)
                .peekable();
            match policies.peek().is_some() {
                false => Enforcement::None,
                true if policies.any(|it| text(&it["executionCondition"]).is_empty()) => {
                    Enforcement::All
                }
                true => Enforcement::Some,
            }
        };
        let operations: Vec<_> = items(&spec["operations"]).iter().map(of).collect();
        let all_are = |wanted| operations.iter().all(|it| *it == wanted);
        let enforcement = match of(spec) {
            Enforcement::All => Enforcement::All,
            Enforcement::None if all_are(Enforcement::None) => Enforcement::None,
            _ if !operations.is_empty() && all_are(Enforcement::All) => Enforcement::All,
            _ => Enforcement::Some,
        };
        Self {
            handle: text(&metadata["name"]).into(),
            uuid: text(&metadata["annotations"][PINNED_ID]).into(),
            enforcement: spec.is_object().then_some(enforcement),
        }
    }
}

impl Listed for Row {
    fn unreadable(row: &Value) -> Self {
        row.clone().into()
    }
}

impl View {
    /// What the API with this handle or UUID enforces. `None` if the gateway does not tell.
    pub async fn enforcement(&self, api: &str) -> Result<Option<Enforcement>, Failure> {
        let (client, apis) = (&self.gateway.client, &self.gateway.apis);
        let list = || async {
            let rows: Vec<Row> =
                client.list("rest-apis", &[]).await?.map_err(Refusal::into_failure)?;
            Ok(rows.into_iter().map(|row| (row.handle.clone(), row)).collect())
        };
        let find = |rows: &Rows<Row>| {
            rows.get(api).or_else(|| rows.values().find(|it| it.uuid == api)).cloned()
        };
        let listed = match apis.read(self.max_age, list, find).await? {
            None if Uuid::try_parse(api).is_ok() => {
                // An API that is newer than the list cannot be asked for by its UUID.
                let max_age = if apis.predates(self.edited_at) { Duration::ZERO } else { ANY_AGE };
                let handles =
                    apis.read(max_age, list, |rows| rows.keys().cloned().collect()).await?;
                let handle = self.gateway.handle_of(api, handles).await?;
                apis.read(ANY_AGE, list, |rows| rows.get(&handle?).cloned()).await?
            }
            listed => listed,
        };
        let known = listed.as_ref().and_then(|it| it.enforcement);
        if known.is_some() && !apis.predates(self.edited_at) {
            return Ok(known);
        }
        let row: Option<Row> =
            client.get("rest-apis", listed.as_ref().map_or(api, |it| &it.handle)).await?;
        row.iter().for_each(|row| apis.put(&row.handle, row.clone()));
        Ok(row.and_then(|it| it.enforcement))
    }
}
