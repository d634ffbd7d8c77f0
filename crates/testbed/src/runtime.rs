//! A runtime that lasts as long as the process, where each `#[tokio::test]` ends with its own.

use std::sync::{LazyLock, mpsc};

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).enable_all().build().expect("the system can start two threads")
});

/// Runs `future` until it ends or is aborted, whatever becomes of the caller's runtime.
pub fn background<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    RUNTIME.spawn(future)
}

/// Unlike tokio's `block_on`, this may be called from inside another runtime.
pub(crate) fn block_on<T: Send + 'static>(
    future: impl Future<Output = anyhow::Result<T>> + Send + 'static,
) -> anyhow::Result<T> {
    let (sender, receiver) = mpsc::channel();
    background(async move { sender.send(future.await).ok() });
    receiver.recv()?
}
