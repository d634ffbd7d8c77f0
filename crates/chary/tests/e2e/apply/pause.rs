//! Holding a run at one of its writes, so that a test can act at exactly that point.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use testbed::{Process, Proxy};
use tokio::sync::{Notify, RwLock};
use tokio::task::JoinHandle;

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Point {
    /// The server has not seen the write yet.
    Request,
    /// It has made it.
    Reply,
}

pub struct Pause {
    /// The cluster, through the pause.
    pub cluster: Cluster,
    reached: Arc<Notify>,
    resumed: Arc<Notify>,
    /// Each request that is being forwarded holds it for reading.
    under_way: Arc<RwLock<()>>,
    server: JoinHandle<()>,
    _proxy: Proxy,
}

impl Pause {
    /// At the write whose path contains `part`, after `skipped` such writes.
    pub async fn at(t: &Cluster, point: Point, part: &'static str, skipped: usize) -> Self {
        let access = t.access();
        let proxy = Proxy::start(&access.server, Some(&access.ca), 0).unwrap();
        let (reached, resumed) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let under_way = Arc::new(RwLock::new(()));
        let shared =
            (reached.clone(), resumed.clone(), under_way.clone(), Arc::new(AtomicUsize::new(0)));
        let router = proxy.router().layer(from_fn(move |request: Request, next: Next| {
            let (reached, resumed, under_way, writes) = shared.clone();
            async move {
                let uri = request.uri().to_string();
                let is_it = !request.method().is_safe()
                    && !uri.contains("dryRun=")
                    && uri.contains(part)
                    && writes.fetch_add(1, Ordering::SeqCst) == skipped;
                let hold = async |here| {
                    if is_it && here == point {
                        reached.notify_one();
                        resumed.notified().await;
                    }
                };
                hold(Point::Request).await;
                // In a task of its own, which goes on if the client has gone.
                let forwarding = under_way.read_owned().await;
                let forward = async move { (next.run(request).await, forwarding).0 };
                let reply = tokio::spawn(forward).await.unwrap();
                hold(Point::Reply).await;
                reply
            }
        }));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        let cluster = t.with_access(&access.at_server(&url));
        Self { cluster, reached, resumed, under_way, server, _proxy: proxy }
    }

    /// Runs `chary`, and does `meanwhile` while it is held.
    pub async fn run(&self, arguments: &str, meanwhile: impl Future) -> Output {
        let mut run = self.cluster.chary(arguments).into_future();
        tokio::select! {
            () = self.reached.notified() => {}
            output = &mut run => panic!("it ended without that write: {output:?}"),
        }
        meanwhile.await;
        self.resume();
        run.await
    }

    /// Starts `chary`, and returns once it is held, or has ended without coming to that write.
    pub async fn spawn(&self, arguments: &str) -> Process {
        let log = self.cluster.dir().join(format!("{:016x}.log", fastrand::u64(..)));
        let process =
            Process::spawn(&mut self.cluster.chary(arguments).into_command(), log).unwrap();
        tokio::select! {
            () = self.reached.notified() => {}
            _ = eventually("the end of the run", async || process.status()) => {}
        }
        process
    }

    /// Returns once no write of a run that was killed can still reach the server.
    pub async fn drained(&self) {
        drop(self.under_way.write().await);
    }

    /// Returns once the write is held.
    pub async fn reached(&self) {
        self.reached.notified().await;
    }

    pub fn resume(&self) {
        self.resumed.notify_one();
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.server.abort();
    }
}
