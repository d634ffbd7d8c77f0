//! Events about copies, repeated for the consumer at a bounded rate.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use chary_client::{Cluster, Resource};
use chary_kinds::sharing::{core_resource, digest};
use chary_plan::Ref;
use futures::stream::BoxStream;
use futures::{StreamExt, future};
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Config};
use serde_json::json;
use tokio::time::{Instant, MissedTickBehavior};

use crate::runtime::Event;

/// An object gets this many at once, and then one in each `SPACING`. As many wait: the newest, which tell most.
const BURST: u32 = 10;
const SPACING: Duration = Duration::from_secs(10);
/// Between any two of one kind.
const PACE: Duration = Duration::from_millis(100);

pub(super) struct Notice {
    /// The name of the copy.
    pub about: String,
    /// Its uid. An Event need not give one.
    pub uid: String,
    event: Event,
}

/// What is known of the object that a notice is for.
pub(super) enum Addressee {
    /// With its uid.
    Known(Ref, String),
    NotYet,
    Nobody,
}

/// The Events in a namespace about objects of one kind. A failing watch goes on by itself, and nothing waits for it.
pub(super) fn watch(
    cluster: &Cluster,
    namespace: &str,
    about: &Resource,
    name: Option<&str>,
) -> BoxStream<'static, Notice> {
    let mut fields = format!("involvedObject.kind={}", about.kind);
    fields.extend(name.map(|name| format!(",involvedObject.name={name}")));
    let (events, config) = (core_resource("Event", "events"), Config::default().fields(&fields));
    let group = about.api_resource().group;
    let notices = cluster.watch(&events, Some(namespace), config).filter_map(move |event| {
        future::ready(match event {
            Ok(watcher::Event::Apply(it) | watcher::Event::InitApply(it)) => notice(&it, &group),
            _ => None,
        })
    });
    notices.boxed()
}

fn notice(event: &DynamicObject, group: &str) -> Option<Notice> {
    let (data, about) = (&event.data, &event.data["involvedObject"]);
    if about["apiVersion"].as_str().is_some_and(|it| it.split('/').next() != Some(group)) {
        return None;
    }
    let reason = data["reason"].as_str().unwrap_or("Provider");
    let note = data["message"].as_str().unwrap_or_default().to_owned();
    let new = if data["type"] == "Warning" { Event::warning } else { Event::normal };
    let id = digest(&json!([event.metadata.uid, data["count"], data["series"]["count"]]));
    Some(Notice {
        about: about["name"].as_str()?.into(),
        uid: about["uid"].as_str().unwrap_or_default().into(),
        event: new(reason, note).repeating(id[..16].into()),
    })
}

/// Posts each notice in `cluster`, for as long as they come.
pub(super) async fn relay<K: Ord + Clone>(
    mut notices: BoxStream<'static, (K, Notice)>,
    cluster: &Cluster,
    addressee: impl Fn(&K, &Notice) -> Addressee,
) {
    let (mut throttle, mut pace) = (Throttle::default(), tokio::time::interval(PACE));
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            next = notices.next() => match next {
                Some((key, notice)) => throttle.push(key, notice, Instant::now()),
                None => return,
            },
            _ = pace.tick(), if !throttle.0.is_empty() => {
                throttle.retain(|key, it| !matches!(addressee(key, it), Addressee::Nobody));
                let is_known = |key: &K, it: &Notice| matches!(addressee(key, it), Addressee::Known(..));
                if let Some((key, notice)) = throttle.pop(Instant::now(), is_known)
                    && let Addressee::Known(at, uid) = addressee(&key, &notice)
                {
                    notice.event.post(cluster, &at, &uid).await;
                }
            }
        }
    }
}

struct Throttle<K, T>(BTreeMap<K, Queue<T>>);

struct Queue<T> {
    waiting: VecDeque<T>,
    /// When the whole burst will be there again.
    rested: Instant,
}

impl<K, T> Default for Throttle<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone, T> Throttle<K, T> {
    fn push(&mut self, key: K, item: T, now: Instant) {
        let queue = self.0.entry(key).or_insert(Queue { waiting: VecDeque::new(), rested: now });
        if queue.waiting.len() == BURST as usize {
            queue.waiting.pop_front();
        }
        queue.waiting.push_back(item);
    }

    fn retain(&mut self, keep: impl Fn(&K, &T) -> bool) {
        self.0.iter_mut().for_each(|(key, queue)| queue.waiting.retain(|item| keep(key, item)));
    }

    /// The next item of the quietest key, so that a noisy one delays no other.
    fn pop(&mut self, now: Instant, is_ready: impl Fn(&K, &T) -> bool) -> Option<(K, T)> {
        self.0.retain(|_, queue| !queue.waiting.is_empty() || queue.rested > now);
        let due = self.0.iter_mut().filter(|(key, queue)| {
            queue.rested <= now + SPACING * (BURST - 1)
                && queue.waiting.front().is_some_and(|item| is_ready(key, item))
        });
        let (key, queue) = due.min_by_key(|(_, queue)| queue.rested)?;
        queue.rested = queue.rested.max(now) + SPACING;
        Some((key.clone(), queue.waiting.pop_front()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_the_rate_keeps_its_newest_and_delays_no_other() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        let drain = |throttle: &mut Throttle<&'static str, u32>, at| {
            std::iter::from_fn(|| throttle.pop(at, |_, _| true)).collect::<Vec<_>>()
        };
        (0..100).for_each(|n| throttle.push("noisy", n, now));
        assert_eq!(drain(&mut throttle, now), Vec::from_iter((90..100).map(|n| ("noisy", n))));

        (100..200).for_each(|n| throttle.push("noisy", n, now));
        throttle.push("quiet", 0, now);
        assert_eq!(drain(&mut throttle, now), [("quiet", 0)]);
        assert_eq!(drain(&mut throttle, now + SPACING), [("noisy", 190)]);
        assert_eq!(drain(&mut throttle, now + SPACING * 100).last(), Some(&("noisy", 199)));
        drain(&mut throttle, now + SPACING * 200);
        assert!(throttle.0.is_empty());
    }
}
