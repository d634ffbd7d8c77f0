//! Reading by the list, for when many objects are about to be read at once.
//!
//! A feed that starts on a collection with expected objects lists it first, and watches from that list.
//! Each listed object then serves one read, unless an event outdates it. Absence is never taken from here.

use std::collections::{HashMap, HashSet};

use chary_plan::Ref;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Cluster, Error, Request};

/// Fewer objects of one kind and namespace are read singly.
const WORTH_A_LIST: usize = 5;
/// Small, since a page is held whole, and its objects may be large.
const PAGE_SIZE: usize = 100;

pub(super) type Names = HashSet<Box<str>>;

/// The names that are about to be read, by their collection: a `Ref` without a name.
#[derive(Default)]
pub(crate) struct Expected(Mutex<HashMap<Ref, Names>>);

impl Cluster {
    /// Announces reads through a [`Lookout`](super::Lookout), in place of those announced before.
    pub fn expect_reads(&self, objects: impl IntoIterator<Item = Ref>) {
        let mut expected = HashMap::<_, Names>::new();
        for mut at in objects {
            let name = std::mem::take(&mut at.name);
            expected.entry(at).or_default().insert(name.into());
        }
        expected.retain(|_, names| names.len() >= WORTH_A_LIST);
        *self.shared.expected.0.lock() = expected;
    }
}

impl Expected {
    /// The names expected beside `at`, if a list of `size` objects would be mostly those.
    pub(super) fn take(&self, at: &Ref, size: usize) -> Option<Names> {
        let collection = Ref { name: String::new(), ..at.clone() };
        self.0.lock().remove(&collection).filter(|names| size <= 2 * names.len())
    }
}

/// Listed objects, as JSON text, that nobody has read yet.
#[derive(Default)]
pub(super) struct Stock(HashMap<Box<str>, Box<RawValue>>);

impl Stock {
    /// Returns the list's resourceVersion too.
    pub(super) async fn list(
        cluster: &Cluster,
        collection: &str,
        mut names: Names,
    ) -> Result<(Self, String), Error> {
        #[derive(Deserialize)]
        struct Page {
            metadata: ListMeta,
            items: Vec<Box<RawValue>>,
        }
        let (mut stock, mut token) = (Self::default(), String::new());
        loop {
            let request = Request::get(collection).query("limit", PAGE_SIZE.to_string());
            let Page { metadata, items } =
                cluster.send(request.query("continue", token)).await?.body;
            let wanted = items.into_iter().filter_map(|item| {
                let object: super::feed::Object = serde_json::from_str(item.get()).ok()?;
                Some((names.take(object.metadata.name.as_str())?, item))
            });
            stock.0.extend(wanted);
            token = metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok((stock, metadata.resource_version.unwrap_or_default()));
            }
        }
    }

    pub(super) fn discard(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// The object with its `apiVersion` and `kind`, which a list of a built-in kind leaves out.
    pub(super) fn take(&mut self, at: &Ref) -> Option<Value> {
        let mut object: serde_json::Map<_, _> =
            serde_json::from_str(self.0.remove(at.name.as_str())?.get()).ok()?;
        object.insert("apiVersion".into(), at.api_version.as_str().into());
        object.insert("kind".into(), at.kind.as_str().into());
        Some(object.into())
    }
}
