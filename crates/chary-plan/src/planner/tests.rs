use serde_json::json;

use super::*;
use crate::{Doc, InventoryState, Mark, Memo, Prediction};

#[derive(Clone, Copy)]
enum Case {
    Nothing,
    Create,
    Adopt,
    AdoptAndUpdate,
    Update,
    Rewrite,
    Prune,
}

#[derive(Debug, PartialEq)]
enum Decision {
    Rest,
    Write,
    Ask,
    Refuse,
}

fn empty_cluster() -> crate::Survey {
    let storage = [None, Some("shop".into())].map(crate::Scope::Storage);
    let scopes = storage.into_iter().chain([crate::Scope::Namespace("old".into())]);
    scopes.map(|scope| (scope, Ok(crate::Listing::default()))).collect()
}

fn decide(case: Case, policy: &Policy) -> Decision {
    let at = Ref::new("v1", "ConfigMap", Some("shop"), "settings");
    let desired = Desired::new(at.clone(), Doc::new(json!({"a": 1})));
    let live = |value, mark| {
        Some(Live {
            id: "1".into(),
            content: Doc::new(json!({"a": value})),
            mark,
            ..Live::default()
        })
    };
    let (live, rewrite) = match case {
        Case::Nothing | Case::Prune => (live(1, Mark::Ours), false),
        Case::Create => (None, false),
        Case::Adopt => (live(1, Mark::Missing), false),
        Case::AdoptAndUpdate => (live(2, Mark::Missing), false),
        Case::Update => (live(2, Mark::Ours), false),
        Case::Rewrite => (live(1, Mark::Ours), true),
    };
    let (desired, observation, inventory) = if matches!(case, Case::Prune) {
        (vec![], Observation::Found(live), Inventory::from_iter([Record::marked(at.clone(), None)]))
    } else {
        let prediction = Prediction { rewrite, ..Prediction::of(desired.doc.clone()) };
        (vec![desired], Observation::predicted(live, prediction), Inventory::default())
    };
    let observed = Observed { place: None, targets: [(at, observation)].into() };
    let change =
        plan(&desired, &observed, &inventory, policy).finish(&empty_cluster()).changes.remove(0);
    match change.state {
        State::Due(_) => Decision::Write,
        State::InSync => Decision::Rest,
        State::Held { by: Hold::Approval, .. } => Decision::Ask,
        _ => Decision::Refuse,
    }
}

#[test]
fn the_table_of_modes() {
    use Case::*;
    use Decision::{Ask, Refuse as No, Rest, Write};
    for (mode, approval, expected) in [
        (Mode::Manage, Approval::Automatic, [Rest, Write, Write, Ask, Write, Write, Write]),
        (Mode::Manage, Approval::Required, [Rest, Ask, Write, Ask, Ask, Write, Ask]),
        (Mode::CreateOnly, Approval::Automatic, [Rest, Write, Rest, No, No, Rest, Write]),
        (Mode::UpdateOnly, Approval::Automatic, [Rest, No, Write, Ask, Write, Write, Write]),
        (Mode::Observe, Approval::Automatic, [Rest, No, Rest, No, No, Rest, No]),
    ] {
        let policy = Policy { mode, approval, ..Policy::default() };
        let cases = [Nothing, Create, Adopt, AdoptAndUpdate, Update, Rewrite, Prune];
        assert_eq!(cases.map(|case| decide(case, &policy)), expected, "{mode:?} {approval:?}");
    }
}

#[test]
fn kubectl_takes_over_without_asking() {
    let policy = Policy { strategy: Strategy::Kubectl, ..Policy::default() };
    assert_eq!(decide(Case::AdoptAndUpdate, &policy), Decision::Write);
    assert_eq!(decide(Case::Adopt, &policy), Decision::Rest);
}

#[test]
fn stages_follow_the_kinds_and_deletes_come_last_in_reverse() {
    let order = [
        "v1 Namespace",
        "rbac.authorization.k8s.io/v1 Role",
        "rbac.authorization.k8s.io/v1 RoleBinding",
        "example.com/v1 Widget",
        "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration",
    ];
    let refs = |name| {
        [3, 0, 4, 2, 1].map(|index| {
            let (api_version, kind) = order[index].split_once(' ').unwrap();
            Ref::new(api_version, kind, None, name)
        })
    };
    let desired = refs("new").map(|at| Desired::new(at, Doc::new(json!({"a": 1}))));
    let old = Live { mark: Mark::Ours, ..Live::default() };
    let absent = |it: &Desired| Observation::predicted(None, Prediction::of(it.doc.clone()));
    let targets = (desired.iter().map(|it| (it.at.clone(), absent(it))))
        .chain(refs("old").map(|at| (at, Observation::Found(Some(old.clone())))))
        .collect();
    let inventory = refs("old").map(|at| Record::marked(at, None)).into_iter().collect();
    let set = plan(&desired, &Observed { place: None, targets }, &inventory, &Policy::default())
        .finish(&empty_cluster());

    let name = |stage: Vec<usize>| {
        let at = set.changes[stage[0]].at();
        format!("{} {}", at.api_version, at.kind)
    };
    let names: Vec<_> = set.stages().into_iter().map(name).collect();
    assert_eq!(names, order.iter().chain(order.iter().rev()).copied().collect::<Vec<_>>());
}

#[test]
fn a_target_that_was_not_looked_at_is_not_absent() {
    let at = Ref::new("v1", "ConfigMap", Some("shop"), "settings");
    let state = InventoryState::Created;
    let record = Record {
        at: at.clone(),
        id: Some("1".into()),
        state,
        place: None,
        memo: Memo::new(),
        applied: None,
    };
    let inventory = Inventory::from_iter([record]);
    for desired in [vec![], vec![Desired::new(at, Doc::default())]] {
        let set = plan(&desired, &Observed::default(), &inventory, &Policy::default())
            .finish(&empty_cluster());
        assert!(matches!(set.changes[0].state, State::Unknown(_)));
        assert_eq!(set.inventory, inventory);
    }
}

#[test]
fn a_plan_with_nothing_due_gives_no_permit() {
    assert!(Rollout::unattended(ChangeSet::default()).into_parts().1.is_none());
    let desired = Desired::new(Ref::new("v1", "ConfigMap", None, "a"), Doc::new(json!({"a": 1})));
    let absent = Observation::predicted(None, Prediction::of(desired.doc.clone()));
    let observed = Observed { place: None, targets: [(desired.at.clone(), absent)].into() };
    let permit = |approval| {
        let policy = Policy { approval, ..Policy::default() };
        let draft = plan(std::slice::from_ref(&desired), &observed, &Inventory::default(), &policy);
        Rollout::unattended(draft.finish(&empty_cluster())).into_parts().1
    };
    assert!(permit(Approval::Automatic).is_some() && permit(Approval::Required).is_none());
}

#[test]
fn a_create_that_lands_otherwise_than_predicted_uses_up_its_approval() {
    let desired = Desired::new(Ref::new("v1", "ConfigMap", None, "a"), Doc::new(json!({"a": 1})));
    let absent = Observation::predicted(None, Prediction::of(desired.doc.clone()));
    let observed = Observed { place: None, targets: [(desired.at.clone(), absent)].into() };
    let policy = Policy {
        approval: Approval::Required,
        strategy: Strategy::Application,
        ..Policy::default()
    };
    let create = || {
        plan(std::slice::from_ref(&desired), &observed, &Inventory::default(), &policy)
            .finish(&empty_cluster())
    };
    let given = Approvals {
        key: crate::Fingerprinter::new(b"key"),
        owner: "uid".into(),
        generation: 1,
        annotation: None,
        used: None,
        run: None,
        approvers: Default::default(),
        rejection: None,
    };
    let annotation = Some(Rollout::new(given.clone()).id(&create()));
    let mut rollout = Rollout::new(Approvals { annotation, ..given });
    let (mut rest, permit) = rollout.admit(create()).into_parts();
    assert!(permit.is_some());

    let content = Doc::new(json!({"a": 2}));
    let (whole, managers) = (content.clone(), crate::Managers::default());
    let live = Live { id: "1".into(), content, whole, managers, mark: Mark::Ours, verdict: None };
    rest.changes[0] = rest.changes[0].partly_done(live);
    rollout.finish(&rest, true);
    assert!(rollout.admit(create()).into_parts().1.is_none());
}
