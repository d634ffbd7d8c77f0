//! Keeps the store equal to the cluster, for one kind.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use kube::Api;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Error, Event, watcher};

use super::resource::Raw;
use super::store::Source;
use super::{Engine, Registration, Stored, worker};

/// Small, since a page is held parsed, managedFields and all.
const PAGE_SIZE: u32 = 250;

pub(super) async fn run(engine: Arc<Engine>, kind: Arc<Registration>) {
    let api = Api::<Raw>::all_with(engine.cluster.client().clone(), &kind.api);
    let mut events = watcher(api, Config::default().page_size(PAGE_SIZE)).default_backoff().boxed();
    let (name, mut listed) = (&kind.api.kind, HashSet::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(raw)) => drop(engine.ingest(&kind, raw, Source::Watch)),
            Ok(Event::Delete(raw)) => engine.store.remove(&Stored::new(name, raw).id),
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(raw)) => {
                listed.insert(engine.ingest(&kind, raw, Source::List).id.clone());
            }
            Ok(Event::InitDone) => {
                let listed = std::mem::take(&mut listed);
                let gone = engine
                    .store
                    .all()
                    .into_iter()
                    .filter(|it| it.id.kind == *name && !listed.contains(&it.id));
                gone.for_each(|stored| engine.store.remove(&stored.id));
                engine.unsynced.send_modify(|kinds| kinds.retain(|kind| kind != name));
            }
            // Routine: the watcher lists again.
            Err(Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => {
                tracing::warn!(kind = name, %error, "cannot watch; is the CRD installed, and may the operator list it?")
            }
        }
    }
}

impl Engine {
    /// Stores a resource, and gives it a worker if it has none.
    pub(super) fn ingest(
        self: &Arc<Self>,
        kind: &Arc<Registration>,
        raw: Raw,
        source: Source,
    ) -> Arc<Stored> {
        let mut stored = Stored::new(&kind.api.kind, raw);
        stored.outline = kind.open(&stored, &self.settings).outline();
        stored.outline.needs =
            stored.outline.needs.iter().filter_map(|need| self.resolve(need).ok()).collect();
        let stored = Arc::new(stored);
        if let Some(bell) = self.store.put(stored.clone(), source) {
            tokio::spawn(worker::run(self.clone(), kind.clone(), stored.id.clone(), bell));
        }
        stored
    }
}
