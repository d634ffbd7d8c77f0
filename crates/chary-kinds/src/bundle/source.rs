//! What the operator needs in order to follow a Bundle's source. All of it is read from the Bundle's own namespace.

use chary_api::bundle::Bundle;
use chary_api::source::{FluxSource, SOURCE_READY, Source};
use chary_plan::json::{items, text};
use chary_plan::{Failure, Reason, Ref};

use crate::{Context, SourceInput, SourceOrder, Work};

const FLUX_API: &str = "source.toolkit.fluxcd.io/v1";

pub(super) async fn order(bundle: &Bundle, context: &dyn Context) -> Option<Work> {
    let (source, namespace) = (bundle.spec.source.clone()?, context.id().namespace.as_deref()?);
    let input = match (&source.oci, &source.flux) {
        (Some(oci), _) => {
            let secret = match &oci.secret_ref {
                Some(secret) => context.secret(namespace, &secret.name).await.map(Some),
                None => Ok(None),
            };
            secret.map(|secret| SourceInput::Registry { oci: oci.clone(), secret })
        }
        (None, flux) => of_flux(flux.as_ref()?, namespace, context).await,
    };
    Some(Work::FollowSource(Box::new(SourceOrder { bundle: bundle.clone(), source, input })))
}

async fn of_flux(
    FluxSource { kind, name }: &FluxSource,
    namespace: &str,
    context: &dyn Context,
) -> Result<SourceInput, Failure> {
    let at = Ref::new(FLUX_API, &format!("{kind:?}"), Some(namespace), name);
    let absent = || Failure::new(Reason::NotFound, "it does not exist in this namespace");
    let mut status = context.get_cached(&at).await?.ok_or_else(absent)?["status"].take();
    let failed = items(&status["conditions"])
        .iter()
        .find(|it| it["type"] == "Ready" && it["status"] == "False");
    if let Some(condition) = failed {
        return Err(Failure::new(
            Reason::Unreachable,
            format!("Flux cannot fetch it: {}", text(&condition["message"])),
        ));
    }
    match status.get_mut("artifact").filter(|it| it["url"].is_string()) {
        Some(artifact) => Ok(SourceInput::Flux { artifact: artifact.take() }),
        None => Err(Failure::new(Reason::DependencyNotReady, "it has no artifact now")),
    }
}

/// Why a Bundle with a source has no revision to plan.
pub(super) fn not_read_yet(bundle: &Bundle, source: &Source) -> Failure {
    let condition = bundle.status.as_ref().and_then(|it| it.common.condition(SOURCE_READY));
    let Some(failed) = condition.filter(|it| it.status == "False") else {
        return Failure::new(Reason::DependencyNotReady, format!("{source} has not been read yet"));
    };
    let mut reasons =
        [Reason::Invalid, Reason::Forbidden, Reason::NotFound, Reason::Unreachable].into_iter();
    Failure::new(
        reasons.find(|it| it.as_str() == failed.reason).unwrap_or(Reason::DependencyNotReady),
        &failed.message,
    )
}
