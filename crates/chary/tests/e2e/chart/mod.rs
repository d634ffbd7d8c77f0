//! The Helm chart.

mod examples;
mod policies;
mod release;
mod templates;

use testbed::Tool;

use crate::support::*;

fn template(flags: &str) -> Run {
    let arguments = format!("template --namespace {OPERATOR_NAMESPACE} {flags} chary");
    Run::new(Tool::Helm.path().unwrap(), &arguments).arg(repo("charts/chary"))
}

/// The chart's resources, with these helm flags.
struct Rendered(Vec<Value>);

impl Rendered {
    async fn with(flags: &str) -> Self {
        Self(template(flags).await.expect(0).stdout.documents("").unwrap())
    }

    fn find(&self, kind: &str) -> Option<&Value> {
        self.0.iter().find(|found| found["kind"] == kind && found["metadata"]["name"] == "chary")
    }

    fn pod(&self) -> &Value {
        &self.find("Deployment").unwrap()["spec"]["template"]["spec"]
    }

    fn arguments(&self) -> Vec<&str> {
        items(&self.pod()["containers"][0]["args"]).iter().map(text).collect()
    }
}
