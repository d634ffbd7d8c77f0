//! Finds the servers and clients that tests need, and installs them on first use.

pub mod debian;
mod package;
mod pins;
#[cfg(test)]
mod tests;

use std::env::{self, consts};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use url::Url;

use self::pins::{PINS, PLATFORM, Pin};

/// Names a directory of binaries that win over the pinned ones.
const ASSETS: &str = "KUBEBUILDER_ASSETS";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    Kubelet,
    KubeProxy,
    CoreDns,
    Kubectl,
    Helm,
    Helm3,
    Traefik,
    Actionlint,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Kubelet => "kubelet",
            Self::KubeProxy => "kube-proxy",
            Self::CoreDns => "coredns",
            Self::Kubectl => "kubectl",
            Self::Helm | Self::Helm3 => "helm",
            Self::Traefik => "traefik",
            Self::Actionlint => "actionlint",
        }
    }

    /// The binary. On first use, this blocks while it is downloaded into the user's cache.
    pub fn path(self) -> Result<PathBuf> {
        Installer::from_env()?.path(self)
    }
}

/// Where what is installed stays between runs.
pub(crate) fn cache() -> Result<PathBuf> {
    let root = directory("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(root.context("there is no home directory for a cache: set XDG_CACHE_HOME")?.join("chary"))
}

fn directory(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

struct Installer<'a> {
    assets: Option<PathBuf>,
    cache: PathBuf,
    channel: Url,
    platform: (&'a str, &'a str),
    pins: &'a [Pin<'a>],
}

impl Installer<'_> {
    fn from_env() -> Result<Self> {
        let cache = cache()?;
        let config = ChannelConfig::default_with_root_dir(cache.clone());
        Ok(Self {
            assets: directory(ASSETS).map(std::path::absolute).transpose()?,
            cache,
            channel: Channel::from_name("conda-forge", &config).platform_url(Subdir::Linux64),
            platform: (consts::OS, consts::ARCH),
            pins: PINS,
        })
    }

    fn path(&self, tool: Tool) -> Result<PathBuf> {
        let name = tool.name();
        let provided = self.assets.as_ref().map(|assets| assets.join(name));
        if let Some(path) = provided.filter(|path| path.is_file()) {
            return Ok(path);
        }
        let way_out = format!("put {name} in a directory, and name that in {ASSETS}");
        let pin = self.pins.iter().find(|pin| pin.tools.contains(&tool));
        let Some(pin) = pin.filter(|_| self.platform == PLATFORM) else {
            let (os, arch) = self.platform;
            bail!("no {name} is pinned for {os} on {arch}: {way_out}");
        };

        let path = self.cache.join(pin.file).join(name);
        if !path.is_file() {
            self.install(pin, &path)
                .with_context(|| format!("cannot install {} (or {way_out})", pin.file))?;
        }
        Ok(path)
    }

    /// Runs that start at once take turns, and none ever sees half a binary.
    fn install(&self, pin: &Pin, wanted: &Path) -> Result<()> {
        let home = self.cache.join(pin.file);
        let staging = home.join("partial");
        fs::create_dir_all(&home)?;
        let turn = File::create(home.join("lock"))?;
        turn.lock()?;
        if wanted.is_file() {
            return Ok(());
        }
        fs::create_dir_all(&staging)?;
        package::fetch(&self.channel, pin, &staging)?;
        for tool in pin.tools {
            fs::rename(staging.join(tool.name()), home.join(tool.name()))?;
        }
        Ok(fs::remove_dir_all(staging)?)
    }
}
