//! Linux namespaces that keep a node off the machine. All that runs in them ends with them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::net::TcpSocket;

use super::{ADDRESS, BRIDGE};
use crate::run::isolated;
use crate::{Handshake, Process, Relay, Run, Scratch};

const UNSHARE: &str = "--net --mount --pid --uts --ipc --fork --kill-child --mount-proc";

/// The kubelet sets these, and they are not a namespace's but the whole kernel's.
const KERNEL_SETTINGS: [&str; 6] = [
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
];

#[derive(Debug)]
pub(crate) struct Namespaces {
    holder: Process,
    network: Arc<File>,
    dir: Scratch,
}

impl Namespaces {
    pub async fn are_allowed() -> bool {
        Run::new("unshare", UNSHARE).arg("true").stdout().await.is_ok()
    }

    pub async fn create() -> Result<Self> {
        let dir = Scratch::new("namespaces")?;
        let mut command = isolated("unshare");
        // While it waits, the shell reaps the orphans, as the first process must.
        command.args(UNSHARE.split(' ')).args(["sh", "-c", "echo inside; sleep infinity & wait"]);
        let holder = Process::spawn(&mut command, dir.path().join("unshare.log"))?;
        // Any earlier, entering the holder's namespaces would mean entering the machine's own.
        let is_inside = async || {
            ensure!(holder.log().starts_with("inside\n"), "the namespaces are not made yet");
            Ok(())
        };
        holder.ready(is_inside).await?;
        let network = File::open(format!("/proc/{}/ns/net", holder.pid()))?.into();
        let namespaces = Self { holder, network, dir };
        namespaces.shield_the_machine().await?;
        for line in [
            "hostname node",
            "ip link set lo up",
            &format!("ip link add {BRIDGE} up type bridge"),
            &format!("ip address add {ADDRESS}/24 dev {BRIDGE}"),
            &format!("ip route add default dev {BRIDGE}"),
        ] {
            namespaces.run("env", line).stdout().await?;
        }
        Ok(namespaces)
    }

    async fn shield_the_machine(&self) -> Result<()> {
        for folder in ["/run", "/var/lib", "/var/log"] {
            self.run("mount", "--types tmpfs tmpfs").arg(folder).stdout().await?;
        }
        for mount in fs::read_to_string("/proc/mounts")?.lines() {
            if let [_, folder, "cgroup" | "cgroup2", ..] = mount.split(' ').collect::<Vec<_>>()[..]
            {
                self.run("mount", "--options remount,bind,ro").arg(folder).stdout().await?;
            }
        }
        for setting in KERNEL_SETTINGS {
            let real = Path::new("/proc/sys").join(setting);
            let copy = self.dir.write(setting, fs::read(&real)?)?;
            self.run("mount", "--bind").arg(copy).arg(real).stdout().await?;
        }
        // Among themselves only: unshare has cut the mounts off from the machine's.
        self.run("mount", "--make-rshared /").stdout().await.map(drop)
    }

    /// The inside's `/`, from the outside.
    pub fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.holder.pid()).into()
    }

    /// A command that runs `program` inside, in `dir`.
    pub fn command(&self, program: impl AsRef<OsStr>, dir: &Path) -> Command {
        let mut command = isolated("nsenter");
        let pid = self.holder.pid();
        command.args(["--net", "--mount", "--uts", "--ipc", "--target", &pid.to_string()]);
        command.arg(format!("--pid=/proc/{pid}/ns/pid_for_children"));
        command.args(["env", "--chdir"]).arg(dir).arg(program);
        command
    }

    pub fn run(&self, program: impl AsRef<OsStr>, arguments: &str) -> Run {
        Run::of(self.command(program, self.dir.path()), arguments)
    }

    /// Makes a loopback address of the inside answer at the same address outside.
    pub fn publish(&self, address: SocketAddr) -> Result<Relay> {
        let network = self.network.clone();
        let socket = move || in_network(&network, TcpSocket::new_v4);
        Relay::serve(TcpListener::bind(address)?, address, Handshake::None, socket)
    }

    /// Makes a server of the outside answer at the node's address.
    pub fn admit(&self, server: SocketAddr) -> Result<Relay> {
        let listener = in_network(&self.network, || TcpListener::bind((ADDRESS, 0)))?;
        ensure!(server.ip() == Ipv4Addr::LOCALHOST, "{server} is not on loopback");
        Relay::serve(listener, server, Handshake::None, TcpSocket::new_v4)
    }
}

/// A socket stays in the network namespace of the thread that made it.
fn in_network<T: Send>(
    network: &File,
    make: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            enter(network)?;
            make()
        });
        thread.join().map_err(|_| io::Error::other("the thread panicked"))?
    })
}

#[cfg(target_os = "linux")]
fn enter(network: &File) -> io::Result<()> {
    use std::os::fd::AsFd;

    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
    Ok(move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?)
}

/// `cargo xtask release` must build on macOS too.
#[cfg(not(target_os = "linux"))]
fn enter(_: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
