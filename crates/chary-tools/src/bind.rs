//! What a provider hands to a grant's consumer: a Secret and an APIBinding.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_api::API_VERSION;
use chary_api::sharing::{BoundSchemaSpec, Direction, SHARE_LABEL};
use chary_client::{Cluster, Token};
use chary_kinds::sharing::{CONSUMER, GrantNamespace, Offer, short_name, unique_label};
use chary_plan::{Failure, Reason, Ref, Unhealthy};
use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

/// How the consumer reaches the provider.
pub struct Route {
    pub server: String,
    /// PEM. Without one, the consumer trusts its system's roots.
    pub certificate_authority: Option<String>,
    pub tls_server_name: Option<String>,
}

/// What the consumer opts into. What it does not is left out, so that a new token keeps what it has chosen.
#[derive(Clone, Copy)]
pub struct Choices {
    pub accept_related: bool,
    pub aggregate_roles: bool,
}

pub struct BindingManifests {
    grant: String,
    namespace: String,
    groups: BTreeSet<String>,
    token: Token,
    /// The ways in which related Secrets or ConfigMaps travel.
    related: BTreeSet<Direction>,
}

impl BindingManifests {
    /// Asks for a new token. It is `Progressing` while the operator may still be setting the grant up.
    pub async fn request(
        provider: &Cluster,
        grant: &str,
        lifetime: Duration,
    ) -> Result<Self, Unhealthy> {
        let get = async |at: &Ref| provider.get(at).await.map_err(Failure::from);
        let at = Ref::new(API_VERSION, "APIGrant", None, grant);
        let missing = || {
            Failure::new(
                Reason::NotFound,
                format!("{at} does not exist; `kubectl get apigrants` lists those that do"),
            )
        };
        let status = get(&at).await?.ok_or_else(missing)?["status"].take();
        let not_ready = || {
            let ready = status["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|condition| condition["type"] == "Ready");
            let why = ready
                .and_then(|ready| ready["message"].as_str())
                .unwrap_or("no operator with the controller `provider` has seen it");
            Unhealthy::progressing(format!("{at} offers nothing yet: {why}"))
        };
        let namespace = status["namespace"].as_str().ok_or_else(not_ready)?;
        let inside = GrantNamespace(namespace);
        let offer = Offer::from_config_map(&get(&inside.offer()).await?.ok_or_else(not_ready)?)?;
        if offer.crds.is_empty() {
            return Err(not_ready());
        }
        let mut related = BTreeSet::new();
        for crd in &offer.crds {
            let schema = get(&inside.schema(crd)).await?.ok_or_else(not_ready)?;
            let spec = BoundSchemaSpec::deserialize(&schema["spec"]);
            related.extend(spec.iter().flat_map(|it| it.all_related()).map(|it| it.direction));
        }
        Ok(Self {
            grant: grant.into(),
            namespace: namespace.into(),
            groups: offer
                .crds
                .iter()
                .filter_map(|crd| Some(crd.split_once('.')?.1.to_owned()))
                .collect(),
            token: provider.request_token(&inside.account(), lifetime).await?,
            related,
        })
    }

    /// Until when the manifests can be applied.
    pub fn expires(&self) -> Timestamp {
        self.token.expires
    }

    /// What the consumer must know about related Secrets and ConfigMaps.
    pub fn remarks(&self, choices: Choices) -> Vec<String> {
        let remark = |direction: &Direction| {
            match direction {
            Direction::Down if choices.accept_related => None,
            Direction::Down => Some(
                "The export has related Secrets or ConfigMaps, which come down only with --accept-related.".into(),
            ),
            Direction::Up => Some(format!(
                "The export asks for Secrets or ConfigMaps, which go up only with the label {SHARE_LABEL}={}.",
                short_name(&self.grant)
            )),
        }
        };
        self.related.iter().filter_map(remark).collect()
    }

    /// The Secret, for `namespace` on the consumer, and the APIBinding.
    pub fn manifests(&self, route: &Route, namespace: &str, choices: Choices) -> [Value; 2] {
        let mut cluster = json!({"server": route.server});
        if let Some(pem) = &route.certificate_authority {
            cluster["certificate-authority-data"] = BASE64_STANDARD.encode(pem).into();
        }
        if let Some(name) = &route.tls_server_name {
            cluster["tls-server-name"] = name.as_str().into();
        }
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "provider", "cluster": cluster}],
            "users": [{"name": CONSUMER, "user": {"token": self.token.value.expose_secret()}}],
            "contexts": [{"name": self.grant, "context": {"cluster": "provider", "user": CONSUMER, "namespace": self.namespace}}],
            "current-context": self.grant,
        });
        let secret =
            json!({"namespace": namespace, "name": unique_label(&[&self.grant, "kubeconfig"])});
        let data = json!({"kubeconfig": BASE64_STANDARD.encode(kubeconfig.to_string())});
        let mut spec = json!({"kubeconfigSecretRef": secret, "groups": self.groups});
        if choices.accept_related {
            spec["acceptRelated"] = true.into();
        }
        if choices.aggregate_roles {
            spec["aggregateRoles"] = true.into();
        }
        [
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "data": data}),
            json!({"apiVersion": API_VERSION, "kind": "APIBinding", "metadata": {"name": self.grant}, "spec": spec}),
        ]
    }
}
