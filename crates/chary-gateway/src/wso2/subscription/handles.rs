//! Which rows of the shared list belong to an API that is named by its handle.
//!
//! Rows carry only their API's UUID, and nothing maps a handle to it but a list filtered by that handle.

use std::{collections::HashMap, sync::Arc};

use chary_plan::Failure;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::Row;
use crate::wso2::Gateway;

#[derive(Default)]
pub(in crate::wso2) struct Handles(Mutex<HashMap<String, Arc<Slot>>>);

/// Locked while a handle is being resolved, so that all its resources share one list.
type Slot = tokio::sync::Mutex<Option<Resolution>>;

enum Resolution {
    Uuid(String),
    /// The API has no subscriptions or does not exist, so no row up to this time is under it.
    NoRows {
        up_to: Timestamp,
    },
}

impl Handles {
    fn slot(&self, api: &str) -> Arc<Slot> {
        self.0.lock().entry(api.to_owned()).or_default().clone()
    }

    /// The API's UUID, if that is known without asking.
    pub(super) async fn known(&self, api: &str) -> Option<String> {
        match &*self.slot(api).lock().await {
            Some(Resolution::Uuid(uuid)) => Some(uuid.clone()),
            _ => None,
        }
    }

    /// Takes note of a row that is under `api`.
    pub(super) async fn learn(&self, api: &str, row: &Row) {
        *self.slot(api).lock().await = Some(Resolution::Uuid(row.api_id.clone()));
    }
}

impl Gateway {
    /// Keeps those of `rows` that are under `api`. It asks the gateway only if what is known cannot tell.
    pub(super) async fn under_api(
        &self,
        api: &str,
        mut rows: Vec<Row>,
    ) -> Result<Vec<Row>, Failure> {
        let Some(newest) = rows.iter().map(|row| row.created_at).max() else { return Ok(rows) };
        let slot = self.handles.slot(api);
        let mut resolution = slot.lock().await;
        let is_settled = match &*resolution {
            // An API that is deleted takes its rows along, and comes back under another UUID.
            Some(Resolution::Uuid(uuid)) => self.has_rows_under(uuid).await?,
            Some(Resolution::NoRows { up_to }) => newest <= *up_to,
            None => false,
        };
        if !is_settled {
            *resolution = Some(self.resolve(api, newest).await?);
        }
        rows.retain(
            |row| matches!(&*resolution, Some(Resolution::Uuid(uuid)) if *uuid == row.api_id),
        );
        Ok(rows)
    }

    async fn resolve(&self, api: &str, newest: Timestamp) -> Result<Resolution, Failure> {
        if self.has_rows_under(api).await? {
            return Ok(Resolution::Uuid(api.to_owned()));
        }
        Ok(match self.list_api(api, None).await?.and_then(|mut rows| rows.pop()) {
            Some(row) => Resolution::Uuid(row.api_id),
            None => Resolution::NoRows { up_to: newest },
        })
    }

    async fn has_rows_under(&self, uuid: &str) -> Result<bool, Failure> {
        self.read_subscriptions(std::time::Duration::MAX, |rows| {
            rows.values().any(|row| row.api_id == uuid)
        })
        .await
    }
}
