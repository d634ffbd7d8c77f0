//! Manifests as a revision holds them, so that the same content always gives the same revision.

use std::collections::btree_map::{BTreeMap, Entry};

use chary_kinds::bundle::origin::{Chart, Origin};
use chary_kinds::bundle::revision::check_limits;
use chary_plan::kubernetes::hook::Usage;
use chary_plan::kubernetes::{self, annotations};
use chary_plan::{Failure, Path, Ref};
use serde_json::Value;

use crate::Notes;
use crate::manifest::{self, Manifest};

/// What `manifests` tell of how they were made.
pub fn origin_of(manifests: &[Manifest]) -> Origin {
    match manifests.iter().find_map(|it| it.chart.as_deref()) {
        Some(chart) => Origin::Chart { chart: Chart::clone(chart) },
        None if manifests.iter().any(|it| it.is_helm_output) => Origin::HelmTemplate,
        None => Origin::Manifests,
    }
}

/// `input` as a revision holds it: without bookkeeping, and in an order of its own.
pub fn normalize(
    input: Vec<Manifest>,
    source: &Origin,
    namespace: &str,
    notes: &mut Notes,
) -> Result<Vec<Value>, Failure> {
    let mut sorted = BTreeMap::new();
    for Manifest { mut value, origin, warnings, .. } in input {
        warnings.into_iter().for_each(|warning| notes.add(&origin, warning));
        let usage = source.usage(&value);
        if matches!(usage, Usage::Hook(_)) {
            name_by_prefix(&mut value)?;
        }
        let at = kubernetes::identity(&value);
        match usage {
            // It stays in the revision, which tells the operator not to prune what it names.
            Usage::Skipped if !at.name.is_empty() => {
                notes.add(&at, "left alone: it is marked to be skipped")
            }
            Usage::Skipped | Usage::Unused => {
                notes.add(&at, "left out: it is a hook that no rollout runs, such as a test");
                continue;
            }
            Usage::Resource | Usage::Hook(_) => {}
        }
        let checked = annotations::stage(&value).and(annotations::allowed_in_bundle(&value));
        checked.map_err(|failure| failure.context(&origin))?;
        if at.name.is_empty() {
            return Err(
                Failure::invalid(format!("this {} has no metadata.name", at.kind)).context(origin)
            );
        }
        let key =
            Ref { namespace: at.namespace.clone().or(Some(namespace.into())), ..at.unversioned() };
        let content = kubernetes::content(&value).expose().clone();
        match sorted.entry((key, usage.events())) {
            Entry::Vacant(slot) => drop(slot.insert((origin, content))),
            Entry::Occupied(first) => {
                let (first, same) = first.get();
                notes.add(&origin, twice(&at, (first, same), (&origin, &content))?);
            }
        }
    }
    check_limits(sorted.len(), 0).map_err(|failure| failure.context("the input"))?;
    Ok(sorted.into_values().map(|(_, manifest)| manifest).collect())
}

/// A remark, since published manifests repeat themselves. Of two that differ, kubectl would let the last win unseen.
pub fn twice(
    at: &Ref,
    first: (&manifest::Origin, &Value),
    second: (&manifest::Origin, &Value),
) -> Result<String, Failure> {
    let said = format!("{at} is given twice, in {} and in {}", first.0, second.0);
    match first.1 == second.1 {
        true => Ok(format!("{said}, the same both times")),
        false => Err(Failure::invalid(format!("{said}, and the two differ; remove one"))),
    }
}

/// Names a hook that has only a `generateName`. Each run replaces the last, and its roles can go by that name.
fn name_by_prefix(hook: &mut Value) -> Result<(), Failure> {
    if hook["metadata"]["name"].as_str().is_none_or(str::is_empty)
        && let Some(Value::String(prefix)) = Path::of(["metadata", "generateName"]).remove(hook)
    {
        Path::of(["metadata", "name"]).set(hook, prefix.trim_end_matches(['-', '.']).into())?;
    }
    Ok(())
}
