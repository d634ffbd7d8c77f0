//! The Subscription kind.

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::{Approval, DeletionPolicy};
use chary_api::subscription::{
    Subscription, SubscriptionPlan, SubscriptionSpec, SubscriptionState, SubscriptionStatus,
    SubscriptionToken,
};
use chary_gateway::wso2::{Id, Subscriber, Subscriptions, Terms, Token, TokenState, View};
use chary_plan::{Desired, Failure, Fingerprinter, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use secrecy::{ExposeSecret, SecretString};

use super::{Row, plan};
use crate::{
    Condition, ConditionStatus, Connected, Context, DesiredState, IndexKeys, Kind, PlanResult,
    Report, ResourceId, ResourcePolicy, connection,
};

pub(super) struct SubscriptionKind {
    namespace: String,
    spec: SubscriptionSpec,
}

impl SubscriptionKind {
    pub(super) fn new(subscription: Subscription) -> Self {
        Self {
            namespace: subscription.metadata.namespace.unwrap_or_default(),
            spec: subscription.spec,
        }
    }

    fn chosen_id(&self) -> Option<Id> {
        self.spec.external_ref_id.clone().map(Id::Chosen)
    }

    async fn all_terms(&self, context: &dyn Context) -> Result<Desired, Failure> {
        let token = self.token(context).await?;
        let plan = self.plan_id(context).await?;
        Ok(Terms::new(self.spec.status.as_str(), plan.as_deref(), token.expose_secret())
            .desired(&context.id().name))
    }

    async fn token(&self, context: &dyn Context) -> Result<SecretString, Failure> {
        let (token, source) = match &self.spec.subscription_token {
            SubscriptionToken { value_from: Some(from), .. } => (
                context.secret_key(&self.namespace, &from.name, &from.key).await?,
                format!("key {:?} of Secret {}/{}", from.key, self.namespace, from.name),
            ),
            SubscriptionToken { value, .. } => {
                let token = value.as_ref().map_or("", |token| token.expose());
                context.conceal(token);
                (token.into(), "spec.subscriptionToken.value".into())
            }
        };
        match problem(token.expose_secret()) {
            Some(problem) => Err(Failure::invalid(format!("{source} {problem}"))),
            None => Ok(token),
        }
    }

    /// The namespace and name in `planRef`. The namespace is `None` if it is the Subscription's own.
    fn plan_ref(&self) -> Option<(Option<&str>, &str)> {
        let plan = self.spec.plan_ref.as_ref()?;
        Some((plan.namespace.as_deref().filter(|it| *it != self.namespace), &plan.name))
    }

    /// Reads a SubscriptionPlan of another namespace. The error is the same whether the plan is missing or not shared,
    /// so that it reveals nothing of that namespace.
    async fn shared_plan(
        &self,
        namespace: &str,
        name: &str,
        context: &dyn Context,
    ) -> Result<SubscriptionPlan, Failure> {
        let refusal = || {
            let message = format!(
                "namespace {} may not use a SubscriptionPlan {namespace}/{name}; check spec.planRef, or \
                 ask the plan's owner to admit it in spec.allowedNamespaces",
                self.namespace
            );
            Failure::new(Reason::Forbidden, message)
        };
        let plan = context.resource::<SubscriptionPlan>(Some(namespace), name).await;
        let plan = plan.ok().flatten().ok_or_else(refusal)?;
        let allowed = plan.spec.allowed_namespaces.as_ref().ok_or_else(refusal)?;
        match connection::admits(allowed, &self.namespace, context).await {
            Ok(true) => Ok(plan),
            Err(failure) if failure.reason != Reason::Invalid => Err(failure),
            Ok(false) | Err(_) => Err(refusal()),
        }
    }

    async fn plan_id(&self, context: &dyn Context) -> Result<Option<String>, Failure> {
        let Some((elsewhere, name)) = self.plan_ref() else {
            return Ok(self.spec.subscription_plan_id.clone());
        };
        let waiting = |why| {
            Failure::new(
                Reason::DependencyNotReady,
                format!("waiting for SubscriptionPlan {name}, which {why}"),
            )
        };
        let plan = match elsewhere {
            Some(namespace) => self.shared_plan(namespace, name, context).await?,
            None => context
                .resource(Some(&self.namespace), name)
                .await?
                .ok_or_else(|| waiting("does not exist"))?,
        };
        let (theirs, ours) = (&plan.spec.connection_ref.name, &self.spec.connection_ref.name);
        if theirs != ours {
            return Err(Failure::invalid(format!(
                "SubscriptionPlan {name} uses the connection {theirs}; name a plan that uses {ours}"
            )));
        }
        Ok(Some(plan::usable_id(&plan).ok_or_else(|| waiting("is not Ready"))?.into()))
    }
}

#[async_trait]
impl Kind for SubscriptionKind {
    type Connection = View;
    type Reading = ();

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(
            &self.spec.common,
            DeletionPolicy::Delete,
            ResourcePolicy::GATEWAY_INTERVAL,
        )
    }

    fn index_keys(&self) -> IndexKeys {
        let mut index_keys = connection::index_keys(&self.spec.connection_ref.name);
        // Only a plan in the same namespace has its deletion held up by this reference. A plan in another namespace is
        // protected by the gateway, once it is in use.
        if let Some((None, plan)) = self.plan_ref() {
            index_keys.needs.push(ResourceId::of::<SubscriptionPlan>(Some(&self.namespace), plan));
        }
        index_keys.keys.extend(self.chosen_id().as_ref().map(Id::key));
        index_keys
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<View>, Failure> {
        let mut view = connection::wso2(context, &self.spec.connection_ref.name).await?;
        if self.spec.common.approval == Approval::Required {
            // Adoption may replace the token, which no diff can show, as the gateway does not return tokens.
            view.adoption_hold.get_or_insert_with(|| {
                "spec.approval is Required, and taking it over may replace its token".into()
            });
        }
        let derived_id = || {
            Id::Derived(
                view.owner
                    .id_for("Subscription", Some(&self.namespace), &context.id().name)
                    .to_string(),
            )
        };
        let subscriber = Subscriber {
            id: self.chosen_id().unwrap_or_else(derived_id),
            api: self.spec.api_id.clone(),
            application: self.spec.application_id.clone(),
            billing_customer: self.spec.billing_customer_id.clone(),
            billing_subscription: self.spec.billing_subscription_id.clone(),
        };
        // A preview lacks the operator's key, and so cannot tell which token was last sent.
        let key = context
            .base()
            .key
            .clone()
            .unwrap_or_else(|| Fingerprinter::new(uuid::Uuid::new_v4().as_bytes()));
        let request = context.base().stored.reconcile.as_deref();
        let target =
            Subscriptions::new(view.clone(), subscriber, context.held_by_another(), key, request);
        Ok(Some((Arc::new(target), view)))
    }

    async fn desired(
        &self,
        _: &View,
        context: &dyn Context,
    ) -> Result<(DesiredState, ()), Failure> {
        match self.all_terms(context).await {
            Ok(desired) => Ok((desired.into(), ())),
            Err(failure) if self.spec.status == SubscriptionState::Active => Err(failure),
            // Ending a subscription's access must work even if its token or its plan cannot be read.
            Err(failure) => {
                let desired =
                    Terms::status_alone(self.spec.status.as_str()).desired(&context.id().name);
                Ok((DesiredState { incomplete: Some(failure.into()), ..desired.into() }, ()))
            }
        }
    }

    async fn report(
        &self,
        view: Option<&View>,
        _: (),
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        let recheck =
            view.and_then(|view| view.gateway.subscriptions_expire_in(context.base().interval));
        let report =
            |condition| Report { conditions: vec![condition], recheck, ..Report::default() };
        match Row::of(result) {
            Row::Present(live) => {
                let Token { state, applied_at } = Token::of(live).unwrap_or_default();
                let remark = (state == TokenState::Unverified)
                    .then(|| "The token is unverified: it cannot be read back.".into());
                let status = SubscriptionStatus {
                    id: Some(live.id.clone()),
                    token_applied_at: applied_at.map(Time),
                    ..SubscriptionStatus::default()
                };
                Report { remark, ..report(token_applied(state)) }.with_status(&status)
            }
            Row::Absent => report(condition(
                ConditionStatus::False,
                "NotFound",
                "This resource has no subscription on the gateway.",
            ))
            .with_status(&SubscriptionStatus::default()),
            Row::Unknown => report(condition(
                ConditionStatus::Unknown,
                "ObserveFailed",
                "The subscription was not observed: see Ready.",
            )),
        }
    }
}

/// Why `token` cannot be used. The gateway takes any token, even one that no client could put in a header, which would
/// lock the application out.
fn problem(token: &str) -> Option<&'static str> {
    match token.trim() {
        "" => Some("is blank; put the token there"),
        token if token.starts_with('\u{feff}') => {
            Some("starts with a byte order mark; save the token without one")
        }
        token if token.contains(char::is_control) => {
            Some("has a line break or another control character inside; put only the token there")
        }
        _ => None,
    }
}

fn token_applied(state: TokenState) -> Condition {
    match state {
        TokenState::Applied => {
            condition(ConditionStatus::True, "Applied", "The gateway took this token from Chary.")
        }
        TokenState::Outdated => condition(
            ConditionStatus::False,
            "Outdated",
            "The gateway still has the previous token: see UpToDate.",
        ),
        TokenState::Doubtful => condition(
            ConditionStatus::Unknown,
            "Unverified",
            "The token is unverified until it is sent again: someone may have changed it on the gateway.",
        ),
        TokenState::Unverified => condition(
            ConditionStatus::Unknown,
            "Unverified",
            "The token is unverified: it cannot be read back from the gateway.",
        ),
    }
}

fn condition(status: ConditionStatus, reason: &str, message: &str) -> Condition {
    Condition::new("TokenApplied", status, reason, message)
}

#[cfg(test)]
mod tests {
    use super::problem;

    #[test]
    fn a_token_may_end_a_line_but_not_span_two() {
        for token in ["abc", "abc\n", " abc\r\n", "a b+/="] {
            assert_eq!(problem(token), None, "{token:?}");
        }
        for (token, words) in [
            (" \n", "blank"),
            ("\u{feff}abc", "byte order mark"),
            ("abc\ndef", "line break"),
            ("a\0b\0", "control"),
        ] {
            assert!(problem(token).unwrap().contains(words), "{token:?}");
        }
    }
}
