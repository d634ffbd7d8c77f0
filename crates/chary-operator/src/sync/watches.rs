//! The watches of one kind, in both clusters, as streams of the objects that are due for a sync.
//!
//! Those on the provider come and go with the grant's reach, so a new namespace restarts no other's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chary_api::sharing::{Direction, RelatedKind};
use chary_client::{Events, Metadata};
use chary_kinds::sharing::{CONSUMER, Reach, Readable};
use chary_plan::{Failure, Reason, json};
use futures::StreamExt;
use futures::stream::{self, AbortHandle, BoxStream, SelectAll};
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::reflector::{Store, store::Writer};
use kube::runtime::watcher::{Config, Event};
use serde_json::Value;

use super::context::{KindContext, key_of};
use super::events::{self, Notice};
use super::link::Link;
use super::placement::Placement;
use super::related::{self, down, up};
use super::state::{Key, Place, SyncState, SyncStatus, Watch};

/// Of an object that takes more than this, only the metadata is kept, and each sync reads the rest.
const LARGEST_KEPT: usize = 64 << 10;

pub(super) type Keys = BoxStream<'static, Key>;

impl KindContext {
    /// In every namespace, so that an object in one that was not granted is told so.
    pub fn watch_objects(self: &Arc<Self>) -> (Store<DynamicObject>, Keys) {
        let api = &self.assignment.api;
        let mut writer = Writer::<DynamicObject>::new(api.resource.api_resource());
        let store = writer.as_reader();
        let events = self.consumer.cluster.watch_objects(&api.resource);
        let events = events.map(|event| {
            event.map_err(|failure| match failure.reason {
                Reason::Forbidden => Failure::new(
                    failure.reason,
                    format!("{failure}; add its group to the chart's sharedGroups"),
                ),
                _ => failure,
            })
        });
        let keys = self.follow((None, api.crd.clone()), events.boxed(), move |state, event| {
            let event = event.modify(|object| {
                object.metadata.managed_fields = None;
                if json::size(&object.data) > LARGEST_KEPT {
                    object.data = Value::Null;
                }
            });
            writer.apply_watcher_event(&event);
            let insert = |state: &mut SyncState, object: &DynamicObject| {
                state.insert(key_of(object), &object.uid().unwrap_or_default());
                key_of(object)
            };
            match event {
                Event::Apply(object) => vec![insert(state, &object)],
                Event::Delete(object) => {
                    state.objects.remove(&key_of(&object));
                    Vec::new()
                }
                Event::InitDone => {
                    let listed = writer.as_reader().state();
                    let keys: BTreeSet<_> = listed.iter().map(|it| insert(state, it)).collect();
                    state.objects.retain(|key, _| keys.contains(key));
                    state.has_listed = true;
                    keys.into_iter().collect()
                }
                Event::Init | Event::InitApply(_) => Vec::new(),
            }
        });
        (store, keys)
    }

    /// These watch metadata only: a sync reads what it needs afresh, so that absence is proven.
    pub fn watch_for_link(self: &Arc<Self>) -> Vec<Keys> {
        let Some(link) = self.assignment.link.clone() else { return Vec::new() };
        let context = self.clone();
        let places = move |reach: &Reach| {
            let places = reach.places(&context.assignment.api);
            context.state.lock().keep_to(&places);
            context.changed.notify_one();
            places
        };
        let context = self.clone();
        let theirs = self.in_each(places, move |place| context.watch_place(&link, place));
        let mut watches = vec![theirs, self.watch_reach()];
        for (direction, selector) in [
            (Direction::Down, down::selector(&self.consumer)),
            (Direction::Up, up::selector(&self.consumer)),
        ] {
            for kind in related::kinds(&self.assignment.api, direction) {
                let (resource, config) =
                    (related::resource(kind), Config::default().labels(&selector));
                let events = self.consumer.cluster.watch(&resource, None, config);
                let what = format!("{} with the label {selector}", resource.plural);
                watches.push(self.follow_related((None, what), events, kind));
            }
        }
        watches
    }

    /// The Events about the copies, if the credential may read them.
    pub fn watch_notices(self: &Arc<Self>, link: Link) -> BoxStream<'static, (Key, Notice)> {
        let (api, resource) = (self.assignment.api.clone(), self.assignment.api.resource.clone());
        let places =
            move |reach: &Reach| if reach.events { reach.places(&api) } else { BTreeSet::new() };
        self.in_each(places, move |place| {
            let home = link.config.lease.namespace.as_deref().unwrap_or_default();
            let (namespace, name) = match place {
                Place::Namespace { theirs, .. } => (&**theirs, None),
                Place::Object { theirs, .. } => (home, Some(&**theirs)),
            };
            let (notices, place) =
                (events::watch(&link.provider, namespace, &resource, name), place.clone());
            notices.map(move |notice| (place.key(&notice.about), notice)).boxed()
        })
    }

    /// The objects that a change of the reach may concern.
    fn watch_reach(self: &Arc<Self>) -> Keys {
        let changes = stream::unfold(self.reach.subscribe(), |mut changes| async {
            changes.changed().await.ok()?;
            let reach = changes.borrow_and_update().clone();
            Some((reach, changes))
        });
        let context = self.clone();
        let keys = changes.flat_map(move |reach| {
            stream::iter(context.state.lock().keys_where(|key, entry| {
                entry.sync_status != SyncStatus::Synced
                    || reach.locate(&context.assignment.api, key).is_err()
            }))
        });
        keys.boxed()
    }

    /// What `open` gives for each of `places`, as those change.
    fn in_each<T: Send + 'static>(
        &self,
        places: impl Fn(&Reach) -> BTreeSet<Place> + Send + 'static,
        open: impl Fn(&Place) -> BoxStream<'static, T> + Send + 'static,
    ) -> BoxStream<'static, T> {
        let mut running = BTreeMap::<Place, AbortHandle>::new();
        let adjust = move |reach: &Reach, streams: &mut SelectAll<_>| {
            let places = places(reach);
            running.extract_if(.., |place, _| !places.contains(place)).for_each(|it| it.1.abort());
            for place in places {
                running.entry(place).or_insert_with_key(|place| {
                    let (stream, handle) = stream::abortable(open(place));
                    streams.push(stream);
                    handle
                });
            }
        };
        let mut reach = self.reach.subscribe();
        reach.mark_changed();
        let next = stream::unfold((reach, SelectAll::new(), adjust), |mut state| async move {
            loop {
                let (reach, streams, adjust) = &mut state;
                tokio::select! {
                    biased;
                    changed = reach.changed() => {
                        changed.ok()?;
                        let now = reach.borrow_and_update().clone();
                        adjust(&now, streams);
                    }
                    Some(item) = streams.next() => return Some((item, state)),
                }
            }
        });
        next.boxed()
    }

    fn watch_place(self: &Arc<Self>, link: &Link, place: &Place) -> Keys {
        let api = &self.assignment.api;
        let mut watches = vec![self.watch_copies(link, place)];
        let mut kinds = &related::kinds(api, Direction::Down) | &related::kinds(api, Direction::Up);
        if self.assignment.by_name && !std::mem::take(&mut kinds).is_empty() {
            watches.push(self.watch_readable(link, place));
        }
        for kind in kinds {
            let resource = related::resource(kind);
            let events = link.provider.watch(&resource, Some(place.theirs()), Config::default());
            let what = format!("the provider's {} in {}", resource.plural, place.theirs());
            watches.push(self.follow_related((Some(place.clone()), what), events, kind));
        }
        stream::select_all(watches).boxed()
    }

    /// The provider's list of what may be read in `place`. It stands for a watch of each of those objects.
    fn watch_readable(self: &Arc<Self>, link: &Link, place: &Place) -> Keys {
        let config = Config::default().fields(&format!("metadata.name={CONSUMER}"));
        let events = link.provider.watch::<DynamicObject>(
            &related::resource(RelatedKind::ConfigMap),
            Some(place.theirs()),
            config,
        );
        let watch = (
            Some(place.clone()),
            format!("the provider's ConfigMap {CONSUMER} in {}", place.theirs()),
        );
        let holder_prefix = format!("{}/", self.assignment.api.qualified_kind());
        let (context, ours, mut latest) = (self.clone(), place.key("").0, Readable::default());
        self.follow(watch, events, move |state, event| {
            latest = match &event {
                Event::Apply(list) | Event::InitApply(list) => {
                    Readable::from_config_map(&list.data)
                }
                Event::Init | Event::Delete(_) => Readable::default(),
                Event::InitDone => std::mem::take(&mut latest),
            };
            if matches!(event, Event::Init | Event::InitApply(_)) {
                return Vec::new();
            }
            let Some(known) = state
                .readable
                .insert(ours.clone(), latest.clone().into())
                .filter(|_| !matches!(event, Event::InitDone))
            else {
                context.sweep(state, [ours.clone()]);
                return state.keys_where(|key, _| key.0 == ours);
            };
            let changed = latest
                .iter()
                .chain(known.iter())
                .filter(|(kind, name, _)| known.get(*kind, name) != latest.get(*kind, name));
            let (mut names, mut holders) = (BTreeSet::new(), BTreeSet::new());
            for (kind, name, entry) in changed {
                names.insert((kind, name.clone()));
                holders.extend(
                    entry
                        .sent_for
                        .iter()
                        .flatten()
                        .filter_map(|it| it.strip_prefix(&holder_prefix)),
                );
            }
            // An object that was orphaned before this list came leaves what it has sent to the sweep.
            if holders
                .iter()
                .any(|name| !state.objects.contains_key(&(ours.clone(), (*name).into())))
            {
                context.sweep(state, [ours.clone()]);
            }
            state.keys_where(|key, entry| {
                key.0 == ours
                    && (holders.contains(&*key.1)
                        || entry.related.iter().any(|(_, it)| names.contains(it)))
            })
        })
    }

    fn watch_copies(self: &Arc<Self>, link: &Link, place: &Place) -> Keys {
        let (api, theirs) = (&self.assignment.api, place.theirs());
        let (config, what) = match place {
            Place::Namespace { .. } => (Config::default(), format!("{} in {theirs}", api.crd)),
            // RBAC lets it see this one name.
            Place::Object { .. } => (
                Config::default().fields(&format!("metadata.name={theirs}")),
                format!("{} {theirs}", api.resource.kind),
            ),
        };
        let events = link.provider.watch::<Metadata>(&api.resource, Some(theirs), config);
        let (watch, place) =
            ((Some(place.clone()), format!("the provider's {what}")), place.clone());
        self.follow(watch, events, move |state, event| {
            let key = |copy: &Metadata| place.key(&copy.name_any());
            let copies = state.copies.entry(place.clone()).or_default();
            match &event {
                Event::Init => copies.clear(),
                Event::InitApply(copy) | Event::Apply(copy) => _ = copies.insert(key(copy)),
                Event::Delete(copy) => _ = copies.remove(&key(copy)),
                Event::InitDone => {}
            }
            match &event {
                Event::Apply(copy) | Event::Delete(copy) => vec![key(copy)],
                Event::InitDone => state.keys_where(|key, _| place.has(key)),
                Event::Init | Event::InitApply(_) => Vec::new(),
            }
        })
    }

    /// In one place on the provider, or else anywhere on the consumer.
    fn follow_related(
        self: &Arc<Self>,
        watch: Watch,
        events: Events<Metadata>,
        kind: RelatedKind,
    ) -> Keys {
        let (context, place) = (self.clone(), watch.0.clone());
        let ours = place.map(|place| place.key("").0);
        self.follow(watch, events, move |state, event| match &event {
            Event::Apply(changed) | Event::Delete(changed) => {
                let namespace = ours.clone().or_else(|| changed.namespace()).unwrap_or_default();
                if ours.is_none() && matches!(event, Event::Delete(_)) {
                    context.sweep(state, [namespace.clone()]);
                }
                let named = (kind, changed.name_any());
                state.keys_where(|key, entry| key.0 == namespace && entry.names(&named))
            }
            Event::InitDone => {
                let all = || context.reach.borrow().namespaces.keys().cloned().collect();
                context.sweep(state, ours.clone().map_or_else(all, |it| vec![it]));
                state.keys_where(|key, entry| {
                    ours.as_ref().is_none_or(|it| *it == key.0) && !entry.related.is_empty()
                })
            }
            Event::Init | Event::InitApply(_) => Vec::new(),
        })
    }

    /// Notes a watch's health, and turns its events into keys.
    fn follow<K: Send + 'static>(
        self: &Arc<Self>,
        watch: Watch,
        events: Events<K>,
        mut on_event: impl FnMut(&mut SyncState, Event<K>) -> Vec<Key> + Send + 'static,
    ) -> Keys {
        self.state.lock().expect_watch(watch.clone());
        let context = self.clone();
        let keys = events.flat_map(move |event| {
            let mut state = context.state.lock();
            let summary = |state: &SyncState| {
                let copies = watch.0.as_ref().and_then(|place| state.copies.get(place));
                (state.objects.len(), copies.map(BTreeSet::len), state.faults.get(&watch).cloned())
            };
            let before = summary(&state);
            match &event {
                Ok(Event::InitDone) => _ = state.faults.remove(&watch),
                Err(failure) => {
                    let fault = failure.clone().context(format_args!("cannot watch {}", watch.1));
                    state.faults.insert(watch.clone(), fault.into());
                }
                Ok(_) => {}
            }
            let keys = event.map(|event| on_event(&mut state, event)).unwrap_or_default();
            if summary(&state) != before {
                context.changed.notify_one();
            }
            stream::iter(keys)
        });
        keys.boxed()
    }
}
