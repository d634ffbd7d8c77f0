//! What the executor tells its caller, and asks it, during a run.

use std::convert::Infallible;

use async_trait::async_trait;
use chary_plan::{ChangeSet, Failure, ResourcePlan};

/// Where an owner keeps what must survive a crash.
#[async_trait]
pub trait Journal: Send + Sync {
    type Error;

    /// Stores the inventory of `set`, which has `Creating` for each new target, and its rollout. Nothing is written
    /// before it succeeds.
    async fn record_intent(&mut self, set: &ChangeSet) -> Result<(), Self::Error>;

    /// Asked right before each write. It fails once the run must end, as after a lost Lease or an interrupt.
    fn check_may_go_on(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Told right after each write.
    fn wrote(&self, _plan: &ResourcePlan) {}
}

/// A journal that stores nothing, for targets that can be recognised by their mark alone.
pub struct NoJournal;

#[async_trait]
impl Journal for NoJournal {
    type Error = Infallible;

    async fn record_intent(&mut self, _: &ChangeSet) -> Result<(), Infallible> {
        Ok(())
    }
}
