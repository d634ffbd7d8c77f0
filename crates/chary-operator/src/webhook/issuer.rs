//! Keeps the webhook's own certificate in a Secret that all replicas share, and has the API server trust it.

use std::{convert::Infallible, pin::pin, time::Duration};

use chary_client::{Cluster, Metadata, Resource};
use chary_plan::{Failure, Ref};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{ValidatingWebhookConfiguration, WebhookClientConfig},
        core::v1::Secret,
    },
};
use kube::runtime::watcher::Config;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::{Error, certificates::CertificateSet, tls::Publisher};

pub(super) const CONFIGURATION: &str = "chary";
const SECRET: &str = "chary-webhook-certificate";

const DEADLINE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(5);

const MANAGER: &str = "chary/webhook";

pub struct Issuer {
    cluster: Cluster,
    configuration: Ref,
    secret: Ref,
    publisher: Publisher,
}

impl Issuer {
    /// Every replica keeps the certificate, so `cluster` must not be bound to the Lease.
    pub fn new(cluster: Cluster, namespace: &str, publisher: Publisher) -> Self {
        let kind = "ValidatingWebhookConfiguration";
        let configuration = Ref::new("admissionregistration.k8s.io/v1", kind, None, CONFIGURATION);
        Self {
            cluster,
            configuration,
            secret: Ref::new("v1", "Secret", Some(namespace), SECRET),
            publisher,
        }
    }

    /// Acts whenever the Secret or the configuration changes, as by `helm upgrade`, and when a renewal is due.
    pub async fn run(mut self) -> Infallible {
        let changes = stream::select(self.changes(&self.configuration), self.changes(&self.secret));
        let mut changes = pin!(changes);
        loop {
            let pause = match tokio::time::timeout(DEADLINE, self.converge())
                .await
                .unwrap_or(Err(Error::Timeout))
            {
                Ok(due_in) => due_in,
                // Another replica wrote first, and the watch is about to say so.
                Err(Error::Kubernetes(error)) if error.is_stale() => RETRY,
                Err(error) => {
                    tracing::warn!(%error, "cannot keep the webhook's certificate");
                    RETRY
                }
            };
            tokio::select! {
                _ = changes.next() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Returns the time until the next renewal. Each write carries a resourceVersion, so one replica wins.
    async fn converge(&mut self) -> Result<Duration, Error> {
        let stored = self.cluster.get(&self.configuration).await?.ok_or(Error::NotConfigured)?;
        let configuration: ValidatingWebhookConfiguration = typed(&stored)?;
        let host = configuration
            .webhooks
            .iter()
            .flatten()
            .find_map(|webhook| host(&webhook.client_config));
        let certificates = self.certificates(&host.ok_or(Error::NotConfigured)?).await?;

        let mut trusting = configuration.clone();
        for webhook in trusting.webhooks.iter_mut().flatten() {
            webhook.client_config.ca_bundle = Some(ByteString(certificates.bundle().into()));
        }
        if trusting != configuration {
            self.cluster.replace(&json!(trusting), &stored, MANAGER).await?;
        }
        self.publisher.publish(certificates.serving.clone())?;
        Ok(certificates.due_in(Timestamp::now()))
    }

    async fn certificates(&self, host: &str) -> Result<CertificateSet, Error> {
        let live = self.cluster.get(&self.secret).await?;
        let secret: Option<Secret> = live.as_ref().map(typed).transpose()?;
        let stored =
            secret.as_ref().and_then(|secret| CertificateSet::from_secret(secret.data.as_ref()?));
        let certificates = CertificateSet::current(stored.clone(), host, Timestamp::now())?;
        if stored.as_ref() != Some(&certificates) {
            let mut next = json!(Secret {
                data: Some(certificates.to_secret()),
                ..secret.unwrap_or_default()
            });
            match &live {
                Some(live) => self.cluster.replace(&next, live, MANAGER).await?,
                None => {
                    next["metadata"] = json!({"name": SECRET, "namespace": self.secret.namespace});
                    self.cluster.create(&next, MANAGER).await?
                }
            };
        }
        Ok(certificates)
    }

    fn changes(&self, Ref { api_version, kind, namespace, name }: &Ref) -> BoxStream<'static, ()> {
        let resource = Resource {
            api_version: api_version.clone(),
            kind: kind.clone(),
            plural: format!("{}s", kind.to_lowercase()),
            namespaced: namespace.is_some(),
        };
        let only = Config::default().fields(&format!("metadata.name={name}"));
        self.cluster.watch::<Metadata>(&resource, namespace.as_deref(), only).map(drop).boxed()
    }
}

/// The parser's own message could quote the key.
fn typed<T: DeserializeOwned>(object: &Value) -> Result<T, Error> {
    T::deserialize(object).map_err(|_| {
        Error::Kubernetes(Failure::invalid("the API server's answer cannot be read").into())
    })
}

/// The name under which the API server calls the webhook.
fn host(config: &WebhookClientConfig) -> Option<String> {
    match (&config.service, &config.url) {
        (Some(service), _) => Some(format!("{}.{}.svc", service.name, service.namespace)),
        (None, url) => {
            Some(Url::parse(url.as_ref()?).ok()?.host_str()?.trim_matches(['[', ']']).to_owned())
        }
    }
}
