//! Registries that use tokens, redirect, or answer without end.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use testbed::faults::{Server, Transport};

use super::flux::{digest, tarball};
use super::*;

const BASIC: &str = "Basic dXNlcjpwYXNz";

async fn serve(answer: impl Fn(&str, &str) -> Response + Clone + Send + Sync + 'static) -> Server {
    let handler = async move |uri: Uri, headers: HeaderMap| {
        answer(uri.path(), headers.get("authorization").map_or("", |it| it.to_str().unwrap()))
    };
    Server::start(axum::Router::new().fallback(handler), Transport::Plain).await.unwrap()
}

fn challenge(realm: &str) -> Response {
    (
        StatusCode::UNAUTHORIZED,
        [("www-authenticate", format!(r#"Bearer realm="{realm}/token",service="test""#))],
    )
        .into_response()
}

fn endless() -> Response {
    let chunk = axum::body::Bytes::from(vec![b' '; 1 << 16]);
    Body::from_stream(futures::stream::repeat(Ok::<_, std::convert::Infallible>(chunk)))
        .into_response()
}

#[tokio::test]
async fn credentials_reach_the_registry_and_its_token_service_alone_and_no_answer_is_read_past_its_limit()
 {
    let t = scenario().await;
    let archive = tarball(&[("a.yaml", at(1, "a").to_string())]);
    let layer = json!({"mediaType": "application/vnd.cncf.flux.content.v1.tar+gzip", "digest": digest(&archive), "size": archive.len()});
    let manifest = json!({"schemaVersion": 2, "config": {"mediaType": "x", "digest": digest(b"{}"), "size": 2}, "layers": [layer]}).to_string();
    let (seen, own_url) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(String::new())));
    let (noted, url) = (seen.clone(), own_url.clone());
    let storage = serve(move |path, authorization| {
        noted.lock().unwrap().push(format!("{path} {authorization}"));
        match path {
            "/first" => Redirect::temporary("/second").into_response(),
            "/second" => archive.clone().into_response(),
            _ => challenge(&url.lock().unwrap()),
        }
    })
    .await;
    *own_url.lock().unwrap() = storage.url().into();
    let tokens = serve(|_, authorization| {
        json!({"token": if authorization == BASIC { "good" } else { "bad" }})
            .to_string()
            .into_response()
    })
    .await;
    let (elsewhere, realm) = (storage.url().to_owned(), tokens.url().to_owned());
    let registry =
        serve(move |path, authorization| match path.split('/').collect::<Vec<_>>()[2..] {
            ["moved", ..] => Redirect::temporary(&format!("{elsewhere}/login")).into_response(),
            _ if authorization != "Bearer good" => challenge(&realm),
            ["wordy", ..] | ["huge", "blobs", _] => endless(),
            [_, "blobs", _] => Redirect::temporary(&format!("{elsewhere}/first")).into_response(),
            _ => manifest.clone().into_response(),
        })
        .await;

    let host = registry.url().trim_start_matches("http://");
    let config = json!({"auths": {host: {"username": "user", "password": "pass"}}});
    t.apply(crate::plan::secret(
        "registry",
        "stringData",
        json!({".dockerconfigjson": config.to_string()}),
    ))
    .await;
    for name in ["shop", "moved", "wordy", "huge"] {
        t.apply(following(name, json!({"oci": {"url": format!("oci://{host}/{name}"), "insecure": true, "secretRef": {"name": "registry"}}}))).await;
    }
    t.wait(SHOP, "Ready=True").await;
    fails_with(&t, "Bundle/moved", "401").await;
    fails_with(&t, "Bundle/wordy", "past the limit of 1 MiB").await;
    fails_with(&t, "Bundle/huge", "past the limit of 32 MiB").await;
    let seen: std::collections::BTreeSet<_> = seen.lock().unwrap().iter().cloned().collect();
    assert_eq!(Vec::from_iter(seen), ["/first ", "/login ", "/second "]);
    t.finish().await;
}
