//! An observing Bundle of what already runs, whose plan is empty.

use chary_api::bundle::{ADOPTED_ANNOTATION, BundleSpec};
use chary_api::common::Mode;
use chary_plan::kubernetes::{self, PreviousOwner, annotations};
use chary_plan::{Action, Change, Failure, Path, Reason, Segment};
use serde_json::{Value, json};

use super::candidates::Candidates;
use super::{BundleClient, Pushed, Settings};
use crate::adopt::{SecretData, Selection, adopt};
use crate::retire::{OldOwner, Subject};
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
        let (manifests, Generated { notes, retirements, .. }) = match selection {
            Selection::HelmRelease(release) => self.of_release(release).await?,
            other => {
                let mut generated =
                    adopt(self.cluster, other, self.namespace(), None, SecretData::Included)
                        .await?;
                let manifests =
                    generated.resources.iter_mut().map(|it| it["spec"]["manifest"].take());
                (manifests.collect(), generated)
            }
        };
        let settings =
            Settings { mode: Some(Mode::Observe), approval: None, service_account: account };
        Ok((
            self.push_prepared(manifests, &settings, &json!({ADOPTED_ANNOTATION: "true"}), notes)
                .await?,
            retirements,
        ))
    }

    /// It starts from what the chart rendered, so that the next rendering differs by its real changes only.
    async fn of_release(&self, release: &str) -> Result<(Vec<Value>, Generated), Failure> {
        let mut generated = Generated::default();
        let mut candidates =
            Candidates::of(self.cluster, self.namespace(), release, &mut generated.notes).await?;
        let bundle = self.with_spec(BundleSpec::of_revision(1));
        let (mut manifests, rendered, preview) = loop {
            let mut rendered =
                self.prepared(&bundle, candidates.newest(), &mut Notes::default())?;
            let skipped: Vec<_> =
                rendered.extract_if(.., |it| annotations::is_skipped(it)).collect();
            let preview = self.preview(bundle.clone(), rendered.clone()).await?;
            if !candidates.drop_refused(&preview.changes) {
                break (skipped, rendered, preview);
            }
        };
        // Only the last round's notes are of interest.
        self.prepared(&bundle, candidates.newest(), &mut generated.notes)?;
        for (manifest, change) in rendered.into_iter().zip(&preview.changes) {
            let live = change.live().map(|live| live.whole.expose());
            if live.is_some_and(|live| !candidates.belongs_to_release(change.at(), live)) {
                generated.notes.add(
                    change.at(),
                    "left out: the release names it, but it is not the release's",
                );
                continue;
            }
            manifests.extend(as_it_runs(manifest, change, &mut generated.notes)?);
            let Some(live) = live else { continue };
            for owner in PreviousOwner::of(live) {
                generated.retirements.add(OldOwner::of_rendered(owner), Subject::of(live));
            }
        }
        Ok((manifests, generated))
    }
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
