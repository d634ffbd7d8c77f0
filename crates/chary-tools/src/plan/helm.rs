//! `chary plan --helm-release`: where `helm upgrade` is not `kubectl apply`.

use chary_client::Cluster;
use chary_cluster::Applier;
use chary_plan::{Action, Failure, Op, Path, ResourcePlan, kubernetes};

use super::{Input, InputPlan, Namespace, Options, plan_as};
use crate::bundle;
use crate::bundle::helm::{Revision, base_of_upgrade};
use crate::chart::Release;
use crate::chart::marks::{self, RELEASE_NAME};
use crate::manifest::Manifest;

const MANAGER: &str = "helm";

/// What upgrading `release` to `input` would do.
pub async fn plan_release(
    cluster: &Cluster,
    release: &str,
    input: bundle::Input,
    options: &mut Options,
    progress: &(dyn Fn() + Sync),
) -> Result<InputPlan, Failure> {
    let Revision { manifests: base, chart, values, is_client_side, .. } =
        base_of_upgrade(cluster, options.namespace.name(), release).await?;
    // A chart may put a resource into another namespace than its release's.
    let namespace = chart.namespace.clone();
    (options.namespace, options.field_manager) =
        (Namespace::Default(namespace.clone()), MANAGER.into());
    let mut manifests = match input {
        bundle::Input::Manifests(manifests) => manifests,
        // An upgrade by Helm leaves `crds/` alone.
        bundle::Input::Chart(source) => {
            let (name, namespace, values) = (release.into(), namespace.clone(), Some(values));
            source
                .render(Some(cluster), Release { name, namespace, is_upgrade: true, values })
                .await?
                .templates
        }
    };
    let is_hook =
        |it: &mut Manifest| !it.value["metadata"]["annotations"]["helm.sh/hook"].is_null();
    let hooks: Vec<_> = manifests
        .extract_if(.., is_hook)
        .map(|it| kubernetes::identity(&it.value).to_string())
        .collect();
    marks::set(&mut manifests, &chart)?;
    let applier = if is_client_side { Applier::HelmClientSide } else { Applier::Helm };
    let mut preview =
        plan_as(applier, cluster, Input { manifests, base }, options, progress).await?;
    preview
        .plan
        .resources
        .iter_mut()
        .filter(|it| it.via.is_none())
        .for_each(|it| as_helm_does(it, applier));
    if !hooks.is_empty() {
        preview.remarks.push(format!("Helm's hooks are not planned: {}", hooks.join(", ")));
    }
    Ok(preview)
}

fn as_helm_does(plan: &mut ResourcePlan, applier: Applier) {
    if plan.action != Action::Update {
        return;
    }
    let mark = Path::of(["metadata", "annotations", RELEASE_NAME]);
    let mut rivals =
        plan.changes.iter().filter(|it| it.op == Op::Replace).filter_map(|change| {
            Some((change.owners.iter().find(|it| *it != MANAGER)?, &change.path))
        });
    if plan.changes.iter().any(|it| it.path == mark) {
        plan.warnings.push(
            "it is no part of this release, so Helm refuses it without --take-ownership".into(),
        );
    } else if let Some((rival, path)) = rivals.next().filter(|_| applier == Applier::Helm) {
        plan.warnings.push(format!(
            "{rival} has set {path}, so Helm's server-side apply fails without --force-conflicts"
        ));
    }
}
