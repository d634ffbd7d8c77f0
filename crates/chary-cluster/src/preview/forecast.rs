//! One resource's plan.

use chary_plan::kubernetes::{self, ASSIGNED};
use chary_plan::schema::{self, Class};
use chary_plan::{Action, Doc, Failure, Managers, Op, Reason, ResourcePlan, Scrubber, diff};
use serde_json::Value;

use super::entry::{Entry, Standing};
use super::estimate::{self, Prerequisites};
use super::listing::{self, Listing};
use super::{Options, Rigour, advice, greet, is_crd, migration, proof, side_effects, wire};
use crate::{Cluster, Effect, Error};

/// How often to start again when the object is edited between the read and the dry run.
const RACES: usize = 5;

pub(super) struct Forecaster<'a> {
    pub cluster: &'a Cluster,
    pub options: &'a Options,
    pub listing: &'a Listing,
    pub prerequisites: &'a Prerequisites<'a>,
}

pub(super) struct Planned {
    pub plan: ResourcePlan,
    pub is_proven: bool,
    pub remark: Option<String>,
}

/// The object after the apply, and how that is known.
struct Forecast {
    after: Value,
    basis: Basis,
    warnings: Vec<String>,
}

enum Basis {
    DryRun,
    /// kubectl's first apply passes, and its second is refused.
    HalfADryRun(Failure),
    Estimate,
}

impl Forecaster<'_> {
    /// Fails only if the server has gone away, when there is no point in going on.
    pub async fn plan(&self, entry: &Entry) -> Result<Planned, Failure> {
        let (live, forecast) = match self.read(entry).await {
            Ok(Some(live)) if self.is_proven(entry, &live) => {
                let (remark, plan) = (entry.objection(Some(&live)), self.unchanged(entry, &live));
                return Ok(Planned { plan, is_proven: true, remark });
            }
            Ok(mut live) => {
                let forecast = self.forecast_current(entry, &mut live).await;
                (Some(live), forecast)
            }
            Err(error) => (None, Err(error)),
        };
        let remark = live.as_ref().and_then(|live| entry.objection(live.as_ref()));
        let plan = match forecast {
            Ok(Forecast { after, basis: Basis::DryRun, warnings })
                if warnings.is_empty() && live.iter().flatten().eq([&after]) =>
            {
                self.unchanged(entry, &after)
            }
            Ok(forecast) => self.describe(entry, live.flatten(), forecast),
            Err(error) => {
                if error.code.is_none() && error.failure.reason == Reason::Unreachable {
                    greet(self.cluster).await?;
                }
                let action =
                    if matches!(live, Some(None)) { Action::Create } else { Action::Update };
                let failure = explain(error, entry, live.flatten().as_ref());
                ResourcePlan::blocked(entry.at.clone(), action, &failure)
            }
        };
        Ok(Planned { plan, is_proven: false, remark })
    }

    fn is_proven(&self, entry: &Entry, live: &Value) -> bool {
        self.options.rigour == Rigour::Quick
            && matches!(entry.standing, Standing::Served(_))
            && proof::changes_nothing(entry.body.expose(), live, &self.options.field_manager)
    }

    /// What [`describe`](Self::describe) would say, without its copies. Most resources of a plan end here.
    fn unchanged(&self, entry: &Entry, live: &Value) -> ResourcePlan {
        let (manifest, ours) = (entry.body.expose(), &self.options.field_manager);
        let is_only_ours = wire::entries(live)
            .iter()
            .all(|it| it["manager"] == *ours || it["subresource"] == "status");
        let managers = if is_only_ours && !kubernetes::is_secret(manifest) {
            Managers::default()
        } else {
            Managers::of(live)
        };
        ResourcePlan {
            warnings: side_effects::of_applying(manifest, live, live, &managers),
            unmanaged: side_effects::unmanaged(live, &managers, ours),
            ..ResourcePlan::new(entry.at.clone(), Action::Unchanged)
        }
    }

    async fn read(&self, entry: &Entry) -> Result<Option<Value>, Error> {
        match &entry.standing {
            Standing::Served(_) => self.listing.get(self.cluster, &entry.at).await,
            Standing::Announced => listing::in_any_version(self.cluster, &entry.at).await,
            Standing::Unknown(error) => {
                let failure = error.failure.clone().context(&entry.at.api_version);
                Err(if error.missing.is_some() {
                    error.clone()
                } else {
                    Error { failure, ..error.clone() }
                })
            }
        }
    }

    /// Somebody's edit between the read and the dry run would show as the apply's doing.
    async fn forecast_current(
        &self,
        entry: &Entry,
        live: &mut Option<Value>,
    ) -> Result<Forecast, Error> {
        let content = |object: &Option<Value>| {
            object.clone().map(|it| kubernetes::content(it).expose().clone())
        };
        for _ in 0..RACES {
            let forecast = self.forecast(entry, live.as_ref()).await?;
            let read_at = live.as_ref().map_or(&Value::Null, version);
            if matches!(forecast.basis, Basis::Estimate) || version(&forecast.after) == read_at {
                return Ok(forecast);
            }
            let earlier = std::mem::replace(live, self.cluster.get(&entry.at).await?);
            if content(&earlier) == content(live) {
                return Ok(forecast);
            }
        }
        Err(Failure::new(Reason::Progressing, "it keeps changing while it is planned; try again")
            .into())
    }

    async fn forecast(&self, entry: &Entry, live: Option<&Value>) -> Result<Forecast, Error> {
        let (at, manifest, manager) = (&entry.at, entry.body.expose(), &self.options.field_manager);
        advice::check_secret(manifest)?;
        let estimate = |warnings| {
            let mut after = live.cloned().unwrap_or_default();
            estimate::drop_unlisted(&mut after, manifest, manager);
            estimate::overlay(&mut after, manifest);
            Ok(Forecast { after, basis: Basis::Estimate, warnings })
        };
        if matches!(entry.standing, Standing::Announced) {
            return estimate(Vec::new());
        }

        let reply = match self.cluster.apply(at, manifest, manager, Effect::DryRun).await {
            Ok(reply) => reply,
            Err(error) if self.prerequisites.will_supply(at, &error) => return estimate(Vec::new()),
            Err(error) if self.prerequisites.will_redefine(at, &error) => {
                return estimate(vec![format!(
                    "the CRD that this input replaces refuses it: {error}"
                )]);
            }
            Err(error) => return Err(error),
        };
        let mut forecast =
            Forecast { after: reply.body, basis: Basis::DryRun, warnings: reply.warnings };
        kubernetes::mark_assigned(&mut forecast.after, manifest, live);
        match live {
            Some(live) => self.migrate(entry, live, forecast).await,
            None => Ok(forecast),
        }
    }

    async fn migrate(
        &self,
        entry: &Entry,
        live: &Value,
        first: Forecast,
    ) -> Result<Forecast, Error> {
        let (manifest, manager) = (entry.body.expose(), &self.options.field_manager);
        let Some(mut pruned) = migration::pruned(&first.after, manager) else { return Ok(first) };
        let managers = Managers::of(&first.after);
        let (applied, rest) =
            (kubernetes::content(first.after.clone()), kubernetes::content(pruned.clone()));
        if applied.expose() == rest.expose() {
            return Ok(first);
        }
        if let Some(string_data) =
            manifest.get("stringData").filter(|_| kubernetes::is_secret(manifest))
        {
            pruned["stringData"] = string_data.clone();
        }

        let patch = migration::patch(live, &pruned);
        match self.cluster.json_patch(&entry.at, &patch, manager, Effect::DryRun).await {
            Ok(reply) => {
                let mut after = reply.body;
                kubernetes::mark_assigned(&mut after, manifest, Some(live));
                // The patch only stood in for an apply, so its record of ownership is not the one to be.
                estimate::overlay(
                    &mut after,
                    &serde_json::json!({"metadata": {"managedFields": managers}}),
                );
                Ok(Forecast { after, ..first })
            }
            Err(error) if error.failure.reason == Reason::Invalid => {
                let mut removals = diff(&applied, &rest, &managers, &managers);
                removals.retain(|change| change.op == Op::Remove);
                let paths: Vec<_> =
                    removals.iter().take(5).map(|change| change.path.to_string()).collect();
                let failure = explain(error, entry, Some(live)).context(format!(
                    "only partly applied: kubectl makes the changes shown, then fails to remove what \
                     only the last client-side apply had ({}), and still exits 0",
                    paths.join(", ")
                ));
                Ok(Forecast { basis: Basis::HalfADryRun(failure), ..first })
            }
            Err(error) => Err(error),
        }
    }

    fn describe(&self, entry: &Entry, live: Option<Value>, forecast: Forecast) -> ResourcePlan {
        let Forecast { after, basis, mut warnings } = forecast;
        let (at, manifest, managers) = (&entry.at, entry.body.expose(), Managers::of(&after));
        if !warnings.is_empty() {
            let secrets = secrets(entry, live.as_ref());
            warnings = warnings.iter().map(|warning| secrets.scrub(warning)).collect();
        }
        let after = kubernetes::content(after);
        let mut plan = match live {
            None => creation(entry, &after, &managers),
            Some(live) => {
                warnings.extend(side_effects::of_applying(
                    manifest,
                    &live,
                    after.expose(),
                    &managers,
                ));
                let mut findings =
                    if is_crd(at) { schema::check(&live, after.expose()) } else { Vec::new() };
                findings.retain(|finding| finding.class != Class::Safe);
                let (owners, before) = (Managers::of(&live), kubernetes::content(live));
                let plan = ResourcePlan::between(
                    at.clone(),
                    Some((&before, &owners)),
                    Some((&after, &managers)),
                );
                let unmanaged =
                    side_effects::unmanaged(after.expose(), &managers, &self.options.field_manager);
                ResourcePlan { findings, unmanaged, ..self.options.without_ignored(plan) }
            }
        };
        match basis {
            Basis::HalfADryRun(failure) => plan.blocked = Some((&failure).into()),
            Basis::Estimate => plan.validated = false,
            Basis::DryRun => {}
        }
        ResourcePlan { warnings, ..plan }
    }
}

/// `after` is the whole new object, but the changes leave the server's defaults out.
fn creation(entry: &Entry, after: &Doc, managers: &Managers) -> ResourcePlan {
    let mut short = after.clone();
    if !kubernetes::is_secret(after.expose()) {
        keep_asked(short.expose_mut(), entry.body.expose());
    }
    let plan = ResourcePlan::between(entry.at.clone(), None, Some((&short, managers)));
    ResourcePlan { after: Some(after.masked()), ..plan }
}

fn keep_asked(created: &mut Value, asked: &Value) {
    match (created, asked) {
        (Value::Object(created), Value::Object(asked)) => created.retain(|name, field| {
            asked.get(name).map(|asked| keep_asked(field, asked)).is_some() || field == ASSIGNED
        }),
        (Value::Array(created), Value::Array(asked)) if created.len() == asked.len() => {
            created.iter_mut().zip(asked).for_each(|(created, asked)| keep_asked(created, asked));
        }
        _ => {}
    }
}

fn explain(error: Error, entry: &Entry, live: Option<&Value>) -> Failure {
    advice::explain(error, entry.body.expose(), live, &secrets(entry, live))
}

fn secrets(entry: &Entry, live: Option<&Value>) -> Scrubber {
    let mut secrets = entry.body.scrubber();
    live.into_iter().for_each(|live| secrets.merge(kubernetes::whole(live.clone()).scrubber()));
    secrets
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}
