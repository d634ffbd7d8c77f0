//! `GatewayConnection`: it reports on a gateway, and opens it for the kinds that live there.

mod access;
mod clients;
pub mod ingress_class;
mod namespaces;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::Mode;
use chary_api::connection::{
    Adoption, GatewayConnection, GatewayConnectionSpec, GatewayConnectionStatus, GatewayType,
};
use chary_gateway::{Owner, Profile, View, kong, wso2};
use chary_plan::{Failure, Reason};
use url::Url;

use self::clients::Gateway;
use self::ingress_class::KongVaults;
pub(crate) use self::namespaces::admits;
use crate::{
    Condition, ConditionStatus, Context, IndexKeys, Kind, PlanResult, Registration, Report,
    ResourceId, ResourcePolicy,
};

const UNVERIFIED: &str =
    "The gateway's certificate is not verified, as spec.tls.insecureSkipVerify is true.";

pub(crate) fn registrations() -> Vec<Registration> {
    vec![Registration::of(|connection: GatewayConnection, _| ConnectionKind(connection.spec))]
}

struct ConnectionKind(GatewayConnectionSpec);

#[async_trait]
impl Kind for ConnectionKind {
    type Connection = ();
    type Reading = ();

    /// A GatewayConnection writes nothing. Its mode is `Manage` only to get a finalizer, so that it outlives the
    /// resources that use it.
    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::fixed(Mode::Manage, ResourcePolicy::GATEWAY_INTERVAL)
    }

    fn index_keys(&self) -> IndexKeys {
        IndexKeys { connection_key: self.0.url.clone().unwrap_or_default(), ..IndexKeys::default() }
    }

    async fn report(&self, _: Option<&()>, _: (), _: &PlanResult, context: &dyn Context) -> Report {
        let is_unverified = self.0.tls.as_ref().is_some_and(|tls| tls.insecure_skip_verify);
        let warning = is_unverified.then(|| {
            Condition::new(
                "CertificateVerified",
                ConditionStatus::False,
                "InsecureSkipVerify",
                UNVERIFIED,
            )
        });
        let report = Report { conditions: warning.into_iter().collect(), ..Report::default() };
        match self.probe(context).await {
            Ok(Profile { version, base_path, mut limitations }) => {
                limitations.extend(is_unverified.then(|| UNVERIFIED.into()));
                let remark = (!limitations.is_empty()).then(|| limitations.join(" "));
                let status = GatewayConnectionStatus {
                    version,
                    base_path,
                    limitations,
                    ..Default::default()
                };
                Report { remark, ..report }.with_status(&status)
            }
            Err(failure) => {
                let recheck = ingress_class::recheck_after(failure.label());
                Report { health: Err(failure.into()), recheck, ..report }
            }
        }
    }
}

impl ConnectionKind {
    async fn probe(&self, context: &dyn Context) -> Result<Profile, Failure> {
        if self.0.ingress_class().is_none() {
            return clients::open(context, &context.id().name, &self.0).await?.probe().await;
        }
        // This lookup only tests that the CRD is installed: no KongVault has a blank prefix.
        KongVaults::watched_by(context).with_prefix(" ").await?;
        let limitation = "A KongVault's config is plain text, so a Vault cannot use configFrom.";
        Ok(Profile { limitations: vec![limitation.into()], ..Profile::default() })
    }
}

/// The index keys of a resource that uses the connection `name`.
pub(crate) fn index_keys(name: &str) -> IndexKeys {
    IndexKeys {
        connection_key: name.into(),
        needs: vec![ResourceId::of::<GatewayConnection>(None, name)],
        ..IndexKeys::default()
    }
}

/// The gateway's name in claims. Two connections that spell one URL differently get the same name.
pub fn place(spec: &GatewayConnectionSpec) -> Result<String, Failure> {
    Ok(match spec.ingress_class() {
        Some(class) => format!("ingress class {class}"),
        None => url(spec)?.as_str().trim_end_matches('/').to_owned(),
    })
}

pub(crate) async fn spec(
    context: &dyn Context,
    name: &str,
) -> Result<GatewayConnectionSpec, Failure> {
    let missing = || {
        Failure::new(
            Reason::DependencyNotReady,
            format!("GatewayConnection {name} does not exist; create it"),
        )
    };
    Ok(context.resource::<GatewayConnection>(None, name).await?.ok_or_else(missing)?.spec)
}

/// The reason why adopting an entry of the gateway needs approval even with no diff. `None` if the connection `name`
/// allows adoption.
pub(crate) fn adoption_hold(name: &str, spec: &GatewayConnectionSpec) -> Option<String> {
    (spec.adoption == Adoption::RequireApproval).then(|| {
        format!("it exists on the gateway already, and GatewayConnection {name} has `adoption: RequireApproval`")
    })
}

pub(crate) async fn kong(
    context: &dyn Context,
    name: &str,
) -> Result<View<kong::Gateway>, Failure> {
    view(context, name, GatewayType::Kong, Gateway::into_kong).await
}

pub(crate) async fn wso2(
    context: &dyn Context,
    name: &str,
) -> Result<View<wso2::Gateway>, Failure> {
    view(context, name, GatewayType::WSO2, Gateway::into_wso2).await
}

async fn view<G>(
    context: &dyn Context,
    name: &str,
    wanted: GatewayType,
    narrow: fn(Gateway) -> Option<Arc<G>>,
) -> Result<View<G>, Failure> {
    let spec = spec(context, name).await?;
    namespaces::admit(context, name, &spec.allowed_namespaces).await?;
    let mismatch = || {
        Failure::invalid(format!(
            "GatewayConnection {name} is of type {:?}; name one of type {wanted:?}",
            spec.type_
        ))
    };
    let owner = spec.owner_id.as_ref().filter(|_| spec.type_ == wanted).ok_or_else(mismatch)?;
    let gateway = clients::open(context, name, &spec)
        .await
        .map_err(|failure| failure.context(format_args!("GatewayConnection {name}")))?;
    Ok(View {
        gateway: narrow(gateway).ok_or_else(mismatch)?,
        place: place(&spec)?,
        owner: Owner::new(owner),
        adoption_hold: adoption_hold(name, &spec),
        edited_at: (context.base().status.observed_generation
            != Some(context.base().stored.generation))
        .then_some(context.base().stored.received),
        max_age: if context.base().is_requested() {
            Duration::ZERO
        } else {
            context.base().interval
        },
    })
}

fn url(spec: &GatewayConnectionSpec) -> Result<Url, Failure> {
    let url = spec.url.as_deref().unwrap_or_default();
    url.parse().map_err(|error| Failure::invalid(format!("spec.url is not a URL: {error}")))
}
