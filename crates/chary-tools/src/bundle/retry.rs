//! `chary bundle retry`: a new rollout of what is wanted already.

use chary_api::RECONCILE_ANNOTATION;
use chary_api::bundle::RETRY_ANNOTATION;
use chary_plan::{Failure, Reason};
use serde_json::json;

use super::BundleClient;

impl BundleClient<'_> {
    /// Asks for the last rollout's hooks to run again. Returns the wanted revision, unless the manifests are inline.
    pub async fn retry(&self) -> Result<Option<i64>, Failure> {
        let bundle = self.existing().await?;
        self.check_not_deleted(&bundle)?;
        let last = bundle.status.as_ref().and_then(|it| it.common.rollout.as_ref());
        if last.is_none_or(|last| {
            !last.has_begun() || last.asked_revision() != bundle.wanted_revision()
        }) {
            let message = format!(
                "{} has not begun to roll out what it wants, so there is nothing to retry; `chary status` shows what it waits for",
                self.at
            );
            return Err(Failure::new(Reason::Conflict, message));
        }
        // The second annotation lets `--wait` tell a status that answers this request from an older one.
        let token = uuid::Uuid::new_v4().simple().to_string();
        self.annotate(
            &json!(bundle),
            json!({RETRY_ANNOTATION: token, RECONCILE_ANNOTATION: token}),
        )
        .await?;
        Ok(bundle.wanted_revision())
    }
}
