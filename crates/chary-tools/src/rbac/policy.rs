//! The admission policy that turns an account's `patch` and `create` into dry runs only.

use serde_json::{Value, json};

use super::rights::{Account, Protected};

/// The server exempts admission policies and their bindings from all policies.
pub(super) fn covers(resource: &Protected) -> bool {
    resource.group != "admissionregistration.k8s.io" || !resource.plural.contains("admissionpolic")
}

pub(super) fn name(account: &Account) -> String {
    format!("chary-dry-run-only.{}.{}", account.namespace, account.name)
}

pub(super) fn dry_run_only(account: &Account) -> [Value; 2] {
    let message = format!(
        "{} may only make dry runs, since `chary rbac --observe` was applied for it; \
         deleting this policy's binding ends that",
        account.name
    );
    dry_runs_and(account, "false", &message)
}

/// The policy that allows dry runs, and the writes for which the CEL expression `exception` is true.
pub(super) fn dry_runs_and(account: &Account, exception: &str, message: &str) -> [Value; 2] {
    let (api_version, name) = ("admissionregistration.k8s.io/v1", name(account));
    let is_account = format!("request.userInfo.username == {}", json!(account.user_name()));
    // With "*" alone a write to /scale would pass, and a dry run of /token returns a working token.
    let everything = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]});
    let is_harmless = format!(
        "(request.?dryRun.orValue(false) || ({exception})) && request.?subResource.orValue('') == ''"
    );
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [everything]},
        "matchConditions": [{"name": "is-observer", "expression": is_account}],
        "validations": [{
            "expression": is_harmless,
            "reason": "Forbidden",
            "message": message,
        }],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)].map(
        |(kind, spec)| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
    )
}
