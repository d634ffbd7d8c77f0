//! The operator's own key, under which secrets enter plan ids and the inventory.

use std::time::Duration;

use chary_client::{Cluster, Error, Missing};
use chary_plan::{Failure, Fingerprinter, Ref};
use serde_json::json;
use uuid::Uuid;

const SECRET: &str = "chary-keys";
const RETRY_EVERY: Duration = Duration::from_secs(1);

/// Reads the key, or makes it. It outwaits an API server that is down, and fails on what needs a person.
pub(super) async fn load(cluster: &Cluster, namespace: &str) -> Result<Fingerprinter, Failure> {
    let at = Ref::new("v1", "Secret", Some(namespace), SECRET);
    loop {
        match read_or_make(cluster, &at).await {
            Ok(Some(key)) => return Ok(key),
            Ok(None) => continue,
            Err(error) if error.failure.reason.needs_a_person() => {
                return Err(error
                    .failure
                    .context(format!("cannot keep the operator's key in {at}")));
            }
            Err(error) => tracing::warn!(%error, "cannot load the operator's key yet"),
        }
        tokio::time::sleep(RETRY_EVERY).await;
    }
}

/// `None` after making something: whichever replica won, the next read gets its key.
async fn read_or_make(cluster: &Cluster, at: &Ref) -> Result<Option<Fingerprinter>, Error> {
    if let Some(secret) = cluster.get(at).await? {
        let empty = || Failure::invalid("it has no key `hmac`; delete it, and a new one is made");
        return Ok(Some(Fingerprinter::new(
            secret["data"]["hmac"].as_str().ok_or_else(empty)?.as_bytes(),
        )));
    }
    let key = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let metadata = json!({"name": at.name, "namespace": at.namespace});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"hmac": key}});
    let made = match cluster.create(&secret, "chary").await {
        // Outside the chart, as on a laptop, nothing has made the namespace.
        Err(error) if error.missing == Some(Missing::Namespace) => {
            cluster.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": at.namespace}}), "chary").await
        }
        made => made,
    };
    made.err().filter(|error| !error.is_stale()).map_or(Ok(None), Err)
}
