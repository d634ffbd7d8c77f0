//! Storing a revision, and removing those that the history has no room for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use chary_api::bundle::Bundle;
use chary_client::Cluster;
use chary_client::list::typed;
use chary_client::memory::{self, Item};
use chary_kinds::bundle::origin::Values;
use chary_kinds::bundle::revision::{BUNDLE_LABEL, Content, REVISION_LABEL, Revisions};
use chary_plan::json::{self, text};
use chary_plan::{Failure, Reason, kubernetes};
use futures::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

const PAGE_SIZE: usize = 500;
/// Against other pushes.
const TRIES: i64 = 20;

/// A part that no head names by then is of a push that was cut short.
const LONGEST_PUSH: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
pub struct History {
    pub heads: BTreeMap<i64, Value>,
    parts: Vec<Value>,
}

impl History {
    /// Each head comes before the parts, so that no revision is ever there in part.
    pub fn secrets(&self) -> impl Iterator<Item = &Value> {
        self.heads.values().chain(&self.parts)
    }
}

/// One Bundle's revisions in a cluster.
pub struct RevisionStore<'a> {
    pub cluster: &'a Cluster,
    pub revisions: Revisions<'a>,
    pub field_manager: &'a str,
}

impl RevisionStore<'_> {
    /// Stores `content` under the first free number after all that are stored, and after `lost`, which may have been.
    pub async fn store(
        &self,
        content: &Content,
        values: Option<&Values>,
        lost: Option<i64>,
    ) -> Result<i64, Failure> {
        let (revisions, unique) = (self.revisions, uuid::Uuid::new_v4().simple().to_string());
        let packed =
            revisions.pack(content, values, &unique).map_err(|it| it.context("the input"))?;
        let newest =
            self.history().await?.heads.into_keys().next_back().max(lost).unwrap_or_default();
        for part in revisions.parts(&packed) {
            self.cluster.create(&part, self.field_manager).await?;
            memory::release(&Item::Written(kubernetes::identity(&part)));
        }
        for number in (1..=TRIES).filter_map(|step| newest.checked_add(step)) {
            match self
                .cluster
                .create(&revisions.head_manifest(&packed, number), self.field_manager)
                .await
            {
                Err(error) if error.is_stale() => {}
                stored => return stored.map(|_| number).map_err(Into::into),
            }
        }
        Err(Failure::new(Reason::Conflict, "other pushes keep taking the next number; try again"))
    }

    pub async fn history(&self) -> Result<History, Failure> {
        let (secrets, namespace) =
            (self.cluster.resolve("v1", "Secret").await?, Some(self.revisions.namespace));
        let ours = format!("{BUNDLE_LABEL}={}", self.revisions.bundle);
        let mut pages = std::pin::pin!(self.cluster.pages(
            secrets.collection_path(namespace)?,
            Some(&ours),
            PAGE_SIZE
        ));
        let mut history = History::default();
        while let Some(page) = pages.try_next().await? {
            let secrets = page.items.iter().flatten().filter_map(|it| typed(it, "v1", "Secret"));
            for mut secret in secrets.filter(|it| self.revisions.is_ours(it)) {
                match text(&secret["metadata"]["labels"][REVISION_LABEL]).parse() {
                    Ok(number) => drop(history.heads.insert(number, secret)),
                    // The parts of all revisions together can take hundreds of megabytes.
                    Err(_) => {
                        secret["data"].take();
                        history.parts.push(secret);
                    }
                }
            }
            let heads = history.heads.values().map(json::size).sum();
            memory::hold(Item::Named("the heads of revisions".into()), heads).await;
        }
        Ok(history)
    }

    /// Deletes the revisions past the history's limit, each head before its parts. `before` is the Bundle as it was
    /// before it was pointed at the revision `pushed`.
    pub async fn trim(&self, before: &Bundle, pushed: i64) -> Result<(), Failure> {
        let History { mut heads, parts } = self.history().await?;
        let gone = surplus(heads.keys().copied().collect(), before, pushed);
        let gone: Vec<_> = gone.iter().filter_map(|number| heads.remove(number)).collect();
        let parts_of = |head: &Value| Some(self.revisions.header(head)?.ok()?.parts);
        let freed: HashSet<_> = gone.iter().filter_map(parts_of).flatten().collect();
        // With a head that cannot be read, no part is known to be stray.
        let needed: Option<Vec<_>> = heads.values().map(parts_of).collect();
        let is_surplus = |part: &&Value| {
            let (name, created) =
                (text(&part["metadata"]["name"]), text(&part["metadata"]["creationTimestamp"]));
            let is_old = created
                .parse()
                .is_ok_and(|at: Timestamp| Timestamp::now().duration_since(at) > LONGEST_PUSH);
            let is_stray =
                needed.as_ref().is_some_and(|all| !all.iter().flatten().any(|it| it == name));
            freed.contains(name) || (is_old && is_stray)
        };
        for secret in gone.iter().chain(parts.iter().filter(is_surplus)) {
            self.cluster.delete(secret).await?;
        }
        Ok(())
    }
}

/// Those of `numbers` that go: first drafts, then revisions that were never healthy, and then the oldest.
fn surplus(mut numbers: Vec<i64>, before: &Bundle, pushed: i64) -> Vec<i64> {
    let limit = usize::try_from(before.spec.history_limit).unwrap_or(usize::MAX);
    let (count, status) =
        (numbers.len().saturating_sub(limit), before.status.clone().unwrap_or_default());
    // The revision that was last begun has the hooks for the Bundle's deletion.
    let begun = status.common.rollout.as_ref().and_then(|it| it.goal.revision);
    let kept =
        [before.wanted_revision(), status.applied_revision, status.last_healthy_revision, begun];
    // One that is newer than the pushed one may be about to be wanted, by a push beside this one.
    numbers.retain(|number| *number < pushed && !kept.contains(&Some(*number)));
    numbers.sort_by_key(|number| {
        let last_applied = status.applied_revisions().rev().position(|it| it == *number);
        (
            last_applied.is_some(),
            !status.never_healthy.contains(number),
            Reverse(last_applied),
            *number,
        )
    });
    numbers.truncate(count);
    numbers
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn drafts_go_first_and_what_is_in_use_stays() {
        let gone = |limit: i64, status: Value| {
            let bundle = json!({"metadata": {}, "spec": {"revision": 6, "historyLimit": limit}, "status": status});
            surplus((1..=8).collect(), &from_value(bundle).unwrap(), 7)
        };
        let status =
            json!({"earlierRevisions": [2, 1, 3], "appliedRevision": 5, "neverHealthy": [3]});
        assert_eq!(gone(1, status.clone()), [4, 3, 2, 1]);
        assert_eq!(gone(6, status.clone()), [4, 3]);
        assert_eq!(gone(10, status), [] as [i64; 0]);
        assert_eq!(gone(1, json!({"appliedRevision": 5, "lastHealthyRevision": 1})), [2, 3, 4]);
    }
}
