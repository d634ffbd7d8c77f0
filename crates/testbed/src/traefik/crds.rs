//! The Gateway API's CRDs: stand-ins, or the official ones.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{Api, Manifest, PATIENCE, has_condition, poll, text};

/// Names a folder with the official CRDs, to use in place of the stand-ins.
const OFFICIAL: &str = "GATEWAY_API_CRDS";

const GROUP: &str = "gateway.networking.k8s.io";

/// Kind, plural, version and scope. Traefik writes no status until it can watch all of them.
const KINDS: [[&str; 4]; 7] = [
    ["GatewayClass", "gatewayclasses", "v1", "Cluster"],
    ["Gateway", "gateways", "v1", "Namespaced"],
    ["HTTPRoute", "httproutes", "v1", "Namespaced"],
    ["GRPCRoute", "grpcroutes", "v1", "Namespaced"],
    ["TLSRoute", "tlsroutes", "v1", "Namespaced"],
    ["BackendTLSPolicy", "backendtlspolicies", "v1", "Namespaced"],
    ["ReferenceGrant", "referencegrants", "v1beta1", "Namespaced"],
];

/// Installs the CRDs, waits until they are served, and returns their addresses.
pub async fn install_gateway_api(api: &Api) -> Result<Vec<String>> {
    let crds = match std::env::var_os(OFFICIAL).filter(|folder| !folder.is_empty()) {
        Some(folder) => official(Path::new(&folder))
            .with_context(|| format!("cannot use {OFFICIAL}={}", folder.display()))?,
        None => KINDS.map(stand_in).into(),
    };
    api.apply(&crds).await?;
    let addresses: Vec<_> = crds.iter().map(crate::address).collect();
    for at in &addresses {
        poll(PATIENCE, async || {
            ensure!(has_condition(&api.get(at).await?, "Established"), "{at} is not established");
            Ok(())
        })
        .await?;
    }
    Ok(addresses)
}

/// With no schema there are no defaults either, so objects must spell theirs out.
fn stand_in([kind, plural, version, scope]: [&str; 4]) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{GROUP}"),
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"},
        },
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "x-kubernetes-preserve-unknown-fields": true,
                }},
            }],
        },
    })
}

/// Takes only the kinds that Traefik needs: upstream's folder holds an admission policy as well.
fn official(folder: &Path) -> Result<Vec<Value>> {
    let mut documents = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            let found = std::fs::read_to_string(&path)?.documents("");
            documents.extend(found.with_context(|| format!("cannot read {}", path.display()))?);
        }
    }
    let crd = |[kind, plural, ..]: [&str; 4]| {
        let name = format!("{plural}.{GROUP}");
        let found = documents.iter().find(|crd| text(&crd["metadata"]["name"]) == name);
        found.cloned().with_context(|| format!("no .yaml file there defines {kind}"))
    };
    KINDS.into_iter().map(crd).collect()
}
