//! Where a consumer's objects may go on the provider, and how it asks for more.
//!
//! The consumer writes its [`Requests`] on the grant's Lease. The provider's operator makes the namespaces and the
//! rights that the grant allows, and announces the resulting [`Reach`] in its offer.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::digest;

pub const REQUESTS: &str = "chary.dev/requests";
/// The most cluster-scoped objects that one grant allows. Each costs a watch, and a line in a ClusterRole.
pub const MOST_NAMES: usize = 250;
const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 253;
const HASH_LENGTH: usize = 10;
const READABLE_LENGTH: usize = 12;

/// Cluster-scoped objects, each as its CRD's name and the object's name in the consumer cluster.
pub type Names = BTreeSet<(String, String)>;

/// What a grant's credential can reach on the provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    /// The provider's namespace for each of the consumer's.
    pub namespaces: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_demand: Option<OnDemand>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefixed: Option<Prefixed>,
    /// Whether the credential may read Events.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub events: bool,
    /// Whether the credential may read only the Secrets and ConfigMaps that are [`Readable`](super::Readable). A provider
    /// of 0.1.0 lets it read all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_name: bool,
}

/// The rule by which the provider makes namespaces when the consumer asks for them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnDemand {
    pub patterns: Vec<String>,
    pub most: usize,
}

/// The cluster-scoped objects that a consumer has asked to copy, and the prefix of their names on the provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prefixed {
    pub prefix: String,
    /// The objects whose copies the consumer's credential may read and write. It has no right to any other
    /// cluster-scoped object.
    pub open: Names,
    /// The objects that cannot be copied, because the provider has an object of its own under the copy's name.
    pub taken: Names,
}

/// The namespaces, names and rights that a consumer asks for, in an annotation on the grant's Lease.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    pub namespaces: BTreeSet<String>,
    pub names: Names,
    /// Whether the consumer asks to read Events. It must ask, so that upgrading a provider alone widens no consumer's
    /// rights.
    pub events: bool,
}

impl Prefixed {
    /// The names on the provider of the copies that the consumer may write, by their CRD.
    pub fn copies(&self) -> BTreeMap<&str, BTreeSet<String>> {
        let mut copies = BTreeMap::<_, BTreeSet<_>>::new();
        for (crd, name) in &self.open {
            copies.entry(crd.as_str()).or_default().insert(prefixed_name(&self.prefix, name));
        }
        copies
    }
}

impl Requests {
    /// Reads the requests from the grant's Lease. The consumer writes them, so invalid names are dropped, and
    /// unreadable requests count as none.
    pub fn on(lease: &Value) -> Self {
        let text = lease["metadata"]["annotations"][REQUESTS].as_str().unwrap_or_default();
        let Self { mut namespaces, names, events } = serde_json::from_str(text).unwrap_or_default();
        namespaces.retain(|name| name.len() <= MAX_LABEL && is_label(name));
        let names = names.into_iter().filter(|(_, name)| is_name(name));
        Self { namespaces, names: names.take(MOST_NAMES).collect(), events }
    }
}

pub fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME && text.split('.').all(is_label)
}

fn is_label(text: &str) -> bool {
    text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        && !text.is_empty()
        && text.trim_matches('-') == text
}

/// The name prefix of a grant's cluster-scoped copies. It has exactly two dashes, the second at its end, so no grant's
/// prefix starts with another's.
pub fn prefix_for(grant: &str) -> String {
    let readable = grant.chars().filter(char::is_ascii_alphanumeric).take(READABLE_LENGTH);
    format!("{}-{}-", readable.collect::<String>(), &digest(&json!(grant))[..HASH_LENGTH])
}

/// The part of a name that would be its grant's prefix.
pub fn prefix_in(name: &str) -> Option<&str> {
    name.match_indices('-').nth(1).map(|(at, _)| &name[..=at])
}

/// The name of a cluster-scoped copy. A name that fitted a label's value still does, since operators put names into
/// labels.
pub fn prefixed_name(prefix: &str, name: &str) -> String {
    let (whole, limit) =
        (format!("{prefix}{name}"), if name.len() <= MAX_LABEL { MAX_LABEL } else { MAX_NAME });
    if whole.len() <= limit {
        return whole;
    }
    let readable = &whole[..whole.floor_char_boundary(limit - HASH_LENGTH - 1)];
    format!("{}-{}", readable.trim_end_matches(['-', '.']), &digest(&json!(name))[..HASH_LENGTH])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_stay_valid_and_distinct_and_under_their_own_prefix() {
        let first = prefix_for("team-a");
        let grants = ["team-a", "team.a", "teama", first.trim_end_matches('-'), &"g".repeat(253)];
        let mut copies = BTreeSet::new();
        for prefix in grants.map(prefix_for) {
            for length in 0..=251 {
                for end in ["a", "b", "xa"] {
                    let stem: String = "ab.c-".chars().cycle().take(length).collect();
                    let name = stem + end;
                    let copy = prefixed_name(&prefix, &name);
                    let limit = if name.len() <= 63 { 63 } else { 253 };
                    assert!(copy.len() <= limit && copy.split('.').all(is_label), "{copy}");
                    assert_eq!(prefix_in(&copy), Some(&*prefix));
                    assert!(copies.insert(copy), "{name}");
                }
            }
        }
        assert_eq!(prefixed_name(&first, "ca"), format!("{first}ca"));
    }

    #[test]
    fn a_request_holds_valid_names_only() {
        let on =
            |text: String| Requests::on(&json!({"metadata": {"annotations": {REQUESTS: text}}}));
        let names = ["", "*", "a/b", "A", "-a", "a..b", "ok"];
        let asked =
            on(json!({"namespaces": names, "names": names.map(|it| ("crd", it))}).to_string());
        assert_eq!(asked.namespaces, ["ok".to_owned()].into());
        assert_eq!(asked.names, [("crd".to_owned(), "ok".to_owned())].into());
        assert_eq!(on("[not json".into()), Requests::default());
    }
}
