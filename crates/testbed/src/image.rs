//! Container images, built without a container engine. The same files give the same bytes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::archive::{ELF, Files, gzip, sha256, tar};
use crate::repo;

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
/// A number, so that a kubelet can tell that it is not root.
const USER: &str = "65532:65532";

/// An OCI image of one layer.
pub struct Image {
    pub layer: Blob,
    pub config: Blob,
    pub manifest: Blob,
}

pub struct Blob {
    media_type: &'static str,
    pub digest: String,
    pub content: Vec<u8>,
}

impl Image {
    /// The operator: `binary`, the libraries that it links, and Mozilla's certificate authorities.
    pub fn chary(binary: &Path) -> Result<Self> {
        let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|der| pem(der));
        let files = Files::from([
            ("LICENSE".into(), fs::read(repo("LICENSE"))?),
            ("etc/nsswitch.conf".into(), "hosts: files dns\n".into()),
            ("etc/ssl/certs/ca-certificates.crt".into(), roots.collect::<String>().into()),
        ]);
        Self::build("chary", binary, &["run"], files)
    }

    /// `program` is the entry point, as `/name`.
    pub(crate) fn build(
        name: &str,
        program: &Path,
        arguments: &[&str],
        mut files: Files,
    ) -> Result<Self> {
        let read =
            |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let executable = read(program)?;
        let architecture =
            architecture(&executable).with_context(|| program.display().to_string())?;
        files.insert(name.into(), executable);
        for library in libraries(program)? {
            files.insert(library.strip_prefix("/")?.into(), read(&library)?);
        }

        let unpacked = tar(&files)?;
        let layer = Blob::new("application/vnd.oci.image.layer.v1.tar+gzip", gzip(&unpacked)?);
        let config = json!({
            "architecture": architecture, "os": "linux",
            "config": {"User": USER, "Entrypoint": [format!("/{name}")], "Cmd": arguments},
            "rootfs": {"type": "layers", "diff_ids": [digest(&unpacked)]},
        });
        let config =
            Blob::new("application/vnd.oci.image.config.v1+json", config.to_string().into());
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST_TYPE,
            "config": config.descriptor(), "layers": [layer.descriptor()],
        });
        Ok(Self { layer, config, manifest: Blob::new(MANIFEST_TYPE, manifest.to_string().into()) })
    }

    /// An OCI layout that is also what `docker save` writes. `repository` includes the registry.
    pub fn archive(&self, repository: &str, tag: &str) -> Result<Vec<u8>> {
        let name = format!("{repository}:{tag}");
        let mut manifest = self.manifest.descriptor();
        manifest["annotations"] =
            json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": tag});
        let for_docker = json!([{"Config": self.config.path(), "RepoTags": [name], "Layers": [self.layer.path()]}]);
        let documents = [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
            ("manifest.json", for_docker),
        ];
        let documents =
            documents.map(|(path, document)| (path.into(), document.to_string().into()));
        let blobs =
            [&self.layer, &self.config, &self.manifest].map(|it| (it.path(), it.content.clone()));
        tar(&documents.into_iter().chain(blobs).collect())
    }
}

impl Blob {
    fn new(media_type: &'static str, content: Vec<u8>) -> Self {
        Self { media_type, digest: digest(&content), content }
    }

    fn descriptor(&self) -> Value {
        json!({"mediaType": self.media_type, "digest": self.digest, "size": self.content.len()})
    }

    fn path(&self) -> PathBuf {
        format!("blobs/{}", self.digest.replace(':', "/")).into()
    }
}

fn digest(content: &[u8]) -> String {
    format!("sha256:{}", sha256(content))
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

fn architecture(executable: &[u8]) -> Result<&'static str> {
    match executable.get(18..20).filter(|_| executable.starts_with(ELF)) {
        // The libraries come from this machine, so the program must be for this machine too.
        Some([0x3e, 0]) if cfg!(target_arch = "x86_64") => Ok("amd64"),
        Some([0xb7, 0]) if cfg!(target_arch = "aarch64") => Ok("arm64"),
        _ => bail!(
            "it is no Linux program for this machine's architecture; build on Linux for x86-64 or arm64, or use the Dockerfile"
        ),
    }
}

/// With the dynamic loader. A static program has none.
fn libraries(program: &Path) -> Result<Vec<PathBuf>> {
    // Cargo sets a library path, which the image will not have.
    let output = Command::new("ldd").arg(program).env_remove("LD_LIBRARY_PATH").output();
    let listing = String::from_utf8(output.context("cannot run ldd")?.stdout)?;
    ensure!(!listing.contains("not found"), "a library is missing on this machine:\n{listing}");
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(Into::into).collect())
}
