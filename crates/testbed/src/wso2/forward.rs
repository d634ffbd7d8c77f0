//! Passes requests on to a real gateway, so that the log and the faults work there too.

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::State,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::HOST, request::Parts};
use reqwest::Client;

pub(super) fn router(url: &str) -> Result<Router> {
    let client = Client::builder().no_proxy().build()?;
    Ok(Router::new().fallback(forward).with_state((client, url.to_owned())))
}

async fn forward(
    State((client, url)): State<(Client, String)>,
    mut head: Parts,
    body: Bytes,
) -> Response {
    head.headers.remove(HOST);
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
    let request =
        client.request(head.method, format!("{url}{target}")).headers(head.headers).body(body);
    match request.send().await {
        Ok(reply) => http::Response::from(reply).into_response(),
        Err(error) => (StatusCode::BAD_GATEWAY, error.to_string()).into_response(),
    }
}
