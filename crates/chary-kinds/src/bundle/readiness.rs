//! A Bundle's own rules of health, each for one kind.

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::bundle::KindReadiness;
use chary_cluster::HealthRules;
use chary_plan::{Doc, Health, kubernetes};

use crate::cel::Compiled;

pub(super) struct Readiness(Vec<(KindReadiness, Arc<Compiled>)>);

impl Readiness {
    pub fn of(rules: &[KindReadiness]) -> Self {
        Self(rules.iter().map(|rule| (rule.clone(), Arc::default())).collect())
    }
}

#[async_trait]
impl HealthRules for Readiness {
    async fn judge(&self, object: &Doc) -> Option<Health> {
        let at = kubernetes::identity(object.expose());
        let index =
            self.0.iter().position(|(rule, _)| rule.group == at.group() && rule.kind == at.kind)?;
        let (rule, compiled) =
            self.0.get(index).filter(|_| !kubernetes::is_terminating(object.expose()))?;
        let health = compiled.clone().check(&rule.cel, object).await;
        Some(health.map_err(|it| it.context(format!("spec.readiness[{index}].cel"))))
    }
}
