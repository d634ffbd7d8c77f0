//! Keeps the store equal to the cluster, for one kind.

use std::collections::HashSet;
use std::sync::Arc;

use chary_client::Resource;
use chary_kinds::{Raw, Stored};
use futures::StreamExt;
use kube::runtime::watcher::{Config, Event};

use super::{Runtime, Source, worker};

/// Small, since a page is held whole, managedFields and all.
const PAGE_SIZE: u32 = 250;

pub(super) async fn run(runtime: Arc<Runtime>, resource: Resource) {
    let mut events = runtime.cluster.watch(&resource, None, Config::default().page_size(PAGE_SIZE));
    let (kind, mut listed) = (&resource.kind, HashSet::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(raw)) => drop(runtime.ingest(kind, raw, Source::Watch)),
            Ok(Event::Delete(raw)) => runtime.store.remove(&Stored::new(kind, raw).id),
            Ok(Event::Init) => {
                runtime.store.begin_list(kind);
                listed.clear();
            }
            Ok(Event::InitApply(raw)) => {
                listed.insert(runtime.ingest(kind, raw, Source::List).id.clone());
            }
            Ok(Event::InitDone) => {
                let listed = std::mem::take(&mut listed);
                let all = runtime.store.all().into_iter();
                let gone = all.filter(|it| it.id.kind == *kind && !listed.contains(&it.id));
                gone.for_each(|stored| runtime.store.remove(&stored.id));
                runtime.unsynced.send_modify(|kinds| kinds.retain(|it| it != kind));
            }
            Err(error) => {
                tracing::warn!(kind, %error, "cannot watch; is the CRD installed, and may the operator list it?")
            }
        }
    }
}

impl Runtime {
    /// Stores a resource, and gives it a worker if it has none.
    pub fn ingest(self: &Arc<Self>, kind: &str, raw: Raw, source: Source) -> Arc<Stored> {
        let mut stored = Stored::new(kind, raw);
        let Some(kind) = self.kind(kind) else { return stored.into() };
        let keys = kind.open(&stored, self.settings()).kind().index_keys();
        let needs = keys.needs.iter().filter_map(|need| self.resolve(need).ok()).collect();
        stored.index_keys = chary_kinds::IndexKeys { needs, ..keys };
        let stored = Arc::new(stored);
        if let Some(trigger) = self.store.put(stored.clone(), source) {
            let reconciler = (self.new_reconciler)(kind.clone());
            tokio::spawn(worker::run(
                self.clone(),
                reconciler,
                stored.id.clone(),
                stored.version,
                trigger,
            ));
        }
        stored
    }
}
