//! `chary plan --bundle`: the operator's plan for a revision that is not stored yet, with the user's rights.

use std::collections::HashMap;

use chary_api::bundle::Bundle;
use chary_cluster::field_manager;
use chary_kinds::bundle::origin::Origin;
use chary_kinds::bundle::revision::Content;
use chary_plan::{Failure, Hold, Pattern, Plan};
use serde_json::json;

use super::input::Draft;
use super::{BundleClient, Input};
use crate::Notes;
use crate::plan::allocation;
use crate::preview::{Preview, Previewer};

pub struct BundlePlan {
    pub plan: Plan,
    pub heading: Option<String>,
    pub notes: Notes,
    /// The cluster that the targets are in.
    pub cluster: chary_client::Cluster,
}

impl BundleClient<'_> {
    pub fn field_manager(&self) -> String {
        field_manager(&self.at)
    }

    /// What pushing `input` would do, and what would hold that back.
    pub async fn plan(&self, input: Input, hidden: &[Pattern]) -> Result<BundlePlan, Failure> {
        let mut bundle = self.existing_or_new().await?;
        let mut draft = self.draft(&bundle, input).await?;
        self.note_argo_labels(&bundle, &draft.content.manifests, &mut draft.notes).await;
        if self.wanted_if_equal(&bundle, &draft).await.is_none() {
            want_new_revision(&mut bundle, &draft.content.origin);
        }
        let Draft { content, mut notes, .. } = draft;
        let preview = self.preview(bundle, content).await?;
        let holds = preview.changes.iter().filter_map(|change| match change.hold()? {
            Hold::Mode(mode) => Some(format!("in mode {mode:?} it only reports some of this")),
            Hold::Approval => Some(format!(
                "it waits for `chary approve`: {}: {}",
                change.at(),
                change.approval()?
            )),
            _ => None,
        });
        let suspended = preview.is_suspended.then(|| "it is suspended, so this waits".into());
        let unknown = preview.has_unread_policies.then(|| "you may not read the ApprovalPolicies, so it is not known whether one makes this wait".into());
        suspended
            .into_iter()
            .chain(unknown)
            .chain(holds.take(1))
            .for_each(|hold| notes.add(&self.at, hold));
        let (cluster, heading) = (preview.cluster.clone(), preview.heading.clone());
        let mut resources: Vec<_> =
            preview.into_plans().into_iter().map(|it| it.without(hidden)).collect();
        allocation::warn(&cluster, &mut resources).await;
        Ok(BundlePlan { plan: Plan { resources, skipped: None }, heading, notes, cluster })
    }

    /// What the operator would do if `content` were the revision that `bundle` wants.
    pub(super) async fn preview(
        &self,
        bundle: Bundle,
        content: Content,
    ) -> Result<Preview, Failure> {
        let resource = json!(bundle);
        self.previewer()
            .of_kind(chary_kinds::bundle::with_content(bundle, content), &resource)
            .await
    }

    pub(super) fn previewer(&self) -> Previewer {
        Previewer::new(self.cluster, self.namespace(), HashMap::new())
    }
}

/// Makes `bundle` want a revision that it has not had, for a preview. Any number past those that it knows will do.
pub(crate) fn want_new_revision(bundle: &mut Bundle, origin: &Origin) {
    let history = chary_kinds::bundle::history(bundle, origin);
    let is_stored = bundle.metadata.uid.is_some();
    let newest = is_stored
        .then(|| bundle.wanted_revision())
        .flatten()
        .max(history.newest_applied)
        .max(history.last.and_then(|it| it.goal.revision));
    bundle.spec.revision = Some(newest.unwrap_or_default().saturating_add(1));
    (bundle.spec.manifests, bundle.spec.source) = (None, None);
}
