//! `dependsOn`.

use chary_api::object::Dependency;
use chary_plan::{Failure, Reason};

use crate::reconcile::{Inputs, ResourceId};

pub(super) fn needs(depends_on: &[Dependency], home: &str) -> Vec<ResourceId> {
    depends_on.iter().map(|it| ResourceId::new(&it.kind, Some(home), &it.name)).collect()
}

/// Fails unless every dependency is Ready at its current generation.
pub(super) fn check(needs: &[ResourceId], inputs: &Inputs) -> Result<(), Failure> {
    let stored = needs
        .iter()
        .map(|need| inputs.stored(need).map_err(|failure| failure.context("spec.dependsOn")));
    let mut waiting_for = Vec::new();
    for (need, stored) in needs.iter().zip(stored.collect::<Result<Vec<_>, _>>()?) {
        match stored {
            None => waiting_for.push(format!("{} {}, which does not exist", need.kind, need.name)),
            Some(stored) if stored.is_ready() => {}
            Some(stored) => waiting_for.push(format!("{}, which is not Ready", stored.id)),
        }
    }
    if let Some(cycle) = inputs.cycle() {
        let names: Vec<_> = cycle.iter().map(|id| format!("{}/{}", id.kind, id.name)).collect();
        return Err(Failure::invalid(format!(
            "spec.dependsOn has a cycle: {}; remove one of its links",
            names.join(" -> ")
        )));
    }
    if waiting_for.is_empty() {
        return Ok(());
    }
    inputs.await_store();
    Err(Failure::new(Reason::DependencyNotReady, format!("waiting for {}", waiting_for.join("; "))))
}
