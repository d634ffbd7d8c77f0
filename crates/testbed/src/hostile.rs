//! An API server that a tenant's kubeconfig may lead to: a real one, but for its answers about a few ConfigMaps.

use std::io::Write;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::get;
use flate2::write::GzEncoder;
use futures::{StreamExt, stream};
use http::header::CONTENT_ENCODING;

use crate::faults::{Server, Transport};
use crate::{Access, Proxy};

/// The names of the ConfigMaps with a hostile answer.
pub const ANSWERS: [&str; 4] = ["dense", "endless", "bomb", "nested"];

pub struct HostileServer {
    pub server: Server,
    /// The way to it, with the token of the real server's access.
    pub access: Access,
    _proxy: Proxy,
}

impl HostileServer {
    pub async fn start(real: &Access) -> Result<Self> {
        let listing = |item: &str, count: usize| {
            let items = format!("{item},").repeat(count);
            Bytes::from(format!(
                r#"{{"metadata":{{"name":"x","uid":"x"}},"data":{{"list":[{items}0]}}}}"#
            ))
        };
        let (dense, nested) =
            (listing(r#"{"a":1}"#, 1 << 19), listing("[[[[[[[[0]]]]]]]]", 1 << 19));
        let endless = || {
            let text = stream::repeat(Bytes::from(vec![b'x'; 1 << 16]));
            Body::from_stream(
                stream::iter([Bytes::from(r#"{"data":{"text":""#)]).chain(text).map(anyhow::Ok),
            )
        };
        let mut bomb = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        bomb.write_all(&vec![b' '; 32 << 20])?;
        let bomb = ([(CONTENT_ENCODING, "gzip")], Bytes::from(bomb.finish()?));

        let proxy = Proxy::start(&real.server, Some(&real.ca), 0)?;
        let path = |name: &str| format!("/api/v1/namespaces/{{namespace}}/configmaps/{name}");
        let router = Router::new()
            .route(&path("dense"), get(async move || dense))
            .route(&path("nested"), get(async move || nested))
            .route(&path("endless"), get(async move || endless()))
            .route(&path("bomb"), get(async move || bomb))
            .fallback_service(proxy.router());
        let server = Server::start(router, Transport::Tls).await?;
        let mut access = real.at_server(server.url());
        access.ca = server.ca_pem().context("it has no CA")?.into();
        Ok(Self { server, access, _proxy: proxy })
    }
}
