//! Writing an archive as an artifact, in the plain layout that Flux and Argo CD read too.

use std::collections::BTreeMap;
use std::time::Duration;

use chary_plan::{Failure, Reason};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{IMAGE_LAYER_GZIP_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE};
use oci_client::{Client, RegistryOperation};
use reqwest::header::HeaderValue;
use serde_json::json;

use super::{Repository, Transport};
use crate::download::{MAX_ARCHIVE_BYTES, sha256};

const ARTIFACT_TYPE: &str = "application/vnd.chary.manifests.v1";
const EMPTY_CONFIG_TYPE: &str = "application/vnd.oci.empty.v1+json";
const PATIENCE: Duration = Duration::from_secs(60);

impl Repository {
    /// Returns the artifact's digest, which follows from `archive` and `annotations` alone.
    pub async fn push(
        &self,
        archive: Vec<u8>,
        annotations: BTreeMap<&str, String>,
    ) -> Result<String, Failure> {
        if self.reference.digest().is_some() {
            return Err(Failure::invalid(format!(
                "{self} has a digest, which follows from the content; give a tag"
            )));
        }
        if archive.len() > MAX_ARCHIVE_BYTES {
            return Err(Failure::invalid(format!(
                "the archive is past the limit of {} MiB; split it into Bundles",
                MAX_ARCHIVE_BYTES >> 20
            )));
        }
        let blobs = [(EMPTY_CONFIG_TYPE, b"{}".to_vec()), (IMAGE_LAYER_GZIP_MEDIA_TYPE, archive)];
        let [config, layer] = blobs.each_ref().map(|(type_, bytes)| json!({"mediaType": type_, "digest": sha256(bytes), "size": bytes.len()}));
        let manifest = json!({
            "schemaVersion": 2, "mediaType": OCI_IMAGE_MEDIA_TYPE, "artifactType": ARTIFACT_TYPE,
            "config": config, "layers": [layer], "annotations": annotations,
        });
        let manifest = manifest.to_string().into_bytes();
        let digest = sha256(&manifest);
        self.upload(blobs.map(|(_, bytes)| bytes), manifest).await.map_err(|error| {
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
            let way_out =
                if self.login.is_none() { "; if it needs a login, run `docker login`" } else { "" };
            Failure::new(
                Reason::Unreachable,
                format!("cannot publish {self}: {}{way_out}", causes.last().unwrap_or(&error)),
            )
        })?;
        Ok(digest)
    }

    async fn upload(
        &self,
        blobs: [Vec<u8>; 2],
        manifest: Vec<u8>,
    ) -> Result<(), OciDistributionError> {
        let protocol = if self.transport == Transport::Tls {
            ClientProtocol::Https
        } else {
            ClientProtocol::Http
        };
        let (connect_timeout, read_timeout) = (Some(PATIENCE), Some(PATIENCE));
        let config = ClientConfig {
            protocol,
            connect_timeout,
            read_timeout,
            use_monolithic_push: true,
            ..ClientConfig::default()
        };
        let (client, reference) = (Client::try_from(config)?, &self.reference);
        let auth = super::Login::for_client(self.login.as_ref());
        client.auth(reference, &auth, RegistryOperation::Push).await?;
        for blob in blobs {
            let digest = sha256(&blob);
            client.push_blob(reference, blob, &digest).await?;
        }
        client
            .push_manifest_raw(reference, manifest, HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE))
            .await
            .map(drop)
    }
}
