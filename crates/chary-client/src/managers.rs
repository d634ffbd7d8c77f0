//! Writing an object's `managedFields`.

use chary_plan::{Doc, Manager, Managers, kubernetes};
use serde_json::{Value, json};

use crate::{Cluster, Effect, Error, Patch};

impl Cluster {
    /// Replaces the `managedFields` of this very version of `live`, and returns the object.
    pub async fn set_managers(
        &self,
        live: &Doc,
        managers: &Managers,
        manager: &str,
    ) -> Result<Value, Error> {
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": live.expose()["metadata"]["resourceVersion"]},
            {"op": "add", "path": "/metadata/managedFields", "value": managers},
        ]);
        let at = kubernetes::identity(live.expose());
        Ok(self.json_patch(Patch::of(&at, live, &patch), manager, Effect::Real).await?.body)
    }

    /// Moves each entry of `managedFields` that names the version `retired` to the version of `live`. The API server
    /// refuses every apply until then: https://github.com/kubernetes/kubernetes/issues/111937.
    pub async fn move_managers(
        &self,
        live: &Doc,
        retired: &str,
        manager: &str,
    ) -> Result<Value, Error> {
        let served = kubernetes::identity(live.expose()).api_version;
        let moved = |entry: &Manager| match entry.api_version == retired {
            true => Manager { api_version: served.clone(), ..entry.clone() },
            false => entry.clone(),
        };
        self.set_managers(live, &Managers::of(live.expose()).iter().map(moved).collect(), manager)
            .await
    }
}
