//! Asking a kind what it wants, and planning that, outside any operator.

use std::sync::Arc;

use chary_apply::{finish, observe};
use chary_cluster::{Effect, MemoryBudget, Prerequisites};
use chary_plan::{Change, Failure, Fingerprinter, Observed, Policy, Target, Unhealthy};
use futures::StreamExt;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::converge::plan_reviewed;
use super::inputs::RetainedWatches;
use super::{DesiredState, Inputs, Kind, Registration};
use crate::runtime::{Request, Runtime, Stored};

/// What a resource would do to its targets.
pub struct Preview {
    pub changes: Vec<Change>,
    /// Why those are fewer than the spec asks for.
    pub shortfall: Option<Failure>,
    pub is_suspended: bool,
}

pub(crate) enum Intent {
    /// The operator would first add these fields to the spec.
    Defaults(Map<String, Value>),
    Targets(Box<Wanted>),
    Nothing,
}

pub(crate) struct Wanted {
    kind: Box<dyn Kind>,
    inputs: Arc<Inputs>,
    target: Arc<dyn Target>,
    desired: DesiredState,
    policy: Policy,
}

impl Registration {
    /// With a deletion timestamp, `stored` wants no target.
    pub(crate) async fn intent(
        &self,
        runtime: &Arc<Runtime>,
        stored: Arc<Stored>,
    ) -> Result<Intent, Failure> {
        let (kind, is_deleting) = (self.open(&stored, &runtime.settings), stored.is_deleting());
        // The operator's own key is not for those who plan.
        let key = Fingerprinter::new(Uuid::new_v4().as_bytes());
        let request = Request { runtime: runtime.clone(), stored, key, trigger: Arc::default() };
        // A budget of its own: all intents are held until the last one is planned.
        let memory = Arc::<MemoryBudget>::default().reservation("");
        let inputs =
            Arc::new(Inputs::new(request, kind.policy(), memory, &RetainedWatches::default()));
        let intent = match is_deleting {
            true => of_deleted(kind, inputs.clone()).await,
            false => of_applied(kind, inputs.clone()).await,
        };
        intent.map_err(|failure| failure.scrubbed(&inputs.scrubber()))
    }
}

async fn of_applied(mut kind: Box<dyn Kind>, inputs: Arc<Inputs>) -> Result<Intent, Failure> {
    if let Some(Value::Object(defaults)) = kind.defaults(&inputs).await? {
        return Ok(Intent::Defaults(defaults));
    }
    let Some(target) = kind.connect(&inputs).await? else { return Ok(Intent::Nothing) };
    let (desired, policy) = (kind.desired(&inputs).await?, kind.policy().into());
    Ok(Intent::Targets(Box::new(Wanted { kind, inputs, target, desired, policy })))
}

async fn of_deleted(mut kind: Box<dyn Kind>, inputs: Arc<Inputs>) -> Result<Intent, Failure> {
    let policy = Policy::from(kind.policy()).for_deletion();
    if policy.prunable(&[], &inputs.inventory()).is_empty() {
        return Ok(Intent::Nothing);
    }
    let Some(target) = kind.connect(&inputs).await? else { return Ok(Intent::Nothing) };
    let shortfall = kind.clean_up_warning().map(|warning| Failure::invalid(warning).into());
    Ok(Intent::Targets(Box::new(Wanted {
        kind,
        inputs,
        target,
        desired: DesiredState { shortfall, ..DesiredState::default() },
        policy,
    })))
}

impl Wanted {
    pub(crate) async fn plan(self) -> Preview {
        let Self { kind, inputs, mut target, mut desired, mut policy } = self;
        // The operator takes several rounds where one target waits for another. A preview estimates.
        if desired.targets.iter().any(|it| it.after.is_some()) {
            desired.targets.iter_mut().for_each(|it| it.after = None);
            let scopes = inputs
                .cluster()
                .scopes(desired.targets.iter().map(|it| it.doc.expose()).collect())
                .await;
            let prerequisites = Prerequisites::of(desired.targets.iter().map(|it| &it.at), scopes);
            target = Arc::new(
                inputs
                    .target_in(inputs.cluster())
                    .expecting(prerequisites)
                    .limited_to(Effect::DryRun),
            );
        }
        let inventory = inputs.inventory();
        policy.prune_rule = kind.prune_rule();
        policy.kept = desired.kept.iter().collect();
        policy.retained = inventory.iter().map(|it| &it.at).filter(|at| kind.retains(at)).collect();
        let targets = observe(&*target, &desired.targets, &inventory, &policy).collect().await;
        let observed = Observed { place: target.place(), targets };
        let draft = plan_reviewed(&*kind, &desired.targets, observed, &inventory, &policy);
        let changes = finish(draft, &*target).await.changes;
        let shortfall = match desired.shortfall {
            Some(Unhealthy::Failed(failure)) => Some(failure.scrubbed(&inputs.scrubber())),
            _ => None,
        };
        Preview { changes, shortfall, is_suspended: kind.policy().suspend }
    }
}
