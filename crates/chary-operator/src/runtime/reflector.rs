//! Keeps the store equal to the cluster, for one kind.

use std::collections::HashSet;
use std::sync::Arc;

use chary_client::Resource;
use chary_client::memory::{self, Temporary, Usage};
use chary_kinds::{Raw, Stored};
use chary_plan::Failure;
use futures::StreamExt;
use kube::runtime::watcher::{Config, Event};

use super::{Runtime, Source, worker};

/// Small, since a page is held whole, managedFields and all.
const PAGE_SIZE: u32 = 250;
/// A spec up to this length always stays in the store.
const SMALL_SPEC: usize = 16 << 10;
/// What a resource takes besides its text: its worker, its watches and its entries in the indexes. The benchmark
/// `large` measures this.
const RESOURCE_BYTES: usize = 2816;
/// A status lists the targets, each of which also has a watch, a claim and an entry in the cache of dry runs.
const STATUS_COPIES: usize = 2;
/// The API server takes no larger request.
const LARGEST_RESOURCE: usize = 3 << 20;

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
    /// Stores a resource, and gives it a worker if it has none. If the memory budget has no room for its manifests,
    /// the store gets its outline. The result is always whole.
    pub fn ingest(self: &Arc<Self>, kind: &str, raw: Raw, source: Source) -> Arc<Stored> {
        let mut whole = Stored::new(kind, raw);
        let Some(kind) = self.kind(kind) else { return whole.into() };
        // The watch repeats each of the operator's own writes, whose reply is in the store already.
        let is_known = |old: Arc<Stored>| old.uid == whole.uid && old.version >= whole.version;
        if source == Source::Watch && self.store.get(&whole.id).is_some_and(is_known) {
            return whole.into();
        }
        let [spec, status] = whole.lengths();
        let mut outline = (spec > SMALL_SPEC).then(|| whole.outline()).flatten();
        let keys =
            kind.open(outline.as_ref().unwrap_or(&whole), self.settings()).kind().index_keys();
        let needs = keys.needs.iter().filter_map(|need| self.resolve(need).ok()).collect();
        whole.index_keys = chary_kinds::IndexKeys { needs, ..keys };
        outline.iter_mut().for_each(|it| it.index_keys.clone_from(&whole.index_keys));

        let whole = Arc::new(whole);
        let cached = outline.as_ref().and_then(|_| self.memory.keep(Usage::Cache, spec));
        let stored = outline.filter(|_| cached.is_none()).map_or_else(|| whole.clone(), Arc::new);
        let uncached = if cached.is_some() { 0 } else { stored.lengths()[0] };
        let counted =
            self.memory.keep(Usage::Store, RESOURCE_BYTES + uncached + STATUS_COPIES * status);
        if let Some(trigger) = self.store.put(stored, [counted, cached], source) {
            let reconciler = (self.new_reconciler)(kind.clone());
            tokio::spawn(worker::run(
                self.clone(),
                reconciler,
                whole.id.clone(),
                whole.version,
                trigger,
            ));
        }
        whole
    }

    /// `stored` with its manifests, which are read anew if the store has only its outline. `None` if it is gone.
    pub async fn whole(
        self: &Arc<Self>,
        stored: &Arc<Stored>,
    ) -> Result<Option<Arc<Stored>>, Failure> {
        if !stored.is_outline() {
            return Ok(Some(stored.clone()));
        }
        let mut text = Temporary::default();
        text.resize(LARGEST_RESOURCE).await;
        let raw = memory::exempt(self.cluster.get_as(&stored.id.to_ref())).await?;
        Ok(raw
            .map(|raw| self.ingest(&stored.id.kind, raw, Source::Reply))
            .filter(|it| it.uid == stored.uid))
    }
}
