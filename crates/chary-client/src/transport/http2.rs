//! One HTTP/2 connection. It is built on h2 itself, as hyper does not say when the server's limit of
//! streams is known, and a request past that limit would wait behind watches that never end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use h2::client::SendRequest;
use h2::{Ping, PingPong, Reason};
use http::{Request, Response};
use tokio::time::{sleep, timeout};

use super::dial::Stream;
use super::fault::{Chunks, Fault, root_cause};

const PING_EVERY: Duration = Duration::from_secs(10);
const PING_DEADLINE: Duration = Duration::from_secs(10);
/// The most streams on one connection. A server may allow more, but they share one TCP window, and fail together.
const MAX_STREAMS: usize = 250;
/// The connection's flow-control window. It is so large that a stream with a slow reader holds up no other stream.
const CONNECTION_WINDOW: u32 = 1 << 30;

pub(super) struct Connection {
    sender: SendRequest<Bytes>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    streams: AtomicUsize,
    has_received: AtomicBool,
    is_silent: AtomicBool,
}

/// The right to one stream.
pub(super) struct Slot {
    sender: SendRequest<Bytes>,
    state: Arc<State>,
}

impl Connection {
    /// Starts HTTP/2 on `stream`. The connection takes only one request until the server has sent its limit of streams.
    /// At that point `settled` is dropped.
    pub async fn start(
        stream: Stream,
        window: u32,
        settled: impl Send + 'static,
    ) -> Result<Self, Fault> {
        let (sender, mut connection) = h2::client::Builder::new()
            .initial_max_send_streams(1)
            .initial_window_size(window)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .enable_push(false)
            .handshake(stream)
            .await
            .map_err(|error| Fault::Unprocessed(root_cause(&error)))?;
        let state = Arc::<State>::default();
        let pings = connection.ping_pong().map(|pings| ping(pings, state.clone(), settled));
        // This task drives the connection until the pool and every stream have dropped their handles, or until a ping
        // finds the connection dead. Dropping the connection then fails the streams that are left.
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                Some(()) = futures::future::OptionFuture::from(pings) => {}
            }
        });
        Ok(Self { sender, state })
    }

    /// Whether the connection takes new streams. It does not once the server has sent GOAWAY.
    pub fn is_open(&self) -> bool {
        let ready = self.sender.clone().poll_ready(&mut Context::from_waker(Waker::noop()));
        !matches!(ready, std::task::Poll::Ready(Err(_)))
    }

    pub fn is_idle(&self) -> bool {
        self.state.streams.load(Ordering::Relaxed) == 0
    }

    pub fn has_room(&self) -> bool {
        let limit = self.sender.current_max_send_streams().min(MAX_STREAMS);
        self.state.streams.load(Ordering::Relaxed) < limit
    }

    pub fn reserve(&mut self) -> Slot {
        self.state.streams.fetch_add(1, Ordering::Relaxed);
        Slot { sender: self.sender.clone(), state: self.state.clone() }
    }
}

/// Returns when the connection is dead.
async fn ping(mut pings: PingPong, state: Arc<State>, settled: impl Send) {
    let mut settled = Some(settled);
    loop {
        let mut pong = std::pin::pin!(pings.ping(Ping::opaque()));
        loop {
            state.has_received.store(false, Ordering::Relaxed);
            match timeout(PING_DEADLINE, &mut pong).await {
                Ok(Ok(_)) => break,
                Ok(Err(_)) => return,
                // On a slow link the pong may be queued behind a large response, so any data received counts as a sign
                // of life.
                Err(_) if state.has_received.load(Ordering::Relaxed) => {}
                Err(_) => return state.is_silent.store(true, Ordering::Relaxed),
            }
        }
        // A server's settings come before its first pong.
        drop(settled.take());
        sleep(PING_EVERY).await;
    }
}

impl Slot {
    pub async fn send(mut self, request: Request<Bytes>) -> Result<Response<Chunks>, Fault> {
        let (head, body) = request.into_parts();
        let sent = self.sender.send_request(Request::from_parts(head, ()), body.is_empty());
        let (response, mut upload) =
            sent.map_err(|error| Fault::Unprocessed(root_cause(&error)))?;
        if !body.is_empty() {
            // An error here means that the stream has ended already, and the response then tells why.
            let _ = upload.send_data(body, true);
        }
        let response = response.await.map_err(|error| match self.fault(&error) {
            Fault::Interrupted(cause) if is_unprocessed(&error) => Fault::Unprocessed(cause),
            fault => fault,
        })?;
        Ok(response.map(|body| {
            futures::stream::unfold((body, self), async |(mut body, slot)| {
                let chunk = body.data().await?.map_err(|error| slot.fault(&error));
                if let Ok(chunk) = &chunk {
                    slot.state.has_received.store(true, Ordering::Relaxed);
                    let _ = body.flow_control().release_capacity(chunk.len());
                }
                Some((chunk, (body, slot)))
            })
            .boxed()
        }))
    }

    fn fault(&self, error: &h2::Error) -> Fault {
        Fault::Interrupted(if self.state.is_silent.load(Ordering::Relaxed) {
            format!("it answered no ping for {} s", PING_DEADLINE.as_secs())
        } else {
            root_cause(error)
        })
    }
}

/// h2 fails a stream with the server's GOAWAY if it is past the last one that the server took.
fn is_unprocessed(error: &h2::Error) -> bool {
    error.is_remote()
        && match error.reason() {
            Some(Reason::REFUSED_STREAM) => error.is_reset(),
            Some(Reason::NO_ERROR) => error.is_go_away(),
            _ => false,
        }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.state.streams.fetch_sub(1, Ordering::Relaxed);
    }
}
