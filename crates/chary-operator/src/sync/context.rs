//! What the tasks that sync one kind share.

use std::sync::Arc;

use chary_api::sharing::Direction;
use chary_kinds::BoundApi;
use chary_kinds::sharing::Reach;
use kube::ResourceExt;
use kube::api::DynamicObject;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::link::{Consumer, Link};
use super::related;
use super::related::theirs::{Access, Theirs};
use super::state::{Key, SyncState};

#[derive(PartialEq)]
pub(super) struct Assignment {
    pub api: BoundApi,
    pub link: Option<Link>,
    /// As [`Reach::by_name`], which decides what is watched.
    pub by_name: bool,
}

pub(super) struct KindContext {
    pub consumer: Consumer,
    pub assignment: Assignment,
    pub reach: watch::Sender<Arc<Reach>>,
    pub state: Mutex<SyncState>,
    /// The state's counts may have changed.
    pub changed: Notify,
    pub sweep_is_due: Notify,
}

impl KindContext {
    /// The provider's `namespace`, which mirrors the consumer's namespace `ours`.
    pub fn theirs<'a>(&self, link: &'a Link, ours: &str, namespace: &str) -> Theirs<'a> {
        let access = match self.assignment.by_name {
            true => self
                .state
                .lock()
                .readable
                .get(ours)
                .cloned()
                .map_or(Access::NotKnownYet, Access::Only),
            false => Access::All,
        };
        Theirs { provider: &link.provider, namespace: namespace.into(), access }
    }

    /// Has what was sent from these namespaces checked for its label.
    pub fn sweep(&self, state: &mut SyncState, namespaces: impl IntoIterator<Item = String>) {
        if !related::kinds(&self.assignment.api, Direction::Up).is_empty() {
            state.unswept.extend(namespaces);
            self.sweep_is_due.notify_one();
        }
    }
}

pub(super) fn key_of(object: &DynamicObject) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}
