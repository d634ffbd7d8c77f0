//! OpenStack's Keystone, from PyPI, under uWSGI with SQLite. It needs Python 3.11 or later.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::{getgid, getuid};

use crate::run::isolated;
use crate::{Process, Run, Scratch, install, probe};

const PACKAGES: [&str; 2] = ["keystone==30.0.0", "pyuwsgi==2.0.31"];

#[derive(Debug)]
pub struct Keystone {
    _process: Process,
    programs: PathBuf,
    dir: Scratch,
}

impl Keystone {
    /// Starts one with an empty database. On first use, this blocks while it is installed.
    pub async fn start(address: SocketAddr) -> Result<Self> {
        ensure!(address.ip().is_loopback(), "{address} is not a loopback address");
        let programs = installed().context("cannot install Keystone")?;
        let dir = Scratch::new("keystone")?;
        dir.write("keystone.conf", configuration(dir.path()))?;
        let (user, group) = (getuid().as_raw(), getgid().as_raw());
        let keys = format!("fernet_setup --keystone-user {user} --keystone-group {group}");
        for step in ["db_sync", &keys] {
            manage(&programs, &dir, step).stdout().await?;
        }

        // Keystone takes every argument of the process as its own, so uWSGI's are variables.
        let mut command = isolated(programs.join("pyuwsgi"));
        command
            .env("OS_KEYSTONE_CONFIG_DIR", dir.path())
            .env("UWSGI_MODULE", "keystone.wsgi.api:application")
            .env("UWSGI_NEED_APP", "1")
            .env("UWSGI_HTTP_SOCKET", address.to_string())
            .env("UWSGI_ADD_HEADER", "Connection: close");
        let process = Process::spawn(&mut command, dir.path().join("keystone.log"))?;
        let version = format!("http://{address}/v3");
        process.ready(async || probe::get(&version).await.map(drop)).await?;
        Ok(Self { _process: process, programs, dir })
    }

    /// `keystone-manage` with these arguments, on this Keystone's database.
    pub fn manage(&self, arguments: &str) -> Run {
        manage(&self.programs, &self.dir, arguments)
    }
}

fn manage(programs: &Path, dir: &Scratch, arguments: &str) -> Run {
    let arguments = format!("--config-file keystone.conf {arguments}");
    Run::new(programs.join("keystone-manage"), &arguments).dir(dir.path())
}

fn configuration(dir: &Path) -> String {
    let dir = dir.display();
    // The cache is off so that the server sees at once what `keystone-manage` changes.
    format!(
        "\
[DEFAULT]
use_stderr = true
[cache]
enabled = false
[database]
connection = sqlite:///{dir}/keystone.db
[fernet_tokens]
key_repository = {dir}/token-keys
[fernet_receipts]
key_repository = {dir}/receipt-keys
[oslo_middleware]
enable_proxy_headers_parsing = true
"
    )
}

/// The `bin` directory of a virtual environment in the user's cache.
fn installed() -> Result<PathBuf> {
    let home = install::cache()?.join(PACKAGES.join("-").replace("==", "-"));
    let (environment, complete) = (home.join("venv"), home.join("complete"));
    let programs = environment.join("bin");
    fs::create_dir_all(&home)?;
    let turn = File::create(home.join("lock"))?;
    turn.lock()?;
    // A virtual environment cannot be moved into place, so a file marks it as whole.
    if !complete.exists() {
        eprintln!("installing {} into {}", PACKAGES.join(" and "), home.display());
        succeed(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&environment))?;
        succeed(Command::new(programs.join("pip")).args(["install", "--quiet"]).args(PACKAGES))?;
        File::create(complete)?;
    }
    Ok(programs)
}

fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}:\n{errors}", output.status);
    Ok(())
}
