//! Waiting on a condition.

use std::time::{Duration, Instant};

use anyhow::Result;

/// How long anything may take on a heavily loaded machine before it counts as never.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Repeats `attempt` until it succeeds. After `limit`, returns its last error.
pub async fn poll<T>(limit: Duration, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(20);
    loop {
        // Decided first, so that one attempt always begins after the deadline.
        let last = Instant::now() >= deadline;
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) if last => return Err(error.context(format!("gave up after {limit:?}"))),
            Err(_) => tokio::time::sleep(pause).await,
        }
        pause = pause.mul_f32(1.4).min(Duration::from_millis(400));
    }
}
