//! Reading and writing one object.
//!
//! Admission can quote the old and the new object in a refusal or a warning. So each write takes the object that
//! it is about, and its answer comes back without that object's secrets. No write can leave the object out:
//!
//! ```compile_fail
//! let request = chary_client::Request::get("/").body("application/json", &serde_json::Value::Null, &[]);
//! ```

use std::time::Duration;

use chary_plan::{Deleted, Doc, Failure, Ref, kubernetes};
use http::Method;
use secrecy::SecretString;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Cluster, Error, Missing, Reply, Request, apply_patch};

const JSON: &str = "application/json";
const JSON_PATCH: &str = "application/json-patch+json";
const SELF_REVIEWS: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// Whether a write is a server-side dry run or takes effect.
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

/// A patch, with the object that it is for.
pub struct Patch<'a> {
    at: &'a Ref,
    body: &'a Value,
    quotable: Vec<&'a Doc>,
}

impl<'a> Patch<'a> {
    /// `live` is the object at `at`.
    pub fn of(at: &'a Ref, live: &'a Doc, body: &'a Value) -> Self {
        Self { at, body, quotable: vec![live] }
    }

    /// Adds `next`, the object after the patch, so that secrets which the patch brings are also removed from the
    /// server's messages.
    #[must_use]
    pub fn making(mut self, next: &'a Doc) -> Self {
        self.quotable.push(next);
        self
    }

    fn request(&self, path: String, content_type: &'static str) -> Request {
        Request::new(Method::PATCH, path).body(content_type, self.body, &self.quotable)
    }
}

impl Request {
    fn writing(self, manager: &str, effect: Effect) -> Self {
        self.by(manager, effect).query("fieldValidation", "Strict")
    }

    /// Sets the parameters of a server-side apply. Field validation is off: an apply refuses unknown fields in any
    /// case, and validation would parse the body again only to look for repeated keys.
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
        self.send(build(path).about(at)).await.inspect_err(|error| {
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

    /// A forced server-side apply. `live` is the object as it is, if that is known.
    pub async fn apply(
        &self,
        at: &Ref,
        body: &Doc,
        live: Option<&Doc>,
        manager: &str,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let quotable: Vec<_> = [body].into_iter().chain(live).collect();
        let apply = |path| {
            let content = apply_patch::encode(body.expose());
            let request = Request::new(Method::PATCH, path).query("force", "true");
            request.encoded_body("application/apply-patch+yaml", content, &quotable)
        };
        self.send_to(at, |path| apply(path).applying(manager, effect)).await
    }

    pub async fn json_patch(
        &self,
        patch: Patch<'_>,
        manager: &str,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let request = |path| patch.request(path, JSON_PATCH).writing(manager, effect);
        self.send_to(patch.at, request).await
    }

    pub async fn merge_patch<T: DeserializeOwned>(
        &self,
        patch: Patch<'_>,
        manager: &str,
    ) -> Result<Reply<T>, Error> {
        let request = |path| patch.request(path, "application/merge-patch+json");
        self.send_to(patch.at, |path| request(path).writing(manager, Effect::Real)).await
    }

    /// A JSON patch of the status subresource.
    pub async fn patch_status<T: DeserializeOwned>(
        &self,
        patch: Patch<'_>,
        manager: &str,
    ) -> Result<Reply<T>, Error> {
        let request = |path| patch.request(format!("{path}/status"), JSON_PATCH);
        self.send_to(patch.at, |path| request(path).query("fieldManager", manager)).await
    }

    /// A POST, which fails with 409 if the name is taken.
    pub async fn create(&self, object: &Value, manager: &str) -> Result<Reply, Error> {
        self.post(&kubernetes::whole(object.clone()), None, manager, Effect::Real).await
    }

    /// Creates an object. `namesake` is the object that has the name now, if any, whose secrets a refusal could quote.
    pub async fn post(
        &self,
        object: &Doc,
        namesake: Option<&Doc>,
        manager: &str,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let at = kubernetes::identity(object.expose());
        let path = self
            .resolve(&at.api_version, &at.kind)
            .await?
            .collection_path(at.namespace.as_deref())?;
        let quotable: Vec<_> = [object].into_iter().chain(namesake).collect();
        let request = Request::new(Method::POST, path).body(JSON, object.expose(), &quotable);
        self.send(request.writing(manager, effect).about(&at)).await
    }

    /// A PUT over `live`, guarded by the object's resourceVersion.
    pub async fn replace(
        &self,
        object: &Value,
        live: &Value,
        manager: &str,
    ) -> Result<Reply, Error> {
        let [new, old] = [object, live].map(|it| kubernetes::whole(it.clone()));
        let request = |path| {
            Request::new(Method::PUT, path)
                .body(JSON, object, &[&new, &old])
                .writing(manager, Effect::Real)
        };
        self.send_to(&kubernetes::identity(object), request).await
    }

    /// A new token of a ServiceAccount. The server may give it a shorter life.
    pub async fn request_token(&self, account: &Ref, lifetime: Duration) -> Result<Token, Failure> {
        let body = json!({"spec": {"expirationSeconds": lifetime.as_secs()}});
        let request =
            |path| Request::new(Method::POST, format!("{path}/token")).body(JSON, &body, &[]);
        let status = &self.send_to::<Value>(account, request).await?.body["status"];
        let expires = status["expirationTimestamp"].as_str().and_then(|time| time.parse().ok());
        let token = status["token"]
            .as_str()
            .zip(expires)
            .map(|(value, expires)| Token { value: value.into(), expires });
        token.ok_or_else(|| Failure::invalid("the API server sent no token"))
    }

    /// The name by which the API server knows this identity.
    pub async fn user_name(&self) -> Result<Option<String>, Error> {
        let request = Request::new(Method::POST, SELF_REVIEWS).body(JSON, &json!({}), &[]);
        let review = self.send::<Value>(request).await?.body;
        Ok(review["status"]["userInfo"]["username"].as_str().map(Into::into))
    }

    /// Whether RBAC lets this identity use `verb` on `at`, whose kind has that `plural`.
    pub async fn is_allowed(&self, verb: &str, plural: &str, at: &Ref) -> Result<bool, Error> {
        let asked = json!({
            "verb": verb, "group": at.group(), "resource": plural, "namespace": at.namespace, "name": at.name,
        });
        let review = json!({"spec": {"resourceAttributes": asked}});
        let request = Request::new(Method::POST, ACCESS_REVIEWS).body(JSON, &review, &[]);
        Ok(self.send::<Value>(request).await?.body["status"]["allowed"] != false)
    }

    /// Deletes `object`, guarded by its uid. It is no error if the object is gone, or was replaced by another of its
    /// name.
    pub async fn delete(&self, object: &Value) -> Result<(), Error> {
        let (uid, object) =
            (json!({"uid": object["metadata"]["uid"]}), kubernetes::whole(object.clone()));
        match self.delete_if(&object, uid, Propagation::Background, Effect::Real).await {
            Err(error) if error.is_stale() => Ok(()),
            result => result.map(drop),
        }
    }

    /// Deletes an object, and fails as stale unless `preconditions` hold. It is no error if the object is gone.
    pub async fn delete_if(
        &self,
        object: &Doc,
        preconditions: Value,
        propagation: Propagation,
        effect: Effect,
    ) -> Result<Deleted, Error> {
        match self.try_delete(object, preconditions, propagation, effect).await {
            Err(error) if error.missing == Some(Missing::Object) => Ok(Deleted::Gone),
            result => result,
        }
    }

    /// As [`delete_if`](Self::delete_if), but it fails if the object is gone.
    pub async fn try_delete(
        &self,
        object: &Doc,
        preconditions: Value,
        propagation: Propagation,
        effect: Effect,
    ) -> Result<Deleted, Error> {
        /// The server answers with a Status or with the object. One that stays for now has the time of its deletion.
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Answer {
            metadata: Option<Box<Self>>,
            deletion_timestamp: Option<IgnoredAny>,
        }

        let mut options = json!({"preconditions": preconditions, "propagationPolicy": propagation});
        let mut query = None;
        if effect == Effect::DryRun {
            // A dry run is stated twice: the API server reads it from the body alone, and proxies and audit logs from
            // the query.
            (options["dryRun"], query) = (json!(["All"]), Some(("dryRun", "All")));
        }
        let request = |path| {
            let request = Request::new(Method::DELETE, path).body(JSON, &options, &[object]);
            query.into_iter().fold(request, |request, (name, value)| request.query(name, value))
        };
        let answer: Answer =
            self.send_to(&kubernetes::identity(object.expose()), request).await?.body;
        Ok(if answer.metadata.is_some_and(|it| it.deletion_timestamp.is_none()) {
            Deleted::Gone
        } else {
            Deleted::Accepted
        })
    }
}
