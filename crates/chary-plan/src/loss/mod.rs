//! What a change takes with it, beside its own target.
//!
//! ```text
//! Scope::of(change) ──► Target::survey ──► Survey ──► Cascade::takes(change) ──► Loss ──► effect and hold
//! ```

mod cascade;
mod survey;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(crate) use self::cascade::{Cascade, Casualties, Taken};
pub(crate) use self::survey::is_storage;
pub use self::survey::{Listing, Neighbor, Owner, STORAGE_KINDS, Scope, Survey};
use crate::schema::Class;
use crate::{Ref, ResourcePlan, kubernetes};

const EXAMPLES: usize = 3;
/// An approval stores one digest in the status for each lost object. With more objects than this, one digest stands for
/// them all.
const MOST_IDS: usize = 100;
/// The id of a loss that could not be looked at. Approving it approves losing anything.
const ANYTHING: &str = "anything";
/// The id of a narrowed schema's loss. Its objects stay, so one more of them needs no new approval.
const STORED_VALUES: &str = "values";

/// The objects that a change would delete beside its target, or whose stored values it may drop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loss {
    pub count: usize,
    /// The first few of the objects, with volumes ahead of the rest.
    pub examples: Vec<Ref>,
    /// Why there may be more than `count`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// Sorted digests of the objects' uids. An approval is bound to these.
    ids: Vec<String>,
}

impl Loss {
    /// The loss of deleting these objects. `None` if there are none, and nothing is unknown.
    pub(crate) fn of_deleted(Casualties { objects, unknown }: &Casualties) -> Option<Self> {
        let digest = |text: &str| hex::encode(&Sha256::digest(text)[..8]);
        let mut ids: Vec<_> = objects.iter().map(|it| digest(&it.uid)).collect();
        ids.sort();
        if unknown.is_some() {
            ids = vec![ANYTHING.into()];
        } else if ids.len() > MOST_IDS {
            ids = vec![digest(&ids.concat())];
        }
        let mut named: Vec<_> = objects.iter().map(|it| (!it.holds_data(), &it.at)).collect();
        named.sort();
        let examples = named.into_iter().take(EXAMPLES).map(|(_, at)| at.clone()).collect();
        let loss = Self { count: objects.len(), examples, unknown: unknown.clone(), ids };
        (!loss.ids.is_empty()).then_some(loss)
    }

    /// The loss of values that the findings of `plan` stand for, if it updates a CRD.
    pub(crate) fn of_narrowed(plan: &ResourcePlan) -> Option<Self> {
        let losing = plan
            .findings
            .iter()
            .filter(|it| it.danger() == Class::LosesData && kubernetes::is_crd(&plan.at));
        let widest = losing
            .clone()
            .max_by_key(|it| it.affected.as_ref().map(|it| it.count))?
            .affected
            .clone()
            .unwrap_or_default();
        let unchecked = losing.clone().find(|it| it.affected.is_none());
        let spec = plan.before.as_deref().map_or(&Value::Null, |crd| &crd["spec"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let api_version = format!("{}/{}", text(&spec["group"]), losing.clone().next()?.version);
        let example = |name: &String| {
            let (namespace, name) =
                name.split_once('/').map_or((None, &**name), |it| (Some(it.0), it.1));
            Ref::new(&api_version, &text(&spec["names"]["kind"]), namespace, name)
        };
        Some(Self {
            count: usize::try_from(widest.count).unwrap_or_default(),
            examples: widest.names.iter().map(example).collect(),
            unknown: unchecked
                .map(|it| it.unchecked.clone().unwrap_or_else(|| "they were not read".into())),
            ids: vec![STORED_VALUES.into()],
        })
    }

    /// The loss that a saved plan of 0.1.0 stands for, which said only that everything in a Namespace or under a CRD
    /// would go.
    pub(crate) fn of_anything() -> Self {
        Self { ids: vec![ANYTHING.into()], ..Self::default() }
    }

    pub(crate) fn ids(loss: Option<&Self>) -> &[String] {
        loss.map_or(&[], |loss| &loss.ids)
    }

    /// Whether the loss `now` is one that a person has agreed to. `is_shown` tells whether they saw an id.
    pub(crate) fn is_within(now: Option<&Self>, is_shown: impl Fn(&str) -> bool) -> bool {
        Self::ids(now).iter().all(|id| is_shown(id)) || is_shown(ANYTHING)
    }

    /// Whether a person who agreed to `shown` has agreed to `now`.
    pub fn covers(shown: Option<&Self>, now: Option<&Self>) -> bool {
        Self::is_within(now, |id| Self::ids(shown).iter().any(|it| it == id))
    }

    /// The objects in words, as in "2 resources (Secret a/b, Service a/c)". `None` if none is known.
    pub(crate) fn counted(&self, noun: &str) -> Option<String> {
        let names: Vec<_> = self.examples.iter().map(Ref::to_string).collect();
        let such_as = if self.count > names.len() { "such as " } else { "" };
        let counted = crate::render::counted(self.count, noun);
        (self.count > 0).then(|| format!("{counted} ({such_as}{})", names.join(", ")))
    }
}
