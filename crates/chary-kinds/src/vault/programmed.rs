//! Whether Kong has a KongVault's content. Its condition `Programmed` alone does not tell, as Kong's ingress controller
//!
//! - writes it only when the configuration that it pushes changes, so a generation that undoes another is never confirmed;
//! - leaves it as it is when Kong refuses a push, and reports that in an Event;
//! - remembers it by name, so a new KongVault inherits the `True` of a deleted one.

use std::sync::Arc;
use std::time::Duration;

use chary_api::vault::Programmed;
use chary_client::{Collection, Detail, Indexed};
use chary_plan::json::{items, text};
use chary_plan::render::truncate;
use chary_plan::{Failure, Fingerprinter, Health, Unhealthy};
use jiff::Timestamp;
use serde_json::{Value, json};

/// The controller pushes every three seconds, so by then it has tried a change.
const PUSHED_AFTER: Duration = Duration::from_secs(6);
/// The controller repeats an Event at least every five minutes for as long as Kong refuses.
const REFUSAL_LASTS: Duration = Duration::from_secs(600);

/// The Event in which the controller tells that Kong has refused a KongVault.
#[derive(PartialEq)]
pub(super) struct Refusal {
    uid: String,
    at: Timestamp,
    message: String,
}

impl Indexed for Refusal {
    const COLLECTION: Collection =
        Collection { api_version: "v1", kind: "Event", labels: "", detail: Detail::Whole };
    const FIELDS: &str = "metadata.namespace=default,involvedObject.kind=KongVault,reason=KongConfigurationApplyFailed";

    fn read(event: &Value) -> Option<Self> {
        let times =
            [&event["lastTimestamp"], &event["eventTime"], &event["series"]["lastObservedTime"]];
        Some(Self {
            uid: event["involvedObject"]["uid"].as_str()?.into(),
            at: times.into_iter().filter_map(time).max()?,
            message: truncate(text(&event["message"]), 1024),
        })
    }

    fn keys(&self) -> Vec<String> {
        vec![self.uid.clone()]
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.uid.len() + self.message.len()
    }
}

/// A KongVault, and all else that tells whether Kong has it.
pub(super) struct Evidence<'a> {
    pub object: &'a Value,
    /// The last content that is known to have reached Kong.
    pub confirmed: Option<&'a Programmed>,
    pub refusals: &'a [Arc<Refusal>],
    pub key: &'a Fingerprinter,
    pub now: Timestamp,
}

pub(super) struct Verdict {
    pub health: Health,
    /// The next [`Evidence::confirmed`].
    pub confirmed: Option<Programmed>,
    /// When time alone changes the verdict.
    pub recheck: Option<Duration>,
}

impl Evidence<'_> {
    pub fn judge(&self, class: &str) -> Verdict {
        let (metadata, name) = (&self.object["metadata"], text(&self.object["metadata"]["name"]));
        let said = items(&self.object["status"]["conditions"])
            .iter()
            .find(|it| it["type"] == "Programmed")
            .unwrap_or(&Value::Null);
        let reported = Programmed {
            generation: said["observedGeneration"].as_i64().unwrap_or_default(),
            digest: self.digest(),
        };
        let (is_true, is_current) =
            (said["status"] == "True", metadata["generation"] == reported.generation);
        let is_confirmed = is_true && self.confirmed == Some(&reported);
        let verdict =
            |health, recheck| Verdict { health, confirmed: self.confirmed.cloned(), recheck };
        let not_programmed =
            |message| Err(Failure::invalid(message).labelled("NotProgrammed").into());
        let pending = |message| Err(Unhealthy::progressing(message).labelled("Pending"));

        // A push of the content before may still be refused just after a write that goes back to what is confirmed.
        let grace = if is_confirmed { PUSHED_AFTER } else { Duration::ZERO };
        let written =
            items(&metadata["managedFields"]).iter().filter(|it| it["subresource"].is_null());
        let since = written.filter_map(|it| time(&it["time"])?.checked_add(grace).ok()).max();
        let since = since.max(time(&said["lastTransitionTime"]).filter(|_| is_true && is_current));
        if let Some(refusal) =
            self.refusals.iter().max_by_key(|it| it.at).filter(|it| Some(it.at) >= since)
            && let left @ Some(_) = self.left_of(REFUSAL_LASTS, refusal.at)
        {
            let message = format!(
                "Kong refuses KongVault {name}: {}. Until it is corrected, the ingress controller may get no other change into Kong",
                refusal.message
            );
            return verdict(not_programmed(message), left);
        }
        let unproven =
            time(&metadata["creationTimestamp"]).and_then(|it| self.left_of(PUSHED_AFTER, it));
        match unproven {
            _ if is_confirmed => verdict(Ok(()), None),
            None if is_true && is_current => {
                Verdict { health: Ok(()), confirmed: Some(reported), recheck: None }
            }
            Some(_) if is_true && is_current => verdict(
                pending(format!("KongVault {name} is new, and Kong may still refuse it")),
                unproven,
            ),
            _ if is_current && said["status"] == "False" && said["reason"] != "Pending" => {
                let reason = text(&said["reason"]);
                verdict(
                    not_programmed(format!(
                        "Kong's ingress controller has not programmed KongVault {name} ({reason}); its Events say why: `kubectl describe kongvault {name}`"
                    )),
                    None,
                )
            }
            _ => verdict(
                pending(format!(
                    "Kong's ingress controller has not programmed this generation of KongVault {name}: if \
                 that lasts, see that one runs for the class {class}, and reaches Kong"
                )),
                None,
            ),
        }
    }

    /// A digest of the part of this very KongVault's spec that the controller sends to Kong.
    fn digest(&self) -> String {
        let (metadata, spec) = (&self.object["metadata"], &self.object["spec"]);
        let sent = ["backend", "prefix", "description", "config"].map(|field| &spec[field]);
        self.key.of([json!([metadata["uid"], sent]).to_string()])
    }

    fn left_of(&self, span: Duration, since: Timestamp) -> Option<Duration> {
        span.checked_sub(self.now.duration_since(since).try_into().unwrap_or_default())
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
