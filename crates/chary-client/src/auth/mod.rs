//! The credential that a request bears, and its renewal.

mod plugin;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_plan::Failure;
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Mutex;
use tokio::time::Instant;

pub(crate) use self::plugin::{Interaction, Plugin};
use crate::transport::ClientCertificate;

/// How long a token file's content is cached. The kubelet replaces a Pod's token long before it expires.
const TOKEN_FILE_KEPT: SignedDuration = SignedDuration::from_mins(1);
/// How long a credential that has never worked is kept after its login, although the server refuses it. Otherwise every
/// request would start a new login.
const REFUSED_KEPT: SignedDuration = SignedDuration::from_mins(1);

/// Where the credential for a request comes from.
pub(crate) enum Auth {
    None,
    Header(HeaderValue),
    TokenFile { path: PathBuf, fallback: Option<HeaderValue> },
    Plugin(Box<Plugin>),
}

#[derive(Default)]
pub(crate) struct Credential {
    pub header: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    expires: Option<Timestamp>,
    obtained: Timestamp,
    has_worked: AtomicBool,
    is_revoked: AtomicBool,
}

impl Credential {
    fn is_usable(&self) -> bool {
        !self.is_revoked.load(Ordering::Relaxed)
            && self.expires.is_none_or(|expires| Timestamp::now() < expires)
    }

    pub fn accepted(&self) {
        self.has_worked.store(true, Ordering::Relaxed);
    }
}

pub(crate) struct Authenticator {
    auth: Auth,
    last: Mutex<Option<Login>>,
}

/// The last attempt to obtain a credential, and when it ended.
struct Login {
    ended: Instant,
    outcome: Result<Arc<Credential>, Failure>,
}

impl Authenticator {
    pub fn new(auth: Auth) -> Self {
        Self { auth, last: Mutex::default() }
    }

    /// Requests that ask at once share one login, and its failure.
    pub async fn credential(&self) -> Result<Arc<Credential>, Failure> {
        let began = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            Some(Login { outcome: Ok(credential), .. }) if credential.is_usable() => {
                Ok(credential.clone())
            }
            Some(Login { ended, outcome: Err(failure) }) if *ended > began => Err(failure.clone()),
            _ => {
                let outcome = self.obtain().await.map(Arc::new);
                *last = Some(Login { ended: Instant::now(), outcome: outcome.clone() });
                outcome
            }
        }
    }

    /// Handles a 401 for `credential`. If another credential is worth a try, this revokes `credential` and returns
    /// true.
    pub fn revoke(&self, credential: &Credential) -> bool {
        let is_renewable = matches!(self.auth, Auth::TokenFile { .. } | Auth::Plugin(_))
            && (credential.has_worked.load(Ordering::Relaxed)
                || Timestamp::now().duration_since(credential.obtained) > REFUSED_KEPT);
        credential.is_revoked.fetch_or(is_renewable, Ordering::Relaxed);
        is_renewable
    }

    async fn obtain(&self) -> Result<Credential, Failure> {
        let credential = match &self.auth {
            Auth::None => Credential::default(),
            Auth::Header(header) => {
                Credential { header: Some(header.clone()), ..Default::default() }
            }
            Auth::TokenFile { path, fallback } => {
                let header = read_token(path).await.or_else(|cause| fallback.clone().ok_or(cause));
                Credential {
                    header: Some(header.map_err(Failure::invalid)?),
                    expires: Timestamp::now().checked_add(TOKEN_FILE_KEPT).ok(),
                    ..Default::default()
                }
            }
            Auth::Plugin(plugin) => plugin.run().await?,
        };
        Ok(Credential { obtained: Timestamp::now(), ..credential })
    }
}

async fn read_token(path: &Path) -> Result<HeaderValue, String> {
    let problem = |cause: String| format!("cannot use the token file {}: {cause}", path.display());
    let text = tokio::fs::read_to_string(path).await.map_err(|error| problem(error.to_string()))?;
    match text.trim() {
        "" => Err(problem("it is empty".into())),
        token => bearer(token).map_err(problem),
    }
}

pub(crate) fn bearer(token: &str) -> Result<HeaderValue, String> {
    sensitive(format!("Bearer {token}").trim_end_matches([' ', '\t']))
        .ok_or_else(|| "the token holds a line break or a control character; remove it".into())
}

pub(crate) fn basic(name: &str, password: &str) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode(format!("{name}:{password}"));
    // Base64 is always a valid header.
    sensitive(&format!("Basic {encoded}")).unwrap_or(HeaderValue::from_static("Basic"))
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_str(text).ok()?;
    header.set_sensitive(true);
    Some(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_is_renewed_when_it_stops_working_but_not_when_it_never_did() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let tokens =
            Authenticator::new(Auth::TokenFile { path: file.path().into(), fallback: None });
        std::fs::write(&file, "first\n").unwrap();
        let first = tokens.credential().await.unwrap();
        std::fs::write(&file, "second\n").unwrap();

        assert!(!tokens.revoke(&first));
        assert_eq!(tokens.credential().await.unwrap().header.as_ref().unwrap(), "Bearer first");
        first.accepted();
        assert!(tokens.revoke(&first));
        assert_eq!(tokens.credential().await.unwrap().header.as_ref().unwrap(), "Bearer second");
    }
}
