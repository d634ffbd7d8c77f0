//! An observing Bundle of what already runs, whose plan is empty.

use std::collections::BTreeMap;

use chary_api::bundle::{ADOPTED_ANNOTATION, BundleSpec};
use chary_api::common::Mode;
use chary_plan::kubernetes::{self, PreviousOwner, annotations};
use chary_plan::{Action, Change, Failure, Path, Reason, Ref, Segment};
use serde_json::{Value, json};

use super::{BundleClient, Pushed, Settings, helm};
use crate::adopt::{SecretData, Selection, adopt};
use crate::manifest::Manifest;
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
        let rendered = self.written_by(release, &mut generated.notes).await?;
        let bundle = self.with_spec(BundleSpec::of_revision(1));
        let mut rendered = self.prepared(&bundle, rendered, &mut generated.notes)?;
        let mut manifests: Vec<_> =
            rendered.extract_if(.., |it| annotations::is_skipped(it)).collect();
        let set = self.preview(bundle, rendered.clone()).await?;
        for (manifest, change) in rendered.into_iter().zip(&set.changes) {
            manifests.extend(as_it_runs(manifest, change, &mut generated.notes)?);
            let Some(live) = change.live().map(|live| live.whole.expose()) else { continue };
            for owner in PreviousOwner::of(live) {
                generated.retirements.add(OldOwner::of_rendered(owner), Subject::of(live));
            }
        }
        Ok((manifests, generated))
    }

    /// The newest manifest of each resource that the release may have written, in an API version that is served.
    async fn written_by(&self, release: &str, notes: &mut Notes) -> Result<Vec<Manifest>, Failure> {
        let mut newest = BTreeMap::new();
        for revision in helm::revisions(self.cluster, self.namespace(), release).await? {
            let helm::Revision { number, status, manifests } = revision;
            if status != "deployed" {
                notes.add(
                    release,
                    format!(
                        "its revision {number} is {status}; what that has written is adopted too"
                    ),
                );
            }
            for mut manifest in manifests {
                let at = kubernetes::identity(&manifest.value);
                let Some(served) = self.served(&at).await? else {
                    notes.add(&at, "left out: the cluster no longer serves its kind");
                    continue;
                };
                if served.api_version != at.api_version {
                    let (old, new) = (&at.api_version, &served.api_version);
                    notes.add(&at, format!("{old} is no longer served, so it is adopted as {new}"));
                    manifest.value["apiVersion"] = new.as_str().into();
                }
                newest.insert(
                    self.cluster.locate(served, self.namespace()).await?.unversioned(),
                    manifest,
                );
            }
        }
        Ok(newest.into_values().collect())
    }

    async fn served(&self, at: &Ref) -> Result<Option<Ref>, Failure> {
        match self.cluster.resolve(&at.api_version, &at.kind).await {
            Ok(_) => Ok(Some(at.clone())),
            Err(error) if error.missing.is_some() => Ok(self.cluster.in_served_version(at).await?),
            Err(error) => Err(Failure::from(error).context(at)),
        }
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
