//! The live objects, read by the list where that pays and is allowed.

use std::collections::{HashMap, HashSet};

use chary_plan::Ref;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::CONCURRENCY;
use super::entry::{Entry, Standing};
use crate::{Cluster, Error, Request, Resource};

/// Fewer resources of one kind and namespace are read singly.
const WORTH_A_LIST: usize = 5;

/// A list is cut at this many items for each that is wanted, in case they are a few among thousands.
const ITEMS_PER_WANTED: usize = 10;

/// What the lists showed, until it is asked for. `None` is proven absence.
pub(super) struct Listing(Mutex<HashMap<Ref, Option<Value>>>);

impl Listing {
    pub async fn read(cluster: &Cluster, entries: impl Iterator<Item = &Entry>) -> Self {
        let mut groups = HashMap::new();
        for Entry { at, standing, .. } in entries {
            if let Standing::Served(resource) = standing {
                let key = (&at.api_version, &at.kind, at.namespace.as_deref());
                groups.entry(key).or_insert((resource, Vec::new())).1.push(at);
            }
        }
        let large = groups.into_values().filter(|(_, wanted)| wanted.len() >= WORTH_A_LIST);
        // Where a list fails, the single reads will say why, if they fail too.
        let lists = stream::iter(large).map(async |(resource, wanted)| {
            stream::iter(list(cluster, resource, &wanted).await.unwrap_or_default())
        });
        Self(Mutex::new(lists.buffer_unordered(CONCURRENCY).flatten().collect().await))
    }

    /// The listed copy the first time, and a fresh one after that.
    pub async fn get(&self, cluster: &Cluster, at: &Ref) -> Result<Option<Value>, Error> {
        let listed = self.0.lock().remove(at);
        match listed {
            Some(object) => Ok(object),
            None => cluster.get(at).await,
        }
    }
}

async fn list(
    cluster: &Cluster,
    resource: &Resource,
    wanted: &[&Ref],
) -> Result<Vec<(Ref, Option<Value>)>, Error> {
    let namespace = wanted.first().and_then(|at| at.namespace.as_deref());
    let limit = (wanted.len() * ITEMS_PER_WANTED).to_string();
    let request = Request::get(resource.collection_path(namespace)?).query("limit", limit);
    // A task of its own, so that lists are parsed side by side.
    let cluster = cluster.clone();
    let reply = AbortOnDropHandle::new(tokio::spawn(async move { cluster.send(request).await }));
    let Ok(reply) = reply.await else { return Ok(Vec::new()) };
    let mut page: Value = reply?.body;
    let is_whole = page["metadata"]["continue"].as_str().is_none_or(str::is_empty);
    let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) else {
        return Ok(Vec::new());
    };

    let names: HashSet<_> = wanted.iter().map(|at| at.name.as_str()).collect();
    let named = |mut item: Value| {
        let name = *names.get(item["metadata"]["name"].as_str()?)?;
        let fields = item.as_object_mut()?;
        fields.insert("apiVersion".into(), resource.api_version.as_str().into());
        fields.insert("kind".into(), resource.kind.as_str().into());
        Some((name, item))
    };
    let mut found: HashMap<_, _> = items.into_iter().filter_map(named).collect();
    let known = |&at: &&Ref| {
        let object = found.remove(at.name.as_str());
        (object.is_some() || is_whole).then(|| (at.clone(), object))
    };
    Ok(wanted.iter().filter_map(known).collect())
}

/// Reads an object whose version is not served, through one that is.
pub(super) async fn in_any_version(cluster: &Cluster, at: &Ref) -> Result<Option<Value>, Error> {
    if at.group().is_empty() {
        return Ok(None);
    }
    match cluster.in_served_version(at).await? {
        Some(served) => {
            cluster.get(&cluster.locate(served, cluster.default_namespace()).await?).await
        }
        None => Ok(None),
    }
}
