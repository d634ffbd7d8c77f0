//! The systems for which the command line is released.

use std::env::consts::{ARCH, OS};

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::image::VERSION;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Platform {
    LinuxAmd64,
    LinuxArm64,
    DarwinAmd64,
    DarwinArm64,
}

impl Platform {
    pub fn of_this_machine() -> Result<Self> {
        let is_this =
            |it: &&Self| it.triple().starts_with(ARCH) && it.os() == OS.replace("macos", "darwin");
        let found = Self::value_variants().iter().find(is_this);
        found.copied().with_context(|| format!("Chary is not released for {OS} on {ARCH}"))
    }

    /// As Kubernetes and krew name it.
    pub fn os(self) -> &'static str {
        match self {
            Self::LinuxAmd64 | Self::LinuxArm64 => "linux",
            Self::DarwinAmd64 | Self::DarwinArm64 => "darwin",
        }
    }

    /// As Kubernetes and krew name it.
    pub fn arch(self) -> &'static str {
        match self {
            Self::LinuxAmd64 | Self::DarwinAmd64 => "amd64",
            Self::LinuxArm64 | Self::DarwinArm64 => "arm64",
        }
    }

    pub fn triple(self) -> &'static str {
        match self {
            Self::LinuxAmd64 => "x86_64-unknown-linux-gnu",
            Self::LinuxArm64 => "aarch64-unknown-linux-gnu",
            Self::DarwinAmd64 => "x86_64-apple-darwin",
            Self::DarwinArm64 => "aarch64-apple-darwin",
        }
    }

    pub fn archive_name(self) -> String {
        format!("chary-{VERSION}-{}-{}.tar.gz", self.os(), self.arch())
    }

    pub fn image_name(self) -> String {
        format!("chary-image-{VERSION}-{}.tar", self.arch())
    }
}
