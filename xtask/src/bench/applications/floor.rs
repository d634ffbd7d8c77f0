//! The floor: the requests that Chary's promises call for, sent by a client without any logic.
//!
//! It reads nothing but the Deployments' status, by one watch.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};
use reqwest::Method;
use serde_json::{Value, json};
use testbed::{Api, OPERATOR_USER, address};

use super::controllers::{Controller, Installed};
use super::work::{manifests, name};
use super::{Life, Phase};
use crate::bench::meter::Meter;

/// As many reconciles as Chary runs for one namespace.
const AT_ONCE: usize = 16;

/// A status and a record of Chary's, so that the floor's writes are as large.
#[derive(Default)]
pub struct Written {
    status: Value,
    record: Value,
}

impl Written {
    pub async fn read(api: &Api) -> Result<Self> {
        let status = api.get(format!("Bundle/{}", name(0))).await?["status"].take();
        let record =
            api.list("PlanRecord?limit=1").await?.pop().context("there is no record")?["spec"]
                .take();
        Ok(Self { status, record })
    }
}

struct Client<'a> {
    operator: Api,
    /// The operator, as the Bundles' account.
    account: Api,
    written: &'a Written,
}

pub async fn live(chary: &Path, count: usize, written: &Written) -> Result<Life> {
    let installed = Installed::new(Controller::Chary(chary), count).await?;
    let access =
        installed.plane.operator_access().await?.in_namespace(crate::bench::work::NAMESPACE);
    let account = access.as_user(crate::bench::subject::ACCOUNT_USER).api()?;
    let client = Client { operator: access.api()?, account, written };
    let each = || stream::iter(0..count).map(anyhow::Ok);
    let phase = async |meter: Meter<'_>| {
        let cost = meter.cost(OPERATOR_USER).await?;
        anyhow::Ok(Phase { seconds: cost.seconds, requests_each: cost.requests / count as f64 })
    };

    let meter = Meter::start(&installed.plane)?;
    tokio::try_join!(
        each().try_for_each_concurrent(AT_ONCE, |index| client.install(index)),
        rolled_out(&installed.api)
            .take(count)
            .try_for_each_concurrent(AT_ONCE, |index| client.end_rollout(index, "install")),
    )?;
    let install = phase(meter).await?;

    let meter = Meter::start(&installed.plane)?;
    tokio::try_join!(
        installed.declare(1),
        each().try_for_each_concurrent(AT_ONCE, |index| client.upgrade(index))
    )?;
    let upgrade = phase(meter).await?;

    let meter = Meter::start(&installed.plane)?;
    tokio::try_join!(
        super::delete_all(&installed, count),
        each().try_for_each_concurrent(AT_ONCE, |index| client.delete(index))
    )?;
    Ok(Life { install, upgrade, delete: phase(meter).await?, ..Life::default() })
}

/// The index of each application, once its Deployment has a status.
fn rolled_out(admin: &Api) -> impl futures::Stream<Item = Result<usize>> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", "Deployment"));
    let events = watcher(
        kube::Api::<DynamicObject>::all_with(admin.client(), &kind),
        watcher::Config::default(),
    );
    let mut seen = HashSet::new();
    events.applied_objects().map_err(Into::into).try_filter_map(move |deployment| {
        let index =
            deployment.metadata.namespace.and_then(|it| it.strip_prefix("app-")?.parse().ok());
        let has_status = deployment.data["status"]["observedGeneration"] == 1;
        std::future::ready(Ok(index.filter(|index| has_status && seen.insert(*index))))
    })
}

impl Client<'_> {
    async fn install(&self, index: usize) -> Result<()> {
        self.set_finalizers(index, json!(["chary.dev/finalizer"])).await?;
        self.apply(&manifests(index, 0), "&dryRun=All").await?;
        self.begin_rollout(index, "install").await?;
        self.apply(&manifests(index, 0), "").await?;
        self.post_event(index, "install").await
    }

    async fn upgrade(&self, index: usize) -> Result<()> {
        let manifests = manifests(index, 1);
        self.apply(&manifests, "&dryRun=All").await?;
        self.begin_rollout(index, "upgrade").await?;
        self.apply(&manifests[1..2], "").await?;
        self.end_rollout(index, "upgrade").await?;
        self.post_event(index, "upgrade").await
    }

    async fn delete(&self, index: usize) -> Result<()> {
        self.delete_targets(index, json!({"dryRun": ["All"]})).await?;
        self.begin_rollout(index, "delete").await?;
        self.delete_targets(index, json!({})).await?;
        self.close_record(index, "delete").await?;
        self.post_event(index, "delete").await?;
        self.set_finalizers(index, json!([])).await
    }

    async fn apply(&self, manifests: &[Value], query: &str) -> Result<()> {
        let apply = async |manifest: &Value| {
            let path = self.operator.path(address(manifest)).await?;
            let path =
                format!("{path}?fieldManager=floor&force=true&fieldValidation=Ignore{query}");
            self.account.send(Method::PATCH, &path, "application/apply-patch+yaml", manifest).await
        };
        Ok(futures::future::try_join_all(manifests.iter().map(apply)).await.map(drop)?)
    }

    async fn delete_targets(&self, index: usize, options: Value) -> Result<()> {
        let delete = async |manifest: Value| {
            let path = self.operator.path(address(&manifest)).await?;
            self.account.send(Method::DELETE, &path, "application/json", &options).await
        };
        Ok(futures::future::try_join_all(manifests(index, 1).map(delete)).await.map(drop)?)
    }

    async fn set_finalizers(&self, index: usize, finalizers: Value) -> Result<()> {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        Ok(self.operator.patch(format!("Bundle/{}", name(index)), patch).await.map(drop)?)
    }

    /// The record and the intent, which come before the first write.
    async fn begin_rollout(&self, index: usize, occasion: &str) -> Result<()> {
        let mut record = crate::bench::work::chary_resource(
            "PlanRecord",
            &format!("{occasion}-{index}"),
            self.written.record.clone(),
        );
        record["spec"]["state"] = "Applying".into();
        self.operator.apply(record).await?;
        self.write_status(index, &format!("{occasion} begins")).await
    }

    async fn end_rollout(&self, index: usize, occasion: &str) -> Result<()> {
        self.close_record(index, occasion).await?;
        self.write_status(index, &format!("{occasion} has ended")).await
    }

    async fn close_record(&self, index: usize, occasion: &str) -> Result<()> {
        let patch = json!({"spec": {"state": "Applied"}});
        Ok(self.operator.patch(format!("PlanRecord/{occasion}-{index}"), patch).await.map(drop)?)
    }

    async fn write_status(&self, index: usize, difference: &str) -> Result<()> {
        let mut status = self.written.status.clone();
        status["lastHandledReconcile"] = difference.into();
        let patch = json!([{"op": "add", "path": "/status", "value": status}]);
        Ok(self.operator.patch_status(format!("Bundle/{}", name(index)), patch).await.map(drop)?)
    }

    async fn post_event(&self, index: usize, occasion: &str) -> Result<()> {
        let namespace = crate::bench::work::NAMESPACE;
        let event = json!({
            "apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {"name": format!("{occasion}-{index}")},
            "eventTime": format!("{:.6}", jiff::Timestamp::now()), "type": "Normal", "action": "Reconcile", "reason": "Applied",
            "regarding": {"kind": "Bundle", "namespace": namespace, "name": name(index)},
            "reportingController": "chary.dev/operator", "reportingInstance": "floor",
        });
        Ok(self.operator.create(event).await.map(drop)?)
    }
}
