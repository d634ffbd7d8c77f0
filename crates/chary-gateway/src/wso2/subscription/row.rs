//! A subscription as the gateway shows it, and the ways to read one.

use std::time::Duration;

use chary_plan::Failure;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    listing::Rows,
    wso2::{
        Gateway, Generation,
        client::{Listed, Refusal},
        non_blank,
    },
};

pub(super) const COLLECTION: &str = "subscriptions";

/// It has no field for the token, so the one that a 201 echoes ends with the reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::wso2) struct Row {
    pub id: String,
    /// Always the API's UUID, never its handle.
    pub api_id: String,
    pub application_id: Option<String>,
    pub external_ref_id: Option<String>,
    pub subscription_plan_id: Option<String>,
    pub billing_customer_id: Option<String>,
    pub billing_subscription_id: Option<String>,
    pub status: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(skip)]
    pub is_unreadable: bool,
}

impl Listed for Row {
    fn unreadable(row: &Value) -> Self {
        let field = |name: &str| row[name].as_str().map(String::from);
        Self {
            id: field("id").unwrap_or_default(),
            api_id: field("apiId").unwrap_or_default(),
            application_id: field("applicationId"),
            external_ref_id: field("externalRefId"),
            is_unreadable: true,
            ..Self::default()
        }
    }
}

impl Row {
    pub fn application(&self) -> Option<&str> {
        non_blank(self.application_id.as_deref())
    }

    pub fn plan(&self) -> Option<&str> {
        non_blank(self.subscription_plan_id.as_deref())
    }

    /// The newer generation shows `externalRefId` on every row, whoever chose the id.
    pub fn is_v1_2(&self) -> bool {
        self.external_ref_id.is_none()
    }
}

impl Gateway {
    /// Looks at the shared list.
    pub(in crate::wso2) async fn read_subscriptions<T>(
        &self,
        max_age: Duration,
        look: impl FnOnce(&Rows<Row>) -> T,
    ) -> Result<T, Failure> {
        let list = || async {
            let rows: Vec<Row> =
                self.client.list(COLLECTION, &[]).await?.map_err(Refusal::into_failure)?;
            rows.iter().find(|row| !row.is_unreadable).inspect(|row| self.note_generation_of(row));
            Ok(rows.into_iter().map(|row| (row.id.clone(), row)).collect())
        };
        self.subscriptions.read(max_age, list, look).await
    }

    pub(in crate::wso2) async fn is_plan_in_use(&self, id: &str) -> Result<bool, Failure> {
        self.read_subscriptions(Duration::ZERO, |rows| {
            rows.values().any(|row| row.plan() == Some(id))
        })
        .await
    }

    /// Lists an API's rows afresh, at least those of `application`. `None` if there is no such API.
    pub(super) async fn list_api(
        &self,
        api: &str,
        application: Option<&str>,
    ) -> Result<Option<Vec<Row>>, Failure> {
        let mut filters = vec![("apiId", api)];
        filters.extend(application.map(|application| ("applicationId", application)));
        match self.client.list(COLLECTION, &filters).await? {
            Ok(rows) => Ok(Some(rows)),
            Err(refusal) if refusal.is_not_found() => Ok(None),
            Err(refusal) => Err(refusal.into_failure()),
        }
    }

    /// Reads one row afresh, and lets the shared list know.
    pub(super) async fn refresh(&self, id: &str) -> Result<Option<Row>, Failure> {
        let row = self.client.get(COLLECTION, id).await?;
        match &row {
            Some(row) => self.remember(row),
            None => self.subscriptions.remove(id),
        }
        Ok(row)
    }

    pub(super) fn remember(&self, row: &Row) {
        self.note_generation_of(row);
        self.subscriptions.put(&row.id, row.clone());
    }

    fn note_generation_of(&self, row: &Row) {
        self.note(if row.is_v1_2() { Generation::V1_2 } else { Generation::Newer });
    }
}
