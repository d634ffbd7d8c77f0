//! Another client of the management API, for a test's setup, drift and checks.

use anyhow::{Context, Result, bail, ensure};
use http::{Method, StatusCode};
use reqwest::Client;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Login;
use crate::faults::Server;

pub struct Admin {
    client: Client,
    url: String,
    login: Login,
    _server: Option<Server>,
}

impl Admin {
    pub(super) fn remote(url: &str, login: Login) -> Result<Self> {
        Ok(Self {
            client: Client::builder().no_proxy().build()?,
            url: url.to_owned(),
            login,
            _server: None,
        })
    }

    pub(super) fn local(server: Server, login: Login) -> Result<Self> {
        let admin = Self::remote(server.url(), login)?;
        Ok(Self { _server: Some(server), ..admin })
    }

    /// A name that nothing else on a shared gateway has.
    pub fn unique(prefix: &str) -> String {
        format!("{prefix}-{:08x}", fastrand::u32(..))
    }

    /// One request, whatever comes of it. A body that is not JSON comes back as a string.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(StatusCode, Value)> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.json(body);
        }
        let reply =
            request.basic_auth(&self.login.username, Some(&self.login.password)).send().await?;
        let (status, text) = (reply.status(), reply.text().await?);
        Ok((status, serde_json::from_str(&text).unwrap_or(Value::String(text))))
    }

    async fn succeed(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let (status, reply) = self.call(method.clone(), path, body).await?;
        ensure!(status.is_success(), "{method} {path} gave {status}: {reply}");
        Ok(reply)
    }

    /// Creates a REST API that accepts the named plans, or all if there are none, and returns its UUID.
    pub async fn create_api(&self, handle: &str, plans: &[&str]) -> Result<String> {
        let uuid = Uuid::new_v4().to_string();
        let api = json!({
            "apiVersion": "gateway.api-platform.wso2.com/v1",
            "kind": "RestApi",
            "metadata": {"name": handle, "annotations": {"gateway.api-platform.wso2.com/artifact-id": uuid}},
            "spec": {
                "displayName": handle,
                "version": "v1.0",
                "context": format!("/{handle}"),
                "upstream": {"main": {"url": "http://127.0.0.1:8081"}},
                "operations": [{"method": "GET", "path": "/items"}],
                "policies": [{"name": "subscription-validation", "version": "v1"}],
                "subscriptionPlans": plans,
            },
        });
        self.succeed(Method::POST, "/rest-apis", Some(&api)).await?;
        Ok(uuid)
    }

    /// Replaces fields of a REST API's spec.
    pub async fn update_api(&self, handle: &str, fields: Value) -> Result<()> {
        let path = format!("/rest-apis/{handle}");
        let mut api = self.succeed(Method::GET, &path, None).await?;
        fields
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, value)| api["spec"][name] = value.clone());
        self.succeed(Method::PUT, &path, Some(&api)).await.map(drop)
    }

    /// Removes the annotation that shows a REST API's UUID. Most real APIs have none.
    pub async fn hide_uuid(&self, handle: &str) -> Result<()> {
        let path = format!("/rest-apis/{handle}");
        let mut api = self.succeed(Method::GET, &path, None).await?;
        api["metadata"]["annotations"] = json!({});
        self.succeed(Method::PUT, &path, Some(&api)).await.map(drop)
    }

    /// Deletes a REST API, and with it its subscriptions.
    pub async fn delete_api(&self, handle: &str) -> Result<()> {
        self.delete(&format!("/rest-apis/{handle}")).await
    }

    pub async fn create_plan(&self, fields: Value) -> Result<String> {
        id_of(&self.succeed(Method::POST, "/subscription-plans", Some(&fields)).await?)
    }

    pub async fn update_plan(&self, id: &str, fields: Value) -> Result<()> {
        self.succeed(Method::PUT, &format!("/subscription-plans/{id}"), Some(&fields))
            .await
            .map(drop)
    }

    pub async fn delete_plan(&self, id: &str) -> Result<()> {
        self.delete(&format!("/subscription-plans/{id}")).await
    }

    pub async fn plans(&self) -> Result<Vec<Value>> {
        self.list("/subscription-plans", "subscriptionPlans").await
    }

    pub async fn plan_named(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.plans().await?.into_iter().find(|plan| plan["planName"] == name))
    }

    pub async fn subscribe(&self, fields: Value) -> Result<String> {
        id_of(&self.succeed(Method::POST, "/subscriptions", Some(&fields)).await?)
    }

    pub async fn subscription(&self, id: &str) -> Result<Value> {
        self.succeed(Method::GET, &format!("/subscriptions/{id}"), None).await
    }

    pub async fn update_subscription(&self, id: &str, fields: Value) -> Result<()> {
        self.succeed(Method::PUT, &format!("/subscriptions/{id}"), Some(&fields)).await.map(drop)
    }

    pub async fn delete_subscription(&self, id: &str) -> Result<()> {
        self.delete(&format!("/subscriptions/{id}")).await
    }

    /// The subscriptions to an API, newest first.
    pub async fn subscriptions(&self, api: &str) -> Result<Vec<Value>> {
        self.list(&format!("/subscriptions?apiId={api}"), "subscriptions").await
    }

    /// Whether some subscription to the API has this token. The only sign is that a second one is refused.
    pub async fn knows_token(&self, api: &str, token: &str) -> Result<bool> {
        let probe = json!({"apiId": api, "applicationId": "probe", "subscriptionToken": token, "status": "REVOKED"});
        match self.call(Method::POST, "/subscriptions", Some(&probe)).await? {
            (StatusCode::CONFLICT, _) => Ok(true),
            (StatusCode::CREATED, row) => {
                self.delete_subscription(&id_of(&row)?).await.map(|()| false)
            }
            (status, reply) => bail!("probing for a token gave {status}: {reply}"),
        }
    }

    async fn list(&self, path: &str, key: &str) -> Result<Vec<Value>> {
        let mut reply = self.succeed(Method::GET, path, None).await?;
        Ok(serde_json::from_value(reply[key].take())?)
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.succeed(Method::DELETE, path, None).await.map(drop)
    }
}

fn id_of(row: &Value) -> Result<String> {
    row["id"].as_str().map(str::to_owned).with_context(|| format!("no id in {row}"))
}
