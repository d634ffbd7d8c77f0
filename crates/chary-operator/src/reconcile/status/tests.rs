use chary_plan::{
    Approval, Desired, Doc, Failure, Inventory, Live, Mark, Observation, Observed, Path, Policy,
    Prediction, Reason, Ref,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::reconcile::outcome::Targets;

fn at() -> Ref {
    Ref::new("v1", "ConfigMap", Some("shop"), "settings")
}

fn doc(pin: &str) -> Doc {
    Doc::new(json!({"pin": pin})).masking([Path::of(["pin"])])
}

fn live(pin: &str, mark: Mark) -> Live {
    Live { id: "1".into(), content: doc(pin), mark, ..Live::default() }
}

fn planned(observation: Observation, policy: &Policy) -> Outcome {
    let observed = Observed { place: None, targets: [(at(), observation)].into() };
    let rest = chary_plan::plan(
        &[Desired::new(at(), Doc::default())],
        &observed,
        &Inventory::default(),
        policy,
    );
    let rest = rest.finish(&chary_plan::Survey::new());
    Outcome::Targets(Box::new(Targets { rest, incomplete: None, foreseen_conflict: None }))
}

fn after(
    previous: &Status,
    outcome: &Outcome,
    approval: Option<&str>,
    scrubber: &Scrubber,
) -> Status {
    let annotations = approval.map(|id| json!({chary_api::APPROVE_ANNOTATION: id}));
    let metadata = json!({"name": "web", "uid": "u", "generation": 2, "annotations": annotations});
    let facts = Facts {
        resource: &Stored::new(
            "Object",
            serde_json::from_value(json!({"metadata": metadata})).unwrap(),
        ),
        mode: outcome.change_set().map(|set| set.policy.mode).unwrap_or_default(),
        is_forced_to_observe: false,
        outcome,
        report: &Report::default(),
        scrubber,
        now: Timestamp::UNIX_EPOCH,
    };
    let mut rollout = Rollout::new(chary_plan::Approvals {
        key: chary_plan::Fingerprinter::new(b"key"),
        owner: "u".into(),
        generation: 2,
        annotation: facts.resource.approval.clone(),
        used: previous.approvals_used,
        run: None,
        approvers: Default::default(),
        rejection: None,
    });
    status(
        previous,
        WholeStatus { common: previous.clone(), ..WholeStatus::default() },
        &mut rollout,
        facts,
    )
    .0
    .common
}

fn conditions(outcome: &Outcome) -> String {
    let status = after(&Status::default(), outcome, None, &Scrubber::default());
    let all =
        status.conditions.iter().map(|it| format!("{}={}/{}", it.type_, it.status, it.reason));
    all.collect::<Vec<_>>().join(" ")
}

#[test]
fn conditions_follow_from_the_holds() {
    let seen = |live| Observation::predicted(live, Prediction::of(doc("new")));
    let outage = || Failure::new(Reason::Unreachable, "no answer");
    let (manage, observe) =
        (Policy::default(), Policy { mode: Mode::Observe, ..Policy::default() });
    for (outcome, expected) in [
        (
            planned(seen(Some(live("new", Mark::Ours))), &manage),
            "Ready=True/Ready UpToDate=True/ObserveMatched",
        ),
        (
            planned(seen(Some(live("old", Mark::Missing))), &observe),
            "Ready=True/Ready UpToDate=False/UpdateRestricted",
        ),
        (
            planned(seen(None), &observe),
            "Ready=False/NotFound Reconciling=True/NotFound UpToDate=False/UpdateRestricted",
        ),
        (
            planned(seen(Some(live("old", Mark::Missing))), &manage),
            "Ready=False/ApprovalRequired Stalled=True/ApprovalRequired UpToDate=False/UpdateRestricted",
        ),
        (
            planned(
                Observation::predicted(None, Prediction::refused(Failure::invalid("no"), None)),
                &manage,
            ),
            "Ready=False/Invalid Stalled=True/Invalid UpToDate=False/UpdateFailed",
        ),
        (
            planned(Observation::Unreadable(outage()), &manage),
            "Ready=Unknown/Unreachable Reconciling=True/Unreachable UpToDate=Unknown/ObserveFailed",
        ),
        (
            Outcome::Terminating(Unhealthy::progressing("going")),
            "Ready=False/Progressing Reconciling=True/Progressing",
        ),
    ] {
        assert_eq!(conditions(&outcome), expected);
    }
}

#[test]
fn an_approval_is_spent_once_its_plan_is_known_to_be_gone() {
    let (policy, scrubber) =
        (Policy { approval: Approval::Required, ..Policy::default() }, Scrubber::default());
    let at = |pin| {
        planned(
            Observation::predicted(Some(live(pin, Mark::Ours)), Prediction::of(doc("new"))),
            &policy,
        )
    };
    let waiting = after(&Status::default(), &at("old"), None, &scrubber);
    let id = waiting.plan.clone().unwrap().id;

    let unknown = Outcome::Stopped(Failure::new(Reason::Unreachable, "no answer"));
    assert_eq!(after(&waiting, &unknown, Some(&id), &scrubber).plan, waiting.plan);
    let done = after(&waiting, &at("new"), Some(&id), &scrubber);
    assert_eq!((&done.plan, done.approvals_used), (&None, Some(1)));
    assert_ne!(after(&done, &at("old"), Some(&id), &scrubber).plan.unwrap().id, id);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_masked_value_is_in_a_status_or_an_event(
        (old, new) in ("old-[a-z]{8,150}", "new-[a-z]{8,150}"),
        mark in prop::option::of(select(vec![Mark::Ours, Mark::Missing])),
        mode in select(vec![Mode::Manage, Mode::Observe, Mode::CreateOnly, Mode::UpdateOnly]),
        is_refused: bool,
    ) {
        let refusal = is_refused.then(|| Failure::invalid(format!("Invalid value: {new:?}")));
        let prediction = Prediction { refusal, ..Prediction::of(doc(&new)) };
        let policy = Policy { mode, approval: Approval::Required, ..Policy::default() };
        let outcome = planned(Observation::predicted(mark.map(|mark| live(&old, mark)), prediction), &policy);
        let status = after(&Status::default(), &outcome, None, &doc(&new).scrubber());
        prop_assert!(status.plan.is_some());
        let shown = format!("{} {:?}", json!(status), one_written(outcome.changes()[0].plan()));
        prop_assert!(!shown.contains("old-") && !shown.contains("new-"), "{shown}");
    }
}
