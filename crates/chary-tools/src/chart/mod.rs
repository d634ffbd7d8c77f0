//! `--chart`: a chart, rendered by Helm itself as `helm upgrade --install` would render it in this cluster.
//!
//! Helm writes each rendering into a folder. It then neither checks who owns the resources, nor needs the kinds of
//! the chart's own CRDs to be served. The plan does both.

mod helm;
pub(crate) mod marks;
mod output;
mod relay;
mod templates;
mod values;

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use chary_client::Cluster;
use chary_client::yaml::Stream;
use chary_kinds::bundle::origin::{Chart, Values};
use chary_plan::{Failure, Reason, Scrubber};
use serde_json::Value;
use tempfile::TempDir;

use self::helm::Helm;
pub use self::helm::HelmEnvironment;
use self::output::Output;
use self::relay::Relay;
pub use self::values::EarlierValues;
use crate::json::text;
use crate::manifest::{MAX_BYTES, Manifest};

/// A chart and its values, as Helm's flags name them.
#[derive(Default)]
pub struct ChartSource {
    /// A folder, an archive, a URL, `REPOSITORY/NAME`, or a name in `repo`.
    pub chart: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    /// Files, URLs, or `-` for standard input.
    pub values: Vec<String>,
    pub set: Vec<String>,
    pub set_string: Vec<String>,
    pub earlier_values: EarlierValues,
    pub release: Option<String>,
    pub environment: HelmEnvironment,
}

/// The release that a chart is rendered for.
pub(crate) struct Release {
    pub name: String,
    pub namespace: String,
    pub is_upgrade: bool,
    /// The values of its last revision.
    pub values: Option<Values>,
}

pub(crate) struct Rendered {
    pub crds: Vec<Manifest>,
    pub templates: Vec<Manifest>,
    pub chart: Chart,
    pub values: Values,
    /// Whether the templates read [Helm's marks](marks).
    pub reads_marks: bool,
    /// Whether two renderings are the same.
    pub is_stable: bool,
    /// For a rendering without a cluster: what the templates would ask one.
    pub unanswered: Vec<&'static str>,
}

/// One run of `--chart`. Its folder holds secrets, and only the user can read it.
struct Workspace {
    folder: TempDir,
    helm: Helm,
}

impl ChartSource {
    /// Without a `cluster`, `lookup` finds nothing, and `.Capabilities` are Helm's defaults.
    pub(crate) async fn render(
        &self,
        cluster: Option<&Cluster>,
        release: Release,
    ) -> Result<Rendered, Failure> {
        let helm = Helm { environment: self.environment.clone(), secrets: Scrubber::default() };
        let mut work = Workspace { folder: private_folder().map_err(cannot_write)?, helm };
        let mut flags = work.flags_of(self)?;
        let (chart, (server_flags, given)) = rayon::join(
            || work.describe(self),
            || rayon::join(|| work.helm.server_flags(), || work.merge(&flags)),
        );
        let ((path, mut chart, mut defaults), mut given) = (chart?, given?);
        if let Some(base) =
            self.earlier_values.base(release.values.as_ref(), !values::is_empty(&given))
        {
            flags.insert(0, work.values_flag("earlier", &base.given)?);
            given = if values::is_empty(&given) { base.given.clone() } else { work.merge(&flags)? };
            if self.earlier_values == EarlierValues::Reuse && !base.defaults.is_null() {
                flags.insert(
                    0,
                    work.values_flag("defaults", &values::reverting(&defaults, &base.defaults))?,
                );
                defaults = base.defaults.clone();
            }
        }
        values::note_secrets(&given, &mut work.helm.secrets);

        flags
            .extend(["--include-crds".into(), format!("--namespace={}", release.namespace).into()]);
        flags.extend(release.is_upgrade.then(|| "--is-upgrade".into()));
        flags.extend(server_flags?.iter().filter(|_| cluster.is_some()).map(Into::into));
        flags.extend(["--".into(), release.name.clone().into(), path.clone().into()]);
        let mut renderings = work.render_twice("cluster", &flags);
        if let Some(cluster) = cluster.filter(|_| !release.is_upgrade) {
            // A template may fail for want of the chart's own CRDs, as when it looks up one of their kinds.
            let crds = match &renderings {
                Ok((output, _)) => output.crds.clone(),
                Err(_) => work.all_crds(&path),
            };
            if let Some(relay) =
                Relay::start(cluster, &crds, &self.environment, work.folder.path()).await?
            {
                work.helm.environment.clone_from(&relay.environment);
                renderings = tokio::task::block_in_place(|| work.render_twice("relay", &flags));
            }
        }
        let (output, second) = renderings?;
        chart.unstable_secrets = output.unstable_secrets(&second, &release.namespace);
        chart.crds = output.crds.iter().filter_map(|it| Some(it.name()?.to_owned())).collect();
        (chart.release, chart.namespace) = (release.name, release.namespace);
        let is_stable = output
            .templates
            .iter()
            .map(|it| &it.value)
            .eq(second.templates.iter().map(|it| &it.value));
        let is_asked = |word: &&str| {
            cluster.is_none() && templates::any(&path, |it| templates::acts_on(it, word))
        };
        let Output { crds, templates } = output;
        Ok(Rendered {
            crds,
            templates,
            chart,
            values: Values { given, defaults },
            reads_marks: templates::any(&path, marks::are_read_by),
            is_stable,
            unanswered: ["lookup", ".Capabilities", ".Release.IsUpgrade", ".Release.IsInstall"]
                .into_iter()
                .filter(is_asked)
                .collect(),
        })
    }
}

impl Workspace {
    /// Helm's flags for the given values. Each file is copied, since a pipe can be read only once.
    fn flags_of(&self, source: &ChartSource) -> Result<Vec<OsString>, Failure> {
        let mut flags = Vec::new();
        for (index, file) in source.values.iter().enumerate() {
            if file.contains("://") {
                flags.push(format!("--values={file}").into());
                continue;
            }
            let mut content = Vec::new();
            let read = match file.as_str() {
                "-" => io::stdin().take(MAX_BYTES).read_to_end(&mut content),
                _ => {
                    fs::File::open(file).and_then(|it| it.take(MAX_BYTES).read_to_end(&mut content))
                }
            };
            read.map_err(|error| Failure::invalid(format!("cannot read {file}: {error}")))?;
            // Helm's error would name the copy.
            yaml(file, &content)?;
            flags.push(self.file_flag(&format!("values-{index}"), &content)?);
        }
        flags.extend(source.set.iter().map(|it| format!("--set={it}").into()));
        flags.extend(source.set_string.iter().map(|it| format!("--set-string={it}").into()));
        Ok(flags)
    }

    fn values_flag(&self, name: &str, values: &Value) -> Result<OsString, Failure> {
        self.file_flag(name, values.to_string().as_bytes())
    }

    fn file_flag(&self, name: &str, content: &[u8]) -> Result<OsString, Failure> {
        let path = self.folder.path().join(name);
        fs::write(&path, content).map_err(cannot_write)?;
        Ok(flag("--values=", &path))
    }

    /// The values of `flags` as one document, merged by Helm as it would store them in a release.
    fn merge(&self, flags: &[OsString]) -> Result<Value, Failure> {
        if flags.is_empty() {
            return Ok(Value::Object(Default::default()));
        }
        let empty = self.folder.path().join("empty");
        let manifest = "{apiVersion: v2, name: empty, version: 1.0.0}";
        fs::create_dir_all(&empty)
            .and_then(|()| fs::write(empty.join("Chart.yaml"), manifest))
            .map_err(cannot_write)?;
        let arguments =
            ["empty".into(), empty.into(), "--dry-run=client".into(), "--output=json".into()];
        let release = self.helm.run("install", arguments.iter().chain(flags))?;
        let mut release: Value = serde_json::from_slice(&release).map_err(|_| {
            Failure::new(Reason::Internal, "`helm install --dry-run` printed no JSON")
        })?;
        Ok(release.get_mut("config").map_or_else(|| Value::Object(Default::default()), Value::take))
    }

    /// Where the chart is on disk, its name and version, and its default values.
    fn describe(&self, source: &ChartSource) -> Result<(PathBuf, Chart, Value), Failure> {
        let path = self.fetch(source)?;
        let show = |verb| yaml(&source.chart, &self.helm.run(verb, [Path::new("--"), &path])?);
        let (metadata, defaults) = rayon::join(|| show("show chart"), || show("show values"));
        let (metadata, defaults) = (metadata?, defaults?);
        let (name, version) = (text(&metadata["name"]).into(), text(&metadata["version"]).into());
        let defaults =
            if defaults.is_null() { Value::Object(Default::default()) } else { defaults };
        Ok((path, Chart { name, version, ..Chart::default() }, defaults))
    }

    /// A chart that is not on disk is downloaded once, so that each rendering is of the same one.
    fn fetch(
        &self,
        ChartSource { chart, repo, version, .. }: &ChartSource,
    ) -> Result<PathBuf, Failure> {
        if repo.is_none() && (Path::new(chart).exists() || chart.starts_with(['.', '/'])) {
            return Ok(chart.into());
        }
        let folder = self.folder.path().join("download");
        fs::create_dir(&folder).map_err(cannot_write)?;
        let mut arguments = vec![flag("--destination=", &folder)];
        arguments.extend(repo.iter().map(|it| format!("--repo={it}").into()));
        arguments.extend(version.iter().map(|it| format!("--version={it}").into()));
        self.helm.run("pull", arguments.into_iter().chain(["--".into(), chart.into()]))?;
        let archive = fs::read_dir(&folder).ok().and_then(|mut files| files.next()?.ok());
        archive
            .map(|it| it.path())
            .ok_or_else(|| Failure::invalid(format!("`helm pull` found no {chart}")))
    }

    /// Two renderings, which differ where the chart makes values up.
    fn render_twice(&self, name: &str, flags: &[OsString]) -> Result<(Output, Output), Failure> {
        let render = |number: u8| {
            let folder = self.folder.path().join(format!("{name}-{number}"));
            fs::create_dir(&folder).map_err(cannot_write)?;
            self.helm
                .run("template", [&flag("--output-dir=", &folder)].into_iter().chain(flags))?;
            Output::read(&folder)
        };
        let (first, second) = rayon::join(|| render(1), || render(2));
        Ok((first?, second?))
    }

    /// The CRDs of a chart that does not render, with those of all its subcharts. If they cannot be read, the
    /// rendering's own error is the one to tell.
    fn all_crds(&self, chart: &Path) -> Vec<Manifest> {
        let text = self.helm.run("show crds", [Path::new("--"), chart]).unwrap_or_default();
        let documents = Stream::check("crds", &text, text.len()).and_then(|it| it.documents());
        documents.into_iter().flatten().map(|it| Manifest::made(it.value)).collect()
    }
}

fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("chary-").tempdir()
}

fn flag(name: &str, path: &Path) -> OsString {
    OsString::from_iter([name.as_ref(), path.as_os_str()])
}

/// The first document of `bytes`, or null.
fn yaml(file: &str, bytes: &[u8]) -> Result<Value, Failure> {
    let documents = Stream::check(file, bytes, bytes.len()).and_then(|it| it.documents());
    let documents =
        documents.map_err(|it| Failure::invalid(format!("{file}:{}: {}", it.line, it.cause)))?;
    Ok(documents.into_iter().map(|it| it.value).find(|it| !it.is_null()).unwrap_or_default())
}

fn cannot_write(error: io::Error) -> Failure {
    Failure::new(Reason::Internal, format!("cannot write to the temporary folder: {error}"))
}
