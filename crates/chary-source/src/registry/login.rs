//! A registry's credentials: those of `docker login`, or of a pull Secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_plan::Failure;
use chary_plan::json::text;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::secrets::RegistryAuth;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

const DOCKER_HUB: &str = "index.docker.io";

#[derive(Clone)]
pub struct Login {
    pub(super) user: String,
    pub(super) password: SecretString,
}

impl Login {
    /// `login` as `oci-client` takes it.
    pub fn for_client(login: Option<&Self>) -> RegistryAuth {
        login.map_or(RegistryAuth::Anonymous, |it| {
            RegistryAuth::Basic(it.user.clone(), it.password.expose_secret().into())
        })
    }

    pub fn of_docker(host: &str) -> Result<Option<Self>, Failure> {
        // Docker keeps its own hub's under a URL.
        let key = if host == DOCKER_HUB { format!("https://{host}/v1/") } else { host.into() };
        match docker_credential::get_credential(&key) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                Ok(Some(Self { user, password: password.into() }))
            }
            Ok(DockerCredential::IdentityToken(_)) => Err(Failure::invalid(format!(
                "Docker has an identity token for {host}, which cannot be used here; log in with a password"
            ))),
            // A credential helper also fails if it has nothing for the host.
            Err(
                CredentialRetrievalError::NoCredentialConfigured
                | CredentialRetrievalError::ConfigNotFound
                | CredentialRetrievalError::HelperFailure { .. },
            ) => Ok(None),
            Err(CredentialRetrievalError::ConfigReadError) if !has_docker_config() => Ok(None),
            Err(error) => Err(Failure::invalid(format!(
                "cannot read Docker's credentials for {host}: {error}"
            ))),
        }
    }

    /// The entry for `host` in a `.dockerconfigjson`. A credential helper that the file names is never run.
    pub fn of_pull_secret(config: &[u8], host: &str) -> Result<Self, Failure> {
        let config: Value = serde_json::from_slice(config)
            .map_err(|_| Failure::invalid("its .dockerconfigjson is not JSON"))?;
        let is_for_host = |key: &str| {
            let own = key.rsplit("://").next().and_then(|it| it.split('/').next());
            own == Some(host) || (own == Some("docker.io") && host == DOCKER_HUB)
        };
        let entry =
            config["auths"].as_object().into_iter().flatten().find(|(key, _)| is_for_host(key));
        let (_, entry) = entry.ok_or_else(|| {
            Failure::invalid(format!("its .dockerconfigjson has no entry for {host}"))
        })?;
        let pair = BASE64_STANDARD
            .decode(text(&entry["auth"]))
            .ok()
            .and_then(|it| String::from_utf8(it).ok());
        let (user, password) = pair
            .as_deref()
            .and_then(|it| it.split_once(':'))
            .unwrap_or((text(&entry["username"]), text(&entry["password"])));
        Ok(Self { user: user.into(), password: password.into() })
    }

    pub(super) fn basic(&self) -> String {
        format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password.expose_secret()))
        )
    }
}

fn has_docker_config() -> bool {
    let folder = std::env::var_os("DOCKER_CONFIG")
        .map(Into::into)
        .or_else(|| Some(std::env::home_dir()?.join(".docker")));
    folder.is_some_and(|it| it.join("config.json").exists())
}
