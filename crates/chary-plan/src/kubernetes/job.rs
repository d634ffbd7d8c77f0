//! A Job that removes itself has run, and is not missing. Its record's memo remembers it.

use serde_json::Value;

use super::{identity, kstatus};
use crate::{Desired, Failure, Health, Live, Memo, Record, manifest_digest};

/// The memo key under which an owner keeps the digest of the manifest that a Job ran with.
pub const RAN: &str = "ran";
const FAILED: &str = "failed";

pub fn removes_itself(manifest: &Value) -> bool {
    let at = identity(manifest);
    (at.group(), at.kind.as_str()) == ("batch", "Job")
        && manifest["spec"]["ttlSecondsAfterFinished"].is_number()
}

/// What to remember under [`RAN`] once `desired` is written.
pub fn run_of(desired: &Desired) -> Option<String> {
    removes_itself(desired.doc.expose()).then(|| manifest_digest(desired))
}

/// Notes in `memo` that the Job has failed, so that the failure is still known after the Job has removed itself.
pub(crate) fn note_failure(live: &Live, memo: &mut Memo) {
    let job = live.whole.expose();
    if removes_itself(job) && kstatus::job_result(job).is_err_and(|it| it.needs_a_person()) {
        memo.insert(FAILED.into(), "true".into());
    }
}

/// How the Job of `record`, which is gone, ended. `None` if `desired` has yet to run.
pub(crate) fn result(desired: &Desired, record: &Record) -> Option<Health> {
    let ran = record.id.as_ref().and(record.memo.get(RAN))?;
    let failure = || {
        let message = "it failed, and its time to live has removed it; a change of its manifest runs it again";
        Failure::invalid(message).labelled("Unhealthy").into()
    };
    (*ran == run_of(desired)?).then(|| record.memo.get(FAILED).map_or(Ok(()), |_| Err(failure())))
}
