//! Clean-up that happens however this process ends.
//!
//! Destructors do not run for statics, on Ctrl-C or after `kill -9`, but the kernel always closes
//! our pipes. A watchdog is a shell that waits for its pipe to close, and then runs one command.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

#[derive(Debug)]
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Leads a new process group, and kills all that joined it.
    pub fn of_group() -> Result<Self> {
        Self::start("kill -s KILL 0", OsStr::new(""))
    }

    /// Removes a directory. It tries again, as servers may write there until their own end.
    pub fn of_directory(path: &Path) -> Result<Self> {
        Self::start(r#"for _ in 1 2 3 4 5; do rm -rf "$1" && break; sleep 1; done"#, path.as_ref())
    }

    fn start(clean_up: &str, argument: &OsStr) -> Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", &format!("trap '' HUP INT TERM; read -r _; {clean_up}"), "watchdog"])
            .arg(argument)
            // Out of the terminal's group, so that Ctrl-C does not reach it.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
            .context("cannot start /bin/sh")
    }

    /// Makes the process that `command` starts, and its descendants, members of the group.
    pub fn adopt(&self, command: &mut Command) {
        command.process_group(self.0.id().cast_signed());
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        self.0.wait().ok();
    }
}
