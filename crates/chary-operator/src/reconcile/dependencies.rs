//! `dependsOn`.

use chary_kinds::ResourceId;
use chary_plan::{Failure, Reason};

use crate::runtime::Runtime;

/// Fails unless every one of `needs` is Ready at its current generation. A change to any of them wakes `id`.
pub(super) fn check(
    runtime: &Runtime,
    id: &ResourceId,
    needs: &[ResourceId],
) -> Result<(), Failure> {
    let stored = needs.iter().map(|need| {
        let need = runtime.resolve(need).map_err(|failure| failure.context("spec.dependsOn"))?;
        Ok::<_, Failure>(runtime.store.get_and_follow(&need, id))
    });
    let mut waiting_for = Vec::new();
    for (need, stored) in needs.iter().zip(stored.collect::<Result<Vec<_>, _>>()?) {
        match stored {
            None => waiting_for.push(format!("{} {}, which does not exist", need.kind, need.name)),
            Some(stored) if stored.is_ready() => {}
            Some(stored) => waiting_for.push(format!("{}, which is not Ready", stored.id)),
        }
    }
    if let Some(cycle) = runtime.store.cycle_and_follow(id) {
        let names: Vec<_> = cycle.iter().map(|id| format!("{}/{}", id.kind, id.name)).collect();
        return Err(Failure::invalid(format!(
            "spec.dependsOn has a cycle: {}; remove one of its links",
            names.join(" -> ")
        )));
    }
    if waiting_for.is_empty() {
        return Ok(());
    }
    Err(Failure::new(Reason::DependencyNotReady, format!("waiting for {}", waiting_for.join("; "))))
}
