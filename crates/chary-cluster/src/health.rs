//! An object's health, with what only the cluster can tell about it.

use async_trait::async_trait;
use chary_plan::kubernetes::health::{self, Question};
use chary_plan::{Doc, Health, Ref, Unhealthy};
use serde_json::Value;

use crate::ReadOnlyCluster;

/// An owner's own rules of health.
#[async_trait]
pub trait HealthRules: Send + Sync {
    /// `None` if no rule is for the kind of `object`.
    async fn judge(&self, object: &Doc) -> Option<Health>;
}

impl ReadOnlyCluster {
    /// It makes a request only for an object whose status does not show its health.
    pub async fn health(&self, object: &Value) -> Health {
        let Some(question) = Question::about(object) else { return health::health(object) };
        let answer = match &question {
            Question::ReportsReadiness | Question::ReportsSummary => {
                let empty = self.0.empty_columns(object, health::is_readiness_column).await;
                empty.map(|names| names.iter().any(|it| question.is_answered_by_empty(it)))
            }
            Question::BindsWithFirstPod(class) => {
                let at = Ref::new("storage.k8s.io/v1", "StorageClass", None, class);
                // An account with rights in one namespace cannot read a class, so the operator does.
                let class = match self.0.get(&at).await {
                    Err(error) if error.is_missing_right() && self.0.is_impersonating() => {
                        self.0.own().get(&at).await
                    }
                    class => class,
                };
                class.map(|class| {
                    class.is_some_and(|it| it["volumeBindingMode"] == "WaitForFirstConsumer")
                })
            }
        };
        match answer {
            Ok(true) => health::health_given(object, &question),
            Ok(false) => health::health(object),
            Err(error) => {
                let known = health::health(object).err();
                let known = known
                    .as_ref()
                    .map_or("its status does not show its health", Unhealthy::message);
                Err(Unhealthy::progressing(format!(
                    "{known}, and whether that is by design is not known: {error}"
                )))
            }
        }
    }
}
