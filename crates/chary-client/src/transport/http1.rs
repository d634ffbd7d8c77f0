//! One HTTP/1.1 connection, which carries one request at a time.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;

use super::dial::Stream;
use super::fault::{Chunks, Fault, root_cause};
use super::proxy::Proxy;

pub(super) struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn start(stream: Stream) -> Result<Self, Fault> {
        let unprocessed = |error: hyper::Error| Fault::Unprocessed(root_cause(&error));
        let (mut sender, connection) =
            handshake(TokioIo::new(stream)).await.map_err(unprocessed)?;
        tokio::spawn(connection);
        sender.ready().await.map_err(unprocessed)?;
        Ok(Self(sender))
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_closed()
    }

    /// Waits for the response to end, and returns the connection for reuse. `None` if the connection was closed.
    pub async fn reusable(mut self) -> Option<Self> {
        self.0.ready().await.ok().map(|()| self)
    }

    pub async fn send(
        &mut self,
        mut request: Request<Bytes>,
        forwarding_proxy: Option<&Proxy>,
    ) -> Result<Response<Chunks>, Fault> {
        let uri = request.uri().clone();
        let host = uri.authority().and_then(|it| HeaderValue::from_str(it.as_str()).ok());
        request.headers_mut().extend(host.map(|host| (HOST, host)));
        match forwarding_proxy {
            Some(proxy) => {
                request
                    .headers_mut()
                    .extend(proxy.authorization().map(|it| (PROXY_AUTHORIZATION, it)));
            }
            None => {
                *request.uri_mut() = uri.path_and_query().cloned().map(Uri::from).unwrap_or(uri)
            }
        }
        let response =
            self.0.try_send_request(request.map(Full::new)).await.map_err(|mut error| {
                let cause = root_cause(error.error());
                match error.take_message() {
                    Some(_) => Fault::Unprocessed(cause),
                    None if error.error().is_parse() => Fault::Failed(cause),
                    None => Fault::Interrupted(cause),
                }
            })?;
        let interrupted = |error: hyper::Error| Fault::Interrupted(root_cause(&error));
        Ok(response.map(|body| body.into_data_stream().map_err(interrupted).boxed()))
    }
}
