//! Which resources of the input `--replace` means.

use chary_client::Cluster;
use chary_cluster::Scopes;
use chary_plan::{Failure, Ref, TargetSet, kubernetes};

use super::input::Entry;
use crate::catalog::Catalog;

/// Each address is `KIND/NAME` or `KIND/NAMESPACE/NAME`, and must fit exactly one of `entries`.
pub(crate) async fn select(
    cluster: &Cluster,
    addresses: &[String],
    entries: &[Entry],
    scopes: &Scopes,
) -> Result<TargetSet, Failure> {
    let mut selected = TargetSet::default();
    for address in addresses {
        let refused = |why: &str| Failure::invalid(format!("--replace {address}: {why}"));
        let (kind, namespace, name) = match address.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace), name),
            _ => return Err(refused("write KIND/NAME, such as job/migrate")),
        };
        let named = entries.iter().map(|it| &it.at).filter(|at| {
            at.name == name && namespace.is_none_or(|it| at.namespace.as_deref() == Some(it))
        });
        let mut found: Vec<_> = named.clone().filter(|at| is_called(at, kind, scopes)).collect();
        // Only the server knows a short name.
        if found.is_empty()
            && let Ok(meant) = Catalog::of_everything(cluster).await?.find(kind)
        {
            let meant = Ref::new(&meant.api_version, &meant.kind, None, name);
            found.extend(named.filter(|at| (at.group(), &at.kind) == (meant.group(), &meant.kind)));
        }
        match found[..] {
            [at] if kubernetes::can_be_replaced(at) => selected.insert(at),
            [at] => {
                let all = if kubernetes::is_crd(at) {
                    "every resource of its kind"
                } else {
                    "everything in the namespace"
                };
                return Err(refused(&format!(
                    "{all} goes with it, so delete it yourself if you mean that"
                )));
            }
            [] => return Err(refused("the input has no such resource")),
            [one, other, ..] => {
                return Err(refused(&format!(
                    "it fits both {one} and {other}; write KIND.GROUP/NAMESPACE/NAME"
                )));
            }
        }
    }
    Ok(selected)
}

/// As in `Job`, `jobs` or `job.batch`. The kind need not be served yet.
fn is_called(at: &Ref, typed: &str, scopes: &Scopes) -> bool {
    let (name, group) = typed.split_once('.').unwrap_or((typed, at.group()));
    let is_plural = scopes.resource(at).is_ok_and(|it| it.plural.eq_ignore_ascii_case(name));
    group == at.group() && (at.kind.eq_ignore_ascii_case(name) || is_plural)
}
