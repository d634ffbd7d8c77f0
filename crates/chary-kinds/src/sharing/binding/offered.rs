//! From a provider's offer to the CRDs and roles that a binding wants.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chary_api::sharing::{BoundSchemaSpec, RelatedKind};
use chary_cluster::ReadOnlyCluster;
use chary_plan::schema::Finding;
use chary_plan::{Failure, Reason, Ref, Review, Step, Unhealthy};
use serde_json::Value;

use super::{BindingKind, is_held, recorded_crds};
use crate::sharing::credential::Credential;
use crate::sharing::{
    GrantNamespace, Offer, Reach, agreement, cluster_identity, crd_ref, desired, install, parse,
    roles,
};
use crate::{Context, DesiredState, LinkConfig, ProviderLink, Withdrawal};

pub(in crate::sharing) struct AcceptedOffer {
    /// The provider's identity and the grant's name.
    pub provider: String,
    pub link: ProviderLink,
    /// The CRDs of which the provider holds a newer schema back.
    pub behind: Vec<String>,
    pub reach: Arc<Reach>,
    /// The schemas that are offered and accepted, by the CRD's name.
    pub schemas: BTreeMap<String, BoundSchemaSpec>,
    /// The CRDs that are offered, and whose schema is missing or not accepted.
    pub unread: Vec<String>,
}

impl BindingKind {
    pub(super) async fn read_offer(
        &self,
        credential: &Credential,
        context: &dyn Context,
    ) -> Result<(DesiredState, AcceptedOffer), Failure> {
        let provider = &credential.provider;
        let grant = GrantNamespace(provider.default_namespace());
        let offer = Offer::from_config_map(&read(context, provider, &grant.offer()).await?)?;
        self.check_provider(&offer)?;

        let (mut targets, mut schemas) = (Vec::new(), BTreeMap::new());
        let (mut gaps, mut widenings) = (Vec::new(), Vec::new());
        for name in &offer.crds {
            let schema = match read(context, provider, &grant.schema(name)).await {
                Err(failure) if failure.reason != Reason::NotFound => return Err(failure),
                schema => schema.and_then(|schema| self.admit(name, &schema)),
            };
            match schema {
                Ok(schema) => {
                    let live = context.get(&crd_ref(name)).await?;
                    let mut manifest = install::manifest(name, &schema, live.as_ref());
                    let agreement = self.agreement(name, &schema, live.as_ref());
                    agreement.annotate(&mut manifest);
                    widenings.extend(agreement.findings(name));
                    targets.push(desired(manifest));
                    schemas.insert(name.clone(), schema);
                }
                Err(failure) => gaps.push(failure.into()),
            }
        }
        // Whatever a provider does or stops doing, the binding prunes no CRD, and so no object.
        let kept = recorded_crds(context).filter(|at| !schemas.contains_key(&at.name)).collect();
        if self.spec.aggregate_roles {
            let held = schemas.iter().filter(|(crd, _)| is_held(crd, context));
            let held = held.map(|(crd, schema)| (crd.as_str(), schema)).collect();
            targets.extend(roles::aggregated(&self.name, &self.uid, &held));
        }
        let auto_approve = self.spec.auto_approve.clone();
        let review = move |step: &Step| {
            let widenings = widenings.iter().filter(|it| it.crd == step.desired.at.name);
            let mut findings: Vec<_> =
                step.prediction.findings.iter().chain(widenings).cloned().collect();
            Finding::sort(&mut findings);
            Review {
                hold: install::review(&findings, &auto_approve).hold,
                findings,
                is_predecessors: false,
            }
        };
        let desired = DesiredState {
            targets,
            kept,
            incomplete: Unhealthy::gravest(gaps),
            review: Some(Box::new(review)),
            ..DesiredState::default()
        };

        let config = LinkConfig {
            credential: credential.digest(),
            lease: grant.lease(),
            cluster: cluster_identity(context).await?,
            take_over: self.spec.take_over.clone(),
        };
        let link = ProviderLink { login: credential.login.clone(), config };
        Ok((
            desired,
            AcceptedOffer {
                provider: offer.provider,
                behind: offer.behind,
                link,
                reach: offer.reach.into(),
                unread: offer.crds.into_iter().filter(|it| !schemas.contains_key(it)).collect(),
                schemas,
            },
        ))
    }

    /// Where to withdraw what the binding has sent. `None` if it has never had a rule to send by, or if the grant is
    /// another cluster's.
    pub(super) async fn withdrawal(
        &self,
        context: &dyn Context,
    ) -> Result<Option<Withdrawal>, Failure> {
        let agreed = || self.status.related.values().flatten();
        let sends = |kind: &RelatedKind| agreed().any(|rule| agreement::is_up(rule, *kind));
        let kinds: BTreeSet<_> =
            [RelatedKind::Secret, RelatedKind::ConfigMap].into_iter().filter(sends).collect();
        if kinds.is_empty() {
            return Ok(None);
        }
        let Credential { login, provider, .. } =
            Credential::read(context, &self.name, &self.spec.kubeconfig_secret_ref).await?;
        let grant = GrantNamespace(provider.default_namespace());
        let offer = Offer::from_config_map(&read(context, &provider, &grant.offer()).await?)?;
        self.check_provider(&offer)?;
        let holds_grant = read(context, &provider, &grant.lease()).await?["spec"]["holderIdentity"]
            == cluster_identity(context).await?;
        Ok(holds_grant.then(|| Withdrawal { login, reach: offer.reach, kinds }))
    }

    /// Fails if the offer comes from another provider than the binding's first. There, every copy would seem to be
    /// missing, and every object would be sent again.
    fn check_provider(&self, offer: &Offer) -> Result<(), Failure> {
        let Some(pinned) = self.status.provider.as_ref().filter(|it| **it != offer.provider) else {
            return Ok(());
        };
        let message = format!(
            "the kubeconfig now leads to {}, but this binding belongs to {pinned}; put the Secret back or, to move, \
             delete the binding with deletionPolicy Retain and create it again",
            offer.provider
        );
        Err(Failure::new(Reason::Conflict, message).labelled("ProviderChanged"))
    }

    fn admit(&self, name: &str, schema: &Value) -> Result<BoundSchemaSpec, Failure> {
        let spec: BoundSchemaSpec =
            parse(format_args!("the provider's BoundSchema {name}"), &schema["spec"])?;
        install::admit(name, &spec.crd, &self.spec.groups)?;
        Ok(spec)
    }
}

/// Reads an object from the provider that every APIGrant has, and fails if it is missing.
async fn read(
    context: &dyn Context,
    provider: &ReadOnlyCluster,
    at: &Ref,
) -> Result<Value, Failure> {
    match context.get_from(provider, at).await {
        Ok(Some(found)) => Ok(found),
        Ok(None) => Err(Failure::new(
            Reason::NotFound,
            format!("the provider has no {at}; ask it to look at the APIGrant"),
        )),
        Err(failure) if failure.reason == Reason::Forbidden => {
            let message = "the provider refuses the credential: the grant was revoked, or the token has expired; \
                           nothing is removed, and the output of a new `chary bind` resumes the sync";
            Err(Failure::new(Reason::Forbidden, message))
        }
        Err(failure) => Err(failure.context("cannot read the provider's offer")),
    }
}
