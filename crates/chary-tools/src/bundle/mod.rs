//! `chary bundle`: storing revisions, and pointing a Bundle at one.

mod adopt;
mod argo;
mod candidates;
mod delete;
pub(crate) mod helm;
mod input;
mod plan;
mod publish;
mod push;
mod retry;
mod revisions;
mod rollback;

use chary_api::bundle::{Bundle, BundleSpec, MAX_NAME_LENGTH};
use chary_client::{Cluster, Patch};
use chary_kinds::bundle::origin::Values;
use chary_kinds::bundle::revision::{Content, Revisions};
use chary_kinds::bundle::wanted;
use chary_plan::{Failure, Reason, Ref, kubernetes};
use chary_source::revision::{History, RevisionStore};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::delete::DeleteHooks;
pub use self::input::Input;
pub(crate) use self::plan::want_new_revision;
pub use self::publish::{publish, pull};
pub use self::push::{Pushed, Settings};
pub use self::revisions::RevisionEntry;
pub use self::rollback::Choice;

const FIELD_MANAGER: &str = "chary-bundle";

/// A Bundle by its name. It need not exist.
pub struct BundleClient<'a> {
    pub cluster: &'a Cluster,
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

    fn store(&self) -> RevisionStore<'_> {
        RevisionStore {
            cluster: self.cluster,
            revisions: self.revisions(),
            field_manager: FIELD_MANAGER,
        }
    }

    pub(crate) async fn history(&self) -> Result<History, Failure> {
        self.store().history().await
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

    fn check_not_deleted(&self, bundle: &Bundle) -> Result<(), Failure> {
        if bundle.metadata.deletion_timestamp.is_none() {
            return Ok(());
        }
        let message = format!(
            "{} is being deleted; `chary status` shows what that waits for. Try again once it is gone",
            self.at
        );
        Err(Failure::new(Reason::Conflict, message))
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

    pub(crate) async fn read_revision(&self, number: i64) -> Result<Content, Failure> {
        self.revisions().read(number, |at| self.secret(at)).await
    }

    async fn secret(&self, at: Ref) -> Result<Option<Value>, Failure> {
        Ok(self.cluster.get(&at).await?)
    }

    async fn values_of(&self, number: i64) -> Result<Option<Values>, Failure> {
        let head = self.secret(self.revisions().head(number)).await?;
        let missing =
            || Failure::new(Reason::NotFound, format!("{} has no revision {number}", self.at));
        self.revisions().values(&head.ok_or_else(missing)?, number)
    }

    /// The values that were given to the chart of a revision, or else of the wanted one.
    pub async fn values(&self, revision: Option<i64>) -> Result<Value, Failure> {
        let number = match revision {
            Some(number) => Some(number),
            None => self.existing().await?.wanted_revision(),
        };
        let values = match number {
            Some(number) => self.values_of(number).await?,
            None => None,
        };
        values.map(|it| it.given).ok_or_else(|| {
            Failure::new(
                Reason::NotFound,
                "that revision has no values: only one from --chart or from a Helm release does",
            )
        })
    }

    /// Sets annotations on the Bundle.
    async fn annotate(&self, bundle: &Value, annotations: Value) -> Result<(), Failure> {
        let patch =
            json!({"metadata": {"uid": bundle["metadata"]["uid"], "annotations": annotations}});
        let live = kubernetes::whole(bundle.clone());
        self.cluster
            .merge_patch::<Value>(Patch::of(&self.at, &live, &patch), FIELD_MANAGER)
            .await?;
        Ok(())
    }

    /// The manifests of a revision, or else the wanted ones.
    pub async fn get(
        &self,
        revision: Option<i64>,
        secrets: Secrets,
    ) -> Result<Vec<Value>, Failure> {
        let manifests = match revision {
            Some(number) => self.read_revision(number).await?.manifests,
            None => wanted(&self.existing().await?, |at| self.secret(at)).await?,
        };
        let shown =
            |it| if secrets == Secrets::Shown { it } else { kubernetes::whole(it).masked() };
        Ok(manifests.into_iter().map(shown).collect())
    }
}
