//! A gateway's collection, listed once per interval for all the resources that look at it.

use std::{collections::BTreeMap, time::Duration};

use chary_plan::Failure;
use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a failed list answers for later callers, so that their retries do not overload the gateway.
const FAILURE_HOLD: Duration = Duration::from_secs(1);

/// A collection's rows, by id.
pub type Rows<Row> = BTreeMap<String, Row>;

pub struct Listing<Row> {
    state: Mutex<State<Row>>,
    /// Held by the one caller that is listing.
    turn: tokio::sync::Mutex<()>,
}

struct State<Row> {
    rows: Rows<Row>,
    /// When the list behind `rows` began: it shows everything that happened before then.
    listed_at: Option<Instant>,
    failed: Option<(Instant, Failure)>,
    flight: Option<ListInProgress<Row>>,
}

/// What has happened since the list in progress began, and so may be missing from it.
struct ListInProgress<Row> {
    written: Rows<Option<Row>>,
    invalidated: bool,
}

impl<Row> Default for Listing<Row> {
    fn default() -> Self {
        let state = State { rows: Rows::new(), listed_at: None, failed: None, flight: None };
        Self { state: Mutex::new(state), turn: tokio::sync::Mutex::default() }
    }
}

impl<Row: Clone> Listing<Row> {
    /// Looks at rows that are younger than `max_age`, calling `list` if there are none.
    /// Callers that arrive meanwhile share that call, and its failure.
    pub async fn read<T, Fut>(
        &self,
        max_age: Duration,
        list: impl FnOnce() -> Fut,
        look: impl FnOnce(&Rows<Row>) -> T,
    ) -> Result<T, Failure>
    where
        Fut: Future<Output = Result<Rows<Row>, Failure>>,
    {
        let asked = Instant::now();
        if !self.state.lock().answers(asked, max_age)? {
            let _turn = self.turn.lock().await;
            if !self.state.lock().answers(asked, max_age)? {
                let began = self.state.lock().take_off();
                let outcome = list().await;
                self.state.lock().land(began, outcome)?;
            }
        }
        Ok(look(&self.state.lock().rows))
    }

    /// Records a row that was just written or read by itself.
    pub fn put(&self, id: impl Into<String>, row: Row) {
        self.state.lock().record(id.into(), Some(row));
    }

    pub fn remove(&self, id: &str) {
        self.state.lock().record(id.to_owned(), None);
    }

    /// Makes the next reader list again, as after a write whose outcome is unknown.
    pub fn invalidate(&self) {
        let mut state = self.state.lock();
        state.listed_at = None;
        if let Some(flight) = &mut state.flight {
            flight.invalidated = true;
        }
    }

    /// Whether the rows may lack what happened before `instant`.
    pub fn predates(&self, instant: Option<std::time::Instant>) -> bool {
        instant.is_some_and(|instant| self.state.lock().listed_at < Some(instant.into()))
    }

    /// The time until the rows reach `max_age`. Resources that all look again then share one list.
    pub fn expires_in(&self, max_age: Duration) -> Duration {
        self.state
            .lock()
            .listed_at
            .map_or(Duration::ZERO, |at| max_age.saturating_sub(at.elapsed()))
    }
}

impl<Row: Clone> State<Row> {
    /// Whether the rows will do for a caller who `asked` then, or else the recent failure to list them.
    fn answers(&self, asked: Instant, max_age: Duration) -> Result<bool, Failure> {
        let within = |age, at: Instant| at > asked || asked - at < age;
        if self.listed_at.is_some_and(|at| within(max_age, at)) {
            return Ok(true);
        }
        match &self.failed {
            Some((at, failure)) if within(FAILURE_HOLD.min(max_age), *at) => Err(failure.clone()),
            _ => Ok(false),
        }
    }

    fn take_off(&mut self) -> Instant {
        self.flight = Some(ListInProgress { written: Rows::new(), invalidated: false });
        Instant::now()
    }

    fn land(&mut self, began: Instant, outcome: Result<Rows<Row>, Failure>) -> Result<(), Failure> {
        let flight = self.flight.take();
        self.failed = outcome.as_ref().err().map(|failure| (Instant::now(), failure.clone()));
        self.rows = outcome?;
        if let Some(ListInProgress { written, invalidated }) = flight {
            self.listed_at = (!invalidated).then_some(began);
            for (id, row) in written {
                self.record(id, row);
            }
        }
        Ok(())
    }

    fn record(&mut self, id: String, row: Option<Row>) {
        if let Some(flight) = &mut self.flight {
            flight.written.insert(id.clone(), row.clone());
        }
        match row {
            Some(row) => self.rows.insert(id, row),
            None => self.rows.remove(&id),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use chary_plan::Reason;
    use futures::future::join_all;
    use tokio::task::yield_now;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// A gateway with the one row `a`, which says how often it has been listed.
    #[derive(Default)]
    struct Counted {
        listing: Listing<u32>,
        lists: Cell<u32>,
    }

    impl Counted {
        async fn read(&self, max_age: Duration) -> Vec<(String, u32)> {
            self.read_while(max_age, || ()).await
        }

        async fn read_while(
            &self,
            max_age: Duration,
            meanwhile: impl FnOnce(),
        ) -> Vec<(String, u32)> {
            let list = async || {
                self.lists.update(|lists| lists + 1);
                yield_now().await;
                meanwhile();
                Ok(Rows::from([row("a", self.lists.get())]))
            };
            self.listing
                .read(max_age, list, |rows| rows.clone().into_iter().collect())
                .await
                .unwrap()
        }
    }

    fn row(id: &str, value: u32) -> (String, u32) {
        (id.to_owned(), value)
    }

    #[tokio::test]
    async fn readers_share_one_list() {
        let gateway = Counted::default();
        assert_eq!(join_all((0..50).map(|_| gateway.read(HOUR))).await, vec![[row("a", 1)]; 50]);
        assert_eq!(gateway.read(HOUR).await, [row("a", 1)]);
        assert!(gateway.listing.expires_in(HOUR) > HOUR / 2);
    }

    #[tokio::test]
    async fn an_age_of_zero_takes_no_list_that_began_earlier() {
        let gateway = Counted::default();
        let (early, late) = tokio::join!(gateway.read(HOUR), gateway.read(Duration::ZERO));
        assert_eq!([early, late], [[row("a", 1)], [row("a", 2)]]);
    }

    #[tokio::test]
    async fn writes_show_without_another_list() {
        let gateway = Counted::default();
        gateway.read(HOUR).await;
        gateway.listing.put("b", 7);
        gateway.listing.remove("a");
        assert_eq!(gateway.read(HOUR).await, [row("b", 7)]);
    }

    #[tokio::test]
    async fn a_list_in_progress_does_not_undo_a_write() {
        let gateway = Counted::default();
        let write = || {
            gateway.listing.put("b", 7);
            gateway.listing.remove("a");
        };
        assert_eq!(gateway.read_while(HOUR, write).await, [row("b", 7)]);
    }

    #[tokio::test]
    async fn a_list_in_progress_does_not_undo_an_invalidation() {
        let gateway = Counted::default();
        gateway.read_while(HOUR, || gateway.listing.invalidate()).await;
        assert_eq!(gateway.listing.expires_in(HOUR), Duration::ZERO);
        assert_eq!(gateway.read(HOUR).await, [row("a", 2)]);
    }

    #[tokio::test]
    async fn a_failed_list_is_shared_and_is_no_empty_list() {
        let Counted { listing, lists } = Counted::default();
        let fail = async || {
            lists.update(|lists| lists + 1);
            yield_now().await;
            Err(Failure::new(Reason::Unreachable, "down"))
        };
        let outcomes = join_all((0..20).map(|_| listing.read(HOUR, fail, Rows::len))).await;
        assert!(outcomes.iter().all(Result::is_err));
        assert_eq!(lists.get(), 1);
    }
}
