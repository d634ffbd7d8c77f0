//! The label and the annotations that Helm sets on each resource of a release.
//!
//! Some charts look a shared resource up, such as an IngressClass, and render it only if it is absent or has their
//! release's marks. Without the marks, the second rendering of such a chart would drop that resource.

use std::fs::File;
use std::io::Read;
use std::path::Path as FilePath;

use chary_kinds::bundle::origin::Chart;
use chary_plan::kubernetes::CHART_RELEASE;
use chary_plan::kubernetes::hook::HELM_HOOK;
use chary_plan::{Failure, Path};
use flate2::read::GzDecoder;
use walkdir::WalkDir;

use crate::manifest::{MAX_BYTES, Manifest};

pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";

/// Sets the marks as Helm does. A hook gets none.
pub fn set(
    manifests: &mut [Manifest],
    Chart { release, namespace, .. }: &Chart,
) -> Result<(), Failure> {
    set_on_resources(manifests, "labels", "app.kubernetes.io/managed-by", "Helm")?;
    set_on_resources(manifests, "annotations", RELEASE_NAME, release)?;
    set_on_resources(manifests, "annotations", "meta.helm.sh/release-namespace", namespace)
}

/// As [`set`], in a way that does not make Helm look like a previous owner.
pub fn set_as_chary(manifests: &mut [Manifest], chart: &Chart) -> Result<(), Failure> {
    set(manifests, chart)?;
    set_on_resources(manifests, "annotations", CHART_RELEASE, &chart.release)
}

fn set_on_resources(
    manifests: &mut [Manifest],
    map: &str,
    key: &str,
    value: &str,
) -> Result<(), Failure> {
    for manifest in
        manifests.iter_mut().filter(|it| it.value["metadata"]["annotations"][HELM_HOOK].is_null())
    {
        let set = Path::of(["metadata", map, key]).set(&mut manifest.value, value.into());
        set.map_err(|error| Failure::from(error).context(&manifest.origin))?;
    }
    Ok(())
}

/// Whether `template` names the marks in a string, and not only in a comment or a text for people.
pub fn are_read_by(template: &[u8]) -> bool {
    String::from_utf8_lossy(template).contains("\"meta.helm.sh/release-name")
}

/// Whether a template of the chart at `path`, a folder or an archive, reads the marks.
pub(super) fn are_read_in(path: &FilePath) -> bool {
    let files = WalkDir::new(path).follow_links(true).into_iter().flatten();
    files.filter(|it| it.file_type().is_file()).any(|entry| {
        let Ok(file) = File::open(entry.path()) else { return false };
        // The files of a tar archive are in it as they are, so it need not be taken apart.
        let is_archive =
            entry.depth() == 0 || entry.path().extension().is_some_and(|it| it == "tgz");
        let reader: Box<dyn Read> = match is_archive {
            true => Box::new(GzDecoder::new(file)),
            false if entry.path().iter().any(|folder| folder == "templates") => Box::new(file),
            false => return false,
        };
        let mut content = Vec::new();
        reader.take(MAX_BYTES).read_to_end(&mut content).is_ok() && are_read_by(&content)
    })
}
