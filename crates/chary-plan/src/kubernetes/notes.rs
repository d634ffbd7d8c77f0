//! What Chary must remember about an object for longer than any status lasts.
//!
//! An annotation would change the object's content. So this is an entry of `managedFields`, for fields that
//! do not exist. The API server keeps it through every write, and a backup keeps it with Chary's mark.

use serde::Deserialize;
use serde_json::Value;

use crate::{FieldSet, Manager, Managers, Path};

const MANAGER: &str = "chary-notes";
const INSTALLATION: &str = "chary.dev/installation";
const SENSITIVE: &str = "chary.dev/sensitive";

/// What Chary notes on an object in its `managedFields`, where it changes no content.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// The id of the Chary installation that manages the object from another cluster.
    pub installation: Option<String>,
    /// The paths in the object that were filled from a Secret, sorted.
    pub sensitive: Vec<Path>,
}

impl Notes {
    pub fn of(object: &Value) -> Self {
        let mut entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let entry = entries.find(|entry| entry["manager"] == MANAGER);
        let fields = entry.and_then(|entry| FieldSet::deserialize(&entry["fieldsV1"]).ok());
        let values = |topic: &str| {
            let values = fields.as_ref().and_then(|it| it.get(&format!("f:{topic}")));
            values.into_iter().flat_map(FieldSet::children).filter_map(|it| it.0.strip_prefix("f:"))
        };
        let mut sensitive: Vec<_> = values(SENSITIVE).filter_map(|it| it.parse().ok()).collect();
        sensitive.sort();
        Self { installation: values(INSTALLATION).next().map(Into::into), sensitive }
    }

    /// `managers` with these notes in place of any others.
    pub fn written_to(&self, managers: &Managers, api_version: &str) -> Managers {
        let installation = self.installation.iter().map(|id| [INSTALLATION.into(), id.clone()]);
        let sensitive = self.sensitive.iter().map(|path| [SENSITIVE.into(), path.to_string()]);
        let fields = FieldSet::of(installation.chain(sensitive));
        let is_current = |it: &&Manager| it.fields == fields && it.api_version == api_version;
        if managers.apply_of(MANAGER).filter(is_current).is_some() {
            return managers.clone();
        }
        let entry = (!fields.is_empty()).then(|| Manager::applying(MANAGER, api_version, fields));
        managers.iter().filter(|it| it.name != MANAGER).cloned().chain(entry).collect()
    }
}
