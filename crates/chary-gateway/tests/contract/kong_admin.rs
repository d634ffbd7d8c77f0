//! What Chary relies on in Kong's Admin API.
//!
//! These run against the stand-in or, if `KONG_ADMIN_URL` is set, against that Kong, which needs a database.
//! `KONG_ADMIN_TOKEN` is sent if set. Each test makes vaults with prefixes of its own, and removes them.

use std::env;

use chary_gateway::{
    http::{Access, Credentials, Http, Limits, Method, unobserved},
    kong::{Admin, Entity},
};
use chary_plan::Reason;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use testbed::kong::Kong;
use uuid::Uuid;

use crate::http::assert_fails;

struct Subject {
    admin: Admin,
    http: Http,
    _stand_in: Option<Kong>,
}

impl Subject {
    async fn new() -> Self {
        let (url, stand_in) = match env::var("KONG_ADMIN_URL") {
            Ok(url) => (url, None),
            Err(_) => Kong::start().await.map(|kong| (kong.url().to_owned(), Some(kong))).unwrap(),
        };
        let credentials = env::var("KONG_ADMIN_TOKEN")
            .map_or(Credentials::None, |token| Credentials::Token(token.into()));
        let url = url.parse().expect("KONG_ADMIN_URL should be a URL");
        let http = Http::new(
            url,
            Access { credentials, ..Access::default() },
            Limits::default(),
            unobserved(),
        )
        .unwrap();
        let http = http.with_token_header(Admin::TOKEN_HEADER);
        Self { admin: Admin::new(http.clone(), None), http, _stand_in: stand_in }
    }

    /// A call that Chary never makes, but others do.
    async fn call(&self, method: Method, path: &[&str], body: Value) -> (u16, Value) {
        let request = self.http.request(method, path);
        let reply =
            if body.is_null() { request } else { request.json(&body) }.send().await.unwrap();
        (reply.status.as_u16(), reply.json().unwrap_or_default())
    }

    async fn list(&self, query: &[(&str, &str)]) -> (u16, Value) {
        let request = self.http.request(Method::GET, &["vaults"]);
        let reply = query
            .iter()
            .fold(request, |request, (name, value)| request.query(name, value))
            .send()
            .await
            .unwrap();
        (reply.status.as_u16(), reply.json().unwrap())
    }
}

fn vault() -> Entity {
    let id = Uuid::new_v4();
    serde_json::from_value(
        json!({"id": id.to_string(), "prefix": format!("chary-{}", id.simple()), "name": "env"}),
    )
    .unwrap()
}

fn config(config: Value) -> serde_json::Map<String, Value> {
    serde_json::from_value(config).unwrap()
}

#[tokio::test]
async fn says_what_it_is() {
    let kong = Subject::new().await;
    let node = kong.admin.node().await.unwrap();
    assert!(node.version.starts_with(char::is_numeric) && !node.is_db_less(), "{node:?}");
    assert!(kong.admin.schema("env").await.unwrap().is_some());
    assert!(kong.admin.schema("no-such-backend").await.unwrap().is_none());
}

#[tokio::test]
async fn put_by_id_creates_then_replaces_the_whole_vault() {
    let Subject { admin, _stand_in, .. } = Subject::new().await;
    let bare = vault();
    let full = Entity {
        description: Some("first".into()),
        config: config(json!({"prefix": "A_"})),
        tags: ["chary:owner=prod eu".into()].into(),
        ..bare.clone()
    };
    let created = admin.put(&full).await.unwrap();
    assert_eq!(
        (&created.id, &created.description, &created.tags),
        (&full.id, &full.description, &full.tags)
    );
    assert!(admin.get(&bare.id).await.unwrap() == Some(created));

    let replaced = admin.put(&Entity { created_at: Some(1000), ..bare.clone() }).await.unwrap();
    assert_eq!(
        (replaced.description, replaced.tags.len(), replaced.created_at),
        (None, 0, Some(1000))
    );
    assert_eq!(replaced.config.get("prefix"), Some(&Value::Null));

    admin.delete(&bare.id).await.unwrap();
    admin.delete(&bare.id).await.expect("deleting what is gone is no error");
    assert!(admin.get(&bare.id).await.unwrap().is_none());
}

#[tokio::test]
async fn put_by_id_spares_the_holder_of_a_prefix_and_put_by_prefix_does_not() {
    let kong = Subject::new().await;
    let holder =
        kong.admin.put(&Entity { description: Some("first".into()), ..vault() }).await.unwrap();
    let rival = Entity { prefix: holder.prefix.clone(), ..vault() };

    kong.admin.validate(&rival).await.expect("validation does not check uniqueness");
    assert_fails(kong.admin.put(&rival).await, Reason::Conflict, &holder.prefix);
    assert!(kong.admin.get(&holder.id).await.unwrap().as_ref() == Some(&holder));

    let (status, stored) = kong.call(Method::PUT, &["vaults", &holder.prefix], json!(rival)).await;
    assert_eq!(
        (status, &stored["id"], &stored["description"]),
        (200, &json!(holder.id), &Value::Null)
    );
    kong.admin.delete(&holder.id).await.unwrap();
}

#[tokio::test]
async fn validation_names_the_field_and_stores_nothing() {
    let Subject { admin, _stand_in, .. } = Subject::new().await;
    let prefixed = |prefix: &str| Entity { prefix: prefix.into(), ..vault() };
    for prefix in ["ab", "a1", "a-b", "a--b"] {
        let valid = prefixed(prefix);
        admin.validate(&valid).await.unwrap();
        assert!(admin.get(&valid.id).await.unwrap().is_none());
    }
    for prefix in ["a", "a-", "-a", "1a", "Ab", "a_b", "a.b", "ab\n"] {
        assert_fails(
            admin.validate(&prefixed(prefix)).await,
            Reason::Invalid,
            "prefix: invalid value",
        );
    }
    for (invalid, reason) in [
        (prefixed("env"), "prefix: must not be one of"),
        (Entity { backend: "none".into(), ..vault() }, "name: vault 'none' is not installed"),
        (
            Entity { description: Some(String::new()), ..vault() },
            "description: length must be at least 1",
        ),
        (Entity { config: config(json!({"typo": 1})), ..vault() }, "config.typo: unknown field"),
        (
            Entity { config: config(json!({"prefix": "1 x"})), ..vault() },
            "config.prefix: invalid value: 1 x",
        ),
        (Entity { tags: ["a/b".into()].into(), ..vault() }, "tags.1"),
    ] {
        assert_fails(admin.validate(&invalid).await, Reason::Invalid, reason);
        assert_fails(admin.put(&invalid).await, Reason::Invalid, reason);
    }
}

#[tokio::test]
async fn a_list_spans_pages() {
    let Subject { admin, _stand_in, .. } = Subject::new().await;
    let vaults: Vec<_> = (0..1001).map(|_| vault()).collect();
    stream::iter(&vaults)
        .for_each_concurrent(8, async |vault| drop(admin.put(vault).await.unwrap()))
        .await;
    let listed = admin.list().await.unwrap();
    stream::iter(&vaults)
        .for_each_concurrent(8, async |vault| admin.delete(&vault.id).await.unwrap())
        .await;
    assert!(vaults.iter().all(|vault| listed.contains_key(&vault.id)));
}

#[tokio::test]
async fn a_patch_clears_a_null_field_and_keeps_the_others() {
    let Subject { admin, _stand_in, .. } = Subject::new().await;
    let config = json!({"prefix": "A_"}).as_object().cloned().unwrap();
    let tags = ["kept".to_owned()].into();
    let vault = Entity { description: Some("old".into()), config, tags, ..vault() };
    let changes = json!({"description": null, "config": {"prefix": null}});
    assert!(admin.patch(&vault, &changes).await.unwrap().is_none());
    admin.put(&vault).await.unwrap();
    let stored = admin.patch(&vault, &changes).await.unwrap().unwrap();
    admin.delete(&vault.id).await.unwrap();
    assert_eq!((stored.description, &stored.config["prefix"]), (None, &Value::Null));
    assert_eq!(stored.tags, vault.tags);
}

#[tokio::test]
async fn post_and_patch_behave_as_other_clients_expect() {
    let kong = Subject::new().await;
    let Entity { id, prefix, .. } = vault();
    let body = json!({"id": id, "prefix": prefix, "name": "env", "config": {"prefix": "A_"}, "tags": ["b", "a", "b"]});
    let (status, created) = kong.call(Method::POST, &["vaults"], body.clone()).await;
    assert_eq!((status, &created["tags"]), (201, &json!(["b", "a"])));

    let code = async |method, path: &[&str], body| {
        let (status, reply) = kong.call(method, path, body).await;
        (status, reply["code"].as_u64())
    };
    assert_eq!(code(Method::POST, &["vaults"], body).await, (400, Some(3)));
    assert_eq!(
        code(Method::POST, &["vaults"], json!({"prefix": prefix, "name": "env"})).await,
        (409, Some(5))
    );
    assert_eq!(
        code(Method::PATCH, &["vaults", &vault().id], json!({"tags": []})).await,
        (404, Some(6))
    );
    assert_eq!(code(Method::GET, &["vaults", "a_b"], Value::Null).await, (400, Some(10)));
    assert_eq!(code(Method::DELETE, &["vaults", "env"], Value::Null).await, (400, Some(10)));
    assert_eq!(code(Method::DELETE, &["vaults"], Value::Null).await, (405, None));

    let (_, patched) =
        kong.call(Method::PATCH, &["vaults", &prefix], json!({"config": {}, "tags": ["c"]})).await;
    assert_eq!((&patched["config"]["prefix"], &patched["tags"]), (&json!("A_"), &json!(["c"])));
    kong.admin.delete(&id).await.unwrap();
}

#[tokio::test]
async fn lists_filter_by_tag_and_refuse_bad_options() {
    let kong = Subject::new().await;
    let (a, b) = (vault().prefix, vault().prefix);
    let one = kong.admin.put(&Entity { tags: [a.clone()].into(), ..vault() }).await.unwrap();
    let both =
        kong.admin.put(&Entity { tags: [a.clone(), b.clone()].into(), ..vault() }).await.unwrap();

    let (_, all_of) = kong.list(&[("tags", &format!("{a},{b}"))]).await;
    assert_eq!(
        (&all_of["data"][0]["id"], &all_of["data"][1], &all_of["next"]),
        (&json!(both.id), &Value::Null, &Value::Null)
    );
    let (_, any_of) = kong.list(&[("tags", &format!("{a}/{b}")), ("size", "1")]).await;
    assert!(any_of["offset"].is_string() && any_of["next"].is_string(), "{any_of}");

    for (name, value, code) in [
        ("offset", "!", 7),
        ("size", "1001", 9),
        ("tags", "a,b/c", 11),
        ("tags", "a,b,c,d,e,f", 11),
    ] {
        let (status, reply) = kong.list(&[(name, value)]).await;
        assert_eq!((status, &reply["code"]), (400, &json!(code)), "{name}={value}");
    }
    kong.admin.delete(&one.id).await.unwrap();
    kong.admin.delete(&both.id).await.unwrap();
}
