//! Kong's KongVault, and WSO2's Subscription and SubscriptionPlan.

use serde_json::{Value, json};
use uuid::Uuid;

use super::Conversion;
use crate::json::{compact, items, take, text};

pub(super) const WSO2_GROUP: &str = "gateway.api-platform.wso2.com";

/// Where Kong's ingress controller takes a vault's tags from, beside the `spec.tags` of Konnect.
pub(super) const KONG_TAGS: &str = "konghq.com/tags";

pub(super) fn vault(from: &mut Conversion) -> Result<Value, &'static str> {
    let annotations = &from.source.value["metadata"]["annotations"];
    let class = annotations["kubernetes.io/ingress.class"].as_str();
    let fields = ["backend", "prefix", "description", "config", "tags"];
    let mut spec = same_fields(from, &fields, class.unwrap_or("kong"));
    let mut tags = items(&spec["tags"]).to_vec();
    for tag in text(&annotations[KONG_TAGS]).split(',').map(str::trim) {
        if !tag.is_empty() && !tags.contains(&tag.into()) {
            tags.push(tag.into());
        }
    }
    spec["tags"] = tags.into();
    spec["backend"].is_string().then_some(spec).ok_or("spec.backend")
}

pub(super) fn plan(from: &mut Conversion) -> Result<Value, &'static str> {
    let fields = [
        "planName",
        "throttleLimitCount",
        "throttleLimitUnit",
        "stopOnQuotaReach",
        "billingPlan",
        "expiryTime",
        "status",
    ];
    let spec = same_fields(from, &fields, "wso2");
    spec["planName"].is_string().then_some(spec).ok_or("spec.planName")
}

pub(super) fn subscription(from: &mut Conversion) -> Result<Value, &'static str> {
    let fields = [
        "apiId",
        "applicationId",
        "externalRefId",
        "billingCustomerId",
        "billingSubscriptionId",
        "status",
    ];
    let mut spec = same_fields(from, &fields, "wso2");
    spec["subscriptionToken"] = token(from);

    // An older gateway ignores externalRefId and picks the id itself: only status knows the row.
    match (from.source.value["status"]["id"].as_str(), spec["externalRefId"].as_str()) {
        (Some(id), asked) => {
            if asked.is_some_and(|asked| asked != id) {
                from.note("spec.externalRefId was replaced by status.id, the id on the gateway");
            }
            spec["externalRefId"] = id.into();
        }
        (None, Some(_)) => {}
        (None, None) => from.note(
            "has no status.id, so Chary looks for a subscription with its API and application, and reports \
             Conflict if there are several; to name one, convert the output of `kubectl get -o yaml`",
        ),
    }

    if let Some(plan) = from.take("subscriptionPlanId").as_str().filter(|plan| !plan.is_empty()) {
        let is_resource = from.sibling("SubscriptionPlan", from.source.namespace(), plan).is_some();
        if !is_resource && Uuid::try_parse(plan).is_ok() {
            spec["subscriptionPlanId"] = plan.into();
        } else {
            spec["planRef"] = json!({"name": plan});
            if !is_resource {
                from.note(format!("needs the SubscriptionPlan {plan}; convert that too"));
            }
        }
    }
    spec["apiId"].is_string().then_some(spec).ok_or("spec.apiId")
}

fn token(from: &mut Conversion) -> Value {
    let mut token = from.take("subscriptionToken");
    let value = if token.is_string() { token.take() } else { take(&mut token, "value") };
    if !value.is_null() {
        from.note("its token is inline, and so in this output; prefer subscriptionToken.valueFrom");
    }
    let mut secret = take(&mut token, "valueFrom");
    let value_from =
        compact(json!({"name": take(&mut secret, "name"), "key": take(&mut secret, "key")}));
    from.note_rest("spec.subscriptionToken", &token);
    from.note_rest("spec.subscriptionToken.valueFrom", &secret);
    compact(json!({"value": value, "valueFrom": value_from}))
}

/// A spec with the fields that keep their name and meaning, and a connection.
fn same_fields(from: &mut Conversion, fields: &[&str], usual_connection: &str) -> Value {
    let mut spec: Value = fields.iter().map(|&field| (field, from.take(field))).collect();
    let connection = from.connection.unwrap_or_else(|| {
        from.note(format!(
            "expects a GatewayConnection named {usual_connection}; --connection names another"
        ));
        usual_connection
    });
    spec["connectionRef"] = json!({"name": connection});
    spec
}
