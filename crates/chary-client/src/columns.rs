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
    /// The names of the printer columns that are `is_wanted`, and may be empty for `object`. There are none if it has no
    /// status subresource. The columns of a later version of the object tell nothing about this one.
    pub async fn empty_columns(
        &self,
        object: &Value,
        is_wanted: fn(&str) -> bool,
    ) -> Result<Vec<String>, Error> {
        let at = &kubernetes::identity(object);
        let (known, kind) =
            (&self.shared.kinds_without_column.0, (at.api_version.clone(), at.kind.clone()));
        if self.has_plain_status(at)
            || known.lock().get(&kind).is_some_and(|it| it.elapsed() < LIFETIME)
        {
            return Ok(Vec::new());
        }
        let request = |path| Request::get(path).accept(AS_TABLE).query("includeObject", "None");
        let table = self.send_to::<Value>(at, request).await?.body;
        let columns = table["columnDefinitions"].as_array().into_iter().flatten().enumerate();
        let names = columns.filter_map(|(index, column)| Some((index, column["name"].as_str()?)));
        let wanted = names.filter(|(_, name)| is_wanted(name));
        let cells: Vec<_> =
            wanted.map(|(index, name)| (name, &table["rows"][0]["cells"][index])).collect();
        if cells.is_empty() {
            known.lock().insert(kind, Instant::now());
        }
        let has_moved =
            table["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"];
        let empty =
            cells.into_iter().filter(|(_, cell)| has_moved || cell.is_null() || *cell == "");
        Ok(empty.map(|(name, _)| name.to_owned()).collect())
    }
}
