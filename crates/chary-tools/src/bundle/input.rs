//! From a command's input to a revision: manifests as they are given, or a chart rendered for this Bundle.

use chary_api::REJECT_ANNOTATION;
use chary_api::bundle::Bundle;
use chary_kinds::bundle::origin::{Chart, Origin, Values};
use chary_kinds::bundle::revision::Content;
use chary_plan::{Failure, Path, Reason};
use chary_source::revision::{normalize, origin_of};
use serde_json::Value;

use super::{BundleClient, helm};
use crate::Notes;
use crate::chart::{ChartSource, Release, Rendered, marks};
use crate::manifest::Manifest;

/// What a command is given for a Bundle or a Helm release.
pub enum Input {
    Manifests(Vec<Manifest>),
    Chart(Box<ChartSource>),
}

/// A revision that is not stored yet.
#[derive(Default)]
pub(crate) struct Draft {
    pub content: Content,
    pub values: Option<Values>,
    pub notes: Notes,
}

impl BundleClient<'_> {
    /// `bundle` is the Bundle as it is, or as a first push would make it.
    pub(crate) async fn draft(&self, bundle: &Bundle, input: Input) -> Result<Draft, Failure> {
        let (manifests, origin, values) = match input {
            Input::Manifests(manifests) => {
                self.check_is_not_among(&manifests)?;
                let origin = origin_of(&manifests);
                (manifests, origin, None)
            }
            Input::Chart(source) => {
                let release = self.release(bundle, source.release.as_deref()).await?;
                let Rendered { crds, mut templates, chart, values, reads_marks, .. } =
                    source.render(Some(self.cluster), release).await?;
                if reads_marks {
                    marks::set_as_chary(&mut templates, &chart)?;
                }
                let manifests = self.placed_in(&chart.namespace, [crds, templates].concat())?;
                (manifests, Origin::Chart { chart }, Some(values))
            }
        };
        let mut notes = Notes::default();
        let manifests = self.prepared(manifests, &origin, &mut notes)?;
        Ok(Draft { content: Content { manifests, origin, ..Content::default() }, values, notes })
    }

    /// A file with the Bundle itself is not the Bundle's content, and as such would prune every target.
    fn check_is_not_among(&self, manifests: &[Manifest]) -> Result<(), Failure> {
        let is_itself = |it: &&Manifest| {
            (it.group(), it.kind(), it.name()) == (chary_api::GROUP, "Bundle", Some(&self.at.name))
                && it.namespace().is_none_or(|namespace| namespace == self.namespace())
        };
        manifests.iter().find(is_itself).map_or(Ok(()), |it| {
            let message = format!("this is {} itself, and not its content; `chary plan -f` without --bundle shows what applying it does", self.at);
            Err(Failure::invalid(message).context(&it.origin))
        })
    }

    /// The release that the Bundle stands for: that of its last chart, or else Helm's own of that name.
    async fn release(&self, bundle: &Bundle, name: Option<&str>) -> Result<Release, Failure> {
        let is_upgrade = !chary_kinds::bundle::history(bundle, &Origin::default()).awaits_install();
        if let Some((chart, values)) = self.last_chart(base_revision(bundle)).await? {
            let name = name.map_or(chart.release, Into::into);
            return Ok(Release { name, namespace: chart.namespace, is_upgrade, values });
        }
        let (name, namespace) =
            (name.unwrap_or(&self.at.name).to_owned(), self.namespace().to_owned());
        Ok(match helm::base_of_upgrade(self.cluster, &namespace, &name).await {
            Ok(base) => Release {
                name,
                namespace: base.chart.namespace,
                is_upgrade: true,
                values: Some(base.values),
            },
            Err(failure) if failure.reason == Reason::NotFound => {
                Release { name, namespace, is_upgrade, values: None }
            }
            Err(failure) => return Err(failure),
        })
    }

    /// The chart and the values of the newest revision up to `wanted` that is of a chart.
    async fn last_chart(
        &self,
        wanted: Option<i64>,
    ) -> Result<Option<(Chart, Option<Values>)>, Failure> {
        let Some(wanted) = wanted else { return Ok(None) };
        for (number, head) in self.history().await?.heads.range(..=wanted).rev() {
            let header = self.revisions().header(head).transpose()?;
            if let Some(chart) = header.as_ref().and_then(|it| it.origin.chart()) {
                return Ok(Some((chart.clone(), self.revisions().values(head, *number)?)));
            }
        }
        Ok(None)
    }

    /// `manifests` of a release in `namespace`. Without a namespace of its own, a manifest would get the Bundle's.
    pub(super) fn placed_in(
        &self,
        namespace: &str,
        mut manifests: Vec<Manifest>,
    ) -> Result<Vec<Manifest>, Failure> {
        for manifest in manifests
            .iter_mut()
            .filter(|it| namespace != self.namespace() && it.namespace().is_none())
        {
            Path::of(["metadata", "namespace"]).set(&mut manifest.value, namespace.into())?;
        }
        Ok(manifests)
    }

    pub(super) fn prepared(
        &self,
        input: Vec<Manifest>,
        source: &Origin,
        notes: &mut Notes,
    ) -> Result<Vec<Value>, Failure> {
        normalize(input, source, self.namespace(), notes)
    }

    /// The number of the wanted revision, if storing `draft` would add nothing to it. A revision that cannot be read
    /// is mended by the new one.
    pub(super) async fn wanted_if_equal(&self, bundle: &Bundle, draft: &Draft) -> Option<i64> {
        let number = bundle.wanted_revision().filter(|_| bundle.metadata.uid.is_some())?;
        let stored = self.read_revision(number).await.ok()?;
        let label = |origin: &Origin| {
            origin.chart().map(|it| (it.name.clone(), it.version.clone(), it.release.clone()))
        };
        let is_same_chart = match &draft.values {
            Some(values) => {
                label(&stored.origin) == label(&draft.content.origin)
                    && self.values_of(number).await.ok()?.is_some_and(|it| it.given == values.given)
            }
            None => true,
        };
        (is_same_chart && stored.manifests == draft.content.manifests).then_some(number)
    }
}

/// The revision whose values the next one starts from. Helm, too, passes over a revision that has failed. Values that
/// were rejected must not come back with the next push either.
fn base_revision(bundle: &Bundle) -> Option<i64> {
    let wanted = bundle.wanted_revision().filter(|_| bundle.metadata.uid.is_some())?;
    let Some(status) = &bundle.status else { return Some(wanted) };
    let annotation = bundle.metadata.annotations.as_ref().and_then(|it| it.get(REJECT_ANNOTATION));
    // The annotation tells of a rejection before the operator has seen it.
    let is_rejected = status.common.plan.as_ref().is_some_and(|plan| {
        annotation.is_some_and(|it| it.split(' ').next() == Some(&plan.id))
            || status.common.rejection.as_ref().is_some_and(|it| it.id == plan.id)
    });
    let base = status.applied_revision.filter(|_| is_rejected).unwrap_or(wanted);
    let has_failed = status.common.rollout.as_ref().is_some_and(|it| it.failure_of(base).is_some());
    Some(status.last_healthy_revision.filter(|_| has_failed).unwrap_or(base))
}
