//! A grant's BoundSchemas.
//!
//! A real CRD takes megabytes once it is parsed, and a plan holds it several times. So one that the planner found
//! as it should be is not read again until a watch has news.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chary_api::sharing::{
    APIExportSpec, BoundSchemaSpec, Related, SOURCE_HASH_ANNOTATION, SchemaUpdatePolicy,
};
use chary_client::{Reader, Resource, WatchSet};
use chary_cluster::Among;
use chary_plan::schema::{self, Finding, Impact};
use chary_plan::{Failure, Ref, TargetSet, Unhealthy, kubernetes};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::layout::Layout;
use super::{BOUND_SCHEMA, parse, source};
use crate::{Context, DesiredState, PlanResult, Review, TargetResult, TargetState};

/// What a BoundSchema entitles its consumer to.
#[derive(Clone, PartialEq)]
pub(super) enum Terms {
    Namespaced(Vec<Related>),
    Prefixed,
    SchemaOnly,
}

impl Terms {
    pub fn related(&self) -> &[Related] {
        if let Self::Namespaced(related) = self { related } else { &[] }
    }

    fn of(spec: &BoundSchemaSpec) -> Self {
        if spec.crd.is_namespaced() {
            Self::Namespaced(spec.all_related().cloned().collect())
        } else if spec.shares_objects() {
            Self::Prefixed
        } else {
            Self::SchemaOnly
        }
    }
}

/// One kind that an APIGrant shares.
#[derive(Clone)]
pub(super) struct Api {
    /// The terms of the BoundSchema as it is now. A pinned one may be older than the APIExport.
    pub terms: Terms,
    /// How this cluster serves the kind, if it does.
    pub resource: Option<Resource>,
    /// If the BoundSchema differs from its source: what the change does.
    pub findings: Option<Vec<Finding>>,
}

/// The result of comparing one BoundSchema with its source CRD, and the watches that tell when it is out of date.
#[derive(Clone)]
struct Reading {
    api: Api,
    export: APIExportSpec,
    watches: Arc<WatchSet>,
    time: Instant,
}

/// A cache, by CRD name, of an APIGrant's BoundSchemas that needed no change. An entry is used for at most one
/// interval, and only while [`Reading::holds`].
#[derive(Default)]
struct Settled(Mutex<BTreeMap<String, Reading>>);

#[derive(Default)]
pub(super) struct Schemas {
    /// The shared APIs, by their CRD's name.
    pub apis: BTreeMap<String, Api>,
    readings: BTreeMap<String, Reading>,
}

/// The APIExport and the update policy from which a grant's BoundSchemas are derived.
pub(super) struct Origin<'a> {
    pub layout: &'a Layout,
    pub export: Option<&'a APIExportSpec>,
    pub policy: SchemaUpdatePolicy,
}

impl Schemas {
    /// Adds the BoundSchemas to `desired`. A BoundSchema whose APIExport or source CRD is missing is left as it is.
    pub async fn read(
        context: &dyn Context,
        origin: Origin<'_>,
        desired: &mut DesiredState,
        gaps: &mut Vec<Unhealthy>,
    ) -> Result<Self, Failure> {
        let mut settled = std::mem::take(&mut *context.keep(Settled::default).0.lock());
        let crds =
            origin.export.map_or_else(|| recorded(context), |it| it.crds.iter().cloned().collect());
        let mut schemas = Self::default();
        for crd in crds {
            let at = origin.layout.inside().schema(&crd);
            if let Some(reading) = settled.remove(&crd).filter(|it| it.holds(&origin, &at, context))
            {
                desired.kept.push(at);
                schemas.apis.insert(crd.clone(), reading.api.clone());
                schemas.readings.insert(crd, reading);
                continue;
            }
            let (reader, known_gaps) = (context.base().reader.apart(), gaps.len());
            let found = origin.read(&crd, context, &reader, gaps).await;
            let watches = reader.watches().clone();
            context.base().reader.watches().share(&watches);
            let Some((api, spec, hash)) = found? else { continue };
            desired.targets.push(origin.layout.schema(&crd, spec, &hash));
            if let Some(export) = origin.export.filter(|_| gaps.len() == known_gaps).cloned() {
                let reading = Reading { api: api.clone(), export, watches, time: Instant::now() };
                schemas.readings.insert(crd.clone(), reading);
            }
            schemas.apis.insert(crd, api);
        }
        Ok(schemas)
    }

    /// Caches the BoundSchemas that need no change. Returns false if the terms of one have changed since the consumer's
    /// rights were derived.
    pub fn settle(&mut self, result: &PlanResult, context: &dyn Context) -> bool {
        let mut has_same_terms = true;
        for target in result.targets.iter().filter(|it| it.at.kind == BOUND_SCHEMA) {
            let spec = target.live.as_ref().and_then(|live| spec_of(live.whole.expose()).ok());
            let terms = spec.as_ref().map(Terms::of);
            let has_moved = terms
                .zip(self.apis.get(&target.at.name))
                .is_some_and(|(now, api)| now != api.terms);
            // The offer says which schemas are behind their source, so it must follow too.
            let has_caught_up = target.state == TargetState::Matches
                && self.apis.get(&target.at.name).is_some_and(|api| api.findings.is_some());
            let has_moved = has_moved || has_caught_up;
            has_same_terms &= !has_moved;
            if has_moved || target.state != TargetState::Matches {
                self.readings.remove(&target.at.name);
            }
        }
        *context.keep(Settled::default).0.lock() = std::mem::take(&mut self.readings);
        has_same_terms
    }
}

impl Reading {
    fn holds(&self, origin: &Origin, at: &Ref, context: &dyn Context) -> bool {
        origin.export == Some(&self.export)
            && self.time.elapsed() < context.base().interval
            && !context.base().is_requested()
            && context.inventory().get(at).is_some()
            && context.base().reader.watches().share(&self.watches)
    }
}

impl Origin<'_> {
    /// The desired spec and hash of one BoundSchema.
    async fn read(
        &self,
        crd: &str,
        context: &dyn Context,
        reader: &Reader,
        gaps: &mut Vec<Unhealthy>,
    ) -> Result<Option<(Api, BoundSchemaSpec, String)>, Failure> {
        let (bound, hash) =
            match context.cluster().get(reader, &self.layout.inside().schema(crd)).await? {
                Some(it) => (Some(spec_of(&it)?), recorded_hash(&it).map(str::to_owned)),
                None => (None, None),
            };
        let found = match self.export {
            Some(export) => source::read(crd, export.schema_source, reader, context).await?,
            None => None,
        };
        let resource = match self.export {
            Some(_) => found.as_ref().and_then(|it| source::as_shared(it, bound.as_ref())),
            None => source::served(crd, context).await?,
        };
        let latest = match (self.export, &found) {
            (Some(export), Some(found)) => Some(source::offered(found, export, bound.as_ref())?),
            (Some(export), None) => {
                gaps.push(source::missing(crd, export.schema_source).into());
                None
            }
            (None, _) => None,
        };
        let findings = match (&bound, &latest, &found) {
            (Some(bound), Some(latest), Some(found)) if bound != latest => {
                Some(self.findings(bound, latest, found, context).await)
            }
            _ => None,
        };
        let Some(terms) = bound.as_ref().or(latest.as_ref()).map(Terms::of) else {
            return Ok(None);
        };
        let (spec, hash) = match (latest, bound) {
            // The spec's update would wait for approval, and the hash annotation with it. So the annotation is written
            // first, alone.
            (Some(latest), Some(bound))
                if hash.is_none()
                    && self.policy == SchemaUpdatePolicy::Never
                    && latest != bound =>
            {
                gaps.push(Unhealthy::progressing(format!(
                    "restoring the hash of BoundSchema {crd}"
                )));
                (Some(bound), None)
            }
            (None, bound) => (bound, hash),
            (latest, _) => (latest, None),
        };
        Ok(spec.map(|spec| {
            let hash = hash.unwrap_or_else(|| source::hash(&spec));
            (Api { terms, resource, findings }, spec, hash)
        }))
    }

    /// What the change from `bound` to `latest` does to the consumer's copies, whose definition is `crd` already. The
    /// findings name no object, since the consumer's names are not for whoever may read a grant.
    async fn findings(
        &self,
        bound: &BoundSchemaSpec,
        latest: &BoundSchemaSpec,
        crd: &Value,
        context: &dyn Context,
    ) -> Vec<Finding> {
        let as_crd = |spec: &BoundSchemaSpec| json!({"metadata": {"name": crd["metadata"]["name"]}, "spec": spec.crd});
        let inventory = context.inventory();
        let namespaces: Vec<_> = inventory
            .iter()
            .filter(|it| kubernetes::is_namespace(&it.at))
            .map(|it| it.at.name.clone())
            .collect();
        let among = if bound.crd.is_namespaced() {
            Among::Namespaces(&namespaces)
        } else {
            Among::Prefixed(&self.layout.prefix)
        };
        let mut impact = Impact::of(&as_crd(bound), &as_crd(latest));
        impact.give_up_on_hidden_values("the provider's copies have the new schema already; the consumer's binding counts its own objects");
        if !bound.shares_objects() {
            impact.versions().iter().for_each(|version| {
                impact.give_up(version, "they are in the consumer's cluster alone")
            });
        }
        let mut findings = context.cluster().count_affected(crd, impact, among).await;
        findings
            .iter_mut()
            .flat_map(|it| &mut it.affected)
            .for_each(|affected| affected.names.clear());
        findings
    }
}

/// The CRDs whose BoundSchemas the grant has made.
pub(super) fn recorded(context: &dyn Context) -> BTreeSet<String> {
    let inventory = context.inventory();
    inventory.iter().filter(|it| it.at.kind == BOUND_SCHEMA).map(|it| it.at.name.clone()).collect()
}

fn spec_of(schema: &Value) -> Result<BoundSchemaSpec, Failure> {
    parse(BOUND_SCHEMA, &schema["spec"])
}

fn recorded_hash(schema: &Value) -> Option<&str> {
    schema["metadata"]["annotations"][SOURCE_HASH_ANNOTATION].as_str()
}

fn is_as_written(schema: &Value) -> bool {
    spec_of(schema).ok().map(|spec| source::hash(&spec)).as_deref() == recorded_hash(schema)
}

/// The BoundSchemas that differ only because their source CRD has changed. One that was edited by hand is left out,
/// since that is a fault.
pub(super) fn behind_source(result: &PlanResult) -> Option<TargetSet> {
    let is_behind = |it: &&TargetResult| {
        it.at.kind == BOUND_SCHEMA
            && it.is_ours
            && it.state == TargetState::Differs
            && it.live.as_ref().is_some_and(|live| is_as_written(live.whole.expose()))
    };
    let behind: Vec<_> = result.targets.iter().filter(is_behind).map(|it| &it.at).collect();
    (!behind.is_empty()).then(|| behind.into_iter().collect())
}

/// Judges a change to a BoundSchema by its content. The hash annotation is no evidence, since anybody can leave it
/// unchanged.
pub(super) fn review(
    policy: SchemaUpdatePolicy,
    before: &Value,
    after: &Value,
    api: Option<&Api>,
) -> Review {
    if before["spec"] == after["spec"] {
        return Review::default();
    }
    let as_crd = |schema: &Value| json!({"metadata": {"name": schema["metadata"]["name"]}, "spec": schema["spec"]["crd"]});
    let hold = || {
        let cause =
            if is_as_written(before) { "its source has changed" } else { "it was edited by hand" };
        format!(
            "the grant's schemaUpdatePolicy is Never, so BoundSchema {} stays although {cause}",
            before["metadata"]["name"].as_str().unwrap_or_default()
        )
    };
    Review {
        is_predecessors: false,
        hold: (policy == SchemaUpdatePolicy::Never).then(hold),
        findings: api
            .and_then(|api| api.findings.clone())
            .unwrap_or_else(|| schema::check(&as_crd(before), &as_crd(after))),
    }
}
