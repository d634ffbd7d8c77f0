//! The revisions that are stored, and which of them go.

use std::collections::{BTreeMap, HashSet};

use chary_kinds::bundle::revision::{BUNDLE_LABEL, REVISION_LABEL};
use chary_plan::Failure;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::BundleClient;
use crate::json::text;

/// A part that no head names by then is of a push that was cut short.
const LONGEST_PUSH: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
pub(crate) struct History {
    pub heads: BTreeMap<i64, Value>,
    parts: Vec<Value>,
}

impl History {
    /// Each head comes before the parts, so that no revision is ever there in part.
    pub fn secrets(&self) -> impl Iterator<Item = &Value> {
        self.heads.values().chain(&self.parts)
    }
}

impl BundleClient<'_> {
    pub(crate) async fn history(&self) -> Result<History, Failure> {
        let (secrets, ours) = (
            self.cluster.resolve("v1", "Secret").await?,
            format!("{BUNDLE_LABEL}={}", self.at.name),
        );
        let mut history = History::default();
        for secret in self.cluster.list(&secrets, Some(self.namespace()), Some(&ours)).await? {
            if !self.revisions().is_ours(&secret) {
                continue;
            }
            match text(&secret["metadata"]["labels"][REVISION_LABEL]).parse() {
                Ok(number) => drop(history.heads.insert(number, secret)),
                Err(_) => history.parts.push(secret),
            }
        }
        Ok(history)
    }

    /// Deletes all but the newest `limit` revisions and those to `keep`, each head before its parts.
    pub(super) async fn trim(&self, limit: usize, keep: &[i64]) -> Result<(), Failure> {
        let History { mut heads, parts } = self.history().await?;
        let gone = surplus(heads.keys().copied().collect(), limit, keep);
        let gone: Vec<_> = gone.iter().filter_map(|number| heads.remove(number)).collect();
        let parts_of = |head: &Value| Some(self.revisions().header(head)?.ok()?.parts);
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

/// The oldest of `numbers`, which are in order, that must go for `limit` to remain.
fn surplus(numbers: Vec<i64>, limit: usize, keep: &[i64]) -> Vec<i64> {
    let (count, newest_kept) = (numbers.len().saturating_sub(limit), keep.iter().max());
    // One that is newer than all to keep may be about to be wanted, by a push beside this one.
    let may_go = |number: &i64| !keep.contains(number) && Some(number) < newest_kept;
    numbers.into_iter().filter(may_go).take(count).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_gives_way_to_what_is_in_use() {
        assert_eq!(surplus(vec![1, 2, 3, 4, 5], 3, &[1, 5]), [2, 3]);
        assert_eq!(surplus(vec![1, 2, 3, 4], 1, &[1, 3]), [2]);
        assert_eq!(surplus(vec![1, 2], 10, &[2]), [] as [i64; 0]);
    }
}
