//! Listing what a delete can take with it. Only metadata is read, so no Secret's value is.

use std::collections::HashSet;

use chary_client::list::AS_METADATA;
use chary_client::{Cluster, Error, Missing, Request, Resource};
use chary_plan::{Failure, Listing, Neighbor, Owner, STORAGE_KINDS, Scope};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::Value;

const REQUESTS_AT_ONCE: usize = 8;
/// In a Namespace or under a CRD, an owner that is not read counts as one that stays. With more owners than
/// this, something there is lost in any case.
const MOST_OWNERS_OF_CONTENTS: usize = 100;

pub(super) async fn look(
    cluster: &Cluster,
    scope: &Scope,
    deleted: &HashSet<String>,
) -> Result<Listing, Failure> {
    let mut listing = match scope {
        Scope::Storage(namespace) => return storage(cluster, namespace.as_deref(), deleted).await,
        Scope::Namespace(name) => {
            let (kinds, unanswered) = cluster.namespaced_kinds().await?;
            // Events are many, and no loss.
            let kinds = kinds.into_iter().filter(|it| !it.is_event()).collect();
            let listing = list_contents(cluster, kinds, Some(name)).await?;
            Listing { gap: listing.gap.clone().or(unanswered.map(|it| it.message)), ..listing }
        }
        Scope::StoredObjects { api_version: None, .. } => {
            Listing { gap: Some("the CRD serves no version".into()), ..Listing::default() }
        }
        Scope::StoredObjects { api_version: Some(api_version), kind, plural } => {
            let (api_version, kind, plural) = (api_version.clone(), kind.clone(), plural.clone());
            list_contents(
                cluster,
                vec![Resource { api_version, kind, plural, namespaced: false }],
                None,
            )
            .await?
        }
    };
    follow_owners(cluster, &mut listing, deleted, MOST_OWNERS_OF_CONTENTS).await?;
    Ok(listing)
}

/// Roles from before Chary looked at volumes lack the rights for it. The operator's own rights then serve, which
/// tells the account no more than which volumes its own delete would take along.
async fn storage(
    cluster: &Cluster,
    namespace: Option<&str>,
    deleted: &HashSet<String>,
) -> Result<Listing, Failure> {
    let mut listing = list_storage(cluster, namespace).await?;
    if listing.gap.is_some() && cluster.is_impersonating() {
        let by_operator = list_storage(&cluster.own(), namespace).await?;
        if by_operator.gap.is_none() {
            listing = by_operator;
        }
    }
    listing
        .objects
        .retain(|it| !it.owners.is_empty() && !it.is_terminating && !it.is_ephemeral_claim());
    follow_owners(cluster, &mut listing, deleted, usize::MAX).await?;
    Ok(listing)
}

async fn list_storage(cluster: &Cluster, namespace: Option<&str>) -> Result<Listing, Failure> {
    let mut listing = Listing::default();
    let in_reach =
        STORAGE_KINDS.iter().filter(|(.., namespaced)| *namespaced || namespace.is_none());
    for (api_version, kind, ..) in in_reach.copied().collect::<Vec<_>>() {
        let listed = match cluster.resolve(api_version, kind).await {
            Ok(resource) => list(cluster, &resource, namespace).await,
            Err(error) => Err(error),
        };
        match listed {
            Ok(objects) => listing.objects.extend(objects),
            Err(error) if error.missing == Some(Missing::Kind) => {}
            Err(error) if error.is_missing_right() => listing.gap = Some(with_way_out(&error)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(listing)
}

/// A kind whose own server or conversion webhook is down may stay so for good, so it is a gap and no outage.
async fn list_contents(
    cluster: &Cluster,
    kinds: Vec<Resource>,
    namespace: Option<&str>,
) -> Result<Listing, Failure> {
    let lists = kinds.iter().map(|kind| list(cluster, kind, namespace).boxed()).collect::<Vec<_>>();
    let (mut lists, mut listing) =
        (stream::iter(lists).buffered(REQUESTS_AT_ONCE), Listing::default());
    while let Some(listed) = lists.next().await {
        match listed {
            Ok(objects) => listing.objects.extend(objects),
            // Its CRD was deleted meanwhile, and so were its objects.
            Err(error) if error.missing.is_some() && namespace.is_some() => {}
            Err(error) if matches!(error.code, None | Some(429 | 504)) => return Err(error.into()),
            Err(error) => listing.gap = listing.gap.or(Some(with_way_out(&error))),
        }
    }
    Ok(listing)
}

async fn list(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
) -> Result<Vec<Neighbor>, Error> {
    let pages = cluster.metadata_pages(resource.collection_path(namespace)?);
    let neighbors = pages.map_ok(|page| {
        let items = page.items.into_iter().flatten();
        // An item that is nested too deeply to parse still counts, without a name.
        let objects = items.map(|it| serde_json::from_str::<Value>(it.get()).unwrap_or_default());
        objects
            .map(|it| Neighbor::new(&resource.api_version, &resource.kind, &it))
            .collect::<Vec<_>>()
    });
    neighbors.try_concat().await
}

/// Reads the owners of what is listed, and theirs in turn, up to those in `deleted` and `most` in all.
async fn follow_owners(
    cluster: &Cluster,
    listing: &mut Listing,
    deleted: &HashSet<String>,
    most: usize,
) -> Result<(), Failure> {
    let mut known: HashSet<_> = listing.objects.iter().map(|it| it.uid.clone()).collect();
    let mut unknown: Vec<_> = listing.objects.iter().flat_map(|it| it.owners.clone()).collect();
    let mut reads_left = most;
    while !unknown.is_empty() {
        unknown.retain(|it| !deleted.contains(&it.uid) && known.insert(it.uid.clone()));
        unknown.truncate(reads_left);
        reads_left -= unknown.len();
        let reads: Vec<_> = unknown.iter().map(|it| read_owner(cluster, it).boxed()).collect();
        let answers: Vec<_> = stream::iter(reads).buffered(REQUESTS_AT_ONCE).collect().await;
        for (owner, answer) in std::mem::take(&mut unknown).into_iter().zip(answers) {
            match answer {
                Ok(Some(found)) => {
                    unknown.extend(found.owners.clone());
                    listing.owners.push(found);
                }
                Ok(None) => drop(listing.absent.insert(owner.uid)),
                Err(error) if error.is_unanswered() => return Err(error.into()),
                Err(_) => {
                    let why = format!(
                        "a {} that owns a volume cannot be read; `chary rbac` grants that",
                        owner.at.kind
                    );
                    listing.unread.insert(owner.uid, why);
                }
            }
        }
    }
    Ok(())
}

/// `None` if it no longer exists.
async fn read_owner(cluster: &Cluster, owner: &Owner) -> Result<Option<Neighbor>, Error> {
    let at = match cluster.resolve(&owner.at.api_version, &owner.at.kind).await {
        Err(error) if error.missing == Some(Missing::Kind) => {
            cluster.in_served_version(&owner.at).await?
        }
        resolved => resolved.map(|_| Some(owner.at.clone()))?,
    };
    let Some(at) = at else { return Ok(None) };
    match cluster.send_to::<Value>(&at, |path| Request::get(path).accept(AS_METADATA)).await {
        Err(error) if error.missing.is_some() => Ok(None),
        reply => {
            let found = Neighbor::new(&at.api_version, &at.kind, &reply?.body);
            Ok(Some(found).filter(|it| it.uid == owner.uid))
        }
    }
}

fn with_way_out(error: &Error) -> String {
    let way_out = if error.is_missing_right() { ", as `chary rbac` does" } else { "" };
    format!("{error}{way_out}")
}
