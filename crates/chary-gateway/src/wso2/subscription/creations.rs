//! Creates whose row no claim covers yet.
//!
//! On v1.2 a row is listed before its maker learns its id. Meanwhile it must not pass for a stranger's,
//! which another resource of the same API and application could adopt.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::{Row, Subscriber, lookup::Watermark};

/// By the id that the maker asked for, on which it holds a claim.
#[derive(Default)]
pub(in crate::wso2) struct Creations(Mutex<HashMap<String, Creation>>);

enum Creation {
    Sent { subscriber: Subscriber, after: Watermark },
    Answered { id: String },
}

/// How sure it is that a row came of a create.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    Possibly,
    Surely,
}

impl Creations {
    pub(super) fn sent(&self, subscriber: &Subscriber, after: Watermark) {
        self.0.lock().insert(
            subscriber.id.as_str().into(),
            Creation::Sent { subscriber: subscriber.clone(), after },
        );
    }

    pub(super) fn answered(&self, subscriber: &Subscriber, row: &Row) {
        self.0
            .lock()
            .insert(subscriber.id.as_str().into(), Creation::Answered { id: row.id.clone() });
    }

    pub(super) fn forget(&self, subscriber: &Subscriber) {
        self.0.lock().remove(subscriber.id.as_str());
    }

    /// The ids asked for by those who made `row`, which is under `api`.
    pub(super) fn makers(&self, row: &Row, api: &str, at_least: Certainty) -> Vec<String> {
        let certainty = |creation: &Creation| match creation {
            Creation::Answered { id } => (*id == row.id).then_some(Certainty::Surely),
            Creation::Sent { subscriber, after } => {
                let same_api = subscriber.api == api || subscriber.api == row.api_id;
                (same_api && subscriber.application() == row.application() && after.precedes(row))
                    .then_some(Certainty::Possibly)
            }
        };
        let creations = self.0.lock();
        creations
            .iter()
            .filter(|(_, creation)| certainty(creation) >= Some(at_least))
            .map(|(id, _)| id.clone())
            .collect()
    }
}
