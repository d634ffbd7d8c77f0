//! Which Secrets and ConfigMaps a consumer may read: those that a rule names in a copy, and those that it has sent.
//!
//! RBAC can limit a `get` to names, but no list or watch of several. So the provider watches in the consumer's place, and
//! tells it the names and their versions in a ConfigMap beside them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use chary_api::sharing::{Direction, RelatedKind};
use chary_client::Metadata;
use chary_plan::{Failure, Ref, Unhealthy};
use kube::ResourceExt;
use kube::api::DynamicObject;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::schemas::Api;
use super::tally::{State, Tally, wake_when};
use super::{CONSUMER, NAMED_BY, Rule, SENT_LABEL, core_resource, is_name};
use crate::Context;

/// The ConfigMap's key. Its name has the version of the format.
const KEY: &str = "readable.v1.json";
/// How long changes are gathered before the APIGrant is reconciled for them.
const DELAY: Duration = Duration::from_millis(50);

/// What the consumer may read in one namespace, by kind and name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Readable(BTreeMap<RelatedKind, BTreeMap<String, ReadableEntry>>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadableEntry {
    /// Its `resourceVersion`. `None` if a copy names it, and it does not exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// If the consumer has sent it: the objects that it was sent for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_for: Option<BTreeSet<String>>,
}

impl Readable {
    pub fn at(namespace: &str) -> Ref {
        Ref::new("v1", "ConfigMap", Some(namespace), CONSUMER)
    }

    /// A ConfigMap that cannot be read lists nothing.
    pub fn from_config_map(config_map: &Value) -> Self {
        serde_json::from_str(config_map["data"][KEY].as_str().unwrap_or_default())
            .unwrap_or_default()
    }

    pub(super) fn to_data(&self) -> Value {
        json!({KEY: json!(self).to_string()})
    }

    pub fn get(&self, kind: RelatedKind, name: &str) -> Option<&ReadableEntry> {
        self.0.get(&kind)?.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (RelatedKind, &String, &ReadableEntry)> {
        self.0.iter().flat_map(|(kind, all)| all.iter().map(|(name, entry)| (*kind, name, entry)))
    }
}

/// The objects that something was sent for, from the value of its annotation [`NAMED_BY`].
pub fn named_by(annotation: Option<&str>) -> BTreeSet<String> {
    annotation.into_iter().flat_map(str::split_whitespace).map(Into::into).collect()
}

type Named = BTreeSet<(RelatedKind, String)>;

/// The watches that tell what one grant's consumer may read.
struct Sources {
    /// For each shared kind with a rule to bring objects down: what each copy names.
    copies: Vec<Arc<Tally<Named>>>,
    related: BTreeMap<RelatedKind, Arc<Tally<ReadableEntry>>>,
    namespaces: Vec<String>,
}

/// The task that triggers a reconcile of one APIGrant when what its consumer may read changes.
#[derive(Default)]
struct ReadableWatcher(Mutex<Option<AbortOnDropHandle<()>>>);

/// What the consumer may read in each of the provider's `namespaces`. Empty if no rule names anything. Until the watches
/// have listed, and while one fails, it stays as it was.
pub(super) async fn find(
    apis: &BTreeMap<String, Api>,
    namespaces: Vec<String>,
    context: &dyn Context,
    gaps: &mut Vec<Unhealthy>,
) -> Result<BTreeMap<String, Readable>, Failure> {
    let kinds: BTreeSet<_> =
        apis.values().flat_map(|api| api.terms.related()).map(|it| it.kind).collect();
    if kinds.is_empty() {
        return Ok(BTreeMap::new());
    }
    let sources = Arc::new(Sources {
        copies: apis.values().filter_map(|api| named_by_copies(api, context)).collect(),
        related: kinds.into_iter().map(|kind| (kind, existing(kind, context))).collect(),
        namespaces,
    });
    let found = sources.readable();
    let (watched, asked, known) = (sources.clone(), sources.clone(), found.clone().ok());
    let changes = move || {
        watched
            .copies
            .iter()
            .map(|it| it.change())
            .chain(watched.related.values().map(|it| it.change()))
            .collect()
    };
    *context.keep(ReadableWatcher::default).0.lock() =
        Some(wake_when(context, DELAY, changes, move || asked.readable().ok() != known));
    let failure = match found {
        Ok(readable) => return Ok(readable),
        Err(failure) => failure,
    };
    gaps.extend(failure.map(|it| {
        it.context("cannot tell which Secrets and ConfigMaps the consumer may read").into()
    }));
    let mut last = BTreeMap::new();
    for namespace in &sources.namespaces {
        let stored = context.get(&Readable::at(namespace)).await?.unwrap_or_default();
        last.insert(namespace.clone(), Readable::from_config_map(&stored));
    }
    Ok(last)
}

fn named_by_copies(api: &Api, context: &dyn Context) -> Option<Arc<Tally<Named>>> {
    let down: Vec<_> =
        api.terms.related().iter().filter(|it| it.direction == Direction::Down).collect();
    let rules: Vec<_> = down.iter().filter_map(|it| Rule::parse(it, "related").ok()).collect();
    let resource = api.resource.as_ref().filter(|_| !rules.is_empty())?;
    let names = move |copy: &DynamicObject| {
        let copy = json!(copy);
        let of_rule = |rule: &Rule| {
            rule.names(&copy)
                .into_iter()
                .filter(|it| is_name(it))
                .map(|it| (rule.kind, it))
                .collect::<Vec<_>>()
        };
        super::is_copy(&copy).then(|| rules.iter().flat_map(of_rule).collect())
    };
    Some(Tally::of(
        resource,
        json!(down).to_string(),
        context,
        || context.cluster().watch_objects(resource),
        names,
    ))
}

fn existing(kind: RelatedKind, context: &dyn Context) -> Arc<Tally<ReadableEntry>> {
    let resource = core_resource(kind.as_str(), kind.plural());
    let entry = |object: &Metadata| {
        // The list itself is left out, or each write of it would be a change to list.
        let is_list = object.name_any() == CONSUMER;
        let holders = || named_by(object.annotations().get(NAMED_BY).map(String::as_str));
        (!is_list && object.namespace()?.starts_with("chary-")).then(|| ReadableEntry {
            version: object.resource_version(),
            sent_for: object.labels().contains_key(SENT_LABEL).then(holders),
        })
    };
    Tally::of(
        &resource,
        String::new(),
        context,
        || context.cluster().watch_metadata(&resource),
        entry,
    )
}

impl Sources {
    /// Fails without a cause while a watch lists.
    fn readable(&self) -> Result<BTreeMap<String, Readable>, Option<Failure>> {
        self.namespaces.iter().map(|it| Ok((it.clone(), self.readable_in(it)?))).collect()
    }

    fn readable_in(&self, namespace: &str) -> Result<Readable, Option<Failure>> {
        let mut readable = Readable::default();
        for copies in &self.copies {
            for (kind, name) in
                in_namespace(&copies.state.borrow(), namespace)?.flat_map(|(_, named)| named)
            {
                readable.0.entry(*kind).or_default().entry(name.clone()).or_default();
            }
        }
        for (kind, related) in &self.related {
            for (name, entry) in in_namespace(&related.state.borrow(), namespace)? {
                if entry.sent_for.is_some() || readable.get(*kind, name).is_some() {
                    readable.0.entry(*kind).or_default().insert(name.clone(), entry.clone());
                }
            }
        }
        Ok(readable)
    }
}

fn in_namespace<'a, T>(
    state: &'a State<T>,
    namespace: &str,
) -> Result<impl Iterator<Item = (&'a String, &'a T)> + use<'a, T>, Option<Failure>> {
    match state {
        State::Listing => Err(None),
        State::Failed(failure) => Err(Some(failure.clone())),
        State::Listed(all) => Ok(all.get(namespace).into_iter().flatten()),
    }
}
