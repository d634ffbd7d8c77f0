//! Which rows of the shared list belong to an API that is named by its handle.
//!
//! Rows carry only their API's UUID, and nothing maps a handle to it but a list filtered by that handle.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use chary_plan::Failure;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::Row;
use crate::{
    listing::Rows,
    wso2::{ANY_AGE, Gateway},
};

#[derive(Default)]
pub(in crate::wso2) struct Handles(Mutex<HashMap<String, Arc<Slot>>>);

/// Locked while a handle is being resolved, so that all its resources share one list.
type Slot = tokio::sync::Mutex<Option<Resolution>>;

enum Resolution {
    Uuid(String),
    /// The API had no subscriptions or did not exist, so none of the rows listed then is under it.
    NoRows(Extent),
}

/// The rows of a list, in brief.
struct Extent {
    apis: HashSet<String>,
    newest: Option<Timestamp>,
}

impl Extent {
    fn of(rows: &Rows<Row>) -> Self {
        let apis = rows.values().map(|row| row.api_id.clone()).collect();
        Self { apis, newest: rows.values().map(|row| row.created_at).max() }
    }

    fn covers(&self, row: &Row) -> bool {
        self.apis.contains(&row.api_id) && Some(row.created_at) <= self.newest
    }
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
        if rows.is_empty() {
            return Ok(rows);
        }
        let slot = self.handles.slot(api);
        let mut resolution = slot.lock().await;
        let is_settled = match &*resolution {
            // An API that is deleted takes its rows along, and comes back under another UUID.
            Some(Resolution::Uuid(uuid)) => {
                let is_in_use = |all: &Rows<Row>| all.values().any(|row| row.api_id == *uuid);
                rows.iter().any(|row| row.api_id == *uuid)
                    || self.read_subscriptions(ANY_AGE, is_in_use).await?
            }
            Some(Resolution::NoRows(ruled_out)) => rows.iter().all(|row| ruled_out.covers(row)),
            None => false,
        };
        if !is_settled {
            *resolution = Some(self.resolve(api).await?);
        }
        rows.retain(
            |row| matches!(&*resolution, Some(Resolution::Uuid(uuid)) if *uuid == row.api_id),
        );
        Ok(rows)
    }

    /// Which of `handles` names the API with this `uuid`. `None` if the API has no subscription to tell it by.
    pub(in crate::wso2) async fn handle_of(
        &self,
        uuid: &str,
        handles: Vec<String>,
    ) -> Result<Option<String>, Failure> {
        for handle in &handles {
            if self.handles.known(handle).await.as_deref() == Some(uuid) {
                return Ok(Some(handle.clone()));
            }
        }
        let any_row = |all: &Rows<Row>| all.values().find(|row| row.api_id == uuid).cloned();
        let row = self.read_subscriptions(ANY_AGE, any_row).await?;
        for handle in handles {
            if !self.under_api(&handle, Vec::from_iter(row.clone())).await?.is_empty() {
                return Ok(Some(handle));
            }
        }
        Ok(None)
    }

    async fn resolve(&self, api: &str) -> Result<Resolution, Failure> {
        let listed = self.read_subscriptions(ANY_AGE, Extent::of).await?;
        if listed.apis.contains(api) {
            return Ok(Resolution::Uuid(api.to_owned()));
        }
        let row = self.list_api(api, None).await?.and_then(|mut rows| rows.pop());
        Ok(row.map_or(Resolution::NoRows(listed), |row| Resolution::Uuid(row.api_id)))
    }
}
