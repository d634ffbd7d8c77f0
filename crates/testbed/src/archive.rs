//! Archives whose bytes depend on their files alone.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

/// Contents by their path from the root.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub(crate) const ELF: &[u8] = b"\x7fELF";
const MACH_O: &[u8] = b"\xcf\xfa\xed\xfe";

/// Everything is root's, dated 1970, and readable by any user. Programs are executable.
pub fn tar(files: &Files) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut append = |path: &Path, kind: tar::EntryType, content: &[u8]| {
        let is_program = content.starts_with(ELF) || content.starts_with(MACH_O);
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(if kind.is_dir() || is_program { 0o755 } else { 0o644 });
        header.set_size(content.len() as u64);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive.append_data(&mut header, path, content)
    };
    let folders: BTreeSet<_> = files.keys().flat_map(|path| path.ancestors().skip(1)).collect();
    for folder in folders.into_iter().filter(|folder| *folder != Path::new("")) {
        append(folder, tar::EntryType::Directory, &[])?;
    }
    for (path, content) in files {
        append(path, tar::EntryType::Regular, content)?;
    }
    Ok(archive.into_inner()?)
}

pub fn gzip(content: &[u8]) -> Result<Vec<u8>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(content)?;
    Ok(packed.finish()?)
}

/// In hex.
pub fn sha256(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}
