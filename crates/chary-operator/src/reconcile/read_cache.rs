//! Inputs that rarely change, and that many resources read at every interval, such as a gateway's credentials.

use std::sync::Arc;

use chary_client::memory::{Kept, Usage};
use chary_client::{Reader, WatchSet, WeakMap};
use chary_plan::{Failure, Path, Ref};
use serde_json::Value;

use crate::runtime::Runtime;

/// An object up to this length, such as a kubeconfig or a small revision, is kept even if the cache is full.
const ALWAYS_KEPT: usize = 16 << 10;

/// One object as it was read, and the watch that tells when that is outdated. It may be a Secret.
pub(super) struct CachedRead {
    watches: Arc<WatchSet>,
    /// The object as JSON text, which takes less memory than parsed.
    json: Option<Box<str>>,
    /// `None` if the memory budget has no room for the text.
    memory: Option<Kept>,
}

impl CachedRead {
    pub(super) fn len(&self) -> usize {
        self.json.as_ref().map_or(0, |it| it.len())
    }

    /// Whether the read may outlast the reconcile.
    pub(super) fn may_be_kept(&self) -> bool {
        self.memory.is_some()
    }

    pub(super) fn object(&self) -> Option<Value> {
        serde_json::from_str(self.json.as_ref()?).ok()
    }
}

/// The latest read of each object, for as long as some resource holds it.
#[derive(Default)]
pub(super) struct ReadCache(WeakMap<Ref, CachedRead>);

impl ReadCache {
    /// A read of `at` that no event has outdated. `reader` watches it from now on.
    pub(super) fn current(&self, at: &Ref, reader: &WatchSet) -> Option<Arc<CachedRead>> {
        self.0.get(at).filter(|read| reader.share(&read.watches))
    }

    pub(super) async fn read(
        &self,
        Runtime { cluster, memory: budget, .. }: &Runtime,
        at: &Ref,
        reader: &WatchSet,
    ) -> Result<Arc<CachedRead>, Failure> {
        let watches = Arc::new(WatchSet::new(Arc::new(|| ())));
        let json = Reader::watching(watches.clone()).get(cluster, at).await?.map(|mut object| {
            Path::of(["metadata", "managedFields"]).remove(&mut object);
            if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
                annotations.retain(|key, _| key == chary_api::bundle::PUSHER_ANNOTATION);
            }
            object.to_string().into()
        });
        reader.share(&watches);
        // An equal read that others hold stays in the cache. A new one would be gone with this reader, who may be short-lived.
        let is_same = |known: &CachedRead| known.json == json && reader.share(&known.watches);
        let length = json.as_deref().map_or(0, str::len);
        let usage = if length > ALWAYS_KEPT { Usage::Cache } else { Usage::Store };
        let new = || CachedRead { watches, json: json.clone(), memory: budget.keep(usage, length) };
        Ok(self.0.usable_or_make(at.clone(), is_same, new))
    }
}
