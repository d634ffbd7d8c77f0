//! A real OCI registry, Debian's build of Distribution, with TLS and a login.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::faults::Identity;
use crate::install::debian;
use crate::{Port, Process, Run, Scratch};

pub const PASSWORD: &str = "stand-in-password";
const USER: &str = "pusher";
/// The bcrypt hash of [`PASSWORD`].
const HASH: &str = "$2b$04$bzT27Bp5RLif3f.PMJgnB.7JMdNG9FxOzFDK46TTX4qIhlOk0yPVO";

pub struct Registry {
    pub process: Process,
    ca: String,
    port: Port,
    dir: Scratch,
}

impl Registry {
    /// Why none can run on this machine, if so.
    pub fn obstacle() -> Option<&'static str> {
        debian::obstacle()
    }

    pub async fn start() -> Result<Self> {
        let program = tokio::task::spawn_blocking(|| debian::unpack(&["docker-registry"]))
            .await??
            .join("usr/bin/docker-registry");
        let (dir, port, identity) =
            (Scratch::new("registry")?, Port::reserve()?, Identity::for_loopback()?);
        let tls = json!({"certificate": dir.write("tls.crt", &identity.certificate)?, "key": dir.write("tls.key", &identity.key)?});
        let config = json!({
            "version": 0.1,
            "storage": {"inmemory": {}},
            "http": {"addr": port.address().to_string(), "tls": tls},
            "auth": {"htpasswd": {"realm": "test", "path": dir.write("htpasswd", format!("{USER}:{HASH}\n"))?}},
        });
        let config = dir.write("config.yaml", config.to_string())?;
        let process =
            Process::spawn(Command::new(program).arg("serve").arg(config), dir.path().join("log"))?;
        process
            .ready(async || Ok(tokio::net::TcpStream::connect(port.address()).await.map(drop)?))
            .await?;
        let registry = Self { process, ca: identity.ca, port, dir };
        registry.dir.write("ca.crt", &registry.ca)?;
        registry.dir.write("config.json", registry.docker_config(PASSWORD))?;
        Ok(registry)
    }

    pub fn url(&self, repository: &str) -> String {
        format!("oci://{}/{repository}", self.port.address())
    }

    fn docker_config(&self, password: &str) -> String {
        let auth = BASE64_STANDARD.encode(format!("{USER}:{password}"));
        json!({"auths": {self.port.address().to_string(): {"auth": auth}}}).to_string()
    }

    /// The Secret `registry`, with which a Bundle pulls.
    pub fn pull_secret(&self, password: &str) -> Value {
        let data = json!({".dockerconfigjson": self.docker_config(password), "ca.crt": self.ca});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "registry"}, "type": "kubernetes.io/dockerconfigjson", "stringData": data})
    }

    /// The variables under which a command trusts this registry, and is logged in as by `docker login`.
    pub fn environment(&self) -> [(&'static str, PathBuf); 2] {
        [
            ("DOCKER_CONFIG", Path::to_owned(self.dir.path())),
            ("SSL_CERT_FILE", self.dir.path().join("ca.crt")),
        ]
    }

    pub fn logged_in(&self, command: Run) -> Run {
        self.environment()
            .into_iter()
            .fold(command, |command, (name, value)| command.env(name, value))
    }
}
