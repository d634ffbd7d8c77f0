//! What Chary takes for granted about a v1.2 gateway. Run against a real one, these hold the stand-in to it.

use chary_gateway::http::Method;
use serde_json::{Value, json};
use testbed::wso2::{Admin, Gateway};

const BASE: &str = "/api/management/v1";

struct Wire {
    gateway: Gateway,
    api: String,
    api_uuid: String,
}

impl Wire {
    async fn new() -> Self {
        let gateway = Gateway::v1_2().await.unwrap();
        let api = Admin::unique("orders");
        let api_uuid = gateway.admin.create_api(&api, &[]).await.unwrap();
        Self { gateway, api, api_uuid }
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        let body = (!body.is_null()).then_some(&body);
        let (status, reply) =
            self.gateway.admin.call(method, &format!("{BASE}{path}"), body).await.unwrap();
        (status.as_u16(), reply)
    }

    async fn get(&self, path: &str) -> (u16, Value) {
        self.call(Method::GET, path, Value::Null).await
    }

    /// Posts a subscription to the API, with the token `t` unless `fields` has another.
    async fn subscribe(&self, fields: Value) -> (u16, Value) {
        let mut body = json!({"apiId": self.api, "subscriptionToken": "t"});
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.call(Method::POST, "/subscriptions", body).await
    }

    async fn plan(&self, mut fields: Value) -> String {
        fields["planName"] = Admin::unique("Gold").into();
        self.gateway.admin.create_plan(fields).await.unwrap()
    }
}

fn refusal(status: u16, message: &str) -> (u16, Value) {
    (status, json!({"status": "error", "message": message}))
}

fn keys(row: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = row.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}

fn path_of(row: &Value) -> String {
    format!("/subscriptions/{}", row["id"].as_str().unwrap())
}

#[tokio::test]
async fn only_a_handler_says_not_found_in_json() {
    let wire = Wire::new().await;
    assert_eq!(wire.get("/subscriptions/nothing").await, refusal(404, "Subscription not found"));
    assert_eq!(
        wire.get("/subscription-plans/nothing").await,
        refusal(404, "Subscription plan not found")
    );
    assert_eq!(
        wire.get("/subscriptions?apiId=nothing").await,
        refusal(404, "RestAPI with identifier 'nothing' not found")
    );
    for path in ["/api/management/v1/subscriptions/", "/api/management/v0.9/subscriptions"] {
        let (status, reply) = wire.gateway.admin.call(Method::GET, path, None).await.unwrap();
        assert_eq!((status.as_u16(), reply), (404, json!("404 page not found\n")), "{path}");
    }
}

#[tokio::test]
async fn a_create_picks_its_own_id_and_echoes_the_token_once() {
    let wire = Wire::new().await;
    let (status, row) = wire
        .subscribe(
            json!({"externalRefId": "mine", "subscriptionToken": " t\n", "applicationId": ""}),
        )
        .await;
    assert_eq!(status, 201);
    assert_ne!(row["id"], "mine");
    assert_eq!(
        (&row["apiId"], &row["subscriptionToken"], &row["status"]),
        (&json!(wire.api_uuid), &json!("t"), &json!("ACTIVE"))
    );
    assert_eq!(
        keys(&wire.get(&path_of(&row)).await.1),
        ["apiId", "createdAt", "gatewayId", "id", "status", "updatedAt"]
    );
}

#[tokio::test]
async fn only_the_token_is_unique_and_only_within_an_api() {
    let (wire, other) = (Wire::new().await, Admin::unique("other"));
    wire.gateway.admin.create_api(&other, &[]).await.unwrap();
    assert_eq!(wire.subscribe(json!({"applicationId": "shop", "status": "REVOKED"})).await.0, 201);
    assert_eq!(
        wire.subscribe(json!({"applicationId": "shop", "subscriptionToken": "u"})).await.0,
        201
    );
    assert_eq!(wire.subscribe(json!({"applicationId": "shop", "apiId": other})).await.0, 201);
    assert_eq!(
        wire.subscribe(json!({"applicationId": "bank"})).await,
        refusal(409, "Application already subscribed to this API")
    );
}

#[tokio::test]
async fn a_create_is_checked_in_order() {
    let wire = Wire::new().await;
    let inactive = wire.plan(json!({"status": "INACTIVE"})).await;
    wire.subscribe(json!({})).await;
    for (fields, expected) in [
        (json!({"apiId": " "}), refusal(400, "apiId is required")),
        (
            json!({"apiId": "nothing", "subscriptionToken": " "}),
            refusal(400, "subscriptionToken is required"),
        ),
        (
            json!({"apiId": "nothing", "subscriptionPlanId": "x"}),
            refusal(404, "RestAPI with identifier 'nothing' not found"),
        ),
        (
            json!({"subscriptionPlanId": "x", "status": "x"}),
            refusal(400, "Subscription plan not found or not enabled"),
        ),
        (json!({"subscriptionPlanId": inactive}), refusal(400, "Subscription plan is not active")),
        (json!({"status": "active"}), refusal(400, "invalid status: active")),
        (
            json!({"subscriptionToken": "u", "subscriptionPlanId": ""}),
            refusal(500, "Failed to create subscription"),
        ),
    ] {
        assert_eq!(wire.subscribe(fields.clone()).await, expected, "{fields}");
    }
}

#[tokio::test]
async fn an_api_may_limit_its_plans() {
    let wire = Wire::new().await;
    let (api, name) = (Admin::unique("picky"), Admin::unique("Gold"));
    let listed = wire.gateway.admin.create_plan(json!({"planName": name})).await.unwrap();
    wire.gateway.admin.create_api(&api, &[&name.to_lowercase()]).await.unwrap();

    let (status, reply) = wire
        .subscribe(json!({"apiId": api, "subscriptionPlanId": wire.plan(json!({})).await}))
        .await;
    assert_eq!(status, 400);
    assert!(reply["message"].as_str().unwrap().ends_with("is not enabled for this API"), "{reply}");
    assert_eq!(wire.subscribe(json!({"apiId": api, "subscriptionPlanId": listed})).await.0, 201);
}

#[tokio::test]
async fn an_update_reads_only_the_status_and_says_200() {
    let wire = Wire::new().await;
    let (_, row) = wire.subscribe(json!({})).await;
    let change = json!({"status": "REVOKED", "subscriptionToken": "u", "subscriptionPlanId": wire.plan(json!({})).await});
    let (status, updated) = wire.call(Method::PUT, &path_of(&row), change).await;
    assert_eq!(
        (status, &updated["status"], &updated["subscriptionPlanId"]),
        (200, &json!("REVOKED"), &Value::Null)
    );
    assert_ne!(updated["updatedAt"], row["updatedAt"]);
    assert!(wire.gateway.admin.knows_token(&wire.api, "t").await.unwrap());
    assert!(!wire.gateway.admin.knows_token(&wire.api, "u").await.unwrap());
}

#[tokio::test]
async fn filters_match_exactly_and_an_empty_one_is_none() {
    let wire = Wire::new().await;
    for (token, application) in [("a", "shop"), ("b", " "), ("c", "")] {
        wire.subscribe(json!({"subscriptionToken": token, "applicationId": application})).await;
    }
    for (api, filter, expected) in [
        (&wire.api, "applicationId=", json!([null, " ", "shop"])),
        (&wire.api_uuid, "applicationId=shop", json!(["shop"])),
        (&wire.api, "applicationId=Shop", json!([])),
        (&wire.api, "status=nonsense", json!([])),
    ] {
        let (_, list) = wire.get(&format!("/subscriptions?apiId={api}&{filter}")).await;
        let applications: Value = list["subscriptions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["applicationId"].clone())
            .collect();
        assert_eq!(applications, expected, "{filter}");
    }
}

#[tokio::test]
async fn deletes_are_hard_and_follow_the_api() {
    let wire = Wire::new().await;
    let (_, first) = wire.subscribe(json!({})).await;
    let (_, second) = wire.subscribe(json!({"subscriptionToken": "u"})).await;
    assert_eq!(wire.call(Method::DELETE, &path_of(&first), Value::Null).await.0, 204);
    assert_eq!(
        wire.call(Method::DELETE, &path_of(&first), Value::Null).await,
        refusal(404, "Subscription not found")
    );
    wire.gateway.admin.delete_api(&wire.api).await.unwrap();
    assert_eq!(wire.get(&path_of(&second)).await, refusal(404, "Subscription not found"));
}

#[tokio::test]
async fn a_null_clears_nothing_in_a_plan() {
    let wire = Wire::new().await;
    let expiry = "2040-01-01T02:00:00+02:00";
    let fields = json!({"billingPlan": "b", "throttleLimitCount": 5, "throttleLimitUnit": "Min", "expiryTime": expiry});
    let path = format!("/subscription-plans/{}", wire.plan(fields).await);

    let nulls = json!({"billingPlan": null, "throttleLimitCount": null, "throttleLimitUnit": null, "expiryTime": null});
    let (_, plan) = wire.call(Method::PUT, &path, nulls).await;
    assert_eq!(
        [&plan["billingPlan"], &plan["throttleLimitCount"], &plan["expiryTime"]],
        [&json!("b"), &json!(5), &json!(expiry)]
    );

    let (_, plan) = wire.call(Method::PUT, &path, json!({"billingPlan": ""})).await;
    assert!(!keys(&plan).contains(&"billingPlan"), "{plan}");
}

#[tokio::test]
async fn a_plan_breaks_constraints_with_500() {
    let (wire, name) = (Wire::new().await, Admin::unique("Gold"));
    let used = wire.gateway.admin.create_plan(json!({"planName": name})).await.unwrap();
    wire.subscribe(json!({"subscriptionPlanId": used})).await;
    let other = format!("/subscription-plans/{}", wire.plan(json!({})).await);

    let padded = json!({"planName": format!(" {name} ")});
    assert_eq!(
        wire.call(Method::POST, "/subscription-plans", padded.clone()).await,
        refusal(409, "Subscription plan already exists")
    );
    assert_eq!(
        wire.call(Method::PUT, &other, padded).await,
        refusal(500, "Failed to update subscription plan")
    );
    assert_eq!(
        wire.call(Method::DELETE, &format!("/subscription-plans/{used}"), Value::Null).await,
        refusal(500, "Failed to delete subscription plan")
    );
    assert_eq!(
        wire.call(Method::PUT, &other, json!({"throttleLimitCount": 5})).await,
        refusal(400, "throttleLimitCount and throttleLimitUnit must be provided together")
    );
}
