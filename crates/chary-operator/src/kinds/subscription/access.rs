//! The Subscription kind.

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::{Approval, DeletionPolicy};
use chary_api::subscription::{
    Subscription, SubscriptionPlan, SubscriptionSpec, SubscriptionState, SubscriptionStatus,
    SubscriptionToken,
};
use chary_gateway::wso2::{Id, Subscriber, Subscriptions, Terms, Token, TokenState, View};
use chary_plan::{Failure, Reason, Target, Want};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use secrecy::{ExposeSecret, SecretString};

use super::{Row, plan};
use crate::engine::{
    Inputs, Kind, Outline, Policy, Report, ResourceId, Seen, Truth, Verdict, Wanted,
};
use crate::kinds::connection;

pub(super) struct SubscriptionKind {
    namespace: String,
    spec: SubscriptionSpec,
    view: Option<View>,
}

impl SubscriptionKind {
    pub(super) fn new(subscription: Subscription) -> Self {
        Self {
            namespace: subscription.metadata.namespace.unwrap_or_default(),
            spec: subscription.spec,
            view: None,
        }
    }

    fn chosen_id(&self) -> Option<Id> {
        self.spec.external_ref_id.clone().map(Id::Chosen)
    }

    async fn want_everything(&self, inputs: &Inputs) -> Result<Want, Failure> {
        let token = self.token(inputs).await?;
        let plan = self.plan_id(inputs)?;
        Ok(Terms::new(self.spec.status.as_str(), plan.as_deref(), token.expose_secret())
            .want(&inputs.id().name))
    }

    async fn token(&self, inputs: &Inputs) -> Result<SecretString, Failure> {
        let (token, source) = match &self.spec.subscription_token {
            SubscriptionToken { value_from: Some(from), .. } => (
                inputs.secret_key(&self.namespace, &from.name, &from.key).await?,
                format!("key {:?} of Secret {}/{}", from.key, self.namespace, from.name),
            ),
            SubscriptionToken { value, .. } => {
                let token = value.as_ref().map_or("", |token| token.expose());
                inputs.conceal(token);
                (token.into(), "spec.subscriptionToken.value".into())
            }
        };
        match flaw(token.expose_secret()) {
            Some(flaw) => Err(Failure::invalid(format!("{source} {flaw}"))),
            None => Ok(token),
        }
    }

    fn plan_id(&self, inputs: &Inputs) -> Result<Option<String>, Failure> {
        let Some(name) = self.spec.plan_ref.as_ref().map(|plan| &plan.name) else {
            return Ok(self.spec.subscription_plan_id.clone());
        };
        let waiting = |why| {
            Failure::new(
                Reason::DependencyNotReady,
                format!("waiting for SubscriptionPlan {name}, which {why}"),
            )
        };
        let plan: SubscriptionPlan = inputs
            .resource(Some(&self.namespace), name)?
            .ok_or_else(|| waiting("does not exist"))?;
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
    fn policy(&self) -> Policy {
        Policy::of(&self.spec.common, DeletionPolicy::Delete, Policy::GATEWAY_INTERVAL)
    }

    fn outline(&self) -> Outline {
        let mut outline = connection::outline(&self.spec.connection_ref.name);
        let plan = self.spec.plan_ref.as_ref();
        outline.needs.extend(
            plan.map(|plan| ResourceId::of::<SubscriptionPlan>(Some(&self.namespace), &plan.name)),
        );
        outline.keys.extend(self.chosen_id().as_ref().map(Id::key));
        outline
    }

    async fn connect(&mut self, inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        let mut view = connection::wso2(inputs, &self.spec.connection_ref.name).await?;
        if self.spec.common.approval == Approval::Required {
            // No diff can show this change, as the token cannot be read.
            view.adoption_hold.get_or_insert_with(|| {
                "spec.approval is Required, and taking it over may replace its token".into()
            });
        }
        let derived_id = || {
            Id::Derived(
                view.owner
                    .id_for("Subscription", Some(&self.namespace), &inputs.id().name)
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
        self.view = Some(view.clone());
        let fingerprinter = inputs.fingerprinter().clone();
        Ok(Some(Arc::new(Subscriptions::new(
            view,
            subscriber,
            inputs.held_by_another(),
            fingerprinter,
            inputs.request(),
        ))))
    }

    async fn want(&mut self, inputs: &Inputs) -> Result<Wanted, Failure> {
        match self.want_everything(inputs).await {
            Ok(want) => Ok(want.into()),
            Err(failure) if self.spec.status == SubscriptionState::Active => Err(failure),
            // Ending access must wait for neither token nor plan.
            Err(failure) => {
                let want = Terms::status_alone(self.spec.status.as_str()).want(&inputs.id().name);
                Ok(Wanted { shortfall: Some(failure), ..want.into() })
            }
        }
    }

    async fn report(&mut self, seen: &Seen, inputs: &Inputs) -> Report {
        let recheck = self
            .view
            .as_ref()
            .and_then(|view| view.gateway.subscriptions_expire_in(inputs.policy().interval));
        let report = |verdict| Report { conditions: vec![verdict], recheck, ..Report::default() };
        match Row::of(seen) {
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
            Row::Absent => report(verdict(
                Truth::False,
                "NotFound",
                "This resource has no subscription on the gateway.",
            ))
            .with_status(&SubscriptionStatus::default()),
            Row::Unknown => report(verdict(
                Truth::Unknown,
                "ObserveFailed",
                "The subscription was not observed: see Ready.",
            )),
        }
    }
}

/// The gateway takes any token, even one that no client could put in a header. That would lock the application out.
fn flaw(token: &str) -> Option<&'static str> {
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

fn token_applied(state: TokenState) -> Verdict {
    match state {
        TokenState::Applied => {
            verdict(Truth::True, "Applied", "The gateway took this token from Chary.")
        }
        TokenState::Outdated => verdict(
            Truth::False,
            "Outdated",
            "The gateway still has the previous token: see UpToDate.",
        ),
        TokenState::Doubtful => verdict(
            Truth::Unknown,
            "Unverified",
            "The token is unverified until it is sent again: someone may have changed it on the gateway.",
        ),
        TokenState::Unverified => verdict(
            Truth::Unknown,
            "Unverified",
            "The token is unverified: it cannot be read back from the gateway.",
        ),
    }
}

fn verdict(truth: Truth, reason: &str, message: &str) -> Verdict {
    Verdict::new("TokenApplied", truth, reason, message)
}

#[cfg(test)]
mod tests {
    use super::flaw;

    #[test]
    fn a_token_may_end_a_line_but_not_span_two() {
        for token in ["abc", "abc\n", " abc\r\n", "a b+/="] {
            assert_eq!(flaw(token), None, "{token:?}");
        }
        for (token, words) in [
            (" \n", "blank"),
            ("\u{feff}abc", "byte order mark"),
            ("abc\ndef", "line break"),
            ("a\0b\0", "control"),
        ] {
            assert!(flaw(token).unwrap().contains(words), "{token:?}");
        }
    }
}
