//! What a stretch of work costs, read from the audit log and from /proc.
//!
//! Nothing is asked of the API server while the work goes on, since that would slow it down.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use testbed::{Api, ControlPlane, Request, Run, has_condition};

/// Longer than any pause of an operator that still has work.
pub const SETTLED: Duration = Duration::from_secs(2);
pub const LONGEST_WORK: Duration = Duration::from_secs(3600);

pub struct Meter<'a> {
    plane: &'a ControlPlane,
    position: usize,
    began: Timestamp,
    server_cpu_before: Duration,
    server_cpu: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    /// Without watches, like the next.
    pub requests: f64,
    pub writes: f64,
    pub server_cpu_seconds: f64,
}

impl<'a> Meter<'a> {
    pub fn start(plane: &'a ControlPlane) -> Result<Self> {
        let (position, server_cpu) = (plane.audit_position()?, plane.api_server_usage()?.cpu);
        let began = Timestamp::now();
        Ok(Self { plane, position, began, server_cpu_before: server_cpu, server_cpu })
    }

    /// Takes the API server's CPU time up to now as part of the work.
    pub fn lap(&mut self) -> Result<()> {
        self.server_cpu = self.plane.api_server_usage()?.cpu;
        Ok(())
    }

    /// Waits until no request has come for that long.
    pub async fn until_quiet(&mut self, silence: Duration) -> Result<()> {
        let (began, mut heard, mut bytes) =
            (Instant::now(), Instant::now(), self.plane.audit_bytes()?);
        while heard.elapsed() < silence {
            ensure!(began.elapsed() < LONGEST_WORK, "the requests never end");
            tokio::time::sleep(silence / 20).await;
            if std::mem::replace(&mut bytes, self.plane.audit_bytes()?) != bytes {
                heard = Instant::now();
                self.lap()?;
            }
        }
        Ok(())
    }

    /// Waits until it is quiet, with every resource of that kind Ready.
    pub async fn until_ready(&mut self, api: &Api, kind: &str) -> Result<()> {
        let mut tries = 0..30;
        loop {
            self.until_quiet(SETTLED).await?;
            let resources = api.list(kind).await?;
            let Some(late) = resources.iter().find(|it| !has_condition(it, "Ready")) else {
                return Ok(());
            };
            ensure!(tries.next().is_some(), "this never got Ready: {:#}", late["status"]);
        }
    }

    /// The requests of all users so far, but for watches.
    pub async fn requests(&self) -> Result<Vec<Request>> {
        let mut requests = self.plane.audit(self.position).await?;
        requests.retain(|request| request.verb != "watch");
        Ok(requests)
    }

    /// From the start to the last request of `user`.
    pub async fn cost(&self, user: &str) -> Result<Cost> {
        let mut requests = self.requests().await?;
        requests.retain(|request| request.user == user);
        let end = requests.iter().map(|request| request.answered).max().unwrap_or(self.began);
        Ok(Cost {
            seconds: end.duration_since(self.began).as_secs_f64(),
            requests: requests.len() as f64,
            writes: requests.iter().filter(|request| request.is_write()).count() as f64,
            server_cpu_seconds: (self.server_cpu - self.server_cpu_before).as_secs_f64(),
        })
    }
}

/// Runs commands one after the other. Each must end with `code`.
pub async fn time(
    plane: &ControlPlane,
    runs: impl IntoIterator<Item = Run>,
    code: i32,
) -> Result<Cost> {
    let (mut meter, began) = (Meter::start(plane)?, Instant::now());
    for mut command in runs.into_iter().map(Run::into_command) {
        let output = command.stdout(Stdio::null()).output()?;
        let (status, words) = (output.status, String::from_utf8_lossy(&output.stderr));
        ensure!(status.code() == Some(code), "{command:?} ended with {status}: {words}");
    }
    let seconds = began.elapsed().as_secs_f64();
    meter.lap()?;
    Ok(Cost { seconds, ..meter.cost("admin").await? })
}

pub fn megabytes(kib: u64) -> f64 {
    kib as f64 * 1024.0 / 1e6
}
