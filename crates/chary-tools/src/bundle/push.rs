//! Storing a revision, and then pointing the Bundle at it.

use std::collections::hash_map::{Entry, HashMap};

use chary_api::bundle::{ADOPTED_ANNOTATION, Bundle, BundleSpec};
use chary_api::common::{Approval, Mode};
use chary_client::Patch;
use chary_kinds::bundle::revision::check_limits;
use chary_plan::kubernetes::annotations::Occasion;
use chary_plan::kubernetes::{self, annotations};
use chary_plan::{Failure, Reason, Ref};
use serde_json::{Value, json};

use super::BundleClient;
use crate::Notes;
use crate::json::compact;
use crate::manifest::Manifest;
use crate::plan::input::twice;

const FIELD_MANAGER: &str = "chary-bundle";
/// Against other pushes, and the operator's writes of the status.
const TRIES: usize = 20;

/// What a push sets besides the revision. `None` leaves a field as it is.
#[derive(Default)]
pub struct Settings {
    pub mode: Option<Mode>,
    pub approval: Option<Approval>,
    pub service_account: Option<String>,
}

pub struct Pushed {
    pub revision: i64,
    /// False if the input equals the revision that was wanted already.
    pub is_new: bool,
    pub resources: usize,
    pub notes: Notes,
}

impl BundleClient<'_> {
    /// `input` as a revision holds it: without bookkeeping, and in an order of its own.
    pub(crate) fn prepared(
        &self,
        bundle: &Bundle,
        input: Vec<Manifest>,
        notes: &mut Notes,
    ) -> Result<Vec<Value>, Failure> {
        let is_adopted =
            bundle.metadata.annotations.iter().any(|all| all.contains_key(ADOPTED_ANNOTATION));
        let mut sorted = HashMap::new();
        for Manifest { value, origin, warnings } in input {
            warnings.into_iter().for_each(|warning| notes.add(&origin, warning));
            let at = kubernetes::identity(&value);
            // It stays in the revision, which tells the operator not to prune what it names.
            if annotations::is_skipped(&value) && !at.name.is_empty() {
                notes.add(&at, "left alone: it is marked to be skipped");
            } else if annotations::is_left_out(&value) {
                notes.add(&at, "left out: it is a hook, and not for an install or an upgrade");
                continue;
            }
            if is_adopted && annotations::runs_at_install_only(&value) {
                notes.add(
                    &at,
                    "left out: it is a hook for an install, which was before the adoption",
                );
                continue;
            }
            let checked = annotations::stage(&value, Occasion::Upgrade)
                .and(annotations::allowed_in_bundle(&value));
            checked.map_err(|failure| failure.context(&origin))?;
            if at.name.is_empty() {
                return Err(Failure::invalid(format!("this {} has no metadata.name", at.kind))
                    .context(origin));
            }
            let key = Ref {
                namespace: at.namespace.clone().or(self.at.namespace.clone()),
                ..at.unversioned()
            };
            let content = kubernetes::content(&value).expose().clone();
            match sorted.entry(key) {
                Entry::Vacant(slot) => drop(slot.insert((origin, content))),
                Entry::Occupied(first) => {
                    let (first, same) = first.get();
                    notes.add(&origin, twice(&at, (first, same), (&origin, &content))?);
                }
            }
        }
        check_limits(sorted.len(), 0).map_err(|failure| failure.context("the input"))?;
        let mut sorted: Vec<_> = sorted.into_iter().collect();
        sorted.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(sorted.into_iter().map(|(_, (_, manifest))| manifest).collect())
    }

    pub async fn push(&self, input: Vec<Manifest>, settings: &Settings) -> Result<Pushed, Failure> {
        for Manifest { value, origin, .. } in &input {
            let unmasked = kubernetes::check_unmasked(&kubernetes::content(value), None);
            unmasked.map_err(|it| it.context(kubernetes::identity(value)).context(origin))?;
        }
        let mut notes = Notes::default();
        let manifests = self.prepared(&self.existing_or_new().await?, input, &mut notes)?;
        self.push_prepared(manifests, settings, &json!({}), notes).await
    }

    /// `annotations` are for a Bundle that is new.
    pub(super) async fn push_prepared(
        &self,
        manifests: Vec<Value>,
        settings: &Settings,
        annotations: &Value,
        mut notes: Notes,
    ) -> Result<Pushed, Failure> {
        let spec = self.find().await?.map(|bundle| bundle.spec);
        let current = spec.as_ref().and_then(|spec| spec.revision);
        if let Some(inline) = spec.and_then(|spec| spec.manifests) {
            let inline: Vec<_> = inline.into_iter().map(|it| it.0).collect();
            let number = self.store(&inline, None).await?;
            notes.add(&self.at, format!("its inline manifests are now revision {number}"));
        }
        // One that cannot be read is mended by the new one.
        let same = match current {
            Some(number) => {
                self.read_revision(number).await.is_ok_and(|it| it == manifests).then_some(number)
            }
            None => None,
        };
        let revision = match same {
            Some(number) => number,
            None => self.store(&manifests, current).await?,
        };
        let before =
            self.point_at(revision, settings, annotations, current.max(Some(revision))).await?;

        let status = before.status.as_ref();
        let keep =
            [Some(revision), before.spec.revision, status.and_then(|it| it.applied_revision)];
        let limit = usize::try_from(before.spec.history_limit).unwrap_or(usize::MAX);
        if let Err(failure) =
            self.trim(limit, &keep.into_iter().flatten().collect::<Vec<_>>()).await
        {
            notes.add(&self.at, format!("old revisions were not removed: {failure}"));
        }
        Ok(Pushed { revision, is_new: same.is_none(), resources: manifests.len(), notes })
    }

    /// Under the first free number after all that are stored, and after `wanted`, which may have been lost.
    async fn store(&self, manifests: &[Value], wanted: Option<i64>) -> Result<i64, Failure> {
        let (revisions, unique) = (self.revisions(), uuid::Uuid::new_v4().simple().to_string());
        let packed = revisions.pack(manifests, &unique).map_err(|it| it.context("the input"))?;
        let newest =
            self.history().await?.heads.into_keys().next_back().max(wanted).unwrap_or_default();
        for part in revisions.parts(&packed) {
            self.cluster.create(&part, FIELD_MANAGER).await?;
        }
        for number in (1..=TRIES as i64).filter_map(|step| newest.checked_add(step)) {
            match self
                .cluster
                .create(&revisions.head_manifest(&packed, number), FIELD_MANAGER)
                .await
            {
                Err(error) if error.is_stale() => {}
                stored => return stored.map(|_| number).map_err(Into::into),
            }
        }
        Err(Failure::new(Reason::Conflict, "other pushes keep taking the next number; try again"))
    }

    /// Returns the Bundle as it was. It fails if that wants a revision after `newest`, which another push stored.
    async fn point_at(
        &self,
        revision: i64,
        settings: &Settings,
        annotations: &Value,
        newest: Option<i64>,
    ) -> Result<Bundle, Failure> {
        let Settings { mode, approval, service_account } = settings;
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

    /// Points it at `to`, or else at the last revision before the wanted one that was applied. Returns which.
    pub async fn rollback(&self, to: Option<i64>) -> Result<i64, Failure> {
        let (bundle, stored) = (self.existing().await?, self.history().await?.heads);
        let (wanted, status) = (bundle.spec.revision, bundle.status.unwrap_or_default());
        if wanted.is_none() {
            return Err(Failure::invalid(format!(
                "{} has its manifests inline; revert those",
                self.at
            )));
        }
        let applied: Vec<_> =
            status.earlier_revisions.into_iter().chain(status.applied_revision).collect();
        // Where none has been applied, as under an observer, there is no better and no worse.
        let is_good = |number: &i64| applied.is_empty() || applied.contains(number);
        let usual =
            stored.keys().rev().copied().find(|number| Some(*number) < wanted && is_good(number));
        let Some(revision) = to.or(usual).filter(|number| stored.contains_key(number)) else {
            let numbers: Vec<_> = stored.keys().map(i64::to_string).collect();
            let which = to
                .map_or("earlier revision that was applied, so give --to".into(), |number| {
                    format!("revision {number}")
                });
            let message =
                format!("{} has no {which}; the stored ones are: {}", self.at, numbers.join(", "));
            return Err(Failure::new(Reason::NotFound, message));
        };
        self.read_revision(revision).await?;
        self.point_at(revision, &Settings::default(), &json!({}), wanted.max(Some(revision)))
            .await?;
        Ok(revision)
    }
}
