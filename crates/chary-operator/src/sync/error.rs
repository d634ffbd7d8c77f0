//! Why a sync of one object did not finish.

use std::time::Duration;

use chary_client::{Error, Missing};
use chary_plan::{Failure, Reason};

pub(super) enum SyncError {
    Stale(Failure),
    Failed(Failure),
    /// What it names may not go up. A watch tells when that changes.
    NotShared(String),
    /// The provider has not let it read a Secret or ConfigMap yet.
    NotReadable,
    /// The next repair of its copy waits this long.
    Contested(Duration),
}

impl SyncError {
    /// The first error, unless only the second brings another try.
    pub fn both(first: Result<(), Self>, second: Result<(), Self>) -> Result<(), Self> {
        match first {
            Err(Self::NotShared(_)) if !matches!(second, Ok(()) | Err(Self::NotShared(_))) => {
                second
            }
            first => first.and(second),
        }
    }

    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Stale(_)
                | Self::NotReadable
                | Self::Failed(Failure { reason: Reason::Unreachable, .. })
        )
    }

    /// For `map_err`: says what could not be done.
    pub fn of(doing: impl std::fmt::Display) -> impl FnOnce(Error) -> Self {
        move |error| {
            let is_stale = error.is_stale() || error.missing == Some(Missing::Object);
            let failure = error.failure.context(format_args!("cannot {doing}"));
            if is_stale { Self::Stale(failure) } else { Self::Failed(failure) }
        }
    }
}
