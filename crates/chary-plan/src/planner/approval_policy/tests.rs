//! Seeded edits and policies, against an oracle that knows each edit by its name and reads no diff.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::planner::repair::applied_digest;
use crate::{
    Desired, Doc, Inventory, Live, Mark, Observation, Observed, Policy, Prediction, Record, Ref,
    Survey, plan,
};

const POD: &str = "spec.template.spec";
const PATTERNS: [&str; 5] =
    ["**.image", "spec.replicas", "spec.template", "metadata.labels.*", "**.containers[*].args"];

/// An edit of a Deployment: where, to what, and the patterns that hold all of it.
fn edits() -> Vec<(String, Value, Vec<&'static str>)> {
    let [image, replicas, template, labels, args] = PATTERNS;
    vec![
        (format!("{POD}.containers[0].image"), json!("web:2"), vec![image, template]),
        (format!("{POD}.containers[0].args"), json!(["--new"]), vec![args, template]),
        (format!("{POD}.containers[0].command"), json!(["sh"]), vec![template]),
        (
            format!("{POD}.containers[1]"),
            json!({"name": "miner", "image": "miner:1"}),
            vec![template],
        ),
        (
            format!("{POD}.initContainers"),
            json!([{"name": "init", "image": "init:1"}]),
            vec![template],
        ),
        ("spec.replicas".into(), json!(5), vec![replicas]),
        ("metadata.labels.tier".into(), json!("web"), vec![labels]),
        ("metadata.annotations.note".into(), json!("image"), vec![]),
    ]
}

#[derive(Clone, Debug)]
struct Case {
    action: AllowedAction,
    edits: Vec<(String, Value, Vec<&'static str>)>,
    is_drift: bool,
}

fn case() -> impl Strategy<Value = Case> {
    use AllowedAction::{Create, Delete, Update};
    (
        select(&[Create, Delete, Update, Update, Update][..]),
        subsequence(edits(), 1..3),
        any::<bool>(),
    )
        .prop_map(|(action, edits, is_drift)| Case {
            action,
            edits,
            is_drift: is_drift && action != Delete,
        })
}

fn policy() -> impl Strategy<Value = ApprovalPolicy> {
    use AllowedAction::{Create, Delete, Update};
    let rule = (
        subsequence(&["Deployment", "Deployment.apps", "Deployment.example.com", "Job"][..], 0..3),
        subsequence(&[Create, Update, Delete][..], 0..3),
        subsequence(&PATTERNS[..], 0..3),
        select(&[None, None, Some(true), Some(false)][..]),
    );
    let rule = rule.prop_map(|(kinds, actions, paths, drift)| AllowRule {
        kinds: kinds.into_iter().map(Into::into).collect(),
        actions,
        paths: paths.into_iter().map(|it| it.parse().unwrap()).collect(),
        effects: Vec::new(),
        drift,
    });
    prop::collection::vec(rule, 0..4).prop_map(with_rules)
}

fn with_rules(rules: Vec<AllowRule>) -> ApprovalPolicy {
    ApprovalPolicy { name: "prod".into(), rules: Ok(rules), approvers: NonZeroU32::MIN }
}

fn is_listed(case: &Case, policy: &ApprovalPolicy) -> bool {
    let rules = policy.rules.iter().flatten().filter(|rule| {
        (rule.kinds.is_empty()
            || rule.kinds.iter().any(|it| ["Deployment", "Deployment.apps"].contains(&&**it)))
            && (rule.actions.is_empty() || rule.actions.contains(&case.action))
            && rule.drift.is_none_or(|it| it == case.is_drift)
    });
    let is_allowed =
        |pattern: &&str| rules.clone().any(|rule| rule.paths.contains(&pattern.parse().unwrap()));
    rules.clone().any(|rule| rule.paths.is_empty())
        || (case.action == AllowedAction::Update
            && case.edits.iter().all(|(.., within)| within.iter().any(is_allowed)))
}

fn passes(
    at: Ref,
    [before, after]: [Option<Value>; 2],
    is_drift: bool,
    policies: &[ApprovalPolicy],
) -> bool {
    let live = before.map(|it| Live {
        id: "1".into(),
        content: crate::kubernetes::content(&it),
        mark: Mark::Ours,
        ..Live::default()
    });
    let desired: Vec<_> =
        after.iter().map(|it| Desired::new(at.clone(), crate::kubernetes::content(it))).collect();
    let observation = match desired.first() {
        Some(desired) => Observation::predicted(live, Prediction::of(Doc::clone(&desired.doc))),
        None => Observation::Found(live),
    };
    let applied = desired.first().filter(|_| is_drift).and_then(|it| applied_digest(it, None));
    let inventory = Inventory::from_iter([Record { applied, ..Record::marked(at.clone(), None) }]);
    let policy = Policy { approval_policies: policies.into(), ..Policy::default() };
    let draft = plan(
        &desired,
        &Observed { place: None, targets: [(at, observation)].into() },
        &inventory,
        &policy,
    );
    let survey: Survey =
        draft.scopes().0.into_iter().map(|scope| (scope, Ok(crate::Listing::default()))).collect();
    let change = draft.finish(&survey).changes.remove(0);
    assert!(change.is_due() != change.awaits_approval());
    change.is_due()
}

fn deployment_passes(case: &Case, policies: &[ApprovalPolicy]) -> bool {
    let pod = json!({"containers": [{"name": "web", "image": "web:1"}]});
    let before = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1, "template": {"spec": pod}}});
    let mut after = before.clone();
    for (path, value, _) in &case.edits {
        match path.ends_with("[1]") {
            true => after["spec"]["template"]["spec"]["containers"]
                .as_array_mut()
                .unwrap()
                .push(value.clone()),
            false => path.parse::<crate::Path>().unwrap().set(&mut after, value.clone()).unwrap(),
        }
    }
    let sides = [
        (case.action != AllowedAction::Create).then_some(before),
        (case.action != AllowedAction::Delete).then_some(after),
    ];
    passes(Ref::new("apps/v1", "Deployment", Some("shop"), "web"), sides, case.is_drift, policies)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn exactly_what_every_policy_lists_passes(case in case(), policies in prop::collection::vec(policy(), 1..3)) {
        prop_assert_eq!(deployment_passes(&case, &policies), policies.iter().all(|it| is_listed(&case, it)));
    }

    #[test]
    fn a_further_policy_never_lets_more_through(case in case(), policies in prop::collection::vec(policy(), 1..4)) {
        prop_assert!(deployment_passes(&case, &policies) <= deployment_passes(&case, &policies[1..]));
    }
}

#[test]
fn a_grave_effect_passes_only_by_its_name_and_lost_data_never() {
    let resource = |kind: &str, field: &str, value: Value| {
        Some(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, field: value}))
    };
    let secret = |value: &str| resource("Secret", "data", json!({"k": value}));
    let service = |type_: &str| resource("Service", "spec", json!({"type": type_}));
    let claim = resource("PersistentVolumeClaim", "spec", json!({"volumeName": "data"}));
    for (kind, sides, expected) in [
        ("Secret", [secret("YQ=="), secret("Yg==")], [false, true, false]),
        ("Secret", [None, secret("YQ==")], [true, false, false]),
        ("Service", [service("ClusterIP"), service("LoadBalancer")], [false, false, true]),
        ("PersistentVolumeClaim", [claim, None], [false; 3]),
    ] {
        let passes_with = |effects: Vec<Effect>| {
            let rule = AllowRule { kinds: vec![kind.into()], effects, ..AllowRule::default() };
            passes(
                Ref::new("v1", kind, Some("shop"), "a"),
                sides.clone(),
                false,
                &[with_rules(vec![rule])],
            )
        };
        let effects =
            [vec![], vec![Effect::ReplacesSecret, Effect::DeletesData], vec![Effect::WidensAccess]];
        assert_eq!(effects.map(passes_with), expected, "{kind}");
    }
}
