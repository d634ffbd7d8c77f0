//! Temporary directories.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::watchdog::Watchdog;

/// A private directory that is removed on drop, or when this process ends in any way.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn new(name: &str) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix(&format!("chary-{name}-"))
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()?;
        let watchdog = Watchdog::of_directory(directory.path())?;
        Ok(Self { path: directory.keep(), _watchdog: watchdog })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&self.path))
            .and_then(|()| std::fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}
