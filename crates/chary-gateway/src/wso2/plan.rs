//! Subscription plans as a target. The gateway picks their ids, so one is found by its name until the id is recorded.

use std::time::Duration;

use async_trait::async_trait;
use chary_plan::{
    Claim, Deleted, Desired, Doc, Failure, InventoryState, Live, Mark, Memo, Permit, Prediction,
    Reason, Record, Ref, Step, Target, WriteResult, Written,
};
use jiff::{SignedDuration, fmt::temporal::Pieces};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Listed, unreadable};
use super::{Generation, SYSTEM, View, after_write, appeared_meanwhile, client::Refusal};
use crate::{http::StatusCode, listing::Rows};
use chary_plan::json::text;

const COLLECTION: &str = "subscription-plans";
/// In the memo: the name that was free just before the create.
const CREATED_AS: &str = "createdAs";

/// All of a plan that can be set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanTerms {
    pub plan_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billing_plan: Option<String>,
    pub stop_on_quota_reach: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle_limit_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle_limit_unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiry_time: Option<Expiry>,
    pub status: String,
}

/// An instant in UTC, as the gateway may spell it with any offset. Other text stays, for the gateway to judge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Expiry(String);

impl From<String> for Expiry {
    fn from(text: String) -> Self {
        // Not a `Timestamp`, whose range ends before 9999-12-31, the usual spelling of "never".
        let in_utc = Pieces::parse(&text).ok().and_then(|pieces| {
            let offset = SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into());
            pieces.date().to_datetime(pieces.time()?).checked_sub(offset).ok()
        });
        Self(in_utc.map_or(text, |time| format!("{time}Z")))
    }
}

impl PlanTerms {
    /// `name` must outlast a change of `plan_name`, which is made in place.
    pub fn desired(&self, name: &str) -> Desired {
        Desired::new(Ref::new(SYSTEM, "SubscriptionPlan", None, name), Doc::new(json!(self)))
    }

    /// The key of the claim on the plan's name.
    pub fn name_key(&self) -> String {
        format!("subscription plan name {}", self.plan_name)
    }

    fn of(doc: &Doc) -> Result<Self, Failure> {
        Self::deserialize(doc.expose())
            .map_err(|error| Failure::invalid(format!("not a plan: {error}")))
    }

    /// An update is partial, so it must spell out what is to go. Only `""` clears the billing plan everywhere.
    fn update(&self) -> Value {
        let mut body = json!(self);
        body["billingPlan"] = self.billing_plan.clone().unwrap_or_default().into();
        body["throttleLimitCount"] = json!(self.throttle_limit_count);
        body["throttleLimitUnit"] = json!(self.throttle_limit_unit);
        body["expiryTime"] = json!(self.expiry_time);
        body
    }

    /// What a v1.2 gateway makes of an update from `current` to these terms.
    fn on_v1_2(&self, current: &Self) -> Self {
        Self {
            throttle_limit_count: self.throttle_limit_count.or(current.throttle_limit_count),
            throttle_limit_unit: self
                .throttle_limit_unit
                .clone()
                .or_else(|| current.throttle_limit_unit.clone()),
            expiry_time: self.expiry_time.clone().or_else(|| current.expiry_time.clone()),
            ..self.clone()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Row {
    id: String,
    #[serde(flatten)]
    terms: PlanTerms,
    #[serde(skip)]
    is_unreadable: bool,
}

impl Listed for Row {
    fn unreadable(row: &Value) -> Self {
        let terms = PlanTerms { plan_name: text(&row["planName"]).into(), ..PlanTerms::default() };
        Self { id: text(&row["id"]).into(), terms, is_unreadable: true }
    }
}

impl Row {
    fn live(&self, mark: Mark) -> Live {
        let (content, whole) = (Doc::new(json!(self.terms)), Doc::new(json!(self)));
        Live { id: self.id.clone(), content, whole, mark, ..Live::default() }
    }
}

/// The gateway's plans, as one SubscriptionPlan resource sees them.
pub struct Plans(pub View);

impl Plans {
    async fn read<T>(
        &self,
        max_age: Duration,
        look: impl FnOnce(&Rows<Row>) -> T,
    ) -> Result<T, Failure> {
        let gateway = &self.0.gateway;
        let list = || async {
            let rows: Vec<Row> =
                gateway.client.list(COLLECTION, &[]).await?.map_err(Refusal::into_failure)?;
            Ok(rows.into_iter().map(|row| (row.id.clone(), row)).collect())
        };
        gateway.plans.read(max_age, list, look).await
    }

    async fn create(&self, terms: &PlanTerms) -> Result<Written, Failure> {
        let gateway = &self.0.gateway;
        match after_write(&gateway.plans, gateway.client.post(COLLECTION, &json!(terms)).await)? {
            Ok(row) => Ok(self.result(row, None)),
            Err(refusal) if refusal.status == StatusCode::CONFLICT => {
                gateway.plans.invalidate();
                Err(name_is_taken(terms))
            }
            Err(refusal) => Err(refusal.into_failure()),
        }
    }

    async fn update(&self, live: &Live, terms: &PlanTerms) -> Result<Written, Failure> {
        let gateway = &self.0.gateway;
        // The plan came from a list that may be old, and the gateway has no conditional write.
        let planned =
            Row { id: live.id.clone(), terms: PlanTerms::of(&live.content)?, is_unreadable: false };
        if gateway.client.get(COLLECTION, &live.id).await?.as_ref() != Some(&planned) {
            gateway.plans.invalidate();
            return Ok(Written::Moved);
        }
        if planned.terms == *terms {
            return Ok(self.result(planned, None));
        }
        match after_write::<_, Row>(
            &gateway.plans,
            gateway.client.put(COLLECTION, &live.id, &terms.update()).await,
        )? {
            Ok(row) if terms.on_v1_2(&row.terms) != *terms => {
                gateway.note(Generation::V1_2);
                Ok(self.result(row, Some(cannot_clear())))
            }
            Ok(row) => Ok(self.result(row, None)),
            Err(refusal) if refusal.status == StatusCode::CONFLICT => Err(name_is_taken(terms)),
            Err(refusal) => Err(refusal.into_failure()),
        }
    }

    fn result(&self, row: Row, refusal: Option<Failure>) -> Written {
        let live = row.live(Mark::Ours);
        self.0.gateway.plans.put(row.id.clone(), row);
        WriteResult { live, memo: Memo::new(), refusal }.into()
    }
}

#[async_trait]
impl Target for Plans {
    async fn observe(
        &self,
        _: &Ref,
        desired: Option<&Desired>,
        record: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        let terms = desired.map(|desired| PlanTerms::of(&desired.doc)).transpose()?;
        let trusts_list = desired.is_some() && !self.0.gateway.plans.predates(self.0.edited_at);
        let find = |rows: &Rows<Row>| match own(rows, record) {
            Some(row) => Some((row.clone(), Mark::Ours)),
            None => Some((named(rows, &terms?.plan_name)?.clone(), Mark::Missing)),
        };
        match self.read(if trusts_list { self.0.max_age } else { Duration::ZERO }, find).await? {
            Some((row, _)) if row.is_unreadable && desired.is_some() => Err(unreadable(&row.id)),
            found => Ok(found.map(|(row, mark)| row.live(mark))),
        }
    }

    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        _: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        let mut prediction = Prediction::of(desired.doc.clone());
        let Some(live) = live else { return Ok(prediction) };
        let (terms, current) = (PlanTerms::of(&desired.doc)?, PlanTerms::of(&live.content)?);
        if live.mark != Mark::Ours {
            prediction.hold.clone_from(&self.0.adoption_hold);
        }
        // v1.2 would answer a clash of names with a bare 500.
        let is_taken = |rows: &Rows<Row>| named(rows, &terms.plan_name).is_some();
        if terms.plan_name != current.plan_name && self.read(self.0.max_age, is_taken).await? {
            prediction.refusal = Some(name_is_taken(&terms));
        } else if terms != current && terms.on_v1_2(&current) == current && self.0.remembers_v1_2()
        {
            prediction.refusal = Some(cannot_clear());
        }
        Ok(prediction)
    }

    async fn before_create(&self, desired: &Desired) -> Result<Memo, Failure> {
        let name = PlanTerms::of(&desired.doc)?.plan_name;
        if self.read(Duration::ZERO, |rows| named(rows, &name).is_some()).await? {
            return Err(appeared_meanwhile());
        }
        Ok(Memo::from([(CREATED_AS.into(), name)]))
    }

    async fn write(&self, step: &Step, _: Permit) -> Result<Written, Failure> {
        let terms = PlanTerms::of(&step.desired.doc)?;
        match &step.live {
            Some(live) => self.update(live, &terms).await,
            None => self.create(&terms).await,
        }
    }

    async fn delete(&self, _: &Ref, live: &Live, _: Permit) -> Result<Deleted, Failure> {
        let gateway = &self.0.gateway;
        // Asked first, because v1.2 would refuse with a bare 500.
        if gateway.is_plan_in_use(&live.id).await? {
            let message = "subscriptions on the gateway still use this plan; delete or move them, or set deletionPolicy: Retain";
            return Err(Failure::new(Reason::DependencyNotReady, message));
        }
        after_write(&gateway.plans, gateway.client.delete(COLLECTION, &live.id).await)?
            .map_err(Refusal::into_failure)?;
        gateway.plans.remove(&live.id);
        Ok(Deleted::Accepted)
    }

    /// The id, which guards the plan through a change of name. The name is the resource's own claim.
    fn claims(&self, _: &Ref, id: Option<&str>) -> Vec<Claim> {
        id.map(|id| Claim::new(&self.0.place, format!("subscription plan {id}")))
            .into_iter()
            .collect()
    }

    fn place(&self) -> Option<String> {
        Some(self.0.place.clone())
    }
}

/// The recorded plan, or the one that has appeared under its name since a create whose reply was lost.
fn own<'a>(rows: &'a Rows<Row>, record: Option<&Record>) -> Option<&'a Row> {
    let record = record?;
    match record.state {
        InventoryState::Creating => named(rows, record.memo.get(CREATED_AS)?),
        InventoryState::Created | InventoryState::Adopted => rows.get(record.id.as_ref()?),
    }
}

fn named<'a>(rows: &'a Rows<Row>, name: &str) -> Option<&'a Row> {
    rows.values().find(|row| row.terms.plan_name == name)
}

fn name_is_taken(terms: &PlanTerms) -> Failure {
    let message = format!(
        "another plan on the gateway is named {}; choose another planName",
        terms.plan_name
    );
    Failure::new(Reason::Conflict, message)
}

fn cannot_clear() -> Failure {
    let message = "this gateway (v1.2 or earlier) cannot remove a plan's throttle limit or expiry time; \
                   set one that is out of reach instead, or upgrade the gateway";
    Failure::new(Reason::Unsupported, message)
}
