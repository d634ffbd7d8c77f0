//! The gateway clients against servers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests")]

mod http;
mod kong_admin;
mod kong_target;
mod wso2;

/// These tests drive a target step by step, as the executor would.
fn permit() -> chary_plan::Permit {
    use chary_plan::*;
    let desired = Desired::new(Ref::default(), Doc::new(serde_json::json!({"a": 1})));
    let absent = Observation::predicted(None, Prediction::of(desired.doc.clone()));
    let observed = Observed { place: None, targets: [(Ref::default(), absent)].into() };
    let draft = plan(&[desired], &observed, &Inventory::default(), &Policy::default());
    Rollout::unattended(draft.finish(&Survey::new())).into_parts().1.unwrap()
}
