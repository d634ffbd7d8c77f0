//! How a Job or a hook's Pod has ended. A result is never guessed: its owner reads it, and remembers it in the
//! memo of the Job's record, where it outlasts the Job.

use jiff::Timestamp;
use serde_json::Value;

use super::{health, identity, is_terminating};
use crate::{Desired, Failure, Health, InventoryState, Memo, Record, Ref, manifest_digest};

/// The memo key of the digest of the manifest that the Job ran with.
const RAN: &str = "ran";
/// The memo key that is set if the Job has failed.
const FAILED: &str = "failed";
/// The memo key that is set until the Job's result has been read, to [`RUNNING`] or [`UNKNOWN`].
const UNREAD: &str = "unread";
const RUNNING: &str = "running";
const UNKNOWN: &str = "unknown";

/// How a Job or Pod has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Failed(Failure),
    /// It was deleted while it ran.
    Cancelled,
    /// It is gone, and the API server no longer knows how it ended.
    Unknown,
}

/// What becomes of a Job that is desired and absent.
pub(crate) enum Absence {
    /// It has run with this manifest, and is not created again.
    Ran(Health),
    /// It may have run, so a person decides.
    MayHaveRun,
    Due,
}

pub fn is_job(at: &Ref) -> bool {
    (at.group(), at.kind.as_str()) == ("batch", "Job")
}

/// Whether a hook of this kind runs to an end. A hook of any other kind only has to be created.
pub fn runs_to_an_end(at: &Ref) -> bool {
    is_job(at) || (at.group(), at.kind.as_str()) == ("", "Pod")
}

impl Ending {
    /// `None` while `object` still runs.
    pub fn of(object: &Value) -> Option<Self> {
        match health::health(object) {
            Ok(()) => Some(Self::Succeeded),
            Err(crate::Unhealthy::Failed(failure)) => Some(Self::Failed(failure)),
            Err(_) => is_terminating(object).then_some(Self::Cancelled),
        }
    }

    /// How an object that is gone has ended, by its last `versions`, oldest first. The first ending counts, since a
    /// Pod that is told to stop may well exit with 0.
    pub fn of_deleted(versions: &[Value]) -> Self {
        let otherwise = if versions.is_empty() { Self::Unknown } else { Self::Cancelled };
        versions.iter().find_map(Self::of).unwrap_or(otherwise)
    }

    pub fn health(self) -> Health {
        let message = match self {
            Self::Succeeded => return Ok(()),
            Self::Failed(failure) => return Err(failure.into()),
            Self::Cancelled => "it was deleted before it ended",
            Self::Unknown => "it is gone, and how it ended is not known",
        };
        Err(Failure::invalid(message).labelled("Unhealthy").into())
    }

    pub(crate) fn note_in(&self, memo: &mut Memo) {
        memo.remove(UNREAD);
        match self {
            Self::Succeeded => {}
            Self::Failed(_) => drop(memo.insert(FAILED.into(), "true".into())),
            Self::Cancelled => drop(memo.remove(RAN)),
            Self::Unknown => drop(memo.insert(UNREAD.into(), UNKNOWN.into())),
        }
    }
}

/// Notes in `memo` how far the Job `live` has got. `written` is its manifest, if the Job is as that says.
pub fn note(live: &Value, written: Option<&Desired>, memo: &mut Memo) {
    if !is_job(&identity(live)) {
        return;
    }
    memo.extend(written.map(|desired| (RAN.into(), manifest_digest(desired))));
    memo.remove(FAILED);
    match Ending::of(live) {
        Some(ending) => ending.note_in(memo),
        None => drop(memo.insert(UNREAD.into(), RUNNING.into())),
    }
}

/// The uid of the Job of `record`, if its result is still to be read.
pub fn unread(record: &Record) -> Option<&str> {
    record.id.as_deref().filter(|_| record.memo.get(UNREAD).is_some_and(|it| it == RUNNING))
}

/// Whether `record` has the result of its Job.
pub fn has_result(record: &Record) -> bool {
    record.memo.contains_key(RAN) && !record.memo.contains_key(UNREAD)
}

/// The record of a Job that may have run and gone before its owner's status was lost.
pub(crate) fn of_lost_status(desired: &Desired, place: Option<String>) -> Record {
    let memo = [(RAN.into(), manifest_digest(desired)), (UNREAD.into(), UNKNOWN.into())].into();
    Record {
        at: desired.at.clone(),
        id: None,
        state: InventoryState::Creating,
        place,
        memo,
        applied: None,
    }
}

/// The server notes a creation in whole seconds.
pub fn is_created_since(object: &Value, since: Timestamp) -> bool {
    let created = object["metadata"]["creationTimestamp"]
        .as_str()
        .and_then(|it| it.parse::<Timestamp>().ok());
    created.is_some_and(|created| created.as_second() >= since.as_second())
}

pub(crate) fn removes_itself(job: &Desired) -> bool {
    job.doc.expose()["spec"]["ttlSecondsAfterFinished"].is_number()
}

pub(crate) fn absence(desired: &Desired, record: &Record) -> Absence {
    let memo = &record.memo;
    if memo.get(RAN).is_none_or(|ran| *ran != manifest_digest(desired)) {
        Absence::Due
    } else if memo.contains_key(UNREAD) {
        Absence::MayHaveRun
    } else if record.id.is_none() {
        Absence::Due
    } else if !memo.contains_key(FAILED) {
        Absence::Ran(Ok(()))
    } else if removes_itself(desired) {
        let message = "it failed, and its time to live has removed it; a change of its manifest runs it again";
        Absence::Ran(Err(Failure::invalid(message).labelled("Unhealthy").into()))
    } else {
        // Deleting a failed Job is how a person asks for another try.
        Absence::Due
    }
}
