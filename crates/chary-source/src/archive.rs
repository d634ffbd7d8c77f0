//! Manifests in a gzipped tar archive. An archive is a tenant's input: it is read as a stream, in memory, within limits.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use chary_plan::{Failure, Reason, kubernetes};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::manifest::{self, Manifest, is_manifest_file};

pub const MAX_UNPACKED_BYTES: u64 = 256 << 20;
pub const MAX_FILES: usize = 50_000;
/// Of one file of manifests.
pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// The label of the failure for manifests that need more memory than they were given.
pub const TOO_MUCH_MEMORY: &str = "TooMuchMemory";
/// Of what comes between two files. The tar crate holds a long name in memory whole.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// The manifests at and below `path`, as `plan -R -f` reads them. They may take `memory` bytes.
pub fn read(archive: &[u8], path: &str, mut memory: usize) -> Result<Vec<Manifest>, Failure> {
    let (folder, allowance) = (plain(Path::new(path)), Cell::new(MAX_HEADER_BYTES));
    let damaged = |error: io::Error| {
        Failure::invalid(format!("the archive is cut short, or is no gzipped tar: {error}"))
    };
    let mut tar = tar::Archive::new(Limited {
        inner: GzDecoder::new(archive),
        allowance: &allowance,
        total: 0,
    });
    // A chart's templates do not parse, and its Chart.yaml, which tells more, may come after them.
    let (mut manifests, mut first_error) = (Vec::new(), None);
    for (count, entry) in tar.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(damaged)?;
        let (name, is_file) =
            (plain(&entry.path().map_err(damaged)?), entry.header().entry_type().is_file());
        check_limits(count, entry.raw_file_position().saturating_add(entry.size()))?;
        allowance.set(entry.size().saturating_add(MAX_HEADER_BYTES));
        if name.starts_with(&folder) && !entry.header().entry_type().is_dir() {
            check_is_rendered(&name)?;
            if is_manifest_file(&name) && first_error.is_none() {
                check_is_readable(&name, is_file, entry.size())?;
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes).map_err(damaged)?;
                match manifest::parse_within(&name.display().to_string(), &bytes, &mut memory) {
                    Ok(parsed) => manifests.extend(parsed),
                    Err(error @ manifest::Error::TooMuchMemory { .. }) => {
                        first_error =
                            Some(Failure::invalid(error.to_string()).labelled(TOO_MUCH_MEMORY));
                    }
                    Err(error) => first_error = Some(Failure::invalid(error.to_string())),
                }
            }
        }
        if is_file {
            io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        }
        allowance.set(MAX_HEADER_BYTES);
    }
    // The checksum is at the very end.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(damaged)?;
    first_error.map_or(Ok(()), Err)?;
    if let Some(Manifest { origin, .. }) = manifests.iter().find(|it| it.value["sops"].is_object())
    {
        return Err(Failure::invalid(format!(
            "{} is still encrypted; apply it apart from the Bundle, with `sops --decrypt {0} | chary apply -f -`",
            origin.file
        )));
    }
    if manifests.is_empty() {
        let place = if path.is_empty() { "it".into() } else { format!("its path {path}") };
        return Err(Failure::invalid(format!(
            "{place} has no resources in .yaml, .yml or .json files; to remove them all, delete the Bundle"
        )));
    }
    Ok(manifests)
}

/// `path` without a leading `/` or `./`.
fn plain(path: &Path) -> PathBuf {
    path.components()
        .filter(|it| matches!(it, Component::Normal(_) | Component::ParentDir))
        .collect()
}

fn check_limits(files: usize, bytes: u64) -> Result<(), Failure> {
    let limit = match (files >= MAX_FILES, bytes > MAX_UNPACKED_BYTES) {
        (true, _) => format!("{MAX_FILES} files"),
        (_, true) => format!("{} MiB unpacked", MAX_UNPACKED_BYTES >> 20),
        _ => return Ok(()),
    };
    Err(Failure::invalid(format!(
        "the archive is past the limit of {limit}; leave out what is no manifest, as Flux's spec.ignore does"
    )))
}

fn check_is_rendered(file: &Path) -> Result<(), Failure> {
    let (what, flag) = match file.file_name().and_then(|it| it.to_str()) {
        Some("kustomization.yaml" | "kustomization.yml" | "Kustomization") => {
            ("a kustomization", "-k")
        }
        Some("Chart.yaml") => ("a chart that is not rendered", "--chart"),
        _ => return Ok(()),
    };
    let folder = Path::new(".").join(file.parent().unwrap_or(file));
    Err(Failure::invalid(format!(
        "{} is {what}, and the operator runs no template; render it with `chary bundle publish oci://… {flag} {}`",
        file.display(),
        folder.display()
    )))
}

/// Passing a link over in silence would prune the resources that it leads to.
fn check_is_readable(name: &Path, is_file: bool, bytes: u64) -> Result<(), Failure> {
    let cause = match (is_file, bytes > MAX_FILE_BYTES) {
        (false, _) => {
            "is a link or no regular file, and none is followed; put the file itself there".into()
        }
        (_, true) => {
            format!("is past the limit of {} MiB for one file; split it", MAX_FILE_BYTES >> 20)
        }
        _ => return Ok(()),
    };
    Err(Failure::invalid(format!("{} {cause}", name.display())))
}

/// A reader that fails once its `allowance` is used up, or it has given all that an archive may have.
struct Limited<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
    total: u64,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.total += count as u64;
        let left = self
            .allowance
            .get()
            .checked_sub(count as u64)
            .filter(|_| self.total <= MAX_UNPACKED_BYTES + MAX_HEADER_BYTES);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(count)
    }
}

/// An archive with a file for each manifest. It has no time or owner, so the same manifests give the same bytes.
pub fn pack(manifests: &[Value]) -> Result<Vec<u8>, Failure> {
    let packed = || {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for (position, manifest) in manifests.iter().enumerate() {
            let (at, text) = (
                kubernetes::identity(manifest),
                manifest::to_yaml([manifest]).map_err(io::Error::other)?,
            );
            let name = format!("{position:04}-{}-{}", at.kind, at.name).to_lowercase();
            let name: String = name
                .chars()
                .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
                .take(90)
                .collect();
            let mut header = tar::Header::new_ustar();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            tar.append_data(&mut header, format!("{name}.yaml"), text.as_bytes())?;
        }
        tar.into_inner()?.finish()
    };
    packed().map_err(|error| {
        Failure::new(Reason::Internal, format!("cannot pack the manifests: {error}"))
    })
}
