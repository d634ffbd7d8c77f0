//! Which ApprovalPolicies govern a resource, and whether the API server vouches for names.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use chary_api::approval_policy::{ApprovalPolicySpec, KIND};
use chary_client::{Collection, Detail, Indexed};
use chary_plan::json::text;
use chary_plan::{ApprovalPolicy, Failure, Goal, Reason, Ref, kubernetes};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::Context;

/// An ApprovalPolicy of the cluster.
#[derive(PartialEq)]
pub struct StoredPolicy {
    /// `None` selects every resource, and so does a selector that cannot be understood.
    selector: Option<Selector>,
    policy: ApprovalPolicy,
}

impl Indexed for StoredPolicy {
    const COLLECTION: Collection = Collection {
        api_version: chary_api::API_VERSION,
        kind: KIND,
        labels: "",
        detail: Detail::Whole,
    };

    fn read(object: &Value) -> Option<Self> {
        let (name, spec) = (text(&object["metadata"]["name"]).to_owned(), &object["spec"]);
        let approvers = NonZeroU32::deserialize(&spec["approvers"]).unwrap_or(NonZeroU32::MIN);
        let selector = Option::deserialize(&spec["namespaceSelector"])
            .map_err(|error| error.to_string())
            .and_then(|it| {
                let parse = |it: k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector| {
                    Selector::try_from(it)
                };
                Option::map(it, parse)
                    .transpose()
                    .map_err(|error| format!("spec.namespaceSelector: {error}"))
            });
        let rules = selector.clone().and_then(|_| {
            let allow =
                ApprovalPolicySpec::deserialize(spec).map_err(|error| error.to_string())?.allow;
            let rules = allow.into_iter().enumerate();
            rules
                .map(|(index, rule)| {
                    rule.parse().map_err(|why| format!("spec.allow[{index}]: {why}"))
                })
                .collect()
        });
        Some(Self {
            selector: selector.ok().flatten(),
            policy: ApprovalPolicy { name, rules, approvers },
        })
    }

    fn keys(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The policies that select the resource. If they cannot be read, this fails, and so nothing is written.
pub async fn approval_policies(
    context: &dyn Context,
    goal: Goal,
) -> Result<Vec<ApprovalPolicy>, Failure> {
    let unread =
        |failure: Failure| failure.context("the ApprovalPolicies cannot be read, so all waits");
    let mut all = match context.approval_policies().await {
        // Without the CRD there can be none.
        Err(Failure { reason: Reason::NotFound, .. }) => Vec::new(),
        all => all.map_err(unread)?,
    };
    let is_needed = all.iter().any(|it| it.selector.is_some() || goal == Goal::Deletion);
    let mut labels = None;
    if let Some(name) = context.id().namespace.as_ref().filter(|_| is_needed) {
        let namespace =
            context.get_cached(&Ref::new("v1", "Namespace", None, name)).await.map_err(unread)?;
        if goal == Goal::Deletion && namespace.as_ref().is_none_or(kubernetes::is_terminating) {
            return Ok(Vec::new());
        }
        labels = Some(
            BTreeMap::deserialize(&namespace.unwrap_or_default()["metadata"]["labels"])
                .unwrap_or_default(),
        );
    }
    all.retain(|it| {
        it.selector
            .as_ref()
            .is_none_or(|selector| labels.as_ref().is_some_and(|it| selector.matches(it)))
    });
    all.sort_by(|a, b| a.policy.name.cmp(&b.policy.name));
    Ok(all.iter().map(|it| it.policy.clone()).collect())
}

/// The chart's admission policies under which a name in an annotation is that of the user who wrote it.
#[derive(Clone, Copy)]
pub enum NameCheck {
    Approver,
    Pusher,
}

impl NameCheck {
    pub fn binding(self) -> Ref {
        let name = match self {
            Self::Approver => "chary-approver-name",
            Self::Pusher => "chary-pusher-name",
        };
        Ref::new("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", None, name)
    }

    /// Without the admission policy, anybody could write any name.
    pub async fn is_installed(self, context: &dyn Context) -> Result<bool, Failure> {
        match context.exists(&self.binding()).await {
            Err(Failure { reason: Reason::Forbidden | Reason::NotFound, .. }) => Ok(false),
            exists => exists,
        }
    }
}
