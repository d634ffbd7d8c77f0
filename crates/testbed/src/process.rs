//! Servers as child processes.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use crate::Usage;
use crate::wait::{PATIENCE, poll};
use crate::watchdog::Watchdog;

/// A server that is killed on drop, or when this process ends in any way.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
    _watchdog: Watchdog,
}

impl Process {
    /// Starts `command`, with its output appended to the file `log`.
    pub fn spawn(command: &mut Command, log: impl Into<PathBuf>) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let log = log.into();
        let output = File::options().create(true).append(true).open(&log)?;
        let watchdog = Watchdog::of_group()?;
        watchdog.adopt(command);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name, child: Mutex::new(child), log, _watchdog: watchdog })
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn usage(&self) -> Result<Usage> {
        Usage::of(self.pid())
    }

    /// From now on the kernel refuses it any heap or stack beyond `bytes`, which ends a Rust program. Unlike a cgroup,
    /// this takes no privilege. It counts what is mapped, even if that is untouched or has been handed back.
    #[cfg(target_os = "linux")]
    pub fn cap_memory(&self, bytes: u64) -> Result<()> {
        use rustix::process::{Resource, Rlimit, prlimit};
        let cap = Rlimit { current: Some(bytes), maximum: Some(bytes) };
        Ok(prlimit(Some(Pid::from_child(&self.child.lock())), Resource::Data, cap).map(drop)?)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn cap_memory(&self, _: u64) -> Result<()> {
        bail!("only Linux can cap the memory of a running process")
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// How it ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok().flatten()
    }

    /// Does nothing once the process has ended, as its id may be another's by then.
    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        if let Ok(None) = child.try_wait() {
            kill_process(Pid::from_child(&child), signal).ok();
        }
    }

    /// `kill -9`. It is gone when this returns.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        child.kill().and_then(|()| child.wait()).ok();
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exited().await
    }

    /// Waits for the end.
    ///
    /// # Panics
    /// If it does not come.
    pub async fn exited(&self) -> ExitStatus {
        let status = poll(PATIENCE, async || self.status().context("still running")).await;
        status.unwrap_or_else(|error| panic!("{error:#}: {}", self.last_words()))
    }

    /// Waits until `probe` succeeds. Fails at once, with the log, if the process ends first.
    pub async fn ready(&self, mut probe: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let ended = poll(3 * PATIENCE, async || match self.status() {
            Some(status) => Ok(Some(status)),
            None => probe().await.map(|()| None),
        });
        match ended.await {
            Ok(None) => Ok(()),
            Ok(Some(status)) => bail!("ended with {status}: {}", self.last_words()),
            Err(error) => bail!("not ready ({error:#}): {}", self.last_words()),
        }
    }

    /// Its name, and the end of its log.
    pub fn last_words(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        format!("{}\n{}", self.name, lines[lines.len().saturating_sub(30)..].join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
