//! The tour of a source and an ApprovalPolicy.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::registry::{PASSWORD, Registry};

use super::{Sandbox, heading};

const BUNDLE: &str = "Bundle/web";

/// No Pod runs in the sandbox, so the Deployment has no replicas.
fn application(image: &str, greeting: &str) -> Value {
    let labels = json!({"app": "web"});
    let container =
        json!({"name": "web", "image": image, "env": [{"name": "GREETING", "value": greeting}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {
            "replicas": 0, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    })
}

async fn publish(sandbox: &Sandbox, registry: &Registry, manifest: Value) -> Result<()> {
    let arguments = format!("bundle publish {}:main -f -", registry.url("web"));
    let output =
        Sandbox::shown(&arguments, registry.logged_in(sandbox.chary(&arguments)).stdin(manifest))
            .await?;
    ensure!(output.code == 0, "chary exited with {}", output.code);
    Ok(())
}

pub async fn tour(sandbox: &mut Sandbox) -> Result<()> {
    if let Some(obstacle) = Registry::obstacle() {
        println!("\nSKIPPED the tour of sources: {obstacle}");
        return Ok(());
    }
    heading("A pipeline publishes, and a Bundle follows the registry");
    let (registry, staging) =
        (Registry::start().await?, sandbox.plane.admin().in_namespace("staging").api()?);
    staging.apply("{apiVersion: v1, kind: Namespace, metadata: {name: staging}}").await?;
    staging.apply(registry.pull_secret(PASSWORD)).await?;
    let first = application("web:1", "hello");
    let roles =
        sandbox.chary("rbac --bundle web --by-kind -f - -n staging").stdin(&first).stdout().await?;
    staging.apply_as("kubectl", roles).await?;
    publish(sandbox, &registry, first).await?;
    let url = registry.url("web");
    sandbox
        .apply_example(
            "source.yaml",
            &[
                ("oci://registry.example.com/web", &url),
                ("1m", "1s"),
                ("  name: web", "  name: web\n  namespace: staging"),
            ],
        )
        .await?;
    staging.wait(BUNDLE, "Ready=True").await?;

    heading("A policy lets a new image through, and holds all else");
    sandbox.apply_example("approval-policy.yaml", &[]).await?;
    publish(sandbox, &registry, application("web:2", "hello")).await?;
    staging.wait_until(BUNDLE, |it| it["status"]["lastHealthyRevision"] == 2).await?;
    publish(sandbox, &registry, application("web:3", "welcome")).await?;
    staging.wait(BUNDLE, "Stalled=True/ApprovalRequired").await?;
    sandbox.show("diff bundle/web -n staging").await?;
    sandbox.show("bundle revisions web -n staging").await?;

    sandbox.keep(registry);
    sandbox.suggest("Approve what the policy holds", "chary approve bundle/web -n staging");
    Ok(())
}
