//! A place in memory, and random states of it.

use chary_plan::Deleted;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use chary_apply::{Execution, Journal, execute, observe_and_plan};
use chary_plan::*;
use futures::executor::block_on;
use parking_lot::Mutex;
use proptest::prelude::{Strategy, *};
use proptest::sample::select;
use serde_json::{Value, json};

/// Every secret value starts with this.
pub const SECRET: &str = "hunter2-";
const KINDS: [(&str, &str); 4] = [
    ("v1", "Namespace"),
    ("v1", "Secret"),
    ("example.com/v1", "Widget"),
    ("apiregistration.k8s.io/v1", "APIService"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub id: String,
    pub content: Value,
    pub mark: Mark,
}

/// All that a plan follows from.
#[derive(Clone, Debug)]
pub struct State {
    pub place: String,
    pub desired: Vec<(Ref, Value)>,
    pub live: BTreeMap<Ref, Stored>,
    pub inventory: Inventory,
    pub policy: Policy,
}

fn content() -> impl Strategy<Value = Value> {
    (0..2, prop::option::of(0..2)).prop_map(|(size, pin)| match pin {
        Some(pin) => {
            json!({"size": size, "login": {"pin": format!("{SECRET}{pin}")}})
        }
        None => json!({"size": size}),
    })
}

pub fn states() -> impl Strategy<Value = State> {
    use InventoryState::{Adopted, Created, Creating};
    let live = (content(), select(vec![Mark::Ours, Mark::Missing]));
    // A record may be of an earlier target of that name.
    let record =
        (select(vec![Creating, Created, Adopted]), select(vec!["first", "first", "earlier"]));
    let target = (prop::option::of(content()), prop::option::of(live), prop::option::of(record));
    let policy = (
        select(vec![Mode::Manage, Mode::Manage, Mode::Observe, Mode::CreateOnly, Mode::UpdateOnly]),
        select(vec![Approval::Automatic, Approval::Required]),
        select(vec![
            DeletionPolicy::DeleteIfCreated,
            DeletionPolicy::Delete,
            DeletionPolicy::Retain,
        ]),
    );
    (prop::collection::vec(target, 0..9), policy).prop_map(
        |(targets, (mode, approval, deletion))| {
            let mut state = State {
                place: "here".into(),
                desired: Vec::new(),
                live: BTreeMap::new(),
                inventory: Inventory::default(),
                policy: Policy { mode, approval, deletion, ..Policy::default() },
            };
            for (index, (desired, live, record)) in targets.into_iter().enumerate() {
                let (api_version, kind) = KINDS[index % KINDS.len()];
                let at = Ref::new(api_version, kind, None, &format!("n{index}"));
                state.desired.extend(desired.map(|content| (at.clone(), content)));
                state.live.extend(live.map(|(content, mark)| {
                    (at.clone(), Stored { id: "first".into(), content, mark })
                }));
                if let Some((inventory_state, id)) = record {
                    let id = (inventory_state != Creating).then(|| id.into());
                    let place = Some(state.place.clone());
                    state.inventory.insert(Record {
                        at,
                        id,
                        state: inventory_state,
                        place,
                        memo: Memo::new(),
                        applied: None,
                    });
                }
            }
            state
        },
    )
}

fn doc(content: &Value) -> Doc {
    Doc::new(content.clone()).masking([Path::of(["login"])])
}

impl State {
    pub fn plan(&self) -> ChangeSet {
        let desired: Vec<_> =
            self.desired.iter().map(|(at, it)| Desired::new(at.clone(), doc(it))).collect();
        block_on(observe_and_plan(&self.memory(), &desired, &self.inventory, &self.policy))
    }

    /// Executes `approved`, and crashes after so many writes: only what was journalled survives that.
    pub fn execute(&mut self, approved: Approved, crash_after: Option<usize>) -> Execution {
        let memory = self.memory();
        let left = crash_after.unwrap_or(usize::MAX).into();
        let mut journal = Crashing { stored: self.inventory.clone(), left };
        let Ok(outcome) = block_on(execute(approved, &memory, &mut journal));
        self.live = memory.live.into_inner();
        self.inventory =
            if crash_after.is_some() { journal.stored } else { outcome.rest.inventory.clone() };
        outcome
    }

    fn memory(&self) -> Memory {
        Memory { place: self.place.clone(), live: self.live.clone().into() }
    }
}

struct Crashing {
    stored: Inventory,
    left: AtomicUsize,
}

#[async_trait]
impl Journal for Crashing {
    type Error = Infallible;

    async fn record_intent(
        &mut self,
        ChangeSet { inventory, .. }: &ChangeSet,
    ) -> Result<(), Infallible> {
        self.stored = inventory.clone();
        Ok(())
    }

    fn check_may_go_on(&self) -> Result<(), Failure> {
        let left =
            self.left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1));
        left.map(drop).map_err(|_| Failure::new(Reason::Unreachable, "it has crashed"))
    }
}

struct Memory {
    place: String,
    live: Mutex<BTreeMap<Ref, Stored>>,
}

impl From<&Stored> for Live {
    fn from(Stored { id, content, mark }: &Stored) -> Self {
        Self { id: id.clone(), content: doc(content), mark: *mark, ..Self::default() }
    }
}

#[async_trait]
impl Target for Memory {
    async fn observe(
        &self,
        at: &Ref,
        _: Option<&Desired>,
        _: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        Ok(self.live.lock().get(at).map(Live::from))
    }

    async fn predict(
        &self,
        desired: &Desired,
        _: Option<&Live>,
        _: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        Ok(Prediction::of(desired.doc.clone()))
    }

    async fn write(&self, step: &Step, _: Permit) -> Result<Written, Failure> {
        let id = step.live.as_ref().map_or("new".into(), |live| live.id.clone());
        let stored = Stored { id, content: step.desired.doc.expose().clone(), mark: Mark::Ours };
        let live = Live::from(&stored);
        self.live.lock().insert(step.desired.at.clone(), stored);
        Ok(WriteResult { live, memo: Memo::new(), refusal: None }.into())
    }

    async fn delete(&self, at: &Ref, _: &Live, _: Permit) -> Result<Deleted, Failure> {
        self.live.lock().remove(at);
        Ok(Deleted::Accepted)
    }

    fn claims(&self, _: &Ref, _: Option<&str>) -> Vec<Claim> {
        Vec::new()
    }

    fn place(&self) -> Option<String> {
        Some(self.place.clone())
    }
}
