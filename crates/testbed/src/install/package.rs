//! Downloading and unpacking one conda package.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use url::Url;

use super::pins::Pin;
use crate::runtime::block_on;
use crate::wait::PATIENCE;

/// Puts the pin's tools into `directory`. Nothing is unpacked before the hash is known to match.
pub(super) fn fetch(channel: &Url, pin: &Pin, directory: &Path) -> Result<()> {
    // Not `eprintln!`: the test runner would hold that back, and a first run would seem to hang.
    writeln!(std::io::stderr(), "Installing {} (first use only)", pin.file).ok();
    let package = block_on(download(channel.join(pin.file)?))?;
    let sha256 = hex::encode(Sha256::digest(&package));
    ensure!(sha256 == pin.sha256, "its SHA-256 is {sha256}, not the pinned {}", pin.sha256);

    match pin.file.strip_suffix(".conda") {
        Some(stem) => {
            let mut zip = zip::ZipArchive::new(Cursor::new(package))?;
            let tarball = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
            unpack(zstd::Decoder::new(tarball)?, pin, directory)
        }
        None => unpack(bzip2::read::BzDecoder::new(package.as_slice()), pin, directory),
    }
}

async fn download(url: Url) -> Result<Vec<u8>> {
    let client = reqwest::Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE);
    let mut response = client.build()?.get(url).send().await?.error_for_status()?;
    let progress = ProgressBar::new(response.content_length().unwrap_or_default())
        .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?);
    let mut package = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        package.extend_from_slice(&chunk);
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();
    Ok(package)
}

fn unpack(tarball: impl Read, pin: &Pin, directory: &Path) -> Result<()> {
    let mut missing = pin.tools.to_vec();
    let mut archive = tar::Archive::new(tarball);
    let mut entries = archive.entries()?;
    while let Some(next) = missing.first() {
        let mut entry = entries.next().with_context(|| format!("it has no {}", next.name()))??;
        let path = entry.path()?.into_owned();
        if let Some(at) = missing.iter().position(|tool| path == Path::new("bin").join(tool.name()))
        {
            entry.unpack(directory.join(missing.remove(at).name()))?;
        }
    }
    Ok(())
}
