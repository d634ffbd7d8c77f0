//! A stand-in for Flux's source-controller: the status of the GitRepository `apps`, and a server for its archive.

use std::sync::Arc;

use anyhow::Result;
use flate2::write::GzEncoder;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::faults::{Server, Transport};

pub const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gitrepositories.source.toolkit.fluxcd.io}
spec:
  group: source.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: GitRepository, plural: gitrepositories}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
";

pub struct Flux {
    pub server: Server,
    archive: Arc<Mutex<Vec<u8>>>,
}

impl Flux {
    pub async fn start() -> Result<Self> {
        let archive = Arc::new(Mutex::new(Vec::new()));
        let served = archive.clone();
        let router = axum::Router::new().fallback(async move || served.lock().clone());
        Ok(Self { server: Server::start(router, Transport::Plain).await?, archive })
    }

    /// Serves `archive` from now on, and returns the GitRepository that says so.
    pub fn commit(&self, commit: &str, archive: Vec<u8>) -> Value {
        let url = format!("{}/{commit}.tar.gz", self.server.url());
        let artifact = json!({"url": url, "revision": format!("main@sha1:{commit}"), "digest": digest(&archive)});
        *self.archive.lock() = archive;
        repository(json!({"artifact": artifact}))
    }
}

pub fn repository(status: Value) -> Value {
    json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "apps"}, "status": status})
}

/// A gzipped tar of `files`, each a path and its content.
pub fn tarball(files: &[(impl AsRef<str>, String)]) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, name.as_ref(), text.as_bytes())?;
    }
    Ok(tar.into_inner()?.finish()?)
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
