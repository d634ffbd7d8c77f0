use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{FromRequest, Path, RawQuery, Request, State},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
use http::{StatusCode, header::CONTENT_TYPE};
use serde_json::{Map, Value, json};

use super::{DEFAULT_WORKSPACE, Database, Edition, Node, error::Error, list, schema, store::Key};

type Answer<T = Json<Value>> = Result<T, Error>;

#[derive(Clone)]
struct Workspace {
    node: Arc<Node>,
    name: String,
}

pub fn router(node: Arc<Node>) -> Router {
    let routes_of = |name: &str| {
        Router::new()
            .route("/vaults", get(list).post(create))
            .route("/vaults/{key}", get(read).put(replace).patch(patch).delete(delete))
            .route("/schemas/vaults/validate", post(validate))
            .route("/schemas/vaults/{backend}", get(describe_backend))
            .with_state(Workspace { node: node.clone(), name: name.to_owned() })
    };
    let mut router = Router::new()
        .route("/", get(about))
        .route("/status", get(status))
        .with_state(node.clone())
        .merge(routes_of(DEFAULT_WORKSPACE));
    if let Edition::Enterprise { workspaces } = &node.options.edition {
        for name in workspaces {
            let root = Router::new().route("/kong", get(about)).with_state(node.clone());
            router = router.nest(&format!("/{name}"), root.merge(routes_of(name)));
        }
    }
    router
        .fallback(async || Error::not_found())
        .method_not_allowed_fallback(async || {
            Error::bare(StatusCode::METHOD_NOT_ALLOWED, "Method not allowed")
        })
        .layer(middleware::from_fn_with_state(node, authenticate))
}

async fn authenticate(
    State(node): State<Arc<Node>>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let sent = request.headers().get("kong-admin-token");
    if node.admin_token.lock().as_ref().is_some_and(|token| sent.is_none_or(|sent| sent != token)) {
        return Err(Error::bare(
            StatusCode::UNAUTHORIZED,
            "Invalid credentials. Token or User credentials required",
        ));
    }
    Ok(next.run(request).await)
}

async fn about(State(node): State<Arc<Node>>) -> Json<Value> {
    let (version, edition) = match node.options.edition {
        Edition::Community => ("3.10.0", "community"),
        Edition::Enterprise { .. } => ("3.10.0.0", "enterprise"),
    };
    let database = match node.options.database {
        Database::Postgres => "postgres",
        Database::Off => "off",
    };
    Json(
        json!({"version": version, "edition": edition, "configuration": {"database": database, "role": "traditional"}}),
    )
}

async fn status(State(node): State<Arc<Node>>) -> Json<Value> {
    Json(match node.options.database {
        Database::Postgres => json!({"database": {"reachable": true}}),
        Database::Off => json!({"configuration_hash": "0".repeat(32)}),
    })
}

async fn list(State(at): State<Workspace>, RawQuery(query): RawQuery) -> Answer {
    let path = if at.name == DEFAULT_WORKSPACE {
        "/vaults".to_owned()
    } else {
        format!("/{}/vaults", at.name)
    };
    let store = at.node.store.lock();
    list::page(store.list(&at.name), &path, &query.unwrap_or_default(), at.node.options.database)
        .map(Json)
}

async fn create(
    State(at): State<Workspace>,
    Object(vault): Object,
) -> Answer<(StatusCode, Json<Value>)> {
    let vault = at.validate(vault)?;
    at.require_database("create")?;
    Ok((StatusCode::CREATED, Json(at.node.store.lock().insert(&at.name, vault)?)))
}

async fn read(State(at): State<Workspace>, Path(key): Path<String>) -> Answer {
    at.get(&at.key(key)?).map(Json).ok_or_else(Error::not_found)
}

async fn replace(
    State(at): State<Workspace>,
    Path(key): Path<String>,
    Object(vault): Object,
) -> Answer {
    let key = at.key(key)?;
    let vault = at.validate(key.imposed_on(vault))?;
    at.require_database("create or update")?;
    at.node.store.lock().upsert(&at.name, &key, vault).map(Json)
}

async fn patch(
    State(at): State<Workspace>,
    Path(key): Path<String>,
    Object(changes): Object,
) -> Answer {
    let mut vault = at.get(&at.key(key)?).ok_or_else(Error::nothing_to_patch)?;
    let id = Key::Id(vault["id"].as_str().unwrap_or_default().to_owned());
    for (field, value) in changes.as_object().into_iter().flatten() {
        match (&mut vault[field], value) {
            (Value::Object(config), Value::Object(changes)) => config.extend(changes.clone()),
            (old, new) => *old = new.clone(),
        }
    }
    let vault = at.validate(vault)?;
    at.require_database("update")?;
    at.node.store.lock().upsert(&at.name, &id, vault).map(Json)
}

async fn delete(State(at): State<Workspace>, Path(key): Path<String>) -> Answer<StatusCode> {
    let key = at.key(key)?;
    if at.get(&key).is_some() {
        at.require_database("remove")?;
        at.node.store.lock().delete(&at.name, &key);
    }
    Ok(StatusCode::NO_CONTENT)
}

async fn validate(State(at): State<Workspace>, Object(vault): Object) -> Answer {
    at.validate(vault).map(|_| Json(json!({"message": "schema validation successful"})))
}

async fn describe_backend(State(at): State<Workspace>, Path(name): Path<String>) -> Answer {
    let backend = at.node.options.edition.backend(&name);
    let missing = || Error::bare(StatusCode::NOT_FOUND, &format!("No vault named '{name}'"));
    backend.map(|backend| Json(backend.describe())).ok_or_else(missing)
}

impl Workspace {
    fn key(&self, text: String) -> Answer<Key> {
        if schema::is_uuid(&text) {
            return Ok(Key::Id(text));
        }
        schema::check_prefix(&text, &self.node.options.edition)
            .map_err(|reason| Error::invalid_prefix(&reason))?;
        Ok(Key::Prefix(text))
    }

    fn get(&self, key: &Key) -> Option<Value> {
        self.node.store.lock().get(&self.name, key).cloned()
    }

    fn validate(&self, vault: Value) -> Answer<Value> {
        schema::validate(vault, &self.node.options.edition)
    }

    fn require_database(&self, verb: &str) -> Answer<()> {
        match self.node.options.database {
            Database::Postgres => Ok(()),
            Database::Off => Err(Error::needs_database(verb)),
        }
    }
}

/// A body that is a JSON object.
struct Object(Value);

impl<S: Send + Sync> FromRequest<S> for Object {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        if !request
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
        {
            return Err(Error::bare(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Unsupported Content-Type",
            ));
        }
        let body = Bytes::from_request(request, state).await.unwrap_or_default();
        let object = serde_json::from_slice::<Map<_, _>>(&body);
        object
            .map(|object| Self(object.into()))
            .map_err(|_| Error::bare(StatusCode::BAD_REQUEST, "Cannot parse JSON body"))
    }
}
