//! Manifests as people keep them: in files, folders, pipes and kustomizations.
//!
//! Input is read as kubectl reads it, down to the meaning of `0644` and `on`. No error quotes the
//! input, because any line of it may be a secret.

mod source;
#[cfg(test)]
mod tests;
mod write;

use std::{fmt, io, path::Path, sync::Arc};

use chary_client::yaml::{self, Document, Stream, SyntaxError};
use chary_kinds::bundle::origin::Chart;
use serde_json::Value;

pub(crate) use source::is_manifest_file;
pub use source::{Folders, kustomize, read, read_as};
pub use write::to_yaml;

/// The most input that one command reads, in bytes.
pub const MAX_BYTES: u64 = 128 << 20;

/// One resource of the input. It has an `apiVersion` and a `kind`.
#[derive(Clone)]
pub struct Manifest {
    pub value: Value,
    pub origin: Origin,
    /// What kubectl accepts in silence, though it is probably a mistake.
    pub warnings: Vec<String>,
    /// Whether its file has the comments with which `helm template` heads each resource.
    pub is_helm_output: bool,
    /// The chart that `chary bundle publish` has rendered it from.
    pub chart: Option<Arc<Chart>>,
}

impl Manifest {
    /// A manifest that comes from no file.
    pub fn made(value: Value) -> Self {
        let origin = Origin { file: "(the cluster)".into(), line: 1, item: None };
        Self { value, origin, warnings: Vec::new(), is_helm_output: false, chart: None }
    }

    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    /// The API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> Option<&str> {
        self.value["metadata"]["name"].as_str().filter(|name| !name.is_empty())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.value["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }
}

/// Leaves the content out: it may be a Secret's.
impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} at {}", self.kind(), self.name().unwrap_or_default(), self.origin)
    }
}

/// Where a resource, or a mistake, is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: usize,
    /// The position, from 1, in the `List` that starts at `line`.
    pub item: Option<usize>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.item.map_or(Ok(()), |item| write!(f, " (item {item})"))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("{origin}: {cause}")]
    Malformed { origin: Origin, cause: String },
    #[error("{file} takes the input past the limit of {} MiB; split it over several runs", MAX_BYTES >> 20)]
    TooLarge { file: String },
    #[error(
        "with {file}, the manifests would take more memory than the operator has for them; split them into Bundles, or raise the chart's resources.limits.memory"
    )]
    TooMuchMemory { file: String },
    #[error("cannot build the kustomization in {folder}: {cause}")]
    Kustomize { folder: String, cause: String },
}

/// Reads the resources in a YAML or JSON stream. `file` names it in errors.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Error> {
    manifests(file, bytes, check(file, bytes, bytes.len())?)
}

/// As [`parse`], unless the values would take more than `room` bytes of memory. It takes their size off `room`.
pub(crate) fn parse_within(
    file: &str,
    bytes: &[u8],
    room: &mut usize,
) -> Result<Vec<Manifest>, Error> {
    let too_large = || Error::TooMuchMemory { file: file.into() };
    if yaml::memory_to_check(bytes) > *room {
        return Err(too_large());
    }
    let stream = check(file, bytes, bytes.len())?;
    *room = room
        .checked_sub(stream.parsed_size().map_err(|it| malformed(file, it))?)
        .ok_or_else(too_large)?;
    manifests(file, bytes, stream)
}

fn check<'a>(file: &str, bytes: &'a [u8], input_bytes: usize) -> Result<Stream<'a>, Error> {
    Stream::check(file, bytes, input_bytes).map_err(|error| malformed(file, error))
}

fn manifests(file: &str, bytes: &[u8], stream: Stream) -> Result<Vec<Manifest>, Error> {
    let is_helm_output = bytes.split(|it| *it == b'\n').any(|line| line.starts_with(b"# Source: "));
    let name = Arc::<str>::from(file);
    let at = |line| Origin { file: name.clone(), line, item: None };
    let mut manifests = Vec::new();
    for Document { value, line, repeated_keys } in
        stream.documents().map_err(|it| malformed(file, it))?
    {
        let warnings = repeated_keys.into_iter().map(|line| {
            format!("{}: this key repeats an earlier one, whose value is lost", at(line))
        });
        if !value.is_null() {
            let whole = Manifest {
                value,
                origin: at(line),
                warnings: warnings.collect(),
                is_helm_output,
                chart: None,
            };
            flatten(whole, &mut manifests)?;
        }
    }
    if let (Some(first), Some((line, warning))) = (manifests.first_mut(), stream.first_misread()) {
        first.warnings.push(format!("{}: {warning}", at(line)));
    }
    Ok(manifests)
}

fn malformed(file: &str, SyntaxError { line, cause }: SyntaxError) -> Error {
    Error::Malformed { origin: Origin { file: file.into(), line, item: None }, cause }
}

/// Adds a resource to `manifests`, or the items of a list.
fn flatten(mut manifest: Manifest, manifests: &mut Vec<Manifest>) -> Result<(), Error> {
    let malformed = |origin, cause: &str| Error::Malformed { origin, cause: cause.to_owned() };
    // Flux has a resource of this kind too, in a group of its own. The file need not name either.
    let is_named_so =
        Path::new(&*manifest.origin.file).file_stem() == Some("kustomization".as_ref());
    if manifest.group() == "kustomize.config.k8s.io" || (is_named_so && manifest.group().is_empty())
    {
        return Err(malformed(manifest.origin, "this is a kustomization; give its folder to -k"));
    }
    if let Err(cause) = check_identity(&manifest.value) {
        return Err(malformed(manifest.origin, cause));
    }
    let item_kind = manifest.kind().strip_suffix("List").map(str::to_owned);
    let (Some(item_kind), Some(items)) = (item_kind, manifest.value.get_mut("items")) else {
        manifests.push(manifest);
        return Ok(());
    };
    let items = match items.take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(malformed(manifest.origin, "`items` must be a list")),
    };
    for (index, mut value) in items.into_iter().enumerate() {
        // The server leaves the type out of a typed list's items.
        if let Some(fields) = value.as_object_mut().filter(|_| !item_kind.is_empty()) {
            fields.entry("kind").or_insert_with(|| item_kind.as_str().into());
            fields.entry("apiVersion").or_insert_with(|| manifest.api_version().into());
        }
        let origin = Origin { item: Some(index + 1), ..manifest.origin.clone() };
        let warnings = std::mem::take(&mut manifest.warnings);
        flatten(
            Manifest {
                value,
                origin,
                warnings,
                is_helm_output: manifest.is_helm_output,
                chart: None,
            },
            manifests,
        )?;
    }
    Ok(())
}

fn check_identity(value: &Value) -> Result<(), &'static str> {
    let is_text = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let is_optional_text = |value: &Value| value.is_null() || value.is_string();
    let metadata = &value["metadata"];
    if value.is_array() {
        Err("expected a resource, but found a list; separate resources with `---`")
    } else if !value.is_object() {
        Err("expected a resource, with `apiVersion` and `kind`, but found plain text")
    } else if !is_text(&value["kind"]) {
        Err("this document has no `kind`, so it is not a Kubernetes resource")
    } else if !is_text(&value["apiVersion"]) {
        Err("this resource has no `apiVersion`")
    } else if !(metadata.is_null() || metadata.is_object()) {
        Err("`metadata` must be a mapping")
    } else if !is_optional_text(&metadata["name"]) {
        Err("`metadata.name` must be a string; put it in quotes")
    } else if !is_optional_text(&metadata["namespace"]) {
        Err("`metadata.namespace` must be a string; put it in quotes")
    } else {
        Ok(())
    }
}
