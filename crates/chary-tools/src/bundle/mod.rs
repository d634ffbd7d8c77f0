//! `chary bundle`: storing revisions, and pointing a Bundle at one.

mod adopt;
mod candidates;
mod delete;
mod follow;
pub(crate) mod helm;
mod history;
mod plan;
mod push;

use chary_api::bundle::{Bundle, BundleSpec, MAX_NAME_LENGTH};
use chary_client::Cluster;
use chary_kinds::bundle::revision::Revisions;
use chary_kinds::bundle::wanted;
use chary_plan::{Failure, Reason, Ref, kubernetes};
use serde::Deserialize;
use serde_json::Value;

pub use self::follow::Ending;
pub use self::push::{Pushed, Settings};

/// A Bundle by its name. It need not exist.
pub struct BundleClient<'a> {
    cluster: &'a Cluster,
    pub at: Ref,
}

/// Whether a Secret's values are printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Masked,
    Shown,
}

impl<'a> BundleClient<'a> {
    pub fn new(cluster: &'a Cluster, namespace: &str, name: &str) -> Result<Self, Failure> {
        let is_inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let is_label =
            |it: &str| !it.is_empty() && it.chars().all(is_inner) && it.trim_matches('-') == it;
        if name.len() > MAX_NAME_LENGTH || !name.split('.').all(is_label) {
            return Err(Failure::invalid(format!(
                "{name} cannot name a Bundle: use at most {MAX_NAME_LENGTH} lower-case letters, digits, `-` and `.`"
            )));
        }
        Ok(Self { cluster, at: Ref::new(chary_api::API_VERSION, "Bundle", Some(namespace), name) })
    }

    pub(crate) fn namespace(&self) -> &str {
        self.at.namespace.as_deref().unwrap_or_default()
    }

    fn revisions(&self) -> Revisions<'_> {
        Revisions { namespace: self.namespace(), bundle: &self.at.name }
    }

    async fn stored(&self) -> Result<Option<Value>, Failure> {
        self.cluster.get(&self.at).await.map_err(|error| match error.missing {
            Some(_) => error
                .failure
                .context("Chary is not installed here, or in a release without Bundles"),
            None => error.failure,
        })
    }

    async fn find(&self) -> Result<Option<Bundle>, Failure> {
        self.stored().await?.map(|it| self.parse(it)).transpose()
    }

    fn not_found(&self) -> Failure {
        Failure::new(
            Reason::NotFound,
            format!("{} does not exist; check its name, and -n", self.at),
        )
    }

    fn parse(&self, stored: Value) -> Result<Bundle, Failure> {
        // The parser's own message could quote an inline Secret.
        let unreadable =
            |_| Failure::invalid(format!("{} cannot be read; its status says why", self.at));
        Bundle::deserialize(stored).map_err(unreadable)
    }

    async fn existing(&self) -> Result<Bundle, Failure> {
        self.find().await?.ok_or_else(|| self.not_found())
    }

    /// As it is, or as a first push would make it.
    pub(crate) async fn existing_or_new(&self) -> Result<Bundle, Failure> {
        Ok(self.find().await?.unwrap_or_else(|| self.with_spec(BundleSpec::of_revision(1))))
    }

    fn with_spec(&self, spec: BundleSpec) -> Bundle {
        let mut bundle = Bundle::new(&self.at.name, spec);
        bundle.metadata.namespace.clone_from(&self.at.namespace);
        bundle
    }

    pub(crate) async fn read_revision(&self, number: i64) -> Result<Vec<Value>, Failure> {
        self.revisions().read(number, |at| self.secret(at)).await
    }

    async fn secret(&self, at: Ref) -> Result<Option<Value>, Failure> {
        Ok(self.cluster.get(&at).await?)
    }

    /// The manifests of a revision, or else the wanted ones.
    pub async fn get(
        &self,
        revision: Option<i64>,
        secrets: Secrets,
    ) -> Result<Vec<Value>, Failure> {
        let manifests = match revision {
            Some(number) => self.read_revision(number).await?,
            None => wanted(&self.existing().await?, |at| self.secret(at)).await?,
        };
        let shown =
            |it| if secrets == Secrets::Shown { it } else { kubernetes::whole(it).masked() };
        Ok(manifests.into_iter().map(shown).collect())
    }
}
