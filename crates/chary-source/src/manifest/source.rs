//! Where manifests come from: what kubectl's `-f` and `-k` take.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
};

use rayon::iter::{IntoParallelIterator, ParallelIterator};
use walkdir::WalkDir;

use super::{Error, MAX_BYTES, Manifest, check, manifests, parse};

/// Whether a folder's subfolders are read too, as with `-R`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folders {
    TopLevel,
    Recursive,
}

/// Reads files, folders and, for `-`, standard input. A folder's files come in order of name.
pub fn read(paths: &[impl AsRef<Path>], folders: Folders) -> Result<Vec<Manifest>, Error> {
    let mut remaining = MAX_BYTES;
    let mut inputs = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if path == Path::new("-") {
            let bytes = take("(stdin)", io::stdin().lock(), None, &mut remaining)?;
            inputs.push(("(stdin)".to_owned(), bytes));
            continue;
        }
        for path in files(path, folders)? {
            let name = path.display().to_string();
            let file = File::open(&path).map_err(|cause| unreadable(&name, cause))?;
            let length = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
            let bytes = take(&name, file, length, &mut remaining)?;
            inputs.push((name, bytes));
        }
    }
    // The last file may be past a limit, so all that could take much memory are checked before any is built.
    let total = inputs.iter().map(|(_, bytes)| bytes.len()).sum();
    let streams = try_each(&inputs, |(name, bytes)| Ok((name, bytes, check(name, bytes, total)?)))?;
    Ok(try_each(streams, |(name, bytes, stream)| manifests(name, bytes, stream))?
        .into_iter()
        .flatten()
        .collect())
}

/// Reads one file, which errors call `name`.
pub fn read_as(name: &str, path: &Path) -> Result<Vec<Manifest>, Error> {
    let file = File::open(path).map_err(|cause| unreadable(name, cause))?;
    let length = file.metadata().ok().map(|it| it.len());
    parse(name, &take(name, file, length, &mut { MAX_BYTES })?)
}

/// Side by side. Of several errors it tells the first file's, as rayon's own `collect` would not.
fn try_each<F: IntoParallelIterator, T: Send>(
    files: F,
    work: impl Fn(F::Item) -> Result<T, Error> + Send + Sync,
) -> Result<Vec<T>, Error> {
    files.into_par_iter().map(work).collect::<Vec<_>>().into_iter().collect()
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
        if is_manifest_file(&path) && !path.is_dir() {
            files.push(path);
        }
    }
    Ok(files)
}

/// Whether the file at `path` is read as a part of its folder.
pub(crate) fn is_manifest_file(path: &Path) -> bool {
    matches!(path.extension().and_then(OsStr::to_str), Some("yaml" | "yml" | "json"))
}

/// All of `reader`, if it is no more than `remaining`. A pipe has no `length`.
fn take(
    name: &str,
    reader: impl Read,
    length: Option<u64>,
    remaining: &mut u64,
) -> Result<Vec<u8>, Error> {
    let too_large = || Error::TooLarge { file: name.to_owned() };
    let length = length.unwrap_or(*remaining);
    if length > *remaining {
        return Err(too_large());
    }
    // Growing would double it past the limit. Where this much cannot be had, less may do.
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize + 1).ok();
    reader.take(*remaining + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(name, cause))?;
    *remaining = remaining.checked_sub(bytes.len() as u64).ok_or_else(too_large)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}

fn unreadable(file: &str, cause: io::Error) -> Error {
    Error::Unreadable { file: file.to_owned(), cause }
}

/// Builds a kustomization with kubectl, as `kubectl apply -k` would, or else with kustomize.
pub fn kustomize(folder: &Path) -> Result<Vec<Manifest>, Error> {
    let failed = |cause| Error::Kustomize { folder: folder.display().to_string(), cause };
    for (program, verb) in [("kubectl", "kustomize"), ("kustomize", "build")] {
        let mut command = Command::new(program);
        command.args([verb, "--"]).arg(folder);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let cannot_run = |error| failed(format!("cannot run {program}: {error}"));
        let mut child = match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            child => child.map_err(cannot_run)?,
        };
        let name = format!("({program} {verb} {})", folder.display());
        let (stdout, stderr) = drain(&name, &mut child);
        let (status, stdout) = (child.wait().map_err(cannot_run)?, stdout?);
        if status.success() {
            return parse(&name, &stdout);
        }
        let said = without_excerpts(&stderr);
        return Err(failed(format!("{said} (`{program} {verb}` has the whole message)")));
    }
    Err(failed("neither kubectl nor kustomize is on the PATH".to_owned()))
}

/// A child's standard output and error. Past the limit its pipe is closed, which ends it.
fn drain(name: &str, child: &mut Child) -> (Result<Vec<u8>, Error>, String) {
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    thread::scope(|scope| {
        let said = scope.spawn(|| {
            let mut said = Vec::new();
            stderr.and_then(|mut pipe| pipe.read_to_end(&mut said).ok());
            String::from_utf8_lossy(&said).into_owned()
        });
        let output =
            stdout.map_or(Ok(Vec::new()), |pipe| take(name, pipe, None, &mut { MAX_BYTES }));
        (output, said.join().unwrap_or_default())
    })
}

/// Kustomize's error, without what it quotes of a generator's literals or of a patch, since those may be secret.
fn without_excerpts(stderr: &str) -> String {
    /// What follows these is the name of a field or a resource.
    const BEFORE_NAMES: [&str; 2] =
        ["unknown field ", "no resource matches strategic merge patch "];
    /// The causes that kustomize prints after or within an excerpt.
    const CAUSES: [&str; 5] = [
        "expected key=value",
        "invalid utf8 bytes",
        "unable to parse SM or JSON patch",
        "doc is missing path",
        "doc is missing key",
    ];
    let error = stderr.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
    let error = error.trim_start_matches("error: ").trim_start_matches("Error: ");
    // A resource's id has a placeholder in brackets for each part that it lacks.
    let mut error = ["[noGrp]", "[noNs]", "[noVer]"]
        .iter()
        .fold(error.to_owned(), |error, it| error.replace(&format!(".{it}"), ""));
    if BEFORE_NAMES
        .iter()
        .any(|it| error.split('"').next().is_some_and(|start| start.ends_with(it)))
    {
        error = error.replacen('"', "'", 2);
    }
    let start = error.split(['[', '{', '`', '"']).next().unwrap_or_default();
    let start =
        start.split("invalid utf8 bytes").next().unwrap_or_default().trim_end_matches([' ', ':']);
    match CAUSES.iter().find(|cause| stderr.contains(*cause) && !start.contains(*cause)) {
        Some(cause) => format!("{start} …: {cause}"),
        None => start.to_owned(),
    }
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
        let error = take("pipe", io::repeat(b' '), None, &mut 1024).unwrap_err();
        assert!(matches!(error, Error::TooLarge { .. }), "{error}");
    }
}
