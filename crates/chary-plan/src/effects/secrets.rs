//! `replacesSecret`: a value of an existing Secret changes or goes. What was encrypted or set up with the old value
//! may then be out of reach.

use std::collections::HashSet;

use crate::{Action, EMPTY, Op, Path, ResourcePlan, Segment, kubernetes};

/// Why a new value of a Secret may be an accident of rendering, and not what its author means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The manifest comes from `helm template`, which may have run without the cluster.
    HelmTemplate,
    /// The values of these keys differ between two renderings of the chart.
    Unstable(Vec<String>),
}

impl Doubt {
    /// Why `plan` should not go through unseen, if it replaces a value that is in doubt.
    pub(crate) fn about(&self, plan: &ResourcePlan) -> Option<String> {
        let mut keys = replaced_keys(plan);
        let why = match self {
            Self::HelmTemplate => {
                "the input is the output of `helm template`, whose `lookup` may not have seen the cluster; \
                 --chart renders against it"
            }
            Self::Unstable(unstable) => {
                keys.retain(|key| unstable.contains(key));
                "the chart makes another value in each rendering; to keep the present one, give it in the values"
            }
        };
        (!keys.is_empty()).then(|| format!("it replaces {}, and {why}", keys.join(", ")))
    }
}

pub(super) fn cause(plan: &ResourcePlan) -> Option<String> {
    let keys = replaced_keys(plan);
    (!keys.is_empty()).then(|| format!("the present value of {} is lost", keys.join(", ")))
}

/// The keys whose values `plan` changes or removes. An empty value is no loss.
fn replaced_keys(plan: &ResourcePlan) -> Vec<String> {
    let before = plan.before.as_deref().filter(|it| kubernetes::is_secret(it));
    let values =
        before.filter(|_| plan.action != Action::Delete).and_then(|it| it["data"].as_object());
    let changes = || plan.changes.iter().filter(|it| it.op != Op::Add);
    let is_all_removed = changes().any(|it| it.path == Path::of(["data"]));
    let changed: HashSet<_> = changes()
        .filter_map(|change| match change.path.segments() {
            [Segment::Field(map), Segment::Field(key)] if map == "data" => Some(key),
            _ => None,
        })
        .collect();
    let replaced = values
        .into_iter()
        .flatten()
        .filter(|(key, value)| *value != EMPTY && (is_all_removed || changed.contains(key)));
    replaced.map(|(key, _)| key.clone()).collect()
}
