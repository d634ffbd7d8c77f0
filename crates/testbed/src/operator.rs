//! `chary run` as a child process.

use std::ops::Deref;
use std::path::Path;

use anyhow::Result;

use crate::run::isolated;
use crate::{Access, OPERATOR_NAMESPACE, Port, Process, Scratch, probe};

/// A running operator. Its log, signals and end are those of a [`Process`].
#[derive(Debug)]
pub struct Operator {
    process: Process,
    metrics: Port,
    _dir: Scratch,
}

/// What the chart tells glibc's allocator.
pub const ALLOCATOR: [(&str, &str); 2] =
    [("MALLOC_ARENA_MAX", "1"), ("MALLOC_MMAP_THRESHOLD_", "131072")];

impl Operator {
    /// Starts `binary run` with `flags`, which are split at white space. It appends to `log`.
    pub fn spawn(binary: &Path, access: &Access, flags: &str, log: &Path) -> Result<Self> {
        let (dir, metrics) = (Scratch::new("operator")?, Port::reserve()?);
        let mut command = isolated(binary);
        command
            .args(["run", "--kubeconfig"])
            .arg(dir.write("kubeconfig", access.kubeconfig())?)
            .args(["--operator-namespace", OPERATOR_NAMESPACE])
            .args(["--metrics-address", &metrics.address().to_string()])
            .args(flags.split_whitespace())
            .envs(ALLOCATOR)
            .current_dir(dir.path());
        Ok(Self { process: Process::spawn(&mut command, log)?, metrics, _dir: dir })
    }

    /// Waits for `/readyz`.
    pub async fn ready(&self) -> Result<()> {
        self.process.ready(async || self.get("/readyz").await.map(drop)).await
    }

    pub async fn metrics(&self) -> Result<String> {
        self.get("/metrics").await
    }

    /// The body of a successful answer from the metrics address.
    pub async fn get(&self, path: &str) -> Result<String> {
        probe::get(&format!("http://{}{path}", self.metrics.address())).await
    }
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
