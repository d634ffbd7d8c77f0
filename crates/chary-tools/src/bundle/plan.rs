//! `chary plan --bundle`: the operator's plan for a revision that is not stored yet, with the user's rights.

use chary_api::bundle::Bundle;
use chary_apply::observe_and_plan;
use chary_cluster::manifest::Manifest;
use chary_cluster::{Cluster, Effect, Installation, KubeTarget, field_manager};
use chary_operator::kinds::bundle::{Targets, policy, targets};
use chary_plan::{ChangeSet, Failure, Hold, Pattern, Plan, Policy};
use serde_json::Value;

use super::Named;
use crate::Notes;
use crate::object::cluster_of;
use crate::plan::allocation;

impl Named<'_> {
    pub fn field_manager(&self) -> String {
        field_manager(&self.at)
    }

    /// What pushing `input` would do, and what would hold that back.
    pub async fn plan(
        &self,
        input: Vec<Manifest>,
        hidden: &[Pattern],
    ) -> Result<(Plan, Notes), Failure> {
        let (bundle, mut notes) = (self.existing_or_new().await?, Notes::default());
        let manifests = self.prepared(&bundle, input, &mut notes)?;
        let kubeconfig = bundle.spec.kubeconfig_secret_ref.as_ref();
        let cluster = cluster_of(self.cluster, self.namespace(), kubeconfig).await?;
        let set = self.change_set(&bundle, manifests, &cluster).await?;
        let holds = set.changes.iter().filter_map(|change| match change.hold.as_ref()? {
            Hold::Mode(mode) => Some(format!("in mode {mode:?} it only reports some of this")),
            Hold::Approval => Some(format!(
                "it waits for `chary approve`: {}: {}",
                change.at(),
                change.approval.as_ref()?
            )),
            _ => None,
        });
        let suspended = bundle.spec.common.suspend.then(|| "it is suspended, so this waits".into());
        suspended.into_iter().chain(holds.take(1)).for_each(|hold| notes.add(&self.at, hold));
        let mut resources: Vec<_> =
            set.changes.into_iter().map(|change| change.plan.without(hidden)).collect();
        allocation::warn(&cluster, &mut resources).await;
        Ok((Plan { resources, skipped: None }, notes))
    }

    /// `cluster` is the one that its targets are in.
    pub(super) async fn change_set(
        &self,
        bundle: &Bundle,
        manifests: Vec<Value>,
        cluster: &Cluster,
    ) -> Result<ChangeSet, Failure> {
        let (spec, cluster) = (&bundle.spec, cluster.read_only());
        let inventory = bundle.status.as_ref().map(|it| it.common.inventory()).unwrap_or_default();
        let targets = targets(bundle, manifests, &cluster).await?;
        let mut policy = Policy::from(policy(spec));
        targets.spared().for_each(|(at, keep)| policy.spare(&at, keep));
        let Targets { desired, prerequisites, .. } = targets;
        let installation =
            Installation { key: None, home: self.cluster.place().into(), owner: self.at.clone() };
        let target = KubeTarget::for_owner(&cluster, installation)
            .expecting(prerequisites)
            .limited_to(Effect::DryRun);
        Ok(observe_and_plan(&target, &desired, &inventory, &policy).await)
    }
}
