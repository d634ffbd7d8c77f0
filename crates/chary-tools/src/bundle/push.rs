//! Storing a revision, and then pointing the Bundle at it.

use chary_api::bundle::{Bundle, BundleSpec};
use chary_api::common::{Approval, Mode};
use chary_client::Patch;
use chary_kinds::bundle::revision::Content;
use chary_plan::{Failure, Reason, kubernetes};
use serde_json::{Value, json};

use super::input::Draft;
use super::{BundleClient, FIELD_MANAGER, Input};
use crate::Notes;
use crate::json::compact;
use crate::manifest::Manifest;

/// Against other pushes, and the operator's writes of the status.
const TRIES: usize = 20;

/// What a push sets besides the revision. `None` leaves a field as it is.
#[derive(Default)]
pub struct Settings {
    pub mode: Option<Mode>,
    pub approval: Option<Approval>,
    pub service_account: Option<String>,
    /// It is stored with the revision.
    pub message: Option<String>,
}

pub struct Pushed {
    pub revision: i64,
    /// False if the input equals the revision that was wanted already.
    pub is_new: bool,
    pub resources: usize,
    pub notes: Notes,
}

impl BundleClient<'_> {
    pub async fn push(&self, input: Input, settings: &Settings) -> Result<Pushed, Failure> {
        if let Input::Manifests(manifests) = &input {
            for Manifest { value, origin, .. } in manifests {
                let unmasked = kubernetes::check_unmasked(&kubernetes::content(value), None);
                unmasked.map_err(|it| it.context(kubernetes::identity(value)).context(origin))?;
            }
        }
        let bundle = self.existing_or_new().await?;
        self.check_not_deleted(&bundle)?;
        self.check_has_no_source(&bundle)?;
        let draft = self.draft(&bundle, input).await?;
        self.push_draft(&bundle, draft, settings, &json!({})).await
    }

    /// `bundle` is the Bundle as it is, or as it would be made. `annotations` are for one that is new.
    pub(super) async fn push_draft(
        &self,
        bundle: &Bundle,
        mut draft: Draft,
        settings: &Settings,
        annotations: &Value,
    ) -> Result<Pushed, Failure> {
        self.note_argo_labels(bundle, &draft.content.manifests, &mut draft.notes).await;
        let same = self.wanted_if_equal(bundle, &draft).await;
        let Draft { mut content, values, mut notes } = draft;
        let current = bundle.spec.revision.filter(|_| bundle.metadata.uid.is_some());
        if let Some(inline) = &bundle.spec.manifests {
            let manifests = inline.iter().map(|it| it.0.clone()).collect();
            let number = self
                .store()
                .store(&Content { manifests, ..Content::default() }, None, None)
                .await?;
            notes.add(&self.at, format!("its inline manifests are now revision {number}"));
        }
        let revision = match same {
            Some(number) => number,
            None => {
                content.message.clone_from(&settings.message);
                content.pushed_by = self.cluster.user_name().await.ok().flatten();
                // A number that Git names ahead of its push is free, unless a rollout has had it.
                let was_used =
                    |number: &i64| bundle.status.as_ref().is_some_and(|it| it.has_known(*number));
                let lost =
                    current.map(|number| if was_used(&number) { number } else { number - 1 });
                self.store().store(&content, values.as_ref(), lost).await?
            }
        };
        let before =
            self.point_at(revision, settings, annotations, current.max(Some(revision))).await?;

        if let Err(failure) = self.store().trim(&before, revision).await {
            notes.add(&self.at, format!("old revisions were not removed: {failure}"));
        }
        Ok(Pushed { revision, is_new: same.is_none(), resources: content.manifests.len(), notes })
    }

    /// Which revisions a Bundle has is its source's to say.
    fn check_has_no_source(&self, bundle: &Bundle) -> Result<(), Failure> {
        bundle.spec.source.as_ref().map_or(Ok(()), |source| {
            let message = format!(
                "{} follows {source}, so it takes no push; change what is there, as `chary bundle publish` does for a registry. \
                 To push from now on, replace its spec.source with spec.revision: {}",
                self.at,
                bundle.wanted_revision().unwrap_or(1)
            );
            Err(Failure::new(Reason::Conflict, message))
        })
    }

    /// Returns the Bundle as it was. It fails if that wants a revision after `newest`, which another push stored.
    pub(super) async fn point_at(
        &self,
        revision: i64,
        settings: &Settings,
        annotations: &Value,
        newest: Option<i64>,
    ) -> Result<Bundle, Failure> {
        let Settings { mode, approval, service_account, .. } = settings;
        let mut spec = compact(json!({
            "revision": revision, "mode": mode, "approval": approval, "serviceAccountName": service_account,
        }));
        for _ in 0..TRIES {
            let (written, before) = match self.find().await? {
                Some(bundle) if bundle.spec.revision > newest => {
                    let later = bundle.spec.revision.unwrap_or_default();
                    return Err(Failure::new(
                        Reason::Conflict,
                        format!(
                            "another push has pointed {} at revision {later}; to have this one, revision {revision}, push again",
                            self.at
                        ),
                    ));
                }
                Some(bundle) => {
                    self.check_not_deleted(&bundle)?;
                    self.check_has_no_source(&bundle)?;
                    spec["manifests"] = Value::Null;
                    let metadata = json!({"resourceVersion": bundle.metadata.resource_version});
                    let patch = json!({"metadata": metadata, "spec": spec});
                    let live = kubernetes::whole(json!(bundle));
                    (
                        self.cluster
                            .merge_patch::<Value>(Patch::of(&self.at, &live, &patch), FIELD_MANAGER)
                            .await,
                        bundle,
                    )
                }
                None => {
                    let bundle = self.with_spec(BundleSpec::of_revision(revision));
                    let mut new = json!(bundle);
                    new["spec"] = compact(spec.clone());
                    new["metadata"]["annotations"] = annotations.clone();
                    (self.cluster.create(&new, FIELD_MANAGER).await, bundle)
                }
            };
            match written {
                Err(error) if error.is_stale() => {}
                written => return written.map(|_| before).map_err(Into::into),
            }
        }
        Err(Failure::stale(&self.at))
    }
}
