//! What a Bundle wants: its revision, or the manifests in its spec.

use chary_api::bundle::Bundle;
use chary_client::memory::{self, Item};
use chary_plan::{Failure, Ref, kubernetes};
use serde_json::Value;

use super::revision::{Content, Revisions, Unpacked};
use crate::Context;

/// The wanted manifests of `bundle`. `get` reads a Secret.
pub async fn wanted<F>(bundle: &Bundle, get: impl Fn(Ref) -> F) -> Result<Vec<Value>, Failure>
where
    F: Future<Output = Result<Option<Value>, Failure>>,
{
    match bundle.wanted_revision() {
        Some(number) => Ok(revisions(bundle).read(number, get).await?.manifests),
        None => Ok(inline(bundle).cloned().collect()),
    }
}

/// The revision `number`, or else the inline manifests, for the operator. It parses a revision only if it has enough
/// memory to plan it.
pub(super) async fn to_plan(
    bundle: &Bundle,
    number: Option<i64>,
    context: &dyn Context,
) -> Result<Content, Failure> {
    let Some(number) = number else {
        if let Some(source) = &bundle.spec.source {
            return Err(super::source::not_read_yet(bundle, source));
        }
        return Ok(Content { manifests: inline(bundle).cloned().collect(), ..Content::default() });
    };
    let revision = unpack(bundle, number, context).await?;
    memory::hold_manifests(item(number), revision.parsed_size()).await;
    revision.content()
}

fn item(revision: i64) -> Item {
    Item::Named(format!("revision {revision}"))
}

pub(super) async fn identities(
    bundle: &Bundle,
    context: &dyn Context,
) -> Result<Vec<Ref>, Failure> {
    match super::rollout::goal(bundle).revision {
        Some(number) => unpack(bundle, number, context).await?.identities(),
        None => Ok(inline(bundle).map(kubernetes::identity).collect()),
    }
}

fn inline(bundle: &Bundle) -> impl Iterator<Item = &Value> {
    bundle.spec.manifests.iter().flatten().map(|it| &it.0)
}

pub fn revisions(bundle: &Bundle) -> Revisions<'_> {
    let (namespace, name) = (&bundle.metadata.namespace, &bundle.metadata.name);
    Revisions {
        namespace: namespace.as_deref().unwrap_or_default(),
        bundle: name.as_deref().unwrap_or_default(),
    }
}

/// Reads a revision. Its Secrets stay cached in the operator while there is room, so that repairing a target needs no
/// request for them.
async fn unpack(bundle: &Bundle, number: i64, context: &dyn Context) -> Result<Unpacked, Failure> {
    let get = |at| async move { context.get_cached(&at).await };
    let packed = revisions(bundle).fetch(number, get).await?;
    memory::hold(item(number), packed.length()).await;
    packed.unpack(number)
}
