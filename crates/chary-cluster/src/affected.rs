//! Reading the stored objects of a CRD, to tell which of them a change to it touches.

use chary_client::{Error, Resource};
use chary_plan::schema::{Finding, Impact};
use futures::TryStreamExt;
use serde_json::Value;

use crate::{ReadOnlyCluster, resource_of};

const PAGE_SIZE: usize = 500;

/// Which of a kind's objects count.
#[derive(Clone, Copy)]
pub enum Among<'a> {
    All,
    Namespaces(&'a [String]),
    /// Those whose names begin with this.
    Prefixed(&'a str),
}

impl ReadOnlyCluster {
    /// The findings of `impact`, each with the objects that it touches. `crd` is the definition that they are served
    /// by now. It makes no request if every change is safe.
    pub async fn count_affected(
        &self,
        crd: &Value,
        mut impact: Impact,
        among: Among<'_>,
    ) -> Vec<Finding> {
        for version in impact.versions() {
            let counted = match resource_of(crd, &serde_json::json!({"name": version}))
                .filter(|_| !version.is_empty())
            {
                Some(resource) => {
                    self.count_in(&resource, &version, &mut impact, among).await.map_err(|error| {
                        let way_out =
                            if error.is_missing_right() { ", as `chary rbac` does" } else { "" };
                        format!("{error}{way_out}")
                    })
                }
                None => Err("the CRD serves no version".into()),
            };
            if let Err(why) = counted {
                impact.give_up(&version, &why);
            }
        }
        impact.findings()
    }

    async fn count_in(
        &self,
        resource: &Resource,
        version: &str,
        impact: &mut Impact,
        among: Among<'_>,
    ) -> Result<(), Error> {
        let (namespaces, prefix) = match among {
            Among::All => (vec![None], ""),
            Among::Namespaces(names) => (names.iter().map(|it| Some(it.as_str())).collect(), ""),
            Among::Prefixed(prefix) => (vec![None], prefix),
        };
        impact.count(version, std::iter::empty());
        for namespace in namespaces {
            let mut pages =
                std::pin::pin!(self.0.pages(resource.collection_path(namespace)?, None, PAGE_SIZE));
            while let Some(page) = pages.try_next().await? {
                // An item that is nested too deeply to parse becomes a null, of which nothing is known.
                let objects = page
                    .items
                    .iter()
                    .flatten()
                    .map(|it| serde_json::from_str::<Value>(it.get()).unwrap_or_default());
                impact.count(
                    version,
                    objects.filter(|it| {
                        it["metadata"]["name"].as_str().is_none_or(|name| name.starts_with(prefix))
                    }),
                );
            }
        }
        Ok(())
    }
}
