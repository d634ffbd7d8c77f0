//! An APIExport has no target. It only reports whether the CRDs that it offers are installed.

use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::Mode;
use chary_api::sharing::{APIExport, APIExportSpec, SchemaSource};
use chary_plan::Failure;

use super::{Rule, crd_ref, source};
use crate::{Context, Kind, PlanResult, Report, ResourcePolicy, Settings};

pub(super) struct ExportKind {
    spec: APIExportSpec,
    interval: Duration,
}

impl ExportKind {
    pub fn new(export: APIExport, settings: &Settings) -> Self {
        Self { spec: export.spec, interval: settings.schema_sync_interval }
    }

    async fn check(&self, context: &dyn Context) -> Result<(), Failure> {
        for (index, related) in self.spec.related.iter().enumerate() {
            let field = format!("spec.related[{index}]");
            Rule::parse(related, &field)?;
            if let Some(stray) = related.crds.iter().find(|crd| !self.spec.crds.contains(crd)) {
                return Err(Failure::invalid(format!(
                    "{field}.crds: {stray} is not in spec.crds; add it there, or remove it here"
                )));
            }
        }
        for name in &self.spec.crds {
            let exists = match self.spec.schema_source {
                SchemaSource::Crd => context.exists(&crd_ref(name)).await?,
                other => {
                    source::read(name, other, &context.base().reader, context).await?.is_some()
                }
            };
            if !exists {
                return Err(source::missing(name, self.spec.schema_source));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Kind for ExportKind {
    type Connection = ();
    type Reading = ();

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::fixed(Mode::Observe, self.interval)
    }

    async fn report(&self, _: Option<&()>, _: (), _: &PlanResult, context: &dyn Context) -> Report {
        Report { health: self.check(context).await.map_err(Into::into), ..Report::default() }
    }
}
