//! The packaged chart, and the plain manifests that are rendered from it.

use std::path::Path;

use anyhow::{Result, ensure};
use testbed::{OPERATOR_NAMESPACE, Run, Scratch, Tool, repo};

use crate::image::VERSION;

pub const MANIFESTS: &str = "install.yaml";

pub fn package_name() -> String {
    format!("chary-{VERSION}.tgz")
}

/// Writes both into `folder`, with `image` as the default of `image.repository`.
pub async fn write(folder: &Path, image: &str) -> Result<()> {
    const DEFAULT: &str = "  repository: chary\n";
    let scratch = Scratch::new("release")?;
    Run::new("cp", "-R").arg(repo("charts/chary")).arg(scratch.path()).stdout().await?;
    let values = std::fs::read_to_string(repo("charts/chary/values.yaml"))?;
    ensure!(values.contains(DEFAULT), "the chart's values.yaml has no line {DEFAULT:?}");
    scratch.write(
        "chary/values.yaml",
        values.replacen(DEFAULT, &format!("  repository: {image:?}\n"), 1),
    )?;

    let helm = Tool::Helm.path()?;
    Run::new(&helm, "package chary --destination").arg(folder).dir(scratch.path()).stdout().await?;
    let template = Run::new(&helm, &format!("template chary --namespace {OPERATOR_NAMESPACE}"));
    let rendered = template.arg(folder.join(package_name())).stdout().await?;
    let namespace =
        format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {OPERATOR_NAMESPACE}\n");
    Ok(std::fs::write(folder.join(MANIFESTS), namespace + &rendered)?)
}
