//! `/rest-apis`, as far as subscriptions depend on it.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    database::Api,
    reply::{Reply, bad_request, conflict, created, not_found, ok, parse},
    routes::Controller,
};

const PINNED_ID: &str = "gateway.api-platform.wso2.com/artifact-id";

impl Controller {
    pub(super) fn create_api(&mut self, body: &[u8]) -> Reply {
        let body: Value = parse(body)?;
        let handle = body["metadata"]["name"]
            .as_str()
            .ok_or_else(|| bad_request("metadata.name is required"))?;
        if self.database.api(handle).is_ok() {
            return Err(conflict("an API with this handle already exists"));
        }
        let pinned = body["metadata"]["annotations"][PINNED_ID].as_str();
        self.database.apis.push(Api {
            uuid: pinned.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned),
            handle: handle.to_owned(),
            plans: serde_json::from_value(body["spec"]["subscriptionPlans"].clone())
                .unwrap_or_default(),
            document: body.clone(),
        });
        created(json!({"status": {"id": handle}}))
    }

    pub(super) fn list_apis(&self) -> Reply {
        let apis: Vec<_> = self.database.apis.iter().map(|api| &api.document).collect();
        ok(json!({"status": "success", "count": apis.len(), "apis": apis}))
    }

    /// Unlike a subscription's `apiId`, the path takes no UUID.
    pub(super) fn get_api(&self, handle: &str) -> Reply {
        let api = self.database.apis.iter().find(|api| api.handle == handle);
        ok(&api.ok_or_else(|| not_found("RestAPI not found"))?.document)
    }

    pub(super) fn update_api(&mut self, handle: &str, body: &[u8]) -> Reply {
        let api = self.database.apis.iter_mut().find(|api| api.handle == handle);
        api.ok_or_else(|| not_found("RestAPI not found"))?.document = parse(body)?;
        self.get_api(handle)
    }

    pub(super) fn delete_api(&mut self, handle: &str) -> Reply {
        let uuid = self.database.api(handle)?.uuid.clone();
        self.database.apis.retain(|api| api.uuid != uuid);
        self.database.subscriptions.retain(|row| row.api_id != uuid);
        ok(json!({"status": "success", "id": handle}))
    }
}
