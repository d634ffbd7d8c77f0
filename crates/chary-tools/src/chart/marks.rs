//! The label and the annotations that Helm sets on each resource of a release.
//!
//! Some charts look a shared resource up, such as an IngressClass, and render it only if it is absent or has their
//! release's marks. Without the marks, the second rendering of such a chart would drop that resource.

use chary_kinds::bundle::origin::Chart;
use chary_plan::kubernetes::CHART_RELEASE;
use chary_plan::kubernetes::hook::HELM_HOOK;
use chary_plan::{Failure, Path};

use crate::manifest::Manifest;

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
