//! A kind's printer columns, as `kubectl get` shows them. Unlike its CRD, they take only the right to read an object.

use std::collections::HashMap;
use std::time::Duration;

use chary_plan::kubernetes;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use crate::{Cluster, Error, Request};

const AS_TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";
/// An upgrade of a CRD may add a column.
const LIFETIME: Duration = Duration::from_secs(60);

/// By API version and kind, when it was found that a kind has no column of interest.
#[derive(Default)]
pub(crate) struct KindsWithoutColumn(Mutex<HashMap<(String, String), Instant>>);

impl Cluster {
    /// Whether `object` has a status subresource, and a printer column that `is_wanted` and may be empty for it. The
    /// columns of a later version of the object tell nothing about this one.
    pub async fn has_empty_column(
        &self,
        object: &Value,
        is_wanted: fn(&str) -> bool,
    ) -> Result<bool, Error> {
        let at = &kubernetes::identity(object);
        let (known, kind) =
            (&self.shared.kinds_without_column.0, (at.api_version.clone(), at.kind.clone()));
        if self.has_plain_status(at)
            || known.lock().get(&kind).is_some_and(|it| it.elapsed() < LIFETIME)
        {
            return Ok(false);
        }
        let request = |path| Request::get(path).accept(AS_TABLE).query("includeObject", "None");
        let table = self.send_to::<Value>(at, request).await?.body;
        let columns = table["columnDefinitions"].as_array().into_iter().flatten().enumerate();
        let wanted = columns.filter(|(_, column)| column["name"].as_str().is_some_and(is_wanted));
        let cells: Vec<_> = wanted.map(|(index, _)| &table["rows"][0]["cells"][index]).collect();
        if cells.is_empty() {
            known.lock().insert(kind, Instant::now());
        }
        let has_moved =
            table["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"];
        Ok(cells.iter().any(|cell| has_moved || cell.is_null() || *cell == ""))
    }
}
