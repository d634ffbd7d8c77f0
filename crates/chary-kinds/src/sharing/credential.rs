//! A grant's token, which renews itself.
//!
//! `chary bind` prints a token that lasts a day. The consumer trades it for its own at once, and that one for the next
//! after a third of its life. It keeps them in a Secret of its own, so that no GitOps tool puts the first one back.

use std::collections::BTreeMap;
use std::time::Duration;

use chary_api::sharing::KubeconfigSecretRef;
use chary_client::Config;
use chary_cluster::ReadOnlyCluster;
use chary_plan::{Failure, Fingerprinter, Ref};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::digest;
use super::layout::unique_label;
use super::offer::GrantNamespace;
use crate::{Context, Login, Output, OutputContent, Purpose};

pub(super) struct Credential {
    pub login: Login,
    pub provider: ReadOnlyCluster,
    /// `None` if the user's kubeconfig has another kind of credential than a token, which is theirs to renew.
    pub renewal: Option<Renewal>,
}

/// When and how a token is renewed, and where the new one is kept.
#[derive(Clone)]
pub struct Renewal {
    pub login: Login,
    /// The ServiceAccount on the provider that the token is for.
    pub account: Ref,
    renew_after: Timestamp,
    secret: Ref,
    /// A digest of the token in the user's own Secret, from which the renewed ones descend.
    source: String,
}

impl Credential {
    pub async fn read(
        context: &dyn Context,
        binding: &str,
        secret: &KubeconfigSecretRef,
    ) -> Result<Self, Failure> {
        let kubeconfig = context.secret_key(&secret.namespace, &secret.name, &secret.key).await?;
        let at =
            Ref::new("v1", "Secret", Some(&secret.namespace), &unique_label(&[binding, "token"]));
        let (mut source, mut renewed) = (None, None);
        if let Some(token) = Config::token_of(kubeconfig.expose_secret()) {
            context.conceal(token.expose_secret());
            let source = source.insert(digest(&token.expose_secret().into()));
            renewed = context.get(&at).await?.and_then(|secret| stored_token(&secret, source));
        }
        let (renewed_token, renew_after) = renewed.unzip();
        renewed_token.iter().for_each(|token| context.conceal(token.expose_secret()));
        let login = Login { kubeconfig, purpose: Purpose::Provider { renewed_token } };
        let provider = context.remote(&login).await.map_err(|failure| {
            failure.context(format_args!(
                "the kubeconfig in Secret {}/{}",
                secret.namespace, secret.name
            ))
        })?;
        let renewal = source.map(|source| Renewal {
            login: login.clone(),
            account: GrantNamespace(provider.default_namespace()).account(),
            renew_after: renew_after.unwrap_or_default(),
            secret: at,
            source,
        });
        Ok(Self { login, provider, renewal })
    }

    /// A digest of the kubeconfig and the token in use. It is never stored.
    pub fn digest(&self) -> String {
        self.login.digest(&Fingerprinter::new(&[]))
    }
}

impl Renewal {
    /// How long it is until the token must be renewed.
    pub fn due_in(&self) -> Duration {
        self.renew_after.duration_since(Timestamp::now()).try_into().unwrap_or_default()
    }

    /// Takes note of a new token, and returns the Secret that keeps it.
    pub fn complete(&mut self, token: &SecretString, renew_after: Timestamp) -> Output {
        self.renew_after = renew_after;
        let renew_after = format!("{renew_after:.0}");
        let data = [
            ("token", token.expose_secret()),
            ("source", &self.source),
            ("renewAfter", &renew_after),
        ];
        let data = BTreeMap::from(
            data.map(|(key, value)| (key.to_owned(), value.as_bytes().to_vec().into())),
        );
        Output {
            namespace: self.secret.namespace.clone().unwrap_or_default(),
            name: self.secret.name.clone(),
            content: OutputContent::Secret(data),
        }
    }
}

/// The renewed token in `secret`, and when to renew it again. `None` if it was renewed from another token than
/// `source`, because a new token from the user wins.
fn stored_token(secret: &Value, source: &str) -> Option<(SecretString, Timestamp)> {
    let text =
        |key: &str| String::from_utf8(chary_plan::kubernetes::secret_value(secret, key)?).ok();
    let renew_after = text("renewAfter").and_then(|time| time.parse().ok()).unwrap_or_default();
    (text("source")? == source).then_some((text("token")?.into(), renew_after))
}
