//! What a process has cost so far. Linux only.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// `USER_HZ`, which is the same on every architecture in use.
const TICK: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy)]
pub struct Usage {
    /// User and system time.
    pub cpu: Duration,
    pub peak_resident_kib: u64,
    /// Without the pages of the binary itself, which come in as its code is first used.
    pub anonymous_kib: u64,
    pub descriptors: usize,
}

impl Usage {
    pub fn of(pid: u32) -> Result<Self> {
        let read = |file| {
            let path = format!("/proc/{pid}/{file}");
            fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
        };
        let (stat, status) = (read("stat")?, read("status")?);
        let after_name = stat.rsplit_once(')').map_or("", |(_, rest)| rest);
        let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>);
        let kib = |field: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(field));
            let line = line.with_context(|| format!("process {pid} has ended"))?;
            anyhow::Ok(line.trim_end_matches("kB").trim().parse()?)
        };
        // Each falls short: ticks are rounded down twice, and the other lacks the threads that have ended.
        let cpu =
            (TICK * ticks.sum::<Result<u32, _>>()?).max(ThreadTimes::of(pid)?.0.values().sum());
        Ok(Self {
            cpu,
            peak_resident_kib: kib("VmHWM:")?,
            anonymous_kib: kib("RssAnon:")?,
            descriptors: fs::read_dir(format!("/proc/{pid}/fd"))?.count(),
        })
    }
}

/// CPU time to the nanosecond, which the kernel tells only for each living thread.
pub struct ThreadTimes(BTreeMap<OsString, Duration>);

impl ThreadTimes {
    pub fn of(pid: u32) -> Result<Self> {
        let time = |thread: fs::DirEntry| {
            let stat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.file_name(), Duration::from_nanos(stat.split(' ').next()?.parse().ok()?)))
        };
        Ok(Self(fs::read_dir(format!("/proc/{pid}/task"))?.flatten().filter_map(time).collect()))
    }

    pub fn since(&self, earlier: &Self) -> Duration {
        let before = |thread| earlier.0.get(thread).copied().unwrap_or_default();
        self.0.iter().map(|(thread, time)| time.saturating_sub(before(thread))).sum()
    }
}
