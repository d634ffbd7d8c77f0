//! The Subscription kind.

use std::sync::Arc;

use async_trait::async_trait;
use chary_api::common::{DeletionPolicy, Mode};
use chary_api::subscription::{
    Subscription, SubscriptionPlan, SubscriptionSpec, SubscriptionState, SubscriptionStatus,
    SubscriptionToken,
};
use chary_gateway::wso2::{
    Enforcement, Id, Subscriber, Subscriptions, Terms, Token, TokenState, VALIDATION_POLICY, View,
};
use chary_plan::{Desired, Failure, Fingerprinter, Health, Reason, Unhealthy};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use secrecy::{ExposeSecret, SecretString};

use super::{Row, plan, rename};
use crate::{
    Condition, ConditionStatus, Connected, Context, DesiredState, IndexKeys, Kind, PlanResult,
    Report, ResourceId, ResourcePolicy, connection,
};

pub(super) struct SubscriptionKind {
    namespace: String,
    spec: SubscriptionSpec,
    /// `status.takesOver`
    takes_over: Option<String>,
}

pub(super) struct Connection {
    view: View,
    /// The name of the Subscription that still has the row.
    predecessor: Option<String>,
    /// The row that this resource takes over.
    inherited: Option<String>,
}

impl SubscriptionKind {
    pub(super) fn new(subscription: Subscription) -> Self {
        Self {
            namespace: subscription.metadata.namespace.unwrap_or_default(),
            spec: subscription.spec,
            takes_over: subscription.status.and_then(|it| it.takes_over),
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
    type Connection = Connection;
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
        IndexKeys { group: Some(rename::group(&self.spec)), ..index_keys }
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<Connection>, Failure> {
        let view = connection::wso2(context, &self.spec.connection_ref.name).await?;
        let (mut predecessor, mut inherited) = (None, None);
        let lacks_row = context.inventory().iter().all(|it| it.id.is_none());
        if lacks_row && self.spec.common.mode != Mode::Observe {
            let token = self.token(context).await.ok();
            (predecessor, inherited) =
                rename::succession(&self.spec, token.as_ref(), self.takes_over.as_ref(), context)
                    .await?;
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
            inherited: inherited.clone(),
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
        Ok(Some((Arc::new(target), Connection { view, predecessor, inherited })))
    }

    async fn desired(
        &self,
        connection: &Connection,
        context: &dyn Context,
    ) -> Result<(DesiredState, ()), Failure> {
        if let Some(name) = &connection.predecessor {
            let message = format!(
                "Subscription {name} has this subscription; once that is deleted, this one takes it over, with no gap in access"
            );
            return Err(Failure::new(Reason::Conflict, message));
        }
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

    async fn desired_in_deletion(
        &self,
        _: &Connection,
        context: &dyn Context,
    ) -> Result<DesiredState, Failure> {
        let spared = rename::inheritance(&self.spec, context).await?.into_iter().collect();
        Ok(DesiredState { spared, ..DesiredState::default() })
    }

    async fn report(
        &self,
        connection: Option<&Connection>,
        _: (),
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        let view = connection.map(|it| &it.view);
        let recheck =
            view.and_then(|view| view.gateway.subscriptions_expire_in(context.base().interval));
        let report =
            |condition| Report { conditions: vec![condition], recheck, ..Report::default() };
        let takes_over = connection.map_or(&self.takes_over, |it| &it.inherited).clone();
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
                let mut report = Report { remark, ..report(token_applied(state)) };
                if let Some(view) = view {
                    let enforced =
                        enforced(view.enforcement(&self.spec.api_id).await, &self.spec.api_id);
                    report.health = revocation(self.spec.status, &enforced);
                    report.conditions.push(enforced);
                }
                report.with_status(&status)
            }
            Row::Absent => report(condition(
                ConditionStatus::False,
                "NotFound",
                "This resource has no subscription on the gateway.",
            ))
            .with_status(&SubscriptionStatus { takes_over, ..SubscriptionStatus::default() }),
            Row::Unknown => {
                let mut status = context.base().stored.status().own;
                status.insert("takesOver".into(), takes_over.into());
                report(condition(
                    ConditionStatus::Unknown,
                    "ObserveFailed",
                    "The subscription was not observed: see Ready.",
                ))
                .with_status(&status)
            }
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

/// The condition that tells whether the API `api` checks subscriptions at all.
fn enforced(enforcement: Result<Option<Enforcement>, Failure>, api: &str) -> Condition {
    let open = |which: &str| {
        format!(
            "the API {api} serves {which} without a subscription; add the policy {VALIDATION_POLICY} to its spec.policies"
        )
    };
    let (status, reason, message) = match enforcement {
        Ok(Some(Enforcement::All)) => (
            ConditionStatus::True,
            "Enforced",
            format!("The API {api} has the policy {VALIDATION_POLICY}."),
        ),
        Ok(Some(Enforcement::Some)) => {
            (ConditionStatus::False, "PartlyEnforced", open("some requests"))
        }
        Ok(Some(Enforcement::None)) => {
            (ConditionStatus::False, "NotEnforced", open("every request"))
        }
        Ok(None) => (
            ConditionStatus::Unknown,
            "NotFound",
            format!("The gateway does not show the policies of {api}."),
        ),
        Err(failure) => (ConditionStatus::Unknown, "ObserveFailed", failure.message),
    };
    Condition::new("Enforced", status, reason, message)
}

/// A `state` that should end access is healthy only once the API is known to check subscriptions.
fn revocation(state: SubscriptionState, enforced: &Condition) -> Health {
    let (name, cause) = (state.as_str(), &enforced.message);
    match enforced.status {
        _ if state == SubscriptionState::Active => Ok(()),
        ConditionStatus::True => Ok(()),
        ConditionStatus::False => Err(Failure::invalid(format!("{name} ends no access: {cause}"))
            .labelled("NotEnforced")
            .into()),
        ConditionStatus::Unknown => {
            Err(Unhealthy::progressing(format!("whether {name} ends access is not known: {cause}")))
        }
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
