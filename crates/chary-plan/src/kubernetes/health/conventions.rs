//! How controllers report on their resources, whatever the kind: by conditions, a state, a flag or a count.

use serde_json::Value;

use super::{View, conditions, items, progressing, require, state};
use crate::json::text;
use crate::{Health, Unhealthy};

const FLAGS: [&str; 3] = ["ready", "healthy", "readyToUse"];
const ERROR_FIELDS: [&str; 5] =
    ["error", "errorMessage", "errMsg", "failureMessage", "failureReason"];
/// A count of what is ready, and the count that it has to reach.
const COUNTS: [(&str, &str); 3] = [
    ("numberReady", "desiredNumberScheduled"),
    ("availableNodes", "expectedNodes"),
    ("currentHealthy", "expectedMachines"),
];
const READY_REPLICAS: [&str; 2] = ["readyReplicas", "availableReplicas"];

pub(super) fn health(view: View) -> Health {
    let status = view.status();
    let own = items(&status["conditions"]);
    // A route reports for each of its parents, a policy for each of its ancestors, a Gateway for each listener, and
    // OpenShift's Route for each router.
    let of_parents = ["parents", "ancestors", "listeners", "ingress"]
        .into_iter()
        .flat_map(|list| items(&status[list]))
        .map(|parent| conditions::health(view, items(&parent["conditions"])));
    let mut all: Vec<_> = [conditions::health(view, own)].into_iter().chain(of_parents).collect();
    if !own.iter().any(|it| it["type"] == "Ready") {
        all.extend([state::health(status), by_flag(status), by_counts(view), by_fraction(status)]);
    }
    if !shows_health(view) {
        all.extend([by_error(status), state::require_known(status)]);
    }
    Unhealthy::gravest(all.into_iter().filter_map(Result::err)).map_or(Ok(()), Err)
}

/// Whether the status says anything about the health of the whole object.
pub(super) fn shows_health(view: View) -> bool {
    let status = view.status();
    conditions::summary(items(&status["conditions"])).is_some()
        || state::is_settled(status)
        || FLAGS.iter().any(|it| status[it].is_boolean())
        || READY_REPLICAS.iter().any(|it| status[it].is_i64())
}

fn by_flag(status: &Value) -> Health {
    let is_false = FLAGS.into_iter().find(|field| status[field] == false);
    is_false.map_or(Ok(()), |field| Err(progressing(format!("status.{field} is false"))))
}

fn by_error(status: &Value) -> Health {
    ERROR_FIELDS.iter().try_for_each(|field| {
        let error = text(&status[field]);
        require(error.is_empty(), || format!("status.{field} is set: {error}"))
    })
}

/// For a kind that counts its Pods, as a Deployment or a DaemonSet does. A count of zero is often left out.
fn by_counts(view: View) -> Health {
    COUNTS.iter().try_for_each(|(ready, wanted)| view.at_least(view.count(wanted), &[ready]))?;
    let wanted = view.0["spec"]["replicas"].as_i64().unwrap_or_else(|| view.count("replicas"));
    let mut counted = READY_REPLICAS.into_iter().filter(|it| view.status()[it].is_i64());
    counted.try_for_each(|field| view.at_least(wanted, &[field]))
}

/// For a count that is written for a printer column, such as `tasksReady: 1/3`.
fn by_fraction(status: &Value) -> Health {
    let fields = [status, &status["scale"]].into_iter().filter_map(Value::as_object).flatten();
    for (name, value) in fields {
        let Some((ready, wanted)) = text(value).split_once('/') else { continue };
        let counts = ready.parse::<u32>().ok().zip(wanted.parse::<u32>().ok());
        let is_count = ["ready", "replicas"].iter().any(|it| name.to_lowercase().contains(it));
        require(!is_count || counts.is_none_or(|(ready, wanted)| ready >= wanted), || {
            format!("{name} is {ready} of {wanted}")
        })?;
    }
    Ok(())
}
