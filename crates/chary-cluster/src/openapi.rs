//! The definition of a resource that a cluster serves by any means, from its discovery and OpenAPI.

use chary_client::{Error, Request};
use chary_plan::Failure;
use chary_plan::schema::openapi::{self, Served};
use serde_json::Value;

use crate::ReadOnlyCluster;

impl ReadOnlyCluster {
    /// The resource `name`, as `plural.group`, in the form of a CRD. `None` if it is not served.
    pub async fn definition_from_openapi(&self, name: &str) -> Result<Option<Value>, Failure> {
        let Some((plural, group)) = name.split_once('.') else { return Ok(None) };
        let Some(discovered) = self.document(format!("/apis/{group}")).await? else {
            return Ok(None);
        };
        let mut served = Vec::new();
        for version in discovered["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["version"].as_str())
        {
            let resources =
                self.document(format!("/apis/{group}/{version}")).await?.unwrap_or_default();
            if let Some(resource) = openapi::resource(&resources, plural).cloned() {
                let has_status =
                    openapi::resource(&resources, &format!("{plural}/status")).is_some();
                let document = self
                    .document(format!("/openapi/v3/apis/{group}/{version}"))
                    .await?
                    .unwrap_or_default();
                served.push(Served { version: version.into(), resource, has_status, document });
            }
        }
        openapi::definition(plural, group, &served)
    }

    async fn document(&self, path: String) -> Result<Option<Value>, Error> {
        match self.0.send(Request::get(path)).await {
            Err(error) if error.missing.is_some() => Ok(None),
            reply => Ok(Some(reply?.body)),
        }
    }
}
