//! From a kind's name to its URL.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::value::{items, text};

/// What discovery last said, by `Kind.group`. The clients of one cluster share it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Kinds(Arc<Mutex<HashMap<String, Kind>>>);

#[derive(Debug, Clone)]
pub(crate) struct Kind {
    pub name: String,
    pub group: String,
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Kinds {
    pub fn get(&self, name: &str) -> Option<Kind> {
        self.0.lock().get(name).cloned()
    }

    /// The qualified names of a group's kinds.
    pub fn of_group(&self, group: &str) -> Vec<String> {
        let kinds = self.0.lock();
        let members = kinds.iter().filter(|(key, kind)| kind.group == group && key.contains('.'));
        let mut names: Vec<_> = members.map(|(key, _)| key.clone()).collect();
        names.sort();
        names
    }

    /// Takes aggregated discovery documents, the core group's first.
    pub fn replace(&self, documents: &[Value]) {
        let mut kinds = HashMap::new();
        for kind in documents.iter().flat_map(|list| items(&list["items"])).flat_map(served) {
            // Tests invent kinds of one name in several groups, so those have no short form.
            let group = kind.group.as_str();
            if !group.contains('.') || group.ends_with(".k8s.io") || group == "chary.dev" {
                kinds.entry(kind.name.clone()).or_insert_with(|| kind.clone());
            }
            kinds.entry(format!("{}.{group}", kind.name)).or_insert(kind);
        }
        *self.0.lock() = kinds;
    }
}

/// A group's kinds, those of the preferred version first.
fn served(group: &Value) -> impl Iterator<Item = Kind> {
    items(&group["versions"]).iter().flat_map(move |version| {
        items(&version["resources"]).iter().map(move |resource| Kind {
            name: text(&resource["responseKind"]["kind"]).into(),
            group: text(&group["metadata"]["name"]).into(),
            version: text(&version["version"]).into(),
            plural: text(&resource["resource"]).into(),
            namespaced: resource["scope"] == "Namespaced",
        })
    })
}

impl Kind {
    /// The collection's path: across all namespaces if `namespace` is empty.
    pub fn collection(&self, namespace: &str) -> String {
        let Self { group, version, plural, .. } = self;
        let root = if group.is_empty() { "/api".into() } else { format!("/apis/{group}") };
        if self.namespaced && !namespace.is_empty() {
            format!("{root}/{version}/namespaces/{namespace}/{plural}")
        } else {
            format!("{root}/{version}/{plural}")
        }
    }
}
