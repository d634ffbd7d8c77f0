//! Where manifests come from: what kubectl's `-f` and `-k` take.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use walkdir::WalkDir;

use super::{Error, MAX_BYTES, Manifest, parse};

/// Whether a folder's subfolders are read too, as with `-R`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folders {
    TopLevel,
    Recursive,
}

/// Reads files, folders and, for `-`, standard input. A folder's files come in order of name.
pub fn read(paths: &[impl AsRef<Path>], folders: Folders) -> Result<Vec<Manifest>, Error> {
    let mut remaining = MAX_BYTES;
    let mut manifests = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if path == Path::new("-") {
            manifests.extend(take("(stdin)", io::stdin().lock(), &mut remaining)?);
            continue;
        }
        for path in files(path, folders)? {
            let name = path.display().to_string();
            let file = File::open(&path).map_err(|cause| unreadable(&name, cause))?;
            if file.metadata().is_ok_and(|metadata| metadata.len() > remaining) {
                return Err(Error::TooLarge { file: name });
            }
            manifests.extend(take(&name, file, &mut remaining)?);
        }
    }
    Ok(manifests)
}

fn files(path: &Path, folders: Folders) -> Result<Vec<PathBuf>, Error> {
    let name = path.display().to_string();
    if name.starts_with("http://") || name.starts_with("https://") {
        let cause = io::Error::other("URLs are not fetched; pipe the download into `-f -`");
        return Err(unreadable(&name, cause));
    }
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let depth = if folders == Folders::Recursive { usize::MAX } else { 1 };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).max_depth(depth).sort_by_file_name() {
        let path = entry.map_err(|cause| unreadable(&name, cause.into()))?.into_path();
        let extension = path.extension().and_then(OsStr::to_str);
        if matches!(extension, Some("yaml" | "yml" | "json")) && !path.is_dir() {
            files.push(path);
        }
    }
    Ok(files)
}

fn take(name: &str, reader: impl Read, remaining: &mut u64) -> Result<Vec<Manifest>, Error> {
    let mut bytes = Vec::new();
    reader.take(*remaining + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(name, cause))?;
    *remaining = remaining
        .checked_sub(bytes.len() as u64)
        .ok_or_else(|| Error::TooLarge { file: name.to_owned() })?;
    parse(name, &bytes)
}

fn unreadable(file: &str, cause: io::Error) -> Error {
    Error::Unreadable { file: file.to_owned(), cause }
}

/// Builds a kustomization with kubectl, as `kubectl apply -k` would, or else with kustomize.
pub fn kustomize(folder: &Path) -> Result<Vec<Manifest>, Error> {
    let failed = |cause| Error::Kustomize { folder: folder.display().to_string(), cause };
    for (program, verb) in [("kubectl", "kustomize"), ("kustomize", "build")] {
        let output =
            Command::new(program).args([verb, "--"]).arg(folder).stdin(Stdio::null()).output();
        return match output {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => Err(failed(format!("cannot run {program}: {error}"))),
            Ok(output) if output.status.success() => {
                let name = format!("({program} {verb} {})", folder.display());
                take(&name, output.stdout.as_slice(), &mut { MAX_BYTES })
            }
            Ok(output) => {
                let said = without_excerpts(&String::from_utf8_lossy(&output.stderr));
                Err(failed(format!("{said} (`{program} {verb}` has the whole message)")))
            }
        };
    }
    Err(failed("neither kubectl nor kustomize is on the PATH".to_owned()))
}

/// Kustomize's error, up to where it starts to quote a generator's literals or a patch.
fn without_excerpts(stderr: &str) -> String {
    let error = stderr.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
    let error = error.split(['[', '{', '`', '"']).next().unwrap_or_default();
    let error = error.split("invalid utf8 bytes").next().unwrap_or_default();
    error.trim_start_matches("error: ").trim_start_matches("Error: ").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kustomize_errors_lose_their_excerpts() {
        let said =
            "# Warning: old field\nerror: loading KV pairs: literal sources [hunter2]: bad\n";
        assert_eq!(without_excerpts(said), "loading KV pairs: literal sources");
    }

    #[test]
    fn an_endless_pipe_is_cut_off() {
        let error = take("pipe", io::repeat(b' '), &mut 1024).unwrap_err();
        assert!(matches!(error, Error::TooLarge { .. }), "{error}");
    }
}
