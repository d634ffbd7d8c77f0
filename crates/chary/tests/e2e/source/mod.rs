//! A Bundle that follows a registry or a Flux source, and `bundle publish`.

mod flux;
mod hostile;
mod publish;
mod recipes;
mod registry;

use testbed::registry::{PASSWORD, Registry};

use crate::bundle::{SHOP, at, scenario, version};
use crate::plan::{assert_mentions, list};
use crate::support::*;

/// `None` where none can run, which is then reported.
async fn registry() -> Option<Registry> {
    if let Some(reason) = Registry::obstacle() {
        testbed::report_skipped(reason);
        return None;
    }
    Some(Registry::start().await.unwrap())
}

/// Returns the digest.
async fn publish(registry: &Registry, tag: &str, manifests: &[Value]) -> String {
    let command = chary(&format!("bundle publish {}:{tag} -f -", registry.url("shop")));
    registry.logged_in(command).stdin(list(manifests)).await.expect(0).stdout.trim().into()
}

/// Its interval is an hour, so that whatever it notices, it notices by its source.
fn following(name: &str, source: Value) -> Value {
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Bundle", "metadata": {"name": name}, "spec": {"source": source, "interval": "1h"}})
}

fn oci(registry: &Registry, field: &str, value: &str) -> Value {
    json!({"oci": {"url": registry.url("shop"), field: value, "secretRef": {"name": "registry"}, "interval": "1s"}})
}

/// Waits until `at` is Ready with the source's version `revision`, and returns the number of its applied revision.
async fn ready_at(t: &Cluster, at: &str, revision: &str) -> Value {
    let is_there = |it: &Value| {
        has_condition(it, "Ready=True")
            && text(&it["status"]["source"]["revision"]).ends_with(revision)
    };
    t.wait_until(at, is_there).await["status"]["appliedRevision"].take()
}

async fn fails_with(t: &Cluster, at: &str, cause: &str) -> Value {
    t.wait_until(at, |it| {
        has_condition(it, "SourceReady=False") && message(it, "Ready").contains(cause)
    })
    .await
}

async fn is_repaired(t: &Cluster, name: &str, to: u32) {
    t.patch(format!("ConfigMap/{name}"), json!({"data": {"version": "0"}})).await;
    t.wait_until(format!("ConfigMap/{name}"), |it| text(&it["data"]["version"]).parse() == Ok(to))
        .await;
}
