//! Inputs that rarely change, and that many resources read at every interval, such as a gateway's credentials.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use chary_cluster::{ReadOnlyCluster, WatchSet};
use chary_plan::{Failure, Path, Ref};
use parking_lot::Mutex;
use serde_json::Value;

/// One object as it was read, and the watch that tells when that is outdated. It may be a Secret.
pub(super) struct CachedRead {
    watches: WatchSet,
    /// Text, which takes less memory.
    json: Option<Box<str>>,
}

impl CachedRead {
    pub(super) fn object(&self) -> Option<Value> {
        serde_json::from_str(self.json.as_ref()?).ok()
    }
}

/// The latest read of each object, for as long as some resource holds it.
#[derive(Default)]
pub(super) struct ReadCache(Mutex<HashMap<Ref, Weak<CachedRead>>>);

impl ReadCache {
    /// A read of `at` that no event has outdated. `reader` watches it from now on.
    pub(super) fn current(&self, at: &Ref, reader: &WatchSet) -> Option<Arc<CachedRead>> {
        let known = self.0.lock().get(at)?.upgrade();
        known.filter(|read| reader.share(&read.watches))
    }

    pub(super) async fn read(
        &self,
        cluster: &ReadOnlyCluster,
        at: &Ref,
        reader: &WatchSet,
    ) -> Result<Arc<CachedRead>, Failure> {
        let watches = WatchSet::new(Arc::new(|| ()));
        let json = watches.get(cluster, at).await?.map(|mut object| {
            for bulk in ["managedFields", "annotations"] {
                Path::of(["metadata", bulk]).remove(&mut object);
            }
            object.to_string().into()
        });
        reader.share(&watches);
        // Otherwise a passing reader would take the place of one that stays.
        if let Some(same) = self.current(at, reader).filter(|known| known.json == json) {
            return Ok(same);
        }
        let (read, mut all) = (Arc::new(CachedRead { watches, json }), self.0.lock());
        // Before the map grows, so that sweeping costs no more than growing.
        if all.len() == all.capacity() {
            all.retain(|_, read| read.strong_count() > 0);
        }
        all.insert(at.clone(), Arc::downgrade(&read));
        Ok(read)
    }
}
