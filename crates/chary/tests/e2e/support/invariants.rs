//! What is true of the status of every Chary resource, at every moment.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{condition, items, message, text};

const UP_TO_DATE: [(&str, &str); 6] = [
    ("True", "ObserveMatched"),
    ("False", "UpdateRestricted"),
    ("False", "UpdateRequested"),
    ("False", "UpdateFailed"),
    ("Unknown", "ReconcilePaused"),
    ("Unknown", "ObserveFailed"),
];

pub(super) fn is_chary(resource: &Value) -> bool {
    text(&resource["apiVersion"]).starts_with("chary.dev/")
}

pub(super) fn check(resource: &Value) -> Result<()> {
    let status = &resource["status"];
    let conditions = items(&status["conditions"]);
    if conditions.is_empty() {
        return Ok(());
    }
    let generation = resource["metadata"]["generation"].as_i64();
    let observed = status["observedGeneration"].as_i64();
    ensure!(Some(1) <= observed && observed <= generation, "observedGeneration is out of range");

    let mut types = HashSet::new();
    for condition in conditions {
        let kind = text(&condition["type"]);
        ensure!(types.insert(kind), "{kind} is there twice");
        ensure!(!text(&condition["reason"]).is_empty(), "{kind} has no reason");
        let seen = condition["observedGeneration"].as_i64();
        ensure!(Some(1) <= seen && seen <= observed, "{kind}'s observedGeneration is out of range");
    }

    let is = |kind| condition(resource, kind)["status"] == "True";
    let ready = condition(resource, "Ready");
    ensure!(ready["observedGeneration"].as_i64() == observed, "Ready is missing or stale");
    let states = ["Ready", "Reconciling", "Stalled"].into_iter().filter(|kind| is(kind));
    ensure!(states.count() == 1, "not exactly one of Ready, Reconciling and Stalled is True");
    ensure!(is("Conflict") || !types.contains("Conflict"), "Conflict is present but not True");
    ensure!(!(is("Conflict") && is("Ready")), "a claim's loser is Ready");

    if types.contains("UpToDate") {
        let found = condition(resource, "UpToDate");
        let pair = (text(&found["status"]), text(&found["reason"]));
        ensure!(UP_TO_DATE.contains(&pair), "UpToDate is {pair:?}");
        ensure!(message(resource, "UpToDate").len() <= 4096, "UpToDate's message is over 4 KiB");
        ensure!(!is("UpToDate") || status["plan"].is_null(), "it is up to date, yet has a plan");
    }
    Ok(())
}

#[test]
fn the_check_refuses_a_status_that_contradicts_itself() {
    let with = |conditions: &[(&str, &str, &str)]| {
        let conditions = conditions.iter().map(|(kind, status, reason)| {
            json!({"type": kind, "status": status, "reason": reason, "observedGeneration": 2})
        });
        let status = json!({"observedGeneration": 2, "conditions": Value::from_iter(conditions)});
        check(&json!({"metadata": {"generation": 2}, "status": status}))
    };
    with(&[("Ready", "True", "Ready"), ("UpToDate", "False", "UpdateRestricted")]).unwrap();
    with(&[("Ready", "False", "Invalid"), ("Stalled", "True", "Invalid")]).unwrap();

    with(&[("Ready", "False", "Invalid")]).unwrap_err();
    with(&[("Stalled", "True", "Invalid")]).unwrap_err();
    with(&[("Ready", "True", "Ready"), ("Stalled", "True", "Invalid")]).unwrap_err();
    with(&[("Ready", "True", "Ready"), ("Conflict", "False", "None")]).unwrap_err();
    with(&[("Ready", "True", "Ready"), ("UpToDate", "True", "UpdateFailed")]).unwrap_err();
}
