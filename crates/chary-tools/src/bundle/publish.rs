//! `chary bundle publish`, and reading what it has written. Neither needs a cluster.

use std::collections::BTreeMap;

use chary_kinds::bundle::origin::Origin;
use chary_plan::{Failure, SENSITIVE, kubernetes};
use chary_source::archive;
use chary_source::registry::{CHART_ANNOTATION, MESSAGE_ANNOTATION, Repository};
use chary_source::revision::{normalize, origin_of};
use serde_json::json;

use super::Input;
use crate::Notes;
use crate::chart::{ChartSource, Release, Rendered, marks};
use crate::manifest::Manifest;

/// The memory that an artifact's manifests may take in a command.
const MEMORY: usize = 2 << 30;

/// Returns the artifact's digest. A chart is rendered for `namespace`.
pub async fn publish(
    repository: &Repository,
    input: Input,
    namespace: Option<&str>,
    message: Option<String>,
) -> Result<(String, Notes), Failure> {
    let mut notes = Notes::default();
    let (origin, manifests) = match input {
        Input::Manifests(manifests) => (origin_of(&manifests), manifests),
        Input::Chart(source) => render(&source, repository.name(), namespace, &mut notes).await?,
    };
    manifests.iter().try_for_each(check_has_no_secret)?;
    let manifests = normalize(manifests, &origin, namespace.unwrap_or_default(), &mut notes)?;
    let chart = origin.chart().map(|it| (CHART_ANNOTATION, json!(it).to_string()));
    let annotations =
        BTreeMap::from_iter(chart.into_iter().chain(message.map(|it| (MESSAGE_ANNOTATION, it))));
    Ok((repository.push(archive::pack(&manifests)?, annotations).await?, notes))
}

/// The manifests at `path` of an artifact.
pub async fn pull(repository: &Repository, path: &str) -> Result<Vec<Manifest>, Failure> {
    let pulled = async {
        let artifact = repository.resolve().await?;
        artifact.manifests(&repository.download(&artifact).await?, path, MEMORY)
    };
    pulled.await.map_err(|failure| failure.context(repository))
}

async fn render(
    source: &ChartSource,
    name: &str,
    namespace: Option<&str>,
    notes: &mut Notes,
) -> Result<(Origin, Vec<Manifest>), Failure> {
    let namespace = namespace.ok_or_else(|| {
        Failure::invalid(
            "a chart is rendered for the namespace that it will run in; give that with -n",
        )
    })?;
    let name = source.release.as_deref().unwrap_or(name).into();
    let release = Release { name, namespace: namespace.into(), is_upgrade: false, values: None };
    let Rendered { crds, mut templates, chart, reads_marks, is_stable, unanswered, .. } =
        source.render(None, release).await?;
    if reads_marks {
        marks::set_as_chary(&mut templates, &chart)?;
    }
    if !unanswered.is_empty() {
        notes.add(&source.chart, format!(
            "it needs the cluster to render, as it uses {}. It was rendered as a first install with no cluster, which \
             `chary plan --bundle NAME --chart` lets you compare; `chary bundle push --chart` renders against the cluster",
            unanswered.join(", ")
        ));
    }
    if !is_stable {
        notes.add(&source.chart, "it renders differently each time, so each publish gives a new digest and a new rollout; set the values that it makes up");
    }
    Ok((Origin::Chart { chart }, [crds, templates].concat()))
}

fn check_has_no_secret(Manifest { value, origin, .. }: &Manifest) -> Result<(), Failure> {
    let content = kubernetes::content(value);
    let masked = content.masked();
    let has_value = |path: &chary_plan::Path| {
        path.get(&masked).is_some_and(|it| it.to_string().contains(SENSITIVE))
    };
    if !content.sensitive().iter().any(has_value) {
        return Ok(());
    }
    let message = format!(
        "{} has secret values, and a registry is no place for those. Make the Secret in the cluster, as an ExternalSecret, a \
         SealedSecret or an Object with valuesFrom does, and name it in the chart's values; or use `chary bundle push`",
        kubernetes::identity(value)
    );
    Err(Failure::invalid(message).context(origin))
}
