//! Subscriptions as a target.
//!
//! A row has no field for an owner, and its token cannot be read back. So [`lookup`] decides which row
//! is a resource's, [`token`] what is known of its token, and [`terms`] what a change would be.

mod creations;
mod handles;
mod lookup;
mod row;
mod terms;
mod token;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use chary_plan::{
    Claim, Deleted, Desired, Doc, Failure, Fingerprinter, Live, Mark, Memo, Permit, Prediction,
    Reason, Record, Ref, Step, Target, Written,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::{
    creations::Certainty,
    lookup::{Found, Search, Watermark},
    terms::Update,
    token::TokenTracker,
};
pub(super) use self::{creations::Creations, handles::Handles, row::Row};
pub use self::{
    lookup::{Id, Subscriber},
    terms::Terms,
    token::{Token, TokenState, was_last_sent},
};
use super::client::unreadable;
use super::{ANY_AGE, View, appeared_meanwhile};
use crate::listing::Rows;

/// The same for every collision, so that it cannot be used to learn of another's id or token.
const COLLISION: &str =
    "the id or the token is already in use on the gateway; choose another externalRefId or token";

/// The gateway's subscriptions, as one Subscription resource sees them during one reconcile.
pub struct Subscriptions {
    view: View,
    subscriber: Subscriber,
    held_by_another: Arc<dyn Fn(&Claim) -> bool + Send + Sync>,
    fingerprinter: Fingerprinter,
    request: Option<String>,
    absence: Mutex<Absence>,
}

/// What the last look that found no subscription means for a create.
#[derive(Clone, Default)]
enum Absence {
    #[default]
    Free,
    Refused(Failure),
    /// An earlier create left this row, which must go. `memo` is how it was recognised.
    Stray {
        id: String,
        memo: Memo,
    },
    /// Looked at afresh, just before the create.
    Confirmed(Watermark),
}

/// What travels in [`Live::whole`].
#[derive(Serialize, Deserialize)]
struct Observed {
    row: Row,
    token: Token,
}

impl Observed {
    fn of(live: &Live) -> Result<Self, Failure> {
        Self::deserialize(live.whole.expose())
            .map_err(|_| Failure::invalid(format!("{} is not a subscription", live.id)))
    }
}

impl Token {
    /// What is known of the token of a subscription that was observed.
    pub fn of(live: &Live) -> Option<Self> {
        Observed::of(live).ok().map(|observed| observed.token)
    }
}

impl Subscriptions {
    /// Any new value of `request` has the token sent again.
    pub fn new(
        view: View,
        subscriber: Subscriber,
        held_by_another: Arc<dyn Fn(&Claim) -> bool + Send + Sync>,
        fingerprinter: Fingerprinter,
        request: Option<&str>,
    ) -> Self {
        Self {
            view,
            subscriber,
            held_by_another,
            fingerprinter,
            request: request.map(Into::into),
            absence: Mutex::default(),
        }
    }

    fn tracker(&self) -> TokenTracker<'_> {
        TokenTracker { fingerprinter: &self.fingerprinter, request: self.request.as_deref() }
    }

    fn claim(&self, id: &str) -> Claim {
        Claim { anonymous: Some(COLLISION.into()), ..Claim::new(&self.view.place, lookup::key(id)) }
    }

    fn search(&self, rows: Vec<Row>, record: Option<&Record>) -> Found {
        // Two resources that both lost a reply must not each leave every new row to the other.
        let certainty = if Watermark::pending(record).is_some() {
            Certainty::Surely
        } else {
            Certainty::Possibly
        };
        let is_claimed = |id: &String| (self.held_by_another)(&self.claim(id));
        let makers =
            |row: &Row| self.view.gateway.creations.makers(row, &self.subscriber.api, certainty);
        let is_recorded =
            |row: &Row| record.is_some_and(|record| record.id.as_ref() == Some(&row.id));
        let is_held = |row: &Row| {
            is_claimed(&row.id)
                || (row.is_v1_2() && !is_recorded(row) && makers(row).iter().any(is_claimed))
        };
        Search { subscriber: &self.subscriber, record, is_held: &is_held }.among(rows)
    }

    /// Looks in the shared list.
    async fn find(&self, record: Option<&Record>) -> Result<Found, Failure> {
        let (gateway, subscriber) = (&self.view.gateway, &self.subscriber);
        gateway.read_subscriptions(self.view.max_age, |_| ()).await?;
        if gateway.subscriptions.predates(self.view.edited_at) {
            self.bring_up_to_date().await?;
        }
        let api = gateway.handles.known(&subscriber.api).await;
        let look = |rows: &Rows<Row>| {
            let matches = |row: &&Row| row.application() == subscriber.application();
            // A settled resource costs no scan.
            let recorded = record.and_then(|record| rows.get(record.id.as_ref()?));
            if let Some(row) =
                recorded.filter(|row| api.as_ref() == Some(&row.api_id)).filter(matches)
            {
                return vec![row.clone()];
            }
            *self.absence.lock() =
                self.refusal_to_create(rows).map_or(Absence::Free, Absence::Refused);
            rows.values().filter(matches).cloned().collect()
        };
        let rows = gateway.read_subscriptions(ANY_AGE, look).await?;
        Ok(self.search(gateway.under_api(&subscriber.api, rows).await?, record))
    }

    /// Reads anew those rows of the shared list that this resource's answer depends on. A whole list for each new
    /// resource would cost as the square of their number.
    async fn bring_up_to_date(&self) -> Result<(), Failure> {
        let (gateway, subscriber) = (&self.view.gateway, &self.subscriber);
        let fresh = self.list_afresh().await?.unwrap_or_default();
        fresh.iter().for_each(|row| gateway.remember(row));
        let api = gateway.handles.known(&subscriber.api).await;
        let may_be_gone = |rows: &Rows<Row>| {
            let is_candidate = |row: &Row| {
                row.application() == subscriber.application()
                    && api.as_ref().is_none_or(|it| *it == row.api_id)
            };
            let relevant =
                rows.values().filter(|row| row.id == subscriber.id.as_str() || is_candidate(row));
            relevant
                .filter(|row| !row.is_unreadable && fresh.iter().all(|it| it.id != row.id))
                .cloned()
                .collect::<Vec<_>>()
        };
        let doubtful = gateway.read_subscriptions(ANY_AGE, may_be_gone).await?;
        let wanted: Vec<_> =
            doubtful.iter().filter(|row| row.id == subscriber.id.as_str()).cloned().collect();
        for row in gateway.under_api(&subscriber.api, doubtful).await?.iter().chain(&wanted) {
            gateway.refresh(&row.id).await?;
        }
        Ok(())
    }

    /// Asks the gateway for the rows of this API and application. `None` if there is no such API.
    async fn list_afresh(&self) -> Result<Option<Vec<Row>>, Failure> {
        let (gateway, subscriber) = (&self.view.gateway, &self.subscriber);
        let rows = gateway.list_api(&subscriber.api, subscriber.application()).await?;
        if let Some(row) = rows.iter().flatten().next() {
            gateway.handles.learn(&subscriber.api, row).await;
        }
        Ok(rows)
    }

    fn refusal_to_create(&self, rows: &Rows<Row>) -> Option<Failure> {
        let is_v1_2 = rows.values().next().map_or_else(|| self.view.remembers_v1_2(), Row::is_v1_2);
        match &self.subscriber.id {
            Id::Chosen(_) if is_v1_2 => Some(picks_its_own_ids()),
            id => rows.contains_key(id.as_str()).then(collision),
        }
    }

    /// Only a row of ours has a `memo`.
    fn live(&self, row: Row, terms: Terms<'_>, memo: Option<&Memo>) -> Live {
        let (mark, token) = match memo {
            Some(memo) => (Mark::Ours, self.tracker().judge(memo, &row, terms.token())),
            None => (Mark::Missing, Token::default()),
        };
        // An adoption replaces the token where the gateway can, and so is a change.
        let state = if mark == Mark::Missing && !row.is_v1_2() {
            TokenState::Doubtful
        } else {
            token.state
        };
        let content =
            Update { subscriber: &self.subscriber, terms, row: &row, token: state }.before();
        Live {
            id: row.id.clone(),
            content,
            whole: Doc::new(json!(Observed { row, token })),
            mark,
            ..Live::default()
        }
    }
}

#[async_trait]
impl Target for Subscriptions {
    async fn observe(
        &self,
        _: &Ref,
        desired: Option<&Desired>,
        record: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        let Some(desired) = desired else {
            return Ok(match self.search(self.list_afresh().await?.unwrap_or_default(), record) {
                Found::Own(row) | Found::Stray(row) => {
                    Some(Live { id: row.id, mark: Mark::Ours, ..Live::default() })
                }
                Found::Nothing | Found::Foreign(_) | Found::Several(_) => None,
            });
        };
        let terms = Terms::of(desired)?;
        match self.find(record).await? {
            Found::Own(row) | Found::Foreign(row) if row.is_unreadable => Err(unreadable(&row.id)),
            Found::Own(row) => {
                if record.is_some_and(|record| record.id.as_ref() == Some(&row.id)) {
                    self.view.gateway.creations.forget(&self.subscriber);
                }
                let memo = memo_of(record, &row.id);
                Ok(Some(self.live(row, terms, Some(&memo))))
            }
            Found::Foreign(row) => Ok(Some(self.live(row, terms, None))),
            Found::Stray(row) => {
                *self.absence.lock() =
                    Absence::Stray { memo: memo_of(record, &row.id), id: row.id };
                Ok(None)
            }
            Found::Nothing => Ok(None),
            Found::Several(count) => Err(Failure::new(
                Reason::Conflict,
                format!(
                    "{count} subscriptions on the gateway have this API and application; \
                     set externalRefId to the id of the one to take over, or to a new id"
                ),
            )),
        }
    }

    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        let terms = Terms::of(desired)?;
        let Some(live) = live else {
            let refusal = match &*self.absence.lock() {
                Absence::Refused(refusal) => Some(refusal.clone()),
                _ => terms.token().is_none().then(incomplete),
            };
            return Ok(Prediction { refusal, ..Prediction::of(terms.created(&self.subscriber)) });
        };
        let Observed { row, token } = Observed::of(live)?;
        let update = Update { subscriber: &self.subscriber, terms, row: &row, token: token.state };
        let mut prediction = Prediction::of(update.after());
        match update.obstacle() {
            Some(obstacle) if update.status_goes_alone() => {
                prediction.warnings.push(format!("only the status will change: {obstacle}"))
            }
            obstacle => prediction.refusal = obstacle,
        }
        match live.mark {
            Mark::Ours => {
                prediction.rewrite = terms.token().is_some()
                    && self.tracker().is_behind(&memo_of(record, &row.id), &row)
            }
            Mark::Missing | Mark::Foreign => {
                prediction.hold.clone_from(&self.view.adoption_hold);
                // Once it is adopted, the spec's billing ids could not be corrected.
                prediction.refusal = update.billing_mismatch().or(prediction.refusal);
                if terms.token().is_some() && !row.is_v1_2() {
                    prediction.warnings.push("its token is unverified, and taking it over replaces it with this resource's".into());
                }
            }
        }
        Ok(prediction)
    }

    async fn before_create(&self, desired: &Desired) -> Result<Memo, Failure> {
        if let Absence::Stray { memo, .. } = &*self.absence.lock() {
            return Ok(memo.clone());
        }
        let token = Terms::of(desired)?.token().ok_or_else(incomplete)?;
        let rows = self.list_afresh().await?.ok_or_else(|| self.no_such_api())?;
        let watermark = Watermark::above(&rows);
        if self.search(rows, None) != Found::Nothing {
            self.view.gateway.subscriptions.invalidate();
            return Err(appeared_meanwhile());
        }
        *self.absence.lock() = Absence::Confirmed(watermark);
        let mut memo = self.tracker().sending(token);
        memo.extend([watermark.entry()]);
        Ok(memo)
    }

    async fn write(&self, step: &Step, _: Permit) -> Result<Written, Failure> {
        let terms = Terms::of(&step.desired)?;
        let written = match &step.live {
            Some(live) => {
                self.update(terms, Observed::of(live)?, &memo_of(step.record.as_ref(), &live.id))
                    .await
            }
            None => self.create(terms).await,
        };
        written.map_err(|failure| failure.scrubbed(&step.desired.doc.scrubber()))
    }

    async fn delete(&self, _: &Ref, live: &Live, _: Permit) -> Result<Deleted, Failure> {
        self.remove(&live.id).await.map(|()| Deleted::Accepted)
    }

    fn claims(&self, _: &Ref, id: Option<&str>) -> Vec<Claim> {
        let asked_for = self.subscriber.id.as_str();
        [asked_for]
            .into_iter()
            .chain(id.filter(|id| *id != asked_for))
            .map(|id| self.claim(id))
            .collect()
    }

    fn place(&self) -> Option<String> {
        Some(self.view.place.clone())
    }
}

/// The record's memo, unless it is about an earlier row.
fn memo_of(record: Option<&Record>, id: &str) -> Memo {
    let record = record.filter(|record| record.id.as_ref().is_none_or(|recorded| recorded == id));
    record.map(|record| record.memo.clone()).unwrap_or_default()
}

fn collision() -> Failure {
    Failure::new(Reason::Conflict, COLLISION)
}

fn picks_its_own_ids() -> Failure {
    let message = "this gateway (v1.2 or earlier) picks each subscription's id itself, so it cannot create one \
                   with externalRefId; make this Subscription without that field, or upgrade the gateway";
    Failure::new(Reason::Unsupported, message)
}

/// A mild reason, so that the report of what is missing comes first.
fn incomplete() -> Failure {
    Failure::new(
        Reason::DependencyNotReady,
        "it cannot be created until its plan and its token are there",
    )
}
