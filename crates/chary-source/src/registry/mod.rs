//! Artifacts in an OCI registry.
//!
//! `oci-client` names and pushes them. It reads a manifest, a token or an error of any size, and logs in to whichever
//! server a redirect leads to, so a pull, which the operator makes for tenants, goes through [`Downloader`].

mod login;
mod pull;
mod push;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chary_plan::Failure;
use oci_client::Reference;

pub use self::login::Login;
use crate::archive;
use crate::download::Downloader;
use crate::manifest::Manifest;

pub const SCHEME: &str = "oci://";
/// On an artifact that is a rendered chart: its name, version, release and the CRDs of its `crds/`, as JSON.
pub const CHART_ANNOTATION: &str = "dev.chary.chart.v1";
pub const MESSAGE_ANNOTATION: &str = "org.opencontainers.image.description";

/// A tag or a digest in a repository, and the way to reach it.
#[derive(Clone)]
pub struct Repository {
    reference: Reference,
    transport: Transport,
    login: Option<Login>,
    downloader: Downloader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tls,
    PlainHttp,
}

/// One version of a source.
#[derive(Clone, Debug, PartialEq)]
pub struct Artifact {
    /// What people know it by: a commit, or a tag with its digest.
    pub revision: String,
    /// What a Bundle's `digest` would pin: that of the manifest, or of Flux's archive.
    pub digest: String,
    pub archive_url: String,
    pub archive_digest: String,
    pub annotations: BTreeMap<String, String>,
}

impl Artifact {
    /// The manifests at `path` of this artifact's `archive`, which may take `memory` bytes.
    pub fn manifests(
        &self,
        archive: &[u8],
        path: &str,
        memory: usize,
    ) -> Result<Vec<Manifest>, Failure> {
        let mut manifests = archive::read(archive, path, memory)?;
        let chart = self
            .annotations
            .get(CHART_ANNOTATION)
            .map(|it| serde_json::from_str(it).map(Arc::new))
            .transpose();
        let chart = chart.map_err(|_| {
            Failure::invalid(format!(
                "its annotation {CHART_ANNOTATION} is damaged; publish it again"
            ))
        })?;
        manifests.iter_mut().for_each(|it| it.chart.clone_from(&chart));
        Ok(manifests)
    }
}

impl Repository {
    /// `url` is `oci://HOST/PATH`, with an optional `:TAG` or `@DIGEST`. `login` gives the credentials for a host.
    pub fn new(
        url: &str,
        transport: Transport,
        ca: Option<&[u8]>,
        login: impl FnOnce(&str) -> Result<Option<Login>, Failure>,
    ) -> Result<Self, Failure> {
        let invalid = |cause: &dyn fmt::Display| {
            Failure::invalid(format!(
                "{url} names no artifact: {cause}; write {SCHEME}HOST/PATH:TAG"
            ))
        };
        let name = url.strip_prefix(SCHEME).ok_or_else(|| invalid(&"it has another scheme"))?;
        let reference: Reference = name.parse().map_err(|error| invalid(&error))?;
        // Docker reads a name without a dot or a port as one of its own hub.
        if !name.starts_with(reference.registry()) && !name.starts_with("index.docker.io/") {
            return Err(invalid(&"it has no host"));
        }
        let login = login(reference.resolve_registry())?;
        Ok(Self { reference, transport, login, downloader: Downloader::new(ca)? })
    }

    /// With the credentials of `docker login`.
    pub fn of_user(url: &str, transport: Transport) -> Result<Self, Failure> {
        Self::new(url, transport, None, Login::of_docker)
    }

    /// The last part of the repository's path.
    pub fn name(&self) -> &str {
        self.reference.repository().rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}", self.reference)
    }
}
