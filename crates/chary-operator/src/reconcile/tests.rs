//! The reconciler on a real API server, with a kind that no user could write.

use std::sync::atomic::{AtomicUsize, Ordering};

use chary_api::common::DeletionPolicy;
use chary_client::{Access, Cluster, ExecPlugins};
use chary_kinds::{Connected, Context, Kind, PlanResult, ResourcePolicy, Settings};
use serde_json::json;
use testbed::{ControlPlane, message};

use super::*;
use crate::runtime::{Metrics, Runtime};

/// It panics for as long as it has panics left.
struct Buggy(Arc<AtomicUsize>);

#[async_trait]
impl Kind for Buggy {
    type Connection = ();
    type Reading = ();

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(&Default::default(), DeletionPolicy::Retain, Duration::from_secs(3600))
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<()>, Failure> {
        context.conceal("hunter22");
        let left = self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |it| it.checked_sub(1));
        assert!(left.is_err(), "cannot parse {}", "hunter22");
        Ok(None)
    }

    async fn report(&self, _: Option<&()>, (): (), _: &PlanResult, _: &dyn Context) -> Report {
        Report::default()
    }
}

#[tokio::test]
async fn on_a_server_a_panic_is_reported_counted_and_tried_again() {
    let plane = ControlPlane::start().await.unwrap();
    let api = plane.admin().in_namespace("default").api().unwrap();
    let crd = chary_api::crds().into_iter().find(|crd| crd.spec.names.kind == "Object");
    api.apply(json!(crd)).await.unwrap();
    let spec = json!({"manifest": {"apiVersion": "v1", "kind": "ConfigMap"}});
    let object = json!({"apiVersion": chary_api::API_VERSION, "kind": "Object", "metadata": {"name": "a"}, "spec": spec});
    api.apply(object).await.unwrap();

    let panics = Arc::new(AtomicUsize::new(0));
    let left = panics.clone();
    let kind = Registration::of(move |_: chary_api::object::Object, _| Buggy(left.clone()));
    let access = Access { kubeconfig: Some(plane.kubeconfig_path()), ..Access::default() };
    let settings = Settings {
        namespace: "default".into(),
        cluster_domain: "cluster.local".into(),
        schema_sync_interval: Duration::from_secs(60),
        kubeconfig_exec: ExecPlugins::Refused,
        observe_only: false,
    };
    let cluster = Cluster::connect(&access, None).await.unwrap();
    let runtime = Runtime::start(
        cluster,
        settings,
        Metrics::default(),
        Default::default(),
        vec![Arc::new(kind)],
        reconciler,
    );
    runtime.begin(runtime.prepare().await.unwrap());
    api.wait("Object/a", "Ready=True").await.unwrap();

    panics.store(usize::MAX, Ordering::SeqCst);
    api.patch("Object/a", json!({"spec": {"interval": "2h"}})).await.unwrap();
    let unknown = api.wait("Object/a", "Ready=Unknown").await.unwrap();
    assert!(
        message(&unknown, "Ready").contains("panicked (cannot parse (sensitive))"),
        "{unknown}"
    );
    assert!(runtime.render_metrics().contains(r#"chary_reconcile_panics_total{kind="Object"}"#));

    // Nothing changes in the cluster, and the interval is an hour: only the backoff can bring this.
    panics.store(1, Ordering::SeqCst);
    api.wait("Object/a", "Ready=True").await.unwrap();
}
