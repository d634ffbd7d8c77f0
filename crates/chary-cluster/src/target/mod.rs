//! A cluster as a [`Target`]: server-side apply under one field manager, which is also the mark.

mod body;
mod handover;

use std::sync::Arc;

use async_trait::async_trait;
use chary_plan::{
    Claim, Doc, Failure, Live, Managers, Mark, Memo, Path, Prediction, Reason, Receipt, Record,
    Ref, Segment, Step, Target, Tenure, Want, Written, diff, kubernetes,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Cluster, Effect, Error, Lookout, Missing, Propagation, Reply};

const MAX_MANAGER_LENGTH: usize = 128;
/// An object whose status changes 60 times a second took three.
const BUSY_RETRIES: usize = 20;
/// The memo that lists where secrets were written, so that they stay masked when they leave.
const SENSITIVE_MEMO: &str = "sensitive";

/// The field manager of a Chary resource: `chary/<kind>/<namespace>/<name>`.
pub fn field_manager(kind: &str, namespace: Option<&str>, name: &str) -> String {
    let parts = [Some("chary"), Some(&kind.to_lowercase()), namespace, Some(name)]
        .map(|part| part.map(str::to_owned));
    let full = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
    if full.len() <= MAX_MANAGER_LENGTH {
        return full;
    }
    let hash = hex::encode(&Sha256::digest(&full)[..8]);
    format!("{}#{hash}", &full[..full.floor_char_boundary(MAX_MANAGER_LENGTH - hash.len() - 1)])
}

pub struct KubeTarget {
    cluster: Cluster,
    manager: String,
    lookout: Option<Arc<Lookout>>,
    propagation: Propagation,
    /// The most that its identity is allowed.
    reach: Effect,
}

impl KubeTarget {
    pub fn new(cluster: Cluster, manager: String) -> Self {
        Self {
            cluster,
            manager,
            lookout: None,
            propagation: Propagation::default(),
            reach: Effect::Real,
        }
    }

    /// Watches whatever it observes.
    #[must_use]
    pub fn watched_by(self, lookout: Arc<Lookout>) -> Self {
        Self { lookout: Some(lookout), ..self }
    }

    #[must_use]
    pub fn deleting_with(self, propagation: Propagation) -> Self {
        Self { propagation, ..self }
    }

    #[must_use]
    pub fn limited_to(self, reach: Effect) -> Self {
        Self { reach, ..self }
    }

    /// The key of a target's claim, such as `Deployment.apps demo/web`.
    pub fn claim_key(at: &Ref) -> String {
        let kind = if at.group().is_empty() {
            at.kind.clone()
        } else {
            format!("{}.{}", at.kind, at.group())
        };
        Ref { kind, ..at.clone() }.to_string()
    }

    async fn get(&self, at: &Ref) -> Result<Option<Value>, Error> {
        match &self.lookout {
            Some(lookout) => lookout.get(&self.cluster, at).await,
            None => self.cluster.get(at).await,
        }
    }

    fn live(&self, object: Value, sensitive: &[Path]) -> Live {
        let managers = Managers::of(&object);
        Live {
            id: object["metadata"]["uid"].as_str().unwrap_or_default().into(),
            mark: if managers.applied_by(&self.manager).is_some() {
                Mark::Ours
            } else {
                Mark::Missing
            },
            managers,
            content: kubernetes::content(object.clone()).masking(sensitive.to_vec()),
            whole: kubernetes::whole(object).masking(sensitive.to_vec()),
        }
    }

    /// Applies `body` on the condition that the object is `expected`: absent, this uid, or this very revision.
    async fn apply(
        &self,
        at: &Ref,
        body: &Doc,
        expected: Option<&Live>,
        effect: Effect,
    ) -> Result<Reply, Error> {
        let mut guarded = body.expose().clone();
        let mut require = |field, value| {
            Path::of(["metadata", field]).set(&mut guarded, value).map_err(Failure::from)
        };
        match expected {
            // No object is at version 1, and a create ignores the version: so this creates only if absent.
            None => require("resourceVersion", "1".into())?,
            Some(live) => {
                require("uid", live.id.clone().into())?;
                if effect == Effect::Real {
                    require("resourceVersion", version(live.whole.expose()).clone())?;
                }
            }
        }
        self.cluster.apply(at, &guarded, &self.manager, effect).await.map_err(|error| {
            let mut scrubber = body.scrubber();
            expected.into_iter().for_each(|live| scrubber.merge(live.content.scrubber()));
            error.scrubbed(&scrubber)
        })
    }

    /// `live` as it is now, if only its status and bookkeeping have moved.
    async fn refreshed(&self, at: &Ref, live: &Live) -> Result<Option<Live>, Error> {
        let now =
            self.cluster.get(at).await?.map(|object| self.live(object, live.content.sensitive()));
        Ok(now.filter(|now| now.id == live.id && now.content.expose() == live.content.expose()))
    }

    /// A write bound to the planned resourceVersion would starve on a busy object, so it is bound to the content.
    async fn apply_as_planned(&self, step: &Step, body: &Doc) -> Result<Option<Value>, Failure> {
        let (at, mut expected) = (&step.want.at, step.live.clone());
        for _ in 0..BUSY_RETRIES {
            match (self.apply(at, body, expected.as_ref(), Effect::Real).await, &expected) {
                (Err(error), None) if error.is_stale() => break,
                (Err(error), Some(live)) if error.is_stale() => {
                    expected = self.refreshed(at, live).await?
                }
                (reply, _) => return Ok(Some(reply?.body)),
            }
            if expected.is_none() {
                break;
            }
        }
        Ok(None)
    }

    async fn take_over(&self, at: &Ref, mut object: Value) -> Result<Value, Failure> {
        for _ in 0..BUSY_RETRIES {
            let Some(managers) = handover::completed(&Managers::of(&object), &self.manager) else {
                return Ok(object);
            };
            let patch = json!([
                {"op": "replace", "path": "/metadata/managedFields", "value": managers},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": version(&object)},
            ]);
            match self.cluster.json_patch(at, &patch, &self.manager, Effect::Real).await {
                Err(error) if error.is_stale() => {
                    object = self.cluster.get(at).await?.ok_or_else(|| moved(at))?
                }
                reply => return Ok(reply?.body),
            }
        }
        Err(moved(at))
    }

    /// Whether an apply is due although it changes no content.
    fn needs_rewrite(
        &self,
        want: &Want,
        live: &Live,
        next: &Managers,
        record: Option<&Record>,
    ) -> bool {
        let Some(record) = record.filter(|record| record.tenure != Tenure::Creating) else {
            return handover::completed(next, &self.manager).is_some();
        };
        let ours =
            |managers: &Managers| managers.applied_by(&self.manager).cloned().unwrap_or_default();
        let (now, then, ignored) = (ours(&live.managers), ours(next), body::ignored_paths(want));
        let mut moving =
            now.without(&then).members().into_iter().chain(then.without(&now).members());
        moving.any(|path| !ignored.iter().any(|ignored| path.starts_with(ignored)))
            || record.memo != memo(want)
    }
}

#[async_trait]
impl Target for KubeTarget {
    async fn observe(
        &self,
        at: &Ref,
        want: Option<&Want>,
        record: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        let object = match self.get(at).await {
            // An object whose CRD was removed needs no deleting; one whose version was retired does.
            Err(error) if error.missing == Some(Missing::Kind) && want.is_none() => {
                match self.cluster.in_served_version(at).await? {
                    Some(at) => self.get(&at).await?,
                    None => None,
                }
            }
            object => object?,
        };
        let written =
            record.and_then(|record| serde_json::from_str(record.memo.get(SENSITIVE_MEMO)?).ok());
        let sensitive =
            [written.unwrap_or_default(), want.map(filled_secrets).unwrap_or_default()].concat();
        Ok(object.map(|object| self.live(object, &sensitive)))
    }

    async fn predict(
        &self,
        want: &Want,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        let body = body::build(want, live, &self.manager)?;
        let reply = match self.apply(&want.at, &body, live, Effect::DryRun).await {
            Ok(reply) => reply,
            Err(error) if error.is_stale() => return Err(moved(&want.at)),
            Err(error)
                if error.is_missing_right() || error.failure.reason == Reason::Unreachable =>
            {
                return Err(error.into());
            }
            Err(refusal) => {
                let after = live.map_or(body, |live| live.content.clone());
                return Ok(Prediction { refusal: Some(refusal.into()), ..Prediction::of(after) });
            }
        };
        let (managers, predicted_version) =
            (Managers::of(&reply.body), version(&reply.body).clone());
        let mut after = kubernetes::content(reply.body).masking(body.sensitive().to_vec());
        kubernetes::mark_assigned(
            after.expose_mut(),
            body.expose(),
            live.map(|live| live.content.expose()),
        );
        let scrubber = body.scrubber();
        let mut warnings: Vec<_> =
            reply.warnings.iter().map(|warning| scrubber.scrub(warning)).collect();
        let Some(live) = live else {
            return Ok(Prediction { managers, warnings, ..Prediction::of(after) });
        };

        let changes = diff(&live.content, &after, &live.managers, &managers);
        // Somebody's edit between the read and the dry run would show as our change.
        let has_moved = predicted_version != *version(live.whole.expose());
        if has_moved && !changes.is_empty() && self.refreshed(&want.at, live).await?.is_none() {
            return Err(moved(&want.at));
        }
        warnings.extend(handover::staying(&live.managers, &managers, &self.manager));
        let hold = changes.iter().find(|change| handover::removes_a_strangers_key(change));
        Ok(Prediction {
            hold: hold
                .map(|change| format!("it removes {}, which this manifest never set", change.path)),
            rewrite: self.needs_rewrite(want, live, &managers, record),
            managers,
            warnings,
            ..Prediction::of(after)
        })
    }

    async fn before_create(&self, want: &Want) -> Result<Memo, Failure> {
        Ok(memo(want))
    }

    async fn write(&self, step: &Step) -> Result<Written, Failure> {
        let (at, body) =
            (&step.want.at, body::build(&step.want, step.live.as_ref(), &self.manager)?);
        let Some(applied) = self.apply_as_planned(step, &body).await? else {
            return Ok(Written::Moved);
        };
        let object = self.take_over(at, applied).await?;
        if let Some(lookout) = &self.lookout {
            lookout.saw(&self.cluster, at, &object).await;
        }
        Ok(Receipt {
            live: self.live(object, body.sensitive()),
            memo: memo(&step.want),
            refusal: None,
        }
        .into())
    }

    async fn delete(&self, at: &Ref, live: &Live) -> Result<(), Failure> {
        if !live.whole.expose()["metadata"]["deletionTimestamp"].is_null() {
            return Ok(());
        }
        let served = Ref {
            api_version: kubernetes::identity(live.whole.expose()).api_version,
            ..at.clone()
        };
        Ok(self.cluster.delete(&served, &live.id, self.propagation).await?)
    }

    fn claims(&self, at: &Ref, _: Option<&str>) -> Vec<Claim> {
        vec![Claim::new(self.cluster.place(), Self::claim_key(at))]
    }

    fn place(&self) -> Option<String> {
        Some(self.cluster.place().into())
    }

    fn can_write(&self) -> bool {
        self.reach == Effect::Real
    }
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}

fn moved(at: &Ref) -> Failure {
    Failure::new(Reason::Progressing, format!("{at} keeps changing while it is being planned"))
}

/// Where `want` has secrets that its kind would not give away.
fn filled_secrets(want: &Want) -> Vec<Path> {
    let is_obvious = |path: &&Path| {
        kubernetes::is_secret(want.doc.expose())
            && ["data", "stringData"].iter().any(|map| path.starts_with(&Path::of([*map])))
    };
    want.doc
        .sensitive()
        .iter()
        .filter(|path| !is_obvious(path))
        .map(|path| whole_list(&path.by_name(want.doc.expose())))
        .collect()
}

/// A value that is known only by its position may stand anywhere in the live list.
fn whole_list(path: &Path) -> Path {
    path.segments().iter().take_while(|it| !matches!(it, Segment::Index(_))).cloned().collect()
}

fn memo(want: &Want) -> Memo {
    let paths = filled_secrets(want);
    (!paths.is_empty())
        .then(|| (SENSITIVE_MEMO.into(), json!(paths).to_string()))
        .into_iter()
        .collect()
}
