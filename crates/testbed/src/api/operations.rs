//! Operations of several requests, which both the tests and the sandbox need.

use anyhow::{Context, Result, ensure};
use http::Method;
use serde_json::{Value, json};

use super::{Access, Api, JSON, absent_if_not_found, address, has_condition, text};
use crate::wait::{PATIENCE, poll};

impl Api {
    /// Waits until the resource exists and `done` holds. The error shows how it last was.
    pub async fn wait_until(
        &self,
        at: impl AsRef<str>,
        mut done: impl FnMut(&Value) -> bool,
    ) -> Result<Value> {
        let at = at.as_ref();
        self.path(at).await?;
        let mut last = Value::Null;
        let waited = poll(PATIENCE, async || {
            last = self.get(at).await?;
            ensure!(done(&last), "not as wanted");
            Ok(())
        });
        match waited.await {
            Ok(()) => Ok(last),
            Err(error) => Err(error.context(format!("{at} was last:\n{}", shown(last)))),
        }
    }

    /// Waits for `Type`, `Type=Status` or `Type=Status/Reason` at the current generation.
    pub async fn wait(&self, at: impl AsRef<str>, wanted: &str) -> Result<Value> {
        let waited = self.wait_until(at, |resource| has_condition(resource, wanted)).await;
        waited.with_context(|| format!("waiting for {wanted}"))
    }

    /// Waits until the resource does not exist.
    pub async fn gone(&self, at: impl AsRef<str>) -> Result<()> {
        let at = at.as_ref();
        poll(PATIENCE, async || match self.find(at).await? {
            Some(resource) => anyhow::bail!("{at} is still there:\n{}", shown(resource)),
            None => Ok(()),
        })
        .await
    }

    /// Asks for a reconcile, and waits until it is over.
    pub async fn settle(&self, at: impl AsRef<str>) -> Result<Value> {
        let token = format!("settle-{:016x}", fastrand::u64(..));
        self.patch(&at, json!({"metadata": {"annotations": {"chary.dev/reconcile": token}}}))
            .await?;
        let handled = |resource: &Value| resource["status"]["lastHandledReconcile"] == token;
        self.wait_until(at, handled).await.context("waiting for lastHandledReconcile")
    }

    /// Deletes a resource, if it exists, without waiting for its finalizers.
    pub async fn purge(&self, at: impl AsRef<str>) -> Result<()> {
        absent_if_not_found(self.delete(&at).await)?;
        absent_if_not_found(self.patch(&at, json!({"metadata": {"finalizers": null}})).await)?;
        Ok(())
    }

    /// Every resource of Chary's kinds in this namespace, and the cluster-scoped ones.
    pub async fn chary_resources(&self) -> Result<Vec<Value>> {
        self.discover().await?;
        let mut resources = Vec::new();
        // A record is about a resource, and goes with it.
        let kinds = self.access.kinds.of_group("chary.dev").into_iter();
        for kind in kinds
            .filter(|kind| !kind.starts_with("PlanRecord") && !kind.starts_with("ApprovalPolicy"))
        {
            resources.extend(self.list(kind).await?);
        }
        Ok(resources)
    }

    /// Stands in for the kubelet: marks a Deployment's Pods ready until it is rolled out.
    pub async fn run_pods(&self, deployment: impl AsRef<str>) -> Result<Value> {
        let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        poll(PATIENCE, async || {
            let live = self.get(&deployment).await?;
            let (metadata, status) = (&live["metadata"], &live["status"]);
            let labels = live["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
            let labels: Vec<_> =
                labels.map(|(key, value)| format!("{key}={}", text(value))).collect();
            let query = format!(
                "Pod?fieldSelector=status.phase=Pending&labelSelector={}",
                labels.join(",")
            );
            for pod in self.in_namespace(text(&metadata["namespace"])).list(query).await? {
                self.patch_status(address(&pod), ready.clone()).await?;
            }
            let rolled_out = ["replicas", "updatedReplicas", "availableReplicas"]
                .iter()
                .all(|count| live["spec"]["replicas"] == status[count].as_i64().unwrap_or(0));
            let current = status["observedGeneration"] == metadata["generation"];
            ensure!(rolled_out && current, "{} is not rolled out: {status}", deployment.as_ref());
            Ok(live)
        })
        .await
    }

    /// Access with a real token of a ServiceAccount in this namespace.
    pub async fn account(&self, name: &str) -> Result<Access> {
        let path = format!("{}/token", self.path(format!("ServiceAccount/{name}")).await?);
        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let answer = self.send(Method::POST, &path, JSON, &request).await?;
        let token = text(&answer["status"]["token"]).into();
        Ok(Access { token, acting_as: None, ..self.access.clone() })
    }

    /// Whether `user` may use `verb` in this namespace on `resource[.group][/subresource]`.
    pub async fn allowed(&self, user: &str, verb: &str, resource: &str) -> Result<bool> {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = self.create(json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": {
                "namespace": self.access.namespace, "verb": verb,
                "group": group, "resource": resource, "subresource": subresource,
            }},
        }));
        Ok(review.await?["status"]["allowed"] == true)
    }
}

fn shown(mut resource: Value) -> String {
    if let Some(metadata) = resource.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    serde_saphyr::to_string(&resource).unwrap_or_else(|_| resource.to_string())
}
