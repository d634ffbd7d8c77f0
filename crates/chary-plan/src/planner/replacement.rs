//! A replacement whose old object is held by finalizers. Its record remembers that it has begun, so that the create
//! which finishes it needs no second approval.

use super::{Change, Hold, Role};
use crate::kubernetes::awaited_finalizers;
use crate::{Action, Record, Step, Unhealthy, manifest_digest};

/// The memo key of the digest of the manifest that is to take the deleted object's place.
const REPLACING: &str = "replacing";

/// Whether `step` finishes a replacement of which the delete has been sent.
pub(super) fn is_under_way(step: &Step) -> bool {
    step.record.as_ref().is_some_and(|record| {
        record.memo.get(REPLACING).is_some_and(|it| *it == manifest_digest(&step.desired))
            && step
                .live
                .as_ref()
                .is_none_or(|live| live.is_terminating() && record.has_id(&live.id))
    })
}

impl Change {
    /// This replacement after its delete, and `record` with a note of that.
    pub fn half_replaced(&self, mut record: Option<Record>) -> (Self, Option<Record>) {
        if let Some((record, digest)) = record.as_mut().zip(self.manifest_digest()) {
            record.memo.insert(REPLACING.into(), digest);
        }
        let mut change = Self { role: Role::FollowUp, ..self.clone() };
        change.write_mut().into_iter().for_each(|write| write.approval = None);
        change.await_finalizers();
        (change, record)
    }

    pub(super) fn await_finalizers(&mut self) {
        let Some(why) = self.live().map(|old| awaited_finalizers(old.whole.expose())) else {
            return;
        };
        let message = format!("{} is being deleted, to be created again, and {why}", self.at());
        self.hold_back(Hold::Queued(Unhealthy::progressing(message)));
    }

    /// Whether this is a replacement that waits for the old object to go.
    pub fn is_half_replaced(&self) -> bool {
        self.role == Role::FollowUp
            && self.plan.action == Action::Replace
            && matches!(self.hold(), Some(Hold::Queued(_)))
    }
}
