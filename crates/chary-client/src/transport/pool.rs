//! Connections to one server: as many as its limit of streams makes necessary.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use http::{Request, Response};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::dial::{Dialer, Protocol};
use super::fault::{Chunks, Fault};
use super::tls::ClientCertificate;
use super::{http1, http2};

const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// A request that is cancelled after waiting this long may have gone into a dead connection.
const SUSPICIOUS_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    state: Arc<Mutex<State>>,
    /// Lets one caller dial at a time, since one new connection may serve all who wait. The value is the last failed
    /// dial.
    gate: Arc<tokio::sync::Mutex<Option<(Instant, Fault)>>>,
}

#[derive(Default)]
struct State {
    /// The open HTTP/2 connections, each with the time of its last use.
    http2: Vec<(http2::Connection, Instant)>,
    idle_http1: Vec<(http1::Connection, Instant)>,
    last_protocol: Option<Protocol>,
    /// The client certificate that the pooled connections presented.
    certificate: Option<ClientCertificate>,
}

/// The means to send one request: an HTTP/1.1 connection, or a stream of an HTTP/2 connection.
enum Channel {
    Http1(http1::Connection),
    Http2(http2::Slot),
}

impl Pool {
    pub fn new() -> Self {
        let state = Arc::default();
        tokio::spawn(close_idle(Arc::downgrade(&state)));
        Self { state, gate: Arc::default() }
    }

    pub async fn send(
        &self,
        dialer: &Dialer,
        certificate: Option<&ClientCertificate>,
        request: Request<Bytes>,
    ) -> Result<Response<Chunks>, Fault> {
        let channel = self.channel(dialer, certificate).await?;
        let mut unanswered = Unanswered { state: &self.state, since: Some(Instant::now()) };
        let response = match channel {
            Channel::Http2(slot) => slot.send(request).await,
            Channel::Http1(mut connection) => {
                let response = connection.send(request, dialer.forwarding_proxy()).await;
                tokio::spawn(take_back(connection, Arc::downgrade(&self.state)));
                response
            }
        };
        if response.is_ok() {
            unanswered.since = None;
        }
        response
    }

    async fn channel(
        &self,
        dialer: &Dialer,
        certificate: Option<&ClientCertificate>,
    ) -> Result<Channel, Fault> {
        let began = Instant::now();
        if let Some(channel) = self.state.lock().take(certificate) {
            return Ok(channel);
        }
        let mut gate = self.gate.clone().lock_owned().await;
        if let Some(channel) = self.state.lock().take(certificate) {
            return Ok(channel);
        }
        if let Some((_, fault)) = gate.as_ref().filter(|(when, _)| *when > began) {
            return Err(fault.clone());
        }
        *gate = None;
        let expects_http1 =
            !dialer.is_tls() || self.state.lock().last_protocol == Some(Protocol::Http1);
        let mut gate = (!expects_http1).then_some(gate);

        let (stream, protocol) = dialer.dial(certificate).boxed().await.inspect_err(|fault| {
            if let Some(gate) = &mut gate {
                **gate = Some((Instant::now(), fault.clone()));
            }
        })?;
        self.state.lock().last_protocol = Some(protocol);
        if protocol == Protocol::Http1 {
            return Ok(Channel::Http1(http1::Connection::start(stream).await?));
        }
        // The next caller may dial only when this connection knows its limit of streams and is in the pool.
        let gate = Arc::new(gate);
        let mut connection = http2::Connection::start(stream, dialer.window, gate.clone()).await?;
        let slot = connection.reserve();
        self.state.lock().http2.push((connection, Instant::now()));
        Ok(Channel::Http2(slot))
    }
}

impl State {
    fn take(&mut self, certificate: Option<&ClientCertificate>) -> Option<Channel> {
        if self.certificate.as_ref() != certificate {
            self.certificate = certificate.cloned();
            self.retire();
        }
        self.http2.retain(|(connection, _)| connection.is_open());
        if let Some((connection, used)) = self.http2.iter_mut().find(|(it, _)| it.has_room()) {
            *used = Instant::now();
            return Some(Channel::Http2(connection.reserve()));
        }
        let mut idle = std::iter::from_fn(|| self.idle_http1.pop());
        idle.find(|(it, _)| it.is_open()).map(|(connection, _)| Channel::Http1(connection))
    }

    /// Empties the pool. Requests on the old connections run to their end, but no new request starts there.
    fn retire(&mut self) {
        self.http2.clear();
        self.idle_http1.clear();
    }
}

/// A guard for a request that has no response yet. If the request is cancelled after a long wait, the guard retires the
/// pool's connections, so that the next try dials anew.
struct Unanswered<'a> {
    state: &'a Mutex<State>,
    since: Option<Instant>,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if self.since.is_some_and(|since| since.elapsed() > SUSPICIOUS_WAIT) {
            self.state.lock().retire();
        }
    }
}

async fn take_back(connection: http1::Connection, state: Weak<Mutex<State>>) {
    if let Some((connection, state)) = connection.reusable().await.zip(state.upgrade()) {
        state.lock().idle_http1.push((connection, Instant::now()));
    }
}

async fn close_idle(state: Weak<Mutex<State>>) {
    loop {
        tokio::time::sleep(IDLE_LIMIT / 2).await;
        let Some(state) = state.upgrade() else { return };
        let mut state = state.lock();
        state.http2.retain(|(it, used)| !it.is_idle() || used.elapsed() < IDLE_LIMIT);
        state.idle_http1.retain(|(_, used)| used.elapsed() < IDLE_LIMIT);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures::StreamExt;
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;
    use crate::transport::tls::{Pem, Trust};

    /// A server that answers every request, and the count of its connections.
    async fn server() -> (Dialer, Arc<AtomicUsize>) {
        let (listener, count) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
        let server = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let counter = count.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                counter.fetch_add(1, Ordering::SeqCst);
                tokio::spawn(async {
                    let mut lines = BufReader::new(stream).lines();
                    while let Ok(Some(line)) = lines.next_line().await {
                        if line.is_empty() {
                            let _ = lines
                                .get_mut()
                                .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
                                .await;
                        }
                    }
                });
            }
        });
        (
            Dialer {
                server,
                tls_server_name: None,
                trust: Trust::Any,
                proxy: None,
                window: 1 << 16,
            },
            count,
        )
    }

    /// Returns once the connection is back in the pool.
    async fn ask(pool: &Pool, dialer: &Dialer, certificate: Option<&ClientCertificate>) {
        let request = Request::get(dialer.server.as_str()).body(Bytes::new()).unwrap();
        pool.send(dialer, certificate, request).await.unwrap().into_body().count().await;
        while pool.state.lock().idle_http1.is_empty() {
            tokio::task::yield_now().await;
        }
    }

    #[tokio::test]
    async fn a_connection_is_used_again_until_the_certificate_changes_or_a_request_hangs() {
        let (pool, (dialer, connections)) = (Pool::new(), server().await);
        ask(&pool, &dialer, None).await;
        ask(&pool, &dialer, None).await;
        assert_eq!(connections.load(Ordering::SeqCst), 1);

        let renewed =
            ClientCertificate { chain: Pem::Inline(Vec::new()), key: Pem::Inline(Vec::new()) };
        ask(&pool, &dialer, Some(&renewed)).await;
        drop(Unanswered { state: &pool.state, since: Some(Instant::now()) });
        ask(&pool, &dialer, Some(&renewed)).await;
        assert_eq!(connections.load(Ordering::SeqCst), 2);

        drop(Unanswered { state: &pool.state, since: Some(Instant::now() - 2 * SUSPICIOUS_WAIT) });
        ask(&pool, &dialer, Some(&renewed)).await;
        assert_eq!(connections.load(Ordering::SeqCst), 3);
    }
}
