//! An observing Bundle of what already runs, whose plan is empty.

use std::mem::take;

use chary_api::bundle::{ADOPTED_ANNOTATION, Bundle, BundleSpec};
use chary_api::common::Mode;
use chary_kinds::bundle::origin::Origin;
use chary_kinds::bundle::revision::Content;
use chary_plan::kubernetes::hook::{self, Usage};
use chary_plan::kubernetes::{self, PreviousOwner};
use chary_plan::{Action, Change, Failure, Path, Reason, Segment};
use serde_json::{Value, json};

use super::candidates::Candidates;
use super::input::Draft;
use super::{BundleClient, Pushed, Settings, helm};
use crate::adopt::{SecretData, Selection, adopt};
use crate::manifest::Manifest;
use crate::retire::{HelmMarks, OldOwner, Subject};
use crate::{Generated, Notes, Retirements};

impl BundleClient<'_> {
    pub async fn adopt(
        &self,
        selection: &Selection,
        account: Option<String>,
    ) -> Result<(Pushed, Retirements), Failure> {
        if self.find().await?.is_some() {
            let message = format!("{} exists already; `chary bundle push` changes it", self.at);
            return Err(Failure::new(Reason::Conflict, message));
        }
        let bundle = self.with_spec(BundleSpec::of_revision(1));
        let (draft, retirements) = match selection {
            Selection::HelmRelease(release) => self.of_release(&bundle, release).await?,
            other => {
                let Generated { mut resources, notes, retirements, .. } =
                    adopt(self.cluster, other, self.namespace(), None, SecretData::Included)
                        .await?;
                let manifests =
                    resources.iter_mut().map(|it| it["spec"]["manifest"].take()).collect();
                let content = Content {
                    manifests,
                    origin: Origin::Adoption { chart: None },
                    ..Content::default()
                };
                (Draft { content, values: None, notes }, retirements)
            }
        };
        let settings = Settings {
            mode: Some(Mode::Observe),
            approval: None,
            service_account: account,
            message: None,
        };
        let annotations = json!({ADOPTED_ANNOTATION: "true"});
        Ok((self.push_draft(&bundle, draft, &settings, &annotations).await?, retirements))
    }

    /// It starts from what the chart rendered, so that the next rendering differs by its real changes only.
    async fn of_release(
        &self,
        bundle: &Bundle,
        release: &str,
    ) -> Result<(Draft, Retirements), Failure> {
        let (mut notes, mut retirements) = (Notes::default(), Retirements::default());
        let mut revisions = helm::revisions(self.cluster, self.namespace(), release).await?;
        // What runs is of the last revision, as far as that got. The next `helm upgrade` would reuse the values of the first.
        let hooks = revisions.last_mut().map(|it| take(&mut it.hooks)).unwrap_or_default();
        let reads_marks = revisions.last().is_some_and(|it| it.reads_marks);
        let marks = if reads_marks { HelmMarks::Stay } else { HelmMarks::LabelStays };
        let base = revisions.iter_mut().max_by_key(|it| (it.status == "deployed", it.number));
        let (chart, values, stored_in) = base
            .map(|it| (take(&mut it.chart), take(&mut it.values), take(&mut it.stored_in)))
            .unwrap_or_default();
        let mut candidates = Candidates::of(self.cluster, &chart, revisions, &mut notes).await?;
        let newest =
            |candidates: &Candidates| self.placed_in(&chart.namespace, candidates.newest());
        let origin = Origin::Adoption { chart: Some(chart.clone()) };
        let (mut manifests, rendered, preview) = loop {
            let mut rendered =
                self.prepared(newest(&candidates)?, &origin, &mut Notes::default())?;
            let others: Vec<_> =
                rendered.extract_if(.., |it| origin.usage(it) != Usage::Resource).collect();
            let content = Content {
                manifests: rendered.clone(),
                origin: origin.clone(),
                ..Content::default()
            };
            let preview = self.preview(bundle.clone(), content).await?;
            if !candidates.drop_refused(&preview.changes) {
                break (others, rendered, preview);
            }
        };
        // Only the last round's notes are of interest.
        self.prepared(newest(&candidates)?, &origin, &mut notes)?;
        for (manifest, change) in rendered.into_iter().zip(&preview.changes) {
            let live = change.live().map(|live| live.whole.expose());
            if live.is_some_and(|live| !candidates.belongs_to_release(change.at(), live)) {
                notes.add(
                    change.at(),
                    "left out: the release names it, but it is not the release's",
                );
                continue;
            }
            manifests.extend(as_it_runs(manifest, change, &mut notes)?);
            let Some(live) = live else { continue };
            for owner in PreviousOwner::of(live) {
                retirements.add(OldOwner::of_rendered(owner, &stored_in, marks), Subject::of(live));
            }
        }
        for Manifest { value, .. } in self.placed_in(&chart.namespace, hooks)? {
            manifests.extend(self.as_hook_left_it(value, &mut notes).await?);
        }
        let manifests =
            manifests.into_iter().map(|value| Manifest::made(without_flux_labels(value))).collect();
        let content = Content {
            manifests: self.prepared(manifests, &origin, &mut notes)?,
            origin,
            ..Content::default()
        };
        Ok((Draft { content, values: Some(values), notes }, retirements))
    }

    /// The manifest of a hook, with the data of the object that the hook has left. Helm's record has the data of its
    /// last rendering, which was never written if the hook is for the install alone. `None` if its kind is not served.
    async fn as_hook_left_it(
        &self,
        mut hook: Value,
        notes: &mut Notes,
    ) -> Result<Option<Value>, Failure> {
        let at = kubernetes::identity(&hook);
        let at = match self.cluster.locate(at.clone(), self.namespace()).await {
            Err(error) if error.missing.is_some() => {
                notes.add(at, "left out: it is a hook, and the cluster no longer serves its kind");
                return Ok(None);
            }
            at => at?,
        };
        let holds_data =
            at.group().is_empty() && matches!(at.kind.as_str(), "Secret" | "ConfigMap");
        if holds_data
            && !at.name.is_empty()
            && let Some(live) = self.cluster.get(&at).await?.filter(hook::is_hook)
        {
            for field in ["data", "stringData", "binaryData"] {
                Path::of([field]).copy(&live, &mut hook)?;
            }
        }
        Ok(Some(hook))
    }
}

/// Flux puts its labels into the manifest that Helm stores. A Bundle that had them would undo Flux's retirement.
fn without_flux_labels(mut manifest: Value) -> Value {
    for key in ["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"] {
        Path::of(["metadata", "labels", key]).remove(&mut manifest);
    }
    manifest
}

/// `manifest` with the live value wherever that is another. `None` if nothing runs.
fn as_it_runs(
    mut manifest: Value,
    change: &Change,
    notes: &mut Notes,
) -> Result<Option<Value>, Failure> {
    let (at, live) = (change.at(), change.live().map(|live| live.content.expose()));
    let live = match (live, change.failure()) {
        (_, Some(failure)) if failure.reason != Reason::Invalid => {
            return Err(failure.clone().context(at));
        }
        (None, _) => {
            notes.add(at, "left out: the release has it, and the cluster does not");
            return Ok(None);
        }
        (Some(_), Some(refusal)) => {
            notes
                .add(at, format!("it no longer fits the release, and shows as blocked: {refusal}"));
            return Ok(Some(manifest));
        }
        (Some(live), None) => live,
    };
    for field in change.plan().changes.iter().filter(|_| change.plan().action == Action::Update) {
        // Positions shift, so such a list is taken whole.
        let path: Path = field
            .path
            .segments()
            .iter()
            .take_while(|it| !matches!(it, Segment::Index(_)))
            .cloned()
            .collect();
        kubernetes::pin(&mut manifest, std::slice::from_ref(&path), live)?;
        notes.add(
            at,
            format!("{path} has changed since Helm wrote it, and is adopted as it is now"),
        );
    }
    Ok(Some(manifest))
}
