//! Inputs that rarely change, and that many resources read at every interval, such as a gateway's credentials.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use chary_cluster::{Cluster, Lookout};
use chary_plan::{Failure, Path, Ref};
use parking_lot::Mutex;
use serde_json::Value;

/// One object as it was read, and the watch that tells when that is outdated. It may be a Secret.
pub(super) struct Reading {
    lookout: Lookout,
    /// Text, which takes less memory.
    json: Option<Box<str>>,
}

impl Reading {
    pub(super) fn object(&self) -> Option<Value> {
        serde_json::from_str(self.json.as_ref()?).ok()
    }
}

/// The latest reading of each object, for as long as some resource holds it.
#[derive(Default)]
pub(super) struct Readings(Mutex<HashMap<Ref, Weak<Reading>>>);

impl Readings {
    /// A reading of `at` that no event has outdated. `reader` watches it from now on.
    pub(super) fn current(&self, at: &Ref, reader: &Lookout) -> Option<Arc<Reading>> {
        let known = self.0.lock().get(at)?.upgrade();
        known.filter(|reading| reader.share(&reading.lookout))
    }

    pub(super) async fn read(
        &self,
        cluster: &Cluster,
        at: &Ref,
        reader: &Lookout,
    ) -> Result<Arc<Reading>, Failure> {
        let lookout = Lookout::new(Arc::new(|| ()));
        let json = lookout.get(cluster, at).await?.map(|mut object| {
            for bulk in ["managedFields", "annotations"] {
                Path::of(["metadata", bulk]).remove(&mut object);
            }
            object.to_string().into()
        });
        reader.share(&lookout);
        let (reading, mut all) = (Arc::new(Reading { lookout, json }), self.0.lock());
        // Before the map grows, so that sweeping costs no more than growing.
        if all.len() == all.capacity() {
            all.retain(|_, reading| reading.strong_count() > 0);
        }
        all.insert(at.clone(), Arc::downgrade(&reading));
        Ok(reading)
    }
}
