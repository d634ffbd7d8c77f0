//! `chary plan --bundle`: the operator's plan for a revision that is not stored yet, with the user's rights.

use std::collections::HashMap;

use chary_api::bundle::Bundle;
use chary_cluster::field_manager;
use chary_plan::{Failure, Hold, Pattern, Plan};
use serde_json::{Value, json};

use super::BundleClient;
use crate::Notes;
use crate::manifest::Manifest;
use crate::plan::allocation;
use crate::preview::{Preview, Previewer};

impl BundleClient<'_> {
    pub fn field_manager(&self) -> String {
        field_manager(&self.at)
    }

    /// What pushing `input` would do, and what would hold that back.
    pub async fn plan(
        &self,
        input: Vec<Manifest>,
        hidden: &[Pattern],
    ) -> Result<(Plan, Notes), Failure> {
        let (bundle, mut notes) = (self.existing_or_new().await?, Notes::default());
        let manifests = self.prepared(&bundle, input, &mut notes)?;
        let preview = self.preview(bundle, manifests).await?;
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
        suspended.into_iter().chain(holds.take(1)).for_each(|hold| notes.add(&self.at, hold));
        let cluster = preview.cluster.clone();
        let mut resources: Vec<_> =
            preview.into_plans().into_iter().map(|it| it.without(hidden)).collect();
        allocation::warn(&cluster, &mut resources).await;
        Ok((Plan { resources, skipped: None }, notes))
    }

    /// What the operator would do if `manifests` were the revision of `bundle`.
    pub(super) async fn preview(
        &self,
        bundle: Bundle,
        manifests: Vec<Value>,
    ) -> Result<Preview, Failure> {
        let resource = json!(bundle);
        self.previewer()
            .of_kind(chary_kinds::bundle::with_manifests(bundle, manifests), &resource)
            .await
    }

    pub(super) fn previewer(&self) -> Previewer {
        Previewer::new(self.cluster, self.namespace(), HashMap::new())
    }
}
