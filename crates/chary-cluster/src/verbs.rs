//! Reading and writing one object.

use std::time::Duration;

use chary_plan::{Failure, Ref};
use http::Method;
use secrecy::SecretString;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::{Cluster, Error, Missing, Reply, Request, apply_patch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    DryRun,
    Real,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

pub struct Token {
    pub value: SecretString,
    pub expires: jiff::Timestamp,
}

impl Request {
    fn writing(self, manager: &str, effect: Effect) -> Self {
        self.by(manager, effect).query("fieldValidation", "Strict")
    }

    /// An apply refuses unknown fields in any case. Validation would parse it again, only to find no key twice.
    fn applying(self, manager: &str, effect: Effect) -> Self {
        self.by(manager, effect).query("fieldValidation", "Ignore")
    }

    fn by(self, manager: &str, effect: Effect) -> Self {
        let request = self.query("fieldManager", manager);
        if effect == Effect::DryRun { request.query("dryRun", "All") } else { request }
    }
}

impl Cluster {
    /// Sends the request that `build` makes from the path of `at`.
    pub async fn send_to<T: DeserializeOwned>(
        &self,
        at: &Ref,
        build: impl FnOnce(String) -> Request,
    ) -> Result<Reply<T>, Error> {
        let path = self
            .resolve(&at.api_version, &at.kind)
            .await?
            .object_path(at.namespace.as_deref(), &at.name)?;
        self.send(build(path)).await.inspect_err(|error| {
            if error.missing == Some(Missing::Kind) {
                self.shared.discovery.forget(&at.api_version);
            }
        })
    }

    /// `None` only if the server says that this very object is absent.
    pub async fn get(&self, at: &Ref) -> Result<Option<Value>, Error> {
        self.get_as(at).await
    }

    pub async fn get_as<T: DeserializeOwned>(&self, at: &Ref) -> Result<Option<T>, Error> {
        match self.send_to(at, Request::get).await {
            Err(error) if matches!(error.missing, Some(Missing::Object | Missing::Namespace)) => {
                Ok(None)
            }
            reply => Ok(Some(reply?.body)),
        }
    }

    /// A forced server-side apply.
    pub async fn apply(
        &self,
        at: &Ref,
        body: &Value,
        manager: &str,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let apply = |path| {
            Request::new(Method::PATCH, path)
                .query("force", "true")
                .encoded_body("application/apply-patch+yaml", apply_patch::encode(body))
        };
        self.send_to(at, |path| apply(path).applying(manager, effect)).await
    }

    pub async fn json_patch(
        &self,
        at: &Ref,
        patch: &Value,
        manager: &str,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let request =
            |path| Request::new(Method::PATCH, path).body("application/json-patch+json", patch);
        self.send_to(at, |path| request(path).writing(manager, effect)).await
    }

    pub async fn merge_patch<T: DeserializeOwned>(
        &self,
        at: &Ref,
        patch: &Value,
        manager: &str,
    ) -> Result<Reply<T>, Error> {
        let request =
            |path| Request::new(Method::PATCH, path).body("application/merge-patch+json", patch);
        self.send_to(at, |path| request(path).writing(manager, Effect::Real)).await
    }

    /// A JSON patch of the status subresource.
    pub async fn patch_status<T: DeserializeOwned>(
        &self,
        at: &Ref,
        patch: &Value,
        manager: &str,
    ) -> Result<Reply<T>, Error> {
        let request = |path| {
            Request::new(Method::PATCH, format!("{path}/status"))
                .body("application/json-patch+json", patch)
        };
        self.send_to(at, |path| request(path).query("fieldManager", manager)).await
    }

    /// A POST, which fails with 409 if the name is taken.
    pub async fn create(&self, object: &Value, manager: &str) -> Result<Reply, Error> {
        self.post(object, manager, Effect::Real).await
    }

    pub(crate) async fn post(
        &self,
        object: &Value,
        manager: &str,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let at = chary_plan::kubernetes::identity(object);
        let resource = self.resolve(&at.api_version, &at.kind).await?;
        let request =
            Request::new(Method::POST, resource.collection_path(at.namespace.as_deref())?);
        self.send(request.body("application/json", object).writing(manager, effect)).await
    }

    /// A PUT, guarded by the object's resourceVersion.
    pub async fn replace(&self, object: &Value, manager: &str) -> Result<Reply, Error> {
        let request = |path| {
            Request::new(Method::PUT, path)
                .body("application/json", object)
                .writing(manager, Effect::Real)
        };
        self.send_to(&chary_plan::kubernetes::identity(object), request).await
    }

    /// A new token of a ServiceAccount. The server may give it a shorter life.
    pub async fn request_token(&self, account: &Ref, lifetime: Duration) -> Result<Token, Failure> {
        let body = json!({"spec": {"expirationSeconds": lifetime.as_secs()}});
        let request = |path| {
            Request::new(Method::POST, format!("{path}/token")).body("application/json", &body)
        };
        let status = &self.send_to::<Value>(account, request).await?.body["status"];
        let expires = status["expirationTimestamp"].as_str().and_then(|time| time.parse().ok());
        let token = status["token"]
            .as_str()
            .zip(expires)
            .map(|(value, expires)| Token { value: value.into(), expires });
        token.ok_or_else(|| Failure::invalid("the API server sent no token"))
    }

    /// Deletes the object with this uid. If it is gone, or another has its name, there is nothing to do.
    pub async fn delete(&self, at: &Ref, uid: &str, propagation: Propagation) -> Result<(), Error> {
        match self.delete_if(at, json!({"uid": uid}), propagation, Effect::Real).await {
            Err(error) if error.is_stale() => Ok(()),
            result => result,
        }
    }

    /// Fails as stale if the object is not as `preconditions` say. One that is gone is no error.
    pub(crate) async fn delete_if(
        &self,
        at: &Ref,
        preconditions: Value,
        propagation: Propagation,
        effect: Effect,
    ) -> Result<(), Error> {
        let mut options = json!({"preconditions": preconditions, "propagationPolicy": propagation});
        let mut query = None;
        if effect == Effect::DryRun {
            // The server looks at the body alone, and proxies and audit logs at the query.
            (options["dryRun"], query) = (json!(["All"]), Some(("dryRun", "All")));
        }
        let request = |path| {
            let request = Request::new(Method::DELETE, path).body("application/json", &options);
            query.into_iter().fold(request, |request, (name, value)| request.query(name, value))
        };
        match self.send_to::<IgnoredAny>(at, request).await {
            Err(error) if error.missing == Some(Missing::Object) => Ok(()),
            reply => reply.map(drop),
        }
    }
}
